//! The model of one changing number: a guess at its change, and a code for the guess's error.
//!
//! This is predictive coding with an adaptive Rice code, whose order follows the recent errors, as
//! in LOCO-I (Weinberger, Seroussi and Sapiro, 2000). The state may depend only on what has been
//! coded, so that the reader learns exactly what the writer does.

use super::attributes::Predict;
use super::context::{Age, Channel};
use super::grid::Grid;
use crate::bits::{unzigzag, width, zigzag};

/// What both ends remember of how a number has moved.
#[derive(Clone, Copy, Default)]
pub(super) struct Predictor {
    /// The last change per tick, in 256ths of a step.
    pub(super) slope: i32,
    /// The running width of the residuals, in quarter bits.
    size: u8,
    /// The width of the change that last woke it; zero if none has.
    wake: u8,
    /// Negative when standing still has lately been a better guess than the slope.
    trend: i8,
    pub(super) moving: bool,
}

impl Predictor {
    /// The change that the slope predicts.
    #[inline(always)]
    fn linear(&self, age: Age) -> i64 {
        (i64::from(self.slope) * age.ticks + 128) >> 8
    }

    /// The change to expect when nothing else is known.
    #[inline(always)]
    pub(super) fn guess(&self, predict: Predict, age: Age) -> i64 {
        match predict {
            Predict::Hold => 0,
            Predict::Auto if self.trend < 0 => 0,
            _ => self.linear(age),
        }
    }

    /// Codes a change as its distance from `guess`, learns from it, and returns it.
    ///
    /// A reader ignores the `change` that it is given.
    #[inline(always)]
    pub(super) fn code<C: Channel>(
        &mut self,
        change: i64,
        guess: i64,
        grid: Grid,
        channel: &mut C,
    ) -> Result<i64, C::Error> {
        let residual = zigzag(grid.shortest(change.wrapping_sub(guess)));
        let residual = if self.moving {
            let size = i32::from(self.size);
            let expected = size + channel.shared().surprise;
            let residual = channel.rice(residual, ((expected - 1) >> 2).clamp(0, 40) as u32)?;
            let seen = 4 * width(residual).min(60) as i32;
            let surprise = &mut channel.shared().surprise;
            *surprise = (2 * *surprise + seen - size) >> 2;
            self.size = ((size + 3 * seen + 2) >> 2) as u8;
            residual
        } else {
            self.code_waking(residual, grid.first_order(), channel)?
        };
        let change = grid.shortest(C::known_or(change, guess.wrapping_add(unzigzag(residual))));
        let age = channel.shared().age;
        let miss = change.wrapping_sub(self.linear(age));
        self.trend = vote(self.trend, miss, change);
        self.moving = change != 0;
        // A larger change would overflow the slope, and is a jump that will not repeat anyway.
        self.slope = match change {
            -0x80_0000..0x80_0000 => ((change * age.inverse) >> 16) as i32,
            _ => 0,
        };
        Ok(change)
    }

    /// A number that wakes has no recent residuals, so its last waking sets the code.
    #[inline(never)]
    fn code_waking<C: Channel>(
        &mut self,
        residual: u64,
        first_order: u32,
        channel: &mut C,
    ) -> Result<u64, C::Error> {
        let order = match self.wake {
            0 => first_order + width(channel.shared().age.ticks as u64),
            wake => u32::from(wake) - 1,
        };
        let residual = channel.gamma(residual, order)?;
        self.wake = width(residual).min(60) as u8;
        // Now that there is a slope, the next residual should be smaller than this one.
        self.size = 3 * self.wake;
        Ok(residual)
    }
}

/// Moves a small saturating score up if `first` is the smaller error, and down if `second` is.
#[inline(always)]
pub(super) fn vote(score: i8, first: i64, second: i64) -> i8 {
    let better = second.unsigned_abs().cmp(&first.unsigned_abs());
    (score + better as i8).clamp(-8, 7)
}
