//! One of a contender's two processes.

use std::io::{BufRead, BufReader, Write};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::de::DeserializeOwned;

const PATIENCE: Duration = Duration::from_secs(10);

/// The server has one core to itself, and the bots have the rest.
pub(crate) struct Cores {
    pub(crate) server: CpuSet,
    pub(crate) bots: CpuSet,
}

impl Cores {
    pub(crate) fn divide() -> Result<Self> {
        let (mut server, mut bots) = (CpuSet::new(), sched_getaffinity(None)?);
        ensure!(bots.count() >= 2, "the comparison needs two cores");
        let first = (0..CpuSet::MAX_CPU).find(|core| bots.is_set(*core));
        let first = first.context("no core")?;
        server.set(first);
        bots.unset(first);
        Ok(Self { server, bots })
    }
}

/// It is killed when dropped.
pub(crate) struct Child {
    role: &'static str,
    process: process::Child,
    lines: Receiver<String>,
}

impl Child {
    pub(crate) fn start(role: &'static str, command: &mut Command, cores: &CpuSet) -> Result<Self> {
        // A process inherits the cores of the thread that starts it.
        let own = sched_getaffinity(None)?;
        sched_setaffinity(None, cores)?;
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        sched_setaffinity(None, &own)?;
        let program = command.get_program().display();
        let mut process = started.with_context(|| format!("cannot start {program}"))?;

        let output = BufReader::new(process.stdout.take().context("no pipe")?);
        let (sender, lines) = mpsc::sync_channel(1);
        thread::spawn(move || {
            let mut lines = output.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Ok(Self {
            role,
            process,
            lines,
        })
    }

    pub(crate) fn read<T: DeserializeOwned>(&mut self) -> Result<T> {
        let role = self.role;
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => {
                serde_json::from_str(&line).with_context(|| format!("the {role} said {line:?}"))
            }
            Err(RecvTimeoutError::Timeout) => bail!("the {role} did not answer"),
            Err(RecvTimeoutError::Disconnected) => bail!("the {role} ended"),
        }
    }

    pub(crate) fn ask<T: DeserializeOwned>(&mut self) -> Result<T> {
        // If it has ended, reading says so.
        _ = writeln!(self.process.stdin.as_mut().context("no pipe")?);
        self.read()
    }

    /// Its resident heap and stacks, in bytes. Pages of code are left out, since they would count
    /// against the larger program.
    pub(crate) fn memory(&self) -> Result<u64> {
        let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.process.id()))?;
        let line = rollup
            .lines()
            .find_map(|line| line.strip_prefix("Anonymous:"));
        let kibibytes = line.and_then(|line| line.split_whitespace().next());
        Ok(kibibytes
            .context("the kernel gave no memory size")?
            .parse::<u64>()?
            * 1024)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
