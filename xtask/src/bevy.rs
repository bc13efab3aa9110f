//! The Bevy plugin and its games, which are a workspace of their own.
//!
//! Nothing here is `--locked`, since the lock file also lists tickwire's dependencies.

use anyhow::Result;

use crate::process::{self, cargo_in};
use crate::wasm;

const DIR: &str = "crates/bevy";

/// Checks and tests all that needs neither a renderer nor a physics engine.
pub(crate) fn check() -> Result<()> {
    process::run(&mut cargo_in(DIR, "fmt --all --check"))?;
    process::run(&mut cargo_in(
        DIR,
        "clippy --workspace --all-targets -- -D warnings",
    ))?;
    // With the features of the lint above, so that it can use that build.
    let mut doc = cargo_in(
        DIR,
        "doc --workspace --no-deps --lib --features tickwire-bevy/sim,bevy/keyboard",
    );
    process::run(doc.env("RUSTDOCFLAGS", "-D warnings"))?;
    process::run(&mut cargo_in(DIR, "test --workspace"))
}

/// The rest, which takes too long for CI: checks that the plugin builds for a browser, builds and
/// lints the games with their windows, and plays both without one.
pub(crate) fn run() -> Result<()> {
    let for_browser = "check --package tickwire-bevy --features bevy/web";
    process::run(&mut wasm::cargo(DIR, for_browser)?)?;
    process::run(&mut cargo_in(
        DIR,
        "test --workspace --all-features --test ball --test dots -- --include-ignored --nocapture",
    ))?;
    process::run(&mut cargo_in(
        DIR,
        "clippy --workspace --all-targets --all-features -- -D warnings",
    ))
}
