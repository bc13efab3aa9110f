use tickwire_replica::Refusal;
use tickwire_wire::Reason;

use crate::Guard;

/// Why a join fails.
#[derive(Debug, PartialEq)]
pub(crate) enum JoinError {
    Named(Reason),
    Guarded(Guard, Reason),
    ByRules(Refusal),
}

impl From<Reason> for JoinError {
    fn from(reason: Reason) -> Self {
        Self::Named(reason)
    }
}
