//! Counts that a contender keeps, by which the runner knows that it did the whole job.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) static TICKS: AtomicU64 = AtomicU64::new(0);
pub(crate) static INPUTS: AtomicU64 = AtomicU64::new(0);
thread_local!(static DECODED: Cell<u64> = const { Cell::new(0) });

/// A server ran a tick, on which this many players had another input than on the last.
pub fn tick(new_inputs: u64) {
    TICKS.fetch_add(1, Relaxed);
    INPUTS.fetch_add(new_inputs, Relaxed);
}

/// A client decoded a state. It is for the libraries that do not count these themselves.
pub fn decoded() {
    DECODED.set(DECODED.get() + 1);
}

/// How many states this thread has decoded since the last call.
pub fn take_decoded() -> u64 {
    DECODED.take()
}
