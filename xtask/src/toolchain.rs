//! The Rust that builds for another target.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::{self, cargo_in, target_dir};

pub(crate) struct Toolchain {
    /// The `bin` folder of another Rust, for a machine whose own cannot get the target.
    bin: Option<PathBuf>,
    /// Where in the target folder that one builds, so that neither undoes the other's work.
    folder: &'static str,
}

impl Toolchain {
    pub(crate) fn for_browsers() -> Self {
        Self::named_by("TICKWIRE_WASM_TOOLCHAIN", "wasm")
    }

    pub(crate) fn for_other_systems() -> Self {
        Self::named_by("TICKWIRE_CROSS_TOOLCHAIN", "cross")
    }

    fn named_by(variable: &str, folder: &'static str) -> Self {
        let bin = std::env::var_os(variable).map(PathBuf::from);
        Self { bin, folder }
    }

    /// A cargo command that builds for `target`, in the workspace at `dir`.
    pub(crate) fn cargo(&self, target: &str, dir: &str, args: &str) -> Result<Command> {
        let mut command = match &self.bin {
            None => cargo_in(dir, args),
            Some(bin) => {
                let mut command = process::cargo_of(bin.join("cargo"), dir, args);
                let path = std::env::var_os("PATH").unwrap_or_default();
                let path = std::iter::once(bin.clone()).chain(std::env::split_paths(&path));
                command
                    .env("PATH", std::env::join_paths(path)?)
                    .env("RUSTC", bin.join("rustc"))
                    .env("CARGO_TARGET_DIR", target_dir().join(self.folder));
                command
            }
        };
        command.env("CARGO_BUILD_TARGET", target);
        Ok(command)
    }

    pub(crate) fn rustc(&self) -> Command {
        Command::new(self.bin.as_deref().unwrap_or(Path::new("")).join("rustc"))
    }

    /// The folder of its standard libraries and their source.
    pub(crate) fn rustlib(&self) -> Result<PathBuf> {
        let sysroot = process::output(self.rustc().args(["--print", "sysroot"]))?;
        Ok(Path::new(sysroot.trim()).join("lib/rustlib"))
    }

    pub(crate) fn has_std(&self, target: &str) -> Result<bool> {
        let files = std::fs::read_dir(self.rustlib()?.join(target).join("lib"));
        let mut files = files.into_iter().flatten().flatten();
        Ok(files.any(|file| file.file_name().to_string_lossy().starts_with("libstd-")))
    }
}
