#![no_main]
tickwire_fuzz::target!();
