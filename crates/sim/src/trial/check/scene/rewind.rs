//! Whether `World::as_seen_by` gives an entity where the player's client had it.
//!
//! The promise has conditions, which `docs/prediction.md` lists. Each one is tested here from what
//! the client was sent and what the link did, and never from the server's own record of them.

use std::collections::VecDeque;
use std::time::Duration;

use tickwire_game::{Game, NetId, Prediction, Tick, TickTime};
use tickwire_replica::World;

use super::film::{Frame, Knowledge, Point, State, distance, is_sampled, slack};
use crate::trial::check::Record;
use crate::trial::outcome::{Breach, Verdict, require};
use crate::{FaultReport, Invariant};

/// How many of a frame's entities the server is asked about.
const TARGETS: usize = 6;
/// How many ticks a view waits to be checked, and how many frames wait for their views.
const VIEW_TICKS: u64 = 32;
const MAX_FRAMES: usize = 32;
/// A view time is sent in 32nds of a tick.
const ROUNDING: f64 = 1.0 / 31.0;

/// What one server's rewind gave on recent ticks.
#[derive(Default)]
pub(in crate::trial) struct Views {
    pub(in crate::trial) max_rewind: Duration,
    views: VecDeque<View>,
}

struct View {
    user: String,
    tick: Tick,
    /// The oldest tick in the server's history.
    oldest: Tick,
    time: TickTime,
    seen: Vec<(NetId, Option<Point>)>,
}

/// One session's sampled frames, oldest first.
pub(super) struct Rewinds<E> {
    frames: VecDeque<(TickTime, Vec<Sighting<E>>)>,
    /// The tick of the newest view that has been checked or passed over.
    done: Option<Tick>,
}

struct Sighting<E> {
    id: NetId,
    /// What classic snapshots call it.
    name: Option<String>,
    at: Point,
    between: (State<E>, State<E>),
}

impl Views {
    /// `recent` gives the entities that are, or lately were, in the world.
    pub(in crate::trial) fn add<G: Game>(
        &mut self,
        world: &World<G>,
        recent: impl Fn() -> Vec<NetId>,
    ) {
        let recent = std::cell::LazyCell::new(recent);
        let (tick, reach) = (
            world.tick(),
            world.tick_rate().ticks_covering(self.max_rewind),
        );
        self.views.retain(|view| view.tick + VIEW_TICKS > tick);
        for (player, state) in world.players().filter(|_| reach > 0) {
            let Some(time) = state.view_time().filter(|time| is_sampled(*time)) else {
                continue;
            };
            let first = (tick.0 % recent.len().max(1) as u64) as usize;
            let in_turn = recent[first..].iter().chain(&recent[..first]);
            // A member is not rewound, from before its client can have heard that it is one.
            let is_rewound = |id: &&NetId| {
                (world.entity(**id))
                    .is_none_or(|it| world.game().prediction(it) == Prediction::Never)
            };
            let seen = in_turn.filter(is_rewound).take(TARGETS).map(|&id| {
                let seen = world.as_seen_by(player, id);
                (id, seen.as_ref().and_then(G::position))
            });
            self.views.push_back(View {
                user: state.user_id().to_owned(),
                tick,
                oldest: tick - reach,
                time,
                seen: seen.collect(),
            });
        }
    }
}

impl<E> Default for Rewinds<E> {
    fn default() -> Self {
        Self {
            frames: VecDeque::new(),
            done: None,
        }
    }
}

impl<E> Rewinds<E> {
    /// `name_of` gives the classic name of an entity, in classic mode.
    pub(super) fn add(
        &mut self,
        frame: &Frame<E>,
        known: &Knowledge<E>,
        name_of: impl Fn(NetId) -> Option<String>,
    ) {
        if !is_sampled(frame.render) {
            return;
        }
        let sightings = frame.figures.iter().filter_map(|figure| {
            let (id, (at, _)) = figure.id.net_id().zip(figure.interpolated)?;
            let between = known.of(id)?.around(frame.render)?;
            let name = name_of(id);
            Some(Sighting {
                id,
                name,
                at,
                between,
            })
        });
        self.frames.push_back((frame.render, sightings.collect()));
        self.frames
            .drain(..self.frames.len().saturating_sub(MAX_FRAMES));
    }

    /// Checks the user's new views. Unless `is_sound`, the server may lack an acknowledgement or
    /// have made a view up, and they are passed over.
    pub(super) fn check<G: Game<Entity = E>>(
        &mut self,
        (user, classic): (&str, bool),
        (record, known): (&Record<G>, &Knowledge<E>),
        is_sound: bool,
        report: &mut FaultReport,
    ) -> Verdict {
        let done = self.done.replace(record.tick());
        let is_new = |view: &&View| {
            is_sound && done.is_some_and(|done| view.tick > done) && view.user == user
        };
        for view in record.views.views.iter().filter(is_new) {
            let apart = |render: &TickTime| render.since(view.time).abs();
            let is_it =
                |render: &TickTime| render.tick() == view.time.tick() && apart(render) < ROUNDING;
            let frame = self.frames.iter().find(|(render, _)| is_it(render));
            let is_in_order = known
                .overtaken
                .is_none_or(|tick| tick < view.oldest - VIEW_TICKS);
            // The server's history has to reach the snapshot that the client drew from.
            let from = known.snapshots.range(..=view.time.tick()).next_back();
            let is_in_reach = from.is_some_and(|from| *from > view.oldest);
            let Some((render, sightings)) = frame.filter(|_| is_in_order && is_in_reach) else {
                continue;
            };
            for sighting in sightings {
                let dossier = known.of(sighting.id);
                if dossier.is_some_and(|it| !(it.was_oversized || it.has_returned || it.was_member))
                {
                    let checked = sighting.check((user, classic), (view, apart(render)), record)?;
                    report.rewinds += u64::from(checked);
                }
            }
        }
        Ok(())
    }
}

impl<E> Sighting<E> {
    /// Says whether there was anything to check. The view is `apart` ticks from the frame.
    fn check<G: Game<Entity = E>>(
        &self,
        (user, classic): (&str, bool),
        (view, apart): (&View, f64),
        record: &Record<G>,
    ) -> Result<bool, Breach> {
        let (from, to) = self.between;
        // A repeated input has a made-up view, whose frame may come later and know more.
        if to.tick >= view.tick {
            return Ok(false);
        }
        let on_server = |tick| match &self.name {
            Some(name) => record.named(name, tick),
            None => Some(self.id).filter(|_| !classic),
        };
        let id = on_server(from.tick).filter(|id| on_server(to.tick) == Some(*id));
        let seen = view.seen.iter().find(|(other, _)| Some(*other) == id);
        let (Some(&(id, seen)), Some(trail)) = (seen, id.and_then(|id| record.entity(id))) else {
            return Ok(false);
        };
        let (Some(start), Some(end)) = (from.at, to.at) else {
            return Ok(false);
        };
        let mut versions = trail.during(from.tick - VIEW_TICKS..=view.tick);
        // Its owner has another view of it, in which it may rest at other times.
        let was_own = versions.any(|it| {
            it.standing
                .owner
                .as_ref()
                .is_some_and(|(_, name)| **name == *user)
        });
        let is_forgotten = from.tick < view.oldest + VIEW_TICKS / 4
            && trail
                .during(from.tick - VIEW_TICKS / 4..=view.oldest + VIEW_TICKS / 4)
                .count()
                > 1;
        // The server takes an entity that no snapshot in its history lists to have been resting.
        let is_out_of_reach = from.tick <= view.oldest && !from.resting;
        if was_own || is_forgotten || is_out_of_reach || record.was_paused_on(from.tick) {
            return Ok(false);
        }
        let truth = |tick| {
            trail
                .on(tick)
                .and_then(|version| G::position(version.in_world()))
        };
        // The client has each state at the declared precision. A last state is in no record, so its
        // rounding is not known, and it only has to be found.
        let errors =
            [(from.tick, start), (to.tick, end)].map(|(tick, at)| Some(distance(truth(tick)?, at)));
        let rounding = errors.into_iter().flatten().fold(0.0, f32::max);
        let at = self.at;
        let Some(seen) = seen else {
            let detail = format!("{id} was drawn at {at:?} on {:?}, and not found", view.time);
            return Err(Breach(Invariant::Rewind, detail));
        };
        let travel = if from.teleports == to.teleports {
            distance(start, end)
        } else {
            0.0
        };
        let tolerance = rounding + travel * apart as f32 + slack(&[start, end]);
        // Protocol 3 leaves it to the adapter to tell a teleport, and only the server may know of one.
        let was_at = |point| {
            let mut past = trail
                .during(from.tick..=from.tick)
                .filter_map(|it| G::position(it.in_world()));
            past.any(|real| distance(real, point) <= tolerance)
        };
        let is_held = classic && (was_at(seen) || was_at(at));
        require!(
            distance(seen, at) <= tolerance || is_held || to.is_last,
            Rewind,
            "{id} was drawn at {at:?} on {:?}, between ticks {} and {}, and rewound to {seen:?}",
            view.time,
            from.tick,
            to.tick
        );
        Ok(true)
    }
}
