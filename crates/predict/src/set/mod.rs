//! The predicted set: the entities that a client steps together, tick by tick.
//!
//! A player's own entities are always members, and the server names the others.
//!
//! What must stay true: all members that have started are at the same tick, and a member starts
//! only in a restore, so that no step mixes two times.

mod effects;
mod member;
mod relay;
mod rollback;

use derive_where::derive_where;
use tickwire_delta::View;
use tickwire_game::internal::SetUpdate;
use tickwire_game::internal::motion::Sample;
use tickwire_game::{Game, NetId, Restore, StampedInput, Step, Tick, TickRate, TimedEvent};

use self::effects::Effects;
pub(crate) use self::effects::Run;
pub(crate) use self::member::Predicted;
use crate::SceneEvent;
use crate::predictor::Frame;
use crate::spawns::{Firing, Spawns};
use crate::state::same;

/// See [`Scene::set_overlay`](crate::Scene::set_overlay).
pub(crate) type Overlay<G> =
    Box<dyn Fn(&mut <G as Game>::Entity, &<G as Game>::Entity) + Send + Sync + 'static>;

#[derive_where(Default)]
pub(crate) struct PredictedSet<G: Game> {
    pub(crate) overlay: Option<Overlay<G>>,
    /// Something that the steps since `base` went by has changed.
    pub(crate) is_outdated: bool,
    /// The simulation has been reset, and has answered every request since.
    pub(crate) is_running: bool,
    /// Filled by a rollback, and then lent to the simulation.
    pub(crate) restore: Restore<G>,
    pub(crate) effects: Effects<G>,
    /// Those that have been given a parent in this frame.
    pub(crate) boarded: Vec<Boarding<G::Entity>>,
    /// In order of id.
    members: Vec<Predicted<G>>,
    /// Those that have left since the last restore.
    removed: Vec<NetId>,
    /// The newest tick that has been stepped.
    tick: Option<Tick>,
    /// The tick of the last comparison with the server.
    base: Tick,
    guesses: Vec<Option<G::Input>>,
}

/// A member as it was drawn before it had a parent.
pub(crate) struct Boarding<E> {
    pub(crate) id: NetId,
    pub(crate) drawn: E,
    pub(crate) teleports: u8,
}

impl<E> Boarding<E> {
    /// `None` unless `next` has a parent and `drawn` has none.
    pub(crate) fn between<G: Game<Entity = E>>(
        (id, teleports): (NetId, u8),
        drawn: &E,
        next: &E,
    ) -> Option<Self>
    where
        E: Clone,
    {
        (G::parent(next).is_some() && G::parent(drawn).is_none()).then(|| Self {
            id,
            drawn: drawn.clone(),
            teleports,
        })
    }
}

impl<G: Game> PredictedSet<G> {
    pub(crate) fn tick(&self) -> Option<Tick> {
        self.tick
    }

    pub(crate) fn members(&self) -> &[Predicted<G>] {
        &self.members
    }

    pub(crate) fn member(&self, id: NetId) -> Option<&Predicted<G>> {
        self.members.get(self.find(id).ok()?)
    }

    /// Notes whether the player controls an entity, and takes in its state if it is a member.
    pub(crate) fn hear(
        &mut self,
        id: NetId,
        (controlled, view): (bool, View),
        sample: &Sample<G::Entity>,
    ) {
        let Some(nth) = self
            .find(id)
            .ok()
            .or_else(|| controlled.then(|| self.add(id)))
        else {
            return;
        };
        let member = &mut self.members[nth];
        // Another input moves it from now on.
        self.is_outdated |= std::mem::replace(&mut member.controlled, controlled) != controlled;
        let view = if view == View::Exact {
            View::Owner
        } else {
            view
        };
        // A field that is kept back from now on has to return to its default.
        self.is_outdated |= std::mem::replace(&mut member.view, view) != view;
        member.hear(sample.clone());
    }

    /// Takes in the server's set, and calls `joined` with each entity that is new to it. Those
    /// that it leaves out are no longer [listed](Predicted::listed).
    pub(crate) fn list(
        &mut self,
        (tick, set): (Tick, &SetUpdate<G::Input>),
        rate: TickRate,
        mut joined: impl FnMut(NetId),
    ) {
        (self.members.iter_mut()).for_each(|member| member.listed = false);
        for (id, inputs) in &set.members {
            let nth = self.find(*id).unwrap_or_else(|_| {
                joined(*id);
                self.add(*id)
            });
            self.members[nth].listed = true;
            let inputs = inputs.clone().and_then(|range| set.inputs.get(range));
            self.relay(nth, tick, inputs, rate);
        }
    }

    /// Takes an entity out of the set, as of the server's `tick`.
    pub(crate) fn remove(&mut self, id: NetId, tick: Tick) {
        if let Ok(nth) = self.find(id)
            && self.members.remove(nth).has_started()
        {
            self.removed.push(id);
            self.is_outdated = true;
            self.effects.release(id, tick);
        }
    }

    /// Fills in the step of the tick on which the player does `input`.
    pub(crate) fn begin_step(&self, step: &mut Step<G>, input: &G::Input) {
        for member in &self.members {
            let Some(state) = member.predicted() else {
                continue;
            };
            let (tick, rate) = (step.tick, step.rate);
            let added = step.add(member.id, state.clone());
            if member.controlled {
                (added.is_passive, added.input) = (false, Some(input.clone()));
            } else if let Some(relay) = &member.relay {
                let (input, age) = relay.at(tick, rate).unzip();
                (added.is_passive, added.input, added.input_age) = (false, input, age.unwrap_or(0));
            }
        }
    }

    /// Records what a step made of `input`'s tick. Returns whether the player's entities spawned.
    pub(crate) fn end_step(
        &mut self,
        (step, input, run): (&mut Step<G>, &StampedInput<G::Input>, Run),
        spawns: &mut Spawns<G>,
        frame: &mut Frame<'_, G>,
    ) -> bool {
        self.tick = Some(input.tick);
        let max_replay = frame.moment.max_replay();
        // The game may have changed the list, and not only the states in it.
        if !step.members.is_sorted_by_key(|it| it.id) {
            step.members.sort_unstable_by_key(|it| it.id);
        }
        let mut stepped = step.members.drain(..).peekable();
        for member in &mut self.members {
            while stepped.next_if(|it| it.id < member.id).is_some() {}
            let state = stepped.next_if(|it| it.id == member.id).map(|it| it.state);
            if let Some(before) = member.predicted() {
                // One that the answer lacks has not moved.
                let state = state.unwrap_or_else(|| before.clone());
                if run == Run::First
                    && let Some(mut boarding) =
                        Boarding::between::<G>((member.id, member.teleports), before, &state)
                {
                    boarding.drawn = member.smoother.apply(boarding.drawn, frame.moment);
                    self.boarded.push(boarding);
                }
                member.push(state, max_replay);
            }
        }
        for (id, event) in step.effects.drain(..) {
            let effect = (id, TimedEvent::new(input.tick, event));
            let is_own = self.member(id).is_some_and(|it| it.controlled);
            self.effects
                .report(effect, (run, is_own), frame.events, frame.moment);
        }
        let mut count = 0;
        for (id, state) in step.spawned.drain(..) {
            // What other members spawn is drawn when the server's copy comes.
            let Some(nth) = self
                .find(id)
                .ok()
                .filter(|nth| self.members[*nth].controlled)
            else {
                continue;
            };
            let firing = Firing::new(id, input, &state);
            if run != Run::First {
                self.members[nth].firings.push(firing);
            } else if frame.moment.config.prediction
                && let Some(key) = spawns.add(firing, count, state, frame.stepper.world)
            {
                frame.events.notify(SceneEvent::SpawnPredicted(key));
            }
            count += 1;
        }
        count > 0
    }

    /// Takes in a member's inputs from `tick` on, and notes whether it was stepped with others.
    fn relay(&mut self, nth: usize, tick: Tick, inputs: Option<&[G::Input]>, rate: TickRate) {
        let member = &mut self.members[nth];
        let is_stepped = member.has_started() && !member.controlled;
        self.is_outdated |= is_stepped && member.relay.is_some() != inputs.is_some();
        let Some(inputs) = inputs else {
            return member.relay = None;
        };
        let relay = member.relay.get_or_insert_default();
        let newest = self.tick.filter(|_| is_stepped && !self.is_outdated);
        let first = tick.max(self.base).next();
        let ticks = (first.0..=newest.unwrap_or_default().0).map(Tick);
        self.guesses.clear();
        (self.guesses).extend(ticks.clone().map(|tick| Some(relay.at(tick, rate)?.0)));
        relay.learn(tick, inputs, self.base);
        self.is_outdated |=
            ticks
                .zip(&self.guesses)
                .any(|(tick, old)| match (old, relay.at(tick, rate)) {
                    (Some(old), Some((new, _))) => !same(old, &new),
                    (old, new) => old.is_some() != new.is_some(),
                });
    }

    fn add(&mut self, id: NetId) -> usize {
        self.find(id).unwrap_or_else(|nth| {
            self.members.insert(nth, Predicted::new(id));
            nth
        })
    }

    fn find(&self, id: NetId) -> Result<usize, usize> {
        self.members.binary_search_by_key(&id, |member| member.id)
    }
}
