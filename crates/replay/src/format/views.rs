//! What each player has in view, as the entities that enter and leave it.

use std::mem;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tickwire_delta::{BitReader, BitWriter};
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, NetId, Tick};
use tickwire_replica::internal::journal::PlayerView;
use tickwire_replica::{PlayerId, Team};

use super::field::{Field, get_count};
use super::{MAX_ENTITIES, Malformed, tag};

/// An entity's place in [`PlayerView::slots`], and its id.
type Seen = ((u32, u32), NetId);

#[derive(Default)]
pub(super) struct Views {
    players: IndexMap<PlayerId, Sight, FxBuildHasher>,
    /// The rest are buffers.
    seen: Vec<Seen>,
    entered: Vec<NetId>,
    left: Vec<NetId>,
}

#[derive(Default)]
struct Sight {
    tick: Tick,
    team: Option<Team>,
    seen: Vec<Seen>,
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
    pub(super) fn write<G: Game>(
        &mut self,
        view: PlayerView<'_, G>,
        now: Tick,
        out: &mut BitWriter,
    ) {
        let entry = self.players.entry(view.player);
        let is_new = matches!(entry, indexmap::map::Entry::Vacant(_));
        let sight = entry.or_default();
        let is_on_same_team = mem::replace(&mut sight.team, view.team()) == view.team();
        if view.is_unchanged && is_on_same_team && !is_new {
            return;
        }
        prefetch::whole(&sight.seen[..]);
        let mut old = sight.seen.iter().peekable();
        for place in view.slots() {
            while let Some((_, id)) = old.next_if(|(other, _)| *other < place) {
                self.left.push(*id);
            }
            let known = old.next_if(|(other, _)| *other == place).map(|(_, id)| *id);
            let id = known.or_else(|| view.id(place.0).inspect(|id| self.entered.push(*id)));
            self.seen.extend(id.map(|id| (place, id)));
        }
        self.left.extend(old.map(|(_, id)| *id));
        sight.tick = view.tick();
        sight.seen.clear();
        sight.seen.append(&mut self.seen);

        if is_new {
            self.entered.clear();
            sight.write_whole(view.player, now, out);
        } else if !(is_on_same_team && self.entered.is_empty() && self.left.is_empty()) {
            sight.write_head(view.player, now, out);
            write_ids(self.entered.drain(..), out);
            out.write_bool(true);
            write_ids(self.left.drain(..), out);
        }
    }

    /// Writes every view whole, for a reader that starts here.
    pub(super) fn write_all(&self, now: Tick, out: &mut BitWriter) {
        for (player, sight) in &self.players {
            sight.write_whole(*player, now, out);
        }
    }

    pub(super) fn retain(&mut self, is_here: impl Fn(PlayerId) -> bool) {
        self.players.retain(|player, _| is_here(*player));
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
