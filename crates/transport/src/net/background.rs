//! Running a service on a thread of its own.

use std::io;
use std::thread::{self, JoinHandle};

/// A thread with its own runtime. Dropping this waits for the service, so tell it to end first.
#[derive(Debug)]
pub struct Background(Option<JoinHandle<()>>);

impl Background {
    /// `start` runs on the caller's thread inside the new runtime, so its error is the caller's.
    pub fn spawn<T, F, E>(
        name: &str,
        start: impl FnOnce() -> Result<(T, F), E>,
    ) -> Result<(T, Self), E>
    where
        E: From<io::Error>,
        F: Future<Output = ()> + Send + 'static,
    {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let started = {
            let _context = runtime.enter();
            start()
        };
        let (handle, service) = match started {
            Ok(started) => started,
            Err(error) => {
                // A plain drop panics if the caller is itself async.
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let thread = thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || runtime.block_on(service))?;
        Ok((handle, Self(Some(thread))))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            // The panic hook has already reported a panic.
            thread.join().ok();
        }
    }
}
