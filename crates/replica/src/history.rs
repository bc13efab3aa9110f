//! The exact states of the last ticks, for lag compensation.
//!
//! Each tick ends by freezing one [`Frame`]. The history has one copy of each entity as of the
//! newest frame, and a frame holds what its tick replaced, as an undo log does. So an entity at
//! rest costs no time, and a frame is dropped without looking at the entities in it.

use std::collections::VecDeque;
use std::mem;
use std::ops::RangeInclusive;

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_delta::{Delta, View};
use tickwire_game::internal::motion::Sample;
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, NetId, Tick};

use crate::slots::{Slots, Trim};
use crate::world::{Entities, Record};

pub(crate) struct History<G: Game> {
    /// How many ticks it reaches back.
    span: u64,
    newest: Option<Tick>,
    /// Oldest first, one for each tick of the window but the first.
    frames: VecDeque<Frame<G::Entity>>,
    living: Slots<Trail<G::Entity>>,
    places: FxHashMap<NetId, Place>,
}

/// What one tick replaced.
#[derive_where(Default)]
struct Frame<E> {
    changes: Vec<Change>,
    /// The states that the game has not packed.
    states: Vec<E>,
    words: Vec<u32>,
    departed: Vec<Trail<E>>,
}

/// An entity's last state, from which its changes lead back.
struct Trail<E> {
    id: NetId,
    born: Tick,
    edits: u64,
    teleports: u8,
    last_change: Link,
    state: E,
}

/// What an entity was before a tick.
struct Change {
    /// The ticks since its previous change, or more than any window has, and where that is in its frame.
    age: u16,
    previous: u32,
    /// Where it is in `words` or in `states`.
    start: u32,
    /// How many words it is packed into.
    len: Option<u8>,
    teleports: u8,
}

/// An item of one frame.
#[derive(Clone, Copy)]
struct Link {
    tick: Tick,
    index: u32,
}

#[derive(Clone, Copy)]
enum Place {
    Living(u32),
    Departed(Link),
}

impl<G: Game> History<G> {
    pub(crate) fn new(span: u64) -> Self {
        Self {
            span: span.min(u16::MAX.into()),
            newest: None,
            frames: VecDeque::new(),
            living: Slots::default(),
            places: FxHashMap::default(),
        }
    }

    /// The ticks that are on record.
    pub(crate) fn window(&self) -> Option<RangeInclusive<Tick>> {
        (self.newest).map(|newest| newest - self.frames.len() as u64..=newest)
    }

    /// Freezes the frame of `tick`, which follows the last one.
    pub(crate) fn record(&mut self, tick: Tick, entities: &Entities<G>) {
        let mut frame = self.recycle();
        for &slot in entities.touched() {
            let record = entities.at(slot);
            match (self.living.get_mut(slot), record) {
                (Some(trail), Some(record)) if trail.id == record.id => {
                    frame.note_change(tick, trail, record);
                }
                _ => self.replace(slot, record, tick, &mut frame),
            }
        }
        frame.fit();
        if self.newest.replace(tick).is_some() {
            self.frames.push_back(frame);
        }
        self.living.trim();
        self.places.trim();
    }

    /// An entity at the end of a tick in the window. `None` if it did not exist then.
    pub(crate) fn sample(&self, id: NetId, tick: Tick) -> Option<Sample<G::Entity>> {
        self.window().filter(|window| window.contains(&tick))?;
        let trail = match *self.places.get(&id)? {
            Place::Living(slot) => self.living.get(slot)?,
            Place::Departed(end) if end.tick <= tick => return None,
            Place::Departed(end) => &self.frame(end.tick)?.departed[end.index as usize],
        };
        if tick < trail.born {
            return None;
        }
        // A whole state is copied only once it is known to be needed.
        let (mut whole, mut unpacked) = (&trail.state, None);
        let (mut link, mut teleports) = (trail.last_change, trail.teleports);
        while link.tick > tick {
            let frame = self.frame(link.tick)?;
            let change = &frame.changes[link.index as usize];
            let start = change.start as usize;
            match change.len {
                Some(len) => {
                    let state = unpacked.get_or_insert_with(|| whole.clone());
                    G::unpack_past(state, &frame.words[start..][..len.into()]);
                }
                None => (whole, unpacked) = (&frame.states[start], None),
            }
            teleports = change.teleports;
            (link.tick, link.index) = (link.tick - u64::from(change.age), change.previous);
        }
        Some(Sample {
            tick,
            state: unpacked.unwrap_or_else(|| whole.clone()),
            teleports,
        })
    }

    pub(crate) fn prefetch(&self, is_deep: bool) {
        self.living.prefetch(is_deep);
        match self.frames.front() {
            Some(oldest) if is_deep => {
                prefetch::first(&oldest.changes);
                prefetch::first(&oldest.states);
                prefetch::first(&oldest.words);
            }
            Some(oldest) => prefetch::whole(oldest),
            None => {}
        }
    }

    fn frame(&self, tick: Tick) -> Option<&Frame<G::Entity>> {
        let age = self.newest?.0.checked_sub(tick.0)?;
        self.frames.iter().nth_back(age as usize)
    }

    /// An empty frame, which is the oldest one once the window is full.
    fn recycle(&mut self) -> Frame<G::Entity> {
        let is_full = self.frames.len() as u64 >= self.span;
        let oldest = is_full.then(|| self.frames.pop_front()).flatten();
        let mut frame = oldest.unwrap_or_default();
        for trail in frame.departed.drain(..) {
            self.places.remove(&trail.id);
        }
        frame.changes.clear();
        frame.states.clear();
        frame.words.clear();
        frame
    }

    /// Notes that a slot has another occupant, or none.
    fn replace(
        &mut self,
        slot: u32,
        record: Option<&Record<G>>,
        tick: Tick,
        frame: &mut Frame<G::Entity>,
    ) {
        if let Some(trail) = self.living.remove(slot) {
            let index = frame.departed.len() as u32;
            (self.places).insert(trail.id, Place::Departed(Link { tick, index }));
            frame.departed.push(trail);
        }
        if let Some(record) = record {
            self.places.insert(record.id, Place::Living(slot));
            self.living.get_or_insert_with(slot, || Trail {
                id: record.id,
                born: tick,
                edits: record.edits,
                teleports: record.teleports,
                // No look-up goes back beyond a birth, so this is never followed.
                last_change: Link { tick, index: 0 },
                state: record.state.clone(),
            });
        }
    }
}

impl<E: Delta> Frame<E> {
    #[inline]
    fn note_change<G: Game<Entity = E>>(
        &mut self,
        tick: Tick,
        trail: &mut Trail<E>,
        record: &Record<G>,
    ) {
        if mem::replace(&mut trail.edits, record.edits) == record.edits {
            return;
        }
        let start = self.words.len();
        let is_packed = G::pack_past(&record.state, &trail.state, &mut self.words);
        let len = (u8::try_from(self.words.len() - start).ok()).filter(|_| is_packed);
        let is_same = match len {
            Some(len) => len == 0,
            None => {
                self.words.truncate(start);
                !is_packed && trail.state.same_as(&record.state, View::Exact)
            }
        };
        if is_same && trail.teleports == record.teleports {
            return;
        }
        let len = len.filter(|_| !is_same);
        let index = self.changes.len() as u32;
        let previous = mem::replace(&mut trail.last_change, Link { tick, index });
        self.changes.push(Change {
            age: u16::try_from(tick.0 - previous.tick.0).unwrap_or(u16::MAX),
            previous: previous.index,
            start: len.map_or(self.states.len(), |_| start) as u32,
            len,
            teleports: mem::replace(&mut trail.teleports, record.teleports),
        });
        if len.is_none() {
            return self
                .states
                .push(mem::replace(&mut trail.state, record.state.clone()));
        }
        debug_assert!(
            unpacks_to::<G>(&record.state, &self.words[start..], &trail.state),
            "`Game::unpack_past` does not restore what `Game::pack_past` was given"
        );
        trail.state.clone_from(&record.state);
    }

    /// There is a frame for every tick, so each has little room to spare.
    fn fit(&mut self) {
        fn fit<T>(items: &mut Vec<T>) {
            let len = items.len();
            if items.capacity() > len + len / 4 + 8 {
                items.shrink_to(len + len / 8);
            }
        }
        fit(&mut self.changes);
        fit(&mut self.states);
        fit(&mut self.words);
        fit(&mut self.departed);
    }
}

fn unpacks_to<G: Game>(present: &G::Entity, words: &[u32], past: &G::Entity) -> bool {
    let mut state = present.clone();
    G::unpack_past(&mut state, words);
    // Where a state breaks a length limit, it differs even from itself.
    state.same_as(past, View::Exact) || !past.same_as(past, View::Exact)
}
