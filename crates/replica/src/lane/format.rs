//! The small fields that state packets and reliable messages share.

use tickwire_delta::{BitReader, BitWriter, DecodeError, View};
use tickwire_game::{NetId, SpawnKey, Tick};

use crate::version::Status;

/// The most entities in one packet.
pub(super) const MAX_ENTRIES: usize = 4096;

/// The most states that a decoder keeps of one entity.
pub(super) const HISTORY: usize = 64;

/// What a reliable message holds: its first two bits.
pub(super) mod reliable {
    pub(in crate::lane) const KIND_BITS: u32 = 2;
    pub(in crate::lane) const EVENTS: u64 = 0;
    pub(in crate::lane) const ENTITY: u64 = 1;
    pub(in crate::lane) const GLOBAL: u64 = 2;
    /// Events that say whose effects they are, for a client that has a predicted set.
    pub(in crate::lane) const EFFECTS: u64 = 3;
}

/// An index under 128 takes eight bits.
const INDEX_ORDER: u32 = 7;

pub(crate) fn write_index(index: u32, out: &mut BitWriter) {
    out.write_gamma(index.into(), INDEX_ORDER);
}

pub(super) fn read_index(input: &mut BitReader<'_>) -> Result<u32, DecodeError> {
    narrow(input.read_gamma(INDEX_ORDER)?)
}

/// Says whose effect an event is, if anyone's.
pub(super) fn write_source(source: Option<NetId>, out: &mut BitWriter) {
    out.write_bool(source.is_some());
    if let Some(id) = source {
        write_index(id.index(), out);
        out.write_gamma(id.generation().into(), 0);
    }
}

pub(super) fn read_source(input: &mut BitReader<'_>) -> Result<Option<NetId>, DecodeError> {
    let is_effect = input.read_bool()?;
    let read = || {
        Ok(NetId::new(
            read_index(input)?,
            narrow(input.read_gamma(0)?)?,
        ))
    };
    is_effect.then(read).transpose()
}

pub(super) fn write_count(count: usize, out: &mut BitWriter) {
    out.write_gamma(count as u64, 0);
}

pub(super) fn read_count(input: &mut BitReader<'_>) -> Result<usize, DecodeError> {
    let count = narrow(input.read_gamma(0)?)?;
    (count <= MAX_ENTRIES)
        .then_some(count)
        .ok_or(DecodeError::TooLong)
}

pub(super) fn narrow<T: TryFrom<u64>>(number: u64) -> Result<T, DecodeError> {
    T::try_from(number).map_err(|_| DecodeError::OutOfRange)
}

/// What stays the same from an entity's whole state through every delta that builds on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) id: NetId,
    /// [`View::Exact`] means that the client controls the entity.
    pub(super) view: View,
    pub(super) spawn_key: Option<SpawnKey>,
}

impl Default for Identity {
    fn default() -> Self {
        Self::NONE
    }
}

impl Identity {
    /// Stands in where there is no entity, as for the global state.
    pub(super) const NONE: Self = Self {
        id: NetId::new(0, 0),
        view: View::Public,
        spawn_key: None,
    };

    pub(super) fn write(&self, out: &mut BitWriter) {
        write_index(self.id.index(), out);
        out.write_gamma(self.id.generation().into(), 0);
        out.write_bool(self.view != View::Public);
        if self.view != View::Public {
            out.write_bool(self.view == View::Exact);
            out.write_bool(self.spawn_key.is_some());
            if let Some(key) = self.spawn_key {
                out.write_bits(key.get().into(), 32);
            } else if self.view != View::Exact {
                out.write_bool(self.view == View::Team);
            }
        }
    }

    pub(super) fn read(input: &mut BitReader<'_>) -> Result<Self, DecodeError> {
        let id = NetId::new(read_index(input)?, narrow(input.read_gamma(0)?)?);
        let mut identity = Self { id, ..Self::NONE };
        if input.read_bool()? {
            identity.view = if input.read_bool()? {
                View::Exact
            } else {
                View::Owner
            };
            if input.read_bool()? {
                identity.spawn_key = SpawnKey::new(input.read_bits(32)? as u32);
            } else if identity.view == View::Owner && input.read_bool()? {
                identity.view = View::Team;
            }
        }
        Ok(identity)
    }
}

impl Status {
    pub(super) fn write(self, base: Self, out: &mut BitWriter) {
        out.write_bool(self.resting);
        out.write_gamma(self.teleports.wrapping_sub(base.teleports).into(), 0);
    }

    pub(super) fn read(base: Self, input: &mut BitReader<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            resting: input.read_bool()?,
            teleports: base.teleports.wrapping_add(narrow(input.read_gamma(0)?)?),
        })
    }

    /// The ticks to extrapolate from a baseline with this status. The time spent at rest is no
    /// guide to how far the entity has come since.
    pub(super) fn age(self, base: Tick, now: Tick) -> u32 {
        if self.resting {
            return 1;
        }
        u32::try_from(now.0.saturating_sub(base.0)).unwrap_or(u32::MAX)
    }
}
