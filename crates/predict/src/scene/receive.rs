//! What the server sends, taken into a scene.

use tickwire_game::{EntityUpdate, Game, NetId, Removal, Tick, Update, WorldView};
use web_time::Instant;

use super::Scene;
use crate::InputReport;
use crate::clock::Clocks;
use crate::event_queue::Load;
use crate::moment::Moment;
use crate::presses::PressRun;
use crate::timeline;
use crate::track::Track;

/// A scene took no update, because 65,536 of the server's events or 16 MiB of them wait to be polled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the scene's events are not being polled")]
#[non_exhaustive]
pub struct Unpolled;

impl<G: Game> Scene<G> {
    /// Takes in a message from the server and leaves `update` empty, ready to be used again.
    ///
    /// `arrived` is when it came off the network, however much later it is handed over. The clocks
    /// need every snapshot, even one in which nothing changed.
    ///
    /// # Errors
    ///
    /// If too many events wait. `update` is left as it was: poll them, and hand it over again.
    pub fn handle_update(
        &mut self,
        arrived: Instant,
        update: &mut Update<G>,
    ) -> Result<(), Unpolled> {
        if self.events.messages().exceeds(Load::CAP) {
            return Err(Unpolled);
        }
        self.abandon_requests();
        self.stats.notices_dropped += self.events.thin(Load::CAP);
        let arrived = self.local_time(arrived);
        let is_first = self.newest_snapshot.is_none();
        let arrived = self.game_time.at(arrived);
        if let Some(tick) = update.snapshot {
            self.handle_snapshot(arrived, tick);
        }
        if let Some(tick) = update.complete() {
            self.timeline.push_snapshot(tick, arrived, update.streaming);
        }
        if let Some(ack) = update.input_ack {
            let ack = self.predictor.acknowledge(ack);
            if let (Some(clocks), Some(snapshot)) = (&mut self.clocks, update.snapshot) {
                clocks.handle_ack(ack, snapshot, &mut self.stats);
            }
        }
        if let Some(global) = update.global.take() {
            // The first need not wait, as there is no scene yet that it could contradict.
            match update.global_tick.or(update.snapshot).filter(|_| !is_first) {
                Some(tick) => {
                    let bytes = self.events.weigh(&global);
                    (self.timeline).push_global(tick, arrived, global.clone(), bytes);
                }
                None => self.timeline.global.clone_from(&global),
            }
            self.remote.global = global;
            self.predictor.set.is_outdated = true;
        }
        // An entity that changes hands, and is predicted before and after, stays a member throughout.
        self.handle_set(update);
        self.handle_entities(arrived, update);
        self.drop_unlisted(update.set.tick.or(self.newest_snapshot).unwrap_or_default());
        self.handle_events(arrived, update);
        update.clear();
        if self.timeline.is_over(Load::CAP) {
            tracing::debug!("too much waits for render time, so it is shown early");
            self.timeline
                .release(None, &mut self.remote, &mut self.events);
            self.forget_gone_riders();
        }
        Ok(())
    }

    /// Takes in the server's report on stamped inputs, after the snapshot that it came with.
    pub fn handle_report(&mut self, report: InputReport) {
        if let Some(clocks) = &mut self.clocks {
            clocks.handle_report(report, &mut self.stats);
        }
        if let Some(snapshot) = self.newest_snapshot {
            self.predictor.handle_report(report, snapshot);
        }
    }

    pub(crate) fn handle_dropped_presses(&mut self, run: PressRun) {
        self.predictor.drop_presses(run, &mut self.stats);
    }

    pub(crate) fn handle_speed(&mut self, arrived: Instant, speed: f64) {
        let arrived = self.local_time(arrived);
        self.game_time.set_speed(arrived, speed);
    }

    /// Empties the scene when its connection has ended. Events that were waiting for render time
    /// can be polled at once, followed by the removal of everything drawn.
    pub fn finish(&mut self) {
        self.abandon_requests();
        self.timeline
            .release(None, &mut self.remote, &mut self.events);
        self.predictor.latch.finish(&mut self.stats);
        self.predictor.spawns.expire_all(&mut self.events);
        let all: Vec<_> = self.remote.tracks().map(|track| track.id).collect();
        for id in all {
            self.leave_set(id, self.previous_snapshot);
            self.lose_control(id);
            timeline::remove(id, &mut self.remote, &mut self.events);
        }
    }

    fn handle_snapshot(&mut self, arrived: f64, tick: Tick) {
        if Some(tick) > self.newest_snapshot {
            self.previous_snapshot = self.newest_snapshot.replace(tick).unwrap_or_default();
            self.clocks
                .get_or_insert_with(|| Clocks::new(tick, self.advertised_rate))
                .handle_snapshot(arrived, tick, &mut self.stats);
        }
    }

    fn handle_events(&mut self, arrived: f64, update: &mut Update<G>) {
        for mut event in update.events.drain(..) {
            let event = match event.effect_of.take() {
                Some(id) => {
                    let is_ahead = self.config.prediction && self.predicted(id).is_some();
                    (self.predictor.set.effects).confirm((id, event), is_ahead, &mut self.events)
                }
                None => Some(event),
            };
            if let Some(event) = event {
                let bytes = self.events.weigh(&event.event);
                self.timeline.push_event(event, arrived, bytes);
            }
        }
        if let Some(tick) = update.complete() {
            let (times, config) = (self.times, &self.config);
            (self.predictor.set.effects).expire(tick, &mut self.events, Moment { times, config });
        }
    }

    fn handle_set(&mut self, update: &Update<G>) {
        let Some(tick) = update.set.tick else {
            return;
        };
        let mut joined = std::mem::take(&mut self.newcomers);
        (self.predictor.set).list((tick, &update.set), self.times.rate, |id| joined.push(id));
        joined.drain(..).for_each(|id| self.join_set(id));
        self.newcomers = joined;
    }

    fn drop_unlisted(&mut self, tick: Tick) {
        let mut nth = 0;
        while let Some(member) = self.predictor.set.members().get(nth) {
            let is_there = self.remote.entity(member.id).is_some();
            match is_there && (member.controlled || member.listed) {
                true => nth += 1,
                false => self.leave_set(member.id, tick),
            }
        }
    }

    fn handle_entities(&mut self, arrived: f64, update: &mut Update<G>) {
        let mut newcomers = std::mem::take(&mut self.newcomers);
        for last in update.ends.drain(..) {
            let removal = Removal::new(last.id, update.snapshot.unwrap_or(last.tick));
            newcomers.extend(self.handle_entity(arrived, removal.tick, last));
            self.handle_removal(arrived, removal);
        }
        for removal in update.removed.drain(..) {
            self.handle_removal(arrived, removal);
        }
        for entity in update.entities.drain(..) {
            newcomers.extend(self.handle_entity(arrived, entity.tick, entity));
        }
        for id in newcomers.drain(..) {
            let birth = update.births.iter().rposition(|birth| birth.id == id);
            self.handle_newcomer(id, birth.map(|nth| update.births.swap_remove(nth)));
        }
        self.newcomers = newcomers;

        let spawns = &mut self.predictor.spawns;
        if let Some(tick) = update.snapshot.filter(|_| !update.spawns_pending) {
            spawns.complete_through(tick);
        }
        spawns.pair(Moment {
            times: self.times,
            config: &self.config,
        });
        spawns.announce(&mut self.remote, &mut self.events);
    }

    fn handle_removal(&mut self, arrived: f64, Removal { id, tick, .. }: Removal) {
        let Some(track) = self.remote.get_mut(id) else {
            return;
        };
        if track.leaving.is_none() {
            track.leaving = Some(tick);
            self.timeline.push_removal(tick, arrived, id);
        }
        self.leave_set(id, tick);
        self.lose_control(id);
    }

    /// Takes in a state that came with `snapshot`, and returns its entity if that is new.
    fn handle_entity(
        &mut self,
        arrived: f64,
        snapshot: Tick,
        entity: EntityUpdate<G::Entity>,
    ) -> Option<NetId> {
        let (id, mut controlled, view) = (entity.id, entity.controlled, entity.view);
        if let Some(parent) = G::parent(&entity.state) {
            self.watch_rider(id);
            // Control would show it at once. Every snapshot lists it, so a later one hands it over.
            controlled &= self.remote.is_visible(id) || self.remote.is_visible(parent);
        }
        let moment = Moment {
            times: self.times,
            config: &self.config,
        };
        let was_controlled = if let Some(track) = self.remote.get_mut(id) {
            track.leaving = None;
            track.push(entity, self.previous_snapshot, moment);
            Some(track.controlled)
        } else {
            self.remote.insert(Track::new(entity));
            self.timeline.push_appearance(snapshot, arrived, id);
            None
        };
        if controlled && self.predictor.set.member(id).is_none() {
            self.join_set(id);
        }
        if let Some(track) = self.remote.get(id) {
            (self.predictor.set).hear(id, (controlled, view), track.newest());
        }
        match (was_controlled.unwrap_or(false), controlled) {
            (false, true) => self.gain_control(id),
            (true, false) => self.lose_control(id),
            _ => {}
        }
        was_controlled.is_none().then_some(id)
    }
}
