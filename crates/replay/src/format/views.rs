//! What each player has in view, as the entities that enter and leave it.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use tickwire_delta::{BitReader, BitWriter};
use tickwire_game::{NetId, Tick};
use tickwire_replica::{PlayerId, Team};

use super::field::{Field, get_count};
use super::{MAX_ENTITIES, Malformed, tag};

#[derive(Default)]
pub(super) struct Views {
    players: BTreeMap<PlayerId, Sight>,
    entered: Vec<NetId>,
    left: Vec<NetId>,
}

struct Sight {
    tick: Tick,
    team: Option<Team>,
    /// By rising slot.
    seen: Vec<(u32, NetId)>,
}

/// A change of a player's view, as it is read.
pub(crate) struct ViewChange {
    pub(crate) player: PlayerId,
    pub(crate) tick: Tick,
    pub(crate) team: Option<Team>,
    pub(crate) entered: Vec<NetId>,
    /// `None` if `entered` is the whole view.
    pub(crate) left: Option<Vec<NetId>>,
}

impl Views {
    /// Writes an item, unless the view is as it was. `now` is the tick of the last frame.
    pub(super) fn write(
        &mut self,
        (player, team): (PlayerId, Option<Team>),
        (tick, now): (Tick, Tick),
        seen: &[(u32, NetId)],
        out: &mut BitWriter,
    ) {
        let Some(sight) = self.players.get_mut(&player) else {
            let seen = seen.to_vec();
            let sight = self
                .players
                .entry(player)
                .or_insert(Sight { tick, team, seen });
            return sight.write_whole(player, now, out);
        };
        if sight.team == team && sight.seen == seen {
            return;
        }
        compare(&sight.seen, seen, &mut self.left, &mut self.entered);
        (sight.tick, sight.team) = (tick, team);
        seen.clone_into(&mut sight.seen);
        sight.write_head(player, now, out);
        write_ids(self.entered.drain(..), out);
        out.write_bool(true);
        write_ids(self.left.drain(..), out);
    }

    /// Writes every view whole, for a reader that starts here.
    pub(super) fn write_all(&self, now: Tick, out: &mut BitWriter) {
        for (player, sight) in &self.players {
            sight.write_whole(*player, now, out);
        }
    }

    pub(super) fn forget(&mut self, player: PlayerId) {
        self.players.remove(&player);
    }
}

impl Sight {
    fn write_head(&self, player: PlayerId, now: Tick, out: &mut BitWriter) {
        out.write_gamma(tag::VIEW, 0);
        player.put(out);
        out.write_gamma(now.0.saturating_sub(self.tick.0), 0);
        self.team.put(out);
    }

    fn write_whole(&self, player: PlayerId, now: Tick, out: &mut BitWriter) {
        self.write_head(player, now, out);
        write_ids(self.seen.iter().map(|(_, id)| *id), out);
        out.write_bool(false);
    }
}

impl ViewChange {
    pub(super) fn read(now: Tick, input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            player: Field::get(input)?,
            tick: now - input.read_gamma(0)?,
            team: Field::get(input)?,
            entered: read_ids(input)?,
            left: input.read_bool()?.then(|| read_ids(input)).transpose()?,
        })
    }
}

/// Finds what only `old` has, and what only `new` has.
fn compare(
    mut old: &[(u32, NetId)],
    mut new: &[(u32, NetId)],
    left: &mut Vec<NetId>,
    entered: &mut Vec<NetId>,
) {
    while let ([was, old_rest @ ..], [is, new_rest @ ..]) = (old, new) {
        match was.cmp(is) {
            Ordering::Equal => (old, new) = (old_rest, new_rest),
            Ordering::Less => {
                left.push(was.1);
                old = old_rest;
            }
            Ordering::Greater => {
                entered.push(is.1);
                new = new_rest;
            }
        }
    }
    left.extend(old.iter().map(|(_, id)| *id));
    entered.extend(new.iter().map(|(_, id)| *id));
}

/// Indexes mostly rise with slots, so each is given by its distance from the one before.
fn write_ids(ids: impl ExactSizeIterator<Item = NetId>, out: &mut BitWriter) {
    out.write_gamma(ids.len() as u64, 0);
    let mut next = 0;
    for id in ids {
        out.write_signed(i64::from(id.index()) - next);
        out.write_gamma(id.generation().into(), 0);
        next = i64::from(id.index()) + 1;
    }
}

fn read_ids(input: &mut BitReader<'_>) -> Result<Vec<NetId>, Malformed> {
    let mut next = 0_i64;
    let read = |input: &mut BitReader<'_>, next: &mut i64| {
        let index = u32::try_from(input.read_signed()?.saturating_add(*next)).ok();
        let parts = index.zip(u32::try_from(input.read_gamma(0)?).ok());
        let (index, generation) = parts.ok_or(Malformed::Other("an id is out of range"))?;
        *next = i64::from(index) + 1;
        Ok(NetId::new(index, generation))
    };
    let count = get_count(input, MAX_ENTITIES)?;
    (0..count).map(|_| read(input, &mut next)).collect()
}
