//! The libraries that are compared, and building their programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The library `NAME` is the crate `on-NAME`. The first is the base of the ratios.
pub(crate) const LIBRARIES: &[(&str, Engine)] = &[
    ("tickwire", Engine::None),
    ("tickwire-bevy", Engine::Bevy),
    ("replicon", Engine::Bevy),
    ("lightyear", Engine::Bevy),
];

/// Cargo merges the features of all that it builds at once. So the libraries of one engine are
/// always built together and apart from the rest: Bevy is then compiled once, whichever are chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Engine {
    None,
    Bevy,
}

/// A program that plays the workload.
#[derive(Clone, Debug)]
pub(crate) struct Contender {
    pub(crate) name: String,
    pub(crate) program: PathBuf,
}

impl Contender {
    /// A library's release build, in the target directory that this program is in.
    pub(crate) fn library(name: &str) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            program: target_dir()?.join(format!("release/on-{name}")),
        })
    }

    /// Parses `NAME=FILE`.
    pub(crate) fn prebuilt(text: &str) -> Result<Self> {
        let (name, program) = text.split_once('=').context("expected NAME=FILE")?;
        Ok(Self {
            name: name.into(),
            program: Path::new(program).canonicalize()?,
        })
    }
}

pub(crate) fn build(chosen: &[String]) -> Result<()> {
    for engine in [Engine::None, Engine::Bevy] {
        let libraries = LIBRARIES.iter().filter(|library| library.1 == engine);
        let names = libraries.map(|library| library.0);
        if !names.clone().any(|name| chosen.iter().any(|it| it == name)) {
            continue;
        }
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
        cargo.args(["build", "--release", "--target-dir"]);
        cargo.arg(target_dir()?);
        cargo.args(names.map(|name| format!("--package=on-{name}")));
        // `cargo run` sets these for this package, and ring is built again when they change.
        for (name, _) in env::vars_os() {
            let inherited = |prefix| name.to_string_lossy().starts_with(prefix);
            if inherited("CARGO_PKG_") || inherited("CARGO_MANIFEST_") {
                cargo.env_remove(name);
            }
        }
        let status = cargo.status().context("cannot start cargo")?;
        ensure!(status.success(), "the contenders did not build");
    }
    Ok(())
}

fn target_dir() -> Result<PathBuf> {
    let runner = env::current_exe()?;
    let target = runner.ancestors().nth(2).map(Path::to_owned);
    target.context("the runner is not in a target directory")
}
