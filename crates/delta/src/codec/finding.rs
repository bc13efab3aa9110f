//! The one walk over a value's fields that comparisons, audits and the search for presses share.

use alloc::format;
use alloc::string::String;
use core::fmt;

use super::attributes::Attributes;
use super::components::Pair;
use super::mode::Mode;
use crate::EncodeError;

/// What the walk stops at, and the path to it. `()` only says that there was something, and
/// allocates nothing.
pub trait Finding: Sized {
    /// Two values that differ.
    fn between(a: impl fmt::Debug, b: impl fmt::Debug) -> Self;

    /// The same finding, seen from the value that holds the field `name`.
    fn inside(self, name: impl fmt::Display) -> Self;

    /// What an audit makes of a part that `check` may find out of bounds.
    #[inline]
    fn fault(_check: impl FnOnce() -> Option<EncodeError>) -> Option<Self> {
        None
    }

    /// [`fault`](Self::fault) for a length.
    #[inline]
    fn overlong<A: Attributes>(len: usize, mode: Mode) -> Option<Self> {
        Self::fault(|| EncodeError::if_overlong(len, mode.max_len::<A>()))
    }

    /// What a search for presses makes of one.
    #[inline]
    fn press() -> Option<Self> {
        None
    }

    /// The same walk through a component, whose type is known only at run time.
    fn in_component(_: Pair<'_>, _: Mode) -> Option<Self> {
        None
    }

    /// Two variants that differ.
    fn of_variants(a: &str, b: &str) -> Self {
        Self::between(format_args!("{a}"), format_args!("{b}"))
    }

    /// Two lengths that differ.
    fn of_lengths(a: usize, b: usize) -> Self {
        Self::between(format_args!("length {a}"), b)
    }

    /// The same finding, seen from the list that holds it.
    fn at(self, index: usize) -> Self {
        self.inside(format_args!("[{index}]"))
    }
}

/// `path` as seen from the value that holds the field `name`.
pub(crate) fn prefixed(name: impl fmt::Display, path: &str) -> String {
    let joined = path.is_empty() || path.starts_with('[');
    format!("{name}{}{path}", if joined { "" } else { "." })
}

impl Finding for () {
    fn between(_: impl fmt::Debug, _: impl fmt::Debug) {}

    fn inside(self, _: impl fmt::Display) {}

    fn in_component(pair: Pair<'_>, mode: Mode) -> Option<()> {
        pair.differs(mode)
    }
}

/// A press that is pressed.
pub(super) struct Pressed;

impl Finding for Pressed {
    fn between(_: impl fmt::Debug, _: impl fmt::Debug) -> Self {
        Self
    }

    fn inside(self, _: impl fmt::Display) -> Self {
        self
    }

    fn press() -> Option<Self> {
        Some(Self)
    }
}
