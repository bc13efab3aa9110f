//! Development tasks for the tickwire workspace.

mod api;
mod bevy;
mod browsers;
mod ci;
mod codegen;
mod compare;
mod conformance;
mod determinism;
mod download;
mod football;
mod layering;
#[cfg(test)]
mod manual;
mod package;
mod playground;
mod process;
mod released;
mod restart;
mod suite;
mod targets;
mod toolchain;
mod wasm;
mod windows;

use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask TASK

  codegen [--check]          Regenerate the Protobuf bindings, or fail if they are stale
  api                        Rewrite the listing of the public API in tests/api
  conformance DIR [FILTER]   Check the crates against the reference material in DIR
  bench [OPTION]...          Measure a server's cost per player: `tickwire bench`, built for release
  compare [OPTION]...        Measure that cost beside bevy_replicon and lightyear; see its --help
  bevy                       Build the Bevy plugin's games with their windows, play them without, and
                             print the figures
  browsers PROGRAM           Run the tests of the web step in another browser, such as firefox-esr
  browsers --cost            Measure what a player costs the server on each transport
  football [OPTION]...       Have bots play football on the simulator, and print the figures; see its --help
  download                   Check that the tutorial's client for a page is under 300 KB gzipped
  web [OPTION]...            Build the playground as a page, and serve it with a game server and bots
      --host IP              This machine's address on a LAN, for phones; the default is loopback
      --port N               The page's port, 8080 by default; the game takes the next two
      --bots N               How many; the default is 4
  seeds [RANGE]              Run the seeded fault runs on every core: one seed, or a range such as
                             the default, 0..100000
  restart [OPTION]...        Have bots play through a rolling restart of a fleet, and check every save
      --bots N               How many; the default is 200
      --binary FILE          The `tickwire` to run; the default is a release build
  windows [OPTION]...        Build for Windows, and run the demo and the tests under Wine. With options,
                             run only `cargo test` with them, such as `--test sockets`
  targets [TARGET]...        Check that the code compiles for macOS, iOS, Android, ARM Linux and Windows
  determinism                Compare the simulator's results here, under Wine and in WebAssembly
  package                    Package the workspace, then run the tutorial's game and install the
                             binary outside the checkout, from the packages and from git
  ci [STEP]... [OPTION]...   Run the named steps of CI, or all of them:
                             fmt, codegen, layering, clippy, docs, api, wasm, test, redis, restart,
                             faults, web, page, features, released, compare, football, bevy, ipv6, crates
      --package NAME         Limit the crates step to one package
      --conformance DIR      End with the conformance checks";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let outcome = match args[..] {
        ["api"] => api::write(),
        ["codegen"] => codegen::write(),
        ["codegen", "--check"] => codegen::check(),
        ["conformance", dir] => conformance::run(Path::new(dir), None),
        ["conformance", dir, filter] => conformance::run(Path::new(dir), Some(filter)),
        ["bench", ref options @ ..] => process::run(
            process::cargo("run --release --package tickwire-cli -- bench").args(options),
        ),
        ["compare", ref options @ ..] => compare::run(options),
        ["football", ref options @ ..] => football::run(options),
        ["browsers", "--cost"] => browsers::cost(),
        ["browsers", program] if !program.starts_with('-') => browsers::play(program),
        ["download"] => download::check(),
        ["bevy"] => bevy::run(),
        ["web", ref options @ ..] => match playground::Plan::parse(options) {
            Ok(plan) => plan.run(),
            Err(error) => return bad_usage(&error),
        },
        ["seeds"] => seeds("0..100000"),
        ["seeds", range] => seeds(range),
        ["restart", ref options @ ..] => match restart::Plan::parse(options) {
            Ok(plan) => plan.run(),
            Err(error) => return bad_usage(&error),
        },
        ["windows", ref options @ ..] => windows::run(options),
        ["targets", ref targets @ ..] => targets::check(targets),
        ["determinism"] => determinism::check(),
        ["package"] => package::check(),
        ["ci", ref options @ ..] => match ci::Plan::parse(options) {
            Ok(plan) => plan.run(),
            Err(error) => return bad_usage(&error),
        },
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => return bad_usage("no such task, or wrong arguments for it"),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn seeds(range: &str) -> anyhow::Result<()> {
    let mut test = process::cargo(
        "test --release --package tickwire-sim --features tickwire-seal/ring --test sim \
         -- many_seeds --ignored --nocapture",
    );
    process::run(test.env("TICKWIRE_SEEDS", range))
}

fn bad_usage(error: &str) -> ExitCode {
    eprintln!("error: {error}\n\n{USAGE}");
    ExitCode::from(2)
}
