//! A heightfield, read by bilinear interpolation.

use super::MapError;
use crate::hash::DataHash;
use crate::vector::{finite_positive, lerp};

/// Ground heights on a square grid. Outside the grid the ground is at 0, so a raised border is a
/// cliff.
#[derive(Clone, Debug, PartialEq)]
pub struct Terrain {
    origin: [f32; 2],
    cell: f32,
    columns: usize,
    rows: usize,
    heights: Vec<f32>,
}

impl Terrain {
    /// The most heights that a grid may have.
    pub const MAX_SAMPLES: usize = 1025 * 1025;

    /// A grid whose first sample is at `origin`. `heights` runs along x, then row by row along y.
    ///
    /// # Errors
    ///
    /// If the grid is under 2 by 2 or over [`Self::MAX_SAMPLES`], `heights` does not fill it
    /// exactly, `cell` is not above 0, or a number is not finite.
    pub fn new(
        origin: [f32; 2],
        cell: f32,
        columns: usize,
        rows: usize,
        heights: Vec<f32>,
    ) -> Result<Self, MapError> {
        let samples = columns.saturating_mul(rows);
        let invalid = |path: &str, cause: String| Err(MapError::invalid(path, cause));
        if columns < 2 || rows < 2 || samples > Self::MAX_SAMPLES {
            let most = Self::MAX_SAMPLES;
            let cause = format!(
                "is {columns} by {rows}; it must be 2 by 2 or more, with at most {most} samples"
            );
            return invalid("heightfield", cause);
        }
        if heights.len() != samples {
            let cause = format!(
                "has {} numbers; {columns} columns and {rows} rows need {samples}",
                heights.len()
            );
            return invalid("heightfield.heights", cause);
        }
        if !finite_positive(cell) {
            return invalid(
                "heightfield.cellSize",
                format!("is {cell}; it must be above 0"),
            );
        }
        if !origin
            .iter()
            .chain(&heights)
            .all(|number| number.is_finite())
        {
            return invalid("heightfield", "has a number that is not finite".into());
        }
        Ok(Self {
            origin,
            cell,
            columns,
            rows,
            heights,
        })
    }

    pub(super) fn height(&self, x: f32, y: f32) -> f32 {
        let (Some((column, u)), Some((row, v))) = (
            self.locate(x, self.origin[0], self.columns),
            self.locate(y, self.origin[1], self.rows),
        ) else {
            return 0.0;
        };
        let along_row = |row: usize| {
            let first = row * self.columns + column;
            lerp(self.heights[first], self.heights[first + 1], u)
        };
        lerp(along_row(row), along_row(row + 1), v)
    }

    pub(super) fn hash(&self, hash: &mut DataHash) {
        hash.numbers(&self.origin).numbers(&[self.cell]);
        hash.integer(self.columns as i64).numbers(&self.heights);
    }

    /// The cell that holds a coordinate, and how far into it the coordinate lies.
    fn locate(&self, coordinate: f32, origin: f32, samples: usize) -> Option<(usize, f32)> {
        let end = origin + (samples - 1) as f32 * self.cell;
        (coordinate.is_finite() && (origin..=end).contains(&coordinate)).then(|| {
            let cells = (coordinate - origin) / self.cell;
            let index = (cells as usize).min(samples - 2);
            (index, cells - index as f32)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heights_blend_within_the_grid_and_are_zero_outside() {
        let heights = vec![1.0, 2.0, 3.0, 5.0, 6.0, 7.0];
        let terrain = Terrain::new([10.0, 20.0], 2.0, 3, 2, heights).unwrap();
        assert_eq!(terrain.height(11.0, 21.0), 3.5);
        assert_eq!(terrain.height(14.0, 22.0), 7.0);
        assert_eq!(terrain.height(14.01, 22.0), 0.0);
        assert_eq!(terrain.height(f32::NAN, 21.0), 0.0);
    }

    #[test]
    fn the_sample_limit_is_inclusive() {
        let grid =
            |columns: usize| Terrain::new([0.0; 2], 1.0, columns, 1025, vec![0.0; columns * 1025]);
        assert!(grid(1025).is_ok());
        assert!(grid(1026).is_err());
        assert!(Terrain::new([0.0; 2], 1.0, usize::MAX, 2, Vec::new()).is_err());
    }
}
