//! `#[delta(velocity = ..)]`: a position guessed from the velocity that was coded before it.
//!
//! This is dead reckoning used as a predictor: only the guess's error is sent, and it is always
//! sent, so a bad guess costs bits and never accuracy.
//!
//! Neither end is told the tick length or the ratio of the two steps. The baseline learns their
//! product, the *gain*, from the moves that it has seen.

use derive_where::derive_where;

use super::attributes::{Attributes, Flags, Predict};
use super::context::{Channel, Decoder, Encoder, Guide, Probe};
use super::number::Number;
use super::predictor::vote;
use super::scalar::Scalar;
use super::sequence::Array;
use super::{Codec, Finding, Mix, Mode, State};
use crate::DecodeError;
use crate::fingerprint::schema;

/// A type that can be a position.
#[diagnostic::on_unimplemented(
    message = "`velocity` applies only to vectors of two or three floats, not `{Self}`"
)]
pub trait Vector: Sized {
    /// Its codec in that role.
    type Codec<A: Attributes>: Codec<Self>;
}

macro_rules! vectors {
    ($($float:ty, $axes:literal;)*) => {$(
        impl Vector for [$float; $axes] {
            type Codec<A: Attributes> = Position<$float, A, $axes>;
        }
    )*};
}
vectors! { f32, 2; f32, 3; f64, 2; f64, 3; }

/// The codec of a position that has a velocity.
#[derive_where(Default)]
pub struct Position<T: Scalar<A>, A, const N: usize> {
    axes: Array<Number<T, A>, N>,
    motion: Motion,
}

/// What has been learnt of how the position follows the velocity.
#[derive(Clone, Copy, Default)]
struct Motion {
    /// Position steps per unit of travel, scaled by `2^GAIN_BITS`.
    gain: i32,
    /// How many moves agreed with the gain, less those that did not. At zero it is unknown.
    trust: u8,
    /// Negative when the mean of the two velocities guesses better than a tick-by-tick sum.
    stepwise: i8,
    /// Negative when the lead axis's own gain suits the others better, as uneven ticks cause.
    even: i8,
}

const GAIN_BITS: u32 = 20;
/// Kept low, so that a wrong gain is soon replaced.
const MAX_TRUST: u8 = 2;
/// A move of fewer steps is mostly rounding, and says little of the gain.
const TELLING_MOVE: i64 = 16;

#[inline]
fn scale(travel: i64, gain: i64) -> i64 {
    (travel.wrapping_mul(gain).wrapping_add(1 << (GAIN_BITS - 1))) >> GAIN_BITS
}

impl Motion {
    /// Takes in the gain that one move showed. A teleport or a collision only costs trust.
    #[inline]
    fn learn(&mut self, seen: i64) {
        let gain = i64::from(self.gain);
        if self.trust == 0 {
            self.gain = seen as i32;
            self.trust = 1;
        } else if (seen - gain).abs() <= gain / 8 {
            self.gain = (gain + ((seen - gain) >> self.trust)) as i32;
            self.trust = MAX_TRUST.min(self.trust + 1);
        } else {
            self.trust -= 1;
        }
    }
}

impl<T: Scalar<A>, A: Attributes, const N: usize> Position<T, A, N> {
    /// Codes the axes that move or wake, the fastest first. A reader's `new` is ignored.
    #[inline(always)]
    fn code<C: Channel>(
        &mut self,
        new: [i64; N],
        woken: bool,
        channel: &mut C,
    ) -> Result<bool, C::Error> {
        let (axes, motion) = (&mut self.axes.0, &mut self.motion);
        let (Guide { old, new: now }, age) = (channel.shared().guide, channel.shared().age);
        let grid = T::GRID;

        // Twice the sum of the velocities over the ticks, if they changed evenly.
        let (mut travel, mut other, mut coded) = ([0; N], [0; N], [false; N]);
        let (mut lead, mut fastest) = (N, 0);
        for axis in 0..N {
            let state = &axes[axis];
            coded[axis] =
                state.predictor.moving || (woken && channel.flag(state.get() != new[axis])?);
            let (old, now) = (i64::from(old[axis]), i64::from(now[axis]));
            let mean = (old + now) * age.ticks;
            let sum = mean + now - old;
            (travel[axis], other[axis]) = if motion.stepwise < 0 {
                (mean, sum)
            } else {
                (sum, mean)
            };
            if coded[axis] && travel[axis].abs() > fastest {
                (lead, fastest) = (axis, travel[axis].abs());
            }
        }

        // The lead axis moves furthest, so its move measures the gain best for the axes after it.
        let guided = lead < N && motion.trust > 0;
        let gain = i64::from(motion.gain);
        let (mut seen, mut moving) = (None, false);
        // Of the usual and the lead's gain, then of the chosen and the other measure of travel.
        let mut errors = [0_i64; 4];
        for turn in 0..N {
            let axis = (lead + turn) % N;
            if !coded[axis] {
                continue;
            }
            let state = &mut axes[axis];
            let usual = scale(travel[axis], gain);
            let led = seen.map(|seen| scale(travel[axis], seen));
            let guess = match led {
                Some(led) if !guided || motion.even < 0 => led,
                _ if guided => usual,
                _ => state.predictor.guess(Predict::Auto, age),
            };
            let change =
                state
                    .predictor
                    .code(new[axis].wrapping_sub(state.get()), guess, grid, channel)?;
            state.set(C::admit(grid, new[axis], state.get().wrapping_add(change))?);
            moving |= state.predictor.moving;

            let error = |guess: i64| change.wrapping_sub(guess).unsigned_abs().min(1 << 32) as i64;
            if axis == lead {
                let ratio = (change.clamp(-(1 << 40), 1 << 40) << GAIN_BITS) / travel[axis];
                seen = (change.abs() >= TELLING_MOVE && (1..=i64::from(i32::MAX)).contains(&ratio))
                    .then_some(ratio);
            } else if let Some(led) = led {
                errors[0] += error(usual);
                errors[1] += error(led);
            }
            errors[2] += error(usual);
            errors[3] += error(scale(other[axis], gain));
        }

        if guided {
            motion.even = vote(motion.even, errors[0], errors[1]);
            motion.stepwise = if motion.stepwise < 0 {
                vote(motion.stepwise, errors[3], errors[2])
            } else {
                vote(motion.stepwise, errors[2], errors[3])
            };
        }
        if let Some(seen) = seen {
            motion.learn(seen);
        }
        Ok(moving)
    }
}

impl<T: Scalar<A>, A: Attributes, const N: usize> Codec<[T; N]> for Position<T, A, N> {
    #[inline]
    fn quantize(&mut self, value: &[T; N], mode: Mode) -> bool {
        self.axes.quantize(value, mode)
    }

    #[inline]
    fn create(&self, mode: Mode) -> [T; N] {
        self.axes.create(mode)
    }

    #[inline]
    fn mix(out: &mut [T; N], a: &[T; N], b: &[T; N], mix: Mix<'_>) {
        Array::<Number<T, A>, N>::mix(out, a, b, mix);
    }

    fn difference<F: Finding>(a: &[T; N], b: &[T; N], mode: Mode) -> Option<F> {
        Array::<Number<T, A>, N>::difference(a, b, mode)
    }
}

impl<T: Scalar<A>, A: Attributes, const N: usize> State for Position<T, A, N> {
    const SCHEMA: u64 = schema("position", &[Array::<Number<T, A>, N>::SCHEMA]);
    const FLAGS: Flags = Number::<T, A>::FLAGS;

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        self.axes.copy_from(&other.axes);
        self.motion = other.motion;
    }

    #[inline]
    fn forget(&mut self) {
        self.motion = Motion::default();
        self.axes.forget();
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self.axes.same(&other.axes)
    }

    #[inline]
    fn wakes(&self, new: &Self) -> bool {
        self.axes.wakes(&new.axes)
    }

    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        self.axes.write_whole(out);
    }

    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        self.motion = Motion::default();
        self.axes.read_whole(input)
    }

    #[inline]
    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
        // Exact values are float bits, which do not add up as distances do.
        if out.shared.mode.is_exact() {
            return self.axes.write(&new.axes, woken, out);
        }
        let Ok(moving) = self.code(new.axes.0.each_ref().map(Number::get), woken, out);
        moving
    }

    #[inline]
    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        if input.shared.mode.is_exact() {
            return self.axes.read(woken, input);
        }
        self.code([0; N], woken, input)
    }
}
