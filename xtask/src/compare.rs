//! The comparison with other libraries, which is a workspace of its own.

use anyhow::Result;

use crate::process::{self, cargo_in};

const DIR: &str = "tests/compare";

/// Hands `options` to the comparison's runner, which builds the contenders.
pub(crate) fn run(options: &[&str]) -> Result<()> {
    let args = format!("run --quiet --manifest-path {DIR}/Cargo.toml --package runner --");
    process::run(process::cargo(&args).args(options))
}

/// Checks its code, and measures nothing. It is not `--locked`, since its lock file also lists
/// tickwire's dependencies, and a change to those should not fail here.
pub(crate) fn check() -> Result<()> {
    process::run(&mut cargo_in(DIR, "fmt --check"))?;
    if !cfg!(target_os = "linux") {
        println!("Only the format was checked: the comparison needs Linux.");
        return Ok(());
    }
    process::run(&mut cargo_in(
        DIR,
        "clippy --workspace --all-targets -- -D warnings",
    ))?;
    process::run(&mut cargo_in(
        DIR,
        "test --package runner --package workload",
    ))
}
