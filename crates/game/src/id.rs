//! The names of entities: a generational index, and a key for one that has no index yet.

use std::fmt;
use std::num::NonZeroU32;

use tickwire_delta::internal::{
    Attributes, Reference, Via, encode_noting, holds_references, map_references,
};
use tickwire_delta::{BitWriter, Delta, Proxy};

use crate::Tick;

/// Names one entity for its whole life.
///
/// The index is small and is reused; the generation tells its holders apart. A `NetId` may
/// therefore be stored in an entity, an input or a message as a reference: looking up one whose
/// entity is gone, or is not known yet, finds nothing rather than another entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NetId {
    index: u32,
    generation: u32,
}

impl NetId {
    /// The id with these parts. A game gets its ids from the world; this is for storing them.
    pub const fn new(index: u32, generation: u32) -> Self {
        Self { index, generation }
    }

    /// The small number that packets carry. No two living entities share one.
    pub const fn index(self) -> u32 {
        self.index
    }

    /// How many entities held this index before.
    pub const fn generation(self) -> u32 {
        self.generation
    }
}

impl fmt::Display for NetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}v{}", self.index, self.generation)
    }
}

/// The fields of a [`NetId`] on the wire. It is sent as a reference, so that the entities that an
/// event names can be found.
#[derive(Clone, Copy, Debug, Delta)]
#[delta(name = "NetId")]
pub struct Parts {
    index: u32,
    generation: u32,
}

impl From<Parts> for u64 {
    fn from(parts: Parts) -> Self {
        Self::from(parts.generation) << 32 | Self::from(parts.index)
    }
}

impl From<u64> for Parts {
    fn from(number: u64) -> Self {
        let (index, generation) = (number as u32, (number >> 32) as u32);
        Self { index, generation }
    }
}

impl Proxy for Parts {
    type Value = NetId;
    type Wire = Reference<Self>;

    #[inline]
    fn to_wire(&NetId { index, generation }: &NetId) -> Self::Wire {
        Reference(Self { index, generation })
    }

    #[inline]
    fn from_wire(Reference(parts): Self::Wire) -> NetId {
        NetId::new(parts.index, parts.generation)
    }
}

impl Delta for NetId {
    type Codec<A: Attributes> = Via<Parts, A>;
}

/// Encodes a whole value, and calls `note` with each [`NetId`] in it.
pub fn encode_naming<T: Delta>(value: &T, out: &mut BitWriter, mut note: impl FnMut(NetId)) {
    encode_noting(value, out, |number| {
        note(NetId::new(number as u32, (number >> 32) as u32));
    });
}

/// Whether a `T` can have a [`NetId`] in it, and so whether [`map_ids`] has anything to do.
pub const fn holds_ids<T: Delta>() -> bool {
    holds_references::<T>()
}

/// Replaces each [`NetId`] in `value`, at any depth: for an engine that has ids of its own, and
/// sends them as `NetId`s through a [`Proxy`]. Fields marked `skip`, `serde` or `with` are left alone.
///
/// ```
/// # use std::collections::BTreeMap;
/// # use tickwire_delta::Press;
/// # use tickwire_game::{NetId, map_ids};
/// let with = |id| (vec![Some(id)], BTreeMap::from([(id, id)]), Press::from(Some(id)), 5);
/// let mut value = with(NetId::new(1, 0));
/// map_ids(&mut value, |id| NetId::new(id.index() + 1, 7));
/// assert_eq!(value, with(NetId::new(2, 7)));
/// ```
pub fn map_ids<T: Delta>(value: &mut T, map: impl Fn(NetId) -> NetId) {
    map_references(value, &|number| {
        let id = map(Parts::from_wire(Reference(number.into())));
        Parts::to_wire(&id).0.into()
    });
}

/// The number by which a client recognizes the server's copy of an entity that it predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpawnKey(NonZeroU32);

impl SpawnKey {
    /// How many spawns of one player's tick get a key. Later ones appear without being predicted.
    pub const PER_TICK: usize = 16;

    /// The key with this number; 0 means "none" on the wire.
    pub fn new(number: u32) -> Option<Self> {
        NonZeroU32::new(number).map(Self)
    }

    /// The key of a player's `ordinal`th spawn on `tick`, counted from 0. Both ends work it out,
    /// so it need not travel with the input. `None` from [`Self::PER_TICK`] on.
    pub fn for_step(tick: Tick, ordinal: usize) -> Option<Self> {
        // Keys wrap after 2^28 ticks, long after any that is still waiting has been given up.
        const TICKS: u64 = u32::MAX as u64 / SpawnKey::PER_TICK as u64;
        let first = (tick.0 % TICKS) * Self::PER_TICK as u64 + 1;
        Self::new(first as u32)?.later(ordinal)
    }

    /// The key of a tick's `ordinal`th spawn, if this is the key of its first.
    pub fn later(self, ordinal: usize) -> Option<Self> {
        let ordinal = (ordinal < Self::PER_TICK).then_some(ordinal as u32)?;
        self.0.checked_add(ordinal).map(Self)
    }

    /// Whether two keys are of one tick's spawns.
    #[doc(hidden)]
    pub fn shares_step_with(self, other: Self) -> bool {
        let step = |key: Self| (key.get() - 1) / Self::PER_TICK as u32;
        step(self) == step(other)
    }

    /// The number on the wire.
    pub fn get(self) -> u32 {
        self.0.get()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn ids_are_found_at_any_depth_of_a_value() {
        #[derive(Clone, Delta)]
        enum Deep {
            Ids(u64, Option<NetId>, Vec<(u8, Box<NetId>)>),
        }
        let ids = [NetId::new(7, 0), NetId::new(u32::MAX, 3), NetId::new(0, 9)];
        let list = ids[1..].iter().map(|id| (1, Box::new(*id))).collect();
        let (value, mut found) = (Deep::Ids(5, Some(ids[0]), list), Vec::new());
        encode_naming(&value, &mut BitWriter::new(), |id| found.push(id));
        assert_eq!(found, ids);
    }

    #[test]
    fn spawn_keys_stay_distinct_where_their_numbers_wrap() {
        let wrap = u64::from(u32::MAX) / 16;
        let keys: BTreeSet<_> = (wrap - 2..wrap + 2)
            .flat_map(|tick| (0..16).map(move |nth| SpawnKey::for_step(Tick(tick), nth).unwrap()))
            .collect();
        assert_eq!(keys.len(), 64);
        assert_eq!(SpawnKey::for_step(Tick(0), 16), None);
    }
}
