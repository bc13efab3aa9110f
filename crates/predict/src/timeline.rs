//! What has arrived and waits for render time to reach it.
//!
//! Other entities are drawn in the past, so their comings and goings, the global state and events
//! have to wait just as long. They travel apart and arrive in any order, so the scene moves only
//! from one *complete* snapshot to the next: one up to which all of them have arrived. A frame then
//! releases the global state, appearances, events and removals, in that order.
//!
//! What must stay true: everything up to the snapshot that is shown has been released, nothing
//! later has, and nothing that was pushed is ever dropped.

use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_game::{Game, NetId, Tick, TimedEvent};

use crate::SceneEvent;
use crate::event_queue::{Load, SceneEvents};
use crate::moment::Moment;
use crate::remote::RemoteWorld;
use crate::track::Track;

/// Seconds beyond any honest wait after which a tick is taken to be wrong, and is not waited for.
const GRACE: f64 = 0.5;

/// No delay on the way puts news this many seconds ahead of a snapshot that arrives after it.
const IMPLAUSIBLE: f64 = 60.0;

#[derive_where(Default)]
pub(crate) struct Timeline<G: Game> {
    /// The global state on screen.
    pub(crate) global: G::Global,
    /// Complete snapshots, and whether entities were streaming in.
    snapshots: Queue<bool>,
    /// These two have the size of each encoding.
    globals: Queue<(G::Global, usize)>,
    events: Queue<(G::Event, usize)>,
    appearances: Queue<NetId>,
    removals: Queue<NetId>,
    /// The snapshot on screen.
    shown: Option<Waiting<bool>>,
    /// That of the global states and the events.
    load: Load,
}

type Queue<T> = VecDeque<Waiting<T>>;

#[derive(Clone, Copy)]
struct Waiting<T> {
    tick: Tick,
    arrived: f64,
    what: T,
}

impl<G: Game> Timeline<G> {
    /// Notes that everything up to `tick` has arrived.
    pub(crate) fn push_snapshot(&mut self, tick: Tick, arrived: f64, streaming: bool) {
        let newest = self.snapshots.back_mut().or(self.shown.as_mut());
        match newest {
            Some(newest) if newest.tick > tick => {}
            Some(newest) if newest.tick == tick => newest.what = streaming,
            _ => (self.snapshots).push_back(Waiting::new(tick, arrived, streaming)),
        }
    }

    pub(crate) fn push_global(
        &mut self,
        tick: Tick,
        arrived: f64,
        global: G::Global,
        bytes: usize,
    ) {
        self.load += Load::one(bytes);
        (self.globals).push_back(Waiting::new(tick, arrived, (global, bytes)));
    }

    pub(crate) fn push_appearance(&mut self, tick: Tick, arrived: f64, id: NetId) {
        insert(&mut self.appearances, Waiting::new(tick, arrived, id));
    }

    pub(crate) fn push_removal(&mut self, tick: Tick, arrived: f64, id: NetId) {
        insert(&mut self.removals, Waiting::new(tick, arrived, id));
    }

    pub(crate) fn push_event(&mut self, timed: TimedEvent<G::Event>, arrived: f64, bytes: usize) {
        self.load += Load::one(bytes);
        let what = (timed.event, bytes);
        self.events
            .push_back(Waiting::new(timed.tick, arrived, what));
    }

    pub(crate) fn is_over(&self, cap: Load) -> bool {
        let items = self.appearances.len() + self.snapshots.len() + self.removals.len();
        (self.load + Load { items, bytes: 0 }).exceeds(cap)
    }

    /// Whether a snapshot of `tick` or later is complete, and brings no other global state.
    pub(crate) fn keeps_global_through(&self, tick: Tick) -> bool {
        let complete = self.snapshots.iter().find(|one| one.tick >= tick);
        complete.is_some_and(|it| self.globals.front().is_none_or(|next| next.tick > it.tick))
    }

    pub(crate) fn is_streaming(&self) -> bool {
        self.shown.is_some_and(|shown| shown.what)
    }

    /// Releases what is due at `moment`, or everything if there is none.
    pub(crate) fn release(
        &mut self,
        moment: Option<Moment<'_>>,
        remote: &mut RemoteWorld<G>,
        out: &mut SceneEvents<G>,
    ) {
        remote.forget_removed();
        while let Some(next) = pop_if(&mut self.snapshots, |next| {
            moment.is_none_or(|moment| next.is_ready(&self.appearances, remote, moment))
        }) {
            self.shown = Some(next);
        }
        let shown = self.shown;

        while let Some(next) = pop_if(&mut self.globals, |next| next.is_due(shown, moment)) {
            self.load -= Load::one(next.what.1);
            self.global = next.what.0;
        }
        while let Some(next) = pop_if(&mut self.appearances, |next| next.is_due(shown, moment)) {
            reveal(next.what, remote, out);
        }
        reveal_held_back(moment, remote, out);
        let waiting = moment.filter(|moment| moment.config.events_at_render_time);
        while let Some(next) = pop_if(&mut self.events, |next| next.is_due(shown, waiting)) {
            let (event, bytes) = next.what;
            self.load -= Load::one(bytes);
            out.push_message(SceneEvent::Event(TimedEvent::new(next.tick, event)), bytes);
        }
        while let Some(next) = pop_if(&mut self.removals, |next| next.is_due(shown, moment)) {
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

    /// Whether it belongs to the scene. The wait is measured in snapshots shown and not on the
    /// clock, so that it outlasts an outage.
    fn is_due(&self, shown: Option<Waiting<bool>>, moment: Option<Moment<'_>>) -> bool {
        let Some(moment) = moment else {
            return true;
        };
        shown.is_some_and(|shown| {
            let ahead = self.tick.0.saturating_sub(shown.tick.0) as f64;
            let is_wrong = ahead > IMPLAUSIBLE * f64::from(moment.times.rate.hz());
            ahead == 0.0 || (is_wrong && shown.arrived > self.arrived + GRACE)
        })
    }

    /// Whether this snapshot can be shown: render time is there, and none of its entities is deferred.
    fn is_ready<G: Game>(
        &self,
        appearances: &Queue<NetId>,
        remote: &RemoteWorld<G>,
        moment: Moment<'_>,
    ) -> bool {
        let mut own = appearances.iter().take_while(|one| one.tick <= self.tick);
        self.is_reached(moment, 0.0)
            && own.all(|one| one.is_reached(moment, deferral(one.what, remote, moment)))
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

/// Adds news behind all that is no later, since packets overtake one another.
fn insert<T>(queue: &mut Queue<T>, news: Waiting<T>) {
    let place = queue.partition_point(|one| one.tick <= news.tick);
    queue.insert(place, news);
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

/// Starts drawing an entity, unless it is drawn already or has to wait for a parent.
pub(crate) fn reveal<G: Game>(id: NetId, remote: &mut RemoteWorld<G>, out: &mut SceneEvents<G>) {
    let is_ready = |track: &Track<G>| track.parents(None).all(|it| remote.is_visible(it));
    if remote.get(id).is_none_or(is_ready) {
        show(id, remote, out);
    } else if let Some(track) = remote
        .get_mut(id)
        .filter(|it| !it.visible && !it.is_held_back)
    {
        track.is_held_back = true;
        remote.held_back.push(id);
    }
}

/// Starts drawing the entities whose parents have appeared, or that no longer have one.
fn reveal_held_back<G: Game>(
    moment: Option<Moment<'_>>,
    remote: &mut RemoteWorld<G>,
    out: &mut SceneEvents<G>,
) {
    let mut waiting = std::mem::take(&mut remote.held_back);
    // Each round shows one more generation.
    for _ in 0..G::MAX_ANCESTORS {
        let count = waiting.len();
        waiting.retain(|id| {
            let Some(track) = remote.get(*id).filter(|track| track.is_held_back) else {
                return false;
            };
            let parent = match moment.filter(|moment| moment.config.interpolation) {
                Some(moment) => track.parent_at(moment.times.render),
                None => G::parent(&track.newest().state),
            };
            let waits = parent.is_some_and(|parent| !remote.is_visible(parent));
            if !waits {
                show(*id, remote, out);
            }
            waits
        });
        if waiting.len() == count {
            break;
        }
    }
    remote.held_back = waiting;
}

/// Starts drawing an entity, unless it is drawn already.
pub(crate) fn show<G: Game>(id: NetId, remote: &mut RemoteWorld<G>, out: &mut SceneEvents<G>) {
    if let Some(track) = remote.get_mut(id).filter(|track| !track.visible) {
        (track.visible, track.is_held_back) = (true, false);
        out.notify(SceneEvent::Appeared(id));
    }
}

/// Stops drawing an entity.
pub(crate) fn remove<G: Game>(id: NetId, remote: &mut RemoteWorld<G>, out: &mut SceneEvents<G>) {
    if remote.remove(id) {
        out.notify(SceneEvent::Removed(id));
    }
}
