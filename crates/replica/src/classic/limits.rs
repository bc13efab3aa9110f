//! The most that a server can make a client hold.

use tickwire_wire::internal::names::MAX_ID_LEN;

use crate::classic::error::ClassicError;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limit {
    pub(super) most: usize,
    what: &'static str,
}

pub(super) const ENTITIES: Limit = Limit::new(1 << 14, "entities");
pub(super) const REMOVALS: Limit = Limit::new(1 << 16, "removals");
pub(super) const EVENTS: Limit = Limit::new(1 << 14, "events");
pub(super) const STATS: Limit = Limit::new(256, "stats on one entity");
pub(super) const STATUSES: Limit = Limit::new(64, "statuses on one entity");
pub(super) const TEXT: Limit = Limit::new(MAX_ID_LEN, "bytes in an id or a kind");
pub(super) const NAMES: Limit = Limit::new(1 << 17, "ids in use");
/// Going over this one is no fault of the server's: it asks for a keyframe.
pub(super) const HANDLES: usize = 1 << 15;

impl Limit {
    const fn new(most: usize, what: &'static str) -> Self {
        Self { most, what }
    }

    pub(super) fn check(self, count: usize) -> Result<(), ClassicError> {
        if count <= self.most {
            Ok(())
        } else {
            Err(self.exceeded())
        }
    }

    pub(super) fn exceeded(self) -> ClassicError {
        ClassicError::OverLimit {
            what: self.what,
            limit: self.most,
        }
    }
}
