//! Entities that change timelines: when they join or leave the predicted set, and when a shot leaves the muzzle.

use std::time::Duration;

use tickwire_game::internal::Birth;
use tickwire_game::{Game, NetId, Tick};

use super::Scene;
use crate::blend::Course;
use crate::set::Boarding;
use crate::spawns::Arrival;
use crate::track::Track;
use crate::{SceneEvent, timeline};

/// A blend takes this many times the gap between the timelines, so the entity moves at half speed
/// to fall back, and at one and a half to get ahead.
pub(super) const STRETCH: f64 = 2.0;
/// A shot whose news is later than this appears where it is by then.
const MAX_CATCH_UP: Duration = Duration::from_millis(250);
/// The most blends that wait for a frame. Further entities are drawn without one.
const MAX_WAITING: usize = 4096;

/// What waits for a frame to start its blend.
pub(super) enum Waiting<E> {
    /// It was on screen when it joined the set, and has not been predicted yet.
    Joined,
    /// A step made it in this state, which is that of the end of this tick.
    Born(Tick, E),
}

impl<G: Game> Scene<G> {
    /// Takes in where a new entity started, and looks for its prediction.
    pub(super) fn handle_newcomer(&mut self, id: NetId, birth: Option<Birth<G::Entity>>) {
        let Some(track) = self.remote.get_mut(id).filter(|track| !track.controlled) else {
            return self.predictor.spawns.leave_unpaired(id, &mut self.remote);
        };
        let arrival = track.spawn_key.map(|key| Arrival {
            id,
            key,
            parent: birth.as_ref().and_then(|birth| birth.parent),
            born: birth.as_ref().map(|birth| birth.tick),
            state: track.newest().state.clone(),
            tick: track.newest().tick,
        });
        if let Some(Birth { tick, state, .. }) = birth {
            track.begin_at(tick - 1, state.clone());
            if G::parent(&state).is_some() {
                self.watch_rider(id);
            }
            self.wait_for_frame(id, Waiting::Born(tick - 1, state));
        }
        if let Some(arrival) = arrival {
            self.predictor.spawns.arrive(arrival, &mut self.remote);
        }
    }

    pub(super) fn gain_control(&mut self, id: NetId) {
        timeline::show(id, &mut self.remote, &mut self.events);
        if let Some(track) = self.remote.get_mut(id) {
            track.controlled = true;
            self.events.notify(SceneEvent::ControlGained(id));
        }
    }

    pub(super) fn lose_control(&mut self, id: NetId) {
        if let Some(track) = self.remote.get_mut(id).filter(|track| track.controlled) {
            track.controlled = false;
            self.events.notify(SceneEvent::ControlLost(id));
        }
    }

    /// Notes that an entity has become a member, and will soon be drawn as one.
    pub(super) fn join_set(&mut self, id: NetId) {
        if self.remote.get(id).is_some_and(|track| track.visible) {
            self.wait_for_frame(id, Waiting::Joined);
        }
    }

    /// Takes an entity out of the set as of the server's `tick`, and leads it back to render time.
    pub(super) fn leave_set(&mut self, id: NetId, tick: Tick) {
        let is_joining = |(other, what): &(_, _)| *other == id && matches!(what, Waiting::Joined);
        self.waiting.retain(|waiting| !is_joining(waiting));
        let drawn = self.remote.get(id).and_then(|track| {
            let course = self.predicted_course(track).filter(|_| track.visible)?;
            Some((self.blends.apply(id, course.state), course.teleports))
        });
        self.predictor.set.remove(id, tick);
        let Some(track) = self.remote.get_mut(id) else {
            return;
        };
        let Some((drawn, teleports)) = drawn else {
            return;
        };
        self.blends.stop(id);
        if track.leaving.is_some() {
            // It was drawn ahead of the server, and would move backward while it waits.
            return track.hold(drawn);
        }
        track.skip_to_teleport(teleports);
        if let Some(course) = self.course(id).filter(|it| it.teleports == teleports) {
            let ticks = STRETCH * self.moment().lead();
            self.blends.start(id, drawn, course, ticks);
        }
    }

    /// Moves the blends on by a frame of `ticks`, and starts those that were waiting for it.
    pub(super) fn advance_blends(&mut self, ticks: f64) {
        let mut blends = std::mem::take(&mut self.blends);
        // One that has just been predicted for the first time is still on its old course.
        blends.advance(ticks, |id| {
            match self.waiting.iter().any(|(other, _)| *other == id) {
                true => Some(self.remote_course(self.remote.get(id)?)),
                false => self.course(id),
            }
        });
        self.blends = blends;
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.retain(|(id, what)| match what {
            Waiting::Joined => {
                self.enter_prediction(*id);
                (self.predictor.set.member(*id)).is_some_and(|it| it.predicted().is_none())
            }
            Waiting::Born(tick, muzzle) => self.leave_muzzle(*id, *tick, muzzle),
        });
        self.waiting = waiting;
    }

    /// How an entity is drawn on its own timeline.
    pub(super) fn course_of(&self, track: &Track<G>) -> Course<G::Entity> {
        (self.predicted_course(track)).unwrap_or_else(|| self.remote_course(track))
    }

    fn course(&self, id: NetId) -> Option<Course<G::Entity>> {
        Some(self.course_of(self.remote.get(id)?))
    }

    pub(super) fn predicted_course(&self, track: &Track<G>) -> Option<Course<G::Entity>> {
        let entity = (self.predictor.set.member(track.id)).filter(|_| self.config.prediction)?;
        Some(Course {
            state: entity.draw(self.moment())?,
            teleports: entity.teleports,
            heading: None,
        })
    }

    fn remote_course(&self, track: &Track<G>) -> Course<G::Entity> {
        Course {
            state: self.predictor.spawns.draw(track, self.moment()),
            teleports: track.teleports_drawn(self.moment()),
            heading: G::position(&track.newest().state),
        }
    }

    fn wait_for_frame(&mut self, id: NetId, what: Waiting<G::Entity>) {
        if self.waiting.len() < MAX_WAITING {
            self.waiting.push((id, what));
        }
    }

    fn enter_prediction(&mut self, id: NetId) {
        if let Some(track) = self.remote.get(id)
            && let Some(course) = self.predicted_course(track)
        {
            let old = self.remote_course(track);
            let drawn = self.blends.apply(id, old.state);
            self.blends.stop(id);
            self.predictor.spawns.release(id);
            if old.teleports == course.teleports {
                let boarding = Boarding::between::<G>((id, old.teleports), &drawn, &course.state);
                self.predictor.set.boarded.extend(boarding);
                let ticks = STRETCH * self.moment().lead();
                self.blends.start(id, drawn, course, ticks);
            }
        }
    }

    /// Shows a spawn once render time has reached its `start`, and says whether it has to wait longer.
    fn leave_muzzle(&mut self, id: NetId, start: Tick, muzzle: &G::Entity) -> bool {
        let is_other =
            |track: &&Track<G>| !track.controlled && !self.predictor.spawns.is_handing_over(id);
        let Some(track) = self.remote.get(id).filter(is_other) else {
            return false;
        };
        let Some(late_by) = self
            .render_time()
            .map(|time| time.since(start))
            .filter(|it| *it >= 0.0)
        else {
            return true;
        };
        // It comes before the rest of its snapshot, but must not come before its level does.
        if !track.visible && !self.timeline.keeps_global_through(start.next()) {
            return true;
        }
        let is_member = self.predicted(id).is_some();
        if self.config.interpolation && !is_member && late_by <= self.moment().ticks(MAX_CATCH_UP) {
            let course = self.remote_course(track);
            self.blends.start(id, muzzle.clone(), course, late_by);
        }
        timeline::reveal(id, &mut self.remote, &mut self.events);
        false
    }
}
