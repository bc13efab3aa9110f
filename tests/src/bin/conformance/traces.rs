//! Replication size on the motion traces, counted and checked by the reference's own script.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::suite::Suite;

/// A trace, its acknowledgement delay, and the most bytes per update without and with loss.
const LIMITS: [(&str, u32, [f64; 2]); 3] = [
    ("walker", 3, [6.5, 7.5]),
    ("crowd", 2, [3.5, 4.0]),
    ("cars", 3, [10.5, 11.5]),
];

pub(crate) fn check(suite: &mut Suite) -> Result<()> {
    let codec = build_codec()?;
    let traces = suite.dir().join("traces");
    for (trace, delay, limits) in LIMITS {
        for (loss, limit) in [0.0, 0.1].into_iter().zip(limits) {
            suite.case(trace, &format!("loss {loss}"), || {
                let output = Command::new("python3")
                    .args([&traces.join("check"), &codec])
                    .arg(traces.join(format!("{trace}.csv")))
                    .arg(format!("--ack-delay={delay}"))
                    .arg(format!("--loss={loss}"))
                    .arg(format!("--max={limit}"))
                    .output()
                    .context("cannot run python3")?;
                let said = [output.stdout, output.stderr].concat();
                let said = format!("{} (limit {limit})", String::from_utf8_lossy(&said).trim());
                ensure!(output.status.success(), said);
                println!("  {said}");
                Ok(())
            });
        }
    }
    Ok(())
}

/// Builds the replica crate's `trace` example and returns its path.
fn build_codec() -> Result<PathBuf> {
    let output = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")))
        .args([
            "build",
            "--quiet",
            "--package=tickwire-replica",
            "--example=trace",
        ])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "the trace example does not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .context("cargo did not name the executable")
}
