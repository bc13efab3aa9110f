//! Checks that the simulator gives the same results on this machine, on Windows and in WebAssembly.

use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::process::{self, target_dir};
use crate::wasm;
use crate::windows::Wine;

const PROGRAM: &str = "--locked --quiet --package tickwire-determinism";
/// What the program prints last.
const END: &str = "end of the runs\n";

/// Loading the module runs its `main`.
const LOADER: &str = r#"import { readFileSync } from "node:fs";
import { initSync } from "./tickwire-determinism.js";
initSync({ module: readFileSync(new URL("tickwire-determinism_bg.wasm", import.meta.url)) });
"#;

pub(crate) fn check() -> Result<()> {
    ensure!(
        process::exists("node"),
        "this needs node: `apt-get install nodejs`"
    );
    let wine = Wine::set_up()?;
    let folder = target_dir().join("determinism");
    wasm::bundle(".", PROGRAM, &folder)?;
    std::fs::write(folder.join("package.json"), r#"{"type": "module"}"#)?;
    std::fs::write(folder.join("run.js"), LOADER)?;
    let mut node = Command::new("node");
    node.arg(folder.join("run.js"));

    let run = format!("run {PROGRAM}");
    let mut results = Vec::new();
    for (platform, mut command) in [
        (std::env::consts::OS, process::cargo(&run)),
        ("wasm", node),
        ("wine", wine.cargo(&run)?),
    ] {
        let (result, file) = (
            process::output(&mut command)?,
            folder.join(format!("{platform}.txt")),
        );
        std::fs::write(&file, &result)?;
        println!(
            "{platform}: {} lines, in {}",
            result.lines().count(),
            file.display()
        );
        results.push((platform, result));
    }
    compare(&results)?;
    println!("They are identical.");
    Ok(())
}

fn compare(results: &[(&str, String)]) -> Result<()> {
    for (platform, result) in results {
        ensure!(
            result.ends_with(END),
            "the runs did not finish on {platform}"
        );
        let (first, expected) = &results[0];
        let mut lines = (1..).zip(expected.lines().zip(result.lines()));
        if let Some((number, (one, other))) = lines.find(|(_, (one, other))| one != other) {
            bail!("the results differ from line {number}:\n{first}: {one}\n{platform}: {other}");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_differs_or_stops_short_fails() {
        let whole = format!("1\n2\n{END}");
        let against = |other: &str| compare(&[("a", whole.clone()), ("b", other.to_owned())]);
        assert!(against(&whole).is_ok());
        for other in ["", "1\n2\n", &format!("1\n{END}"), &format!("1\n3\n{END}")] {
            assert!(against(other).is_err(), "{other}");
        }
        assert!(compare(&[("a", String::new()), ("b", String::new())]).is_err());
    }
}
