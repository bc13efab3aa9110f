use super::Codec;
use crate::{Attributes, Delta};
/// A quaternion.
pub trait Quaternions: Sized {
    /// Its codec.
    type Codec<A: Attributes>: Codec<Self>;
}
impl<T: Delta> Quaternions for T {
    type Codec<A: Attributes> = T::Codec<super::attributes::Plain>;
}
