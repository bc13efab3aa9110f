//! Writing to the terminal, without the panic that `println!` has for a closed pipe or its hang for
//! a full one.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::{signal, stderr};

/// A line of the command's result, on stdout. It waits for a slow reader, until asked to stop.
pub(crate) fn result(line: impl Display) -> io::Result<()> {
    // On a terminal, the two streams stay in order.
    stderr::flush();
    if !signal::is_listening() {
        return print(line);
    }
    // A signal no longer ends the process by itself.
    let (line, (done, outcome)) = (line.to_string(), mpsc::channel());
    std::thread::spawn(move || done.send(print(line)));
    loop {
        let is_last_chance = signal::was_requested();
        match outcome.recv_timeout(stderr::PATIENCE) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) if !is_last_chance => {}
            Err(_) => return Err(io::Error::other("stdout is not being read")),
        }
    }
}

fn print(line: impl Display) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{line}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// A line for whoever is watching, on stderr.
pub(crate) fn progress(line: impl Display) {
    stderr::write(format!("{line}\n"));
}

/// A line of a table of results.
pub(crate) fn row(f: &mut fmt::Formatter<'_>, label: &str, value: &str) -> fmt::Result {
    write!(f, "\n  {label:<22}{value}")
}

/// The state of a run: a bar that is redrawn on a terminal, and plain lines anywhere else.
pub(crate) struct Meter {
    length: Option<Duration>,
    on_terminal: bool,
}

const BAR_WIDTH: usize = 16;
/// A line that wraps cannot be redrawn.
const LINE_WIDTH: usize = 79;
const ERASE_LINE: &str = "\r\x1b[K";

impl Meter {
    /// `length` is how long the run should take, if it has an end.
    pub(crate) fn new(length: Option<Duration>) -> Self {
        let dumb = std::env::var_os("TERM").is_some_and(|kind| kind == "dumb");
        let on_terminal = io::stderr().is_terminal() && !dumb;
        Self {
            length,
            on_terminal,
        }
    }

    pub(crate) fn show(&self, elapsed: Duration, state: impl Display) {
        let line = format!("{:>4} s  {state}", elapsed.as_secs());
        if !self.on_terminal {
            return progress(line);
        }
        let bar = self.length.map(|length| {
            let done = elapsed.div_duration_f64(length).min(1.0) * BAR_WIDTH as f64;
            format!("[{:-<BAR_WIDTH$}]", "#".repeat(done as usize))
        });
        let line = bar.unwrap_or_default() + &line;
        // The cursor is left at the start, so that a log line replaces the bar.
        stderr::write(format!("{ERASE_LINE}{line:.LINE_WIDTH$}\r"));
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.on_terminal {
            stderr::write(ERASE_LINE.to_owned());
        }
    }
}
