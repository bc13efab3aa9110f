//! Snapshot interpolation: an entity is drawn in the past, between two states that have arrived.
//!
//! When the next state is late, the last motion is extrapolated for a short while, and a wrong
//! guess is smoothed away. See Glenn Fiedler, "Snapshot Interpolation", Gaffer On Games, 2014.
//!
//! What must stay true: states are in order of tick, and two on either side of a teleport are
//! never blended.

use std::collections::VecDeque;
use std::time::Duration;

use tickwire_game::internal::attachment::Crossing;
use tickwire_game::internal::motion::{self, Sample};
use tickwire_game::{EntityUpdate, Game, NetId, SpawnKey, Tick, TickTime};

use crate::moment::Moment;
use crate::smoother::Smoother;
use crate::state::distance;

/// States kept for one entity: a second's worth even at 60 snapshots a second.
const MAX_SAMPLES: usize = 64;
/// A jump that the entity would need longer than this to cover at its top speed is not smoothed.
pub(crate) const SNAP_AFTER: Duration = Duration::from_millis(500);

/// The received states of one entity, from which any recent moment can be drawn.
pub(crate) struct Track<G: Game> {
    pub(crate) id: NetId,
    pub(crate) controlled: bool,
    pub(crate) spawn_key: Option<SpawnKey>,
    /// The game has been told that it appeared.
    pub(crate) visible: bool,
    /// It is listed among those that wait for their parents to appear.
    pub(crate) is_held_back: bool,
    /// The server has removed it, as of this tick, but render time has not got there.
    pub(crate) leaving: Option<Tick>,
    /// In order of tick, all before `newest`.
    older: VecDeque<Sample<G::Entity>>,
    newest: Sample<G::Entity>,
    /// What `newest` had from the server, while it is [held](Self::hold) elsewhere.
    displaced: Option<Box<G::Entity>>,
    resting: bool,
    /// Distance per tick, between the newest two states.
    speed: f32,
    /// The highest speed kept up over three states, which a single jump cannot raise.
    top_speed: f32,
    smoother: Smoother<G>,
}

impl<G: Game> Track<G> {
    pub(crate) fn new(update: EntityUpdate<G::Entity>) -> Self {
        Self {
            id: update.id,
            controlled: false,
            spawn_key: update.spawn_key,
            visible: false,
            is_held_back: false,
            leaving: None,
            older: VecDeque::new(),
            displaced: None,
            resting: update.resting,
            newest: sample_of(update),
            speed: 0.0,
            top_speed: 0.0,
            smoother: Smoother::new(),
        }
    }

    pub(crate) fn newest(&self) -> &Sample<G::Entity> {
        &self.newest
    }

    /// Whether it is known where the entity goes from its first state.
    pub(crate) fn is_bracketed(&self) -> bool {
        self.resting || !self.older.is_empty()
    }

    /// Adds a state. `quiet_at` is the newest earlier snapshot, which did not list the entity.
    pub(crate) fn push(
        &mut self,
        update: EntityUpdate<G::Entity>,
        quiet_at: Tick,
        moment: Moment<'_>,
    ) {
        if update.tick < self.newest.tick {
            return;
        }
        if self.resting && update.tick > self.newest.tick + 1 && quiet_at > self.newest.tick {
            // It set off after that snapshot, not when it was last heard of.
            let mut still = self.newest.clone();
            still.tick = quiet_at.min(update.tick - 1);
            self.append(still);
        }
        // If it was being extrapolated, the new state changes what is on screen.
        let render = moment.times.render;
        let was_guessing = render.is_some_and(|render| render > self.newest.tick.into());
        let teleported = update.teleports != self.newest.teleports;
        let drawn = (was_guessing && !teleported && self.visible).then(|| self.draw(moment));
        (self.resting, self.displaced) = (update.resting, None);
        // The game knows it by the key that it was predicted under, which may not be the server's.
        self.spawn_key = update.spawn_key.and(self.spawn_key);
        self.append(sample_of(update));
        if let Some(drawn) = drawn {
            self.continue_from(drawn, moment);
        } else if teleported {
            self.smoother.stop();
        }
        // One state at or before render time has to stay, to interpolate from.
        let passed = |next: &Sample<_>| render.is_some_and(|render| next.tick <= render.tick());
        while self.older.len() >= MAX_SAMPLES || self.older.get(1).is_some_and(passed) {
            self.older.pop_front();
        }
    }

    /// Gives a new track the state that its entity started from.
    pub(crate) fn begin_at(&mut self, tick: Tick, state: G::Entity) {
        if self.older.is_empty() && tick < self.newest.tick {
            let teleports = self.newest.teleports;
            self.older.push_back(Sample {
                tick,
                state,
                teleports,
            });
        }
    }

    /// Forgets where the entity was before a teleport that the player has been shown already.
    pub(crate) fn skip_to_teleport(&mut self, teleports: u8) {
        let is_after = |sample: &Sample<_>| sample.teleports == teleports;
        let first = self.older.iter().chain([&self.newest]).position(is_after);
        self.older.drain(..first.unwrap_or(0));
    }

    /// How many of its teleports have been drawn.
    pub(crate) fn teleports_drawn(&self, moment: Moment<'_>) -> u8 {
        match moment.times.render {
            Some(render) if moment.config.interpolation => self.around(render).0.teleports,
            _ => self.newest.teleports,
        }
    }

    /// What is drawn before any smoothing, if render time has not passed the newest state.
    pub(crate) fn known(&self, moment: Moment<'_>) -> Option<G::Entity> {
        let render = moment
            .times
            .render
            .filter(|time| time.tick() < self.newest.tick)?;
        Some(self.at(render, moment))
    }

    /// The change of parent that render time is in the middle of.
    pub(crate) fn crossing(&self, moment: Moment<'_>) -> Option<Crossing<G::Entity>> {
        let render = moment.times.render?;
        let (before, after) = self.around(render);
        Crossing::between::<G>(before, after?, render)
    }

    /// The parent that it has at `time`, or at first if there is no time yet.
    pub(crate) fn parent_at(&self, time: Option<TickTime>) -> Option<NetId> {
        G::parent(&self.around(time.unwrap_or_default()).0.state)
    }

    /// The parents that its states name, from `time` on.
    pub(crate) fn parents(&self, time: Option<TickTime>) -> impl Iterator<Item = NetId> {
        let first = self.around(time.unwrap_or_default()).0.tick;
        let samples = self.older.iter().chain([&self.newest]);
        (samples.filter(move |it| it.tick >= first)).filter_map(|it| G::parent(&it.state))
    }

    /// Makes the entity move on smoothly from a state in which it was just drawn.
    fn continue_from(&mut self, drawn: G::Entity, moment: Moment<'_>) {
        if let Some(render) = moment.times.render {
            let (truth, limit) = (self.at(render, moment), self.snap_distance(moment));
            self.smoother.start(drawn, truth, limit, moment);
        }
    }

    /// Keeps the entity still in the state in which it was just drawn.
    pub(crate) fn hold(&mut self, drawn: G::Entity) {
        self.older.clear();
        let received = std::mem::replace(&mut self.newest.state, drawn);
        (self.displaced, self.resting) = (Some(Box::new(received)), true);
        self.smoother.stop();
    }

    /// The longest jump of this entity that is smoothed. Unless the game has set one, the entity's
    /// own speed gives the scale, so that it holds in any units. One that has never moved gives none.
    pub(crate) fn snap_distance(&self, moment: Moment<'_>) -> f32 {
        let by_speed = self.top_speed * moment.ticks(SNAP_AFTER) as f32;
        let known = [moment.config.snap_distance, by_speed];
        (known.into_iter().find(|limit| *limit > 0.0)).unwrap_or(f32::INFINITY)
    }

    pub(crate) fn draw(&self, moment: Moment<'_>) -> G::Entity {
        let has_ended = |time: TickTime| self.leaving.is_some() && time.tick() >= self.newest.tick;
        match moment.times.render {
            Some(render) if moment.config.interpolation && !has_ended(render) => {
                self.smoother.apply(self.at(render, moment), moment)
            }
            _ => self.newest.state.clone(),
        }
    }

    /// As [`Self::draw`], but where the server has it even if it is held.
    pub(crate) fn as_received(&self, moment: Moment<'_>) -> G::Entity {
        (self.displaced.as_deref().cloned()).unwrap_or_else(|| self.draw(moment))
    }

    fn append(&mut self, sample: Sample<G::Entity>) {
        let previous = std::mem::replace(&mut self.newest, sample);
        if previous.tick < self.newest.tick {
            let ticks = self.newest.tick.since(previous.tick) as f32;
            let speed = match previous.teleports == self.newest.teleports {
                true => distance::<G>(&previous.state, &self.newest.state) / ticks,
                false => 0.0,
            };
            let before = std::mem::replace(&mut self.speed, speed);
            self.top_speed = self.top_speed.max(speed.min(before));
            self.older.push_back(previous);
        }
    }

    fn at(&self, time: TickTime, moment: Moment<'_>) -> G::Entity {
        let (before, after) = self.around(time);
        match (after, self.older.back()) {
            (Some(after), _) => motion::between::<G>(before, after, time),
            (None, Some(previous)) if self.is_guessed(time) => {
                let limit = (moment.times.rate, moment.config.max_extrapolation);
                motion::beyond::<G>(previous, before, time, limit)
            }
            (None, _) => before.state.clone(),
        }
    }

    /// The last sample at or before `time`, or else the first, and the one after that.
    fn around(&self, time: TickTime) -> (&Sample<G::Entity>, Option<&Sample<G::Entity>>) {
        let passed = (self.older).partition_point(|sample| sample.tick <= time.tick());
        match self.older.get(passed.saturating_sub(1)) {
            Some(before) if time.tick() < self.newest.tick => {
                let after = self.older.get(passed.max(1));
                (before, after.or(Some(&self.newest)))
            }
            _ => (&self.newest, None),
        }
    }

    /// One that is known to be gone goes no further than it is known to have.
    fn is_guessed(&self, time: TickTime) -> bool {
        time.tick() >= self.newest.tick && !self.resting && self.leaving.is_none()
    }
}

fn sample_of<E>(update: EntityUpdate<E>) -> Sample<E> {
    Sample {
        tick: update.tick,
        state: update.state,
        teleports: update.teleports,
    }
}
