use std::error::Error;
use std::fmt;

use tickwire_wire::Reason;

use crate::{Fence, Refusal};

/// Why a load, a save or another task has no result.
///
/// Inside a task, `?` makes one from any error. In the rules, `?` makes a [`Refusal`] from one,
/// which tells the client nothing of the cause: that goes to the server's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskError {
    /// The work returned this error. A save is tried again.
    Failed(String),
    /// The work returned a [`Refusal`], which `?` passes on to the client. A save is given up.
    Refused(Refusal),
    /// The store has seen this higher fence, so the user has played elsewhere since. A save is
    /// given up, and its players are kicked. After a load, the client's next try gets a fence above
    /// this one.
    Superseded(Fence),
    /// The work outlasted its timeout, or a shutdown's, and may or may not have taken effect.
    TimedOut,
    /// A load's client went away, or a save's player did not get in, or it would have built on one
    /// that was lost.
    Abandoned,
    /// The runtime dropped the work before it finished.
    Dropped,
    /// The work panicked, or [`Rules::leave`](crate::Rules::leave) did.
    Panicked,
    /// Too many tasks were under way, so the work was not started.
    Full,
}

// This is why it cannot implement `Error` itself.
impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for TaskError {
    fn from(error: E) -> Self {
        match error.into().downcast::<Refusal>() {
            Ok(refusal) => Self::Refused(*refusal),
            Err(error) => Self::Failed(error.to_string()),
        }
    }
}

impl From<TaskError> for Refusal {
    fn from(error: TaskError) -> Self {
        match error {
            TaskError::Refused(refusal) => refusal,
            TaskError::Panicked => Reason::InternalError.into(),
            TaskError::Failed(_)
            | TaskError::Superseded(_)
            | TaskError::TimedOut
            | TaskError::Abandoned
            | TaskError::Dropped
            | TaskError::Full => Self::from(Reason::Unavailable).try_again(),
        }
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => write!(f, "it failed: {error:?}"),
            Self::Refused(refusal) => write!(f, "it was refused: {}", refusal.reason()),
            Self::Superseded(fence) => write!(f, "the store has seen the higher {fence:?}"),
            Self::TimedOut => f.write_str("it timed out"),
            Self::Abandoned => f.write_str("it was abandoned"),
            Self::Dropped => f.write_str("its runtime dropped it"),
            Self::Panicked => f.write_str("it panicked"),
            Self::Full => f.write_str("too many tasks were under way"),
        }
    }
}
