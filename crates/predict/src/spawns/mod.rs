//! Predicted spawns, such as shots: drawn at once, and later paired with the server's copy.
//!
//! A prediction is *due* on the tick on which the client now believes that the server makes it. A
//! replay may move that tick, or leave the prediction an *orphan*, which the next spawn of the same
//! entity adopts. So a shot that is fired later or sooner than predicted is still drawn once.
//!
//! What must stay true: each prediction ends in exactly one of `SpawnConfirmed` and `SpawnExpired`,
//! and expires only when no copy can still come, or after the timeout.

mod flight;
mod pairing;

use std::mem::{Discriminant, discriminant};

use derive_where::derive_where;
use tickwire_delta::internal::has_presses;
use tickwire_game::{Game, NetId, SpawnKey, StampedInput, Tick};

use self::flight::Flight;
pub(crate) use self::pairing::Arrival;
use crate::event_queue::SceneEvents;
use crate::moment::Moment;
use crate::remote::RemoteWorld;
use crate::stepper::Stepper;
use crate::track::Track;
use crate::{SceneEvent, timeline};

/// The entities that this client's own steps have made.
#[derive_where(Default)]
pub(crate) struct Spawns<G: Game> {
    /// Oldest first.
    spawns: Vec<Spawn<G>>,
    /// The copies that have come since the last frame and have no prediction so far.
    arrivals: Vec<Arrival<G::Entity>>,
    /// Every copy that the server had made by this tick has come.
    complete: Tick,
}

/// One call of `StepContext::spawn`, in a first run of its tick or in a replay.
#[derive_where(Clone, Copy)]
pub(crate) struct Firing<E> {
    parent: NetId,
    tick: Tick,
    /// One of the keys that the server gives the spawns of that tick.
    key: Option<SpawnKey>,
    /// Its input had a press, which acts once and keeps its key however late it does.
    pressed: bool,
    kind: Discriminant<E>,
}

struct Spawn<G: Game> {
    /// What the game knows it by.
    key: SpawnKey,
    first: Firing<G::Entity>,
    /// `None` for an orphan.
    due: Option<Firing<G::Entity>>,
    /// A snapshot by which the server was done with the input that made it.
    answered: Option<Tick>,
    flight: Flight<G>,
    /// The game has been told of its copy.
    announced: bool,
}

impl<E> Firing<E> {
    pub(crate) fn new<I: tickwire_delta::Delta>(
        parent: NetId,
        input: &StampedInput<I>,
        state: &E,
    ) -> Self {
        Self {
            parent,
            tick: input.tick,
            key: input.spawn_key.or(SpawnKey::for_step(input.tick, 0)),
            pressed: has_presses(&input.input),
            kind: discriminant(state),
        }
    }

    fn has_key(&self, key: SpawnKey) -> bool {
        self.key.is_some_and(|own| own.shares_step_with(key))
    }
}

impl<G: Game> Spawns<G> {
    /// Takes in the `nth` spawn of a tick's first run. Returns its key if it is a new one to draw.
    pub(crate) fn add(
        &mut self,
        firing: Firing<G::Entity>,
        nth: usize,
        state: G::Entity,
        remote: &RemoteWorld<G>,
    ) -> Option<SpawnKey> {
        if self.adopt(firing) {
            return None;
        }
        // A clock that has gone back comes to the same keys again.
        let mut keys = (nth..).map_while(|nth| SpawnKey::for_step(firing.tick, nth));
        let key = keys.find(|key| !self.is_taken(*key, None, remote))?;
        self.spawns.push(Spawn {
            key,
            first: firing,
            due: Some(firing),
            answered: None,
            flight: Flight::new(state),
            announced: false,
        });
        Some(key)
    }

    pub(crate) fn step(&mut self, tick: Tick, stepper: &mut Stepper<'_, G>) {
        for spawn in &mut self.spawns {
            spawn.flight.step(tick, stepper);
        }
    }

    /// Notes that nothing that the server had spawned for this client by `tick` is still to come.
    pub(crate) fn complete_through(&mut self, tick: Tick) {
        self.complete = self.complete.max(tick);
    }

    /// Tells the game of the predictions that have found their copies, and starts drawing those.
    pub(crate) fn announce(&mut self, remote: &mut RemoteWorld<G>, events: &mut SceneEvents<G>) {
        for spawn in self.spawns.iter_mut().filter(|spawn| !spawn.announced) {
            // Without its track it is as good as unanswered, and expires.
            if let Some(id) = spawn.flight.copy()
                && let Some(track) = remote.get_mut(id)
            {
                let key = spawn.key;
                (spawn.announced, track.spawn_key) = (true, Some(key));
                spawn.flight.lend_muzzle(track);
                events.notify(SceneEvent::SpawnConfirmed { key, id });
                timeline::reveal(id, remote, events);
            }
        }
    }

    /// Moves hand-overs on by `ticks`, and drops the spawns that are done with. `answered` gives a
    /// snapshot by which the server was done with the input of a tick, if there is one yet.
    pub(crate) fn advance(
        &mut self,
        ticks: f64,
        answered: impl Fn(Tick) -> Option<Tick>,
        (remote, events): (&mut RemoteWorld<G>, &mut SceneEvents<G>),
        moment: Moment<'_>,
    ) {
        self.announce(remote, events);
        for arrival in &self.arrivals {
            self.leave_unpaired(arrival.id, remote);
        }
        self.arrivals.clear();
        let complete = self.complete;
        self.spawns.retain_mut(|spawn| {
            let copy = spawn.flight.copy().map(|id| remote.get(id));
            let goes_on = match copy {
                Some(track) => track.is_some_and(|it| spawn.flight.hand_over(ticks, it, moment)),
                None => {
                    // Only the parent's state shows whether it will fire later instead.
                    let parent = remote.get(spawn.first.parent).filter(|it| it.controlled);
                    let known = parent.map_or(complete, |it| it.newest().tick.min(complete));
                    spawn.answered = spawn.answered.or_else(|| answered(spawn.first.tick));
                    spawn.flight.wait(moment) && !spawn.is_denied(known)
                }
            };
            if !goes_on && !spawn.announced {
                tracing::debug!(key = ?spawn.key, "the server did not confirm a predicted spawn");
                events.notify(SceneEvent::SpawnExpired(spawn.key));
            }
            goes_on
        });
    }

    /// A copy that is no prediction's keeps the server's key, unless something else is drawn under it.
    pub(crate) fn leave_unpaired(&self, id: NetId, remote: &mut RemoteWorld<G>) {
        let key = remote.get(id).and_then(|track| track.spawn_key);
        if key.is_some_and(|key| self.is_taken(key, Some(id), remote))
            && let Some(track) = remote.get_mut(id)
        {
            track.spawn_key = None;
        }
    }

    /// Ends the hand-over of a copy that is now drawn in another way.
    pub(crate) fn release(&mut self, id: NetId) {
        self.spawns
            .retain(|spawn| !spawn.announced || spawn.flight.copy() != Some(id));
    }

    pub(crate) fn expire_all(&mut self, events: &mut SceneEvents<G>) {
        for spawn in self.spawns.drain(..).filter(|spawn| !spawn.announced) {
            events.notify(SceneEvent::SpawnExpired(spawn.key));
        }
    }

    /// The spawns that the server has not named.
    pub(crate) fn unconfirmed(
        &self,
        moment: Moment<'_>,
    ) -> impl Iterator<Item = (SpawnKey, G::Entity)> {
        let waiting = self.spawns.iter().filter(|spawn| !spawn.announced);
        waiting.map(move |spawn| (spawn.key, spawn.flight.predicted(moment)))
    }

    /// The entities that are taking over from predictions.
    pub(crate) fn copies(&self) -> impl Iterator<Item = NetId> {
        self.spawns.iter().filter_map(|spawn| spawn.flight.copy())
    }

    /// Whether an entity is taking over from a prediction.
    pub(crate) fn is_handing_over(&self, id: NetId) -> bool {
        self.flight_of(id).is_some()
    }

    /// What to draw for an entity that is not predicted, though it may have been.
    pub(crate) fn draw(&self, track: &Track<G>, moment: Moment<'_>) -> G::Entity {
        match self.flight_of(track.id) {
            Some(flight) => flight.draw(track, moment),
            None => track.draw(moment),
        }
    }

    fn flight_of(&self, id: NetId) -> Option<&Flight<G>> {
        let mut flights = self.spawns.iter().map(|spawn| &spawn.flight);
        flights.find(|flight| flight.copy() == Some(id))
    }

    /// The entity whose step made a prediction.
    pub(crate) fn parent_of(&self, key: SpawnKey) -> Option<NetId> {
        let spawn = self.spawns.iter().find(|spawn| spawn.key == key)?;
        Some(spawn.first.parent)
    }

    /// Whether the game knows anything by `key`, `except` one entity.
    fn is_taken(&self, key: SpawnKey, except: Option<NetId>, remote: &RemoteWorld<G>) -> bool {
        let has_it = |track: &Track<G>| track.spawn_key == Some(key) && Some(track.id) != except;
        self.parent_of(key).is_some() || remote.tracks().any(has_it)
    }
}

impl<G: Game> Spawn<G> {
    /// Whether the server is past it, given that all is known up to the tick `known`.
    fn is_denied(&self, known: Tick) -> bool {
        let last_chance = self.due.unwrap_or(self.first).tick;
        self.answered
            .is_some_and(|answered| answered.max(last_chance) <= known)
    }
}
