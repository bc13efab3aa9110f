//! Reads the items of one world's chunks.

use derive_where::derive_where;
use tickwire_delta::BitReader;
use tickwire_game::{Game, StampedInput, Tick};
use tickwire_replica::PlayerId;
use tickwire_replica::internal::journal::Entry;

use super::chunk::{Head, Kind};
use super::field::Field;
use super::frames::FrameReader;
use super::inputs::Inputs;
use super::{Changes, MAX_ENTITIES, Malformed, ViewChange, require, tag};

/// A reader holds all of one call's. No server could make this many in a tick.
const MAX_OBSERVATIONS: usize = 1 << 23;

/// One thing in a recording.
pub(crate) enum Item<G: Game> {
    /// The players, their views and a whole frame follow.
    Key {
        after_gap: bool,
    },
    /// With its user and its character.
    Joined(PlayerId, String, String),
    Left(PlayerId),
    Input(PlayerId, StampedInput<G::Input>),
    Entry(Entry<G>),
    Frame(Changes<G>),
    View(ViewChange),
}

#[derive_where(Default)]
pub(crate) struct Decoder<G: Game> {
    bytes: Vec<u8>,
    /// The next item's first bit. `None` between chunks.
    position: Option<usize>,
    /// That of the last frame.
    tick: Tick,
    last_tick: Tick,
    /// How many are in the world, and how many observations have come in a row.
    players: usize,
    observations: usize,
    inputs: Inputs<G::Input>,
    frames: FrameReader<G>,
}

impl<G: Game> Decoder<G> {
    /// Goes on to a chunk, which has to be a key or else the next. Gives the item that stands for a key.
    pub(crate) fn begin(&mut self, head: Head, bytes: Vec<u8>) -> Option<Item<G>> {
        if head.kind.is_key() {
            *self = Self::default();
        }
        (self.bytes, self.position) = (bytes, Some(0));
        (self.tick, self.last_tick) = head.ticks;
        let after_gap = head.kind == Kind::Resumed;
        head.kind.is_key().then_some(Item::Key { after_gap })
    }

    /// The chunk's next item.
    pub(crate) fn next(&mut self) -> Result<Option<Item<G>>, Malformed> {
        let Some(position) = self.position else {
            return Ok(None);
        };
        let mut reader = BitReader::new(&self.bytes[position / 8..]);
        let input = &mut reader;
        input.read_bits(position as u32 % 8)?;
        let item = match input.read_gamma(0)? {
            tag::INPUT => {
                let (player, stamped) = self.inputs.read(self.tick.next(), input)?;
                Item::Input(player, stamped)
            }
            tag::VIEW => Item::View(ViewChange::read(self.tick, input)?),
            tag::ENTRY => Item::Entry(Entry::get(input)?),
            tag::FRAME => {
                self.tick = self.tick + u64::from(!self.frames.is_fresh());
                require(self.tick <= self.last_tick, "a chunk has too many frames")?;
                self.inputs.end_tick();
                Item::Frame(self.frames.read(self.tick, input)?)
            }
            tag::JOINED => {
                let (player, user_id, character_id) = <(PlayerId, String, String)>::get(input)?;
                Item::Joined(player, user_id, character_id)
            }
            tag::LEFT => Item::Left(Field::get(input)?),
            tag::END => {
                input.finish()?;
                let is_whole = self.tick == self.last_tick && !self.frames.is_fresh();
                require(is_whole, "a chunk lacks a frame")?;
                self.position = None;
                return Ok(None);
            }
            _ => return Err(Malformed::Other("a tag is unknown")),
        };
        match item {
            Item::Entry(Entry::Observed(_)) => self.observations += 1,
            Item::Joined(..) => self.players += 1,
            Item::Left(_) => self.players = self.players.saturating_sub(1),
            _ => self.observations = 0,
        }
        require(self.players <= MAX_ENTITIES, "there are too many players")?;
        let fits = self.observations <= MAX_OBSERVATIONS;
        require(fits, "a call has too many observations")?;
        self.position = Some(position / 8 * 8 + input.bit_position());
        Ok(Some(item))
    }
}
