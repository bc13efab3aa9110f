//! The gateway's state machine.
//!
//! The timers, the unauthenticated connections and the buffered bytes are indexes over the connections.
//! They stay true because a connection changes only between `take` and `insert`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use tickwire_seal::Entropy;
use tickwire_wire::Encoding;
use tickwire_wire::Reason;
use tickwire_wire::proto::{DisconnectMessage, KickMessage};
use web_time::{Instant, SystemTime};

use super::admission::Admission;
use super::connection::Connection;
use super::outbox::Outbox;
use super::shared::{Ending, Flow, Now, Shared};
use super::{ConnectionKey, GatewayConfig, GatewayError, GatewayOutput, GatewayStats};
use crate::Registry;

/// A gateway without sockets or a clock: connections, bytes and time go in, and bytes and closes
/// come out. Drain [`poll_output`](Self::poll_output) after each `handle_*` call.
///
/// ```
/// # use std::{sync::Arc, time::{Instant, SystemTime}};
/// use tickwire_seal::{Claims, Entropy, Secrets};
/// use tickwire_fleet::{GatewayConfig, GatewayCore, GatewayOutput, MemoryRegistry};
/// use tickwire_wire::{Encoding, Message, proto::AuthRequest};
///
/// let registry = Arc::new(MemoryRegistry::new());
/// let loopback = [127, 0, 0, 1].into();
/// let mut gateway = GatewayCore::new(GatewayConfig::default(), registry, loopback, Entropy::from_os()?)?;
/// let (now, wall) = (Instant::now(), SystemTime::now());
///
/// let token = Secrets::development_login().sign(&Claims::login("ada", wall));
/// let mut bytes = Vec::new();
/// Message::from(AuthRequest { token, protocol_version: 3 }).encode_frame(Encoding::Json, &mut bytes)?;
///
/// let connection = gateway.handle_open(loopback, now).ok_or("refused")?;
/// gateway.handle_bytes(connection, &bytes, now, wall);
/// assert!(matches!(gateway.poll_output(), Some(GatewayOutput::Send { .. })));
/// assert_eq!(gateway.stats().sessions, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct GatewayCore {
    shared: Shared,
    admission: Admission,
    /// Boxed, since rising keys leave each node of the map half empty.
    connections: BTreeMap<ConnectionKey, Box<Connection>>,
    timers: BTreeSet<(Instant, ConnectionKey)>,
    /// The connections without a session, oldest first.
    unauthenticated: BTreeSet<(Instant, ConnectionKey)>,
    next_eviction_poll: Option<Instant>,
    /// Bytes of unfinished frames, over all connections.
    buffered: usize,
    shutting_down: bool,
}

/// How soon a login at another gateway is noticed.
const EVICTION_INTERVAL: Duration = Duration::from_millis(250);
/// The time that a connection is given to log in even when others are waiting.
const LOGIN_GRACE: Duration = Duration::from_secs(2);
/// A connection may buffer this much whatever the others hold, so that a login always fits.
pub(super) const OWN_BUFFER: usize = 8 * 1024;

impl GatewayCore {
    /// A gateway with no connections, for a listener on `address`. `entropy` makes its token ids.
    ///
    /// Other machines are served only if both secrets are [strong](tickwire_seal::Secrets::check_strength)
    /// and differ, and [`allow_plaintext`](GatewayConfig::allow_plaintext) is set. A driver that runs
    /// TLS itself sets that too. Otherwise the gateway takes only loopback peers, and with weak secrets
    /// it sends them only to loopback servers, so that a proxy in front cannot expose it.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or `address` is not loopback and the settings fall short.
    pub fn new(
        config: GatewayConfig,
        registry: Arc<dyn Registry>,
        address: IpAddr,
        entropy: Entropy,
    ) -> Result<Self, GatewayError> {
        config.validate()?;
        if !address.to_canonical().is_loopback() {
            config.check_public()?;
        }
        Ok(Self::unchecked(config, registry, entropy, false))
    }

    /// A gateway on a simulated network, whose addresses expose nothing.
    #[doc(hidden)]
    pub fn simulated(
        config: GatewayConfig,
        registry: Arc<dyn Registry>,
        entropy: Entropy,
    ) -> Result<Self, tickwire_transport::ConfigError> {
        config.validate()?;
        Ok(Self::unchecked(config, registry, entropy, true))
    }

    fn unchecked(
        config: GatewayConfig,
        registry: Arc<dyn Registry>,
        mut entropy: Entropy,
        is_simulated: bool,
    ) -> Self {
        Self {
            admission: Admission::new(config.connection_rate),
            shared: Shared {
                id: format!("gateway-{}", entropy.uuid()),
                config,
                is_simulated,
                registry,
                entropy,
                sessions: BTreeMap::new(),
                outbox: Outbox::default(),
                stats: GatewayStats::default(),
            },
            connections: BTreeMap::new(),
            timers: BTreeSet::new(),
            unauthenticated: BTreeSet::new(),
            next_eviction_poll: None,
            buffered: 0,
            shutting_down: false,
        }
    }

    /// Takes a new connection from `peer`. On `None` it is over a limit: close it without a reply.
    pub fn handle_open(&mut self, peer: IpAddr, now: Instant) -> Option<ConnectionKey> {
        let is_local = self.shared.is_simulated || peer.to_canonical().is_loopback();
        if !is_local && self.shared.config.check_public().is_err() {
            self.shared.stats.refused_as_remote += 1;
            return None;
        }
        if !self.admission.admit(peer, now) {
            self.shared.stats.refused_by_rate += 1;
            return None;
        }
        let full = self.connections.len() >= self.shared.config.max_connections;
        if self.shutting_down || (full && self.displace(now).is_none()) {
            self.shared.stats.refused_as_full += 1;
            return None;
        }
        let Shared { config, stats, .. } = &mut self.shared;
        stats.accepted += 1;
        let key = ConnectionKey(stats.accepted);
        let connection = Connection::new(key, peer, config, now);
        self.insert(connection);
        tracing::debug!(connection = %key, %peer, "accepted");
        Some(key)
    }

    /// Notes that a connection could not be accepted for want of descriptors. To free one, the
    /// oldest connection that has gone 2 s without logging in is closed, and is named here so that
    /// its socket can be dropped at once.
    pub fn handle_accept_error(&mut self, now: Instant) -> Option<ConnectionKey> {
        self.shared.stats.accept_errors += 1;
        self.displace(now)
    }

    /// Takes bytes from a connection. Those for a closed one are ignored.
    pub fn handle_bytes(
        &mut self,
        connection: ConnectionKey,
        bytes: &[u8],
        now: Instant,
        wall: SystemTime,
    ) {
        let others = self.buffered
            - self
                .connections
                .get(&connection)
                .map_or(0, |connection| connection.buffered());
        let allowance = self
            .shared
            .config
            .max_buffered
            .saturating_sub(others)
            .max(OWN_BUFFER);
        self.drive(connection, now, |connection, shared| {
            connection.handle_bytes(shared, bytes, Now { instant: now, wall })?;
            if connection.buffered() > allowance {
                Break(Ending::OverBuffer)
            } else {
                Continue(())
            }
        });
        self.evict(now);
    }

    /// Forgets a connection that the peer or the network ended. It is harmless on a closed one.
    pub fn handle_closed(&mut self, connection: ConnectionKey) {
        if let Some(connection) = self.take(connection) {
            connection.login.withdraw(&mut self.shared);
            if connection.refunded {
                self.admission.charge(connection.peer);
            }
        }
    }

    /// Runs the timers that are due.
    pub fn handle_timeout(&mut self, now: Instant, wall: SystemTime) {
        self.evict(now);
        while let Some(&(due, key)) = self.timers.first()
            && due <= now
        {
            self.drive(key, now, |connection, shared| {
                connection.handle_timeout(shared, Now { instant: now, wall })
            });
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let evictions = self
            .next_eviction_poll
            .filter(|_| !self.shared.sessions.is_empty());
        self.timers
            .first()
            .map(|&(due, _)| due)
            .into_iter()
            .chain(evictions)
            .min()
    }

    /// Takes the next thing to do on a socket.
    pub fn poll_output(&mut self) -> Option<GatewayOutput<'_>> {
        self.shared.outbox.poll()
    }

    /// Admits no more connections, and closes each as soon as it is owed no answer.
    pub fn shut_down(&mut self) {
        self.shutting_down = true;
        let idle = self
            .connections
            .values()
            .filter(|one| one.entries.is_empty());
        for key in idle.map(|one| one.key).collect::<Vec<_>>() {
            self.end(key, Ending::Shutdown);
        }
    }

    /// The counts so far.
    pub fn stats(&self) -> GatewayStats {
        GatewayStats {
            connections: self.connections.len(),
            sessions: self.shared.sessions.len(),
            ..self.shared.stats.clone()
        }
    }

    /// Lets a connection act, then indexes its timer and its buffer anew, or ends it.
    fn drive(
        &mut self,
        key: ConnectionKey,
        now: Instant,
        act: impl FnOnce(&mut Connection, &mut Shared) -> Flow,
    ) {
        let Some(mut connection) = self.take(key) else {
            return;
        };
        let flow = act(&mut connection, &mut self.shared);
        if connection.unauthenticated_since().is_none()
            && !std::mem::replace(&mut connection.refunded, true)
        {
            self.admission.refund(connection.peer);
        }
        let done = self.shutting_down && connection.entries.is_empty();
        connection.wake_at = connection.deadline(&self.shared.config, now);
        self.insert(connection);
        match flow {
            Continue(()) if done => self.end(key, Ending::Shutdown),
            Continue(()) => {}
            Break(ending) => self.end(key, ending),
        }
    }

    fn insert(&mut self, connection: Connection) {
        self.timers.insert((connection.wake_at, connection.key));
        self.unauthenticated
            .extend(connection.unauthenticated_since());
        self.buffered += connection.buffered();
        self.connections
            .insert(connection.key, Box::new(connection));
    }

    fn take(&mut self, key: ConnectionKey) -> Option<Connection> {
        let connection = *self.connections.remove(&key)?;
        self.timers.remove(&(connection.wake_at, key));
        if let Some(entry) = connection.unauthenticated_since() {
            self.unauthenticated.remove(&entry);
        }
        self.buffered -= connection.buffered();
        Some(connection)
    }

    /// Keeps connections that never log in from locking out those that would.
    fn displace(&mut self, now: Instant) -> Option<ConnectionKey> {
        let &(since, key) = self.unauthenticated.first()?;
        (now.duration_since(since) >= LOGIN_GRACE).then(|| {
            self.end(key, Ending::Displaced);
            key
        })
    }

    fn evict(&mut self, now: Instant) {
        self.next_eviction_poll = Some(now + EVICTION_INTERVAL);
        while let Some(eviction) = self.shared.registry.poll_eviction(&self.shared.id) {
            let Some(&key) = self.shared.sessions.get(&eviction.token_id) else {
                continue;
            };
            let kick = KickMessage::new(&Reason::DuplicateLogin);
            let disconnect = DisconnectMessage {
                reason: kick.reason.clone(),
            };
            // The protocol has evictions in JSON, whatever the client speaks.
            for message in [kick.into(), disconnect.into()] {
                self.shared.outbox.send(key, Encoding::Json, &message);
            }
            self.end(key, Ending::Evicted);
        }
    }

    fn end(&mut self, key: ConnectionKey, ending: Ending) {
        tracing::debug!(connection = %key, ?ending, "closing");
        let stats = &mut self.shared.stats;
        match ending {
            Ending::Goodbye | Ending::Shutdown => {}
            Ending::Displaced => stats.displaced += 1,
            Ending::Evicted => stats.evictions += 1,
            Ending::Malformed => stats.malformed += 1,
            Ending::OverBuffer => stats.over_buffer += 1,
            Ending::RateLimited => stats.rate_limited += 1,
            Ending::VersionMismatch => stats.version_mismatches += 1,
            Ending::AuthTimeout => stats.auth_timeouts += 1,
            Ending::HeartbeatTimeout => stats.heartbeat_timeouts += 1,
        }
        self.shared.outbox.close(key);
        self.handle_closed(key);
    }
}

/// Sessions left in the registry would make their users' next logins look like duplicates.
impl Drop for GatewayCore {
    fn drop(&mut self) {
        for connection in self.connections.values() {
            connection.login.withdraw(&mut self.shared);
        }
    }
}
