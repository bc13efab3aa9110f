//! Reads a state packet's trailer: where spawns started, and where entities ended.

use derive_where::derive_where;
use tickwire_delta::{BitReader, Quantized};
use tickwire_game::internal::Birth;
use tickwire_game::{EntityUpdate, Game, Tick, Update};

use super::history::{Rebuilders, State};
use super::mirror::Mirror;
use crate::lane::PacketError;
use crate::lane::format::{Identity, read_index};
use crate::lane::header::Header;

/// The contents of one trailer, held apart until the whole packet has proved valid.
#[derive_where(Default)]
pub(super) struct Trailer<G: Game> {
    is_read: bool,
    spawns_pending: bool,
    births: Vec<Birth<G::Entity>>,
    ends: Vec<EntityUpdate<G::Entity>>,
    end: Quantized<G::Entity>,
    start: Quantized<G::Entity>,
}

impl<G: Game> Trailer<G> {
    pub(super) fn clear(&mut self) {
        (self.is_read, self.spawns_pending) = (false, false);
        self.births.clear();
        self.ends.clear();
    }

    /// Reads the trailer of a body that had these removals and whole states.
    pub(super) fn read<'a>(
        &mut self,
        header: &Header,
        (removals, wholes): (&[u32], impl Iterator<Item = &'a State<G::Entity>>),
        (mirror, room): (&Mirror<G>, &mut Rebuilders<G::Entity>),
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        if std::mem::replace(&mut self.is_read, true) {
            return Err(PacketError::Malformed("a trailer is repeated"));
        }
        self.spawns_pending = input.read_bool()?;
        for index in removals {
            if input.read_bool()? {
                self.read_end(header, *index, (mirror, room), input)?;
            }
        }
        for whole in wholes {
            let state = (&whole.identity, whole.tick, &whole.value);
            self.births
                .extend(read_start::<G>(state, (&mut self.start, room), input)?);
        }
        Ok(())
    }

    /// Call it before the packet's removals are applied.
    pub(super) fn apply(
        &mut self,
        header: &Header,
        mirror: &mut Mirror<G>,
        update: &mut Update<G>,
    ) {
        update.spawns_pending = self.spawns_pending;
        update.births.append(&mut self.births);
        for end in self.ends.drain(..) {
            if mirror.end(end.id, header, update) {
                update.ends.push(end);
            }
        }
    }

    fn read_end(
        &mut self,
        header: &Header,
        index: u32,
        (mirror, room): (&Mirror<G>, &mut Rebuilders<G::Entity>),
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let distance = input.read_gamma(2)?;
        let tick = header.tick - input.read_gamma(1)?;
        let (identity, teleports) = if distance == 0 {
            let identity = Identity::read(input)?;
            (room.of(identity.view)).read(&mut self.end, identity.view, &[], input)?;
            let state = (&identity, tick, &self.end);
            self.births
                .extend(read_start::<G>(state, (&mut self.start, room), input)?);
            (identity, 0)
        } else {
            let number = header.number.saturating_sub(distance);
            let base = mirror.history(index)?.basis(number, None)?[0];
            let (view, age) = (base.identity.view, base.status.age(base.tick, tick));
            (room.of(view)).read(&mut self.end, view, &[(&base.value, age)], input)?;
            (base.identity, base.status.teleports)
        };
        if identity.id.index() != index {
            return Err(PacketError::Malformed("an end is not that of its removal"));
        }
        let mut end = EntityUpdate::new(identity.id, tick, self.end.value());
        (end.teleports, end.spawn_key) = (teleports, identity.spawn_key);
        self.ends.push(end);
        Ok(())
    }
}

/// Reads the start that may follow for a whole state of some tick.
fn read_start<G: Game>(
    (identity, tick, whole): (&Identity, Tick, &Quantized<G::Entity>),
    (start, room): (&mut Quantized<G::Entity>, &mut Rebuilders<G::Entity>),
    input: &mut BitReader<'_>,
) -> Result<Option<Birth<G::Entity>>, PacketError> {
    if !input.read_bool()? {
        return Ok(None);
    }
    let tick = tick - input.read_gamma(1)?;
    let parent = identity.spawn_key.map(|_| read_index(input)).transpose()?;
    (room.of(identity.view)).read(start, identity.view, &[(whole, 1)], input)?;
    Ok(Some(Birth {
        id: identity.id,
        tick,
        state: start.value(),
        parent,
    }))
}
