//! Runs test suites, and fails one that ran no test.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::process;

/// Runs `cargo test` with `selection`, such as `--workspace`.
pub(crate) fn run(selection: &str) -> Result<()> {
    run_command(&mut command(selection))
}

pub(crate) fn command(selection: &str) -> Command {
    process::cargo(&format!("test --locked --quiet {selection}"))
}

pub(crate) fn run_command(command: &mut Command) -> Result<()> {
    let mut passed = 0;
    process::for_each_line(command, |line| {
        println!("{line}");
        passed += passed_in(line);
    })?;
    ensure!(passed > 0, "{command:?} ran no test");
    println!("{passed} tests passed.");
    Ok(())
}

/// Checks that a package and its tests compile with only the features that it asks for.
pub(crate) fn check_alone(name: &str) -> Result<()> {
    let check = format!("check --locked --quiet --all-targets --package {name}");
    process::run(&mut process::cargo(&check))
}

/// The names of the workspace's packages.
pub(crate) fn packages() -> Result<Vec<String>> {
    Ok(process::packages()?
        .iter()
        .filter_map(|package| package["name"].as_str())
        .map(str::to_owned)
        .collect())
}

fn passed_in(line: &str) -> usize {
    let count = || {
        line.strip_prefix("test result:")?
            .split_once(" passed;")?
            .0
            .rsplit(' ')
            .next()
    };
    count().and_then(|count| count.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_passed_tests_in_a_summary_count() {
        assert_eq!(
            passed_in("test result: ok. 12 passed; 0 failed; 3 ignored"),
            12
        );
        assert_eq!(
            passed_in("test result: ok. 0 passed; 0 failed; 3 ignored"),
            0
        );
        assert_eq!(passed_in("a test printed: 5 passed; 0 failed"), 0);
    }
}
