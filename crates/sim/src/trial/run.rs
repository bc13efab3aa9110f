//! The course of a fault run: play under faults, let the world converge, and leave.
//!
//! The run moves in beats. In each one the users play, faults may strike, the simulation runs, and
//! all that happened is checked.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tickwire_client::{ClientBuilder, DevAuth};
use tickwire_game::{Game, TickRate};
use tickwire_predict::InputStats;

use super::check::{RUMOURS, WINDOW, discrepancy};
use super::mix::Mix;
use super::outcome::{Breach, Journal, Verdict, require};
use super::servers::Node;
use super::user::{Context, User};
use super::{Dice, FaultConfig, FaultReport, Invariant, Trial, Violation};
use crate::{Conditions, SimError, Simulation};

/// The time between two rounds of checking, playing and injecting.
pub(super) const BEAT: Duration = Duration::from_millis(50);
/// How long the last goodbyes may take on a clean link.
const GOODBYE_LIMIT: Duration = Duration::from_secs(10);

/// One game under one seeded mix of [`Fault`](crate::Fault)s, checked all the while against every
/// [`Invariant`].
///
/// [`check`](Self::check) is a whole run. For another length or other settings, call
/// [`new`](Self::new), [`run_for`](Self::run_for) and [`finish`](Self::finish).
pub struct FaultRun<'t, G: Game> {
    pub(super) trial: &'t dyn Trial<G>,
    pub(super) sim: Simulation<G>,
    pub(super) dice: Dice,
    pub(super) users: Vec<User<G>>,
    pub(super) mix: Mix,
    pub(super) journal: Journal,
    seed: u64,
    pub(super) config: FaultConfig,
    pub(super) nodes: Vec<Node<G>>,
    pub(super) rates: Vec<TickRate>,
    /// The changes of level so far, on all servers.
    pub(super) levels: u32,
    /// The numbers that are left for events about an entity.
    pub(super) rumours: std::ops::Range<u32>,
    violation: Option<Violation>,
}

impl<'t, G: Game> FaultRun<'t, G> {
    /// Runs 10 s of faults with the default settings, and lets the world converge.
    ///
    /// # Errors
    ///
    /// The first violation.
    pub fn check(trial: &'t dyn Trial<G>, seed: u64) -> Result<FaultReport, Violation> {
        let mut run = Self::new(trial, seed, FaultConfig::default());
        run.run_for(Duration::from_secs(10))?;
        run.finish()
    }

    /// Starts a gateway, servers and clients. Faults begin at once, so joins meet them too.
    pub fn new(trial: &'t dyn Trial<G>, seed: u64, config: FaultConfig) -> Self {
        let mut sim = match config.date {
            Some(date) => Simulation::starting_on(date, seed),
            None => Simulation::new(seed),
        };
        let mut dice = Dice::new(sim.observe());
        let mut run = Self {
            mix: Mix::new(&config, &mut dice),
            trial,
            sim,
            dice,
            users: Vec::new(),
            journal: Journal::default(),
            seed,
            config,
            nodes: Vec::new(),
            rates: Vec::new(),
            levels: 0,
            rumours: RUMOURS,
            violation: None,
        };
        // The next call reports it.
        let _ = run.guarded(Self::start);
        run
    }

    /// Plays for `span` under faults.
    ///
    /// # Errors
    ///
    /// The run's first violation, after which it stays stopped.
    pub fn run_for(&mut self, span: Duration) -> Result<(), Violation> {
        let end = self.sim.now().saturating_add(span);
        self.guarded(|run| {
            while run.sim.now() < end {
                run.play()?;
                run.change_levels();
                run.spread_rumours();
                run.inject()?;
                run.beat()?;
            }
            Ok(())
        })
    }

    /// Stops the faults, waits for every client to converge, and has them all leave.
    ///
    /// # Errors
    ///
    /// The run's first violation.
    pub fn finish(mut self) -> Result<FaultReport, Violation> {
        self.guarded(Self::settle)?;
        self.guarded(Self::stream_batches)?;
        self.guarded(Self::leave)?;
        self.journal.report.digest = self.sim.digest();
        Ok(self.journal.report)
    }

    /// The simulation, to look at its servers and clients. It takes no measurements.
    pub fn simulation(&self) -> &Simulation<G> {
        &self.sim
    }

    fn start(&mut self) -> Verdict {
        self.config.validate().map_err(SimError::from)?;
        (0..self.config.servers).try_for_each(|_| self.add_server())?;
        for number in 1..=self.config.clients {
            let name = format!("player-{number}");
            let classic = self.trial.adapter().is_some() && self.dice.chance(0.5);
            let client = self.next_client(&name, classic);
            let mut link = Conditions::default();
            link.websocket = number <= self.config.websocket_clients;
            let client = self.sim.add_client(client, link)?;
            let mut simulation = self.trial.simulation();
            self.sim.set_late_script(client, move |_, client| {
                while let Some(mut request) = client.poll_request() {
                    simulation(&mut request);
                    client.answer(request);
                }
            });
            self.users.push(User::new(name, client, classic));
        }
        Ok(())
    }

    pub(super) fn next_client(&mut self, name: &str, classic: bool) -> ClientBuilder<G> {
        let game = self.sim.server(self.nodes[0].id).world().game().clone();
        let client = ClientBuilder::gateway(game, self.sim.gateway_address(), DevAuth::new(name));
        let mut client = self.trial.client(client, &mut self.dice);
        if let Some(adapter) = self.trial.adapter() {
            client = client.classic(adapter);
        }
        client.configure(|config| {
            if classic && config.protocol == tickwire_client::Protocol::Lane {
                config.protocol = tickwire_client::Protocol::ClassicSealed;
            }
        })
    }

    fn play(&mut self) -> Verdict {
        let now = self.sim.now();
        for nth in 0..self.users.len() {
            let user = &mut self.users[nth];
            if user.away_until <= now {
                let client = self.sim.client_mut(user.client);
                user.come_back(client, now);
                user.play(client, self.trial, &mut self.dice)?;
            }
            self.send_mail(nth, 0);
        }
        Ok(())
    }

    /// Has the `nth` user's server send it some messages, and `at_least` this many of each kind.
    pub(super) fn send_mail(&mut self, nth: usize, at_least: usize) {
        let user = &mut self.users[nth];
        if let Some(server) = user.sessions.server()
            && self.nodes[server.index()].is_up(self.sim.now())
            && let Some(player) = self.sim.server(server).player_of(&user.name)
        {
            let world = self.sim.server_mut(server).world_mut();
            user.send_mail((world, player), at_least, self.trial, &mut self.dice);
        }
    }

    /// Lets a beat pass, and checks all that happened in it.
    pub(super) fn beat(&mut self) -> Verdict {
        self.sim.run_for(BEAT);
        if let Some(kind) = self.sim.spinner() {
            return Err(Breach(
                Invariant::Runs,
                format!("a {kind}'s timer stays due"),
            ));
        }
        self.check_servers()?;
        self.note_lost_props();
        self.drain_second_client();
        let now = self.sim.now();
        (self.nodes.iter_mut()).for_each(|node| node.forget_old_records(now));
        let records = self.nodes.iter().flat_map(|node| &node.records);
        let records: Vec<_> = records.map(|(_, one)| lock(one)).collect();
        let mut context = Context {
            trial: self.trial,
            records: &records.iter().map(|one| &**one).collect::<Vec<_>>(),
            rates: &self.rates,
            journal: &mut self.journal,
            now,
        };
        for user in &mut self.users {
            let (client, applied) = self.sim.take_applied(user.client);
            let verdict = user.check(client, applied, &mut context);
            verdict.map_err(|breach| breach.of(&user.name))?;
        }
        drop(records);
        self.check_rewinds()
    }

    fn settle(&mut self) -> Verdict {
        self.calm()?;
        self.end_levels();
        let start = self.sim.now();
        let mut waiting: Vec<_> = (0..self.users.len())
            .map(|user| (user, InputStats::default()))
            .collect();
        while !waiting.is_empty() {
            let now = self.sim.now();
            for user in &mut self.users {
                user.come_back(self.sim.client_mut(user.client), now);
            }
            self.beat()?;
            let waited = self.sim.now() - start;
            self.journal.report.settle_time = waited;
            // Sooner, a change that never arrives could pass for one that is on its way.
            if waited < WINDOW * 2 {
                continue;
            }
            let mut first = None;
            waiting.retain_mut(|(user, inputs)| {
                let user = &self.users[*user];
                let found = self.unsettled(user, inputs).map(|why| why.of(&user.name));
                found
                    .map(|breach| first = first.take().or(Some(breach)))
                    .is_some()
            });
            if let Some(breach) = first.filter(|_| waited >= self.config.settle_limit) {
                return Err(breach);
            }
        }
        Ok(())
    }

    /// What a user still waits for. `inputs` are its input statistics as of the last call.
    fn unsettled(&self, user: &User<G>, inputs: &mut InputStats) -> Option<Breach> {
        let unmet = |invariant, detail| Some(Breach(invariant, detail));
        let client = self.sim.client(user.client);
        let session = user.sessions.server().and_then(|id| {
            let server = self.sim.server(id);
            let player = server.player_of(&user.name)?;
            let node = &self.nodes[id.index()];
            Some((node, server, player, server.player_stats(player)?))
        });
        let Some((node, server, player, stats)) = session else {
            let detail = format!("has no session on the server: {}", client.stats());
            return unmet(Invariant::Convergence, detail);
        };
        let lately = stats.input.since(&std::mem::replace(inputs, stats.input));
        if let Some(route) = user.mail.awaited() {
            return unmet(Invariant::Messages, format!("{route:?}s have stopped"));
        }
        if let Some(id) = user.blobs.awaited() {
            return unmet(Invariant::Blobs, format!("{id:?} has stopped"));
        }
        if let Some(number) = user.presses.awaited() {
            return unmet(Invariant::Presses, format!("press {number} has no outcome"));
        }
        if let Some(number) = user.sessions.awaited_command() {
            return unmet(Invariant::Commands, format!("{number} has no outcome"));
        }
        let (record, world) = (lock(&node.records.front()?.1), (server.world(), player));
        if let Some(detail) = discrepancy(self.trial, &user.witness, client, world, &record) {
            return unmet(Invariant::Convergence, detail);
        }
        let in_time = lately.used > 0 && lately.late + lately.dropped == 0;
        unmet(
            Invariant::Convergence,
            format!("its inputs do not act on time: {}", client.stats()),
        )
        .filter(|_| !in_time)
    }

    fn leave(&mut self) -> Verdict {
        let limit = self.sim.now() + GOODBYE_LIMIT;
        for user in &self.users {
            self.sim.client_mut(user.client).disconnect();
        }
        let is_out = |user: &User<G>| user.sessions.is_idle() && !user.sessions.is_on_a_server();
        while let Some(user) = self.users.iter().find(|user| !is_out(user)) {
            let name = &user.name;
            require!(self.sim.now() < limit, Sessions, "{name}: never ended");
            self.beat()?;
        }
        self.shut_servers_down();
        let limit = self.sim.now() + self.config.settle_limit;
        while self.is_saving() {
            require!(self.sim.now() < limit, Saves, "a shutdown never ended");
            self.beat()?;
        }
        Ok(())
    }

    /// Runs `part` unless the run has stopped, and turns a breach or a panic into a violation.
    fn guarded(&mut self, part: impl FnOnce(&mut Self) -> Verdict) -> Result<(), Violation> {
        if self.violation.is_none() {
            let verdict = catch_unwind(AssertUnwindSafe(|| part(self))).unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                let detail = format!("panicked: {}", text.unwrap_or_default());
                Err(Breach(Invariant::Runs, detail))
            });
            self.violation = verdict.err().map(|Breach(invariant, detail)| Violation {
                seed: self.seed,
                time: self.sim.now(),
                invariant,
                detail,
                journal: self.journal.lines.iter().cloned().collect(),
            });
        }
        self.violation.clone().map_or(Ok(()), Err)
    }
}

impl<G: Game> fmt::Debug for FaultRun<'_, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultRun")
            .field("seed", &self.seed)
            .field("now", &self.sim.now())
            .finish_non_exhaustive()
    }
}

pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
