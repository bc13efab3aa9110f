//! A uniform grid for neighbour queries.
//!
//! A cell is as wide as the longest query, so all that is in reach lies in the 3 x 3 x 3 cells
//! around the query. Points are kept in one list, sorted by cell, and a run of cells along the last
//! axis is found by one binary search.

/// Finds the points near a position. It has no bounds, and is rebuilt without allocating.
#[derive(Debug, Default)]
pub(super) struct Grid {
    reach: f64,
    points: Vec<Point>,
}

#[derive(Debug)]
struct Point {
    cell: [i32; 3],
    slot: u32,
    position: [f32; 3],
}

impl Grid {
    /// A grid that answers for distances up to `reach`.
    pub(super) fn new(reach: f32) -> Self {
        Self {
            // Slightly more, because the exact test rounds in single precision.
            reach: (f64::from(reach) * 1.0001).max(1e-6),
            points: Vec::new(),
        }
    }

    pub(super) fn clear(&mut self) {
        self.points.clear();
    }

    /// Adds a point, which can be found after [`Self::sort`].
    pub(super) fn insert(&mut self, slot: u32, position: [f32; 3]) {
        self.points.push(Point {
            cell: self.cell(position),
            slot,
            position,
        });
    }

    pub(super) fn sort(&mut self) {
        self.points.sort_unstable_by_key(|p| (p.cell, p.slot));
    }

    /// Visits at least every point within reach. With `planar`, the last axis does not count.
    pub(super) fn near(&self, eye: [f32; 3], planar: bool, mut visit: impl FnMut(u32, [f32; 3])) {
        let around = |cell: i32| (cell.saturating_sub(1), cell.saturating_add(1));
        let [(x0, x1), (y0, y1), (z0, z1)] = self.cell(eye).map(around);
        let mut scan = |first: [i32; 3], last: [i32; 3]| {
            let start = self.points.partition_point(|point| point.cell < first);
            for point in self.points[start..].iter().take_while(|p| p.cell <= last) {
                visit(point.slot, point.position);
            }
        };
        for x in x0..=x1 {
            if planar {
                scan([x, y0, i32::MIN], [x, y1, i32::MAX]);
            } else {
                (y0..=y1).for_each(|y| scan([x, y, z0], [x, y, z1]));
            }
        }
    }

    fn cell(&self, position: [f32; 3]) -> [i32; 3] {
        position.map(|axis| (f64::from(axis) / self.reach).floor() as i32)
    }
}
