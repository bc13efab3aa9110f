//! The server's end: routes each datagram to its link, and decides which new ones to open.
//!
//! Lane packets are routed by connection id, and bare KCP by source address. Anything in a bare
//! datagram may be forged, so none is answered unless it opens a link within the caps.

mod admission;
mod path;
mod table;

use std::net::SocketAddr;

use tickwire_seal::Entropy;
use web_time::Instant;

use self::table::Table;
use crate::keyed::KeyLayer;
use crate::stream::Stream;
use crate::stream::segment::RoutingHeader;
use crate::{
    CloseCause, ConfigError, ConnectionId, DropCause, Link, ListenerConfig, ListenerStats,
};

/// Accepts and owns the [`Link`]s of one UDP socket.
///
/// The cost of a call depends on the links that have work, not on how many there are.
#[derive(Debug)]
pub struct Listener {
    config: ListenerConfig,
    key_layer: KeyLayer,
    entropy: Entropy,
    table: Table,
    /// The link whose `Closed` event was polled last.
    departed: Option<LinkId>,
    stats: ListenerStats,
    /// The latest time it was told, which is the deadline of work that is ready.
    now: Option<Instant>,
}

/// Names one link of a [`Listener`], and never another. Ids sort in the order of acceptance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId {
    serial: u64,
    index: usize,
}

impl LinkId {
    /// A small number for indexing a table. A later link may have the same one.
    pub fn index(self) -> usize {
        self.index
    }
}

/// Something that happened to one of a listener's links.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ListenerEvent {
    /// A peer opened a link. Nothing is known about it yet, not even that its address is its own.
    Accepted(LinkId),
    /// Frames or messages can be read. It is said again only after another datagram.
    Readable(LinkId),
    /// The link ended. It can still be read and measured until the next
    /// [`poll_event`](Listener::poll_event).
    Closed(LinkId, CloseCause),
}

impl ListenerEvent {
    /// The link that it concerns.
    pub fn link(self) -> LinkId {
        match self {
            Self::Accepted(id) | Self::Readable(id) | Self::Closed(id, _) => id,
        }
    }
}

impl Listener {
    /// A listener with no links.
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn new(mut config: ListenerConfig, entropy: Entropy) -> Result<Self, ConfigError> {
        config.validate()?;
        Ok(Self {
            key_layer: KeyLayer(config.datagram_key.take()),
            table: Table::new(&config),
            config,
            entropy,
            departed: None,
            stats: ListenerStats::default(),
            now: None,
        })
    }

    /// Takes a datagram, decrypting it in place. A bad one is counted, and never answered.
    pub fn handle_datagram(&mut self, now: Instant, from: SocketAddr, datagram: &mut [u8]) {
        self.now = Some(now);
        let wire_len = datagram.len();
        self.stats.received.count(wire_len);
        let routed = self.key_layer.decrypt(datagram).and_then(|payload| {
            match self.route(from, payload)? {
                Some(id) => self.deliver(now, id, from, wire_len, payload),
                None => self.accept(now, from, wire_len, payload)?,
            }
            Ok(())
        });
        if let Err(cause) = routed {
            if cause == DropCause::Fec && self.stats.drops.get(cause) == 0 {
                tracing::warn!(%from, "a peer uses KCP error correction, which must be off");
            }
            self.stats.drops.add(cause, 1);
        }
    }

    /// The link that a datagram is for, or none if it asks for a new one.
    fn route(&self, from: SocketAddr, payload: &[u8]) -> Result<Option<LinkId>, DropCause> {
        if let Some(id) = ConnectionId::of(payload) {
            return self
                .table
                .by_connection(id)
                .map(Some)
                .ok_or(DropCause::NoLink);
        }
        let routing = RoutingHeader::of(payload).ok_or(DropCause::Undersize)?;
        match self.table.by_origin(from) {
            _ if routing.is_fec => Err(DropCause::Fec),
            Some((id, link)) if link.conv() == routing.conv => Ok(Some(id)),
            _ if routing.is_opener => Ok(None),
            Some(_) => Err(DropCause::OtherConversation),
            None => Err(DropCause::NoLink),
        }
    }

    fn deliver(
        &mut self,
        now: Instant,
        id: LinkId,
        from: SocketAddr,
        wire_len: usize,
        payload: &mut [u8],
    ) {
        let Some(entry) = self.table.touch(id) else {
            return;
        };
        let totals = Some(&mut self.stats.drops);
        let Some(evidence) = entry
            .link
            .handle_payload(now, wire_len, Ok(payload), totals)
        else {
            return;
        };
        if entry.path.observe(now, from, evidence, &mut self.entropy) {
            tracing::debug!(?id, to = %from, "link moved");
            self.stats.migrations += 1;
        }
        self.table.announce_readable(id);
    }

    fn accept(
        &mut self,
        now: Instant,
        from: SocketAddr,
        wire_len: usize,
        opener: &mut [u8],
    ) -> Result<(), DropCause> {
        // Anyone can forge an opener, so one never ends a link whose lane is up.
        let known = self.table.by_origin(from);
        let replaced = known
            .filter(|(_, link)| !link.lane_is_up())
            .map(|(id, _)| id);
        if replaced.is_none() {
            self.table.admission.check_caps(from.ip(), &self.config)?;
        }
        // Ended links are held until their events are polled, and need a bound of their own.
        if self.table.held() / 2 >= self.config.max_links {
            return Err(DropCause::TooManyLinks);
        }
        self.table.admission.take_token(now)?;

        let conv = RoutingHeader::of(opener).ok_or(DropCause::Undersize)?.conv;
        let stream = Stream::to_unvalidated(now, conv, self.entropy.next_u32(), wire_len);
        let mut link = Link::server(now, stream, &self.config);
        link.handle_payload(now, wire_len, Ok(opener), None)
            .ok_or(DropCause::Malformed)?;
        if let Some(id) = replaced
            && let Some(entry) = self.table.get_mut(id)
        {
            entry.link.end(CloseCause::Replaced);
            self.table.settle(id);
        }
        let id = self.table.insert(link, from, &mut self.entropy);
        self.table.touch(id);
        self.table.announce_readable(id);
        Ok(())
    }

    /// Serves expired timers. Follow it with [`poll_event`](Self::poll_event) and
    /// [`poll_transmit`](Self::poll_transmit).
    pub fn handle_timeout(&mut self, now: Instant) {
        self.now = Some(now);
        while let Some(id) = self.table.pop_expired(now) {
            if let Some(entry) = self.table.touch(id) {
                entry.link.handle_timeout(now);
                if entry.link.cause().is_some() {
                    self.table.settle(id);
                }
            }
        }
    }

    /// The next event. For each link, `Accepted` is the first and `Closed` the last.
    pub fn poll_event(&mut self) -> Option<ListenerEvent> {
        if let Some(id) = self.departed.take() {
            self.table.remove(id);
        }
        let event = self.table.pop_event()?;
        if let ListenerEvent::Closed(id, _) = event {
            self.departed = Some(id);
        }
        Some(event)
    }

    /// Replaces the contents of `out` with the next datagram, and says where to send it. Links take
    /// turns.
    pub fn poll_transmit(&mut self, now: Instant, out: &mut Vec<u8>) -> Option<SocketAddr> {
        self.now = Some(now);
        let to = self.key_layer.encrypt(&mut self.entropy, out, |out| {
            loop {
                let (id, entry) = self.table.pop_dirty()?;
                let to = match entry.path.take_challenge() {
                    Some((to, token)) => entry.link.transmit_challenge(token, out).then_some(to),
                    None => entry.link.transmit(now, out).then_some(entry.path.address),
                };
                if to.is_some() {
                    self.table.touch(id);
                    return to;
                }
                self.table.settle(id);
            }
        })?;
        self.stats.sent.count(out.len());
        Some(to)
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. It is already due while there
    /// may be something to poll.
    pub fn poll_timeout(&self) -> Option<Instant> {
        match self.table.has_work() {
            true => self.now,
            false => self.table.next_timer(),
        }
    }

    /// A link, unless it is gone.
    pub fn link(&self, id: LinkId) -> Option<&Link> {
        Some(&self.table.get(id)?.link)
    }

    /// A link to send and read on, unless it is gone.
    pub fn link_mut(&mut self, id: LinkId) -> Option<&mut Link> {
        Some(&mut self.table.touch(id)?.link)
    }

    /// The id that both ends pass to [`Link::start_lane`]. It is never 0.
    pub fn connection_id(&self, id: LinkId) -> Option<ConnectionId> {
        Some(self.table.get(id)?.connection_id)
    }

    /// Where a link's datagrams are sent now.
    pub fn address(&self, id: LinkId) -> Option<SocketAddr> {
        Some(self.table.get(id)?.path.address)
    }

    /// Forgets a link at once, with nothing more sent and no further event. Says if it was there.
    pub fn remove(&mut self, id: LinkId) -> bool {
        self.table.remove(id)
    }

    /// The listener's totals.
    pub fn stats(&self) -> ListenerStats {
        ListenerStats {
            links: self.table.admission.links.total,
            pending: self.table.admission.pending.total,
            accepted: self.table.accepted(),
            amplification_limited: self.table.amplification_limited,
            resends: self.table.resends,
            ..self.stats
        }
    }
}
