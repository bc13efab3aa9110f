//! The measured process, and how its parent talks to it.
//!
//! A child prints its address, then answers each line on stdin with its usage, and ends when
//! stdin does.

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{self, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::floor::{self, Load};
use super::{host, system};
use crate::output;
use crate::swarm::Groups;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) enum Role {
    Server {
        cores: Vec<usize>,
        players: usize,
        threads: usize,
        slow: u8,
        groups: Option<Groups>,
        record: Option<PathBuf>,
    },
    Floor {
        cores: Vec<usize>,
        load: Load,
    },
}

/// What a child has used and done since it started.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Usage {
    pub(super) seconds: f64,
    pub(super) cpu_seconds: f64,
    pub(super) peak_memory: u64,
    pub(super) sent: Flow,
    pub(super) received: Flow,
    pub(super) ticks_skipped: u64,
    pub(super) snapshots_thinned: u64,
    /// Of the ticks since the previous reading.
    pub(super) tick_ms: Spread,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct Flow {
    pub(super) datagrams: u64,
    pub(super) bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct Spread {
    pub(super) p50: f64,
    pub(super) p99: f64,
    pub(super) max: f64,
}

pub(super) struct Child {
    process: process::Child,
    answers: BufReader<ChildStdout>,
    pub(super) address: SocketAddr,
}

impl Role {
    pub(super) fn parse(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub(super) fn play(&self) -> Result<()> {
        let (Self::Server { cores, .. } | Self::Floor { cores, .. }) = self;
        system::pin(cores)?;
        match *self {
            Self::Server {
                players,
                threads,
                slow,
                groups,
                ref record,
                ..
            } => host::serve(players, threads, slow, groups, record.as_deref()),
            Self::Floor { load, .. } => floor::serve(load),
        }
    }
}

/// Answers the parent until it hangs up. `count` fills in what the system cannot.
pub(super) fn answer(address: SocketAddr, mut count: impl FnMut(&mut Usage)) -> Result<()> {
    let started = Instant::now();
    output::result(serde_json::to_string(&address)?)?;
    for line in std::io::stdin().lines() {
        line?;
        let mut usage = Usage::default();
        count(&mut usage);
        usage.seconds = started.elapsed().as_secs_f64();
        usage.cpu_seconds = system::cpu_time()?.as_secs_f64();
        usage.peak_memory = system::peak_memory()?;
        output::result(serde_json::to_string(&usage)?)?;
    }
    Ok(())
}

impl Child {
    pub(super) fn start(role: &Role) -> Result<Self> {
        let mut process = Command::new(std::env::current_exe()?)
            .args(["bench", "--role", &serde_json::to_string(role)?])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut answers = BufReader::new(process.stdout.take().context("no pipe")?);
        Ok(Self {
            address: read(&mut answers)?,
            process,
            answers,
        })
    }

    pub(super) fn usage(&mut self) -> Result<Usage> {
        writeln!(self.process.stdin.as_ref().context("no pipe")?)?;
        read(&mut self.answers)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        self.process.wait().ok();
    }
}

fn read<T: DeserializeOwned>(answers: &mut impl BufRead) -> Result<T> {
    let mut line = String::new();
    answers.read_line(&mut line)?;
    serde_json::from_str(&line).context("the measured process has stopped")
}

impl Usage {
    pub(super) fn since(&self, earlier: &Self) -> Self {
        let flow = |now: Flow, then: Flow| Flow {
            datagrams: now.datagrams - then.datagrams,
            bytes: now.bytes - then.bytes,
        };
        Self {
            seconds: self.seconds - earlier.seconds,
            cpu_seconds: self.cpu_seconds - earlier.cpu_seconds,
            sent: flow(self.sent, earlier.sent),
            received: flow(self.received, earlier.received),
            ticks_skipped: self.ticks_skipped - earlier.ticks_skipped,
            snapshots_thinned: self.snapshots_thinned - earlier.snapshots_thinned,
            ..*self
        }
    }

    pub(super) fn cores(&self) -> f64 {
        self.cpu_seconds / self.seconds
    }
}
