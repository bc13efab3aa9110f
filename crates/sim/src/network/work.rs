//! Code that takes virtual time.

use std::cell::Cell;
use std::time::Duration;

thread_local! {
    /// What the running program has spent in its present turn.
    static SPENT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Has the calling code take `span` of its machine's virtual time, as a blocking query or a heavy
/// computation would. Call it from a server's rules. Outside a simulation it does nothing.
pub fn spend(span: Duration) {
    SPENT.set(SPENT.get().saturating_add(span));
}

pub(super) fn spent() -> Duration {
    SPENT.get()
}

pub(super) fn take_spent() -> Duration {
    SPENT.take()
}
