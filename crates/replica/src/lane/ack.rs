//! An acknowledgement: the newest packet number, and a bitfield of the packets before it.
//!
//! Consecutive ones overlap, so losing one costs nothing. This is the scheme of Glenn Fiedler's
//! "Reliability and Congestion Avoidance over UDP".

use super::PacketError;

/// The low bits of the number lie below the two flags.
const NUMBERS: u32 = 1 << 22;
const HAS_LATE: u32 = 1 << 22;
const HAS_OVERSIZED: u32 = 1 << 23;

/// What a client has decoded and kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Ack {
    /// The highest packet number.
    pub(super) newest: u64,
    /// Bit `n` stands for packet `newest - 1 - n`.
    pub(super) earlier: u64,
    /// Those of them that came after an acknowledgement of a later packet had been written.
    pub(super) late: u64,
    /// How many oversized states have come over the reliable stream.
    pub(super) oversized: u32,
}

impl Ack {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let flag = |flag: u32, is_set: bool| flag * u32::from(is_set);
        let flags = flag(HAS_OVERSIZED, self.oversized > 0) | flag(HAS_LATE, self.late != 0);
        let first = (self.newest as u32 % NUMBERS) | flags;
        out.extend_from_slice(&first.to_le_bytes()[..3]);
        if self.oversized > 0 {
            out.extend_from_slice(&self.oversized.to_le_bytes());
        }
        let used = self.span() as usize / 8;
        out.extend_from_slice(&self.earlier.to_le_bytes()[..used]);
        if self.late != 0 {
            out.extend_from_slice(&self.late.to_le_bytes()[..used]);
        }
    }

    /// How many packets before the newest it speaks of. One of them that it lacks had not arrived.
    pub(super) fn span(&self) -> u64 {
        u64::from(64 - self.earlier.leading_zeros()).next_multiple_of(8)
    }

    /// `sent` is the highest number sent so far.
    pub(super) fn read(bytes: &[u8], sent: u64) -> Result<Self, PacketError> {
        const LENGTH: PacketError =
            PacketError::Malformed("an acknowledgement of the wrong length");
        let (&[a, b, c], mut rest) = bytes.split_first_chunk().ok_or(LENGTH)?;
        let first = u32::from_le_bytes([a, b, c, 0]);
        let mut oversized = [0; 4];
        if first & HAS_OVERSIZED != 0 {
            let (count, mask) = rest.split_first_chunk().ok_or(LENGTH)?;
            (oversized, rest) = (*count, mask);
        }
        let masks = rest.split_at(rest.len() >> u32::from(first & HAS_LATE != 0));
        if first & HAS_LATE != 0 && masks.0.len() != masks.1.len() {
            return Err(LENGTH);
        }
        let mask = |bytes: &[u8]| {
            let bits = (bytes.iter().rev()).fold(0, |bits, byte| bits << 8 | u64::from(*byte));
            (bytes.len() <= 8).then_some(bits).ok_or(LENGTH)
        };
        let (earlier, late) = (mask(masks.0)?, mask(masks.1)?);

        let age = u64::from((sent as u32).wrapping_sub(first) % NUMBERS);
        let oldest_age = age + u64::from(64 - earlier.leading_zeros());
        if age >= u64::from(NUMBERS / 2) || oldest_age >= sent {
            return Err(PacketError::NeverSent);
        }
        Ok(Self {
            newest: sent - age,
            earlier,
            late,
            oversized: u32::from_le_bytes(oversized),
        })
    }

    pub(super) fn has(&self, number: u64) -> bool {
        match self.newest.checked_sub(number) {
            Some(0) => true,
            Some(back @ 1..=64) => self.earlier >> (back - 1) & 1 == 1,
            _ => false,
        }
    }

    pub(super) fn is_late(&self, number: u64) -> bool {
        matches!(self.newest - number, back @ 1..=64 if self.late >> (back - 1) & 1 == 1)
    }
}
