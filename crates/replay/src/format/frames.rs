//! Frames: what each tick changed, to the bit.
//!
//! The cost follows the entities that a tick touched. Each is coded against its own last state, by
//! the predictors of the delta format.

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_delta::internal::{visit_heap, write_next};
use tickwire_delta::{Baseline, BitReader, BitWriter, Delta, Quantized, View};
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, NetId, Tick};
use tickwire_replica::internal::journal::{Frame, Terms};

use super::field::Field;
use super::{Malformed, require};

/// The most entities in a world that is recorded. It bounds a reader's memory.
pub(crate) const MAX_ENTITIES: usize = 1 << 20;

/// How many entities apart the steps of fetching a baseline are.
const AHEAD: usize = 3;

/// What has become of a slot.
const STATE: u64 = 0;
const END: u64 = 1;
const NEW: u64 = 2;
const GONE: u64 = 3;
const TERMS: u64 = 4;

struct Track<E: Delta> {
    id: NetId,
    terms: Terms,
    state: Baseline<E>,
}

#[derive_where(Default)]
pub(super) struct FrameWriter<G: Game> {
    /// By slot, each with the entity's count of edits.
    tracks: Vec<Option<(u64, Track<G::Entity>)>>,
    global: Option<(u64, Baseline<G::Global>)>,
    entity: Quantized<G::Entity>,
    next_slot: u32,
}

#[derive_where(Default)]
pub(super) struct FrameReader<G: Game> {
    tracks: FxHashMap<u32, Track<G::Entity>>,
    global: Option<Baseline<G::Global>>,
    entity: Baseline<G::Entity>,
}

/// One frame, as it is read.
pub(crate) struct Changes<G: Game> {
    pub(crate) tick: Tick,
    /// It lists every entity.
    pub(crate) is_whole: bool,
    pub(crate) global: Option<G::Global>,
    pub(crate) gone: Vec<NetId>,
    pub(crate) entities: Vec<(NetId, Terms, G::Entity)>,
}

impl<G: Game> FrameWriter<G> {
    /// The first frame is whole.
    pub(super) fn write(&mut self, frame: Frame<'_, G>, out: &mut BitWriter) {
        let is_whole = self.global.is_none();
        self.write_global(frame, out);
        self.next_slot = 0;
        if is_whole {
            (frame.slots()).for_each(|slot| self.write_slot(frame, slot, out));
        } else {
            for (nth, slot) in frame.touched.iter().enumerate() {
                self.prefetch(&frame.touched[nth..]);
                self.write_slot(frame, *slot, out);
            }
        }
        out.write_gamma(END, 0);
    }

    /// A baseline is read once a tick, by when it has left the cache. Each step follows the pointers
    /// that the one before has fetched.
    #[inline]
    fn prefetch(&self, slots: &[u32]) {
        let ahead = |steps: usize| self.tracks.get(*slots.get(steps * AHEAD)? as usize);
        ahead(3).into_iter().for_each(prefetch::whole);
        for depth in [0, 1] {
            if let Some(Some((_, track))) = ahead(2 - depth) {
                visit_heap(&track.state, depth as u32, prefetch::bytes);
            }
        }
    }

    fn write_global(&mut self, frame: Frame<'_, G>, out: &mut BitWriter) {
        let edits = frame.global_edits();
        if self.global.as_ref().is_some_and(|(last, _)| *last == edits) {
            return out.write_bool(false);
        }
        let global = Quantized::new(frame.world.global(), View::Exact);
        let Some((last, baseline)) = &mut self.global else {
            let (_, baseline) = self.global.insert((edits, Baseline::default()));
            return baseline.write(&global, None, out);
        };
        *last = edits;
        out.write_bool(!baseline.matches(&global));
        if !baseline.matches(&global) {
            write_next(baseline, &global, out);
        }
    }

    fn write_slot(&mut self, frame: Frame<'_, G>, slot: u32, out: &mut BitWriter) {
        if self.tracks.len() <= slot as usize {
            self.tracks.resize_with(slot as usize + 1, || None);
        }
        let mut begin = |change, out: &mut BitWriter| {
            out.write_gamma(change, 0);
            out.write_bool(slot == self.next_slot);
            if slot != self.next_slot {
                out.write_signed(i64::from(slot) - i64::from(self.next_slot));
            }
            self.next_slot = slot + 1;
        };
        match (frame.at(slot), &mut self.tracks[slot as usize]) {
            (Some(now), Some((edits, track))) if now.id == track.id => {
                if std::mem::replace(&mut track.terms, now.terms) != now.terms {
                    begin(TERMS, out);
                    now.terms.put(out);
                }
                if std::mem::replace(edits, now.edits) != now.edits {
                    self.entity.set(now.state, View::Exact);
                    if !track.state.matches(&self.entity) {
                        begin(STATE, out);
                        write_next(&mut track.state, &self.entity, out);
                    }
                }
            }
            (Some(now), place) => {
                begin(NEW, out);
                let (id, terms, mut state) = (now.id, now.terms, Baseline::default());
                id.put(out);
                terms.put(out);
                self.entity.set(now.state, View::Exact);
                state.write(&self.entity, None, out);
                *place = Some((now.edits, Track { id, terms, state }));
            }
            (None, place) => place.take().into_iter().for_each(|_| begin(GONE, out)),
        }
    }
}

impl<G: Game> FrameReader<G> {
    /// Whether the next frame is whole.
    pub(super) fn is_fresh(&self) -> bool {
        self.global.is_none()
    }

    pub(super) fn read(
        &mut self,
        tick: Tick,
        input: &mut BitReader<'_>,
    ) -> Result<Changes<G>, Malformed> {
        let mut changes = Changes {
            tick,
            is_whole: self.is_fresh(),
            global: None,
            gone: Vec::new(),
            entities: Vec::with_capacity(self.tracks.len().min(input.remaining_bits())),
        };
        if changes.is_whole || input.read_bool()? {
            let mut global = Baseline::default();
            global.read(View::Exact, self.global.as_ref().map(|it| (it, 1)), input)?;
            changes.global = Some(self.global.insert(global).value());
        }
        let mut next_slot = 0_u32;
        loop {
            let change = input.read_gamma(0)?;
            if change == END {
                return Ok(changes);
            }
            let step = if input.read_bool()? {
                0
            } else {
                input.read_signed()?
            };
            let slot = step.saturating_add(next_slot.into());
            let fits = (0..MAX_ENTITIES as i64).contains(&slot);
            let fits = fits && changes.entities.len() < 2 * MAX_ENTITIES;
            require(fits, "a frame is over the limit of 1,048,576 entities")?;
            self.read_slot(change, slot as u32, input, &mut changes)?;
            next_slot = slot as u32 + 1;
        }
    }

    fn read_slot(
        &mut self,
        change: u64,
        slot: u32,
        input: &mut BitReader<'_>,
        changes: &mut Changes<G>,
    ) -> Result<(), Malformed> {
        if matches!(change, NEW | GONE) {
            changes
                .gone
                .extend(self.tracks.remove(&slot).map(|it| it.id));
        }
        let track = match (change, self.tracks.get_mut(&slot)) {
            (STATE, Some(track)) => {
                self.entity
                    .read(View::Exact, Some((&track.state, 1)), input)?;
                std::mem::swap(&mut track.state, &mut self.entity);
                track
            }
            (TERMS, Some(track)) => {
                track.terms = Terms::get(input)?;
                track
            }
            (NEW, _) => {
                let (id, terms) = (NetId::get(input)?, Terms::get(input)?);
                let mut state = Baseline::default();
                state.read(View::Exact, None, input)?;
                self.tracks
                    .entry(slot)
                    .or_insert(Track { id, terms, state })
            }
            (GONE, _) => return Ok(()),
            _ => {
                return Err(Malformed::Other(
                    "a frame changes an entity that is not there",
                ));
            }
        };
        (changes.entities).push((track.id, track.terms, track.state.value()));
        Ok(())
    }
}
