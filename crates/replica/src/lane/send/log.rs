//! A ring of the packets sent to one client, indexed by packet number.
//!
//! A packet counts as lost once a later snapshot's has been acknowledged. Nothing is resent, so a
//! wrong guess costs only a baseline.

use tickwire_game::internal::prefetch;

use crate::lane::PacketError;
use crate::lane::ack::Ack;
use crate::lane::header::{Header, REACH};

/// The most packets that are remembered. An older one counts as lost.
const WINDOW: usize = 256;
/// How many are remembered while few are unanswered.
const FIRST_WINDOW: usize = 16;

/// The packets recently sent to one client, and what became of them.
#[derive(Debug, Default)]
pub(super) struct SentLog {
    /// By number, modulo its length, which is a power of two.
    packets: Vec<SentPacket>,
    /// The highest number sent.
    newest: u64,
    newest_acked: Option<SentPacket>,
    /// The last acknowledgement. The next mostly repeats it, and that part needs no look at the log.
    last_ack: Ack,
    pub(super) oversized_sent: u32,
    pub(super) oversized_acked: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SentPacket {
    pub(super) header: Header,
    /// How many entities it listed.
    pub(super) entities: u16,
    bytes: u32,
    fate: Fate,
}

/// What acknowledgements have said of a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Fate {
    #[default]
    Unknown,
    /// A later one has arrived. If this does too, it will be late.
    Missing,
    /// Its states can be bases, but not guides.
    Late,
    Timely,
}

impl Fate {
    pub(super) fn has_arrived(self) -> bool {
        matches!(self, Self::Late | Self::Timely)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Delivery {
    InFlight,
    Acked,
    /// Not worth waiting for, though it may yet arrive.
    Lost,
}

impl SentLog {
    pub(super) fn new() -> Self {
        Self {
            packets: vec![SentPacket::default(); FIRST_WINDOW],
            ..Self::default()
        }
    }

    pub(super) fn next_number(&self) -> u64 {
        self.newest + 1
    }

    /// Prefetches the newest packets, and the place of the next.
    pub(super) fn prefetch(&self) {
        for back in 0..3 {
            prefetch::whole(&self.packets[self.place(self.next_number().wrapping_sub(back))]);
        }
    }

    pub(super) fn record(&mut self, header: Header, entities: u16, bytes: usize) {
        self.newest = header.number;
        let len = self.packets.len();
        if len < WINDOW && self.newest - self.newest_acked() > len as u64 / 4 {
            // Doubling copies the ring, so each packet is at both indexes that it could now have.
            self.packets.extend_from_within(..);
        }
        let place = self.place(header.number);
        self.packets[place] = SentPacket {
            header,
            entities,
            bytes: bytes as u32,
            fate: Fate::Unknown,
        };
    }

    /// The packet from which packet `number` counts its own number and tick.
    pub(super) fn anchor(&self, number: u64) -> Option<&SentPacket> {
        let newest = self.newest_acked.as_ref();
        newest.filter(|packet| number - packet.header.number <= REACH)
    }

    pub(super) fn newest_acked(&self) -> u64 {
        self.newest_acked.map_or(0, |packet| packet.header.number)
    }

    /// Whether the last acknowledgement has packet `number`.
    pub(super) fn was_just_acked(&self, number: u64) -> bool {
        self.last_ack.has(number)
    }

    /// Whether so much is unanswered that more would push it out of the log before its answer.
    pub(super) fn is_saturated(&self) -> bool {
        self.newest - self.newest_acked() > WINDOW as u64 / 2
    }

    #[inline]
    pub(super) fn fate(&self, number: u64) -> Fate {
        let packet = &self.packets[self.place(number)];
        if packet.header.number == number {
            packet.fate
        } else {
            Fate::Unknown
        }
    }

    #[inline]
    pub(super) fn delivery(&self, number: u64) -> Delivery {
        let packet = &self.packets[self.place(number)];
        let overtaken = |acked: &SentPacket| acked.header.tick > packet.header.tick;
        if packet.header.number != number {
            Delivery::Lost
        } else if packet.fate.has_arrived() {
            Delivery::Acked
        } else if self.newest_acked.as_ref().is_some_and(overtaken) {
            Delivery::Lost
        } else {
            Delivery::InFlight
        }
    }

    /// Returns how many packets were not known to have arrived before, and their bytes.
    pub(super) fn acknowledge(&mut self, bytes: &[u8]) -> Result<(u64, u64), PacketError> {
        let ack = Ack::read(bytes, self.newest)?;
        if ack.oversized > self.oversized_sent {
            return Err(PacketError::NeverSent);
        }
        self.oversized_acked = self.oversized_acked.max(ack.oversized);
        let mut news = (0, 0);
        let known = std::mem::replace(&mut self.last_ack, ack);
        if ack == known {
            return Ok(news);
        }
        let numbers = ack.newest.saturating_sub(ack.span()).max(1)..=ack.newest;
        for number in numbers.filter(|number| !known.has(*number)) {
            let place = self.place(number);
            let packet = &mut self.packets[place];
            if packet.header.number != number || packet.fate.has_arrived() {
                continue;
            }
            if !ack.has(number) {
                packet.fate = Fate::Missing;
                continue;
            }
            packet.fate = if ack.is_late(number) {
                Fate::Late
            } else {
                Fate::Timely
            };
            news = (news.0 + 1, news.1 + u64::from(packet.bytes));
            if self
                .newest_acked
                .is_none_or(|old| old.header.number < number)
            {
                self.newest_acked = Some(*packet);
            }
        }
        Ok(news)
    }

    #[inline]
    fn place(&self, number: u64) -> usize {
        number as usize & (self.packets.len() - 1)
    }

    #[cfg(any(test, feature = "test-knobs"))]
    pub(super) fn starting_after(self, newest: u64) -> Self {
        Self { newest, ..self }
    }
}
