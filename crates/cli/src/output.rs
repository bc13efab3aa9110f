//! Writing to the terminal without the panic that `println!` has for a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

/// A line of the command's result, on stdout.
pub(crate) fn result(line: impl Display) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{line}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// A line for whoever is watching, on stderr.
pub(crate) fn progress(line: impl Display) {
    writeln!(io::stderr(), "{line}").ok();
}
