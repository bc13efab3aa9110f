//! The `tickwire` binary as users run it, over loopback.

mod bad_input;
mod playing;
mod support;
