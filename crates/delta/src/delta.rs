use crate::codec::attributes::{Attributes, Flags, Plain};
use crate::codec::{Bounds, Codec, Mix, Mode, State};
use crate::{Difference, EncodeError, View};

/// A type that can be quantized, sent as a delta, interpolated and compared.
///
/// Derive it. For a field of a type that you cannot derive it for, see [`Proxy`](crate::Proxy) and
/// [`BitCodec`](crate::BitCodec).
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no delta form",
    note = "derive `Delta` for it, or mark the field `#[delta(skip)]`, `#[delta(serde)]`, \
            `#[delta(via = ..)]` or `#[delta(with = ..)]`"
)]
pub trait Delta: Clone {
    /// How the type is coded in a field that has the attributes `A`.
    #[doc(hidden)]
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

    /// Adds `weight * (to - from)` to the fields that interpolate, and leaves the rest alone.
    fn nudge(&mut self, from: &Self, to: &Self, weight: f32) {
        Root::<Self>::mix(self, from, to, Mix::Nudge(weight));
    }

    /// The value rounded to its steps, clamped to its ranges and cut to its lengths, so that
    /// [`encode`](crate::encode) takes it. Rounding it again changes nothing.
    #[must_use]
    fn rounded(&self) -> Self {
        round(self, Bounds::Declared)
    }

    /// Checks a value from a peer that may cheat, as a tickwire server does with all that a client
    /// sends.
    ///
    /// # Errors
    /// Names the first field that is outside its declared bounds, is NaN or infinite without being
    /// marked `non_finite`, or is longer than 1,024 without a `max_len`.
    fn check_untrusted(&self) -> Result<(), EncodeError> {
        crate::audit::check(self, Bounds::Untrusted)
    }

    /// The first field in which `other` is further from `self` than `view` allows.
    ///
    /// [`View::Exact`] compares bits. The other views allow half a step and the rounding of the
    /// float itself.
    fn first_difference(&self, other: &Self, view: View) -> Option<Difference> {
        Root::<Self>::difference(self, other, view.into())
    }

    /// Whether [`first_difference`](Self::first_difference) finds none, without building its text.
    fn same_as(&self, other: &Self, view: View) -> bool {
        Root::<Self>::difference::<()>(self, other, view.into()).is_none()
    }
}

/// The codec of a value that is not a field of another.
pub(crate) type Root<T> = <T as Delta>::Codec<Plain>;

pub(crate) fn round<T: Delta>(value: &T, bounds: Bounds) -> T {
    let (mut state, mode) = (Root::<T>::default(), Mode::new(View::Owner, bounds));
    state.quantize(value, mode);
    state.create(mode)
}

/// Whether `T` has a field, at any depth, that `view` leaves out.
pub const fn hides_fields<T: Delta>(view: View) -> bool {
    Root::<T>::FLAGS.has_any(view.hidden())
}

/// Whether `T` has a team-only field at any depth.
pub const fn has_team_only<T: Delta>() -> bool {
    Root::<T>::FLAGS.has(Flags::TEAM_ONLY)
}
