//! Building for a browser.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::{self, cargo_in};
use crate::toolchain::Toolchain;

/// The workspace of the tool that writes a module's JavaScript.
pub(crate) const BINDGEN: &str = "xtask/bindgen";

/// The simulator brings every core with it, and `client-core` is the facade's client without tokio.
const CHECK: &str = "check --locked --quiet \
    --package tickwire --package tickwire-sim --no-default-features \
    --features tickwire/client-core,tickwire/replay,tickwire/rpg";

pub(crate) fn check() -> Result<()> {
    process::run(&mut cargo(".", CHECK)?)?;
    process::run(&mut cargo_in(BINDGEN, "fmt --check"))?;
    process::run(&mut cargo_in(BINDGEN, "clippy --locked -- -D warnings"))
}

/// A cargo command that builds for a browser, in the workspace at `dir`.
pub(crate) fn cargo(dir: &str, args: &str) -> Result<Command> {
    Toolchain::for_browsers().cargo("wasm32-unknown-unknown", dir, args)
}

/// Runs `cargo build` with `args` in the workspace at `dir`, and writes the one program that it
/// builds to `folder`, as `NAME.js` and `NAME_bg.wasm`. Returns the path of the latter.
pub(crate) fn bundle(dir: &str, args: &str, folder: &Path) -> Result<PathBuf> {
    let args = format!("build --message-format json-render-diagnostics {args}");
    let module = last_module(&process::output(&mut cargo(dir, &args)?)?)
        .context("the build made no WebAssembly module")?;
    process::run(cargo_in(BINDGEN, "run --locked --quiet --").args([&module, folder]))?;
    let name = module.file_stem().unwrap_or_default().display();
    Ok(folder.join(format!("{name}_bg.wasm")))
}

/// The last module that cargo's JSON messages name.
fn last_module(messages: &str) -> Option<PathBuf> {
    messages.lines().rev().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let mut files = message["filenames"].as_array()?.iter();
        files.find_map(|file| Some(file.as_str().filter(|it| it.ends_with(".wasm"))?.into()))
    })
}

#[cfg(test)]
mod tests {
    use crate::process::root;

    use super::*;

    #[test]
    fn the_tool_has_the_version_of_the_workspace() {
        let version = |dir: &str| {
            let lock = std::fs::read_to_string(root().join(dir).join("Cargo.lock")).unwrap();
            let (_, rest) = lock.split_once("name = \"wasm-bindgen-shared\"").unwrap();
            rest.split('"').nth(1).unwrap().to_owned()
        };
        assert_eq!(version(BINDGEN), version("."));
    }
}
