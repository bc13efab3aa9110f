//! All that waits to reach one world's rules.

use std::collections::VecDeque;

use derive_where::derive_where;
use tickwire_game::Game;
use tickwire_replica::{BlobEvent, PlayerId};
use tickwire_transport::LinkId;

use crate::session::WaitingCommand;

/// What one of a world's players has for the rules.
pub(crate) enum Call<G: Game> {
    Command(WaitingCommand<G>),
    Unreliable(G::Command),
    /// Its link has news of a blob.
    Blob,
    /// The end of a blob that has no link to come from.
    LastBlob(PlayerId, Box<BlobEvent>),
    /// The session ends in good order, behind its commands.
    End,
    Disconnected,
    Leave,
}

/// Players' calls run in order before a tick, and newcomers have the time that is left after it.
///
/// Each session caps its own commands, and the server's capacity caps the rest.
#[derive_where(Default)]
pub(crate) struct Queue<G: Game> {
    calls: VecDeque<(LinkId, Call<G>)>,
    /// Those at the front that were looked at and have to wait.
    skipped: Vec<(LinkId, Call<G>)>,
    pub(crate) newcomers: VecDeque<LinkId>,
    /// There may be work that does not need a tick.
    pub(crate) is_ready: bool,
}

impl<G: Game> Queue<G> {
    pub(crate) fn push(&mut self, id: LinkId, call: Call<G>) {
        self.is_ready |= !matches!(call, Call::Command(_) | Call::Unreliable(_));
        self.calls.push_back((id, call));
    }

    pub(crate) fn push_newcomer(&mut self, id: LinkId) {
        self.is_ready = true;
        self.newcomers.push_back(id);
    }

    pub(crate) fn pop(&mut self) -> Option<(LinkId, Call<G>)> {
        self.calls.pop_front()
    }

    /// Sets aside a call that cannot run yet, until [`rewind`](Self::rewind).
    pub(crate) fn skip(&mut self, id: LinkId, call: Call<G>) {
        self.skipped.push((id, call));
    }

    /// Puts the skipped calls back at the front, in their order.
    pub(crate) fn rewind(&mut self) {
        while let Some(call) = self.skipped.pop() {
            self.calls.push_front(call);
        }
    }
}
