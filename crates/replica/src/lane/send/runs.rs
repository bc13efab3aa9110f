//! Joins the deltas that need no framing into runs.
//!
//! Nearly every entity is a delta from the client's newest packet, with its status unchanged. Those
//! go in the order in which that packet listed them, with no bit in between. So a run of them is one
//! entry, and sorting and packing cost what is irregular, not what is in view.

use super::entry::{Entry, Source};
use crate::spans::{Span, Spans};

/// The longest run. Packets are filled with whole ones, so this is what one may be left short of.
const MAX_BITS: usize = 384;

/// The runs of the snapshot that is being made.
#[derive(Debug, Default)]
pub(super) struct Runs {
    /// The packet that they build on, or 0 if there are to be none.
    pub(super) base: u64,
    /// By position in that packet.
    placed: Vec<Option<Member>>,
    /// In wire order.
    members: Vec<Member>,
}

#[derive(Clone, Copy, Debug)]
struct Member {
    track: u32,
    delta: Span,
}

impl Runs {
    /// Starts anew, on the packet `base`, which listed this many `entities`.
    pub(super) fn begin(&mut self, base: u64, entities: u16) {
        self.base = base;
        self.members.clear();
        self.placed.clear();
        self.placed.resize(entities.into(), None);
    }

    #[inline]
    pub(super) fn add(&mut self, position: u16, track: u32, delta: Span) {
        self.placed[usize::from(position)] = Some(Member { track, delta });
    }

    /// Adds an entry for each run. The first packet to come will be `age` after the base.
    pub(super) fn join(
        &mut self,
        (age, max_bits): (u64, usize),
        values: &mut Spans,
        entries: &mut Vec<Entry>,
    ) {
        let max_bits = max_bits.min(MAX_BITS);
        let mut position = 0;
        while position < self.placed.len() {
            let (first, mut bits) = (self.members.len(), 0);
            let rest = self.placed[position..].iter().map_while(|member| *member);
            self.members.extend(rest.take_while(|member| {
                let is_first = bits == 0;
                bits += member.delta.bits().max(1);
                is_first || bits <= max_bits
            }));
            let run = &self.members[first..];
            if !run.is_empty() {
                let mut entry = Entry::new(Source::Run(first as u32));
                entry.list(self.base, age, position as u16);
                entry.entities = run.len() as u16;
                entry.value = values.concatenate(run.iter().map(|member| member.delta));
                entries.push(entry);
            }
            position += run.len().max(1);
        }
    }

    /// The tracks of the run that starts with the member `first`.
    #[inline]
    pub(super) fn tracks(&self, first: u32, len: u16) -> impl Iterator<Item = usize> {
        let run = &self.members[first as usize..][..len.into()];
        run.iter().map(|member| member.track as usize)
    }
}
