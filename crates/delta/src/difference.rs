use alloc::format;
use alloc::string::String;
use core::fmt;

use crate::codec::Mode;
use crate::codec::components::Pair;
use crate::codec::finding::{Finding, prefixed};

/// Where two values differ. Displays as, for example, `body.position[1]: 2.5 vs 2.75`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Difference {
    path: String,
    values: (String, String),
}

impl Difference {
    /// The field, such as `Player.stats[2].value`. Empty if it is the value as a whole.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What each of the two has there, as `Debug` prints it.
    pub fn values(&self) -> (&str, &str) {
        (&self.values.0, &self.values.1)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        write!(f, "{} vs {}", self.values.0, self.values.1)
    }
}

impl Finding for Difference {
    #[cold]
    fn between(a: impl fmt::Debug, b: impl fmt::Debug) -> Self {
        Self {
            path: String::new(),
            values: (format!("{a:?}"), format!("{b:?}")),
        }
    }

    #[cold]
    fn inside(mut self, name: impl fmt::Display) -> Self {
        self.path = prefixed(name, &self.path);
        self
    }

    fn in_component(pair: Pair<'_>, mode: Mode) -> Option<Self> {
        pair.difference(mode)
    }
}
