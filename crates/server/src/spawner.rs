//! Where the rules' tasks run.

use std::io;

use tickwire_replica::Task;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

pub(crate) enum Spawner {
    Given(Box<dyn Fn(Task) + Send>),
    /// Started for the first task, so that a game without any has no thread for them.
    Own(Option<TaskThread>),
}

/// A runtime apart from the driver's, so that no task holds up a tick, and so that whoever waits
/// for a save does not hold up that save.
pub(crate) struct TaskThread {
    runtime: Handle,
    /// Dropping it ends the thread. Nobody waits for that, since a task may be stuck.
    _running: oneshot::Sender<()>,
}

impl Spawner {
    pub(crate) fn spawn(&mut self, task: Task) {
        match self {
            Self::Given(spawn) => spawn(task),
            Self::Own(Some(thread)) => drop(thread.runtime.spawn(task)),
            Self::Own(unstarted) => match TaskThread::start() {
                Ok(thread) => drop(unstarted.insert(thread).runtime.spawn(task)),
                // The rules hear that the task was dropped.
                Err(error) => tracing::error!(%error, "could not start the thread for tasks"),
            },
        }
    }
}

impl TaskThread {
    fn start() -> io::Result<Self> {
        let (running, ended) = oneshot::channel();
        let (started, runtime) = std::sync::mpsc::channel();
        let thread = std::thread::Builder::new().name("tickwire-tasks".to_owned());
        // A runtime may not be dropped in async code, so it never leaves its thread.
        thread.spawn(
            move || match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    started.send(Ok(runtime.handle().clone())).ok();
                    runtime.block_on(ended).ok();
                }
                Err(error) => drop(started.send(Err(error))),
            },
        )?;
        Ok(Self {
            runtime: runtime.recv().map_err(io::Error::other)??,
            _running: running,
        })
    }
}
