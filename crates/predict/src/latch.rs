//! Turns the inputs of frames into the inputs of ticks, whichever come faster.
//!
//! A tick gets what the newest frame held, with three things kept from the frames before it:
//! presses, in order; each `bool` that changed since the last tick, even if it has changed back;
//! and whatever `Game::take_actions` moves. None of them is given to two ticks.

use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_delta::Delta;
use tickwire_delta::internal::{carry_presses, clamp, has_presses, latch_bools, without_presses};
use tickwire_game::internal::held_input;
use tickwire_game::{Game, StampedInput, Tick, TickTime};

use crate::SceneStats;
use crate::presses::{DroppedPress, MAX_PRESS_AGE};
use crate::state::has_actions;

/// Ticks' worth of presses that may wait. More means a key that is pressed anew in every frame,
/// which would otherwise go on acting long after it was let go.
const MAX_WAITING: usize = 8;
/// Dropped presses that may wait to be polled.
const MAX_UNPOLLED: usize = 4096;

/// Turns the inputs of frames into those of ticks as a client does, for a player who has none: see
/// `World::add_local_player`.
#[derive_where(Debug, Default)]
#[derive_where(skip_inner(Debug))]
pub struct InputLatch<G: Game> {
    latch: Latch<G>,
    stats: SceneStats,
}

impl<G: Game> InputLatch<G> {
    /// Sets what the player is doing, until the next call. Each press acts on exactly one tick,
    /// and a `bool` that changes and changes back between two ticks is still seen by one.
    pub fn set(&mut self, input: G::Input) {
        self.latch.set(input, None, &mut self.stats);
        self.latch.dropped.clear();
    }

    /// The input of the next tick, rounded and clamped.
    pub fn take(&mut self) -> G::Input {
        self.latch.take(Tick(0), None, &mut self.stats).input
    }
}

/// The player's input between ticks.
#[derive_where(Default)]
pub(crate) struct Latch<G: Game> {
    /// The newest frame's input without its presses, and with the actions of earlier frames.
    input: G::Input,
    /// What was on screen when the first of those actions was taken.
    action_view: Option<TickTime>,
    /// What the last tick held.
    seen: G::Input,
    /// Its `bool`s differ from those of `seen` if they have in any frame since.
    changed: G::Input,
    /// The presses of each coming tick.
    presses: VecDeque<Waiting<G::Input>>,
    pub(crate) dropped: VecDeque<DroppedPress<G::Input>>,
}

struct Waiting<I> {
    presses: I,
    /// What was on screen when they were made.
    view: Option<TickTime>,
    /// The local time of the first frame after that.
    since: Option<f64>,
}

impl<G: Game> Latch<G> {
    /// Takes in a frame's input. `view` is what is on screen.
    pub(crate) fn set(&mut self, frame: G::Input, view: Option<TickTime>, stats: &mut SceneStats) {
        let (mut input, mut held) = (without_presses(&frame), held_input::<G>(&frame));
        latch_bools(&mut held, &self.changed, &self.seen);
        self.changed = held;
        if self.action_view.is_none() && has_actions::<G>(&input) {
            self.action_view = view;
        }
        G::take_actions(&mut self.input, &mut input);
        self.input = input;
        if has_presses(&frame) {
            self.queue(frame, view, stats);
        }
    }

    /// How many ticks it takes to use up the presses that wait.
    pub(crate) fn waiting(&self) -> u64 {
        self.presses.len() as u64
    }

    /// Drops the presses that have found no tick for too long, as in a pause. `now` is local time.
    pub(crate) fn expire(&mut self, now: f64, speed: f64, stats: &mut SceneStats) {
        // In slow motion the next tick may be further off than that age.
        let pace = if speed > 0.0 { speed.min(1.0) } else { 1.0 };
        let oldest = now - MAX_PRESS_AGE.as_secs_f64() / pace;
        let mut expired = 0;
        for waiting in &mut self.presses {
            expired += usize::from(*waiting.since.get_or_insert(now) < oldest);
        }
        self.drop_oldest(expired, stats);
    }

    /// Drops the presses that wait, since no tick is going to come.
    pub(crate) fn finish(&mut self, stats: &mut SceneStats) {
        self.drop_oldest(self.presses.len(), stats);
    }

    fn drop_oldest(&mut self, count: usize, stats: &mut SceneStats) {
        for _ in 0..count {
            if let Some(Waiting { presses: input, .. }) = self.presses.pop_front() {
                self.note_dropped(DroppedPress { input, tick: None }, stats);
            }
        }
    }

    pub(crate) fn note_dropped(&mut self, press: DroppedPress<G::Input>, stats: &mut SceneStats) {
        stats.presses_dropped += 1;
        if self.dropped.len() == MAX_UNPOLLED {
            self.dropped.pop_front();
            stats.notices_dropped += 1;
        }
        self.dropped.push_back(press);
    }

    /// The next tick's input, exactly as the server will run it.
    pub(crate) fn peek(&self) -> G::Input {
        clamp(&self.wanted())
    }

    /// Uses up one tick's input. `view` is what is on screen now.
    pub(crate) fn take(
        &mut self,
        tick: Tick,
        view: Option<TickTime>,
        stats: &mut SceneStats,
    ) -> StampedInput<G::Input> {
        let wanted = self.wanted();
        // Bounds guard the server against cheats, so an input cannot travel whole as state does.
        // Refusing it would stop the player, so it is clamped, and the game is told.
        if let Err(error) = wanted.check_untrusted() {
            if stats.inputs_clamped == 0 {
                tracing::warn!(%error, "an input was clamped to its bounds");
            }
            stats.inputs_clamped += 1;
            stats.last_clamp = Some(error);
        }
        let mut input = StampedInput::new(tick, clamp(&wanted));
        let press_view = self.presses.pop_front().and_then(|waiting| waiting.view);
        input.view_time = press_view.or(self.action_view.take()).or(view);
        self.seen = held_input::<G>(&wanted);
        self.input = held_input::<G>(&self.input);
        self.changed.clone_from(&self.input);
        input
    }

    fn wanted(&self) -> G::Input {
        let mut input = self.input.clone();
        latch_bools(&mut input, &self.changed, &self.seen);
        if let Some(Waiting { presses, .. }) = self.presses.front() {
            carry_presses(&mut presses.clone(), &mut input);
        }
        input
    }

    fn queue(&mut self, mut presses: G::Input, view: Option<TickTime>, stats: &mut SceneStats) {
        // Presses of different keys share a tick. Only a second press of one key waits.
        if let Some(Waiting { presses: last, .. }) = self.presses.back_mut() {
            carry_presses(last, &mut presses);
            std::mem::swap(last, &mut presses);
            if !has_presses(&presses) {
                return;
            }
        }
        if self.presses.len() < MAX_WAITING {
            let since = None;
            return self.presses.push_back(Waiting {
                presses,
                view,
                since,
            });
        }
        if stats.presses_dropped == 0 {
            tracing::warn!("presses come faster than ticks; a key that is held should be a `bool`");
        }
        let (input, tick) = (presses, None);
        self.note_dropped(DroppedPress { input, tick }, stats);
    }
}
