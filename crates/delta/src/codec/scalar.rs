//! How each primitive number maps to integers, given its attributes.
//!
//! This is uniform quantization on a fixed grid. Every value is rounded from its own float, never
//! from the last one sent, so error cannot build up. A decoded value must map back to its own point.

use core::f64::consts::PI;
use core::fmt::Debug;

use super::attributes::{Attributes, Flags, Turn};
use super::grid::{Form, Grid, round, steps_to_cover, wrap};
use super::number::Number;
use crate::Delta;
use crate::fingerprint::schema;

/// A primitive number under the attributes `A`.
pub trait Scalar<A>: Copy + Debug {
    /// Holds any point of either grid.
    type Word: Word;
    const SCHEMA: u64;
    const FLAGS: Flags;
    const INTERPOLATES: bool;
    /// Zero and one.
    const UNIT: (Self, Self);
    /// Every value of the type.
    const EXACT: Grid;
    /// The values at the declared precision.
    const GRID: Grid;

    fn to_exact(self) -> i64;
    fn from_exact(point: i64) -> Self;
    fn to_grid(self) -> i64;
    fn from_grid(point: i64) -> Self;
    /// `self + weight * (to - from)`, unless that is not a finite number.
    fn moved(self, from: Self, to: Self, weight: f32) -> Option<Self>;
    /// Whether two unequal values are within the declared precision.
    fn near(self, other: Self) -> bool;
    /// Whether it rounds or wraps to a point of the grid, and need not be clamped. With `strict`,
    /// a float that only rounds into its range does not count.
    fn fits(self, strict: bool) -> bool;

    #[inline]
    fn is_finite(self) -> bool {
        true
    }
}

/// The storage of a number, no wider than it needs since baselines are many.
pub trait Word: Copy + Default + Eq + Into<i64> + Send + Sync {
    fn narrow(value: i64) -> Self;
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Word for $word {
            #[inline]
            fn narrow(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}
words!(u8, i8, u16, i16, u32, i32, i64);

/// An integer's grid. A `u64` is held as the `i64` with the same bits.
const fn integer_grid<A: Attributes>(exact: Grid, min: i128, max: i128) -> Grid {
    let (low, high, form) = match (A::TURN, A::RANGE) {
        (Turn::Natural, _) => (min, max, Form::Circular),
        (Turn::Of(span), _) => (span.whole.0, span.whole.1 - 1, Form::Circular),
        (Turn::None, Some(span)) => (span.whole.0, span.whole.1, Form::Fixed),
        (Turn::None, None) => return exact,
    };
    assert!(
        min <= low && low <= high && high <= max && high <= i64::MAX as i128,
        "the range must fit the field's type, and `i64`"
    );
    assert!(
        !matches!(form, Form::Circular) || high - low < 1 << 32,
        "a turn can have at most 2^32 steps"
    );
    Grid::new(low as i64, high as i64, form)
}

macro_rules! integers {
    ($($int:ty: $word:ty, $name:literal, $min:expr, $max:expr, $form:ident;)*) => {$(
        impl Delta for $int {
            type Codec<A: Attributes> = Number<Self, A>;
        }

        impl<A: Attributes> Scalar<A> for $int {
            type Word = $word;
            const SCHEMA: u64 = schema($name, &[]);
            const FLAGS: Flags = Flags::NONE.bound_if(A::RANGE.is_some());
            const INTERPOLATES: bool = A::LINEAR || !matches!(A::TURN, Turn::None);
            const UNIT: (Self, Self) = (0, 1);
            const EXACT: Grid = Grid::new(<$word>::MIN as i64, <$word>::MAX as i64, Form::$form);
            const GRID: Grid =
                integer_grid::<A>(<Self as Scalar<A>>::EXACT, $min as i128, $max as i128);

            #[inline]
            fn to_exact(self) -> i64 {
                self as i64
            }

            #[inline]
            fn from_exact(point: i64) -> Self {
                point as Self
            }

            #[inline]
            fn to_grid(self) -> i64 {
                let grid = <Self as Scalar<A>>::GRID;
                match (A::TURN, A::RANGE) {
                    (Turn::None, None) => self as i64,
                    (Turn::None, _) => self.clamp(grid.min as Self, grid.max as Self) as i64,
                    _ => wrap(self as i64, grid.min, grid.turn()),
                }
            }

            #[inline]
            fn from_grid(point: i64) -> Self {
                point as Self
            }

            fn moved(self, from: Self, to: Self, weight: f32) -> Option<Self> {
                let grid = <Self as Scalar<A>>::GRID;
                let share = |change: f64| libm::round(change * f64::from(weight));
                Some(if let Form::Circular = grid.form {
                    let arc = grid.shortest((to as i64).wrapping_sub(from as i64));
                    let angle = (self as i64).wrapping_add(share(arc as f64) as i64);
                    wrap(angle, grid.min, grid.turn()) as Self
                } else {
                    let change = share((to as i128 - from as i128) as f64) as i128;
                    let sum = (self as i128).saturating_add(change);
                    sum.clamp(Self::MIN as i128, Self::MAX as i128) as Self
                })
            }

            fn near(self, other: Self) -> bool {
                let grid = <Self as Scalar<A>>::GRID;
                grid.shortest((self as i64).wrapping_sub(other as i64)) == 0
            }

            #[inline]
            fn fits(self, _: bool) -> bool {
                let grid = <Self as Scalar<A>>::GRID;
                A::RANGE.is_none() || (grid.min as Self..=grid.max as Self).contains(&self)
            }
        }
    )*};
}

integers! {
    u8: u8, "u8", u8::MIN, u8::MAX, Fixed;
    i8: i8, "i8", i8::MIN, i8::MAX, Fixed;
    u16: u16, "u16", u16::MIN, u16::MAX, Unsigned;
    i16: i16, "i16", i16::MIN, i16::MAX, Signed;
    u32: u32, "u32", u32::MIN, u32::MAX, Unsigned;
    i32: i32, "i32", i32::MIN, i32::MAX, Signed;
    u64: i64, "u64", u64::MIN, u64::MAX, Unsigned;
    i64: i64, "i64", i64::MIN, i64::MAX, Signed;
}

/// Where a float's grid points lie.
#[derive(Clone, Copy)]
struct FloatGrid {
    grid: Grid,
    step: f64,
    /// The ends of the range or turn.
    ends: Option<(f64, f64)>,
}

impl FloatGrid {
    /// `None` for a float that is sent exactly. `limit` is the most steps from zero.
    const fn new<A: Attributes>(limit: i64) -> Option<Self> {
        let Some(step) = A::STEP else { return None };
        let (grid, step, ends) = match (turn_of::<A>(), A::RANGE) {
            (Some((start, end)), _) => {
                // A multiple of four keeps the right angles exact.
                let steps = steps_to_cover((end - start) / step / 4.0) * 4;
                assert!(
                    0 < steps && steps <= 1 << 30,
                    "a turn can have 4 to 2^30 steps"
                );
                let step = (end - start) / steps as f64;
                let first = steps_to_cover(start / step);
                (
                    Grid::new(first, first + steps - 1, Form::Circular),
                    step,
                    Some((start, end)),
                )
            }
            (None, Some(span)) => {
                let (low, high) = span.real;
                let (min, max) = (-steps_to_cover(-low / step), steps_to_cover(high / step));
                (Grid::new(min, max, Form::Fixed), step, Some(span.real))
            }
            (None, None) => (Grid::new(-limit, limit, Form::Signed), step, None),
        };
        assert!(
            -limit <= grid.min && grid.min <= grid.max && grid.max <= limit,
            "the range reaches too many steps from zero"
        );
        Some(Self { grid, step, ends })
    }
}

const fn turn_of<A: Attributes>() -> Option<(f64, f64)> {
    match A::TURN {
        Turn::None => None,
        Turn::Natural => Some((-PI, PI)),
        Turn::Of(span) => Some(span.real),
    }
}

/// `to - from`, the short way round if they are angles.
#[inline]
fn separation<A: Attributes>(from: f64, to: f64) -> f64 {
    match turn_of::<A>() {
        Some((start, end)) if (to - from).abs() > (end - start) / 2.0 => {
            libm::remainder(to - from, end - start)
        }
        _ => to - from,
    }
}

macro_rules! floats {
    ($($float:ty: $word:ty, $name:literal, $limit:expr;)*) => {$(
        impl Delta for $float {
            type Codec<A: Attributes> = Number<Self, A>;
        }

        impl<A: Attributes> Scalar<A> for $float {
            type Word = $word;
            const SCHEMA: u64 = match FloatGrid::new::<A>($limit) {
                None => schema($name, &[]),
                Some(FloatGrid { step, ends: None, .. }) => schema($name, &[step.to_bits()]),
                Some(FloatGrid { step, ends: Some((low, high)), .. }) => {
                    schema($name, &[step.to_bits(), low.to_bits(), high.to_bits()])
                }
            };
            const FLAGS: Flags =
                Flags::STEP.and(Flags::FLOAT).and(Flags::NON_FINITE).bound_if(A::STEP.is_some());
            const INTERPOLATES: bool = true;
            const UNIT: (Self, Self) = (0.0, 1.0);
            const EXACT: Grid = Grid::new(<$word>::MIN as i64, <$word>::MAX as i64, Form::Sparse);
            const GRID: Grid = match FloatGrid::new::<A>($limit) {
                Some(float) => float.grid,
                None => <Self as Scalar<A>>::EXACT,
            };

            /// The bits, with those of negative values flipped so that order is kept.
            #[inline]
            fn to_exact(self) -> i64 {
                let bits = self.to_bits() as $word;
                i64::from(if bits < 0 { bits ^ <$word>::MAX } else { bits })
            }

            #[inline]
            fn from_exact(point: i64) -> Self {
                let bits = point as $word;
                Self::from_bits(if bits < 0 { bits ^ <$word>::MAX } else { bits } as _)
            }

            #[inline]
            fn to_grid(self) -> i64 {
                let Some(FloatGrid { grid, step, ends }) = (const { FloatGrid::new::<A>($limit) }) else {
                    return Scalar::<A>::to_exact(self);
                };
                let steps = f64::from(self) * (1.0 / step);
                let point = if steps.abs() <= $limit as f64 {
                    round(steps)
                } else if steps.is_nan() || matches!(grid.form, Form::Circular) {
                    0
                } else {
                    steps.signum() as i64 * $limit
                };
                match (grid.form, ends) {
                    (Form::Circular, _) => wrap(point, grid.min, grid.turn()),
                    // The ends are points of the grid even when they are not multiples of the step.
                    (_, Some((low, _))) if self <= low as Self => grid.min,
                    (_, Some((_, high))) if self >= high as Self => grid.max,
                    (_, Some(_)) => point.clamp(grid.min, grid.max),
                    (_, None) => point,
                }
            }

            #[inline]
            fn from_grid(point: i64) -> Self {
                let Some(FloatGrid { grid, step, ends }) = (const { FloatGrid::new::<A>($limit) }) else {
                    return Scalar::<A>::from_exact(point);
                };
                (match (grid.form, ends) {
                    (Form::Fixed, Some((low, _))) if point <= grid.min => low,
                    (Form::Fixed, Some((_, high))) if point >= grid.max => high,
                    _ => point as f64 * step,
                }) as Self
            }

            #[inline]
            fn moved(self, from: Self, to: Self, weight: f32) -> Option<Self> {
                let change = separation::<A>(from.into(), to.into()) * f64::from(weight);
                Some((f64::from(self) + change) as Self).filter(|sum| sum.is_finite())
            }

            #[inline]
            fn is_finite(self) -> bool {
                <$float>::is_finite(self)
            }

            fn near(self, other: Self) -> bool {
                let Some(step) = A::STEP else { return false };
                let rounding = f64::from(self.abs().max(other.abs()) * Self::EPSILON);
                let distance = separation::<A>(self.into(), other.into()).abs();
                distance.is_finite() && distance <= step * 0.5001 + rounding
            }

            #[inline]
            fn fits(self, strict: bool) -> bool {
                let Some(FloatGrid { step, .. }) = (const { FloatGrid::new::<A>($limit) }) else {
                    return true;
                };
                let margin = if strict { 0.0 } else { step / 2.0 };
                let (low, high) = match A::RANGE {
                    Some(span) => (span.real.0 - margin, span.real.1 + margin),
                    None => (-($limit as f64) * step, $limit as f64 * step),
                };
                // Compared in the float's own type, so that the ends fit once they are decoded.
                self.is_finite() && (low as Self..=high as Self).contains(&self)
            }
        }
    )*};
}

floats! {
    f32: i32, "f32", i32::MAX as i64;
    f64: i64, "f64", 1_i64 << 50;
}
