//! Checks that what users wrote and stored with a release still works. See `tests/released`.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::process::{self, root};
use crate::suite;

/// Each program, and what it prints when it works.
const PROGRAMS: [(&str, &str); 3] = [
    ("readme", "walked"),
    ("minimal", "theirs"),
    ("online", "heard \"hello\""),
];

pub(crate) fn check() -> Result<()> {
    programs()?;
    suite::run("--workspace --tests released_")?;
    // The same selection as the `features` step, whose build this reuses.
    suite::run("--package tickwire-delta --package tickwire-client --all-features --lib released_")
}

/// Builds the programs in a project of their own, set up as the tutorial said.
fn programs() -> Result<()> {
    let project = root().join("target/released");
    fs::create_dir_all(project.join("src/bin"))?;
    let facade = root().join("crates/tickwire");
    let manifest = format!(
        "[package]\nname = \"released\"\nedition = \"2024\"\n\
         [workspace]\n\
         [dependencies]\ntickwire = {{ path = {facade:?} }}\n\
         [dev-dependencies]\ntickwire = {{ path = {facade:?}, features = [\"sim\"] }}\n\
         [profile.dev.package.curve25519-dalek]\nopt-level = 2\n"
    );
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock"))?;

    let steps = upgrade_steps(&fs::read_to_string(root().join("CHANGELOG.md"))?);
    for (name, _) in PROGRAMS {
        let released = root().join(format!("tests/released/0.1.0/programs/{name}.rs"));
        let program = upgrade(&fs::read_to_string(released)?, &steps);
        fs::write(project.join(format!("src/bin/{name}.rs")), program)?;
    }

    let cargo = |args: &str| process::output(process::cargo(args).current_dir(&project));
    for (name, expected) in PROGRAMS {
        let printed = cargo(&format!("run --quiet --bin {name}"))?;
        ensure!(printed.contains(expected), "{name} printed {printed:?}");
    }
    let tests = process::run(process::cargo("test --quiet").current_dir(&project));
    tests.context("the programs' own tests failed")
}

/// A `diff` block of the changelog: the lines before and after, without their indentation.
#[derive(Debug, Default)]
struct UpgradeStep {
    before: String,
    after: String,
}

fn upgrade_steps(changelog: &str) -> Vec<UpgradeStep> {
    let fenced = changelog.split("```").skip(1).step_by(2);
    let step = |diff: &str| {
        let mut step = UpgradeStep::default();
        for line in diff.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let code = [line.trim_start_matches(['-', '+']).trim(), "\n"];
            if !line.starts_with('+') {
                step.before.extend(code);
            }
            if !line.starts_with('-') {
                step.after.extend(code);
            }
        }
        step
    };
    let diffs = fenced.filter_map(|block| block.strip_prefix("diff\n"));
    diffs.map(step).collect()
}

/// Applies each step wherever the program has its lines.
fn upgrade(program: &str, steps: &[UpgradeStep]) -> String {
    let lines = program.lines().map(str::trim);
    let flat: String = lines.flat_map(|line| [line, "\n"]).collect();
    let anchored = steps.iter().filter(|step| !step.before.is_empty());
    anchored.fold(flat, |code, step| code.replace(&step.before, &step.after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_changelogs_diffs_change_a_program() {
        let changelog =
            "```diff\n a();\n-b();\n+c();\n```\n```rust\n-a();\n```\n```diff\n+d();\n```";
        let upgraded = upgrade("    a();\n    b();\nb();", &upgrade_steps(changelog));
        assert_eq!(upgraded, "a();\nc();\nb();\n");
    }
}
