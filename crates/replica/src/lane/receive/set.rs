//! Reads the trailer that names a client's predicted set.

use std::ops::Range;

use derive_where::derive_where;
use tickwire_delta::{BitReader, RedundantReader};
use tickwire_game::internal::{MAX_MEMBERS, MAX_RELAYED};
use tickwire_game::{Game, Update};

use super::mirror::Mirror;
use crate::lane::PacketError;
use crate::lane::format::{narrow, read_count};
use crate::lane::header::Header;

#[derive_where(Default)]
pub(super) struct SetReader<G: Game> {
    /// The newest packet whose set has been reported.
    newest: u64,
    /// Each member's index, and where its inputs are in the update.
    members: Vec<(u32, Option<Range<usize>>)>,
    reader: RedundantReader<G::Input>,
    run: Vec<G::Input>,
}

impl<G: Game> SetReader<G> {
    /// Reads what follows the trailer's kind.
    pub(super) fn read(
        &mut self,
        header: &Header,
        input: &mut BitReader<'_>,
        update: &mut Update<G>,
    ) -> Result<(), PacketError> {
        let (set, count) = (&mut update.set, read_count(input)?);
        if count > MAX_MEMBERS || set.tick.replace(header.tick).is_some() {
            return Err(PacketError::Malformed("a set is too large, or comes twice"));
        }
        self.members.clear();
        let mut next = 0;
        for _ in 0..count {
            let index: u32 = narrow(input.read_gamma(0)?.saturating_add(next))?;
            next = u64::from(index) + 1;
            let mut inputs = None;
            if input.read_bool()? {
                self.reader.read(input, MAX_RELAYED, &mut self.run)?;
                inputs = Some(set.inputs.len()..set.inputs.len() + self.run.len());
                set.inputs.append(&mut self.run);
            }
            self.members.push((index, inputs));
        }
        Ok(())
    }

    /// Names the members, once the packet's states have been applied. One whose first state is in
    /// a packet that has not come is left out.
    pub(super) fn apply(&mut self, header: &Header, mirror: &Mirror<G>, update: &mut Update<G>) {
        if update.set.tick.is_none() || header.number < self.newest {
            return update.set.clear();
        }
        self.newest = header.number;
        let named = (self.members.drain(..))
            .filter_map(|(index, inputs)| Some((mirror.holder(index)?, inputs)));
        update.set.members.extend(named);
    }
}
