//! What the core lends to each connection while it acts.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use tickwire_seal::Entropy;
use web_time::{Instant, SystemTime};

use super::outbox::Outbox;
use super::{ConnectionKey, GatewayConfig, GatewayStats};
use crate::Registry;

/// What all connections use.
#[derive(Debug)]
pub(super) struct Shared {
    pub(super) id: String,
    pub(super) config: GatewayConfig,
    /// No address is another machine's.
    pub(super) is_simulated: bool,
    pub(super) registry: Arc<dyn Registry>,
    pub(super) entropy: Entropy,
    /// The connection of each session id.
    pub(super) sessions: BTreeMap<String, ConnectionKey>,
    pub(super) outbox: Outbox,
    pub(super) stats: GatewayStats,
}

/// One moment on both clocks.
#[derive(Debug, Clone, Copy)]
pub(super) struct Now {
    pub(super) instant: Instant,
    pub(super) wall: SystemTime,
}

/// Why the gateway closes a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Goodbye,
    Shutdown,
    Displaced,
    Evicted,
    Malformed,
    OverBuffer,
    RateLimited,
    VersionMismatch,
    AuthTimeout,
    HeartbeatTimeout,
}

pub(super) type Flow = ControlFlow<Ending>;
