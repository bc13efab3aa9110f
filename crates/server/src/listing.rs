//! The server's entry in a [`Directory`], and its claims to users. Without one, it stands alone.

use std::sync::Arc;
use std::task::Poll;

use web_time::{Instant, SystemTime};

use crate::tokens::JoinToken;
use crate::{Claim, ClaimError, Directory, Eviction, Presence, ServerConfig, ServerInfo};

#[derive(Debug)]
pub(crate) struct Listing {
    directory: Option<Arc<dyn Directory>>,
    entry: ServerInfo,
    withdrawn: bool,
    /// Its clients come straight to it and choose among its worlds, so there are no others.
    pub(crate) is_whole_game: bool,
    next_refresh: Instant,
    /// The highest fencing number that this server has given out, or heard of from a store.
    highest_fence: u64,
}

impl Listing {
    pub(crate) fn new(
        config: &ServerConfig,
        address: String,
        identity_key: [u8; 32],
        directory: Option<Arc<dyn Directory>>,
        now: Instant,
    ) -> Self {
        let mut entry = ServerInfo::new(&config.server_id, address, config.capacity);
        entry.max_parties = config.max_worlds;
        entry.identity_key = Some(identity_key);
        Self {
            directory,
            entry,
            withdrawn: false,
            is_whole_game: false,
            next_refresh: now,
            highest_fence: 0,
        }
    }

    /// Whether the entry is due to be repeated.
    pub(crate) fn is_stale(&self, now: Instant) -> bool {
        now >= self.next_refresh && self.directory().is_some()
    }

    /// Changes the entry, and says so at once.
    pub(crate) fn amend(&mut self, now: Instant, change: impl FnOnce(&mut ServerInfo)) {
        change(&mut self.entry);
        self.next_refresh = now + ServerInfo::REFRESH_INTERVAL;
        if let Some(directory) = self.directory() {
            directory.register(&self.entry, now);
        }
    }

    pub(crate) fn set_presence(&self, user_id: &str, presence: Presence<'_>) {
        if let Some(directory) = self.directory() {
            directory.set_presence(&self.entry.id, user_id, presence);
        }
    }

    /// Asks for the sole right to load and save a user, and gives the new slot's fencing number.
    ///
    /// Numbers follow the date, so that they go on rising after a restart with nothing stored.
    pub(crate) fn claim(
        &mut self,
        token: &JoinToken,
        now: Instant,
        wall: SystemTime,
    ) -> Poll<Result<u64, ClaimError>> {
        let date = wall.duration_since(SystemTime::UNIX_EPOCH);
        let date = date.map_or(0, |since| since.as_micros() as u64);
        let at_least = date.max(self.highest_fence.saturating_add(1));
        let claim = Claim::new(&self.entry.id, &token.user_id, &token.token_id, at_least);
        let answer = match self.directory() {
            Some(directory) => directory.claim(&claim, now),
            None => Poll::Ready(Ok(at_least)),
        };
        if let Poll::Ready(Ok(fence)) = answer {
            self.note_fence(fence);
        }
        answer
    }

    /// Keeps later fencing numbers above `fence`.
    pub(crate) fn note_fence(&mut self, fence: u64) {
        self.highest_fence = self.highest_fence.max(fence);
    }

    pub(crate) fn release(&self, user_id: &str) {
        if let Some(directory) = self.directory() {
            directory.release(&self.entry.id, user_id);
        }
    }

    /// With a backend and no directory there is no telling, and the backend has to know.
    pub(crate) fn may_exist(&self, map_id: &str, now: Instant) -> bool {
        match &self.directory {
            Some(directory) => directory.hosts_map(map_id, now),
            None => !self.is_whole_game || self.entry.maps.iter().any(|own| own == map_id),
        }
    }

    pub(crate) fn poll_eviction(&self) -> Option<Eviction> {
        self.directory()?.poll_eviction(&self.entry.id)
    }

    /// The directory is kept, since dropping the last handle to one may wait for its writes.
    pub(crate) fn withdraw(&mut self) {
        if let Some(directory) = self.directory() {
            directory.deregister(&self.entry.id);
        }
        self.withdrawn = true;
    }

    fn directory(&self) -> Option<&dyn Directory> {
        self.directory.as_deref().filter(|_| !self.withdrawn)
    }
}
