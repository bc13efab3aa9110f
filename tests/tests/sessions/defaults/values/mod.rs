//! A value arrives as it was sent, or its sender is told why not.

mod bounds;
mod presses;
mod shop;
mod untrusted;
