use crate::codec::attributes::Plain;
use crate::codec::{Codec, Mix};
use crate::{Attributes, Difference, Quantized};

/// A type that can be quantized, sent as a delta, interpolated and compared.
///
/// Derive it. To implement it by hand, name a [`Via`](crate::Via) or a [`Whole`](crate::Whole) as
/// the codec; their pages have examples.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no delta form",
    note = "derive `Delta` for it, or mark the field `#[delta(skip)]`, `#[delta(serde)]`, \
            `#[delta(via = ..)]` or `#[delta(with = ..)]`"
)]
pub trait Delta: Clone {
    /// How the type is coded in a field that has the attributes `A`.
    type Codec<A: Attributes>: Codec<Self>;

    /// The value `t` of the way from `a` to `b`; a `t` over 1 extrapolates.
    ///
    /// Floats move in a line, angles and quaternions along the shortest arc. Everything else,
    /// such as enums whose variants differ, is `a` until `t` reaches 1 and `b` from then on.
    #[must_use]
    fn interpolate(a: &Self, b: &Self, t: f32) -> Self {
        let mut value = if t < 1.0 { a } else { b }.clone();
        Root::<Self>::mix(&mut value, a, b, Mix::Interpolate(t));
        value
    }

    /// [`interpolate`](Self::interpolate) into `self`, by way of its `clone_from`.
    fn interpolate_from(&mut self, a: &Self, b: &Self, t: f32) {
        self.clone_from(if t < 1.0 { a } else { b });
        Root::<Self>::mix(self, a, b, Mix::Interpolate(t));
    }

    /// Adds `weight * (to - from)` to the fields that interpolate, and leaves the rest alone.
    fn nudge(&mut self, from: &Self, to: &Self, weight: f32) {
        Root::<Self>::mix(self, from, to, Mix::Nudge(weight));
    }

    /// The value as a peer decodes it in [`View::Owner`]. Rounding it again changes nothing.
    #[must_use]
    fn rounded(&self) -> Self {
        Quantized::new(self, View::Owner).value()
    }

    /// The first field in which `other` is further from `self` than `view` allows.
    ///
    /// [`View::Exact`] compares bits. The other views allow half a step and the rounding of the
    /// float itself. They measure the two values without running the encoder, so a value that
    /// was clamped or cut short on its way does differ.
    fn first_difference(&self, other: &Self, view: View) -> Option<Difference> {
        Root::<Self>::difference(self, other, view)
    }

    /// Whether [`first_difference`](Self::first_difference) finds none, without building its text.
    fn same_as(&self, other: &Self, view: View) -> bool {
        Root::<Self>::difference::<()>(self, other, view).is_none()
    }
}

/// The codec of a value that is not a field of another.
pub(crate) type Root<T> = <T as Delta>::Codec<Plain>;

/// How much of a value a receiver gets. Skipped fields are in no view.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum View {
    /// At the declared precision. Owner-only fields are not sent, and read as their default.
    #[default]
    Public,
    /// At the declared precision, with owner-only fields.
    Owner,
    /// To the bit, with owner-only fields. Steps and ranges do not apply; length bounds do.
    Exact,
}
