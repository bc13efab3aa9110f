use core::marker::PhantomData;

use super::attributes::Takes;
use super::context::{Channel, Decoder, Encoder, Probe};
use super::grid::Grid;
use super::scalar::{Scalar, Word};
use super::track::Track;
use super::{Bounds, Codec, Finding, Mix, Mode, State};
use crate::fingerprint::schema;
use crate::{Attributes, DecodeError, EncodeError, View};

/// The codec of every integer and float.
pub struct Number<T: Scalar<A>, A> {
    value: T::Word,
    pub(super) track: Track,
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
        if woken || self.track.moving {
            let grid = Self::grid(channel.shared().mode);
            let guess = self.track.guess(A::PREDICT, channel.shared().age);
            let change = self
                .track
                .code(new.wrapping_sub(self.get()), guess, grid, channel)?;
            self.set(C::admit(grid, new, self.get().wrapping_add(change))?);
        }
        Ok(self.track.moving)
    }
}

impl<T: Scalar<A>, A> Default for Number<T, A> {
    fn default() -> Self {
        Self {
            value: Word::narrow(0),
            track: Track::default(),
            attributes: PhantomData,
        }
    }
}

impl<T: Scalar<A>, A: Attributes> Codec<T> for Number<T, A> {
    #[inline]
    fn quantize(&mut self, value: &T, mode: Mode) -> bool {
        if mode.is_exact() {
            self.set(value.to_exact());
            return true;
        }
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
    fn mix(out: &mut T, a: &T, b: &T, mix: Mix) {
        match mix {
            _ if !T::INTERPOLATES => {}
            Mix::Interpolate(0.0 | 1.0) | Mix::Nudge(0.0) | Mix::Latch | Mix::Release => {}
            Mix::Interpolate(t) => *out = a.moved(*a, *b, t).unwrap_or(*out),
            Mix::Nudge(weight) => *out = out.moved(*a, *b, weight).unwrap_or(*out),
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
    const TAKES: Takes = T::TAKES.and(Takes::RANGE).and(Takes::MOTION);

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        *self = Self { ..*other };
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self.value == other.value
    }

    #[inline]
    fn wakes(&self, new: &Self) -> bool {
        !self.track.moving & !self.same(new)
    }

    #[inline]
    fn can_wake(&self) -> bool {
        !self.track.moving
    }

    #[inline]
    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        Self::grid(out.shared.mode).write(self.get(), out.bits);
    }

    #[inline]
    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        self.set(Self::grid(input.shared.mode).read(&mut input.bits)?);
        self.track = Track::default();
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
