//! Each bot's progress as it saw it, to check a server's saves against.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

pub(crate) struct Journal(File);

/// One line. Its field names are the keys that `docs/cli.md` lists.
#[derive(Serialize)]
pub(super) struct Entry<'a> {
    pub(super) user: &'a str,
    pub(super) session: u64,
    pub(super) server: String,
    pub(super) experience: i32,
}

impl Journal {
    /// It is only ever added to, so a wrong path destroys nothing.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(file))
    }

    /// Writes at once, for whoever follows the file.
    pub(super) fn write(&self, entry: &Entry<'_>) -> Result<()> {
        let line = serde_json::to_string(entry)? + "\n";
        (&self.0).write_all(line.as_bytes()).context("--journal")
    }
}
