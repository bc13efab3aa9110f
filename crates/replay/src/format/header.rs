//! What a recording is of.

use std::time::Duration;

use tickwire_delta::{BitReader, BitWriter};
use tickwire_game::{Tick, TickRate};
use tickwire_replica::WorldKey;
use tickwire_replica::internal::journal::Setup;

use super::chunk::{Chunk, Kind};
use super::field::{Composed, Field, fields};
use super::{Malformed, require};

/// As a server's settings have it.
const MAX_REWIND: Duration = Duration::from_secs(10);
/// A date, in seconds, that every platform's clock can hold.
const LATEST: u64 = 1 << 38;

#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(crate) fingerprint: u64,
    pub(crate) game_version: u32,
    pub(crate) data_hash: u64,
    pub(crate) world: WorldKey,
    /// When the world started, from the Unix epoch.
    pub(crate) started: Duration,
    pub(crate) setup: Setup,
    pub(crate) notes: String,
}

fields!(Header {
    fingerprint,
    game_version,
    data_hash,
    world,
    started,
    setup,
    notes
});
fields!(Setup {
    rate,
    start_tick,
    first_id,
    id_reuse_delay,
    max_rewind,
    max_tasks,
    max_player_tasks
});

impl Field<Composed> for TickRate {
    fn put(&self, out: &mut BitWriter) {
        self.hz().put(out);
    }

    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        Self::new(u32::get(input)?).ok_or(Malformed::Other("the tick rate is out of range"))
    }
}

impl Header {
    pub(crate) fn chunk(&self) -> Chunk {
        let mut out = BitWriter::new();
        self.put(&mut out);
        Chunk {
            kind: Kind::Header,
            ticks: (Tick(0), Tick(0)),
            bytes: out.into_bytes(),
        }
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut input = BitReader::new(bytes);
        let header = Self::get(&mut input)?;
        input.finish()?;
        let setup = &header.setup;
        let is_valid = setup.config().validate().is_ok() && setup.max_rewind <= MAX_REWIND;
        let is_valid = is_valid && header.started.as_secs() < LATEST;
        require(is_valid, "a setting is out of range")?;
        Ok(header)
    }
}
