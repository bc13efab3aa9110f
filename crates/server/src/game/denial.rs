use tickwire_replica::Refusal;
use tickwire_wire::Reason;

use super::Guard;

/// Why a join fails.
#[derive(Debug, PartialEq)]
pub(super) enum Denial {
    Named(Reason),
    Guarded(Guard, Reason),
    ByRules(Refusal),
}

impl From<Reason> for Denial {
    fn from(reason: Reason) -> Self {
        Self::Named(reason)
    }
}
