//! The `kcp` crate, kept inside the range where its arithmetic is sound.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kcp::Kcp;

use super::segment::{Command, HEADER_LEN, Header, Segment, segments};
use super::{MAX_INBOUND, MTU, WINDOW};

/// Numbers segments within the peer's window, and puts received segments in order.
///
/// Its clock stands still, so it never resends: the link decides that, from its one estimate of the
/// path. The crate's signed differences overflow once a number passes 2^31. It therefore counts from
/// zero, this type translates, and a [worn](Self::is_worn) engine is replaced.
#[derive(Debug)]
pub(super) struct Engine {
    kcp: Kcp<PushLog>,
    push_log: PushLog,
    send_base: u32,
    receive_base: u32,
    /// Segments cut or delivered so far, which bounds the crate's numbers.
    wear: u64,
}

const INTERVAL_MS: i32 = 10;
const NO_FAST_RESEND: i32 = 0;
const WORN_AT: u64 = 1 << 29;
const SPENT_AT: u64 = 1 << 30;

impl Engine {
    pub(super) fn new(send_base: u32, receive_base: u32, peer_window: u16) -> Self {
        let push_log = PushLog::default();
        let mut kcp = Kcp::new_stream(0, push_log.clone());
        kcp.set_nodelay(true, INTERVAL_MS, NO_FAST_RESEND, true);
        kcp.set_wndsize(WINDOW, WINDOW);
        infallible(kcp.set_mtu(MTU));
        infallible(kcp.update(0));
        let mut engine = Self {
            kcp,
            push_log,
            send_base,
            receive_base,
            wear: 0,
        };
        let mut batch = Batch::new();
        batch.window(&engine, peer_window, send_base);
        engine.input(&batch, |_| {});
        engine
    }

    /// Whether to replace this engine at the next moment it holds nothing.
    pub(super) fn is_worn(&self) -> bool {
        self.wear >= WORN_AT
    }

    /// Whether it is no longer safe to call.
    pub(super) fn is_spent(&self) -> bool {
        self.wear >= SPENT_AT
    }

    #[cfg(test)]
    pub(super) fn wear_to(&mut self, wear: u64) {
        self.wear = wear;
    }

    /// Makes one segment of `parts`, and gives its number. It must fit, and so must the window.
    pub(super) fn send(&mut self, parts: [&[u8]; 2]) -> Option<u32> {
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            infallible(self.kcp.send(part));
        }
        infallible(self.kcp.flush());
        let number = self.push_log.newest().take()?;
        self.wear = self.wear.max(number.into());
        Some(number.wrapping_add(self.send_base))
    }

    /// Applies checked segments, and hands over each payload that is now in order.
    pub(super) fn input(&mut self, batch: &Batch, mut deliver: impl FnMut(&[u8])) {
        infallible(self.kcp.input(&batch.bytes[..batch.len]));
        let mut payload = [0; MAX_INBOUND];
        while let Ok(len) = self.kcp.recv(&mut payload) {
            self.wear += 1;
            deliver(&payload[..len]);
        }
        // This empties the crate's acknowledgement list, which has no bound of its own.
        infallible(self.kcp.flush());
    }

    /// Drops the segments held among the `span` numbers from `next`. The crate has no call for
    /// that, so the holes are filled, everything is read, and the numbering moves back.
    pub(super) fn drop_held(&mut self, span: u32, next: u32, peer_window: u16) {
        for offset in 0..span {
            let header = Header {
                number: next.wrapping_add(offset).wrapping_sub(self.receive_base),
                ..Batch::header(self, Command::Push, peer_window, self.send_base)
            };
            let mut batch = Batch::new();
            batch.append(&header, &[]);
            self.input(&batch, |_| {});
        }
        self.receive_base = self.receive_base.wrapping_sub(span);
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

    /// The first acknowledgement of a segment.
    pub(super) fn ack(&mut self, engine: &Engine, ack: &Header, una: u32) {
        let header = Header {
            number: ack.number.wrapping_sub(engine.send_base),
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
/// crate never gives it back. Only a push's number is noted: it is encoded when it really leaves.
#[derive(Debug, Clone, Default)]
struct PushLog(Arc<Mutex<Option<u32>>>);

impl PushLog {
    fn newest(&self) -> MutexGuard<'_, Option<u32>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for PushLog {
    fn write(&mut self, datagram: &[u8]) -> io::Result<usize> {
        let headers = segments(datagram).flatten().map(|segment| segment.header);
        for push in headers.filter(|header| header.command == Command::Push) {
            *self.newest() = Some(push.number);
        }
        Ok(datagram.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
