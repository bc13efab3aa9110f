//! Checks that the cores build for a browser.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::{self, root};

/// Names the `bin` folder of another Rust, for a machine whose own cannot get the target.
const TOOLCHAIN: &str = "TICKWIRE_WASM_TOOLCHAIN";

/// The simulator brings every core with it, and `client-core` is the facade's client without tokio.
const CHECK: &str = "check --locked --quiet --target wasm32-unknown-unknown \
    --package tickwire --package tickwire-sim --no-default-features \
    --features tickwire/client-core,tickwire/replay,tickwire/rpg";

pub(crate) fn check() -> Result<()> {
    let Some(toolchain) = std::env::var_os(TOOLCHAIN) else {
        return process::run(&mut process::cargo(CHECK));
    };
    let toolchain = Path::new(&toolchain);
    process::run(
        Command::new(toolchain.join("cargo"))
            .args(CHECK.split_whitespace())
            .current_dir(root())
            .env("RUSTC", toolchain.join("rustc"))
            .env("CARGO_TARGET_DIR", "target/wasm"),
    )
}
