//! Builds for Windows, and runs the demo and the tests under Wine.

mod wine;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub(crate) use self::wine::Wine;
use crate::ci::Report;
use crate::{process, suite};

/// One selection for every step, so that they share one build. A macro runs on the compiler's
/// system, as these tasks do. WebTransport needs the socket option `IP_RECVECN`, which Wine lacks.
const TESTS: &str = "test --locked --workspace --exclude xtask --exclude tickwire-derive \
    --exclude tickwire-web-tests";

/// The one test outside `tickwire-web-tests` whose server takes browsers.
const WEB_TEST: &str = "one_flag_lets_listed_pages_in";

/// Windows tells a program that loads one of these of no logoff or shutdown through its console.
const WINDOW_LIBRARIES: [&str; 2] = ["user32.dll", "gdi32.dll"];

/// With `options`, runs only `cargo test` with them.
pub(crate) fn run(options: &[&str]) -> Result<()> {
    let wine = Wine::set_up()?;
    let test = |options: &[&str]| {
        let mut command = wine.cargo(&format!("{TESTS} --quiet --no-fail-fast"))?;
        suite::run_command(command.args(options))
    };
    if !options.is_empty() {
        return test(options);
    }
    let binary = build(&wine)?;
    let mut report = Report::default();
    report.step("imports", || check_imports(&binary));
    report.step("demo", || {
        let demo = ["demo", "--bots", "4", "--seconds", "8"];
        process::run(wine.command(&binary).args(demo))
    });
    report.step("console", || {
        test(&["--test", "process", "--", "--ignored", "console::"])
    });
    report.step("test", || test(&["--tests", "--", "--skip", WEB_TEST]));
    report.finish()
}

/// Builds the tests, and gives the path of the `tickwire` that they run.
fn build(wine: &Wine) -> Result<PathBuf> {
    let args = format!("{TESTS} --tests --no-run --message-format json-render-diagnostics");
    let messages = process::output(&mut wine.cargo(&args)?)?;
    let binary = messages.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        Some(PathBuf::from(message["executable"].as_str()?))
            .filter(|path| path.ends_with("tickwire.exe"))
    });
    binary.context("the build made no tickwire.exe")
}

fn check_imports(binary: &Path) -> Result<()> {
    let mut objdump = Command::new("x86_64-w64-mingw32-objdump");
    let headers = process::output(objdump.arg("-p").arg(binary))?.to_lowercase();
    let imports = |library: &str| headers.contains(&format!("dll name: {library}"));
    ensure!(imports("kernel32.dll"), "objdump listed no imports");
    for library in WINDOW_LIBRARIES {
        ensure!(
            !imports(library),
            "tickwire.exe loads {library}, so a logoff would end it without saving"
        );
    }
    Ok(())
}
