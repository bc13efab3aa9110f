use super::Codec;
use crate::{Attributes, Delta};
/// A vector.
pub trait Vector: Sized {
    /// Its codec.
    type Codec<A: Attributes>: Codec<Self>;
}
impl<T: Delta> Vector for T {
    type Codec<A: Attributes> = T::Codec<A>;
}
