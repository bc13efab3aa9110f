//! `#[delta(quaternion)]`: the smallest three components, each as an angle.
//!
//! "Smallest three" is described in Glenn Fiedler's "Snapshot Compression". The result must be within
//! half a step of the rotation, and each rotation must have one form, or a resting one would wake.
//!
//! The largest component is dropped, and each other one is sent as the arctangent of its ratio to
//! it. That spreads the grid almost evenly over all rotations, and makes a steady turn about a
//! coordinate axis one number that changes at a steady rate.

use alloc::vec::Vec;
use core::array;
use core::f64::consts::FRAC_PI_4;

use super::attributes::{Attributes, Flags, Items, Plain};
use super::context::{Channel, Decoder, Encoder, Probe};
use super::grid::{Form, Grid, round, steps_to_cover};
use super::list::List;
use super::number::Number;
use super::option::Optional;
use super::quaternion::{angle_between, atan_ratio, tan, turned, unit};
use super::sequence::Array;
use super::{Codec, Finding, Mix, Mode, State};
use crate::fingerprint::schema;
use crate::{DecodeError, EncodeError, View};

/// A quaternion, or a container of them.
#[diagnostic::on_unimplemented(message = "`quaternion` applies only to `[f32; 4]`, not `{Self}`")]
pub trait Quaternions: Sized {
    /// Its codec.
    type Codec<A: Attributes>: Codec<Self>;
}

impl Quaternions for [f32; 4] {
    type Codec<A: Attributes> = Rotation<A>;
}

impl<T: Quaternions> Quaternions for Option<T> {
    type Codec<A: Attributes> = Optional<T::Codec<A>>;
}

impl<T: Quaternions> Quaternions for Vec<T> {
    type Codec<A: Attributes> = List<T::Codec<Items<A>>, A>;
}

impl<T: Quaternions, const N: usize> Quaternions for [T; N] {
    type Codec<A: Attributes> = Array<T::Codec<A>, N>;
}

/// The codec of a quaternion.
#[derive(Default)]
pub struct Rotation<A> {
    /// Angles in steps, with zero in the dropped place. When exact, the four floats.
    parts: Parts,
    dropped: u8,
    attributes: core::marker::PhantomData<A>,
}

const IDENTITY: [f32; 4] = [0.0, 0.0, 0.0, 1.0];

fn is_finite(q: &[f32; 4]) -> bool {
    q.iter().all(|part| part.is_finite())
}

/// Whether its length is within 1% of one. That much is drift, which normalizing rightly removes.
#[inline]
fn is_unit(q: &[f32; 4]) -> bool {
    (0.98..=1.02).contains(&q.iter().map(|part| part * part).sum::<f32>())
}

type Parts = Array<Number<f32, Plain>, 4>;

impl<A: Attributes> Rotation<A> {
    /// The steps in an eighth of a turn, where a component equals the dropped one.
    const EDGE: i64 = match A::STEP {
        Some(step) => {
            assert!(
                step >= 1e-4,
                "a quaternion's step must be at least 0.0001 radians"
            );
            // Three angles, each off by half a step, turn a rotation by at most √3 steps. The
            // margin covers the approximate arctangent.
            let part_step = (step / 2.0).min(0.25) / 1.732_050_807_568_877_2 - 1e-6;
            steps_to_cover(FRAC_PI_4 / part_step)
        }
        None => 1,
    };
    const GRID: Grid = Grid::new(-Self::EDGE, Self::EDGE, Form::Sparse);

    #[inline]
    fn is_exact(mode: Mode) -> bool {
        A::STEP.is_none() || mode.is_exact()
    }

    #[inline]
    fn kept(dropped: u8) -> [usize; 3] {
        array::from_fn(|index| index + usize::from(index >= usize::from(dropped)))
    }

    /// Restates the angles and their slopes with another component dropped.
    ///
    /// This is exact where the two components are equal, and near enough to predict from close by.
    fn drop_instead(&mut self, dropped: u8) {
        let (old, new) = (usize::from(self.dropped), usize::from(dropped));
        let parts = &mut self.parts.0;
        let pivot = core::mem::take(&mut parts[new]);
        let sign = if pivot.get() < 0 { -1 } else { 1 };
        for part in parts.iter_mut() {
            part.set(part.get() * sign);
            part.predictor.slope = part.predictor.slope.wrapping_mul(sign as i32);
        }
        parts[old].set(sign * 2 * Self::EDGE - pivot.get());
        parts[old].predictor = pivot.predictor;
        parts[old].predictor.slope = pivot.predictor.slope.wrapping_neg();
        self.dropped = dropped;
    }

    /// Codes the change to the given angles. A reader's are ignored.
    #[inline(always)]
    fn code<C: Channel>(
        &mut self,
        new: [i64; 4],
        dropped: u8,
        woken: bool,
        channel: &mut C,
    ) -> Result<bool, C::Error> {
        if woken && channel.flag(dropped != self.dropped)? {
            let offset = dropped.wrapping_sub(self.dropped) % 4;
            let offset = match channel.flag(offset == 1)? {
                true => 1,
                false => 2 + u8::from(channel.flag(offset == 3)?),
            };
            self.drop_instead((self.dropped + offset) % 4);
        }
        let mut moving = false;
        for index in Self::kept(self.dropped) {
            let part = &mut self.parts.0[index];
            let mut change = new[index] - part.get();
            if part.predictor.moving || (woken && channel.flag(change != 0)?) {
                let guess = part.predictor.guess(A::PREDICT, channel.shared().age);
                change = part.predictor.code(change, guess, Self::GRID, channel)?;
                moving |= part.predictor.moving;
            } else {
                change = 0;
            }
            part.set(C::admit(
                Self::GRID,
                new[index],
                part.get().wrapping_add(change),
            )?);
        }
        Ok(moving)
    }
}

impl<A: Attributes> Codec<[f32; 4]> for Rotation<A> {
    #[inline]
    fn quantize(&mut self, value: &[f32; 4], mode: Mode) -> bool {
        if Self::is_exact(mode) {
            self.dropped = 0;
            let fits = !mode.needs_finite::<A>() || is_finite(value);
            let value = if fits { value } else { &IDENTITY };
            return self.parts.quantize(value, View::Exact.into()) && fits;
        }
        let valid = is_finite(value) && *value != [0.0; 4];
        let q = if valid { *value } else { IDENTITY };
        let largest = (1..4).fold(
            0,
            |best, i| if q[i].abs() > q[best].abs() { i } else { best },
        );
        self.dropped = largest as u8;
        self.parts.0[largest].set(0);
        for index in Self::kept(self.dropped) {
            let mut steps = 0;
            if q[index] != 0.0 {
                let angle = atan_ratio(q[index].abs().into(), q[largest].abs().into());
                steps = round(angle * (Self::EDGE as f64 / FRAC_PI_4));
            }
            let opposed = (q[index] < 0.0) != (q[largest] < 0.0);
            self.parts.0[index].set(if opposed { -steps } else { steps });
        }
        // Of components that round to equal, drop the first, so that a rotation has one form.
        let on_edge = |part: &Number<f32, Plain>| part.get().abs() == Self::EDGE;
        if let Some(first) = self.parts.0[..largest].iter().position(on_edge) {
            self.drop_instead(first as u8);
        }
        is_unit(value)
    }

    #[inline]
    fn create(&self, mode: Mode) -> [f32; 4] {
        if Self::is_exact(mode) {
            return self.parts.create(mode);
        }
        let step = FRAC_PI_4 / Self::EDGE as f64;
        let mut q = self
            .parts
            .0
            .each_ref()
            .map(|part| tan(part.get() as f64 * step));
        q[usize::from(self.dropped % 4)] = 1.0;
        let scale = 1.0 / libm::sqrt(q.iter().map(|part| part * part).sum());
        q.map(|part| (part * scale) as f32)
    }

    fn mix(out: &mut [f32; 4], a: &[f32; 4], b: &[f32; 4], mix: Mix<'_>) {
        let (start, weight) = match mix {
            Mix::Interpolate(0.0 | 1.0) | Mix::Nudge(0.0) | Mix::Latch | Mix::Release => return,
            Mix::Shift(_) | Mix::Refer(_) => return,
            Mix::Interpolate(t) => (*a, t),
            Mix::Nudge(weight) => (*out, weight),
        };
        if a != b
            && weight.is_finite()
            && let [Some(start), Some(a), Some(b)] = [start, *a, *b].map(unit)
        {
            *out = turned(start, a, b, weight.into()).map(|part| part as f32);
        }
    }

    fn difference<F: Finding>(a: &[f32; 4], b: &[f32; 4], mode: Mode) -> Option<F> {
        let near = |step: f64| match (unit(*a), unit(*b)) {
            (Some(a), Some(b)) => angle_between(a, b) <= step / 2.0,
            _ => false,
        };
        let close = a.map(f32::to_bits) == b.map(f32::to_bits)
            || (mode.view != View::Exact && A::STEP.is_some_and(near));
        let fault = || match (is_finite(a), A::STEP) {
            (false, None) => mode.needs_finite::<A>().then(EncodeError::not_finite),
            (false, Some(_)) => Some(EncodeError::not_finite()),
            (true, None) => None,
            (true, Some(_)) => (!is_unit(a))
                .then(|| EncodeError::out_of_range(a, format_args!("the unit quaternions"))),
        };
        F::fault(fault).or_else(|| (!close).then(|| F::between(a, b)))
    }
}

impl<A: Attributes> State for Rotation<A> {
    const SCHEMA: u64 = schema("quaternion", &[Self::EDGE as u64, A::PREDICT as u64]);
    const FLAGS: Flags = Flags::STEP
        .and(Flags::MOTION)
        .and(Flags::NON_FINITE)
        .bound_if(A::STEP.is_some());

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        self.parts.copy_from(&other.parts);
        self.dropped = other.dropped;
    }

    #[inline]
    fn forget(&mut self) {
        self.parts.forget();
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self.dropped == other.dropped && self.parts.same(&other.parts)
    }

    #[inline]
    fn wakes(&self, new: &Self) -> bool {
        self.dropped != new.dropped || self.parts.wakes(&new.parts)
    }

    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        if Self::is_exact(out.shared.mode) {
            return self.parts.write_whole(out);
        }
        out.bits.write_bits(self.dropped.into(), 2);
        for index in Self::kept(self.dropped) {
            Self::GRID.write(self.parts.0[index].get(), out.bits);
        }
    }

    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        *self = Self::default();
        if Self::is_exact(input.shared.mode) {
            return self.parts.read_whole(input);
        }
        self.dropped = input.bits.read_bits(2)? as u8;
        for index in Self::kept(self.dropped) {
            self.parts.0[index].set(Self::GRID.read(&mut input.bits)?);
        }
        Ok(())
    }

    #[inline]
    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
        if Self::is_exact(out.shared.mode) {
            return self.parts.write(&new.parts, woken, out);
        }
        let angles = new.parts.0.each_ref().map(Number::get);
        let Ok(moving) = self.code(angles, new.dropped, woken, out);
        moving
    }

    #[inline]
    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        if Self::is_exact(input.shared.mode) {
            return self.parts.read(woken, input);
        }
        self.code([0; 4], 0, woken, input)
    }
}
