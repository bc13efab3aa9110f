//! One member of the set: its predicted states, and the server's that they are compared with.

use std::collections::VecDeque;

use tickwire_delta::View;
use tickwire_game::internal::motion::{self, Sample};
use tickwire_game::{Change, Game, NetId, Tick};

use super::relay::Relay;
use crate::moment::Moment;
use crate::smoother::Smoother;
use crate::spawns::Firing;

/// The most of the server's states that wait for the other members'.
const MAX_HEARD: usize = 64;

pub(crate) struct Predicted<G: Game> {
    pub(crate) id: NetId,
    /// This client's input moves it.
    pub(crate) controlled: bool,
    /// The server's newest set has it.
    pub(crate) listed: bool,
    pub(crate) teleports: u8,
    /// The fields that the server sends of it, at the declared precision.
    pub(super) view: View,
    /// The inputs of the other player who controls it.
    pub(super) relay: Option<Relay<G>>,
    /// The server's state that is being reconciled, and how the prediction compares with it.
    pub(super) news: Option<(Sample<G::Entity>, Change)>,
    /// What a rollback that is under way has to be measured against, and what it has spawned.
    pub(super) undone: Option<Undone<G::Entity>>,
    pub(super) firings: Vec<Firing<G::Entity>>,
    pub(super) smoother: Smoother<G>,
    /// The server's states that have not been compared yet, oldest first.
    heard: VecDeque<Sample<G::Entity>>,
    /// The tick of the last one before those.
    compared: Tick,
    /// The states of consecutive ticks up to `tick`. Empty until a restore has added it.
    history: VecDeque<G::Entity>,
    tick: Tick,
}

/// A prediction that a rollback has replaced.
pub(super) struct Undone<E> {
    /// What was on screen.
    pub(super) drawn: E,
    /// The newest state, if the change to it counts as a correction.
    pub(super) newest: Option<E>,
}

impl<G: Game> Predicted<G> {
    pub(super) fn new(id: NetId) -> Self {
        Self {
            id,
            controlled: false,
            listed: false,
            teleports: 0,
            view: View::Owner,
            relay: None,
            news: None,
            undone: None,
            firings: Vec::new(),
            smoother: Smoother::new(),
            heard: VecDeque::new(),
            compared: Tick(0),
            history: VecDeque::new(),
            tick: Tick(0),
        }
    }

    pub(crate) fn predicted(&self) -> Option<&G::Entity> {
        self.history.back()
    }

    pub(super) fn has_started(&self) -> bool {
        !self.history.is_empty()
    }

    /// The state to draw: part of the way through the newest step, with corrections fading.
    pub(crate) fn draw(&self, moment: Moment<'_>) -> Option<G::Entity> {
        Some(self.smoother.apply(self.between_ticks(moment)?, moment))
    }

    /// Takes in the server's newest state.
    pub(super) fn hear(&mut self, sample: Sample<G::Entity>) {
        while self.heard.back().is_some_and(|old| old.tick >= sample.tick) {
            self.heard.pop_back();
        }
        if self.heard.len() == MAX_HEARD {
            self.heard.pop_front();
        }
        self.heard.push_back(sample);
    }

    /// The newest tick of which the server has told. A state from after `now` waits until it has
    /// been predicted, unless there is nothing to predict from.
    pub(super) fn reached(&self, now: Tick) -> Tick {
        let mut due = (self.heard.iter()).filter(|it| it.tick <= now || !self.has_started());
        due.next_back().map_or(self.compared, |it| it.tick)
    }

    /// Takes the server's state of `tick`, and drops those before it. Another stands in where the
    /// member would otherwise go uncorrected, or the player would have to wait for its own.
    pub(super) fn take_heard(&mut self, tick: Tick) -> Option<Sample<G::Entity>> {
        let is_urgent = self.controlled && !self.has_started();
        let passed = self.heard.partition_point(|it| it.tick <= tick);
        let count = passed.max(is_urgent.into()).min(self.heard.len());
        let sample = self.heard.drain(..count).next_back()?;
        self.compared = sample.tick;
        let is_late = self.has_started() && self.heard.is_empty();
        (sample.tick == tick || is_late || is_urgent).then_some(sample)
    }

    /// Records the state of the next tick.
    pub(super) fn push(&mut self, state: G::Entity, max_replay: u64) {
        while self.history.len() as u64 > max_replay.saturating_add(1) {
            self.history.pop_front();
        }
        self.history.push_back(state);
        self.tick = self.tick.next();
    }

    /// Starts its history again, from this state.
    pub(super) fn restart(&mut self, tick: Tick, state: G::Entity) {
        self.history.clear();
        self.history.push_back(state);
        self.tick = tick;
    }

    /// Keeps the state of `tick`, those after it, and one before it to draw between.
    pub(super) fn forget_before(&mut self, tick: Tick) {
        let needed = self.tick.since(tick).max(0) as usize + 2;
        self.history
            .drain(..self.history.len().saturating_sub(needed));
    }

    pub(super) fn state_at(&self, tick: Tick) -> Option<&G::Entity> {
        let age = usize::try_from(self.tick.since(tick)).ok()?;
        self.history.iter().nth_back(age)
    }

    /// The state that is nearest to `tick`.
    pub(super) fn state_near(&self, tick: Tick) -> Option<&G::Entity> {
        let end = || match tick > self.tick {
            true => self.history.back(),
            false => self.history.front(),
        };
        self.state_at(tick).or_else(end)
    }

    pub(super) fn between_ticks(&self, moment: Moment<'_>) -> Option<G::Entity> {
        let current = self.predicted()?;
        let previous = self.history.iter().nth_back(1).unwrap_or(current);
        let share = moment.times.predicted.fraction();
        // A step to another parent cannot be blended, so the one before it goes on in its place.
        match self.history.iter().nth_back(2) {
            Some(earlier) if G::parent(previous) != G::parent(current) => {
                Some(motion::interpolate::<G>(earlier, previous, 1.0 + share))
            }
            _ => Some(motion::interpolate::<G>(previous, current, share)),
        }
    }
}
