//! Logs on stderr, one event a line. A reader that stops reading costs lines, never a tick.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::Write as _;
use std::io::{self, Write};
use std::panic::{self, PanicHookInfo};
use std::thread;

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::{output, stderr};

/// The target of events that are shown at any level.
pub(crate) const ALWAYS: &str = "tickwire::status";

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
    format: Format,
}

/// Hands each event to the writing thread, as one line.
struct Lines;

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
        let filter = Targets::new()
            .with_default(flags.log)
            .with_target(ALWAYS, LevelFilter::INFO)
            // It says which file each recording has gone to.
            .with_target("tickwire_replay::recorder::files", LevelFilter::INFO);
        let lines = tracing_subscriber::fmt::layer().with_writer(|| Lines);
        let lines = match flags.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry()
            .with(lines)
            .with(filter)
            .init();
        panic::set_hook(Box::new(log_panic));
        Self {
            format: flags.log_format,
        }
    }

    /// Says last of all why the command failed, if it did.
    pub(crate) fn finish(self, error: Option<&anyhow::Error>) {
        if let lines @ 1.. = stderr::dropped_lines() {
            tracing::warn!(target: ALWAYS, lines, "stderr was not being read, so log lines were dropped");
        }
        match (error, self.format) {
            (Some(error), Format::Json) => tracing::error!(target: ALWAYS, "{error:#}"),
            (Some(error), Format::Text) => output::progress(format_args!("error: {error:#}")),
            (None, _) => {}
        }
    }
}

/// Each write is one whole event.
impl Write for Lines {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        stderr::write(one_line(&String::from_utf8_lossy(event)));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The usual hook writes to stderr itself, and so could block a server that survives the panic.
fn log_panic(panic: &PanicHookInfo<'_>) {
    let (thread, backtrace) = (thread::current(), Backtrace::capture());
    let backtrace =
        (backtrace.status() == BacktraceStatus::Captured).then(|| backtrace.to_string());
    tracing::error!(target: ALWAYS, thread = thread.name(), backtrace, "{panic}");
    if thread.name() == Some("main") {
        stderr::flush();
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
}
