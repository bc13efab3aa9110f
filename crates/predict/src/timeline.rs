//! What has arrived and waits for render time to reach it.
//!
//! Other entities are drawn in the past, so their comings and goings and the events about them have
//! to wait just as long. An event belongs to the first snapshot at or after its tick: that is the
//! first picture to show what happened. Events and states travel apart and arrive in either order,
//! so each kind has its own queue, and a frame releases appearances, then events, then removals.
//!
//! What must stay true: an event is not released before its snapshot's entities have appeared, nor
//! after they have been removed, and nothing that was pushed is ever dropped.

use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_game::{Game, NetId, Tick, TimedEvent};

use crate::SceneEvent;
use crate::event_queue::{Load, SceneEvents};
use crate::moment::Moment;
use crate::remote::RemoteWorld;

/// Seconds beyond any honest wait after which a tick is taken to be wrong, and is not waited for.
const GRACE: f64 = 0.5;

#[derive_where(Default)]
pub(crate) struct Timeline<G: Game> {
    appearances: VecDeque<Waiting<NetId>>,
    snapshots: VecDeque<Waiting<()>>,
    /// Each with the size of its encoding.
    events: VecDeque<Waiting<(G::Event, usize)>>,
    removals: VecDeque<Waiting<NetId>>,
    /// The newest snapshot that is on screen in full.
    shown: Option<Waiting<()>>,
    event_load: Load,
}

#[derive(Clone, Copy)]
struct Waiting<T> {
    tick: Tick,
    arrived: f64,
    what: T,
}

impl<G: Game> Timeline<G> {
    pub(crate) fn push_snapshot(&mut self, tick: Tick, arrived: f64) {
        self.snapshots.push_back(Waiting::new(tick, arrived, ()));
    }

    pub(crate) fn push_appearance(&mut self, tick: Tick, arrived: f64, id: NetId) {
        self.appearances.push_back(Waiting::new(tick, arrived, id));
    }

    pub(crate) fn push_removal(&mut self, tick: Tick, arrived: f64, id: NetId) {
        self.removals.push_back(Waiting::new(tick, arrived, id));
    }

    pub(crate) fn push_event(&mut self, timed: TimedEvent<G::Event>, arrived: f64, bytes: usize) {
        self.event_load += Load::one(bytes);
        let what = (timed.event, bytes);
        self.events
            .push_back(Waiting::new(timed.tick, arrived, what));
    }

    pub(crate) fn is_over(&self, cap: Load) -> bool {
        let items = self.appearances.len() + self.snapshots.len() + self.removals.len();
        (self.event_load + Load { items, bytes: 0 }).exceeds(cap)
    }

    /// Releases what is due at `moment`, or everything if there is none.
    pub(crate) fn release(
        &mut self,
        moment: Option<Moment<'_>>,
        remote: &mut RemoteWorld<G>,
        out: &mut SceneEvents<G>,
    ) {
        remote.forget_removed();
        while let Some(next) = pop_if(&mut self.appearances, |next| {
            moment.is_none_or(|moment| next.is_reached(moment, deferral(next.what, remote, moment)))
        }) {
            reveal(next.what, remote, out);
        }

        let unseen = self.appearances.front().map(|next| next.tick);
        let is_drawn = |tick: Tick| unseen.is_none_or(|unseen| tick < unseen);
        while let Some(next) = pop_if(&mut self.snapshots, |next| {
            moment.is_none_or(|moment| next.is_reached(moment, 0.0) && is_drawn(next.tick))
        }) {
            self.shown = Some(next);
        }

        // The wait is measured in snapshots shown and not on the clock, so that it outlasts an outage.
        while let Some(next) = pop_if(&mut self.events, |next| {
            let covers = |shown: Waiting<()>| {
                shown.tick >= next.tick || shown.arrived > next.arrived + GRACE
            };
            moment.is_none_or(|moment| !moment.config.events_at_render_time)
                || self.shown.is_some_and(covers)
        }) {
            let (event, bytes) = next.what;
            self.event_load -= Load::one(bytes);
            out.push_message(SceneEvent::Event(TimedEvent::new(next.tick, event)), bytes);
        }

        let untold = self.events.front().map(|next| next.tick);
        let is_told = |tick: Tick| is_drawn(tick) && untold.is_none_or(|untold| tick < untold);
        while let Some(next) = pop_if(&mut self.removals, |next| {
            moment.is_none_or(|moment| next.is_reached(moment, 0.0) && is_told(next.tick))
        }) {
            // It may have come back into view since.
            if (remote.get(next.what)).is_some_and(|track| track.leaving == Some(next.tick)) {
                remove(next.what, remote, out);
            }
        }
    }
}

impl<T> Waiting<T> {
    fn new(tick: Tick, arrived: f64, what: T) -> Self {
        Self {
            tick,
            arrived,
            what,
        }
    }

    /// Whether render time is `extra` ticks past it.
    fn is_reached(&self, moment: Moment<'_>, extra: f64) -> bool {
        let Moment { times, config } = moment;
        let patience = config.max_interpolation_delay.as_secs_f64() + GRACE;
        !config.interpolation
            || times.now - self.arrived > patience
            || (times.render).is_some_and(|render| render.since(self.tick) >= extra)
    }
}

/// The ticks for which a new entity stays hidden while its second state is awaited.
fn deferral<G: Game>(id: NetId, remote: &RemoteWorld<G>, moment: Moment<'_>) -> f64 {
    let unbracketed =
        (remote.get(id)).is_some_and(|track| !(track.is_bracketed() || track.visible));
    let bound = moment.config.defer_until_bracketed.filter(|_| unbracketed);
    bound.map_or(0.0, |bound| moment.ticks(bound))
}

fn pop_if<T>(queue: &mut VecDeque<T>, is_due: impl FnOnce(&T) -> bool) -> Option<T> {
    is_due(queue.front()?).then(|| queue.pop_front())?
}

/// Starts drawing an entity, unless it is drawn already.
pub(crate) fn reveal<G: Game>(id: NetId, remote: &mut RemoteWorld<G>, out: &mut SceneEvents<G>) {
    if let Some(track) = remote.get_mut(id).filter(|track| !track.visible) {
        track.visible = true;
        out.notify(SceneEvent::Appeared(id));
    }
}

/// Stops drawing an entity.
pub(crate) fn remove<G: Game>(id: NetId, remote: &mut RemoteWorld<G>, out: &mut SceneEvents<G>) {
    if remote.remove(id) {
        out.notify(SceneEvent::Removed(id));
    }
}
