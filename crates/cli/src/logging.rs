//! Logs on stderr, one event a line. A reader that stops reading costs lines, never a tick.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output;

/// The target of events that are shown at any level.
pub(crate) const ALWAYS: &str = "tickwire::status";
const MAX_WAITING_LINES: usize = 4096;
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Logging")]
pub(crate) struct Flags {
    /// How much to log on stderr: off, error, warn, info, debug or trace
    #[arg(long, global = true, env = "TICKWIRE_LOG", default_value = "warn", value_parser = level, value_name = "LEVEL", display_order = 900)]
    log: LevelFilter,
    /// The form of each log line
    #[arg(long, global = true, env = "TICKWIRE_LOG_FORMAT", default_value = "text", value_parser = format, value_name = "text|json", display_order = 900)]
    log_format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) struct Logger {
    queue: Arc<Queue>,
    format: Format,
}

struct Queue {
    entries: SyncSender<Entry>,
    dropped: Arc<AtomicU64>,
}

enum Entry {
    Line(String),
    Flush(SyncSender<()>),
}

fn level(text: &str) -> Result<LevelFilter, &'static str> {
    text.trim()
        .parse()
        .map_err(|_| "expected off, error, warn, info, debug or trace")
}

fn format(text: &str) -> Result<Format, &'static str> {
    Format::from_str(text.trim(), true).map_err(|_| "expected `text` or `json`")
}

impl Logger {
    pub(crate) fn start(flags: &Flags) -> Self {
        let queue = Arc::new(Queue::to(io::stderr()));
        let filter = Targets::new()
            .with_default(flags.log)
            .with_target(ALWAYS, LevelFilter::INFO);
        let lines = tracing_subscriber::fmt::layer().with_writer(Arc::clone(&queue));
        let lines = match flags.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry()
            .with(lines)
            .with(filter)
            .init();
        Self {
            queue,
            format: flags.log_format,
        }
    }

    /// Writes out what is waiting, and last of all why the command failed, if it did.
    pub(crate) fn finish(self, error: Option<&anyhow::Error>) {
        let as_event = self.format == Format::Json;
        if let Some(error) = error.filter(|_| as_event) {
            tracing::error!(target: ALWAYS, "{error:#}");
        }
        let (done, flushed) = mpsc::sync_channel(1);
        if self.queue.entries.try_send(Entry::Flush(done)).is_ok() {
            flushed.recv_timeout(FLUSH_PATIENCE).ok();
        }
        if let Some(error) = error.filter(|_| !as_event) {
            output::progress(format_args!("error: {error:#}"));
        }
    }
}

impl Queue {
    fn to(sink: impl Write + Send + 'static) -> Self {
        let (entries, waiting) = mpsc::sync_channel(MAX_WAITING_LINES);
        let dropped = Arc::new(AtomicU64::new(0));
        let count = Arc::clone(&dropped);
        std::thread::spawn(move || write_out(&waiting, &count, sink));
        Self { entries, dropped }
    }
}

/// Each write is one whole event.
impl Write for &Queue {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = one_line(&String::from_utf8_lossy(event));
        if self.entries.try_send(Entry::Line(line)).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_out(waiting: &Receiver<Entry>, dropped: &AtomicU64, mut sink: impl Write) {
    while let Ok(first) = waiting.recv() {
        for entry in std::iter::once(first).chain(waiting.try_iter()) {
            match entry {
                Entry::Line(line) => drop(sink.write_all(line.as_bytes())),
                Entry::Flush(done) => drop(done),
            }
        }
        let lines = dropped.swap(0, Ordering::Relaxed);
        if lines > 0 {
            tracing::warn!(target: ALWAYS, lines, "stderr was not being read, so log lines were dropped");
        }
    }
}

/// Whatever a peer wrote, it cannot start a line or steer a terminal. The escapes are JSON's.
fn one_line(event: &str) -> String {
    let mut line = String::with_capacity(event.len());
    for letter in event.trim_end_matches('\n').chars() {
        if letter.is_control() {
            write!(line, "\\u{:04x}", u32::from(letter)).ok();
        } else {
            line.push(letter);
        }
    }
    line + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_one_line_without_control_characters() {
        assert_eq!(
            one_line("a\n\x1b[2J\u{9b}é\n"),
            "a\\u000a\\u001b[2J\\u009bé\n"
        );
    }

    #[test]
    fn a_sink_that_is_stuck_costs_lines_and_blocks_nobody() {
        let (_never_read, sink) = io::pipe().unwrap();
        let queue = Queue::to(sink);
        for _ in 0..3 * MAX_WAITING_LINES {
            (&queue).write_all(&[b'x'; 100]).unwrap();
        }
        assert!(queue.dropped.load(Ordering::Relaxed) > 0);
    }
}
