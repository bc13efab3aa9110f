//! How many bytes of pushes and events wait for each player, so that one too many is refused at the
//! call, and does not end a session later.
//!
//! The figures are upper bounds: what each link held when it was last measured, and all that has been
//! accepted since. They are measured only while they are large, so ordinary play costs an addition.

use rustc_hash::FxHashMap;
use tickwire_wire::internal::lane::MAX_MESSAGE;

use super::SendError;
use crate::PlayerId;

/// Below this many bytes, a backlog is not worth measuring.
const SLIGHT: usize = 64 << 10;
/// What a push takes on a link besides its payload.
pub(super) const PUSH_OVERHEAD: usize = 48;

#[derive(Debug, Default)]
pub(crate) struct Backlogs {
    /// Only a server sets one.
    limit: Option<usize>,
    own: FxHashMap<PlayerId, usize>,
    /// What the typical player's link held. A slow one does not hold up what is for everyone.
    median: usize,
    /// Accepted since, for several players.
    shared: usize,
    /// At least any player's backlog.
    most: usize,
}

impl Backlogs {
    /// An idle link always has room for the largest message.
    pub(crate) fn set_limit(&mut self, bytes: usize) {
        self.limit = Some(bytes.max(MAX_MESSAGE + 2 * SLIGHT));
    }

    /// Counts a message for one player, or for several.
    pub(super) fn admit(&mut self, player: Option<PlayerId>, len: usize) -> Result<(), SendError> {
        let own = |player| self.own.get(&player).copied().unwrap_or(0);
        let after = || player.map_or(self.median, own) + self.shared + len;
        if self.limit.is_some_and(|limit| after() > limit) {
            return Err(SendError::Full);
        }
        self.add(player, len);
        Ok(())
    }

    pub(crate) fn add(&mut self, player: Option<PlayerId>, len: usize) {
        if self.limit.is_some() {
            self.most += len;
            *player.map_or(&mut self.shared, |it| self.own.entry(it).or_default()) += len;
        }
    }

    pub(crate) fn needs_measuring(&self) -> bool {
        self.most > SLIGHT
    }

    /// Starts again from what each connected player's link holds.
    pub(crate) fn measure(&mut self, links: impl Iterator<Item = (PlayerId, usize)>) {
        self.own.clear();
        let mut players = 0;
        (self.own).extend(
            links
                .inspect(|_| players += 1)
                .filter(|(_, bytes)| *bytes > 0),
        );
        let mut sizes: Vec<usize> = self.own.values().copied().collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        self.median = sizes.get(players / 2).copied().unwrap_or(0);
        (self.shared, self.most) = (0, sizes.first().copied().unwrap_or(0));
    }
}
