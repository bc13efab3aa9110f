//! A value arrives as it was sent, or its sender is told why not.

mod bounds;
mod presses;
mod replay;
mod shop;
mod untrusted;
