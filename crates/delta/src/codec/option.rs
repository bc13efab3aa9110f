use super::attributes::{Attributes, Flags};
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mix, Mode, State, swap_if_pressed};
use crate::fingerprint::schema;
use crate::{DecodeError, Delta};

/// The codec of `Option`.
#[derive(Default)]
pub struct Optional<C>(Option<C>);

impl<T: Delta> Delta for Option<T> {
    type Codec<A: Attributes> = Optional<T::Codec<A>>;
}

impl<T, C: Codec<T>> Codec<Option<T>> for Optional<C> {
    #[inline]
    fn quantize(&mut self, value: &Option<T>, mode: Mode) -> bool {
        match value {
            Some(value) => self.0.get_or_insert_default().quantize(value, mode),
            None => {
                self.0 = None;
                true
            }
        }
    }

    #[inline]
    fn create(&self, mode: Mode) -> Option<T> {
        self.0.as_ref().map(|inner| inner.create(mode))
    }

    #[inline]
    fn restore(&self, out: &mut Option<T>, mode: Mode) {
        match (&self.0, out) {
            (Some(inner), Some(out)) => inner.restore(out, mode),
            (_, out) => *out = self.create(mode),
        }
    }

    fn mix(out: &mut Option<T>, a: &Option<T>, b: &Option<T>, mix: Mix<'_>) {
        if let (Some(out), Some(a), Some(b)) = (out, a, b) {
            C::mix(out, a, b, mix);
        }
    }

    fn carry(from: &mut Option<T>, into: &mut Option<T>) {
        match (from, into) {
            (Some(from), Some(into)) => C::carry(from, into),
            (from, into) => swap_if_pressed::<_, Self>(from, into),
        }
    }

    fn difference<F: Finding>(a: &Option<T>, b: &Option<T>, mode: Mode) -> Option<F> {
        match (a, b) {
            (Some(a), Some(b)) => C::difference(a, b, mode),
            (Some(_), None) => Some(F::of_variants("Some", "None")),
            (None, Some(_)) => Some(F::of_variants("None", "Some")),
            (None, None) => None,
        }
    }
}

impl<C: State> State for Optional<C> {
    const SCHEMA: u64 = schema("option", &[C::SCHEMA]);
    const FLAGS: Flags = C::FLAGS.without(Flags::AXES);

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        copy(&mut self.0, &other.0);
    }

    #[inline]
    fn forget(&mut self) {
        self.0.iter_mut().for_each(C::forget);
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        same(&self.0, &other.0)
    }

    #[inline]
    fn wakes(&self, new: &Self) -> bool {
        match (&self.0, &new.0) {
            (Some(old), Some(new)) => old.wakes(new),
            (old, new) => old.is_some() != new.is_some(),
        }
    }

    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        out.bits.write_bool(self.0.is_some());
        if let Some(inner) = &self.0 {
            inner.write_whole(out);
        }
    }

    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        if input.bits.read_bool()? {
            return self.0.get_or_insert_default().read_whole(input);
        }
        self.0 = None;
        Ok(())
    }

    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
        if let (Some(old), Some(new)) = (&mut self.0, &new.0) {
            if woken {
                out.bits.write_bool(true);
            }
            return old.write(new, woken, out);
        }
        if woken {
            self.copy_from(new);
            self.write_whole(out);
        }
        false
    }

    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        match &mut self.0 {
            Some(inner) if !woken || input.bits.read_bool()? => return inner.read(woken, input),
            Some(_) => self.0 = None,
            None if woken => self.read_whole(input)?,
            None => {}
        }
        Ok(false)
    }
}

#[inline]
fn copy<C: State>(target: &mut Option<C>, source: &Option<C>) {
    match source {
        Some(source) => target.get_or_insert_default().copy_from(source),
        None => *target = None,
    }
}

#[inline]
fn same<C: State>(a: &Option<C>, b: &Option<C>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a.same(b),
        _ => a.is_some() == b.is_some(),
    }
}
