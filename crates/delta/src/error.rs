use alloc::format;
use alloc::string::String;
use core::fmt::Debug;

/// The field of a message that is out of bounds. Nothing was written.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// A string, list or map is longer than its `max_len`, which is 1,024 by default for what a
    /// client sends.
    #[error("`{field}` has length {len}, over its `max_len` of {max}")]
    #[non_exhaustive]
    TooLong {
        /// The path to it, such as `Say.text`.
        field: String,
        /// Its length, in bytes for a string.
        len: usize,
        /// Its bound.
        max: usize,
    },
    /// A number is outside its `range` or too many steps from zero, or a quaternion is not of
    /// unit length.
    #[error("`{field}` is {value}, outside {bounds}")]
    #[non_exhaustive]
    OutOfRange {
        /// The path to it.
        field: String,
        /// Its value, as `Debug` prints it.
        value: String,
        /// What it may be.
        bounds: String,
    },
    /// A float is NaN or infinite, and has a `step`, or comes from a client and is not marked
    /// `non_finite`.
    #[error("`{field}` is NaN or infinite")]
    #[non_exhaustive]
    NotFinite {
        /// The path to it.
        field: String,
    },
    /// A `serde` field does not serialize in postcard's format, as with `#[serde(flatten)]`.
    #[error("`{field}` cannot be serialized in postcard's format")]
    #[non_exhaustive]
    Unserializable {
        /// The path to it.
        field: String,
    },
}

impl EncodeError {
    /// The path to the field, such as `Say.text`, or `value` if the message has no fields.
    pub fn field(&self) -> &str {
        let (Self::TooLong { field, .. }
        | Self::OutOfRange { field, .. }
        | Self::NotFinite { field }
        | Self::Unserializable { field }) = self;
        field
    }

    pub(crate) fn field_mut(&mut self) -> &mut String {
        let (Self::TooLong { field, .. }
        | Self::OutOfRange { field, .. }
        | Self::NotFinite { field }
        | Self::Unserializable { field }) = self;
        field
    }

    #[inline]
    pub(crate) fn if_overlong(len: usize, max_len: Option<usize>) -> Option<Self> {
        let (max, field) = (max_len.filter(|max| len > *max)?, String::new());
        Some(Self::TooLong { field, len, max })
    }

    #[cold]
    pub(crate) fn out_of_range(value: impl Debug, bounds: impl Debug) -> Self {
        Self::OutOfRange {
            field: String::new(),
            value: format!("{value:?}"),
            bounds: format!("{bounds:?}"),
        }
    }

    pub(crate) fn not_finite() -> Self {
        let field = String::new();
        Self::NotFinite { field }
    }
}

/// Why bytes could not be decoded. In every case the rest of the input is unusable.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The input ended inside a value.
    #[error("the input ends inside a value")]
    UnexpectedEnd,
    /// More than zero padding follows the last value.
    #[error("data follows the end of the value")]
    TrailingData,
    /// A number does not fit its type or its declared range.
    #[error("a number is outside its type or declared range")]
    OutOfRange,
    /// A length exceeds its declared bound.
    #[error("a length exceeds its declared bound")]
    TooLong,
    /// An index names no variant of its enum, or no entry of the component table.
    #[error("an enum index names no variant")]
    UnknownVariant,
    /// A string is not UTF-8.
    #[error("a string is not UTF-8")]
    InvalidUtf8,
    /// A custom codec, or serde, refused its part of the input.
    #[error("a custom codec refused its input")]
    Invalid,
}
