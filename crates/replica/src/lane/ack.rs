//! An acknowledgement: the newest packet number, and a bitfield of the packets before it.
//!
//! Consecutive ones overlap, so losing one costs nothing. This is the scheme of Glenn Fiedler's
//! "Reliability and Congestion Avoidance over UDP".

use super::PacketError;

const NUMBER_BITS: u32 = 23;
const HAS_OVERSIZED: u32 = 1 << NUMBER_BITS;

/// What a client has decoded and kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Ack {
    /// The highest packet number.
    pub(super) newest: u64,
    /// Bit `n` stands for packet `newest - 1 - n`.
    pub(super) earlier: u64,
    /// How many oversized states have come over the reliable stream.
    pub(super) oversized: u32,
}

impl Ack {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let flag = if self.oversized > 0 { HAS_OVERSIZED } else { 0 };
        let first = (self.newest as u32 % HAS_OVERSIZED) | flag;
        out.extend_from_slice(&first.to_le_bytes()[..3]);
        if self.oversized > 0 {
            out.extend_from_slice(&self.oversized.to_le_bytes());
        }
        let used = 8 - self.earlier.leading_zeros() as usize / 8;
        out.extend_from_slice(&self.earlier.to_le_bytes()[..used]);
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
        let mut earlier = [0; 8];
        let used = earlier.get_mut(..rest.len()).ok_or(LENGTH)?;
        used.copy_from_slice(rest);
        let earlier = u64::from_le_bytes(earlier);

        let age = u64::from((sent as u32).wrapping_sub(first) % HAS_OVERSIZED);
        let oldest_age = age + u64::from(64 - earlier.leading_zeros());
        if age >= u64::from(HAS_OVERSIZED / 2) || oldest_age >= sent {
            return Err(PacketError::NeverSent);
        }
        Ok(Self {
            newest: sent - age,
            earlier,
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

    /// Every acknowledged packet number.
    pub(super) fn numbers(self) -> impl Iterator<Item = u64> {
        let earlier = 0..u64::from(64 - self.earlier.leading_zeros());
        let earlier = earlier.filter(move |bit| self.earlier >> bit & 1 == 1);
        earlier
            .map(move |bit| self.newest - 1 - bit)
            .chain([self.newest])
    }
}
