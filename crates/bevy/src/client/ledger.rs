//! What the predicted ticks have sent the server, so that a replay does not send it again.

use tickwire::game::Tick;

use crate::message::Letter;

#[derive(Default)]
pub(super) struct Ledger {
    /// Each with the tick that last wrote it.
    sent: Vec<(Tick, Letter)>,
    /// Those whose ticks have been undone, and that no replay has written since.
    undone: Vec<(Tick, Letter)>,
}

impl Ledger {
    /// Follows a rollback to `tick`.
    pub(super) fn restore(&mut self, tick: Tick) {
        self.undone.append(&mut self.sent);
        self.forget_through(tick);
    }

    pub(super) fn forget_through(&mut self, tick: Tick) {
        self.sent.retain(|(made, _)| *made > tick);
        self.undone.retain(|(made, _)| *made > tick);
    }

    /// Whether a replay could take any of `letters` for a repeat.
    pub(super) fn may_repeat(&self, letters: &[Letter]) -> bool {
        let is_known = |new: &Letter| {
            self.undone
                .iter()
                .any(|(_, old)| old.receipt.kind == new.receipt.kind)
        };
        letters.iter().any(is_known)
    }

    /// Notes what a run of `tick` has written, and gives what is yet to be sent of it.
    pub(super) fn enter(
        &mut self,
        tick: Tick,
        is_replay: bool,
        letters: Vec<Letter>,
    ) -> Vec<Letter> {
        (self.sent).extend(letters.iter().map(|letter| (tick, letter.clone())));
        match is_replay {
            true => without(letters, tick, &mut self.undone),
            false => letters,
        }
    }
}

/// The `letters` of `tick`, less those that pair with one of `known`, which loses it too.
pub(super) fn without(
    mut letters: Vec<Letter>,
    tick: Tick,
    known: &mut Vec<(Tick, Letter)>,
) -> Vec<Letter> {
    // A correction may change what a message says, or when. The surest pairs are made first.
    for (same_tick, same_text) in [(true, true), (false, true), (true, false)] {
        letters.retain(|new| {
            let found = known.iter().position(|(made, old)| {
                old.receipt.kind == new.receipt.kind
                    && (!same_tick || *made == tick)
                    && (!same_text || old.sealed == new.sealed)
            });
            found.map(|nth| known.remove(nth)).is_none()
        });
    }
    letters
}
