//! The steps of CI, so that a contributor runs what the server runs.

use std::net::UdpSocket;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::process::{cargo, run};
use crate::{
    api, bevy, browsers, codegen, compare, conformance, football, layering, playground, released,
    restart, suite, wasm,
};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Plan {
    /// Empty for all.
    steps: Vec<String>,
    package: Option<String>,
    conformance: Option<PathBuf>,
}

type Step = fn() -> Result<()>;

/// The cheapest first. `ipv6` and `crates` follow them.
const STEPS: [(&str, Step); 18] = [
    ("fmt", || {
        run(&mut cargo("fmt --all --check"))?;
        run(&mut cargo(&format!("fmt {FUZZ} --check")))
    }),
    ("codegen", codegen::check),
    ("layering", layering::check),
    ("clippy", || {
        run(&mut cargo(
            "clippy --locked --workspace --all-targets --all-features -- -D warnings",
        ))?;
        run(&mut cargo(&format!(
            "clippy {FUZZ} --target-dir target -- -D warnings"
        )))
    }),
    ("docs", docs),
    ("api", api::check),
    ("wasm", wasm::check),
    ("test", || suite::run("--workspace --no-fail-fast")),
    // These start a `redis-server`, so they are ignored unless asked for. They reuse that build.
    ("redis", || {
        suite::run("--workspace --tests -- --ignored redis")
    }),
    ("restart", || restart::Plan::brief()?.run()),
    // The 200 seeded fault runs, which are too slow to be run with each selection.
    ("faults", || {
        suite::run("--workspace --tests -- --ignored many_seeds")
    }),
    ("web", || browsers::play("chromium")),
    ("page", playground::check),
    // No crate of the workspace turns on some features, so the step above leaves their tests out.
    ("features", || {
        suite::run("--package tickwire-delta --package tickwire-client --all-features --lib")
    }),
    ("released", released::check),
    ("compare", compare::check),
    ("football", football::check),
    ("bevy", bevy::check),
];
/// The fuzz targets are a workspace of their own.
const FUZZ: &str = "--manifest-path tests/fuzz/Cargo.toml";
const IPV6: &str = "ipv6";
const CRATES: &str = "crates";

impl Plan {
    pub(crate) fn parse(args: &[&str]) -> Result<Self, String> {
        let (mut plan, mut args) = (Self::default(), args.iter().copied());
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or_else(|| format!("{arg} needs a value"));
            match arg {
                "--package" => plan.package = Some(value()?.into()),
                "--conformance" => plan.conformance = Some(value()?.into()),
                step if [IPV6, CRATES].contains(&step)
                    || STEPS.iter().any(|(name, _)| *name == step) =>
                {
                    plan.steps.push(step.into())
                }
                other => return Err(format!("unknown step or option {other:?}")),
            }
        }
        Ok(plan)
    }

    /// Runs every step even after a failure, so that one run shows all that is wrong.
    pub(crate) fn run(&self) -> Result<()> {
        let mut report = Report::default();
        for (name, step) in STEPS.iter().filter(|(name, _)| self.includes(name)) {
            report.step(name, step);
        }
        if self.includes(IPV6) {
            match UdpSocket::bind("[::1]:0") {
                Ok(_) => report.step(IPV6, || suite::run("--workspace --tests -- --ignored ipv6")),
                Err(error) => report.lines.push(format!("{IPV6:<27} NOT RUN: {error}")),
            }
        }
        if self.includes(CRATES) {
            let packages = self
                .package
                .clone()
                .map_or_else(suite::packages, |name| Ok(vec![name]))?;
            for package in packages {
                // A whole run has no time for every test a second time.
                report.step(&package, || match self.steps.is_empty() {
                    true => suite::check_alone(&package),
                    false => suite::run(&format!("--package {package}")),
                });
            }
        }
        if let Some(dir) = &self.conformance {
            report.step("conformance", || conformance::run(dir, None));
        }
        report.finish()
    }

    fn includes(&self, step: &str) -> bool {
        self.steps.is_empty() || self.steps.iter().any(|name| name == step)
    }
}

fn docs() -> Result<()> {
    let mut command = cargo("doc --locked --workspace --all-features --no-deps --lib");
    run(command.env("RUSTDOCFLAGS", "-D warnings"))
}

/// Runs steps, whether or not some fail, and sums them up.
#[derive(Default)]
pub(crate) struct Report {
    lines: Vec<String>,
    failures: usize,
}

impl Report {
    pub(crate) fn step(&mut self, name: &str, step: impl FnOnce() -> Result<()>) {
        println!("==> {name}");
        let started = Instant::now();
        let verdict = step().map_or_else(
            |error| {
                self.failures += 1;
                format!("FAILED: {error:#}")
            },
            |()| "ok".to_owned(),
        );
        self.lines.push(format!(
            "{name:<20} {:>4} s  {verdict}",
            started.elapsed().as_secs()
        ));
    }

    pub(crate) fn finish(self) -> Result<()> {
        println!("\n{}", self.lines.join("\n"));
        ensure!(
            self.failures == 0,
            "{} of {} steps failed",
            self.failures,
            self.lines.len()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn naming_steps_leaves_the_others_out() {
        assert!(
            Plan::parse(&["--conformance", "dir"])
                .unwrap()
                .includes("docs")
        );
        let plan = Plan::parse(&["fmt", "crates"]).unwrap();
        assert_eq!(
            ["fmt", "docs", "crates"].map(|step| plan.includes(step)),
            [true, false, true]
        );
    }

    #[test]
    fn a_typo_is_not_a_step_that_passes() {
        assert!(Plan::parse(&["clipy"]).is_err());
        assert!(Plan::parse(&["--package"]).is_err());
    }

    #[test]
    fn a_later_success_does_not_hide_a_failure() {
        let mut report = Report::default();
        report.step("first", || anyhow::bail!("broken"));
        report.step("second", || Ok(()));
        assert!(report.finish().is_err());
    }
}
