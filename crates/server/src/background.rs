//! Running a service on a thread of its own.

use std::io;
use std::thread::{self, JoinHandle};

use tokio::sync::oneshot;

/// A thread with its own runtime. Dropping this cancels the service and waits for the thread.
#[derive(Debug)]
pub(crate) struct Background(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Background {
    /// `start` runs on the caller's thread inside the new runtime, so its error is the caller's.
    pub(crate) fn spawn<F>(name: &str, start: impl FnOnce() -> io::Result<F>) -> io::Result<Self>
    where
        F: Future + Send + 'static,
    {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let started = {
            let _context = runtime.enter();
            start()
        };
        let service = match started {
            Ok(service) => service,
            Err(error) => {
                // A plain drop panics if the caller is itself async.
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || {
                runtime.block_on(async {
                    tokio::select! {
                        _ = service => {}
                        _ = stopped => {}
                    }
                });
            })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // The panic hook has already reported a panic.
            thread.join().ok();
        }
    }
}
