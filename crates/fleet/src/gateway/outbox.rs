use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;

use derive_where::derive_where;
use tickwire_wire::{Encoding, Message};

/// Names one connection of a [`GatewayCore`](super::GatewayCore). Keys are never reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionKey(pub(super) u64);

impl fmt::Display for ConnectionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Something that the driver of a [`GatewayCore`](super::GatewayCore) has to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GatewayOutput<'a> {
    /// Write these bytes.
    Send {
        /// Where to.
        connection: ConnectionKey,
        /// One or more whole frames.
        bytes: &'a [u8],
    },
    /// Finish writing, then close. The core has already forgotten the connection.
    Close {
        /// Which.
        connection: ConnectionKey,
    },
}

/// Outputs in order, with their bytes in one reused buffer. A close has no bytes.
#[derive(Default)]
#[derive_where(Debug)]
pub(super) struct Outbox {
    #[derive_where(skip)]
    bytes: Vec<u8>,
    queue: VecDeque<(ConnectionKey, Option<Range<usize>>)>,
}

impl Outbox {
    pub(super) fn send(
        &mut self,
        connection: ConnectionKey,
        encoding: Encoding,
        message: &Message,
    ) {
        if self.queue.is_empty() {
            self.bytes.clear();
        }
        let start = self.bytes.len();
        if let Err(error) = message.encode_frame(encoding, &mut self.bytes) {
            tracing::warn!(%connection, %error, "cannot encode a reply");
            return;
        }
        match self.queue.back_mut() {
            Some((last, Some(range))) if *last == connection => range.end = self.bytes.len(),
            _ => self
                .queue
                .push_back((connection, Some(start..self.bytes.len()))),
        }
    }

    pub(super) fn close(&mut self, connection: ConnectionKey) {
        self.queue.push_back((connection, None));
    }

    pub(super) fn poll(&mut self) -> Option<GatewayOutput<'_>> {
        Some(match self.queue.pop_front()? {
            (connection, Some(range)) => GatewayOutput::Send {
                connection,
                bytes: &self.bytes[range],
            },
            (connection, None) => GatewayOutput::Close { connection },
        })
    }
}

// The bytes hold join tokens, so they are not shown.
impl fmt::Debug for GatewayOutput<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Send { connection, bytes } => {
                write!(f, "Send({connection}, {} bytes)", bytes.len())
            }
            Self::Close { connection } => write!(f, "Close({connection})"),
        }
    }
}
