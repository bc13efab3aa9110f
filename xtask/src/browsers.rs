//! The client in real browsers, and what a player in one costs the server.

use anyhow::Result;

use crate::process::{self, target_dir};
use crate::{suite, wasm};

const PACKAGE: &str = "--locked --package tickwire-web-tests";

/// Plays in the headless browser whose program is `browser`, one test at a time.
pub(crate) fn play(browser: &str) -> Result<()> {
    let lint = format!("clippy --quiet {PACKAGE} -- -D warnings");
    process::run(&mut wasm::cargo(".", &lint)?)?;
    let page = target_dir().join("test-page");
    wasm::bundle(".", PACKAGE, &page)?;
    // With the whole workspace chosen, it reuses the build of the other tests.
    let tests = "--workspace --test web -- --ignored pages:: --test-threads 1 --nocapture";
    let mut command = suite::command(tests);
    (command.env("TICKWIRE_PAGE", page)).env("TICKWIRE_BROWSER", browser);
    suite::run_command(&mut command)
}

pub(crate) fn cost() -> Result<()> {
    suite::run(
        "--release --package tickwire-web-tests --features tickwire/ring --test web -- --ignored cost:: --nocapture",
    )
}
