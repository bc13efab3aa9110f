//! The `tickwire` binary as users run it, over loopback.

mod bad_input;
mod clients;
mod playing;
mod support;
