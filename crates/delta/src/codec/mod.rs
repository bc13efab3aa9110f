//! The machinery under [`Delta`](crate::Delta): one codec for each kind of field.
//!
//! A codec's value is its state: the field as integers, and what predicts its next change. Every
//! number in it is *at rest* or *moving*. A moving number is coded in every delta. One at rest
//! costs nothing until it changes, which *wakes* it and each container around it.
//!
//! All prediction is in integers, so that the writer and the reader agree to the bit on any
//! platform. `docs/formats.md` specifies the result.

// These types appear only as associated types, so nobody can print one.
#![allow(missing_debug_implementations)]

#[cfg(feature = "arrayvec")]
mod arrayvec;
pub(crate) mod attributes;
pub(crate) mod blob;
mod collections;
pub(crate) mod components;
pub(crate) mod context;
pub(crate) mod fields;
pub(crate) mod finding;
#[cfg(any(feature = "glam", feature = "glam032", feature = "mint"))]
mod foreign;
mod grid;
mod list;
mod map;
mod mode;
mod number;
mod option;
#[cfg(test)]
mod optional_tests;
pub(crate) mod position;
mod predictor;
pub(crate) mod press;
pub(crate) mod private;
pub(crate) mod proxy;
mod quaternion;
pub(crate) mod reference;
pub(crate) mod rotation;
mod scalar;
mod sequence;
#[cfg(feature = "serde")]
pub(crate) mod serde;
pub(crate) mod shift;
mod simple;
#[cfg(feature = "smallvec")]
mod smallvec;
mod tuple;

pub(crate) use mode::Bounds;
pub use mode::Mode;

use crate::DecodeError;
use attributes::Flags;
use context::{Decoder, Encoder, Probe};
use finding::Finding;

/// The half of a codec that turns values into integers and back.
pub trait Codec<T>: State {
    /// Stores `value`, and returns whether it is within the bounds of `mode`. If not, the nearest
    /// value that is has been stored. Only called on a state that has never coded a delta.
    fn quantize(&mut self, value: &T, mode: Mode) -> bool;

    /// The stored value.
    fn create(&self, mode: Mode) -> T;

    /// [`create`](Self::create), reusing the buffers of `out`.
    #[inline]
    fn restore(&self, out: &mut T, mode: Mode) {
        *out = self.create(mode);
    }

    /// Applies `mix` to each part of `out` that `a` and `b` also have.
    #[inline]
    fn mix(_out: &mut T, _a: &T, _b: &T, _mix: Mix<'_>) {}

    /// Gives `into` the presses of `from`. Any that they displace end up in `from`.
    ///
    /// Codecs that can pair up their parts override this, so that only the presses change places.
    #[inline]
    fn carry(from: &mut T, into: &mut T) {
        swap_if_pressed::<T, Self>(from, into);
    }

    /// The first place where `a` and `b` are further apart than `mode` allows.
    fn difference<F: Finding>(a: &T, b: &T, mode: Mode) -> Option<F>;
}

/// The half of a codec that turns integers into bits and back.
///
/// A write and the matching read must leave equal states, prediction included.
pub trait State: Default + Send + Sync {
    /// A hash of the wire format. As a constant, it also makes a recursive type fail to compile,
    /// whose decoder could be made to overflow the stack.
    const SCHEMA: u64;

    /// The attributes that have an effect on this codec, and what it holds.
    const FLAGS: Flags = Flags::NONE;

    /// `clone_from`, which derived and built-in `Clone` do not forward to fields.
    fn copy_from(&mut self, other: &Self);

    /// Resets the prediction and keeps the value. Only a codec that predicts nothing may leave it out.
    #[inline]
    fn forget(&mut self) {}

    /// Shows `visit` the blocks of memory that are behind `depth` others, without reading those, so
    /// that they can be prefetched. A codec may leave any out.
    #[inline]
    fn visit_heap(&self, _depth: u32, _visit: &mut impl FnMut(*const u8, usize)) {}

    /// Whether the values are equal, whatever the prediction.
    fn same(&self, other: &Self) -> bool;

    /// Whether anything at rest in `self` differs in `new`.
    #[inline]
    fn wakes(&self, new: &Self) -> bool {
        !self.same(new)
    }

    /// False if nothing is at rest, so that no flag need say whether it woke.
    #[inline]
    fn can_wake(&self) -> bool {
        true
    }

    /// Writes the value with no baseline.
    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>);

    /// Reads what [`write_whole`](Self::write_whole) wrote, and resets the prediction.
    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError>;

    /// Writes the change to `new` and takes its value. Returns whether anything is left moving.
    ///
    /// `woken` is true if [`wakes`](Self::wakes) is, and may be true otherwise.
    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool;

    /// Reads what [`write`](Self::write) wrote.
    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError>;

    /// The first three integers of a vector, for predicting another field from it.
    #[inline]
    fn axes(&self) -> [i32; 3] {
        [0; 3]
    }
}

/// How to change a value in the light of two others of its type.
#[derive(Clone, Copy)]
pub enum Mix<'a> {
    /// What interpolates goes this share of the way from the first to the second.
    Interpolate(f32),
    /// What interpolates gains this share of their difference.
    Nudge(f32),
    /// Each `bool` in which they differ becomes that of the first.
    Latch,
    /// Each [`Press`](crate::Press) is released.
    Release,
    /// One of the numbers that interpolate gains an amount.
    Shift(&'a shift::Shift),
    /// Each [`Reference`](reference::Reference) is replaced, by way of its number.
    Refer(&'a dyn Fn(u64) -> u64),
}

/// [`Codec::carry`] for values that differ in shape: a press takes what surrounds it along.
pub fn swap_if_pressed<T, C: Codec<T>>(from: &mut T, into: &mut T) {
    if is_pressed::<T, C>(from) {
        core::mem::swap(from, into);
    }
}

/// Whether any press in `value` is pressed. Comparing it with itself finds nothing else.
fn is_pressed<T, C: Codec<T>>(value: &T) -> bool {
    C::FLAGS.has(Flags::PRESS)
        && C::difference::<finding::Pressed>(value, value, crate::View::Exact.into()).is_some()
}

/// The methods of [`State`] for a newtype over another codec.
macro_rules! forward_state {
    () => {
        #[inline]
        fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
            self.0.write_whole(out);
        }

        forward_state!(all but write_whole);
    };
    (all but write_whole) => {
        #[inline]
        fn copy_from(&mut self, other: &Self) {
            self.0.copy_from(&other.0);
        }

        #[inline]
        fn forget(&mut self) {
            self.0.forget();
        }

        #[inline]
        fn visit_heap(&self, depth: u32, visit: &mut impl FnMut(*const u8, usize)) {
            self.0.visit_heap(depth, visit);
        }

        #[inline]
        fn same(&self, other: &Self) -> bool {
            self.0.same(&other.0)
        }

        #[inline]
        fn wakes(&self, new: &Self) -> bool {
            self.0.wakes(&new.0)
        }

        #[inline]
        fn can_wake(&self) -> bool {
            self.0.can_wake()
        }

        #[inline]
        fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
            self.0.read_whole(input)
        }

        #[inline]
        fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
            self.0.write(&new.0, woken, out)
        }

        #[inline]
        fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
            self.0.read(woken, input)
        }

        #[inline]
        fn axes(&self) -> [i32; 3] {
            self.0.axes()
        }
    };
}
use forward_state;

/// Frees a long buffer of which under a quarter is `used`. States are recycled, so without this
/// every one of them would in time be as large as the largest value that any has held.
#[inline]
fn release_excess<T>(buffer: &mut alloc::vec::Vec<T>, used: usize) {
    /// Items that are always kept, so that ordinary changes of length allocate nothing.
    const KEPT: usize = 64;
    if buffer.capacity() > KEPT && buffer.capacity() / 4 > used {
        buffer.truncate(used);
        buffer.shrink_to_fit();
    }
}
