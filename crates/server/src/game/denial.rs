use tickwire_replica::Refusal;

use super::Guard;

/// Why a join fails. The text is the error for the client.
#[derive(Debug, PartialEq)]
pub(super) enum Denial {
    Named(&'static str),
    Guarded(Guard, &'static str),
    ByRules(Refusal),
}

impl From<&'static str> for Denial {
    fn from(error: &'static str) -> Self {
        Self::Named(error)
    }
}
