//! The football game, which is a workspace of its own.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::{self, root};

/// Plays the measured matches in a release build, with no window.
pub(crate) fn run(options: &[&str]) -> Result<()> {
    process::run(cargo("run --quiet --release --no-default-features -- measure").args(options))
}

/// Checks its code and plays its short matches, unoptimized: optimizing the physics engine takes
/// longer than it saves. It is not `--locked`, since its lock file also lists tickwire's dependencies.
pub(crate) fn check() -> Result<()> {
    process::run(&mut cargo("fmt --check"))?;
    process::run(&mut cargo("clippy --all-targets -- -D warnings"))?;
    process::run(&mut cargo("test --no-default-features"))
}

fn cargo(args: &str) -> Command {
    let mut command = process::cargo(args);
    let target = std::env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
    command.env("CARGO_TARGET_DIR", root().join(target));
    command.current_dir(root().join("crates/football"));
    command
}
