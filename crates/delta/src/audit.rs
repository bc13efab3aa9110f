//! Looking a value over before it is sent or trusted.
//!
//! Comparing a value with itself visits every field and finds no difference, so an audit is a
//! [`Finding`] that answers to something else on the way.

use alloc::string::String;
use core::fmt;

use crate::codec::Codec;
use crate::delta::Root;
use crate::difference::{Finding, prefixed};
use crate::{Delta, EncodeError, View};

/// Checks that no string, list or map in `value` is longer than its `max_len`.
///
/// # Errors
/// Names the first that is.
pub fn check_lengths<T: Delta>(value: &T) -> Result<(), EncodeError> {
    match Root::<T>::difference(value, value, View::Owner) {
        Some(Overlong(Some(error))) => Err(error),
        _ => Ok(()),
    }
}

/// Whether no float in `value` is NaN or infinite. A decoded float can be either, unless its field
/// has a step. Fields marked `skip`, `with` or `serde` are not looked into.
pub fn is_finite<T: Delta>(value: &T) -> bool {
    Root::<T>::difference::<NotFinite>(value, value, View::Owner).is_none()
}

struct Overlong(Option<EncodeError>);

impl Finding for Overlong {
    fn between(_: impl fmt::Debug, _: impl fmt::Debug) -> Self {
        Self(None)
    }

    fn inside(mut self, name: impl fmt::Display) -> Self {
        if let Some(EncodeError::TooLong { field, .. }) = &mut self.0 {
            *field = prefixed(name, field);
        }
        self
    }

    #[inline]
    fn in_length(len: usize, max_len: Option<usize>) -> Option<Self> {
        let (max, field) = (max_len.filter(|max| len > *max)?, String::new());
        Some(Self(Some(EncodeError::TooLong { field, len, max })))
    }
}

struct NotFinite;

impl Finding for NotFinite {
    fn between(_: impl fmt::Debug, _: impl fmt::Debug) -> Self {
        Self
    }

    fn inside(self, _: impl fmt::Display) -> Self {
        self
    }

    #[inline]
    fn in_number(is_finite: bool) -> Option<Self> {
        (!is_finite).then_some(Self)
    }
}
