//! What a value is coded for: its receiver's view, and which bounds hold.

use super::attributes::Attributes;
use crate::View;

/// The `max_len` of a string, list or map that declares none and comes from an untrusted peer.
const UNTRUSTED_MAX_LEN: usize = 1024;

/// A view, and the bounds that hold in it.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Mode {
    pub(crate) view: View,
    pub(crate) bounds: Bounds,
}

/// Which bounds hold. Bits are only ever coded under the first two.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Bounds {
    /// Those of the attributes. A float may be half a step outside, since it rounds to the end.
    #[default]
    Declared,
    /// None, for an outlier: numbers are exact, and collections of any length.
    Lifted,
    /// The declared ones, and also finite floats and a bound on every length.
    Untrusted,
    /// As `Untrusted`, without the half step, for a value that will not be rounded.
    Strict,
}

impl Mode {
    pub(crate) const fn new(view: View, bounds: Bounds) -> Self {
        Self { view, bounds }
    }

    /// Whether numbers keep all of their bits.
    #[inline]
    pub(super) fn is_exact(self) -> bool {
        self.view == View::Exact || self.bounds == Bounds::Lifted
    }

    /// Whether NaN and infinity are out of bounds for a float without a step.
    #[inline]
    pub(super) fn needs_finite<A: Attributes>(self) -> bool {
        matches!(self.bounds, Bounds::Untrusted | Bounds::Strict) && !A::NON_FINITE
    }

    #[inline]
    pub(crate) fn max_len<A: Attributes>(self) -> Option<usize> {
        match self.bounds {
            Bounds::Declared => A::MAX_LEN,
            Bounds::Lifted => A::CAPACITY,
            Bounds::Untrusted | Bounds::Strict => A::MAX_LEN.or(Some(UNTRUSTED_MAX_LEN)),
        }
    }

    /// `len`, cut to the bound.
    #[inline]
    pub(super) fn cut<A: Attributes>(self, len: usize) -> usize {
        self.max_len::<A>().map_or(len, |max| len.min(max))
    }
}

impl From<View> for Mode {
    #[inline]
    fn from(view: View) -> Self {
        Self::new(view, Bounds::Declared)
    }
}
