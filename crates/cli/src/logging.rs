//! Logs on stderr, one event a line. A reader that stops reading costs lines, never a tick.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{ErrorCounter, NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output;

/// The target of events that are shown at any level.
pub(crate) const ALWAYS: &str = "tickwire::status";
const MAX_WAITING_LINES: usize = 4096;
static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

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
    worker: WorkerGuard,
    format: Format,
}

/// Hands each event to the writing thread, as one line.
struct Lines {
    queue: NonBlocking,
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
        let (lines, worker) = Lines::to(io::stderr());
        DROPPED.get_or_init(|| lines.queue.error_counter());
        let filter = Targets::new()
            .with_default(flags.log)
            .with_target(ALWAYS, LevelFilter::INFO);
        let lines = tracing_subscriber::fmt::layer().with_writer(Arc::new(lines));
        let lines = match flags.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry()
            .with(lines)
            .with(filter)
            .init();
        Self {
            worker,
            format: flags.log_format,
        }
    }

    /// Writes out what is waiting, and last of all why the command failed, if it did.
    pub(crate) fn finish(self, error: Option<&anyhow::Error>) {
        let as_event = self.format == Format::Json;
        if let Some(error) = error.filter(|_| as_event) {
            tracing::error!(target: ALWAYS, "{error:#}");
        }
        if let lines @ 1.. = dropped_lines() {
            tracing::warn!(target: ALWAYS, lines, "stderr was not being read, so log lines were dropped");
        }
        // This waits about a second at most.
        drop(self.worker);
        if let Some(error) = error.filter(|_| !as_event) {
            output::progress(format_args!("error: {error:#}"));
        }
    }
}

impl Lines {
    fn to(sink: impl Write + Send + 'static) -> (Self, WorkerGuard) {
        let builder = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES);
        let (queue, worker) = builder.finish(sink);
        (Self { queue }, worker)
    }
}

/// Each write is one whole event.
impl Write for &Lines {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = one_line(&String::from_utf8_lossy(event));
        self.queue.clone().write_all(line.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// How many lines have been dropped because stderr was not being read.
pub(crate) fn dropped_lines() -> u64 {
    DROPPED.get().map_or(0, ErrorCounter::dropped_lines) as u64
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
        let (lines, _worker) = Lines::to(sink);
        for _ in 0..3 * MAX_WAITING_LINES {
            (&lines).write_all(&[b'x'; 100]).unwrap();
        }
        assert!(lines.queue.error_counter().dropped_lines() > 0);
    }
}
