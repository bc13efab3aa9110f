//! Telling the game of each predicted effect once, however often its tick is run.
//!
//! A rollback may move an effect to another tick and change its numbers. So it is known by its
//! entity and its enum variant, and is paired with the nearest one that the rollback has undone.
//! The server's copies of other members' effects are paired in the same way.

use std::mem::discriminant;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::{Game, NetId, Tick, TimedEvent};

use crate::SceneEvent;
use crate::event_queue::SceneEvents;
use crate::moment::Moment;
use crate::presses::MAX_PRESS_AGE;

/// How much later than predicted an effect can come, and still be the same one.
const MAX_DELAY: Duration = Duration::from_millis(100);
/// The most effects that are remembered. A replay makes no new one while there are this many.
const MAX_TOLD: usize = 1024;

/// The effects that the game has been told of, and that may still come again.
#[derive_where(Default)]
pub(crate) struct Effects<G: Game>(Vec<Told<G>>);

struct Told<G: Game> {
    id: NetId,
    /// As the game got it.
    effect: TimedEvent<G::Event>,
    /// Where the prediction last had it.
    tick: Tick,
    fate: Fate,
    proof: Proof,
    /// It was on a tick that was skipped, and is kept so that no later replay tells of it.
    is_silent: bool,
}

/// Where an effect stands in the prediction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Predicted,
    /// A rollback has taken it away.
    Undone,
    /// Its tick is not run again, but if its cause was only late, a replay makes it again.
    Passed,
}

/// What shows whether an effect really happened.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Proof {
    /// It is the player's own, which the server does not send.
    Replay,
    Awaited,
    Received,
}

/// Why a tick is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Run {
    First,
    Replay,
    /// A replay across a jump of the clock, whose ticks the player never sees.
    Skip,
}

impl<G: Game> Effects<G> {
    /// Takes in what a step of `id` reported, and tells the game if it is new.
    pub(super) fn report(
        &mut self,
        (id, effect): (NetId, TimedEvent<G::Event>),
        (run, is_own): (Run, bool),
        events: &mut SceneEvents<G>,
        moment: Moment<'_>,
    ) {
        let proof = if is_own {
            Proof::Replay
        } else {
            Proof::Awaited
        };
        let may_be_it = |told: &Told<G>| match (told.fate, run) {
            (Fate::Predicted, _) | (Fate::Passed, Run::First) => false,
            (Fate::Undone, Run::First) => effect.tick <= told.tick + moment.limit(MAX_DELAY),
            _ => true,
        };
        if let Some(told) = self.nearest(id, &effect, may_be_it) {
            (told.tick, told.fate) = (effect.tick, Fate::Predicted);
            if told.proof != Proof::Received {
                told.proof = proof;
            }
            return;
        }
        if run == Run::First || (run == Run::Replay && self.0.len() < MAX_TOLD) {
            events.notify(SceneEvent::Effect(effect.clone()));
        }
        self.remember(id, effect, (Fate::Predicted, proof), run == Run::Skip);
    }

    /// Takes in the server's copy of an effect of `id`. Gives it back if it has to wait for render
    /// time, as it does if it was not predicted and `id` is not drawn ahead.
    pub(crate) fn confirm(
        &mut self,
        (id, effect): (NetId, TimedEvent<G::Event>),
        is_ahead: bool,
        events: &mut SceneEvents<G>,
    ) -> Option<TimedEvent<G::Event>> {
        if let Some(told) = self.nearest(id, &effect, |told| told.proof == Proof::Awaited) {
            (told.tick, told.proof) = (effect.tick, Proof::Received);
        } else if is_ahead {
            events.notify(SceneEvent::Effect(effect.clone()));
            self.remember(id, effect, (Fate::Undone, Proof::Received), false);
        } else {
            return Some(effect);
        }
        None
    }

    /// Notes that the ticks after `base` are about to be run again.
    pub(super) fn undo(&mut self, base: Tick) {
        for told in self.0.iter_mut().filter(|told| told.tick > base) {
            told.fate = Fate::Undone;
        }
    }

    /// Closes the ticks up to `base`, which no replay runs again. `is_wrong` says whether an entity
    /// was mispredicted there.
    pub(super) fn settle(
        &mut self,
        base: Tick,
        is_wrong: impl Fn(NetId) -> bool,
        events: &mut SceneEvents<G>,
        moment: Moment<'_>,
    ) {
        self.0.retain_mut(|told| {
            if told.tick > base {
                return true;
            }
            match (told.proof, std::mem::replace(&mut told.fate, Fate::Passed)) {
                (Proof::Awaited, _) => true,
                (Proof::Received, _) => false,
                (Proof::Replay, Fate::Predicted) => is_wrong(told.id),
                (Proof::Replay, Fate::Passed) => base < told.tick + moment.limit(MAX_PRESS_AGE),
                (Proof::Replay, Fate::Undone) => {
                    told.cancel(events);
                    false
                }
            }
        });
    }

    /// Notes that the server's effects up to `complete` have all arrived.
    pub(crate) fn expire(
        &mut self,
        complete: Tick,
        events: &mut SceneEvents<G>,
        moment: Moment<'_>,
    ) {
        self.0.retain(|told| {
            let is_open =
                told.proof == Proof::Replay || complete < told.tick + moment.limit(MAX_DELAY);
            if !is_open && told.proof == Proof::Awaited {
                told.cancel(events);
            }
            is_open
        });
    }

    /// Notes that an entity has left the set. What it does after `last` comes from the server.
    pub(super) fn release(&mut self, id: NetId, last: Tick) {
        self.0.retain_mut(|told| {
            if told.id != id || told.proof != Proof::Replay {
                return true;
            }
            told.proof = Proof::Awaited;
            told.tick > last || told.fate == Fate::Undone
        });
    }

    fn nearest(
        &mut self,
        id: NetId,
        effect: &TimedEvent<G::Event>,
        may_be_it: impl Fn(&Told<G>) -> bool,
    ) -> Option<&mut Told<G>> {
        let kind = |event: &G::Event| (discriminant(event), G::effect_kind(event));
        let key = (id, kind(&effect.event));
        let fits =
            |told: &&mut Told<G>| (told.id, kind(&told.effect.event)) == key && may_be_it(told);
        (self.0.iter_mut().filter(fits)).min_by_key(|told| told.tick.0.abs_diff(effect.tick.0))
    }

    fn remember(
        &mut self,
        id: NetId,
        effect: TimedEvent<G::Event>,
        (fate, proof): (Fate, Proof),
        is_silent: bool,
    ) {
        if self.0.len() < MAX_TOLD {
            let tick = effect.tick;
            self.0.push(Told {
                id,
                effect,
                tick,
                fate,
                proof,
                is_silent,
            });
        }
    }
}

impl<G: Game> Told<G> {
    fn cancel(&self, events: &mut SceneEvents<G>) {
        if !self.is_silent {
            events.notify(SceneEvent::EffectCancelled(self.effect.clone()));
        }
    }
}
