//! One run: a server, its bots, and two readings of both.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use workload::report::{BotCounts, Listening};

use crate::child::{Child, Cores};
use crate::contenders::Contender;
use crate::figures::{Figures, Reading};

/// From a server's start to the reading of its idle memory.
const SETTLE: Duration = Duration::from_millis(300);
/// From the last join to the first reading.
const WARM_UP: Duration = Duration::from_secs(3);
const USUAL_JOIN: Duration = Duration::from_millis(15);
const SLOWEST_JOIN: Duration = Duration::from_millis(200);
const BETWEEN_ROLL_CALLS: Duration = Duration::from_millis(100);

pub(crate) struct Run {
    pub(crate) players: u32,
    pub(crate) window: Duration,
    pub(crate) cores: Cores,
}

impl Run {
    pub(crate) fn usual_length(&self) -> Duration {
        SETTLE + USUAL_JOIN * self.players + WARM_UP + self.window
    }

    /// The figures, or why the run is not valid.
    pub(crate) fn measure(&self, contender: &Contender) -> Result<Figures> {
        let start = |role, port: Option<u16>, cores| {
            let mut command = Command::new(&contender.program);
            command.arg(role).arg(self.players.to_string());
            Child::start(role, command.args(port.map(|port| port.to_string())), cores)
        };
        let mut server = start("server", None, &self.cores.server)?;
        let Listening { port } = server.read()?;
        sleep(SETTLE);
        let idle_memory = server.memory()?;

        let mut bots = start("bots", Some(port), &self.cores.bots)?;
        self.wait_for_joins(&mut bots)?;
        sleep(WARM_UP);

        let mut read = || -> Result<_> {
            Ok(Reading {
                at: Instant::now(),
                server: server.ask()?,
                bots: bots.ask()?,
                memory: server.memory()?,
            })
        };
        let first = read()?;
        sleep(self.window);
        Figures::between(&first, &read()?, idle_memory)
    }

    fn wait_for_joins(&self, bots: &mut Child) -> Result<()> {
        let deadline = Instant::now() + SLOWEST_JOIN * self.players;
        loop {
            let counts: Vec<BotCounts> = bots.ask()?;
            let absent = counts.iter().filter(|bot| bot.updates == 0).count();
            if absent == 0 {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "{absent} bots never had a state");
            sleep(BETWEEN_ROLL_CALLS);
        }
    }
}
