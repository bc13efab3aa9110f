//! `()`, `PhantomData` and `bool`.

use core::marker::PhantomData;

use super::attributes::Attributes;
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mix, Mode, State};
use crate::fingerprint::schema;
use crate::{DecodeError, Delta};

/// The codec of a type with one value, which takes no bits.
#[derive(Default)]
pub struct Nothing;

impl Delta for () {
    type Codec<A: Attributes> = Nothing;
}

impl<T: ?Sized> Delta for PhantomData<T> {
    type Codec<A: Attributes> = Nothing;
}

impl<T: Default> Codec<T> for Nothing {
    fn quantize(&mut self, _: &T, _: Mode) -> bool {
        true
    }

    fn create(&self, _: Mode) -> T {
        T::default()
    }

    fn difference<F: Finding>(_: &T, _: &T, _: Mode) -> Option<F> {
        None
    }
}

impl State for Nothing {
    const SCHEMA: u64 = schema("struct", &[]);

    #[inline]
    fn copy_from(&mut self, _: &Self) {}

    #[inline]
    fn same(&self, _: &Self) -> bool {
        true
    }

    fn write_whole<P: Probe>(&self, _: &mut Encoder<'_, P>) {}

    fn read_whole(&mut self, _: &mut Decoder<'_>) -> Result<(), DecodeError> {
        Ok(())
    }

    fn write<P: Probe>(&mut self, _: &Self, _: bool, _: &mut Encoder<'_, P>) -> bool {
        false
    }

    fn read(&mut self, _: bool, _: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        Ok(false)
    }
}

/// The codec of `bool`. Once woken it sends its value, not a toggle, so a needless write is safe.
#[derive(Default)]
pub struct Flag(bool);

impl Delta for bool {
    type Codec<A: Attributes> = Flag;
}

impl Codec<bool> for Flag {
    #[inline]
    fn quantize(&mut self, value: &bool, _: Mode) -> bool {
        self.0 = *value;
        true
    }

    #[inline]
    fn create(&self, _: Mode) -> bool {
        self.0
    }

    #[inline]
    fn mix(out: &mut bool, a: &bool, b: &bool, mix: Mix<'_>) {
        if matches!(mix, Mix::Latch) && a != b {
            *out = *a;
        }
    }

    fn difference<F: Finding>(a: &bool, b: &bool, _: Mode) -> Option<F> {
        (a != b).then(|| F::between(a, b))
    }
}

impl State for Flag {
    const SCHEMA: u64 = schema("bool", &[]);

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        self.0 = other.0;
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    #[inline]
    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        out.bits.write_bool(self.0);
    }

    #[inline]
    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        self.0 = input.bits.read_bool()?;
        Ok(())
    }

    #[inline]
    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
        if woken {
            self.0 = new.0;
            self.write_whole(out);
        }
        false
    }

    #[inline]
    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        if woken {
            self.read_whole(input)?;
        }
        Ok(false)
    }
}
