//! The servers of a fault run: starting them, hearing from them, and the faults that strike one.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickwire_game::Game;
use tickwire_replica::Audience;
use tickwire_replica::TaskError;
use tickwire_server::{ServerBuilder, ServerEvent};

use super::check::{AFTERMATH, Record, UPLOAD_LIMIT, check_store};
use super::outcome::{Breach, Verdict, require};
use super::run::lock;
use super::{Fault, FaultRun, Invariant};
use crate::ServerId;

/// The map that some servers host in place of the game's own, so that there is somewhere to go.
const OTHER_MAP: &str = "fault_run_annex";
/// The registry waits for a server that is silent for less than this, whenever it last spoke.
const SHORT_SILENCE: Duration = Duration::from_secs(3);

/// One machine, whose server may be replaced.
pub(super) struct Node<G: Game> {
    pub(super) id: ServerId,
    pub(super) map: String,
    /// Those of its recent servers and when each started, newest first.
    pub(super) records: VecDeque<(Duration, Arc<Mutex<Record<G>>>)>,
    stalled_until: Duration,
    overload_ends: Option<Duration>,
    returns: Option<Duration>,
    cut_off_until: Duration,
    /// Since when it has been stalled or cut off, with no pause that was long enough for a refresh.
    silent_since: Duration,
    /// Until when its saves may find that their users have moved on.
    excused_until: Duration,
}

impl<G: Game> Node<G> {
    pub(super) fn is_up(&self, now: Duration) -> bool {
        self.returns.is_none() && self.stalled_until <= now
    }

    /// Notes a fault that keeps it from the registry until `end`.
    fn fall_silent(&mut self, now: Duration, end: Duration) {
        if now > self.stalled_until.max(self.cut_off_until) + Duration::from_secs(1) {
            self.silent_since = now;
        }
        if end >= self.silent_since + SHORT_SILENCE {
            self.excused_until = self.excused_until.max(end + AFTERMATH);
        }
    }

    pub(super) fn forget_old_records(&mut self, now: Duration) {
        let is_old = |(start, _): &(Duration, _)| *start + Record::<G>::MEMORY < now;
        if let Some(last_needed) = self.records.iter().position(is_old) {
            self.records.truncate(last_needed + 1);
        }
    }
}

impl<G: Game> FaultRun<'_, G> {
    pub(super) fn add_server(&mut self) -> Verdict {
        let is_apart = !self.nodes.is_empty() && self.dice.chance(0.6);
        let mut map = is_apart.then(|| OTHER_MAP.to_owned());
        let (record, server) = self.next_server(&mut map);
        let id = self.sim.add_server(server)?;
        self.nodes.push(Node {
            id,
            map: map.unwrap_or_default(),
            records: [(self.sim.now(), record)].into(),
            stalled_until: Duration::ZERO,
            overload_ends: None,
            returns: None,
            cut_off_until: Duration::ZERO,
            silent_since: Duration::ZERO,
            excused_until: Duration::ZERO,
        });
        self.note_tick_rate(id);
        Ok(())
    }

    /// A server of `map`, which is set to the game's own if it is `None`.
    fn next_server(
        &mut self,
        map: &mut Option<String>,
    ) -> (Arc<Mutex<Record<G>>>, ServerBuilder<G>) {
        let record = Arc::new(Mutex::new(Record::new()));
        let mut server = self.trial.server(&mut self.dice).configure(|config| {
            config.map_id = map.get_or_insert(config.map_id.clone()).clone();
            config.transport.max_blob_len = UPLOAD_LIMIT;
            lock(&record).views.max_rewind = config.max_rewind;
        });
        lock(&record).secrets.oracle = self.trial.oracle();
        if let Some(adapter) = self.trial.adapter() {
            server = server.classic(adapter);
        }
        if let Some(recorder) = &self.config.recorder {
            server = server.record(recorder.clone());
        }
        let kept = Arc::clone(&record);
        (kept, server.inspect(move |world| lock(&record).add(world)))
    }

    /// Now and then, has a server emit an event for those who see one of its entities.
    pub(super) fn spread_rumours(&mut self) {
        for node in self.nodes.iter().filter(|_| self.trial.oracle().is_some()) {
            if !(node.is_up(self.sim.now()) && self.dice.chance(0.1)) {
                continue;
            }
            let world = self.sim.server_mut(node.id).world_mut();
            let pick = self.dice.below(world.entity_count().max(1));
            let subject = world.entities().nth(pick).map(|(id, _)| id);
            if let Some((id, number)) = subject.zip(self.rumours.next())
                && let Some(event) = self.trial.event(number, &mut self.dice)
                && world.emit(event, Audience::Seeing(id)).is_ok()
            {
                (lock(&node.records[0].1).secrets).add_rumour(world, number, id);
            }
        }
    }

    fn note_tick_rate(&mut self, server: ServerId) {
        let rate = self.sim.server(server).world().tick_rate();
        if !self.rates.contains(&rate) {
            self.rates.push(rate);
        }
    }

    pub(super) fn check_servers(&mut self) -> Verdict {
        for nth in 0..self.nodes.len() {
            let server = self.nodes[nth].id;
            while let Some(event) = self.sim.poll_server_event(server) {
                self.note(format_args!("server {nth}: {event:?}"));
                self.check_server_event(server, &event)?;
            }
            self.check_presses(nth)?;
            self.note_pause(nth);
        }
        check_store(self.sim.backend(), self.trial, &mut self.journal.report)
    }

    /// A player whose inputs have not acted yet is shown a paused world as it changes.
    fn note_pause(&mut self, nth: usize) {
        let (node, server) = (&self.nodes[nth], self.sim.server(self.nodes[nth].id));
        if !server.world().is_paused() {
            return;
        }
        lock(&node.records[0].1).note_pause(server.world().tick());
        for user in &mut self.users {
            let stats = (server.player_of(&user.name)).and_then(|it| server.player_stats(it));
            if stats.is_some_and(|stats| stats.input.used == 0) {
                user.paused_level = self.levels;
            }
        }
    }

    fn check_presses(&mut self, nth: usize) -> Verdict {
        let record = self.nodes[nth].records.front();
        let acted = record.map(|(_, record)| std::mem::take(&mut lock(record).presses));
        for (name, input) in acted.into_iter().flatten() {
            let user = self.users.iter_mut().find(|user| user.name == name);
            if let Some((user, number)) = user.zip(self.trial.press_in(&input)) {
                self.journal.report.presses += 1;
                (user.presses.handle_acted(number)).map_err(|breach| breach.of(&name))?;
            }
        }
        Ok(())
    }

    fn check_lost_save(&mut self, server: ServerId, error: &TaskError) -> Verdict {
        self.journal.report.saves_lost += 1;
        let (now, node) = (self.sim.now(), &self.nodes[server.index()]);
        let is_gone = now < node.excused_until || node.returns.is_some();
        let explained = match error {
            TaskError::Superseded(_) => is_gone,
            // A frozen server's timeouts run out too.
            _ => {
                is_gone
                    || now < self.mix.store_excused_until
                    || now < node.stalled_until + AFTERMATH && node.stalled_until > Duration::ZERO
            }
        };
        require!(explained, Saves, "no fault explains a lost save: {error}");
        Ok(())
    }

    fn check_server_event(&mut self, server: ServerId, event: &ServerEvent) -> Verdict {
        let (name, end) = match event {
            ServerEvent::Joined { user_id, .. } => (user_id, None),
            ServerEvent::Ended { user_id, cause, .. } => (user_id, Some(cause)),
            ServerEvent::SaveLost { user_id, error, .. } => {
                return (self.check_lost_save(server, error)).map_err(|it| it.of(user_id));
            }
            ServerEvent::Panicked(panic) => {
                return Err(Breach(Invariant::Runs, format!("{panic:?}")));
            }
        };
        let Some(user) = self.users.iter_mut().find(|user| user.name == *name) else {
            let detail = format!("the server let in an unknown user, {name:?}");
            return Err(Breach(Invariant::Sessions, detail));
        };
        let verdict = match end {
            Some(cause) => (user.sessions).handle_server_end(server, cause, self.sim.now()),
            None => {
                user.mail.handle_server_session();
                user.sessions.handle_server_join(server)
            }
        };
        verdict.map_err(|breach| breach.of(name))
    }

    /// Restarts the servers that are due back by `time`, and ends the overloads that are over.
    pub(super) fn revive_servers(&mut self, time: Duration) -> Verdict {
        let is_due = |at: &mut Duration| *at <= time;
        for nth in 0..self.nodes.len() {
            let (id, node) = (self.nodes[nth].id, &mut self.nodes[nth]);
            if node.overload_ends.take_if(is_due).is_some() {
                self.sim.slow_server(id, Duration::ZERO);
            }
            if node.returns.take_if(is_due).is_some() {
                let mut map = Some(node.map.clone());
                self.count_thinned(id);
                self.check_servers()?;
                self.note(format_args!("a new server {nth} starts"));
                let (record, server) = self.next_server(&mut map);
                (self.nodes[nth].records).push_front((self.sim.now(), record));
                self.sim.restart_server(id, server)?;
                self.note_tick_rate(id);
                for user in &mut self.users {
                    user.sessions.forget_server(id);
                }
            }
        }
        Ok(())
    }

    pub(super) fn calm_servers(&mut self) -> Verdict {
        for nth in 0..self.nodes.len() {
            let id = self.nodes[nth].id;
            self.count_thinned(id);
            self.sim.stall_server(id, Duration::ZERO);
            self.sim.cut_off_server(id, Duration::ZERO);
            self.sim.set_server_clock(id, 1.0)?;
            self.set_speed(id, 1.0);
        }
        Ok(())
    }

    /// Has every slot that is still held saved, so that a save that comes too late shows.
    pub(super) fn shut_servers_down(&mut self) {
        for node in &self.nodes {
            self.sim.server_mut(node.id).shut_down();
        }
    }

    pub(super) fn is_saving(&self) -> bool {
        let is_saving = |node: &Node<G>| self.sim.server(node.id).shutdown_result().is_none();
        self.nodes.iter().any(is_saving)
    }

    pub(super) fn strike_server(&mut self, fault: Fault) -> Verdict {
        let (now, nth) = (self.sim.now(), self.dice.below(self.nodes.len()));
        let (id, node) = (self.nodes[nth].id, &mut self.nodes[nth]);
        let span = match fault {
            _ if !node.is_up(now) => return Ok(()),
            Fault::Churn => {
                let world = self.sim.server_mut(id).world_mut();
                self.trial.churn(world, &mut self.dice);
                lock(&node.records[0].1).secrets.add_between(world);
                return Ok(());
            }
            Fault::Skew if self.dice.chance(0.3) => {
                let rate = self.dice.within(0.9..1.1);
                self.note_fault(format_args!("server {nth}'s clock runs at {rate:.3}"));
                return Ok(self.sim.set_server_clock(id, rate.into())?);
            }
            Fault::Speed => {
                let speed = self.dice.pick([0.0, 0.25, 0.5, 1.0, 1.0, 2.0]);
                self.note_fault(format_args!("server {nth}'s world runs at {speed}"));
                self.set_speed(id, speed);
                return Ok(());
            }
            Fault::ServerStall => {
                let span = self.dice.span(6.0);
                self.sim.stall_server(id, span);
                node.fall_silent(now, now + span);
                node.stalled_until = now + span;
                span
            }
            Fault::CutOff if node.cut_off_until <= now => {
                let span = self.dice.span(12.0);
                self.sim.cut_off_server(id, span);
                node.fall_silent(now, now + span);
                node.cut_off_until = now + span;
                span
            }
            Fault::Overload => {
                let (each, span) = (self.dice.span(0.02), self.dice.span(6.0));
                self.sim.slow_server(id, each);
                node.overload_ends = Some(now + span);
                // Sessions have to survive it.
                self.note_fault(format_args!(
                    "each send of server {nth} takes {each:.2?}, for {span:.2?}"
                ));
                return Ok(());
            }
            Fault::ServerRestart => {
                (0..self.users.len()).for_each(|user| self.send_mail(user, 1));
                match self.dice.chance(0.5) {
                    true => self.sim.crash_server(id),
                    false => self.sim.server_mut(id).shut_down(),
                }
                let span = self.dice.span(3.0);
                self.nodes[nth].returns = Some(now + span);
                span
            }
            _ => return Ok(()),
        };
        self.disrupt_everyone(now + span);
        self.note_fault(format_args!("{fault:?} of server {nth} for {span:.2?}"));
        Ok(())
    }

    /// A speed of 0 is a pause.
    fn set_speed(&mut self, server: ServerId, speed: f32) {
        let world = self.sim.server_mut(server).world_mut();
        if speed == 0.0 {
            return world.pause();
        }
        world.resume();
        world.set_speed(speed).expect("the speed is in range");
    }

    /// Called once for each server, when it or the faults end.
    fn count_thinned(&mut self, server: ServerId) {
        let stats = self.sim.server(server).stats();
        self.journal.report.snapshots_thinned += stats.snapshots_thinned;
    }
}
