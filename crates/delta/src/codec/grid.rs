//! The integers that stand for a number on the wire, and how one is written whole.

use crate::bits::width;
use crate::{BitReader, BitWriter, DecodeError};

/// The integers that a number may take on the wire.
#[derive(Clone, Copy)]
pub struct Grid {
    pub(super) min: i64,
    pub(super) max: i64,
    pub(super) form: Form,
}

/// How a number is written whole, and how its ends behave.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// As an offset from the least value, in just enough bits.
    Fixed,
    /// Like `Fixed`, and the greatest value is one step from the least.
    Circular,
    /// A variable-length integer.
    Unsigned,
    /// A variable-length integer with a sign.
    Signed,
    /// One bit for zero, else one more than `Fixed`.
    Sparse,
}

impl Grid {
    pub(super) const fn new(min: i64, max: i64, form: Form) -> Self {
        Self { min, max, form }
    }

    /// The shortest way to say `change`: on a circle, at most half a turn either way.
    #[inline]
    pub(super) fn shortest(self, change: i64) -> i64 {
        match self.form {
            Form::Circular => wrap(change, -(self.turn() / 2), self.turn()),
            _ => change,
        }
    }

    /// `value` as a point of the grid, going round a circle as often as needed.
    #[inline(always)]
    pub(super) fn admit(self, value: i64) -> Result<i64, DecodeError> {
        match self.form {
            Form::Circular => Ok(wrap(value, self.min, self.turn())),
            _ if (self.min..=self.max).contains(&value) => Ok(value),
            _ => Err(DecodeError::OutOfRange),
        }
    }

    #[inline]
    pub(super) const fn turn(self) -> i64 {
        self.max.wrapping_sub(self.min).wrapping_add(1)
    }

    #[inline]
    pub(super) fn write(self, value: i64, bits: &mut BitWriter) {
        match self.form {
            Form::Fixed | Form::Circular => bits.write_ranged(value, self.min..=self.max),
            Form::Unsigned => bits.write_varint(value as u64),
            Form::Signed => bits.write_signed(value),
            Form::Sparse => {
                bits.write_bool(value != 0);
                if value != 0 {
                    bits.write_ranged(value, self.min..=self.max);
                }
            }
        }
    }

    /// Inlined, the grid is a constant, and one arm is left.
    #[inline(always)]
    pub(super) fn read(self, bits: &mut BitReader<'_>) -> Result<i64, DecodeError> {
        match self.form {
            Form::Unsigned => self.admit(bits.read_varint()? as i64),
            Form::Signed => self.admit(bits.read_signed()?),
            Form::Sparse if !bits.read_bool()? => Ok(0),
            _ => bits.read_ranged(self.min..=self.max),
        }
    }

    /// A Golomb order that suits a first change, before allowing for the age of the baseline.
    #[inline]
    pub(super) const fn first_order(self) -> u32 {
        match self.form {
            Form::Fixed | Form::Circular => width(self.max.abs_diff(self.min)) / 4,
            Form::Sparse => width(self.max.abs_diff(self.min)) / 2,
            Form::Unsigned => 1,
            Form::Signed => 4,
        }
    }
}

/// `value` moved by whole turns into `start..start + turn`.
#[inline]
pub(super) fn wrap(value: i64, start: i64, turn: i64) -> i64 {
    let offset = value.wrapping_sub(start);
    if (0..turn).contains(&offset) {
        value
    } else {
        start + offset.rem_euclid(turn)
    }
}

/// The nearest integer, ties to even, for magnitudes under 2^51. `core` has no `round`.
#[inline]
pub(super) const fn round(value: f64) -> i64 {
    // Adding 1.5 * 2^52 leaves the integer, rounded by the hardware, in the low bits.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i64
}

/// The least integer not under `value`, forgiving the error of a step such as 0.01.
pub(super) const fn steps_to_cover(value: f64) -> i64 {
    let nearest = round(value);
    if value - nearest as f64 > 1e-4 {
        nearest + 1
    } else {
        nearest
    }
}
