//! The `kcp` crate, kept inside the range where its arithmetic is sound.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kcp::Kcp;
use web_time::Instant;

use super::segment::{Command, HEADER_LEN, Header, Segment, segments};
use super::{MAX_INBOUND, MTU, WINDOW};
use crate::estimate::RttEstimator;

/// Cuts the stream into segments, times resends and puts received segments in order.
///
/// The crate's signed differences overflow once a number or its clock passes 2^31. It therefore
/// counts both from zero, this type translates, and a [worn](Self::is_worn) engine is replaced.
#[derive(Debug)]
pub(super) struct Engine {
    kcp: Kcp<PushLog>,
    push_log: PushLog,
    born: Instant,
    last_used: Instant,
    send_base: u32,
    receive_base: u32,
    /// Segments cut or delivered so far, which bounds the crate's numbers.
    wear: u64,
}

const INTERVAL_MS: u32 = 10;
const LONGEST_INTERVAL_MS: u32 = 5000;
/// The crate multiplies round trips in 32 bits.
const LONGEST_RTT_MS: u32 = 60_000;
const FAST_RESEND_SKIPS: i32 = 2;
/// An empty engine holds some 5 KB, and making one costs less than sending a datagram.
const IDLE: Duration = Duration::from_millis(500);
/// Made-up acknowledgements after which the crate's resend timeout is near the link's own.
const PRIMING_ACKS: usize = 8;
const WORN_AT: u64 = 1 << 29;
/// Leaves room below 2^31 for a resend timer that has been growing since time zero.
const SPENT_AT: u64 = 1 << 30;

impl Engine {
    /// It starts from what the link knows of its round trip.
    pub(super) fn new(
        now: Instant,
        send_base: u32,
        receive_base: u32,
        peer_window: u16,
        rtt: &RttEstimator,
    ) -> Self {
        let push_log = PushLog::default();
        let mut kcp = Kcp::new_stream(0, push_log.clone());
        kcp.set_nodelay(true, INTERVAL_MS as i32, FAST_RESEND_SKIPS, true);
        kcp.set_wndsize(WINDOW, WINDOW);
        infallible(kcp.set_mtu(MTU));
        let mut engine = Self {
            kcp,
            push_log,
            born: now,
            last_used: now,
            send_base,
            receive_base,
            wear: 0,
        };
        let mut batch = Batch::new();
        batch.window(&engine, peer_window, send_base);
        if let Some(mean) = rtt.smoothed() {
            let ack = Header {
                number: send_base,
                ..Batch::header(&engine, Command::Ack, peer_window, send_base)
            };
            let samples = [mean + rtt.deviation(), mean.saturating_sub(rtt.deviation())];
            for sample in samples.iter().cycle().take(PRIMING_ACKS) {
                batch.ack(&engine, now, &ack, sample.as_millis() as u32, send_base);
            }
        }
        engine.input(now, &batch, |_| {});
        engine
    }

    /// Whether it has gone unused for long enough to be dropped, if it holds nothing.
    pub(super) fn is_idle(&self, now: Instant) -> bool {
        now.saturating_duration_since(self.last_used) >= IDLE
    }

    /// Whether to replace this engine at the next moment it holds nothing.
    pub(super) fn is_worn(&self, now: Instant) -> bool {
        self.wear.max(self.age_ms(now)) >= WORN_AT
    }

    /// Whether it is no longer safe to call.
    pub(super) fn is_spent(&self, now: Instant) -> bool {
        self.wear.max(self.age_ms(now)) >= SPENT_AT
    }

    /// Segments queued or in flight.
    pub(super) fn outstanding(&self) -> usize {
        self.kcp.wait_snd()
    }

    /// Takes as much of `bytes` as there is room for, and says how much that was.
    pub(super) fn send(&mut self, bytes: &[u8]) -> usize {
        // One call of 128 segments or more would queue a part and then fail.
        let room = usize::from(WINDOW)
            .saturating_sub(self.outstanding())
            .min(usize::from(WINDOW) - 1);
        let taken = bytes.len().min(room * self.kcp.mss());
        if taken > 0 {
            infallible(self.kcp.send(&bytes[..taken]));
        }
        taken
    }

    /// Applies checked segments, and hands over each payload that is now in order.
    pub(super) fn input(&mut self, now: Instant, batch: &Batch, mut deliver: impl FnMut(&[u8])) {
        self.set_clock(now);
        // The interval is also the least slack in the resend timeout.
        self.kcp.set_interval(INTERVAL_MS);
        infallible(self.kcp.input(&batch.bytes[..batch.len]));
        let mut payload = [0; MAX_INBOUND];
        while let Ok(len) = self.kcp.recv(&mut payload) {
            self.wear += 1;
            deliver(&payload[..len]);
        }
    }

    /// Drops the segments held among the `span` numbers from `next`. The crate has no call for
    /// that, so the holes are filled, everything is read, and the numbering moves back.
    pub(super) fn drop_held(&mut self, now: Instant, span: u32, next: u32, peer_window: u16) {
        for offset in 0..span {
            let header = Header {
                number: next.wrapping_add(offset).wrapping_sub(self.receive_base),
                ..Batch::header(self, Command::Push, peer_window, self.send_base)
            };
            let mut batch = Batch::new();
            batch.append(&header, &[]);
            self.input(now, &batch, |_| {});
        }
        self.receive_base = self.receive_base.wrapping_sub(span);
    }

    /// Names each segment to send now by number and length, and says when to call again if any
    /// stays in flight.
    pub(super) fn flush(&mut self, now: Instant, mut due: impl FnMut(u32, usize)) -> Instant {
        let clock = self.set_clock(now);
        infallible(self.kcp.flush());
        for (number, len) in self.push_log.pushes().drain(..) {
            self.wear = self.wear.max(u64::from(number));
            due(number.wrapping_add(self.send_base), len);
        }
        now + Duration::from_millis(self.kcp.check(clock).max(1).into())
    }

    fn set_clock(&mut self, now: Instant) -> u32 {
        let clock = self.clock(now);
        self.last_used = now;
        // With the periodic flush this far off, `check` reports the next resend instead.
        self.kcp.set_interval(LONGEST_INTERVAL_MS);
        infallible(self.kcp.update(clock));
        clock
    }

    /// It starts late enough for any round trip to have begun after zero.
    fn clock(&self, now: Instant) -> u32 {
        LONGEST_RTT_MS + self.age_ms(now) as u32
    }

    fn age_ms(&self, now: Instant) -> u64 {
        now.saturating_duration_since(self.born).as_millis() as u64
    }
}

/// The crate fails only on unchecked input, an oversized write or a failing writer, and is given
/// none of them.
fn infallible<T>(result: kcp::KcpResult<T>) {
    debug_assert!(result.is_ok(), "{:?}", result.err());
}

/// The checked segments of one datagram, renumbered for an engine.
pub(super) struct Batch {
    bytes: [u8; MAX_INBOUND],
    len: usize,
}

impl Batch {
    pub(super) fn new() -> Self {
        Self {
            bytes: [0; MAX_INBOUND],
            len: 0,
        }
    }

    /// A push inside the receive window.
    pub(super) fn push(&mut self, engine: &Engine, segment: &Segment<'_>, una: u32) {
        let header = Header {
            number: segment.header.number.wrapping_sub(engine.receive_base),
            ..Self::header(engine, Command::Push, segment.header.window, una)
        };
        self.append(&header, segment.payload);
    }

    /// The first acknowledgement of a segment that was sent `age_ms` ago.
    pub(super) fn ack(
        &mut self,
        engine: &Engine,
        now: Instant,
        ack: &Header,
        age_ms: u32,
        una: u32,
    ) {
        let header = Header {
            number: ack.number.wrapping_sub(engine.send_base),
            timestamp: engine.clock(now) - age_ms.min(LONGEST_RTT_MS),
            ..Self::header(engine, Command::Ack, ack.window, una)
        };
        self.append(&header, &[]);
    }

    /// Any other segment, of which only the window and the cumulative acknowledgement count.
    pub(super) fn window(&mut self, engine: &Engine, window: u16, una: u32) {
        self.append(&Self::header(engine, Command::TellWindow, window, una), &[]);
    }

    fn header(engine: &Engine, command: Command, window: u16, una: u32) -> Header {
        Header {
            conv: 0,
            command,
            fragment: 0,
            window,
            timestamp: 0,
            number: 0,
            una: una.wrapping_sub(engine.send_base),
        }
    }

    /// No segment grows, so those of one datagram always fit.
    fn append(&mut self, header: &Header, payload: &[u8]) {
        let (head, body) = self.bytes[self.len..].split_at_mut(HEADER_LEN);
        head.copy_from_slice(&header.encode(payload.len()));
        body[..payload.len()].copy_from_slice(payload);
        self.len += HEADER_LEN + payload.len();
    }
}

/// The crate's writer. It cannot fail, which would skip a segment, and it is shared because the
/// crate never gives it back. Only the pushes are noted: they are encoded when they really leave.
#[derive(Debug, Clone, Default)]
struct PushLog(Arc<Mutex<Vec<(u32, usize)>>>);

impl PushLog {
    fn pushes(&self) -> MutexGuard<'_, Vec<(u32, usize)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for PushLog {
    fn write(&mut self, datagram: &[u8]) -> io::Result<usize> {
        let pushes = segments(datagram)
            .flatten()
            .filter(|segment| segment.header.command == Command::Push)
            .map(|segment| (segment.header.number, segment.payload.len()));
        self.pushes().extend(pushes);
        Ok(datagram.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
