//! What the network side holds for the game until its next frame.
//!
//! States can be merged, since only the present matters, so a stall of any length holds about one
//! copy of the world. Events, pushes and results cannot be. They are counted from their arrival
//! until the game polls them, on either side of the lock, so that the session can stop reading at the cap.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tickwire_game::internal::Completes;
use tickwire_game::{Game, Tick, Update};
use tickwire_predict::internal::{Load, PressRun};
use tickwire_predict::{InputReport, Scene};
use web_time::Instant;

use crate::{Event, JoinInfo};

/// The updates that are kept apart. During a longer stall the rest are merged.
const MAX_UPDATES: Load = Load {
    items: 256,
    bytes: 4 << 20,
};
const MAX_REPORTS: usize = 64;
const MAX_SPARES: usize = 16;

pub(crate) struct Inbox<G: Game> {
    deliveries: VecDeque<Delivery<G>>,
    updates: Load,
    /// The newest tick of the session's merged updates. Merging dates news anew, so no earlier
    /// snapshot can be complete afterwards.
    merged: Option<Tick>,
    reports: usize,
    events: Load,
    unpolled: Arc<Unpolled>,
    cap: Load,
    spares: Vec<Box<Update<G>>>,
}

pub(crate) enum Delivery<G: Game> {
    Update(Instant, Box<Update<G>>),
    Report(InputReport),
    Dropped(PressRun),
    /// With its arrival.
    Speed(Instant, f64),
    Join(JoinInfo, Box<Scene<G>>),
    /// With the size of its encoding.
    Event(Event<G>, usize),
}

/// The events that the game's side has taken from the inbox and the game has not polled. Only that
/// side writes it, and needs no lock to.
#[derive(Default)]
pub(crate) struct Unpolled {
    items: AtomicUsize,
    bytes: AtomicUsize,
}

impl Unpolled {
    pub(crate) fn set(&self, load: Load) {
        self.items.store(load.items, Ordering::Relaxed);
        self.bytes.store(load.bytes, Ordering::Relaxed);
    }

    fn get(&self) -> Load {
        Load {
            items: self.items.load(Ordering::Relaxed),
            bytes: self.bytes.load(Ordering::Relaxed),
        }
    }
}

impl<G: Game> Inbox<G> {
    pub(crate) fn new(cap: Load, unpolled: Arc<Unpolled>) -> Self {
        Self {
            deliveries: VecDeque::new(),
            updates: Load::default(),
            merged: None,
            reports: 0,
            events: Load::default(),
            unpolled,
            cap,
            spares: Vec::new(),
        }
    }

    /// An update to decode into, with the buffers of an earlier one if there is any.
    pub(crate) fn spare(&mut self) -> Box<Update<G>> {
        self.spares.pop().unwrap_or_default()
    }

    pub(crate) fn recycle(&mut self, mut update: Box<Update<G>>) {
        if self.spares.len() < MAX_SPARES {
            update.clear();
            self.spares.push(update);
        }
    }

    /// Adds what a message of `len` bytes held.
    pub(crate) fn push_update(&mut self, arrived: Instant, mut update: Box<Update<G>>, len: usize) {
        self.events.items += update.events.len();
        // The lane sends events in messages of their own. Those in a classic snapshot are small
        // records of a fixed size, which their number bounds.
        if update.snapshot.is_none() && !update.events.is_empty() {
            self.events.bytes += len;
        }
        if update.complete() < self.merged {
            update.completes = Completes::Snapshot(None);
        }
        if (self.updates + Load::one(len)).exceeds(MAX_UPDATES)
            && let Some((at, newest)) = self.newest_update()
        {
            *at = arrived;
            absorb(newest, &mut update);
            self.merged = newest.global_tick;
            return self.recycle(update);
        }
        self.updates += Load::one(len);
        self.deliveries.push_back(Delivery::Update(arrived, update));
    }

    /// Says whether there was room. A report is about the clock as it was, so those of a long stall
    /// are of no use.
    pub(crate) fn push_report(&mut self, report: InputReport) -> bool {
        let has_room = self.reports < MAX_REPORTS;
        if has_room {
            self.reports += 1;
            self.deliveries.push_back(Delivery::Report(report));
        }
        has_room
    }

    /// Adds something for the scene that may not be lost, and so counts as an event until the next frame.
    pub(crate) fn push_notice(&mut self, notice: Delivery<G>) {
        self.events += Load::one(0);
        self.deliveries.push_back(notice);
    }

    pub(crate) fn push_join(&mut self, info: JoinInfo, scene: Scene<G>) {
        self.merged = None;
        self.deliveries
            .push_back(Delivery::Join(info, Box::new(scene)));
    }

    /// Adds an event of the client's own making.
    pub(crate) fn push_event(&mut self, event: Event<G>) {
        self.push_message(event, 0);
    }

    /// Adds an event that holds what a message of `len` bytes did.
    pub(crate) fn push_message(&mut self, event: Event<G>, len: usize) {
        self.events += Load::one(len);
        self.deliveries.push_back(Delivery::Event(event, len));
    }

    pub(crate) fn is_full(&self) -> bool {
        self.backlog().exceeds(self.cap)
    }

    /// Whether a message that may be lost should be, so that it never costs the session.
    pub(crate) fn is_half_full(&self) -> bool {
        let backlog = self.backlog();
        (backlog + backlog).exceeds(self.cap)
    }

    /// Trades everything that waits for `empty`, whose buffer is used next.
    pub(crate) fn exchange(&mut self, empty: &mut VecDeque<Delivery<G>>) {
        std::mem::swap(&mut self.deliveries, empty);
        self.unpolled.set(self.backlog());
        (self.updates, self.reports, self.events) = Default::default();
    }

    fn backlog(&self) -> Load {
        self.events + self.unpolled.get()
    }

    fn newest_update(&mut self) -> Option<(&mut Instant, &mut Update<G>)> {
        let of_this_session = |delivery: &&mut Delivery<G>| !matches!(delivery, Delivery::Join(..));
        let newest_first = self.deliveries.iter_mut().rev();
        newest_first
            .take_while(of_this_session)
            .find_map(|delivery| match delivery {
                Delivery::Update(arrived, update) => Some((arrived, &mut **update)),
                _ => None,
            })
    }
}

/// Makes `older` say what both updates say. Its size follows the world's, not the time passed.
fn absorb<G: Game>(older: &mut Update<G>, newer: &mut Update<G>) {
    // The starts and ends in `newer` are left out, as nobody is drawing what they would fill in.
    if newer.snapshot >= older.snapshot {
        older.spawns_pending = newer.spawns_pending;
    }
    let complete = older.complete().max(newer.complete());
    if newer.complete().is_some() {
        older.streaming = newer.streaming;
    }
    older.snapshot = older.snapshot.max(newer.snapshot);
    older.global_tick = (older.global_tick.max(newer.global_tick)).max(older.snapshot);
    let is_newest = |tick: &Tick| Some(*tick) >= older.global_tick;
    older.completes = Completes::Snapshot(complete.filter(is_newest));
    older.input_ack = newer.input_ack.or(older.input_ack);
    older.global = newer.global.take().or(older.global.take());
    older.events.append(&mut newer.events);
    if newer.set.tick.is_some() {
        std::mem::swap(&mut older.set, &mut newer.set);
    }

    if !newer.removed.is_empty() {
        let gone: HashSet<_> = newer.removed.iter().map(|removal| removal.id).collect();
        older.entities.retain(|entity| !gone.contains(&entity.id));
        // After an index's first removal, the game has not been told of any holder of it.
        let mut vacated: HashSet<_> = older.removed.iter().map(|one| one.id.index()).collect();
        let first_removals = newer.removed.drain(..);
        older
            .removed
            .extend(first_removals.filter(|removal| vacated.insert(removal.id.index())));
    }

    let listed = older.entities.iter().enumerate();
    let indexes: HashMap<_, _> = listed.map(|(index, entity)| (entity.id, index)).collect();
    for entity in newer.entities.drain(..) {
        match indexes.get(&entity.id) {
            Some(&index) => older.entities[index] = entity,
            None => older.entities.push(entity),
        }
    }
}

#[cfg(test)]
mod tests {
    use tickwire_game::{EntityUpdate, NetId, Removal, Tick, TimedEvent};

    use super::*;
    use crate::test_game::Counters;

    #[test]
    fn a_long_stall_under_churn_keeps_the_present_and_every_event_in_bounded_room() {
        let (mut inbox, now) = (
            Inbox::<Counters>::new(Load::CAP, Arc::default()),
            Instant::now(),
        );
        let steady = NetId::new(0, 0);
        for n in 1..=5000u32 {
            let tick = Tick(n.into());
            let mut update = inbox.spare();
            update
                .removed
                .push(Removal::new(NetId::new(1, n - 1), tick));
            update
                .entities
                .push(EntityUpdate::new(steady, tick, tick.0));
            update
                .entities
                .push(EntityUpdate::new(NetId::new(1, n), tick, 0));
            update.events.push(TimedEvent::new(tick, tick.0));
            inbox.push_update(now, update, 100);
        }

        let mut deliveries = VecDeque::new();
        inbox.exchange(&mut deliveries);
        assert_eq!(deliveries.len(), MAX_UPDATES.items);
        let (mut world, mut events) = (HashMap::new(), Vec::new());
        for delivery in deliveries {
            let Delivery::Update(_, update) = delivery else {
                unreachable!()
            };
            assert_eq!((update.removed.len(), update.entities.len()), (1, 2));
            world.remove(&update.removed[0].id);
            world.extend(update.entities.iter().map(|one| (one.id, one.state)));
            events.extend(update.events.iter().map(|one| one.event));
        }
        assert_eq!(world, [(steady, 5000), (NetId::new(1, 5000), 0)].into());
        assert_eq!(events, (1..=5000).collect::<Vec<_>>());
    }

    #[test]
    fn large_states_are_merged_sooner() {
        let mut inbox = Inbox::<Counters>::new(Load::CAP, Arc::default());
        for _ in 0..100 {
            inbox.push_update(Instant::now(), Box::default(), 1 << 20);
        }
        assert_eq!(inbox.deliveries.len(), 4);
    }
}
