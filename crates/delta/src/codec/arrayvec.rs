use core::marker::PhantomData;

use arrayvec::ArrayVec;

use super::attributes::{Attributes, Items};
use super::list::List;
use super::{Codec, Finding, Mix, Mode, sequence};
use crate::Delta;

/// On the wire it is a `Vec` with `max_len = N`.
impl<T: Delta, const N: usize> Delta for ArrayVec<T, N> {
    type Codec<A: Attributes> = List<T::Codec<Items<A>>, Capacity<A, N>>;
}

/// The lesser of a declared bound and `N`.
#[derive(Default)]
pub struct Capacity<A, const N: usize>(PhantomData<A>);

impl<A: Attributes, const N: usize> Attributes for Capacity<A, N> {
    const MAX_LEN: Option<usize> = match A::MAX_LEN {
        Some(max) if max < N => Some(max),
        _ => Some(N),
    };
    const CAPACITY: Option<usize> = Some(N);
}

impl<T, C: Codec<T>, A: Attributes, const N: usize> Codec<ArrayVec<T, N>>
    for List<C, Capacity<A, N>>
{
    #[inline]
    fn quantize(&mut self, value: &ArrayVec<T, N>, mode: Mode) -> bool {
        self.quantize_slice(value, mode)
    }

    #[inline]
    fn create(&self, mode: Mode) -> ArrayVec<T, N> {
        self.items().iter().map(|item| item.create(mode)).collect()
    }

    #[inline]
    fn restore(&self, out: &mut ArrayVec<T, N>, mode: Mode) {
        out.truncate(self.items().len());
        for item in self.restore_slice(out, mode) {
            out.push(item.create(mode));
        }
    }

    fn mix(out: &mut ArrayVec<T, N>, a: &ArrayVec<T, N>, b: &ArrayVec<T, N>, mix: Mix<'_>) {
        sequence::mix::<T, C>(out, a, b, mix);
    }

    fn difference<F: Finding>(a: &ArrayVec<T, N>, b: &ArrayVec<T, N>, mode: Mode) -> Option<F> {
        F::overlong::<Capacity<A, N>>(a.len(), mode)
            .or_else(|| sequence::difference::<T, C, F>(a, b, mode))
    }
}
