//! Checks that the code compiles for the systems that it is not run on here.

use anyhow::{Context, Result, ensure};

use crate::ci::Report;
use crate::process::{self, root};
use crate::toolchain::Toolchain;

const TARGETS: [&str; 5] = [
    "aarch64-apple-darwin",
    "aarch64-apple-ios",
    "aarch64-linux-android",
    "aarch64-unknown-linux-gnu",
    "x86_64-pc-windows-msvc",
];

/// The binary has every library crate in it, and this adds the one feature that it lacks.
const CHECK: &str = "check --locked --quiet --package tickwire-cli --features tickwire/content";

/// Checks the `named` targets, or all.
pub(crate) fn check(named: &[&str]) -> Result<()> {
    let targets = if named.is_empty() { &TARGETS } else { named };
    let toolchain = Toolchain::for_other_systems();
    let mut missing = Vec::new();
    for target in targets {
        if !toolchain.has_std(target)? {
            missing.push(*target);
        }
    }
    ensure!(
        missing.is_empty(),
        "this needs more standard libraries: run `rustup target add {}`, or set \
         TICKWIRE_CROSS_TOOLCHAIN to the bin folder of a Rust that has them",
        missing.join(" ")
    );
    let ring = ring_library(&std::fs::read_to_string(root().join("Cargo.lock"))?)?;
    let mut report = Report::default();
    for target in targets {
        report.step(target, || {
            let mut check = toolchain.cargo(target, ".", CHECK)?;
            // These skip the C of ring and SQLite, which would need each system's SDK.
            check.arg(format!("--config=target.{target}.{ring}.rustc-cfg=[]"));
            check.env("LIBSQLITE3_SYS_USE_PKG_CONFIG", "1");
            process::run(&mut check)
        });
    }
    report.finish()
}

/// The name of ring's native library, which has its version in it.
fn ring_library(lock: &str) -> Result<String> {
    let version = || lock.split_once("name = \"ring\"")?.1.split('"').nth(1);
    let version = version().context("Cargo.lock has no ring")?;
    Ok(format!("ring_core_{}_", version.replace('.', "_")))
}
