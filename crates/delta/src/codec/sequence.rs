//! Arrays, and the coding of equally long runs of items that lists share with them.

use core::array;

use super::attributes::{Attributes, Flags};
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mix, Mode, State};
use crate::fingerprint::schema;
use crate::{DecodeError, Delta};

/// The codec of `[T; N]`.
pub struct Array<C, const N: usize>(pub(super) [C; N]);

impl<T: Delta, const N: usize> Delta for [T; N] {
    type Codec<A: Attributes> = Array<T::Codec<A>, N>;
}

impl<C: Default, const N: usize> Default for Array<C, N> {
    fn default() -> Self {
        Self(array::from_fn(|_| C::default()))
    }
}

impl<T, C: Codec<T>, const N: usize> Codec<[T; N]> for Array<C, N> {
    #[inline]
    fn quantize(&mut self, value: &[T; N], mode: Mode) -> bool {
        let pairs = self.0.iter_mut().zip(value);
        pairs.fold(true, |fits, (state, item)| {
            state.quantize(item, mode) & fits
        })
    }

    #[inline]
    fn create(&self, mode: Mode) -> [T; N] {
        array::from_fn(|index| self.0[index].create(mode))
    }

    #[inline]
    fn restore(&self, out: &mut [T; N], mode: Mode) {
        for (state, item) in self.0.iter().zip(out) {
            state.restore(item, mode);
        }
    }

    #[inline]
    fn mix(out: &mut [T; N], a: &[T; N], b: &[T; N], how: Mix<'_>) {
        mix::<T, C>(out, a, b, how);
    }

    fn carry(from: &mut [T; N], into: &mut [T; N]) {
        for (from, into) in from.iter_mut().zip(into) {
            C::carry(from, into);
        }
    }

    fn difference<F: Finding>(a: &[T; N], b: &[T; N], mode: Mode) -> Option<F> {
        difference::<T, C, F>(a, b, mode)
    }
}

impl<C: State, const N: usize> State for Array<C, N> {
    const SCHEMA: u64 = schema("array", &[N as u64, C::SCHEMA]);
    const FLAGS: Flags = if N <= 3 && C::FLAGS.has(Flags::FLOAT) {
        C::FLAGS.and(Flags::AXES)
    } else {
        C::FLAGS.without(Flags::AXES)
    };

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        for (state, other) in self.0.iter_mut().zip(&other.0) {
            state.copy_from(other);
        }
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
        wakes(&self.0, &new.0)
    }

    #[inline]
    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        for state in &self.0 {
            state.write_whole(out);
        }
    }

    #[inline]
    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        let mut states = self.0.iter_mut();
        states.try_for_each(|state| state.read_whole(input))
    }

    #[inline]
    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
        write(&mut self.0, &new.0, woken, out)
    }

    #[inline]
    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        read(&mut self.0, woken, input)
    }

    #[inline]
    fn axes(&self) -> [i32; 3] {
        array::from_fn(|axis| self.0.get(axis).map_or(0, |state| state.axes()[0]))
    }
}

/// Up to this many items have a wake flag each. Longer runs give the gaps between woken items.
const FLAGGED: usize = 8;
const GAP_ORDER: u32 = 0;

#[inline]
pub(super) fn same<C: State>(a: &[C], b: &[C]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same(b))
}

#[inline]
pub(super) fn wakes<C: State>(old: &[C], new: &[C]) -> bool {
    old.len() != new.len() || old.iter().zip(new).any(|(old, new)| old.wakes(new))
}

#[inline]
pub(super) fn write<C: State, P: Probe>(
    old: &mut [C],
    new: &[C],
    woken: bool,
    out: &mut Encoder<'_, P>,
) -> bool {
    if woken && old.len() > FLAGGED {
        return write_sparse(old, new, out);
    }
    let mut moving = false;
    for (old, new) in old.iter_mut().zip(new) {
        let wakes = woken && old.wakes(new);
        if woken && old.can_wake() {
            out.bits.write_bool(wakes);
        }
        moving |= old.write(new, wakes, out);
    }
    moving
}

#[inline]
pub(super) fn read<C: State>(
    states: &mut [C],
    woken: bool,
    input: &mut Decoder<'_>,
) -> Result<bool, DecodeError> {
    if woken && states.len() > FLAGGED {
        return read_sparse(states, input);
    }
    let mut moving = false;
    for state in states {
        let wakes = woken && state.can_wake() && input.bits.read_bool()?;
        moving |= state.read(wakes, input)?;
    }
    Ok(moving)
}

/// Writes runs, each a count of items that do not wake, those items, and one that does.
fn write_sparse<C: State, P: Probe>(old: &mut [C], new: &[C], out: &mut Encoder<'_, P>) -> bool {
    let (mut start, mut moving) = (0, false);
    while start < old.len() {
        let rest = old[start..].iter().zip(&new[start..]);
        let gap = rest.take_while(|(old, new)| !old.wakes(new)).count();
        out.bits.write_gamma(gap as u64, GAP_ORDER);
        for index in start..old.len().min(start + gap + 1) {
            moving |= old[index].write(&new[index], index == start + gap, out);
        }
        start += gap + 1;
    }
    moving
}

fn read_sparse<C: State>(states: &mut [C], input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
    let (mut start, mut moving) = (0, false);
    while start < states.len() {
        let gap = input.bits.read_gamma(GAP_ORDER)?;
        if gap > (states.len() - start) as u64 {
            return Err(DecodeError::OutOfRange);
        }
        let gap = gap as usize;
        for (offset, state) in states[start..].iter_mut().take(gap + 1).enumerate() {
            moving |= state.read(offset == gap, input)?;
        }
        start += gap + 1;
    }
    Ok(moving)
}

/// Mixes item by item, unless the lengths differ and items cannot be paired.
#[inline]
pub(super) fn mix<T, C: Codec<T>>(out: &mut [T], a: &[T], b: &[T], mix: Mix<'_>) {
    if out.len() == a.len() && a.len() == b.len() {
        for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
            C::mix(out, a, b, mix);
        }
    }
}

pub(super) fn difference<T, C: Codec<T>, F: Finding>(a: &[T], b: &[T], mode: Mode) -> Option<F> {
    if a.len() != b.len() {
        return Some(F::of_lengths(a.len(), b.len()));
    }
    let mut pairs = a.iter().zip(b).enumerate();
    pairs.find_map(|(index, (a, b))| Some(C::difference::<F>(a, b, mode)?.at(index)))
}
