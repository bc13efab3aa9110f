//! Whether each of a user's numbered presses acts once and in order, or is told as dropped.

use std::collections::BTreeSet;

use crate::trial::outcome::{Verdict, require};

#[derive(Default)]
pub(in crate::trial) struct Presses {
    made: u32,
    /// Those that have neither acted nor been told. One of an ended session may stay so.
    open: BTreeSet<u32>,
    /// The first one of the client's present session.
    session_start: u32,
    last_acted: Option<u32>,
}

impl Presses {
    pub(in crate::trial) fn next_number(&self) -> u32 {
        self.made
    }

    pub(in crate::trial) fn note_made(&mut self) {
        self.open.insert(self.made);
        self.made += 1;
    }

    /// The client's session has begun or ended, so nothing is owed for the presses so far.
    pub(in crate::trial) fn handle_session_change(&mut self) {
        self.session_start = self.made;
    }

    pub(in crate::trial) fn handle_acted(&mut self, number: u32) -> Verdict {
        self.close(number, "acted")?;
        if number >= self.session_start {
            let last = self.last_acted.replace(number);
            require!(
                last < Some(number),
                Presses,
                "press {number} acted after {last:?}"
            );
        }
        Ok(())
    }

    pub(in crate::trial) fn handle_dropped(&mut self, number: u32) -> Verdict {
        self.close(number, "was told as dropped")
    }

    /// A press of this session that has had no outcome.
    pub(in crate::trial) fn awaited(&self) -> Option<u32> {
        self.open.range(self.session_start..).next().copied()
    }

    fn close(&mut self, number: u32, how: &str) -> Verdict {
        require!(
            self.open.remove(&number),
            Presses,
            "press {number} {how}, but has had its outcome or was never made"
        );
        Ok(())
    }
}
