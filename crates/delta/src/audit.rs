//! Finding the field of a value that is out of bounds.
//!
//! Comparing a value with itself visits every field and finds no difference, so an audit is a
//! [`Finding`] that answers to something else on the way.

use core::fmt;

use crate::codec::components::Pair;
use crate::codec::finding::{Finding, prefixed};
use crate::codec::{Bounds, Codec, Mode};
use crate::delta::Root;
use crate::{Delta, EncodeError, View};

/// Checks that no string, list or map in `value` is longer than its `max_len`.
///
/// # Errors
/// Names the first that is.
pub fn check_lengths<T: Delta>(value: &T) -> Result<(), EncodeError> {
    find::<T, LENGTHS>(value, Bounds::Declared)
}

/// Whether no float in `value` is NaN or infinite. Fields marked `non_finite`, `skip` or `with`
/// are not looked into.
pub fn is_finite<T: Delta>(value: &T) -> bool {
    find::<T, FINITENESS>(value, Bounds::Untrusted).is_ok()
}

/// Makes a value that a client sent fit for the game, which may then rely on its bounds.
///
/// # Errors
/// As [`Delta::check_untrusted`].
pub fn admit<T: Delta>(value: &mut T) -> Result<(), EncodeError> {
    if check(value, Bounds::Strict).is_err() {
        value.check_untrusted()?;
        // It came by another format, so it has not been rounded, and is just past an end.
        *value = value.rounded();
    }
    Ok(())
}

/// `value` rounded, and changed as little as it takes to pass [`Delta::check_untrusted`].
pub fn clamp<T: Delta>(value: &T) -> T {
    crate::delta::round(value, Bounds::Untrusted)
}

/// `value` with the fields that `view` leaves out at their defaults, and nothing rounded.
pub fn redact<T: Delta>(value: &T, view: View) -> T {
    let (mut state, mode) = (Root::<T>::default(), Mode::new(view, Bounds::Lifted));
    state.quantize(value, mode);
    let mut redacted = value.clone();
    state.restore(&mut redacted, mode);
    redacted
}

/// [`clamp`]s `value` if it is out of bounds, and otherwise leaves it exactly as it is.
pub fn confine<T: Delta>(value: &mut T) {
    if check(value, Bounds::Strict).is_err() {
        *value = clamp(value);
    }
}

pub(crate) fn check<T: Delta>(value: &T, bounds: Bounds) -> Result<(), EncodeError> {
    find::<T, { LENGTHS | FINITENESS | OTHERS }>(value, bounds)
}

const LENGTHS: u8 = 1;
const FINITENESS: u8 = 2;
const OTHERS: u8 = 4;

fn find<T: Delta, const KINDS: u8>(value: &T, bounds: Bounds) -> Result<(), EncodeError> {
    let found = Root::<T>::difference(value, value, Mode::new(View::Owner, bounds));
    let Some(Fault::<KINDS>(Some(mut error))) = found else {
        return Ok(());
    };
    if error.field().is_empty() {
        error.field_mut().push_str("value");
    }
    Err(error)
}

/// As [`find`], for a part of a value.
pub(crate) fn fault<T: Delta>(value: &T, kinds: u8, mode: Mode) -> Option<EncodeError> {
    fn of<T: Delta, const KINDS: u8>(value: &T, mode: Mode) -> Option<EncodeError> {
        Root::<T>::difference::<Fault<KINDS>>(value, value, mode)?.0
    }
    match kinds {
        LENGTHS => of::<T, LENGTHS>(value, mode),
        FINITENESS => of::<T, FINITENESS>(value, mode),
        _ => of::<T, { LENGTHS | FINITENESS | OTHERS }>(value, mode),
    }
}

/// The first fault of one of `KINDS`.
struct Fault<const KINDS: u8>(Option<EncodeError>);

impl<const KINDS: u8> Finding for Fault<KINDS> {
    fn between(_: impl fmt::Debug, _: impl fmt::Debug) -> Self {
        Self(None)
    }

    fn inside(mut self, name: impl fmt::Display) -> Self {
        if let Some(field) = self.0.as_mut().map(EncodeError::field_mut) {
            *field = prefixed(name, field);
        }
        self
    }

    fn in_component(pair: Pair<'_>, mode: Mode) -> Option<Self> {
        pair.fault(KINDS, mode).map(|error| Self(Some(error)))
    }

    #[inline]
    fn fault(check: impl FnOnce() -> Option<EncodeError>) -> Option<Self> {
        let error = check()?;
        let kind = match error {
            EncodeError::TooLong { .. } => LENGTHS,
            EncodeError::NotFinite { .. } => FINITENESS,
            EncodeError::OutOfRange { .. } | EncodeError::Unserializable { .. } => OTHERS,
        };
        (KINDS & kind != 0).then_some(Self(Some(error)))
    }
}
