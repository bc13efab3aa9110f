//! The lane's packet header and its encryption.
//!
//! A packet's 64-bit number is its nonce, and never repeats. Only the low 22 bits are sent, and the
//! receiver takes the nearest number that ends in them, as QUIC does (RFC 9000, appendix A.3). A wrong
//! guess gives a wrong nonce, so it fails authentication like any forgery.

use tickwire_seal::{PacketOpener, PacketSealer, ReplayWindow};

use crate::DropCause;
use crate::estimate::LossEstimator;

/// The number by which a listener finds a link's lane packets, whatever address they come from.
///
/// The listener picks it, and the server tells the client during the join.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u32);

const HEADER_LEN: usize = 7;
/// Header and tag.
pub(crate) const OVERHEAD: usize = HEADER_LEN + PacketSealer::TAG_LEN;

/// The top two bits of byte 4, where KCP has its command. No command or kcp-go marker has them.
const MARKER: u8 = 0b1000_0000;
const MARKER_MASK: u8 = 0b1100_0000;
const NUMBER_SPAN: u64 = 1 << 22;

impl ConnectionId {
    /// The id in a datagram's header, if it is shaped like a lane packet.
    pub(crate) fn of(datagram: &[u8]) -> Option<Self> {
        let &[a, b, c, d, marker] = datagram.first_chunk()?;
        (datagram.len() > OVERHEAD && marker & MARKER_MASK == MARKER)
            .then(|| Self(u32::from_le_bytes([a, b, c, d])))
    }
}

/// Numbers, seals and opens the packets of one link.
#[derive(Debug)]
pub(super) struct Packets {
    id: ConnectionId,
    sealer: PacketSealer,
    opener: PacketOpener,
    pub(super) next_number: u64,
    seen: ReplayWindow,
    pub(super) loss: LossEstimator,
}

/// A packet that authenticated and has not been seen before.
pub(super) struct Opened<'a> {
    pub(super) number: u64,
    pub(super) payload: &'a [u8],
    /// No packet with a higher number came earlier.
    pub(super) is_newest: bool,
}

impl Packets {
    pub(super) fn new(id: ConnectionId, sealer: PacketSealer, opener: PacketOpener) -> Self {
        Self {
            id,
            sealer,
            opener,
            next_number: 0,
            seen: ReplayWindow::new(),
            loss: LossEstimator::default(),
        }
    }

    /// Acts as if `count` packets had gone each way.
    #[cfg(feature = "test-knobs")]
    pub(super) fn skip(&mut self, count: u64) {
        if let Some(last) = count.checked_sub(1) {
            self.next_number = count;
            self.seen.insert(last);
        }
    }

    /// Appends a packet whose payload is what `fill` appends.
    pub(super) fn seal(&mut self, out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
        let number = self.next_number;
        self.next_number += 1;
        let start = out.len();
        let [.., high, middle, low] = (number % NUMBER_SPAN).to_be_bytes();
        out.extend_from_slice(&self.id.0.to_le_bytes());
        out.extend_from_slice(&[MARKER | high, middle, low]);
        fill(out);
        let (header, payload) = out[start..].split_at_mut(HEADER_LEN);
        let tag = self.sealer.seal(number, header, payload);
        out.extend_from_slice(&tag);
    }

    pub(super) fn open<'a>(&mut self, packet: &'a mut [u8]) -> Result<Opened<'a>, DropCause> {
        if ConnectionId::of(packet) != Some(self.id) {
            return Err(DropCause::NoLink);
        }
        let (header, sealed) = packet.split_at_mut(HEADER_LEN);
        let truncated = u32::from_be_bytes([0, header[4] & !MARKER_MASK, header[5], header[6]]);
        let expected = self.seen.highest().map_or(0, |highest| highest + 1);
        let number = expand(truncated.into(), expected);
        if !self.seen.is_fresh(number) {
            return Err(DropCause::Replayed);
        }
        let opened = self.opener.open(number, header, sealed);
        let payload = opened.map_err(|_| DropCause::NotAuthentic)?;
        self.seen.insert(number);
        self.loss.record((number + 1).saturating_sub(expected), 1);
        Ok(Opened {
            number,
            payload,
            is_newest: number >= expected,
        })
    }
}

/// The number nearest to `expected` that ends in the bits of `truncated`.
fn expand(truncated: u64, expected: u64) -> u64 {
    let lowest = expected.saturating_sub(NUMBER_SPAN / 2);
    lowest + truncated.wrapping_sub(lowest) % NUMBER_SPAN
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lane::tests::keys;
    use crate::stream::segment::RoutingHeader;

    fn ends() -> [Packets; 2] {
        keys().map(|(sealer, opener)| Packets::new(ConnectionId(0x0403_0201), sealer, opener))
    }

    fn packet(sender: &mut Packets, number: u64) -> Vec<u8> {
        let mut packet = Vec::new();
        sender.next_number = number;
        sender.seal(&mut packet, |out| out.push(0));
        packet
    }

    #[test]
    fn the_header_is_the_id_and_a_marked_number() {
        let packet = packet(&mut ends()[0], 0x00ff_ff2a_0b0c);
        assert_eq!(packet[..HEADER_LEN], [1, 2, 3, 4, 0xaa, 0x0b, 0x0c]);
        assert_eq!(packet.len(), 24);
    }

    #[test]
    fn no_packet_looks_like_kcp() {
        let [mut sender, _] = ends();
        for high in 0..=255 {
            let packet = packet(&mut sender, high << 16);
            let routing = RoutingHeader::of(&packet).unwrap();
            assert!(!routing.is_initial);
            assert!(!routing.is_fec);
            assert!(!(81..=84).contains(&packet[4]));
        }
    }

    #[test]
    fn reordered_packets_open_once_across_every_wrap() {
        for edge in [1 << 16, NUMBER_SPAN, 1 << 31, 1 << 32] {
            let [mut sender, mut receiver] = ends();
            receiver.seen.insert(edge - 10);
            for (number, is_newest) in [
                (edge - 2, true),
                (edge + 1, true),
                (edge - 1, false),
                (edge, false),
            ] {
                let mut packet = packet(&mut sender, number);
                assert_eq!(
                    receiver.open(&mut packet.clone()).unwrap().is_newest,
                    is_newest
                );
                assert_eq!(receiver.open(&mut packet).err(), Some(DropCause::Replayed));
            }
        }
    }

    #[test]
    fn a_packet_from_a_lap_ago_does_not_open() {
        let [mut sender, mut receiver] = ends();
        receiver.seen.insert(NUMBER_SPAN);
        let opened = receiver.open(&mut packet(&mut sender, 5)).err();
        assert_eq!(opened, Some(DropCause::NotAuthentic));
    }

    #[test]
    fn a_number_expands_to_the_nearest() {
        let half = NUMBER_SPAN / 2;
        for expected in [half, 1 << 31, 1 << 32] {
            for number in [expected - half, expected - 1, expected, expected + half - 1] {
                assert_eq!(expand(number % NUMBER_SPAN, expected), number);
            }
        }
        assert_eq!(expand(NUMBER_SPAN - 1, 0), NUMBER_SPAN - 1);
    }
}
