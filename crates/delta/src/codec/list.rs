//! Lists. A reader allocates only for items that are really in its input, whatever length that claims.

use alloc::vec::Vec;
use core::marker::PhantomData;

use super::attributes::{Attributes, Flags, Items, bound_schema};
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mix, Mode, State, release_excess, sequence};
use crate::fingerprint::schema;
use crate::{DecodeError, Delta};

/// The codec of `Vec`. Items are coded against the item at the same index.
#[derive(Default)]
pub struct List<C, A> {
    /// The items, then spares that keep their buffers for when the list grows again.
    slots: Vec<C>,
    len: usize,
    attributes: PhantomData<A>,
}

impl<T: Delta> Delta for Vec<T> {
    type Codec<A: Attributes> = List<T::Codec<Items<A>>, A>;
}

impl<C: State, A: Attributes> List<C, A> {
    #[inline]
    pub(super) fn items(&self) -> &[C] {
        &self.slots[..self.len]
    }

    /// Sets the length. New items hold stale values.
    #[inline]
    pub(super) fn resize(&mut self, len: usize) -> &mut [C] {
        self.len = len;
        if self.slots.len() < self.len {
            self.grow();
        }
        &mut self.slots[..self.len]
    }

    #[inline]
    pub(super) fn quantize_slice<T>(&mut self, items: &[T], mode: Mode) -> bool
    where
        C: Codec<T>,
    {
        let len = mode.cut::<A>(items.len());
        let mut fits = len == items.len();
        for (state, item) in self.resize(len).iter_mut().zip(items) {
            fits &= state.quantize(item, mode);
        }
        release_excess(&mut self.slots, self.len);
        fits
    }

    /// Restores the items that `out` has room for, and returns the rest.
    #[inline]
    pub(super) fn restore_slice<T>(&self, out: &mut [T], mode: Mode) -> &[C]
    where
        C: Codec<T>,
    {
        let (present, missing) = self.items().split_at(out.len().min(self.len));
        for (state, item) in present.iter().zip(out) {
            state.restore(item, mode);
        }
        missing
    }

    #[cold]
    fn grow(&mut self) {
        self.slots.resize_with(self.len, C::default);
    }

    /// Writes items whole. Each takes at least a bit, so that input bounds what a reader allocates.
    fn write_items<P: Probe>(items: &[C], out: &mut Encoder<'_, P>) {
        for item in items {
            let start = out.bits.bit_len();
            item.write_whole(out);
            if out.bits.bit_len() == start {
                out.bits.write_bool(false);
            }
        }
    }

    /// Reads items until there are `len`, growing only as they prove to be there.
    fn read_items(&mut self, len: usize, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        for index in self.len..len {
            let start = input.bits.bit_position();
            self.resize(index + 1)[index].read_whole(input)?;
            if input.bits.bit_position() == start {
                input.bits.read_bool()?;
            }
        }
        release_excess(&mut self.slots, self.len);
        Ok(())
    }
}

impl<T, C: Codec<T>, A: Attributes> Codec<Vec<T>> for List<C, A> {
    #[inline]
    fn quantize(&mut self, value: &Vec<T>, mode: Mode) -> bool {
        self.quantize_slice(value, mode)
    }

    fn create(&self, mode: Mode) -> Vec<T> {
        self.items().iter().map(|item| item.create(mode)).collect()
    }

    #[inline]
    fn restore(&self, out: &mut Vec<T>, mode: Mode) {
        out.truncate(self.len);
        for item in self.restore_slice(out, mode) {
            out.push(item.create(mode));
        }
    }

    fn mix(out: &mut Vec<T>, a: &Vec<T>, b: &Vec<T>, mix: Mix<'_>) {
        sequence::mix::<T, C>(out, a, b, mix);
    }

    fn difference<F: Finding>(a: &Vec<T>, b: &Vec<T>, mode: Mode) -> Option<F> {
        F::overlong::<A>(a.len(), mode).or_else(|| sequence::difference::<T, C, F>(a, b, mode))
    }
}

impl<C: State, A: Attributes> State for List<C, A> {
    const SCHEMA: u64 = schema("list", &[bound_schema(A::MAX_LEN), C::SCHEMA]);
    const FLAGS: Flags = C::FLAGS
        .and(Flags::MAX_LEN)
        .without(Flags::AXES)
        .bound_if(A::MAX_LEN.is_some());

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        for (state, other) in self.resize(other.len).iter_mut().zip(other.items()) {
            state.copy_from(other);
        }
        release_excess(&mut self.slots, self.len);
    }

    #[inline]
    fn forget(&mut self) {
        self.slots[..self.len].iter_mut().for_each(C::forget);
    }

    #[inline]
    fn visit_heap(&self, depth: u32, visit: &mut impl FnMut(*const u8, usize)) {
        // The processor follows a long list by itself.
        let first = &self.slots[..self.len.min(4)];
        match depth.checked_sub(1) {
            Some(depth) => first.iter().for_each(|item| item.visit_heap(depth, visit)),
            None if first.is_empty() => {}
            None => visit(first.as_ptr().cast(), size_of_val(first)),
        }
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        sequence::same(self.items(), other.items())
    }

    #[inline]
    fn wakes(&self, new: &Self) -> bool {
        sequence::wakes(self.items(), new.items())
    }

    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        out.write_len::<A>(self.len);
        Self::write_items(self.items(), out);
    }

    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        self.len = 0;
        let len = input.read_len::<A>()?;
        self.read_items(len, input)
    }

    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
        if woken {
            out.bits.write_bool(self.len != new.len);
            if self.len != new.len {
                out.write_len::<A>(new.len);
            }
        }
        let common = self.len.min(new.len);
        let (kept, added) = self.resize(new.len).split_at_mut(common);
        let (new_kept, new_added) = new.items().split_at(common);
        let moving = sequence::write(kept, new_kept, woken, out);
        for (state, new) in added.iter_mut().zip(new_added) {
            state.copy_from(new);
        }
        Self::write_items(added, out);
        moving
    }

    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        let resized = woken && input.bits.read_bool()?;
        let len = if resized {
            input.read_len::<A>()?
        } else {
            self.len
        };
        let moving = sequence::read(self.resize(self.len.min(len)), woken, input)?;
        self.read_items(len, input)?;
        Ok(moving)
    }
}
