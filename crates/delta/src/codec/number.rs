//! Integers and floats: a point of a [`Grid`], and a [`Predictor`] of its next change.

use core::marker::PhantomData;

use derive_where::derive_where;

use super::attributes::{Attributes, Flags};
use super::context::{Channel, Decoder, Encoder, Probe};
use super::grid::Grid;
use super::predictor::Predictor;
use super::scalar::{Scalar, Word};
use super::{Bounds, Codec, Finding, Mix, Mode, State};
use crate::fingerprint::schema;
use crate::{DecodeError, EncodeError, View};

/// The codec of every integer and float.
#[derive_where(Default)]
pub struct Number<T: Scalar<A>, A> {
    value: T::Word,
    pub(super) predictor: Predictor,
    attributes: PhantomData<A>,
}

impl<T: Scalar<A>, A: Attributes> Number<T, A> {
    #[inline]
    fn grid(mode: Mode) -> Grid {
        if mode.is_exact() { T::EXACT } else { T::GRID }
    }

    fn fault(value: T, mode: Mode) -> Option<EncodeError> {
        let fits = value.fits(mode.bounds == Bounds::Strict);
        if !value.is_finite() {
            return (!fits || mode.needs_finite::<A>()).then(EncodeError::not_finite);
        }
        let bounds = || T::from_grid(T::GRID.min)..=T::from_grid(T::GRID.max);
        (!fits).then(|| EncodeError::out_of_range(value, bounds()))
    }

    #[inline]
    pub(super) fn get(&self) -> i64 {
        self.value.into()
    }

    #[inline]
    pub(super) fn set(&mut self, value: i64) {
        self.value = Word::narrow(value);
    }

    /// Codes the change to `new`, which a reader ignores.
    #[inline(always)]
    fn code<C: Channel>(
        &mut self,
        new: i64,
        woken: bool,
        channel: &mut C,
    ) -> Result<bool, C::Error> {
        if woken || self.predictor.moving {
            let grid = Self::grid(channel.shared().mode);
            let guess = self.predictor.guess(A::PREDICT, channel.shared().age);
            let change = self
                .predictor
                .code(new.wrapping_sub(self.get()), guess, grid, channel)?;
            self.set(C::admit(grid, new, self.get().wrapping_add(change))?);
        }
        Ok(self.predictor.moving)
    }
}

impl<T: Scalar<A>, A: Attributes> Codec<T> for Number<T, A> {
    #[inline]
    fn quantize(&mut self, value: &T, mode: Mode) -> bool {
        if mode.is_exact() {
            self.set(value.to_exact());
            return true;
        }
        // Zero is point 0 of the exact grid.
        if A::STEP.is_none() && mode.needs_finite::<A>() && !value.is_finite() {
            self.set(0);
            return false;
        }
        self.set(value.to_grid());
        value.fits(false)
    }

    #[inline]
    fn create(&self, mode: Mode) -> T {
        match mode.is_exact() {
            true => T::from_exact(self.get()),
            false => T::from_grid(self.get()),
        }
    }

    #[inline]
    fn mix(out: &mut T, a: &T, b: &T, mix: Mix<'_>) {
        // The ends are left alone, so that they come out to the bit.
        match mix {
            _ if !T::INTERPOLATES => {}
            Mix::Interpolate(0.0 | 1.0) | Mix::Nudge(0.0) | Mix::Latch | Mix::Release => {}
            Mix::Refer(_) => {}
            Mix::Interpolate(t) => *out = a.moved(*a, *b, t).unwrap_or(*out),
            Mix::Nudge(weight) => *out = out.moved(*a, *b, weight).unwrap_or(*out),
            Mix::Shift(shift) => {
                let moved = |by| out.moved(T::UNIT.0, T::UNIT.1, by);
                *out = shift.next_number().and_then(moved).unwrap_or(*out);
            }
        }
    }

    #[inline]
    fn difference<F: Finding>(a: &T, b: &T, mode: Mode) -> Option<F> {
        let close = a.to_exact() == b.to_exact() || (mode.view != View::Exact && a.near(*b));
        F::fault(|| Self::fault(*a, mode)).or_else(|| (!close).then(|| F::between(a, b)))
    }
}

impl<T: Scalar<A>, A: Attributes> State for Number<T, A> {
    const SCHEMA: u64 = schema(
        "number",
        &[
            T::SCHEMA,
            T::GRID.min as u64,
            T::GRID.max as u64,
            T::GRID.form as u64,
            A::PREDICT as u64,
        ],
    );
    const FLAGS: Flags = T::FLAGS.and(Flags::RANGE).and(Flags::MOTION);

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        *self = Self { ..*other };
    }

    #[inline]
    fn forget(&mut self) {
        self.predictor = Predictor::default();
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self.value == other.value
    }

    #[inline]
    fn wakes(&self, new: &Self) -> bool {
        !self.predictor.moving & !self.same(new)
    }

    #[inline]
    fn can_wake(&self) -> bool {
        !self.predictor.moving
    }

    #[inline]
    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        Self::grid(out.shared.mode).write(self.get(), out.bits);
    }

    #[inline]
    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        self.set(Self::grid(input.shared.mode).read(&mut input.bits)?);
        self.predictor = Predictor::default();
        Ok(())
    }

    #[inline]
    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
        let Ok(moving) = self.code(new.get(), woken, out);
        moving
    }

    #[inline]
    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        self.code(0, woken, input)
    }

    #[inline]
    fn axes(&self) -> [i32; 3] {
        [self.get() as i32, 0, 0]
    }
}
