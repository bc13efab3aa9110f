//! The half of a task that leaves the world, to be run by whatever runtime the driver has.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use derive_where::derive_where;

use super::{TaskError, TaskId};

pub(crate) type Outcome = Result<Box<dyn Any + Send>, TaskError>;
pub(crate) type Work = Pin<Box<dyn Future<Output = Outcome> + Send>>;
/// Where tasks leave their outcomes, one each.
pub(super) type Outcomes = Arc<Mutex<VecDeque<(TaskId, Outcome)>>>;

/// Work that the rules have asked for, such as a load or a save: a future to spawn.
///
/// It hands its own result to the rules, and ends early if that is no longer wanted. If it is
/// dropped unfinished, the rules get [`TaskError::Dropped`].
#[must_use = "a task does nothing until it is spawned"]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Task {
    id: TaskId,
    /// `None` once the outcome is in.
    work: Option<Work>,
    outcomes: Outcomes,
    interest: Arc<Mutex<Interest>>,
}

#[derive(Default)]
struct Interest {
    lost: bool,
    waker: Option<Waker>,
}

/// Stops a task. Dropping it does not, so that a save outlives its world.
pub(super) struct Canceller(Arc<Mutex<Interest>>);

impl Task {
    pub(super) fn new(id: TaskId, work: Work, outcomes: Outcomes) -> (Self, Canceller) {
        let interest = Arc::default();
        let canceller = Canceller(Arc::clone(&interest));
        let task = Self {
            id,
            work: Some(work),
            outcomes,
            interest,
        };
        (task, canceller)
    }

    fn finish(&mut self, outcome: Outcome) {
        if let Some(work) = self.work.take() {
            lock(&self.outcomes).push_back((self.id, outcome));
            drop(work);
        }
    }

    fn is_wanted(&self, waker: &Waker) -> bool {
        let mut interest = lock(&self.interest);
        interest.waker = Some(waker.clone());
        !interest.lost
    }
}

impl Future for Task {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if !self.is_wanted(context.waker()) {
            self.work = None;
        }
        if let Some(work) = &mut self.work {
            match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))) {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(outcome)) => self.finish(outcome),
                Err(_) => self.finish(Err(TaskError::Panicked)),
            }
        }
        Poll::Ready(())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.finish(Err(TaskError::Dropped));
    }
}

impl Canceller {
    pub(super) fn cancel(self) {
        let mut interest = lock(&self.0);
        interest.lost = true;
        let waker = interest.waker.take();
        drop(interest);
        waker.into_iter().for_each(Waker::wake);
    }
}

pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
