//! The entities that see for one side.
//!
//! Neighbours see mostly the same, so they are gathered into clusters, and the grid is searched once
//! for each cluster. A cluster is a run in a list that is sorted by position only now and then.

use std::ops::Range;

use super::space::{Bounds, LANES, Lanes, Metric, Nearness, mask};
use super::visibility::Reach;
use crate::Room;

/// The most lookouts in a cluster.
const MAX_CLUSTER: usize = 32;
/// How wide a cluster may be, in radii.
const MAX_WIDTH: f32 = 1.5;

#[derive(Debug, Default)]
pub(super) struct Lookouts {
    /// It may list entities that have since stopped being lookouts of this side.
    pub(super) slots: Vec<u32>,
    /// The last capture at which one of them came, went or moved.
    pub(super) changed: u64,
    pub(super) clusters: Vec<Cluster>,
    /// The rooms that they are in, sorted.
    pub(super) rooms: Vec<Room>,
    /// The sum of the bits of their radii, which grow as the logarithm does.
    pub(super) radius_bits: u64,
    blocks: Vec<Block>,
    /// How many clusters the last sorting left.
    sorted_into: usize,
}

#[derive(Debug)]
pub(super) struct Cluster {
    pub(super) bounds: Bounds,
    blocks: Range<usize>,
    len: usize,
}

/// Lanes that are not in use repeat the first.
#[derive(Debug)]
struct Block {
    points: Lanes,
    sights: [f32; LANES],
}

impl Lookouts {
    /// Takes up where they are now. `find` gives a slot's eye, if it is still one of them.
    pub(super) fn regroup(&mut self, find: impl Fn(u32) -> Option<Bounds>) {
        self.gather(&find);
        if self.clusters.len() > 1 + self.sorted_into + self.sorted_into / 4 {
            (self.slots).sort_by_cached_key(|slot| find(*slot).map(|eye| order(&eye)));
            self.gather(&find);
            self.sorted_into = self.clusters.len();
        }
        self.sorted_into = self.sorted_into.min(self.clusters.len());
        self.rooms.clear();
        (self.rooms).extend(self.clusters.iter().map(|cluster| cluster.bounds.room));
        self.rooms.dedup();
        self.rooms.sort_unstable();
        self.rooms.dedup();
        if self.slots.capacity() > 64 + self.slots.len() * 4 {
            self.slots.shrink_to_fit();
            self.blocks.shrink_to_fit();
            self.clusters.shrink_to_fit();
            self.rooms.shrink_to_fit();
        }
    }

    fn gather(&mut self, find: &impl Fn(u32) -> Option<Bounds>) {
        self.clusters.clear();
        self.blocks.clear();
        self.radius_bits = 0;
        self.slots.retain(|slot| {
            let Some(eye) = find(*slot) else {
                return false;
            };
            self.radius_bits += u64::from(eye.sight.to_bits());
            let next = self.blocks.len();
            let lane = match self.clusters.last_mut().and_then(|last| last.admit(&eye)) {
                Some(nth) => nth % LANES,
                None => {
                    self.clusters.push(Cluster {
                        bounds: eye,
                        blocks: next..next + 1,
                        len: 1,
                    });
                    0
                }
            };
            if lane == 0 {
                self.blocks.push(Block {
                    points: Lanes(eye.min.map(|axis| [axis; LANES])),
                    sights: [eye.sight; LANES],
                });
            } else {
                let block = &mut self.blocks[next - 1];
                block.points.set(lane, eye.min);
                block.sights[lane] = eye.sight;
            }
            true
        });
    }

    pub(super) fn look_into(&self, room: Room) -> bool {
        self.rooms.binary_search(&room).is_ok()
    }

    /// How near a point is to any of them.
    pub(super) fn nearness(
        &self,
        metric: Metric,
        room: Room,
        point: [f32; 3],
        reach: Reach,
    ) -> Nearness {
        let mut nearest = Nearness::OUT;
        for cluster in self.clusters.iter().filter(|it| it.bounds.room == room) {
            let (bounds, radius) = (&cluster.bounds, reach.radius(cluster.bounds.sight));
            if metric.nearness(bounds.squared(point), radius) > nearest {
                nearest |= self.nearness_to(cluster, metric, point, reach);
            }
        }
        nearest
    }

    /// How near a point is to any in one cluster. Out of line, it is sure to be vectorized.
    #[inline(never)]
    pub(super) fn nearness_to(
        &self,
        cluster: &Cluster,
        metric: Metric,
        [x, y, z]: [f32; 3],
        reach: Reach,
    ) -> Nearness {
        let mut found = [0; LANES];
        for block in &self.blocks[cluster.blocks.clone()] {
            for (lane, found) in found.iter_mut().enumerate() {
                let eye = block.points.get(lane);
                let (x, y, z) = (x - eye[0], y - eye[1], z - eye[2]);
                let squared = x * x + y * y + z * z;
                let [inner, outer] = metric.limits(reach.radius(block.sights[lane]));
                *found |= (mask(squared <= inner) & 2) | (mask(squared <= outer) & 1);
            }
        }
        let found = found[0] | found[1] | found[2] | found[3];
        Nearness::new(found & 2 != 0, found != 0)
    }
}

impl Cluster {
    pub(super) fn is_single(&self) -> bool {
        self.len == 1
    }

    /// Takes in an eye if it is like the others and close to them, and says which of them it is.
    #[inline]
    fn admit(&mut self, eye: &Bounds) -> Option<usize> {
        let both = self.bounds.with(eye);
        let keenest = both.sight;
        let fits = (0..3).all(|axis| both.max[axis] - both.min[axis] <= keenest * MAX_WIDTH);
        let is_alike = eye.sight * 2.0 >= keenest && self.bounds.sight * 2.0 >= keenest;
        (fits && is_alike && eye.room == both.room && self.len < MAX_CLUSTER).then(|| {
            (self.bounds, self.len) = (both, self.len + 1);
            self.blocks.end = self.blocks.start + self.len.div_ceil(LANES);
            self.len - 1
        })
    }
}

/// Sorts by room, by the power of two of the radius, and then by a cell of about that width.
fn order(eye: &Bounds) -> (Room, u32, [i32; 3]) {
    const EXPONENT: u32 = 0xff << 23;
    let octave = eye.sight.to_bits() & EXPONENT;
    let cell = |at: f32| (at / f32::from_bits(octave)).round() as i32;
    (eye.room, octave, eye.min.map(cell))
}
