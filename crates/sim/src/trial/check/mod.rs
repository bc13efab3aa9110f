//! The invariants. None of this shares code with the replication that it judges.

mod ancestry;
mod blobs;
mod coherence;
mod convergence;
mod mail;
mod presses;
mod record;
mod saves;
mod scene;
mod secrecy;
mod sessions;
mod states;

pub(super) use self::blobs::{Blobs, UPLOAD_LIMIT};
pub(super) use self::coherence::{Coherence, Level, Pace, Viewer};
pub(super) use self::convergence::{WINDOW, discrepancy};
pub(super) use self::mail::{Mail, Route};
pub(super) use self::presses::Presses;
pub(super) use self::record::Record;
pub(super) use self::saves::check_store;
pub(super) use self::scene::Eyes;
pub(super) use self::secrecy::RUMOURS;
pub(super) use self::sessions::{AFTERMATH, Sessions};
pub(crate) use self::states::Applied;
pub(super) use self::states::Witness;
