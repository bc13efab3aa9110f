//! Choosing faults, injecting them, and ending them.
//!
//! Each seed uses a random subset of the faults, because one fault can keep another from going deep:
//! a session that keeps ending never grows old. This is swarm testing (Groce and others, "Swarm
//! Testing", ISSTA 2012).

use std::fmt;
use std::time::Duration;

use tickwire_client::State;
use tickwire_fleet::GatewayConfig;
use tickwire_game::Game;

use super::check::{AFTERMATH, Blobs};
use super::outcome::Verdict;
use super::run::BEAT;
use super::{Dice, Fault, FaultConfig, FaultRun};
use crate::{ClientId, Conditions, Direction, Frames, StoreConditions};

/// The faults of one seed, and those of them that are going on.
pub(super) struct Mix {
    faults: Vec<Fault>,
    frequency: f64,
    /// When each user's link is drawn anew.
    link_ends: Vec<Duration>,
    gateway_returns: Option<Duration>,
    /// The machine of every second login.
    second_client: Option<ClientId>,
    second_login_ends: Option<Duration>,
    store_recovers: Option<Duration>,
    /// Until when a save may run out of time.
    pub(super) store_excused_until: Duration,
}

impl Mix {
    pub(super) fn new(config: &FaultConfig, dice: &mut Dice) -> Self {
        let mut faults = config.faults.clone();
        faults.retain(|_| dice.chance(config.share));
        Self {
            faults,
            frequency: config.frequency,
            link_ends: vec![Duration::ZERO; config.clients.into()],
            gateway_returns: None,
            second_client: None,
            second_login_ends: None,
            store_recovers: None,
            store_excused_until: Duration::ZERO,
        }
    }

    /// One direction of a link.
    fn conditions(&self, dice: &mut Dice) -> Conditions {
        let mut link = Conditions::from_round_trip(dice.span(0.4), dice.span(0.06), 0.0);
        for fault in &self.faults {
            match fault {
                _ if dice.chance(0.4) => {}
                Fault::Loss => link.loss = dice.up_to(0.3),
                Fault::Bursts => {
                    (link.burst_loss, link.burst_length) =
                        (dice.up_to(0.05), 1.0 + dice.up_to(19.0));
                }
                Fault::Duplication => link.duplication = dice.up_to(0.3),
                Fault::Reordering => {
                    (link.reordering, link.reorder_delay) = (dice.up_to(0.3), dice.span(2.0));
                }
                Fault::Corruption => link.corruption = dice.up_to(0.1),
                Fault::Bandwidth => {
                    let most = dice.pick([60_000.0, 60_000.0, 300_000.0]);
                    link.bandwidth = Some(2000 + dice.up_to(most) as u64);
                    link.max_queue_delay = Duration::from_millis(dice.pick([20, 250, 250, 1000]));
                }
                Fault::SmallDatagrams => link.max_datagram = Some(512 + dice.below(688)),
                _ => {}
            }
        }
        link
    }
}

fn clean_link() -> Conditions {
    Conditions::from_round_trip(Duration::from_millis(40), Duration::ZERO, 0.0)
}

/// The chance that a fault strikes in one beat. It is 0 for one that is part of a link.
fn chance(fault: Fault, frequency: f64) -> f64 {
    let mean_seconds_apart = match fault {
        Fault::Churn => return 1.0,
        Fault::Blackout | Fault::AddressChange | Fault::ClientStall | Fault::Skew => 3.0,
        Fault::Blob => 0.5,
        Fault::Transfer => 2.0,
        Fault::SecondLogin | Fault::SlowStore | Fault::FailingStore | Fault::CutOff => 6.0,
        Fault::ClientRestart | Fault::Leave | Fault::Overload | Fault::Speed => 4.0,
        Fault::ServerStall | Fault::GatewayRestart => 8.0,
        Fault::ServerRestart => 12.0,
        _ => return 0.0,
    };
    BEAT.as_secs_f64() * frequency / mean_seconds_apart
}

impl<G: Game> FaultRun<'_, G> {
    /// Ends the faults whose time is up, and starts those that the dice call for.
    pub(super) fn inject(&mut self) -> Verdict {
        let now = self.sim.now();
        self.revive(now)?;
        for user in 0..self.users.len() {
            if self.mix.link_ends[user] <= now {
                self.draw_link(user)?;
            }
        }
        for fault in self.mix.faults.clone() {
            if self.dice.chance(chance(fault, self.mix.frequency)) {
                match fault {
                    Fault::GatewayRestart => self.strike_gateway(),
                    Fault::SlowStore | Fault::FailingStore => self.strike_store(fault)?,
                    _ => self.strike_server(fault)?,
                }
                self.strike_user(fault)?;
            }
        }
        Ok(())
    }

    /// Ends every fault.
    pub(super) fn calm(&mut self) -> Verdict {
        self.revive(Duration::MAX)?;
        self.calm_servers()?;
        self.note(format_args!("the faults stop"));
        for user in &self.users {
            self.sim.set_conditions(user.client, clean_link())?;
            self.sim.set_client_clock(user.client, 1.0)?;
            self.sim.set_frames(user.client, Frames::per_second(30))?;
            self.sim.resume_client(user.client);
            let client = self.sim.client_mut(user.client);
            client.set_input(G::Input::default());
        }
        Ok(())
    }

    /// Restarts what is due back by `time`.
    fn revive(&mut self, time: Duration) -> Verdict {
        let is_due = |at: &mut Duration| *at <= time;
        if self.mix.gateway_returns.take_if(is_due).is_some() {
            self.sim
                .restart_gateway(GatewayConfig::default())
                .expect("the defaults are valid");
        }
        if let Some(client) = self.mix.second_client
            && self.mix.second_login_ends.take_if(is_due).is_some()
        {
            // A crash at the end of the faults would leave a session that outlasts the run.
            match time < Duration::MAX && self.dice.chance(0.5) {
                true => self.sim.crash_client(client),
                false => self.sim.client_mut(client).disconnect(),
            }
        }
        if self.mix.store_recovers.take_if(is_due).is_some() {
            self.sim.set_store_conditions(StoreConditions::default())?;
        }
        self.revive_servers(time)
    }

    fn draw_link(&mut self, nth: usize) -> Verdict {
        let (user, dice) = (&mut self.users[nth], &mut self.dice);
        let end = self.sim.now() + Duration::from_secs(1) + dice.span(8.0);
        self.mix.link_ends[nth] = end;
        for direction in [Direction::Up, Direction::Down] {
            let link = self.mix.conditions(dice);
            self.sim.set_one_way(user.client, direction, link)?;
            let holds_up = (link.reordering > 0.0 && user.classic) || link.max_datagram.is_some();
            if link.loss > 0.0 || link.burst_loss > 0.0 || link.bandwidth.is_some() || holds_up {
                user.sessions.disrupt(end);
            }
            if link.corruption > 0.0 && user.classic {
                user.sessions.garble(end);
            }
        }
        let frames = Frames::per_second(dice.pick([15, 30, 30, 60])).with_jitter(dice.span(0.02));
        Ok(self.sim.set_frames(user.client, frames)?)
    }

    fn strike_gateway(&mut self) {
        let (now, span) = (self.sim.now(), self.dice.span(3.0));
        self.sim.stop_gateway();
        self.mix.gateway_returns = Some(now + span);
        self.disrupt_everyone(now + span);
        self.note_fault(format_args!("GatewayRestart for {span:.2?}"));
    }

    fn strike_store(&mut self, fault: Fault) -> Verdict {
        // In a game that uses no store, it would only excuse what it has not caused.
        if self.sim.backend().requests == 0 {
            return Ok(());
        }
        let mut store = self.sim.backend().conditions;
        match fault {
            Fault::SlowStore => store.jitter = self.dice.span(8.0),
            _ => store.failure = self.dice.pick([0.1, 0.5, 1.0]),
        }
        self.sim.set_store_conditions(store)?;
        let span = self.dice.span(10.0);
        let end = self.sim.now() + span;
        self.mix.store_recovers = Some(end);
        self.mix.store_excused_until = self.mix.store_excused_until.max(end + AFTERMATH);
        self.note_fault(format_args!("{store:.2?} for {span:.2?}"));
        Ok(())
    }

    pub(super) fn disrupt_everyone(&mut self, end: Duration) {
        for user in &mut self.users {
            user.sessions.disrupt(end);
        }
    }

    fn strike_user(&mut self, fault: Fault) -> Verdict {
        let (now, nth) = (self.sim.now(), self.dice.below(self.users.len()));
        let Some(user) = self.users.get_mut(nth) else {
            return Ok(());
        };
        let (client, name) = (user.client, user.name.clone());
        let mut span = Duration::ZERO;
        match fault {
            Fault::Blackout => {
                span = self.dice.span(7.0);
                let mut cut = Conditions::default();
                cut.blackout = true;
                match (self.dice).pick([Some(Direction::Up), Some(Direction::Down), None]) {
                    Some(direction) => self.sim.set_one_way(client, direction, cut)?,
                    None => self.sim.set_blackout(client, true),
                }
                self.mix.link_ends[nth] = now + span;
                user.sessions.disrupt(now + span);
            }
            Fault::AddressChange => {
                self.sim.change_address(client);
                // Only a lane that is up follows its client.
                if user.classic || !user.sessions.on_client {
                    user.sessions.disrupt(now);
                }
            }
            Fault::ClientStall => {
                span = self.dice.span(6.0);
                self.sim.stall_client(client, span);
                user.away_until = user.away_until.max(now + span);
            }
            Fault::Skew => {
                let rate = self.dice.within(0.9..1.1);
                self.sim.set_client_clock(client, rate.into())?;
            }
            Fault::ClientRestart => {
                (user.sessions).interrupt(self.sim.client(client).state(), now);
                user.sessions.forget_client();
                user.sessions.note_attempt();
                (user.joins, user.away_until) = (0, now);
                let classic = user.classic;
                let new = self.next_client(&name, classic);
                self.sim.restart_client(client, new)?;
                self.users[nth].blobs = Blobs::default();
                self.users[nth].witness.forget();
                self.users[nth].eyes.forget();
            }
            Fault::Blob => {
                self.strike_blob(nth);
                return Ok(());
            }
            Fault::Leave => {
                span = self.dice.span(3.0);
                self.take_out(nth, span);
            }
            Fault::SecondLogin if self.mix.second_login_ends.is_none() => {
                span = self.dice.span(4.0);
                self.log_in_again(nth, now + span)?;
            }
            Fault::Transfer
                if user.away_until <= now && self.sim.client(client).state() == State::InWorld =>
            {
                let map = &self.nodes[self.dice.below(self.nodes.len())].map;
                user.transfer(self.sim.client_mut(client), map, now);
            }
            _ => return Ok(()),
        }
        self.note_fault(format_args!("{fault:?} of {name} for {span:.2?}"));
        Ok(())
    }

    /// An error means that nothing was sent, and so nothing is owed.
    fn strike_blob(&mut self, nth: usize) {
        let (now, user) = (self.sim.now(), &mut self.users[nth]);
        let (name, bytes) = Blobs::make(&mut self.dice);
        let (choice, is_there) = (self.dice.below(5), user.away_until <= now);
        if choice < 2 {
            if let Some(server) = user.sessions.server()
                && self.nodes[server.index()].is_up(now)
                && let Some(player) = self.sim.server(server).player_of(&user.name)
            {
                let world = self.sim.server_mut(server).world_mut();
                world.send_blob(player, &name, bytes).ok();
            }
        } else if let Some(id) = user.blobs.awaited().filter(|_| is_there && choice == 2) {
            self.sim.client_mut(user.client).cancel_blob(id);
        } else if is_there && let Ok(id) = self.sim.client_mut(user.client).send_blob(&name, bytes)
        {
            user.blobs.note_sent(id);
        }
    }

    fn take_out(&mut self, nth: usize, span: Duration) {
        let (now, user) = (self.sim.now(), &mut self.users[nth]);
        // A join that is given up halfway leaves the server to find that out.
        (user.sessions).interrupt(self.sim.client(user.client).state(), now);
        user.away_until = user.away_until.max(now + span);
        let mut nodes = self.nodes.iter().filter(|node| node.is_up(now));
        let slot =
            nodes.find_map(|it| Some((it.id, self.sim.server(it.id).player_of(&user.name)?)));
        match (self.dice.below(3), slot) {
            (0, Some((server, player))) => {
                self.send_mail(nth, 1);
                let world = self.sim.server_mut(server).world_mut();
                world.kick(player, "fault_run").ok();
            }
            // Which of the two ended the session could not be told.
            (1, _) if !user.sessions.is_transferring() => {
                user.connect(self.sim.client_mut(user.client))
            }
            _ => self.sim.client_mut(user.client).disconnect(),
        }
    }

    fn log_in_again(&mut self, nth: usize, end: Duration) -> Verdict {
        let user = &mut self.users[nth];
        user.sessions.expect_eviction(end);
        let (name, classic) = (user.name.clone(), user.classic);
        let second = self.next_client(&name, classic);
        match self.mix.second_client {
            Some(client) => self.sim.restart_client(client, second)?,
            None => self.mix.second_client = Some(self.sim.add_client(second, clean_link())?),
        }
        self.mix.second_login_ends = Some(end);
        Ok(())
    }

    /// Only the servers' side of a second login is checked.
    pub(super) fn drain_second_client(&mut self) {
        if let Some(client) = self.mix.second_client {
            let (client, _) = self.sim.take_applied(client);
            while client.poll_event().is_some() {}
        }
    }

    pub(super) fn note_fault(&mut self, what: fmt::Arguments<'_>) {
        self.journal.report.faults += 1;
        self.note(what);
    }

    pub(super) fn note(&mut self, what: fmt::Arguments<'_>) {
        self.journal.note(self.sim.now(), what);
    }
}
