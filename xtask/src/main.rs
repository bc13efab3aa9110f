//! Development tasks for the tickwire workspace.

mod codegen;
mod process;

use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask TASK

  codegen [--check]          Regenerate the Protobuf bindings, or fail if they are stale
  conformance DIR [FILTER]   Check the crates against the reference material in DIR";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let outcome = match args[..] {
        ["codegen"] => codegen::write(),
        ["codegen", "--check"] => codegen::check(),
        ["conformance", dir] => conformance(Path::new(dir), None),
        ["conformance", dir, filter] => conformance(Path::new(dir), Some(filter)),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn conformance(dir: &Path, filter: Option<&str>) -> anyhow::Result<()> {
    anyhow::ensure!(dir.is_dir(), "{} is not a directory", dir.display());
    process::run(
        process::cargo("run --quiet --package tickwire-tests --bin conformance --")
            .arg(dir.canonicalize()?)
            .args(filter),
    )
}
