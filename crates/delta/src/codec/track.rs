use super::attributes::Predict;
use super::context::Age;
use super::grid::Grid;
use crate::bits::{unzigzag, width, zigzag};
use crate::{BitReader, BitWriter, DecodeError};

#[derive(Clone, Copy, Default)]
pub(super) struct Track {
    pub(super) slope: i32,
    size: u8,
    pub(super) moving: bool,
}

impl Track {
    #[inline]
    fn guess(&self, predict: Predict, age: Age) -> i64 {
        match predict {
            Predict::Hold => 0,
            _ => (i64::from(self.slope) * age.ticks + 128) >> 8,
        }
    }
    #[inline]
    fn order(&self, grid: Grid) -> u32 {
        if self.moving {
            u32::from(self.size / 4).saturating_sub(1)
        } else {
            grid.first_order()
        }
    }
    #[inline]
    fn learn(&mut self, change: i64, coded: u64, age: Age) {
        self.slope = (change.wrapping_mul(age.inverse) >> 16) as i32;
        self.size = ((u32::from(self.size) + 4 * width(coded).min(60)) / 2) as u8;
        self.moving = change != 0;
    }
    #[inline]
    pub(super) fn write(
        &mut self,
        change: i64,
        grid: Grid,
        predict: Predict,
        age: Age,
        bits: &mut BitWriter,
    ) {
        let change = grid.shortest(change);
        let coded = zigzag(change.wrapping_sub(self.guess(predict, age)));
        bits.write_gamma(coded, self.order(grid));
        self.learn(change, coded, age);
    }
    #[inline]
    pub(super) fn read(
        &mut self,
        grid: Grid,
        predict: Predict,
        age: Age,
        bits: &mut BitReader<'_>,
    ) -> Result<i64, DecodeError> {
        let coded = bits.read_gamma(self.order(grid))?;
        let change = unzigzag(coded).wrapping_add(self.guess(predict, age));
        self.learn(change, coded, age);
        Ok(change)
    }
}
