//! Starts the conformance binary, which lives in `tests/` because it uses the product crates.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::process;

pub(crate) fn run(dir: &Path, filter: Option<&str>) -> Result<()> {
    ensure!(dir.is_dir(), "{} is not a directory", dir.display());
    let mut command = process::cargo("run --quiet --package tickwire-tests --bin conformance --");
    process::run(command.arg(dir.canonicalize()?).args(filter))
}
