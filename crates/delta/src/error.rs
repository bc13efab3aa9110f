use alloc::string::String;

/// Why a value could not be encoded whole. Nothing was written.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// A string, list or map is longer than its `max_len`.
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
    /// An enum's index names no variant.
    #[error("an enum index names no variant")]
    UnknownVariant,
    /// A string is not UTF-8.
    #[error("a string is not UTF-8")]
    InvalidUtf8,
    /// A custom codec, or serde, refused its part of the input.
    #[error("a custom codec refused its input")]
    Invalid,
}
