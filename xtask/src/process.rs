//! Running cargo, and the few other programs that tasks need.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// A cargo command with the words of `args`.
pub(crate) fn cargo(args: &str) -> Command {
    cargo_of(own_cargo(), ".", args)
}

/// The same for the workspace at `dir`, which shares the main one's target folder.
pub(crate) fn cargo_in(dir: &str, args: &str) -> Command {
    let mut command = cargo_of(own_cargo(), dir, args);
    command.env("CARGO_TARGET_DIR", target_dir());
    command
}

fn own_cargo() -> PathBuf {
    std::env::var_os("CARGO").map_or("cargo".into(), PathBuf::from)
}

/// A command for the cargo at `program`, which runs in `dir`.
pub(crate) fn cargo_of(program: PathBuf, dir: &str, args: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root().join(dir));
    command.args(args.split_whitespace());
    // `cargo run` sets these for this package. Build scripts that watch them, as ring's does,
    // would be rebuilt on every switch between a task and a plain cargo command.
    for (name, _) in std::env::vars_os() {
        let inherited = |prefix| name.to_string_lossy().starts_with(prefix);
        if inherited("CARGO_PKG_") || inherited("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

pub(crate) fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

pub(crate) fn target_dir() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// What `cargo metadata` says of each package in the workspace.
pub(crate) fn packages() -> Result<Vec<Value>> {
    let metadata = output(&mut cargo("metadata --no-deps --format-version 1"))?;
    let mut metadata: Value = serde_json::from_str(&metadata)?;
    serde_json::from_value(metadata["packages"].take()).context("cargo listed no packages")
}

/// Whether `program` is on the path.
pub(crate) fn exists(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    for_each_line(command, |line| println!("{line}"))
}

pub(crate) fn output(command: &mut Command) -> Result<String> {
    let mut text = String::new();
    for_each_line(command, |line| text.extend([line, "\n"]))?;
    Ok(text)
}

/// Runs `command` to success, handing over each line of its standard output as it comes.
pub(crate) fn for_each_line(command: &mut Command, mut handle: impl FnMut(&str)) -> Result<()> {
    let args: Vec<_> = command
        .get_args()
        .map(|arg| arg.to_string_lossy())
        .collect();
    let program = Path::new(command.get_program()).file_stem();
    let name = format!(
        "`{} {}`",
        program.unwrap_or_default().display(),
        args.join(" ")
    );
    let mut child = command
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {name}"))?;
    for line in BufReader::new(child.stdout.take().context("no pipe")?).split(b'\n') {
        handle(&String::from_utf8_lossy(&line?));
    }
    ensure!(child.wait()?.success(), "{name} failed");
    Ok(())
}
