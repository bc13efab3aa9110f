//! The invariants. None of this shares code with the replication that it judges.

mod convergence;
mod mail;
mod record;
mod sessions;
mod states;

pub(super) use self::convergence::{WINDOW, discrepancy};
pub(super) use self::mail::{Mail, Route};
pub(super) use self::record::Record;
pub(super) use self::sessions::Sessions;
pub(crate) use self::states::Applied;
pub(super) use self::states::Witness;
