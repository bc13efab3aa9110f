//! What a game server talks to besides its clients: a runtime for its tasks, a store, and the
//! registry.
//!
//! A task is polled whenever its server has a turn, so it stands still while its server does. The
//! store is a machine of its own: a request that is on its way arrives whatever became of its sender.

mod registry;
mod rows;
mod store;

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tickwire_replica::Task;

pub(crate) use self::registry::RegistryLink;
pub(crate) use self::store::Backend;
pub use self::store::{Store, StoreConditions};

thread_local! {
    /// That of the simulation whose tasks are being polled, so that rules need no handle to it.
    static CURRENT: RefCell<Option<Backend>> = const { RefCell::new(None) };
}

/// Lets `span` of virtual time pass, in a task of a simulated server: the delay of a mock of your
/// own. The task goes on at its server's next turn after that.
///
/// # Panics
///
/// Outside such a task.
pub async fn sleep(span: Duration) {
    let end = with_backend(|backend| backend.now).saturating_add(span);
    poll_fn(|_| match with_backend(|backend| backend.now) >= end {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

/// Polls each task once, and keeps those that have not finished.
pub(crate) fn run_tasks(tasks: &mut Vec<Task>, backend: &mut Option<Backend>) {
    if tasks.is_empty() {
        return;
    }
    let outer = CURRENT.replace(backend.take());
    let context = &mut Context::from_waker(Waker::noop());
    // A task catches its own panics, so the backend always comes back.
    tasks.retain_mut(|task| Pin::new(task).poll(context).is_pending());
    *backend = CURRENT.replace(outer);
}

fn with_backend<T>(action: impl FnOnce(&mut Backend) -> T) -> T {
    CURRENT.with_borrow_mut(|backend| {
        let misuse = "the simulator's `sleep` and `Store` work only in a simulated server's tasks";
        action(backend.as_mut().expect(misuse))
    })
}
