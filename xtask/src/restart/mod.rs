//! Bots play through a rolling restart of every gateway and game server, on a real Redis.
//!
//! No process is stopped until every bot has earned experience in its present session, so each
//! save that the restart causes has something to lose.

mod balancer;
mod fleet;
mod progress;
#[expect(dead_code, reason = "Redis itself is not restarted")]
#[path = "../../../crates/fleet/src/registry/redis/tests/redis_server.rs"]
mod redis_server;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use self::balancer::Balancer;
use self::fleet::{Fleet, Member};
use self::progress::Progress;
use crate::process;

const GATEWAYS: usize = 2;
const GAME_SERVERS: usize = 3;
/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Plan {
    bots: usize,
    binary: Option<PathBuf>,
}

impl Plan {
    pub(crate) fn parse(options: &[&str]) -> Result<Self, String> {
        let mut plan = Self {
            bots: 200,
            binary: None,
        };
        for option in options.chunks(2) {
            match option {
                ["--bots", count] => {
                    let count = count.parse().ok().filter(|count| *count > 0);
                    plan.bots = count.ok_or("--bots takes a number above 0")?;
                }
                ["--binary", path] => plan.binary = Some(path.into()),
                _ => return Err(format!("cannot use `{}`", option.join(" "))),
            }
        }
        Ok(plan)
    }

    /// A few bots on the debug build.
    pub(crate) fn brief() -> Result<Self> {
        let binary = Some(build("--workspace --tests")?);
        Ok(Self { bots: 6, binary })
    }

    pub(crate) fn run(&self) -> Result<()> {
        ensure!(cfg!(unix), "this needs Unix signals");
        let release = || build("--release --package tickwire-cli");
        let binary = self.binary.clone().map_or_else(release, Ok)?;
        let folder = tempfile::tempdir()?;
        let outcome = restart_all(&Fleet::new(&binary, folder.path(), self.bots), self.bots);
        show_warnings(folder.path())?;
        outcome.with_context(|| format!("see the logs in {}", folder.keep().display()))
    }
}

/// Builds `selection`, and gives the `tickwire` binary in it.
fn build(selection: &str) -> Result<PathBuf> {
    let args = format!("build --locked --message-format json-render-diagnostics {selection}");
    let messages = process::output(&mut process::cargo(&args))?;
    let mut artifacts = messages.lines().flat_map(serde_json::from_str::<Value>);
    let binary = artifacts.find_map(|artifact| {
        let wanted =
            artifact["target"]["name"] == "tickwire" && artifact["profile"]["test"] == false;
        Some(artifact["executable"].as_str().filter(|_| wanted)?.into())
    });
    binary.context("cargo built no tickwire binary")
}

fn restart_all(fleet: &Fleet, count: usize) -> Result<()> {
    let started = Instant::now();
    let say = |news: String| println!("{:>5.1} s  {news}", started.elapsed().as_secs_f64());
    let servers = (0..GAME_SERVERS).map(|_| fleet.game_server());
    let mut servers = servers.collect::<Result<Vec<_>>>()?;
    let gateways = (0..GATEWAYS).map(|_| fleet.gateway());
    let mut gateways = gateways.collect::<Result<Vec<_>>>()?;
    let balancer = Balancer::start(addresses(&gateways))?;
    let bots = fleet.bots(balancer.address)?;
    let settle = |servers: &[Member]| {
        let mut earning = 0;
        let all_earn = wait_until(|| {
            let progress = Progress::read(&fleet.journal())?;
            progress.check_rejoins()?;
            earning = progress.earning_on(&addresses(servers));
            Ok(earning == count)
        });
        all_earn.with_context(|| format!("{earning} of {count} bots are playing and earning"))
    };
    settle(&servers)?;
    say(format!(
        "{count} bots play on {GAME_SERVERS} game servers, behind {GATEWAYS} gateways"
    ));

    // Each new process starts before an old one stops, as the manual says.
    for index in 0..GAME_SERVERS.max(GATEWAYS) {
        if index < GATEWAYS {
            let old = std::mem::replace(&mut gateways[index], fleet.gateway()?);
            balancer.lead_to(addresses(&gateways));
            old.stop()?;
            say(format!("gateway {} is replaced", index + 1));
        }
        if index < GAME_SERVERS {
            std::mem::replace(&mut servers[index], fleet.game_server()?).stop()?;
            settle(&servers)?;
            say(format!(
                "game server {} is replaced, and every bot has earned again",
                index + 1
            ));
        }
    }

    let report: Value = serde_json::from_str(&bots.stop()?)?;
    ensure!(
        report["joined"] == count && report["failed"] == 0,
        "bots failed: {report}"
    );
    for member in gateways.into_iter().chain(servers) {
        member.stop()?;
    }
    let progress = Progress::read(&fleet.journal())?;
    let rejoins = progress.check_rejoins()?;
    ensure!(rejoins >= count, "only {rejoins} rejoins were seen");
    let experience = progress.check_file(&fleet.save_file())?;
    say(format!(
        "no bot failed and no save was lost, in {rejoins} rejoins and {count} characters with {experience} experience"
    ));
    Ok(())
}

fn addresses(members: &[Member]) -> Vec<String> {
    members
        .iter()
        .map(|member| member.address.clone())
        .collect()
}

fn wait_until(mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !condition()? {
        if started.elapsed() > PATIENCE {
            bail!("gave up after {PATIENCE:?}");
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn show_warnings(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "log") {
            let (name, log) = (
                path.file_stem().unwrap_or_default(),
                fs::read_to_string(&path)?,
            );
            let is_bad = |line: &&str| {
                [" WARN ", " ERROR ", "error: "]
                    .iter()
                    .any(|mark| line.contains(mark))
            };
            for line in log.lines().filter(is_bad).take(5) {
                println!("{}: {line}", name.display());
            }
        }
    }
    Ok(())
}
