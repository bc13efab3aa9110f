//! References to things outside a value, such as entities, and finding them at any depth.

use core::marker::PhantomData;

use derive_where::derive_where;

use super::attributes::{Attributes, Flags};
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mix, Mode, State, forward_state};
use crate::delta::Root;
use crate::{Baseline, BitWriter, DecodeError, Delta, Quantized, View};

/// Coded exactly as `T`, and reported by [`encode_noting`] as a number.
#[derive(Clone)]
pub struct Reference<T>(pub T);

/// The codec of a [`Reference`].
#[derive_where(Default; C)]
pub struct Referring<T, C>(C, PhantomData<fn() -> T>);

impl<T: Delta + Copy + Into<u64> + From<u64>> Delta for Reference<T> {
    type Codec<A: Attributes> = Referring<T, T::Codec<A>>;
}

impl<T: Copy + Into<u64> + From<u64>, C: Codec<T>> Codec<Reference<T>> for Referring<T, C> {
    #[inline]
    fn quantize(&mut self, value: &Reference<T>, mode: Mode) -> bool {
        self.0.quantize(&value.0, mode)
    }

    #[inline]
    fn create(&self, mode: Mode) -> Reference<T> {
        Reference(self.0.create(mode))
    }

    #[inline]
    fn mix(out: &mut Reference<T>, _: &Reference<T>, _: &Reference<T>, mix: Mix<'_>) {
        if let Mix::Refer(map) = mix {
            out.0 = map(out.0.into()).into();
        }
    }

    fn difference<F: Finding>(a: &Reference<T>, b: &Reference<T>, mode: Mode) -> Option<F> {
        C::difference(&a.0, &b.0, mode)
    }
}

impl<T: Into<u64>, C: Codec<T>> State for Referring<T, C> {
    const SCHEMA: u64 = C::SCHEMA;
    const FLAGS: Flags = C::FLAGS.and(Flags::REFERENCE);

    #[inline]
    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        out.refer(self.0.create(out.shared.mode).into());
        self.0.write_whole(out);
    }

    forward_state!(all but write_whole);
}

/// [`encode_any`](crate::internal::encode_any), also calling `note` with each [`Reference`] in `value`.
pub fn encode_noting<T: Delta>(value: &T, writer: &mut BitWriter, note: impl FnMut(u64)) {
    let value = Quantized::new(value, View::Owner);
    Baseline::default().write_probed(&value, None, writer, Listener(note));
}

/// Whether `T` can have a [`Reference`] at any depth.
pub const fn holds_references<T: Delta>() -> bool {
    Root::<T>::FLAGS.has(Flags::REFERENCE)
}

/// Replaces each [`Reference`] in `value`, by way of its number.
pub fn map_references<T: Delta>(value: &mut T, map: &dyn Fn(u64) -> u64) {
    if holds_references::<T>() {
        let old = value.clone();
        Root::<T>::mix(value, &old, &old, Mix::Refer(map));
    }
}

struct Listener<F>(F);

impl<F: FnMut(u64)> Probe for Listener<F> {
    fn enter(&mut self, _: &'static str, _: usize) {}

    fn leave(&mut self, _: usize) {}

    fn refer(&mut self, number: u64) {
        self.0(number);
    }
}
