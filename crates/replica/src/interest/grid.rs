//! A spatial hash that is kept from capture to capture, so that only what moves costs anything.
//!
//! Each room has a layer for each distance from which its entities can be seen, with cells about
//! that wide. A cell packs its points four to a cache line, and knows when it last changed.

use rustc_hash::FxHashMap;

use super::space::{Bounds, LANES, Lanes, Metric, mask};
use super::visibility::Reach;
use crate::Room;

/// How many blocks have their results in one `u32`.
const RUN: usize = u32::BITS as usize / LANES;

/// Finds the points near a box. It has no bounds.
#[derive(Debug)]
pub(super) struct Grid {
    metric: Metric,
    /// How far a typical eye sees.
    pub(super) sight: f32,
    rooms: FxHashMap<Room, Vec<Layer>>,
    cells: Vec<Cell>,
    /// The empty cells, which keep their memory for the next use.
    free: Vec<u32>,
}

/// What the entities of one layer have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Kind {
    /// None of them is seen from further.
    pub(super) reach: Reach,
    /// Everyone sees each of them from just that far, so there is no rule to consult.
    pub(super) plain: bool,
}

/// Where a point is kept.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    cell: u32,
    nth: u32,
}

type Coordinates = [u32; 3];

#[derive(Debug)]
struct Layer {
    kind: Kind,
    /// Cells in a unit of length.
    scale: f64,
    cells: FxHashMap<Coordinates, u32>,
    /// Every cell lies between these. They spare a flat world the search above and below it.
    extent: [Coordinates; 2],
    /// The cells that have gone since `extent` was tight.
    emptied: usize,
}

#[derive(Debug)]
pub(super) struct Cell {
    blocks: Vec<Block>,
    len: u32,
    coordinates: Coordinates,
    /// The last capture at which a point came, went or moved.
    pub(super) changed: u64,
    scale: f64,
    room: Room,
    kind: Kind,
}

#[derive(Clone, Debug, Default)]
#[repr(align(64))]
struct Block {
    points: Lanes,
    slots: [u32; LANES],
}

impl Grid {
    pub(super) fn new(metric: Metric, sight: f32) -> Self {
        Self {
            metric,
            sight,
            rooms: FxHashMap::default(),
            cells: Vec::new(),
            free: Vec::new(),
        }
    }

    /// Whether a new grid would take far less memory.
    pub(super) fn is_sparse(&self) -> bool {
        self.free.len() > 64 + self.cells.len() / 4 * 3
    }

    pub(super) fn insert(
        &mut self,
        (room, kind): (Room, Kind),
        slot: u32,
        point: [f32; 3],
        now: u64,
    ) -> Place {
        let layers = self.rooms.entry(room).or_default();
        let nth = layers.iter().position(|layer| layer.kind == kind);
        let nth = nth.unwrap_or_else(|| {
            let width = span(self.metric, kind.reach.radius(self.sight));
            layers.push(Layer::new(kind, 1.0 / width));
            layers.len() - 1
        });
        let layer = &mut layers[nth];
        let coordinates = locate(point, layer.scale);
        let index = *layer.cells.entry(coordinates).or_insert_with(|| {
            layer.extent = extend(layer.extent, &coordinates);
            let mut cell = Cell {
                blocks: Vec::new(),
                len: 0,
                coordinates,
                changed: now,
                scale: layer.scale,
                room,
                kind,
            };
            let Some(index) = self.free.pop() else {
                self.cells.push(cell);
                return self.cells.len() as u32 - 1;
            };
            cell.blocks = std::mem::take(&mut self.cells[index as usize].blocks);
            self.cells[index as usize] = cell;
            index
        });
        let cell = &mut self.cells[index as usize];
        let nth = cell.len;
        cell.resize(nth + 1, now);
        cell.set(nth, slot, point);
        Place { cell: index, nth }
    }

    /// Moves a point within its cell, or else changes nothing and says what its layer is.
    #[inline]
    pub(super) fn shift(
        &mut self,
        place: Place,
        point: [f32; 3],
        now: u64,
    ) -> Result<(), (Room, Kind)> {
        let cell = &mut self.cells[place.cell as usize];
        let [x, y, z] = locate(point, cell.scale);
        if x != cell.coordinates[0] || y != cell.coordinates[1] || z != cell.coordinates[2] {
            return Err((cell.room, cell.kind));
        }
        let nth = place.nth as usize;
        cell.blocks[nth / LANES].points.set(nth % LANES, point);
        cell.changed = now;
        Ok(())
    }

    /// Removes a point, and returns the slot of the one that takes its place, if any.
    pub(super) fn remove(&mut self, place: Place, now: u64) -> Option<u32> {
        let cell = &mut self.cells[place.cell as usize];
        let last = cell.len - 1;
        let (block, lane) = (&cell.blocks[last as usize / LANES], last as usize % LANES);
        let (slot, point) = (block.slots[lane], block.points.get(lane));
        cell.set(place.nth, slot, point);
        cell.resize(last, now);
        if last == 0
            && let Some(layers) = self.rooms.get_mut(&cell.room)
        {
            self.free.push(place.cell);
            layers.retain_mut(|layer| layer.kind != cell.kind || layer.vacate(cell.coordinates));
            if layers.is_empty() {
                self.rooms.remove(&cell.room);
            }
        }
        (place.nth != last).then_some(slot)
    }

    /// Visits every cell that may hold something that can be seen from within `bounds`.
    #[inline]
    pub(super) fn near(&self, bounds: &Bounds, mut visit: impl FnMut(&Cell, Kind)) {
        for layer in self.rooms.get(&bounds.room).into_iter().flatten() {
            let span = span(self.metric, layer.kind.reach.radius(bounds.sight));
            let along = |axis: usize| {
                let first = index(f64::from(bounds.min[axis]) - span, layer.scale);
                let last = index(f64::from(bounds.max[axis]) + span, layer.scale);
                let (first, last) = (
                    first.max(layer.extent[0][axis]),
                    last.min(layer.extent[1][axis]),
                );
                u64::from(first)..u64::from(last) + 1
            };
            let ranges = [along(0), along(1), along(2)];
            let count = ranges.iter().fold(1_u64, |count, range| {
                count.saturating_mul(range.end.saturating_sub(range.start))
            });
            let mut visit = |index: &u32| visit(&self.cells[*index as usize], layer.kind);
            if count > layer.cells.len() as u64 {
                let is_within =
                    |at: &Coordinates| (0..3).all(|n| ranges[n].contains(&u64::from(at[n])));
                let within = layer.cells.iter().filter(|(at, _)| is_within(at));
                within.for_each(|(_, index)| visit(index));
            } else if count > 0 {
                for z in ranges[2].clone() {
                    for y in ranges[1].clone() {
                        for x in ranges[0].clone() {
                            if let Some(index) = layer.cells.get(&[x as u32, y as u32, z as u32]) {
                                visit(index);
                            }
                        }
                    }
                }
            }
        }
    }
}

impl Layer {
    const NOWHERE: [Coordinates; 2] = [[u32::MAX; 3], [0; 3]];

    fn new(kind: Kind, scale: f64) -> Self {
        Self {
            kind,
            scale,
            cells: FxHashMap::default(),
            extent: Self::NOWHERE,
            emptied: 0,
        }
    }

    /// Drops a cell, and says whether any is left.
    fn vacate(&mut self, coordinates: Coordinates) -> bool {
        self.cells.remove(&coordinates);
        self.emptied += 1;
        if self.emptied > self.cells.len() {
            self.cells.shrink_to(64 + self.cells.len() * 4);
            self.extent = self.cells.keys().fold(Self::NOWHERE, extend);
            self.emptied = 0;
        }
        !self.cells.is_empty()
    }
}

impl Cell {
    /// Visits the points within the second of the squared `limits` of `bounds`, and says of each
    /// whether it is within the first.
    #[inline]
    pub(super) fn scan(
        &self,
        bounds: &Bounds,
        limits: [f32; 2],
        mut visit: impl FnMut(u32, [f32; 3], bool),
    ) {
        let mut left = self.len;
        for run in self.blocks.chunks(RUN) {
            let [inner, mut outer] = test(run, bounds, limits);
            let count = left.min(u32::BITS);
            outer &= u32::MAX >> (u32::BITS - count);
            left -= count;
            while outer != 0 {
                let nth = outer.trailing_zeros() as usize;
                let (block, lane) = (&run[nth / LANES], nth % LANES);
                visit(
                    block.slots[lane],
                    block.points.get(lane),
                    inner >> nth & 1 == 1,
                );
                outer &= outer - 1;
            }
        }
    }

    fn set(&mut self, nth: u32, slot: u32, point: [f32; 3]) {
        let (block, lane) = (&mut self.blocks[nth as usize / LANES], nth as usize % LANES);
        block.slots[lane] = slot;
        block.points.set(lane, point);
    }

    fn resize(&mut self, len: u32, now: u64) {
        let blocks = (len as usize).div_ceil(LANES);
        if self.blocks.capacity() == 0 {
            self.blocks.reserve_exact(1);
        }
        self.blocks.resize_with(blocks, Block::default);
        if self.blocks.capacity() > 16 + blocks * 4 {
            self.blocks.shrink_to(blocks * 2);
        }
        (self.len, self.changed) = (len, now);
    }
}

/// For each limit, a bit for each point that is within it. Out of line, it is sure to be vectorized.
#[inline(never)]
fn test(run: &[Block], bounds: &Bounds, limits: [f32; 2]) -> [u32; 2] {
    let (mut inner, mut outer, mut bits) = ([0; LANES], [0; LANES], [1, 2, 4, 8]);
    for block in run {
        for lane in 0..LANES {
            let squared = bounds.squared(block.points.get(lane));
            inner[lane] |= bits[lane] & mask(squared <= limits[0]);
            outer[lane] |= bits[lane] & mask(squared <= limits[1]);
            bits[lane] <<= LANES;
        }
    }
    [inner, outer].map(|[a, b, c, d]| a | b | c | d)
}

/// How far a search for `radius` has to go: over the margin, and a little more, because the exact
/// test rounds in single precision.
fn span(metric: Metric, radius: f32) -> f64 {
    (f64::from(radius) * f64::from(metric.stretch) * 1.0001).max(1e-6)
}

/// The origin is in the middle of a cell, so that a world that is nearly flat is one cell high.
#[inline]
fn index(at: f64, scale: f64) -> u32 {
    (at * scale + (f64::from(1_u32 << 31) + 0.5)) as u32
}

#[inline]
fn locate([x, y, z]: [f32; 3], scale: f64) -> Coordinates {
    [
        index(x.into(), scale),
        index(y.into(), scale),
        index(z.into(), scale),
    ]
}

fn extend([min, max]: [Coordinates; 2], at: &Coordinates) -> [Coordinates; 2] {
    [
        [0, 1, 2].map(|axis| min[axis].min(at[axis])),
        [0, 1, 2].map(|axis| max[axis].max(at[axis])),
    ]
}
