//! The tasks and timers under way, and the one queue by which they come back.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use derive_where::derive_where;

use super::task::{Canceller, Outcome, Outcomes, Work, lock};
use super::{Task, TaskError, TaskId};

/// Each entry has a purpose `P`, which comes back exactly once unless it is cancelled.
#[derive_where(Default)]
pub(crate) struct Pending<P> {
    entries: BTreeMap<TaskId, Entry<P>>,
    issued: u64,
    unspawned: VecDeque<Task>,
    outcomes: Outcomes,
    /// The rules have no clock, so a timeout counts from the next poll.
    undated: Vec<(TaskId, Duration)>,
    deadlines: BTreeSet<(Duration, TaskId)>,
}

struct Entry<P> {
    purpose: P,
    deadline: Duration,
    /// The outcome at the deadline.
    error: TaskError,
    task: Option<Canceller>,
}

impl<P> Pending<P> {
    pub(crate) fn run(&mut self, purpose: P, work: Work, timeout: Duration) -> TaskId {
        let id = self.wait(purpose, timeout);
        let (task, canceller) = Task::new(id, work, self.outcomes.clone());
        self.unspawned.push_back(task);
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.task = Some(canceller);
        }
        id
    }

    pub(crate) fn wait(&mut self, purpose: P, delay: Duration) -> TaskId {
        self.fail_after(purpose, delay, TaskError::TimedOut)
    }

    pub(crate) fn fail_after(&mut self, purpose: P, delay: Duration, error: TaskError) -> TaskId {
        let id = self.next_id();
        self.issued += 1;
        let entry = Entry {
            purpose,
            deadline: Duration::MAX,
            error,
            task: None,
        };
        self.entries.insert(id, entry);
        self.undated.push((id, delay));
        id
    }

    /// The id that the next entry gets.
    pub(crate) fn next_id(&self) -> TaskId {
        TaskId(self.issued + 1)
    }

    /// Forgets an entry, and stops its work.
    pub(crate) fn cancel(&mut self, id: TaskId) -> Option<P> {
        let entry = self.remove(id)?;
        entry.task.into_iter().for_each(Canceller::cancel);
        Some(entry.purpose)
    }

    pub(crate) fn cancel_all(&mut self, picks: impl Fn(&P) -> bool) -> Vec<P> {
        let picked = self.entries.iter().filter(|(_, it)| picks(&it.purpose));
        let ids: Vec<_> = picked.map(|(id, _)| *id).collect();
        ids.into_iter().filter_map(|id| self.cancel(id)).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn poll_task(&mut self) -> Option<Task> {
        self.unspawned.pop_front()
    }

    /// Drops the work that has been asked for, and every timeout. Entries then end only by
    /// [`cancel`](Self::cancel).
    pub(crate) fn forget_work(&mut self) {
        self.unspawned.clear();
        self.undated.clear();
        lock(&self.outcomes).clear();
    }

    /// The next entry that has ended. Results come before deadlines, so that a server that was held
    /// up times out nothing that has finished.
    pub(crate) fn poll(&mut self, now: Duration) -> Option<(TaskId, P, Outcome)> {
        for (id, delay) in self.undated.drain(..) {
            if let Some(entry) = self.entries.get_mut(&id) {
                entry.deadline = now.saturating_add(delay);
                self.deadlines.insert((entry.deadline, id));
            }
        }
        if let Some(finished) = self.poll_outcome() {
            return Some(finished);
        }
        let &(_, id) = self.deadlines.first().filter(|(due, _)| *due <= now)?;
        let entry = self.remove(id)?;
        entry.task.into_iter().for_each(Canceller::cancel);
        Some((id, entry.purpose, Err(entry.error)))
    }

    /// As [`poll`](Self::poll), with every deadline passed. The work goes on, and may yet succeed.
    pub(crate) fn poll_overdue(&mut self) -> Option<(TaskId, P, Outcome)> {
        self.poll_outcome().or_else(|| {
            let id = *self.entries.keys().next()?;
            let entry = self.remove(id)?;
            Some((id, entry.purpose, Err(entry.error)))
        })
    }

    fn poll_outcome(&mut self) -> Option<(TaskId, P, Outcome)> {
        loop {
            let (id, outcome) = lock(&self.outcomes).pop_front()?;
            if let Some(entry) = self.remove(id) {
                return Some((id, entry.purpose, outcome));
            }
        }
    }

    fn remove(&mut self, id: TaskId) -> Option<Entry<P>> {
        let entry = self.entries.remove(&id)?;
        self.deadlines.remove(&(entry.deadline, id));
        Some(entry)
    }
}
