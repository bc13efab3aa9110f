//! A ring of the last packets received, indexed by packet number.

use crate::lane::PacketError;
use crate::lane::ack::Ack;
use crate::lane::header::{Header, RECEIVE_WINDOW};

/// How many acknowledgements in a row mention a packet.
const REPEATS: usize = 4;

/// The packets received lately: what later ones refer to, and what to acknowledge.
#[derive(Debug)]
pub(super) struct Window {
    packets: Vec<Received>,
    newest: u64,
    oversized: u32,
    ack_due: bool,
    /// `newest` at each of the last few acknowledgements that had news, oldest first.
    acknowledged: [u64; REPEATS],
}

#[derive(Clone, Debug, Default)]
struct Received {
    header: Header,
    is_timely: bool,
    /// The indexes of its entities, in order.
    listed: Vec<u32>,
}

impl Default for Window {
    fn default() -> Self {
        Self {
            packets: vec![Received::default(); RECEIVE_WINDOW as usize],
            newest: 0,
            oversized: 0,
            ack_due: false,
            acknowledged: [0; REPEATS],
        }
    }
}

impl Window {
    pub(super) fn newest(&self) -> u64 {
        self.newest
    }

    /// Whether packet `number` has dropped out of the window.
    pub(super) fn has_passed(&self, number: u64) -> bool {
        number + RECEIVE_WINDOW <= self.newest
    }

    /// Whether packet `number` would be in time, as no acknowledgement has yet gone past it.
    pub(super) fn is_in_time(&self, number: u64) -> bool {
        number > self.acknowledged[REPEATS - 1]
    }

    pub(super) fn header(&self, number: u64) -> Option<Header> {
        self.find(number).map(|packet| packet.header)
    }

    pub(super) fn listed(&self, number: u64) -> Result<&[u32], PacketError> {
        Ok(&self.find(number).ok_or(PacketError::Late)?.listed)
    }

    pub(super) fn record(&mut self, header: Header, listed: impl ExactSizeIterator<Item = u32>) {
        if listed.len() > self.packets[place(header.number)].listed.capacity() {
            // All at once, so that allocation ends with the first packets, not with the 64th.
            let room = listed.len().next_power_of_two().min(256);
            for Received { listed, .. } in &mut self.packets {
                listed.reserve_exact(room.saturating_sub(listed.len()));
            }
        }
        let is_timely = self.is_in_time(header.number);
        let packet = &mut self.packets[place(header.number)];
        (packet.header, packet.is_timely) = (header, is_timely);
        packet.listed.clear();
        packet.listed.extend(listed);
        self.newest = self.newest.max(header.number);
        self.ack_due = true;
    }

    pub(super) fn record_oversized(&mut self) {
        self.oversized = self.oversized.saturating_add(1);
        self.ack_due = self.newest > 0;
    }

    pub(super) fn ack_due(&self) -> bool {
        self.ack_due
    }

    pub(super) fn write_ack(&mut self, out: &mut Vec<u8>) {
        if self.newest == 0 {
            return;
        }
        let span = (self.newest - self.acknowledged[0]).next_multiple_of(8);
        let mut ack = Ack {
            newest: self.newest,
            oversized: self.oversized,
            ..Ack::default()
        };
        for bit in 0..span.min(RECEIVE_WINDOW).min(self.newest) {
            if let Some(packet) = self.find(self.newest - 1 - bit) {
                ack.earlier |= 1 << bit;
                ack.late |= u64::from(!packet.is_timely) << bit;
            }
        }
        ack.write(out);
        if std::mem::take(&mut self.ack_due) {
            self.acknowledged.copy_within(1.., 0);
            self.acknowledged[REPEATS - 1] = self.newest;
        }
    }

    fn find(&self, number: u64) -> Option<&Received> {
        let packet = &self.packets[place(number)];
        (number > 0 && packet.header.number == number).then_some(packet)
    }
}

fn place(number: u64) -> usize {
    (number % RECEIVE_WINDOW) as usize
}
