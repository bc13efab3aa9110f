//! What may follow a state packet's body, in the place of its padding.
//!
//! Most packets have no trailer, and so pay nothing for it. Such a packet completes its snapshot
//! alone, and needs no more of the reliable stream than its anchor did.

use tickwire_delta::{BitReader, BitWriter, DecodeError};

use super::PacketError;
use super::header::Header;

/// What a trailer is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Needs,
    Lives,
    Set,
}

impl Kind {
    /// Each has a 1 bit, and so differs from padding.
    pub(super) fn write(self, out: &mut BitWriter) {
        out.write_bool(self != Self::Set);
        out.write_bool(self != Self::Needs);
    }

    /// `None` if only padding is left.
    pub(super) fn read(input: &mut BitReader<'_>) -> Result<Option<Self>, DecodeError> {
        if input.finish().is_ok() {
            return Ok(None);
        }
        Ok(Some(match (input.read_bool()?, input.read_bool()?) {
            (true, false) => Self::Needs,
            (true, true) => Self::Lives,
            (false, true) => Self::Set,
            (false, false) => return Err(DecodeError::TrailingData),
        }))
    }
}

/// What a client must have besides one packet, for that packet's snapshot to be complete. The
/// reliable messages that it must have are counted in [`Header::reliable`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Needs {
    /// Bit `n` stands for the packet `n + 1` before this one.
    pub(super) packets: u64,
    /// New entities are left out, and follow as the budget allows.
    pub(super) streaming: bool,
}

impl Needs {
    /// Writes a trailer, unless it would say nothing. Without `needs`, the packet completes nothing.
    /// `reliable` is how many more messages it needs than its anchor did.
    pub(super) fn write(needs: Option<Self>, reliable: u64, out: &mut BitWriter) {
        let is_alone = needs == Some(Self::default());
        if is_alone && reliable == 0 {
            return;
        }
        Kind::Needs.write(out);
        out.write_gamma(reliable, 0);
        out.write_bool(is_alone);
        if is_alone {
            return;
        }
        out.write_bool(needs.is_some());
        if let Some(Self { packets, streaming }) = needs {
            let width = u64::BITS - packets.leading_zeros();
            out.write_bool(streaming);
            out.write_gamma(width.into(), 0);
            out.write_bits(packets, width);
        }
    }

    /// Reads what follows the [`Kind`], and adds its reliable messages to those of `header`.
    pub(super) fn read(
        header: &mut Header,
        input: &mut BitReader<'_>,
    ) -> Result<Option<Self>, PacketError> {
        header.reliable = header.reliable.saturating_add(input.read_gamma(0)?);
        if input.read_bool()? {
            return Ok(Some(Self::default()));
        }
        if !input.read_bool()? {
            return Ok(None);
        }
        let (streaming, width) = (input.read_bool()?, input.read_gamma(0)?);
        if width > u64::from(u64::BITS) || width >= header.number {
            return Err(PacketError::Malformed("a packet needs one out of reach"));
        }
        let packets = input.read_bits(width as u32)?;
        Ok(Some(Self { packets, streaming }))
    }

    /// Those of the next packet, which may need this one. `None` if one is then out of reach.
    pub(super) fn of_next(self, needs_this: bool) -> Option<Self> {
        let packets = self.packets.checked_mul(2)? | u64::from(needs_this);
        Some(Self { packets, ..self })
    }

    /// The numbers of the packets that packet `number` needs.
    pub(super) fn numbers(self, number: u64) -> impl Iterator<Item = u64> {
        let bits = 0..u64::from(u64::BITS - self.packets.leading_zeros());
        let set = bits.filter(move |bit| self.packets >> bit & 1 == 1);
        set.map(move |bit| number - 1 - bit)
    }
}
