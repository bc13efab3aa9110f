//! Spreading packets out at the controller's rate, and sharing that between three kinds of traffic.
//!
//! Each clock says when the bytes sent so far will have left at that rate. State has one of its own,
//! so it never waits behind the other two, but gets at most three quarters while they wait. Messages
//! get three times what bulk does of the rest, and a short one may run ahead of the clock.

use super::Seconds;
use crate::Rate;
use crate::lane::MAX_DATAGRAM;

/// What state may take of the rate while anything else waits.
const STATE_SHARE: f64 = 0.75;
/// Bytes of messages for each byte of bulk, while both wait.
const MESSAGE_WEIGHT: isize = 3;
/// Timers are no finer than this, so what is due within it leaves now.
const GRAIN: Seconds = 0.001;
/// How much time a sender whose timer was served late may make up, unless it pauses for longer.
const CATCH_UP: Seconds = 0.02;
/// What may leave at once on a path with no known bottleneck: TCP's ten packets, or this much time.
const BURST: (f64, Seconds) = (10.0 * MAX_DATAGRAM as f64, 0.05);
/// How far state may run ahead on a path that has one.
const STATE_LEAD: f64 = 256.0;
/// How far a short message may run ahead, so as to leave with the snapshot that it belongs to.
const MESSAGE_LEAD: Seconds = 0.1;
/// The most that either waits for another packet to pass.
const LONGEST_PASSAGE: Seconds = 0.015;

/// The bytes of a packet, by kind.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Load {
    pub(crate) state: usize,
    pub(crate) messages: usize,
    pub(crate) bulk: usize,
}

#[derive(Debug, Default)]
pub(super) struct Pacer {
    all: Seconds,
    state: Seconds,
    /// When the last packet of a backlog will have passed the bottleneck.
    passed: Seconds,
    /// A clock that counts datagrams, for a peer that limits those, with its step and its burst.
    datagrams: Option<(Seconds, Seconds, Seconds)>,
    /// What messages have taken beyond their share, in bytes.
    messages_ahead: isize,
    /// Messages or bulk were left waiting by the last packet.
    pub(super) is_contended: bool,
}

impl Pacer {
    pub(super) fn new(datagram_rate: Option<Rate>) -> Self {
        let datagrams = datagram_rate.map(|rate| {
            let step = rate.per.as_secs_f64() / f64::from(rate.events);
            (Seconds::NEG_INFINITY, step, step * f64::from(rate.burst))
        });
        Self {
            datagrams,
            ..Self::default()
        }
    }

    pub(super) fn state_at(&self, rate: f64, has_bottleneck: bool) -> Seconds {
        let lead = if has_bottleneck {
            STATE_LEAD
        } else {
            burst(rate)
        };
        self.behind_backlog(self.state - lead / rate, has_bottleneck)
    }

    /// When `waiting` bytes of messages may start to leave.
    pub(super) fn messages_at(&self, rate: f64, has_bottleneck: bool, waiting: usize) -> Seconds {
        let short = if has_bottleneck {
            MAX_DATAGRAM as f64
        } else {
            burst(rate)
        };
        match waiting as f64 <= short {
            true => self.behind_backlog(self.all - MESSAGE_LEAD, has_bottleneck),
            false => self.bulk_at(),
        }
    }

    /// What runs ahead would wait for that packet at the bottleneck anyway, where there may be no room.
    fn behind_backlog(&self, at: Seconds, has_bottleneck: bool) -> Seconds {
        (if has_bottleneck {
            at.max(self.passed)
        } else {
            at
        }) - GRAIN
    }

    pub(super) fn bulk_at(&self) -> Seconds {
        let counted = self.datagrams.map_or(self.all, |(clock, ..)| clock);
        self.all.max(counted) - GRAIN
    }

    pub(super) fn is_bulks_turn(&self) -> bool {
        self.messages_ahead > MESSAGE_WEIGHT * MAX_DATAGRAM as isize
    }

    /// The bytes that state may take in the next `period`.
    pub(super) fn state_allowance(&self, now: Seconds, rate: f64, period: Seconds) -> f64 {
        let shared = STATE_SHARE * (period - (self.state - now).max(0.0));
        let alone = period - (self.all - now).max(0.0);
        rate * if self.is_contended {
            shared
        } else {
            shared.max(alone)
        }
    }

    pub(super) fn note_datagram(&mut self, now: Seconds) {
        if let Some((clock, step, burst)) = &mut self.datagrams {
            *clock = (clock.max(now - *burst) + *step).min(now + *burst);
        }
    }

    /// Charges a packet of `len` bytes. Its headers count for state, if it has any.
    pub(super) fn note_data(
        &mut self,
        now: Seconds,
        rate: f64,
        pause: Seconds,
        len: usize,
        load: Load,
    ) {
        let (credit, share) = match self.is_contended {
            true => (CATCH_UP.max(pause), STATE_SHARE),
            false => (0.0, 1.0),
        };
        self.all = self.all.max(now - credit) + len as f64 / rate;
        if self.is_contended {
            self.passed = now + (STATE_SHARE * len as f64 / rate).min(LONGEST_PASSAGE);
        }
        if load.state > 0 {
            let bytes = len.saturating_sub(load.messages + load.bulk);
            self.state = self.state.max(now) + bytes as f64 / (rate * share);
        }
        let ahead = load.messages as isize - MESSAGE_WEIGHT * load.bulk as isize;
        let most = 2 * MESSAGE_WEIGHT * MAX_DATAGRAM as isize;
        self.messages_ahead = (self.messages_ahead + ahead).clamp(0, most);
    }
}

fn burst(rate: f64) -> f64 {
    BURST.0.max(rate * BURST.1)
}
