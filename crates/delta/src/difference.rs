use alloc::format;
use alloc::string::String;
use core::fmt;

use crate::codec::Mode;
use crate::{Attributes, EncodeError};

/// Where two values differ. Displays as, for example, `body.position[1]: 2.5 vs 2.75`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Difference {
    path: String,
    detail: String,
}

impl Difference {
    /// The field, such as `Player.stats[2].value`. Empty if it is the value as a whole.
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.detail)
    }
}

/// The result of a comparison: a [`Difference`], or `()` when nothing is to be allocated.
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

impl Finding for Difference {
    #[cold]
    fn between(a: impl fmt::Debug, b: impl fmt::Debug) -> Self {
        Self {
            path: String::new(),
            detail: format!("{a:?} vs {b:?}"),
        }
    }

    #[cold]
    fn inside(mut self, name: impl fmt::Display) -> Self {
        self.path = prefixed(name, &self.path);
        self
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
}
