//! Standard error. Only a thread of its own writes to it, so a reader that stops reading costs
//! lines, and never a tick or the exit.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MAX_WAITING: usize = 4096;
/// A write that takes this long has no reader.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

static STDERR: LazyLock<Arc<Outlet>> = LazyLock::new(|| Outlet::to(io::stderr()));

/// Queues `text`. If too much is waiting, the oldest is dropped, since the last words say most.
pub(crate) fn write(text: String) {
    STDERR.write(text);
}

/// Waits for what is queued to be written, for [`PATIENCE`] at most.
pub(crate) fn flush() {
    STDERR.flush();
}

/// How many lines have been dropped because nobody was reading.
pub(crate) fn dropped_lines() -> u64 {
    STDERR.lock().dropped
}

#[derive(Default)]
struct Outlet {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<String>,
    writing_since: Option<Instant>,
    dropped: u64,
}

impl Outlet {
    fn to(mut sink: impl Write + Send + 'static) -> Arc<Self> {
        let outlet = Arc::new(Self::default());
        let writer = Arc::clone(&outlet);
        std::thread::spawn(move || {
            loop {
                sink.write_all(writer.next().as_bytes()).ok();
            }
        });
        outlet
    }

    fn write(&self, text: String) {
        let mut queue = self.lock();
        if queue.waiting.len() == MAX_WAITING {
            queue.waiting.pop_front();
            queue.dropped += 1;
        }
        queue.waiting.push_back(text);
        self.changed.notify_all();
    }

    fn flush(&self) {
        let queue = self.lock();
        let stuck_for = queue.writing_since.map(|since| since.elapsed());
        let left = PATIENCE.saturating_sub(stuck_for.unwrap_or_default());
        let is_busy =
            |queue: &mut Queue| queue.writing_since.is_some() || !queue.waiting.is_empty();
        drop(self.changed.wait_timeout_while(queue, left, is_busy));
    }

    fn next(&self) -> String {
        let mut queue = self.lock();
        queue.writing_since = None;
        loop {
            if let Some(text) = queue.waiting.pop_front() {
                queue.writing_since = Some(Instant::now());
                return text;
            }
            self.changed.notify_all();
            queue = self
                .changed
                .wait(queue)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn a_sink_that_is_stuck_costs_the_oldest_lines_and_blocks_nobody() {
        let (late_reader, sink) = io::pipe().unwrap();
        let outlet = Outlet::to(sink);
        let count = 3 * MAX_WAITING;
        (0..count).for_each(|line| outlet.write(format!("{line:100}\n")));
        let dropped = outlet.lock().dropped as usize;
        assert!(dropped > 0);

        let lines = BufReader::new(late_reader).lines().take(count - dropped);
        let lines =
            Vec::from_iter(lines.map(|line| line.unwrap().trim().parse::<usize>().unwrap()));
        assert!(lines.is_sorted());
        assert_eq!(lines.last(), Some(&(count - 1)));
    }
}
