use smallvec::SmallVec;

use super::attributes::{Attributes, Items};
use super::list::List;
use super::{Codec, Finding, Mix, Mode, sequence};
use crate::Delta;

/// On the wire it is a `Vec`.
impl<T: Delta, const N: usize> Delta for SmallVec<[T; N]> {
    type Codec<A: Attributes> = List<T::Codec<Items<A>>, A>;
}

impl<T, C: Codec<T>, A: Attributes, const N: usize> Codec<SmallVec<[T; N]>> for List<C, A> {
    #[inline]
    fn quantize(&mut self, value: &SmallVec<[T; N]>, mode: Mode) -> bool {
        self.quantize_slice(value, mode)
    }

    #[inline]
    fn create(&self, mode: Mode) -> SmallVec<[T; N]> {
        self.items().iter().map(|item| item.create(mode)).collect()
    }

    #[inline]
    fn restore(&self, out: &mut SmallVec<[T; N]>, mode: Mode) {
        out.truncate(self.items().len());
        let added = self.restore_slice(out, mode);
        out.extend(added.iter().map(|item| item.create(mode)));
    }

    fn mix(out: &mut SmallVec<[T; N]>, a: &SmallVec<[T; N]>, b: &SmallVec<[T; N]>, mix: Mix<'_>) {
        sequence::mix::<T, C>(out, a, b, mix);
    }

    fn difference<F: Finding>(a: &SmallVec<[T; N]>, b: &SmallVec<[T; N]>, mode: Mode) -> Option<F> {
        F::overlong::<A>(a.len(), mode).or_else(|| sequence::difference::<T, C, F>(a, b, mode))
    }
}
