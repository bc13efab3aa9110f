//! Starting worlds on demand, finding room in them, and ending them.

use std::sync::Arc;
use std::time::Duration;

use tickwire_game::Game;
use tickwire_replica::internal::contain;
use tickwire_replica::{Refusal, World, WorldKey};
use tickwire_wire::Reason;

use super::ServerCore;
use super::turn::Clock;
use crate::clock::TickClock;
use crate::hosted::{HostedWorld, Life, WorldId};
use crate::join_error::JoinError;
use crate::roster::{Application, Stage};
use crate::{EndCause, PartyWorld, ServerEvent, ServerInfo};

impl<G: Game> ServerCore<G> {
    /// The worlds that can be joined now, in the order of their keys.
    pub fn worlds(&self) -> impl Iterator<Item = (&WorldKey, &World<G>)> {
        (self.worlds.open()).map(|(_, hosted)| (&hosted.key, hosted.realm.world()))
    }

    /// One of them.
    pub fn find_world(&self, key: &WorldKey) -> Option<&World<G>> {
        Some(self.worlds[self.worlds.find(key)?].realm.world())
    }

    /// One of them, to change it between ticks.
    pub fn find_world_mut(&mut self, key: &WorldKey) -> Option<&mut World<G>> {
        let id = self.worlds.find(key)?;
        Some(self.worlds[id].realm.world_mut())
    }

    /// The one of them in which a user is connected or has a held slot.
    pub fn world_of(&self, user_id: &str) -> Option<&WorldKey> {
        let hosted = match self.roster.holder(user_id)? {
            (_, Stage::Saving(_)) => return None,
            (_, stage) => &self.worlds[stage.slot()?.world],
        };
        // A session that waits for replies outlasts its world, whose key may name a new one by now.
        hosted.life.is_open().then_some(&hosted.key)
    }

    /// The world that a newcomer is to wait for, which is started if it is not running.
    pub(super) fn choose_world(
        &mut self,
        application: &Application<G>,
    ) -> Result<WorldId, JoinError> {
        let key = &application.join.world;
        if let Some(id) = self.worlds.find(key)
            && self.worlds[id].realm.is_over()
        {
            self.end_world(id);
        }
        let running = self.worlds.find(key);
        if running.is_none() && self.is_closing() {
            return Err(Reason::ServerShutdown.into());
        }
        let is_reconnection = application.request.lost_slot.is_some();
        let may_start =
            (self.catalog.factory(key)).is_some_and(|it| it.restarts || !is_reconnection);
        if running.is_none() && !may_start {
            return Err(Reason::WorldEnded.into());
        }
        self.check_room(key, running, application.user_id())?;
        let id = match running {
            Some(id) => id,
            None => self.start_world(key)?,
        };
        if running.is_none() || self.worlds[id].life != Life::Running {
            let clock = self.clock_in_step();
            (self.worlds[id].life, self.worlds[id].clock) = (Life::Running, clock);
        }
        Ok(id)
    }

    /// A party's slots are set aside from its first member on, and nobody else may take them.
    fn check_room(&self, key: &WorldKey, id: Option<WorldId>, user_id: &str) -> Result<(), Reason> {
        if self.catalog.factories.is_empty() {
            return Ok(());
        }
        let users = id.map(|id| self.roster.users_in(id)).unwrap_or_default();
        if users.contains(user_id) {
            return Ok(());
        }
        let factory = self.catalog.factory(key);
        if factory.is_some_and(|it| users.len() >= it.capacity) {
            // Another server may have room in its own world of that map.
            return Err(key
                .group_id()
                .map_or(Reason::ServerFull, |_| Reason::WorldFull));
        }
        let party_size = factory.map_or(1, |it| it.party_size);
        let needed = match users.len() {
            0 => party_size,
            members if members < party_size => return Ok(()),
            _ => 1,
        };
        let others = self.worlds.open().filter(|(other, _)| Some(*other) != id);
        let set_aside = others.map(|(other, hosted)| match self.roster.count_in(other) {
            0 => 0,
            members => (self.catalog.factory(&hosted.key))
                .map_or(0, |it| it.party_size.saturating_sub(members)),
        });
        // A user who moves gives up a slot for the one that it takes.
        let taken = self.roster.load() - usize::from(self.roster.knows(user_id));
        let fits = taken + set_aside.sum::<usize>() + needed <= self.cx.config.capacity;
        fits.then_some(()).ok_or(Reason::ServerFull)
    }

    /// Whether a newcomer has to wait for somebody who is leaving, and is still in the world.
    pub(super) fn is_crowded(&self, id: WorldId) -> bool {
        let hosted = &self.worlds[id];
        let taken = hosted.realm.world().players().len() + hosted.loads.len();
        (self.catalog.factory(&hosted.key)).is_some_and(|it| taken >= it.capacity)
    }

    fn start_world(&mut self, key: &WorldKey) -> Result<WorldId, JoinError> {
        // Worlds that stand empty must not keep players out.
        let on_demand = self.worlds.open().len() - usize::from(self.catalog.standing.is_some());
        let mut displaced = None;
        if on_demand >= self.cx.config.max_worlds {
            let empty = self.worlds.open().filter_map(|(id, it)| match it.life {
                Life::Empty { until } => Some((until, id)),
                Life::Running | Life::Ending | Life::Stopped { .. } => None,
            });
            displaced = Some(empty.min().ok_or(Reason::ServerFull)?.1);
        }
        let game = Arc::clone(&self.catalog.game(key).0);
        let factory = self.catalog.factory_mut(key).ok_or(Reason::WorldEnded)?;
        let mut config = (factory.config.as_ref())
            .unwrap_or(&self.cx.config.world)
            .clone();
        config.catch_panics &= self.cx.config.world.catch_panics;
        let rules = self.run_game_code("factory", |core| {
            core.catalog.factory_mut(key).map(|it| (it.make)(key))
        });
        let rules = rules
            .flatten()
            .unwrap_or_else(|| Err(Refusal::from(Reason::InternalError)));
        let rules = rules.map_err(JoinError::ByRules)?;
        if let Some(id) = displaced {
            self.end_world(id);
        }
        tracing::debug!(world = ?key, "a world started");
        self.cx.stats.worlds_started += 1;
        let mut hosted = HostedWorld::new(
            key.clone(),
            game,
            rules,
            config.clone(),
            &self.cx.config,
            self.cx.now,
        );
        if let Some(recorder) = &self.recorder {
            let (settings, data_hash) = ((&config, &self.cx.config), self.catalog.game(key).1);
            recorder.start(&mut hosted, settings, data_hash, self.cx.wall);
        }
        let server_tick = self.worlds[WorldId::FIRST].realm.world().tick();
        hosted.stagger(server_tick + self.cx.stats.worlds_started);
        Ok(self.worlds.insert(hosted))
    }

    /// All worlds tick at the same moments, so that a server wakes no more often for many than for one.
    fn clock_in_step(&self) -> TickClock {
        let mut clock = TickClock::new(self.cx.config.tick_rate, self.started);
        clock.take_due(self.cx.now);
        clock
    }

    /// Moves on each world that has been changed, toward its end. That runs game code, so those
    /// that there is no time for wait for the next turn.
    pub(super) fn review_worlds(&mut self, clock: Clock, allowed: Duration) {
        let is_match =
            |it: &HostedWorld<G>| it.key.group_id().is_some() && it.life == Life::Running;
        if self.is_closing() && !self.worlds.iter().any(is_match) {
            self.shut_down();
        }
        let (until, mut is_late, mut nth) = (clock() + allowed, false, 0);
        while let Some(id) = self.worlds.awake(nth) {
            let hosted = &mut self.worlds[id];
            let is_in_play = hosted.life == Life::Running && !hosted.sessions.is_empty();
            if is_in_play && !hosted.realm.is_over() {
                nth += 1;
            } else if is_late {
                hosted.queue.is_ready = true;
                nth += 1;
            } else {
                match self.review_world(id) {
                    true => self.remove_world(id),
                    false => nth += 1,
                }
                is_late = clock() >= until;
            }
        }
    }

    fn remove_world(&mut self, id: WorldId) {
        self.worlds[id].realm.finish_journal();
        let hosted = self.worlds.remove(id);
        if let Some(old) = hosted.as_ref().filter(|_| id == WorldId::FIRST) {
            let world = old.realm.world();
            let (game, tick) = (Arc::clone(world.game()), world.tick());
            let mut placeholder =
                HostedWorld::placeholder(game, tick, &self.cx.config, self.cx.now);
            placeholder.clock = self.clock_in_step();
            self.worlds.insert(placeholder);
        }
        self.run_game_code("drop", |_| drop(hosted));
    }

    /// Says whether nothing is left of it.
    pub(super) fn review_world(&mut self, id: WorldId) -> bool {
        if self.worlds[id].life.is_open() && self.worlds[id].realm.is_over() {
            self.end_world(id);
        }
        let hosted = &mut self.worlds[id];
        if !hosted.sessions.is_empty() || self.roster.count_in(id) > 0 {
            return false;
        }
        if hosted.life == Life::Running
            && let Some(factory) = self.catalog.factory(&hosted.key)
        {
            hosted.life = Life::Empty {
                until: self.cx.now + factory.empty_timeout,
            };
            // Nobody will come back to a world that has refused everyone.
            if !hosted.was_entered {
                self.end_world(id);
            }
        }
        let hosted = &mut self.worlds[id];
        if hosted.life == Life::Ending {
            hosted.realm.stop();
            hosted.life = Life::Stopped {
                until: self.cx.now + self.cx.config.shutdown_timeout,
            };
            hosted.queue.is_ready |= hosted.realm.has_tasks();
        }
        // A server that has shut down still shows its world.
        hosted.is_finished() && (id != WorldId::FIRST || self.shutdown.is_none())
    }

    /// Turns everyone out of a world. Those whom its rules have not kicked or sent on may reconnect.
    pub(super) fn end_world(&mut self, id: WorldId) {
        if self.catalog.factories.is_empty() {
            return self.shut_down();
        }
        tracing::debug!(world = ?self.worlds[id].key, "a world ended");
        self.worlds.close(id);
        self.settle(id);
        for peer in self.roster.peers_in(id) {
            match self.roster.stage(peer).and_then(Stage::application) {
                Some(_) => self.refuse_join(peer, &Reason::Unavailable.into()),
                None => self.give_up(peer, EndCause::Shutdown),
            }
        }
        if id == WorldId::FIRST {
            tracing::warn!("the server's own world has ended, so it stops once its matches have");
            self.update_listing();
        }
    }

    /// Whether the server starts no more worlds. Nothing can bring back the one that it began with,
    /// and players may need it, so a server that has lost it makes way for a new process.
    fn is_closing(&self) -> bool {
        let standing = self.catalog.standing.as_ref();
        self.shutdown.is_some() || standing.is_some_and(|key| self.worlds.find(key).is_none())
    }

    /// Tells the directory what the server hosts now. Applicants are left out, since the directory
    /// still counts their reservations.
    pub(super) fn update_listing(&mut self) {
        let is_open = !self.is_closing();
        let parties = self
            .worlds
            .open()
            .filter_map(|(id, HostedWorld { key, .. })| {
                Some(PartyWorld::new(
                    key.map_id(),
                    key.group_id()?,
                    self.roster.slots_in(id),
                ))
            });
        self.listing.amend(self.cx.now, |entry: &mut ServerInfo| {
            entry.load = self.roster.slots();
            entry.parties = parties.collect();
            (entry.maps, entry.party_maps) = match is_open {
                true => (
                    self.catalog.maps().map(str::to_owned).collect(),
                    self.catalog.party_maps(),
                ),
                false => Default::default(),
            };
        });
    }

    /// Runs game code that belongs to no running world. A panic costs that call, and gives `None`.
    pub(super) fn run_game_code<T>(
        &mut self,
        hook: &'static str,
        call: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        if !self.cx.config.world.catch_panics {
            return Some(call(self));
        }
        let outcome = contain(hook, || call(self)).map_err(|panic| {
            self.cx.stats.world.panics += 1;
            self.push_event(ServerEvent::Panicked(panic));
        });
        outcome.ok()
    }
}
