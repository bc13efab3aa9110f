//! The football game, which is a workspace of its own.

use anyhow::Result;

use crate::process::{self, cargo_in};

const DIR: &str = "crates/football";

/// Plays the measured matches in a release build, with no window.
pub(crate) fn run(options: &[&str]) -> Result<()> {
    process::run(
        cargo_in(
            DIR,
            "run --quiet --release --no-default-features -- measure",
        )
        .args(options),
    )
}

/// Checks its code and plays its short matches, unoptimized: optimizing the physics engine takes
/// longer than it saves. It is not `--locked`, since its lock file also lists tickwire's dependencies.
pub(crate) fn check() -> Result<()> {
    process::run(&mut cargo_in(DIR, "fmt --check"))?;
    process::run(&mut cargo_in(DIR, "clippy --all-targets -- -D warnings"))?;
    process::run(&mut cargo_in(DIR, "test --no-default-features"))
}
