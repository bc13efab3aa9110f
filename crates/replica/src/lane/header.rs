//! A state packet's header, coded against the header of an acknowledged packet.
//!
//! Both ends hold that anchor, so a steady stream needs only the anchor's low bits and one more
//! that says "as before".

use tickwire_delta::{BitReader, BitWriter};
use tickwire_game::Tick;

use super::PacketError;

/// How many of its anchor's low bits a packet carries. They are unambiguous as long as a packet is
/// not overtaken by more than 2^11 - [`RECEIVE_WINDOW`] others, and the transport's replay window
/// drops it long before that.
const ANCHOR_BITS: u32 = 11;

/// How many of the newest packet numbers a decoder remembers.
pub(super) const RECEIVE_WINDOW: u64 = 64;

/// How far back a packet may refer to another as a whole. The rest of [`RECEIVE_WINDOW`] allows for
/// reordering.
pub(super) const REACH: u64 = 48;

/// Packet numbers stay far below this, so that arithmetic on them cannot overflow.
const NUMBER_LIMIT: u64 = 1 << 62;

/// A state packet's number and tick, and how they relate to those of its anchor: the newest packet
/// that the client had acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Header {
    /// Counts a client's state packets from 1.
    pub(super) number: u64,
    pub(super) tick: Tick,
    /// How many reliable messages its snapshot needs: its anchor's, and those that a trailer adds.
    pub(super) reliable: u64,
    /// Packets since the anchor; 0 without one.
    distance: u64,
    /// Ticks since the anchor.
    span: u64,
}

impl Header {
    pub(super) fn new(number: u64, tick: Tick, anchor: Option<&Self>) -> Self {
        Self {
            number,
            tick,
            reliable: anchor.map_or(0, |anchor| anchor.reliable),
            distance: anchor.map_or(0, |anchor| number - anchor.number),
            span: anchor.map_or(0, |anchor| tick.0 - anchor.tick.0),
        }
    }

    /// The anchor's number.
    pub(super) fn anchor(&self) -> Option<u64> {
        (self.distance > 0).then(|| self.number - self.distance)
    }

    /// `anchor` is the one given to [`Self::new`].
    pub(super) fn write(&self, anchor: Option<&Self>, out: &mut BitWriter) {
        let named = anchor.unwrap_or(self).number;
        out.write_bits(named % (1 << ANCHOR_BITS), ANCHOR_BITS);
        let steady =
            anchor.is_some_and(|old| (old.distance, old.span) == (self.distance, self.span));
        out.write_bool(steady);
        if steady {
            return;
        }
        out.write_gamma(self.distance, 1);
        let Some(anchor) = anchor else {
            out.write_varint(self.number >> ANCHOR_BITS);
            out.write_varint(self.tick.0);
            return;
        };
        let expected = anchor.span_of(self.distance) == self.span;
        out.write_bool(expected);
        if !expected {
            out.write_varint(self.span);
        }
    }

    /// `newest` is the highest number received, and `find` gives a received packet's header.
    pub(super) fn read(
        input: &mut BitReader<'_>,
        newest: u64,
        find: impl Fn(u64) -> Option<Self>,
    ) -> Result<Self, PacketError> {
        let low = input.read_bits(ANCHOR_BITS)?;
        let steady = input.read_bool()?;
        let distance = if steady {
            None
        } else {
            Some(input.read_gamma(1)?)
        };
        if distance == Some(0) {
            let number = input.read_varint()?.saturating_mul(1 << ANCHOR_BITS) | low;
            return Ok(Self::new(
                check_number(number)?,
                Tick(input.read_varint()?),
                None,
            ));
        }

        let age = newest.wrapping_sub(low) % (1 << ANCHOR_BITS);
        let anchor = newest.checked_sub(age).and_then(find);
        let anchor = anchor.ok_or(PacketError::Late)?;
        let (distance, span) = match distance {
            None => (anchor.distance, anchor.span),
            Some(distance) if input.read_bool()? => (distance, anchor.span_of(distance)),
            Some(distance) => (distance, input.read_varint()?),
        };
        if !(1..=REACH).contains(&distance) {
            return Err(PacketError::Malformed("the anchor is out of reach"));
        }
        let (number, tick) = (anchor.number + distance, anchor.tick + span);
        Ok(Self::new(check_number(number)?, tick, Some(&anchor)))
    }

    /// The ticks that `distance` packets take at this packet's pace.
    fn span_of(&self, distance: u64) -> u64 {
        let ticks = self.span.saturating_mul(distance);
        ticks.checked_div(self.distance).unwrap_or(0)
    }
}

pub(super) fn check_number(number: u64) -> Result<u64, PacketError> {
    if (1..NUMBER_LIMIT).contains(&number) {
        Ok(number)
    } else {
        Err(PacketError::Malformed("the packet number is out of range"))
    }
}
