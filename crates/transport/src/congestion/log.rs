//! The packets that have left, and what became of each.
//!
//! A packet is lost once one that left some time after it has arrived, as in RACK (RFC 8985). That
//! time grows when a packet that was given up arrives after all, so reordering is not taken for loss.

use std::collections::VecDeque;
use std::ops::Range;

use super::Seconds;

/// Beyond this the oldest is forgotten. It is four times what the streams can have in flight.
const MAX_PACKETS: usize = 1024;
/// Room for the packets between two acknowledgements of ordinary play.
const USUAL_PACKETS: usize = 24;
/// How long a lost packet is remembered, in case it was only late.
const LATEST_ARRIVAL: Seconds = 1.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    InFlight,
    /// A later packet has arrived.
    Overtaken,
    Arrived,
    /// A segment of it has arrived, but perhaps in another packet. That proves nothing of its other
    /// segments or of its size.
    Presumed,
    Lost,
    /// No acknowledgement will ever say.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Data,
    /// Acknowledgements and the like, which are neither paced nor waited for.
    Control,
    /// It tries a larger datagram, so its loss says nothing of congestion.
    SizeProbe,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Sent {
    pub(super) at: Seconds,
    pub(super) len: u16,
    pub(super) purpose: Purpose,
    /// It left at a rate that the path is known to carry.
    pub(super) is_within_capacity: bool,
    pub(super) fate: Fate,
}

#[derive(Debug, Default)]
pub(crate) struct SentLog {
    packets: VecDeque<Sent>,
    /// The number of the first of `packets`.
    first: u64,
    /// How many of them have been [judged](Self::next_judged).
    judged: usize,
    pub(super) in_flight: usize,
    pub(super) delivered: u64,
    /// How late a packet has lately come, behind one that left after it.
    pub(super) reordering: Seconds,
}

impl SentLog {
    pub(super) fn starting_at(number: u64) -> Self {
        Self {
            packets: VecDeque::with_capacity(USUAL_PACKETS),
            first: number,
            ..Self::default()
        }
    }

    pub(super) fn next_number(&self) -> u64 {
        self.first + self.packets.len() as u64
    }

    pub(super) fn numbers(&self) -> Range<u64> {
        self.first..self.next_number()
    }

    pub(super) fn get(&self, number: u64) -> Option<&Sent> {
        self.packets.get(self.index(number)?)
    }

    fn index(&self, number: u64) -> Option<usize> {
        usize::try_from(number.checked_sub(self.first)?).ok()
    }

    pub(super) fn push(&mut self, packet: Sent) {
        if self.packets.len() == MAX_PACKETS {
            self.settle(self.first, Fate::Unknown);
            self.pop();
        }
        self.in_flight += packet.flight_bytes();
        self.packets.push_back(packet);
    }

    /// What became of something that needs all of `numbers`. Of those that are forgotten, it has been told.
    pub(crate) fn fate_of(&self, numbers: Range<u64>) -> Fate {
        if numbers.end <= self.first {
            return Fate::Unknown;
        }
        let kept = numbers.start.max(self.first)..numbers.end;
        let fates = kept.map(|number| self.get(number).map_or(Fate::InFlight, |it| it.fate));
        fates.fold(Fate::Arrived, |all, one| match (all, one) {
            (Fate::Lost, _) | (_, Fate::Lost) => Fate::Lost,
            (Fate::Arrived, one) => one,
            (all, _) => all,
        })
    }

    /// Notes that a packet had arrived by the time that one sent at `horizon` would have.
    pub(super) fn note_arrival(&mut self, number: u64, horizon: Seconds, is_presumed: bool) {
        let Some(packet) = self.index(number).and_then(|at| self.packets.get_mut(at)) else {
            return;
        };
        let before = packet.fate;
        packet.fate = match is_presumed && before != Fate::Arrived {
            true => Fate::Presumed,
            false => Fate::Arrived,
        };
        match before {
            Fate::InFlight | Fate::Overtaken => self.in_flight -= packet.flight_bytes(),
            Fate::Lost => self.reordering = self.reordering.max(horizon - packet.at),
            Fate::Arrived | Fate::Presumed | Fate::Unknown => return,
        }
        self.delivered += u64::from(packet.len);
    }

    /// Notes that a packet has not arrived, though one that left after `lost_before` has.
    pub(super) fn note_absence(&mut self, number: u64, lost_before: Seconds) {
        let is_lost = self.get(number).is_some_and(|it| it.at < lost_before);
        self.settle(number, if is_lost { Fate::Lost } else { Fate::Overtaken });
    }

    /// Notes that acknowledgements have moved on past a packet.
    pub(super) fn note_passed(&mut self, number: u64) {
        let was_missed = self
            .get(number)
            .is_some_and(|it| it.fate == Fate::Overtaken);
        self.settle(
            number,
            if was_missed {
                Fate::Lost
            } else {
                Fate::Unknown
            },
        );
    }

    fn settle(&mut self, number: u64, fate: Fate) {
        let packet = self.index(number).and_then(|at| self.packets.get_mut(at));
        if let Some(packet) = packet.filter(|it| it.is_open()) {
            packet.fate = fate;
            if !packet.is_open() {
                self.in_flight -= packet.flight_bytes();
            }
        }
    }

    /// Gives each packet once, in order, as its fate becomes known.
    pub(super) fn next_judged(&mut self) -> Option<Sent> {
        let packet = *self.packets.get(self.judged).filter(|it| !it.is_open())?;
        self.judged += 1;
        Some(packet)
    }

    /// Forgets the packets of which nothing more can be learned.
    pub(super) fn trim(&mut self, horizon: Seconds, covered_from: u64) {
        while self.judged > 0
            && let Some(oldest) = self.packets.front()
        {
            let may_come = self.first >= covered_from && horizon < oldest.at + LATEST_ARRIVAL;
            if oldest.fate == Fate::Lost && may_come {
                break;
            }
            self.pop();
        }
        if self.packets.capacity() > 4 * USUAL_PACKETS && self.packets.len() < USUAL_PACKETS / 4 {
            self.packets.shrink_to(4 * USUAL_PACKETS);
        }
    }

    fn pop(&mut self) {
        self.packets.pop_front();
        self.first += 1;
        self.judged = self.judged.saturating_sub(1);
    }
}

impl Sent {
    pub(super) fn is_open(&self) -> bool {
        matches!(self.fate, Fate::InFlight | Fate::Overtaken)
    }

    fn flight_bytes(&self) -> usize {
        match self.purpose {
            Purpose::Data => self.len.into(),
            Purpose::Control | Purpose::SizeProbe => 0,
        }
    }
}
