//! The server's end: routes each datagram to its link, and decides which new ones to open.
//!
//! Lane packets are routed by connection id, and bare KCP by source address. Anything in a bare
//! datagram may be forged, so none is answered unless it opens a link within the caps. A
//! connection, such as a WebSocket, carries one link, and that link uses no other.

pub(crate) mod admission;
mod path;
mod table;

use std::net::SocketAddr;

use tickwire_seal::Entropy;
use web_time::Instant;

use self::table::{Entry, Table};
use crate::keyed::KeyLayer;
use crate::lane::Messages;
use crate::stream::Stream;
use crate::stream::segment::RoutingHeader;
use crate::{
    Address, Arrival, CloseCause, ConfigError, ConnectionId, DropCause, Link, ListenerConfig,
    ListenerStats, Route, Standing,
};

/// Accepts and owns the [`Link`]s of one server, over any mix of transports.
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
        self.handle_arrival(now, from.into(), datagram);
    }

    /// As [`handle_datagram`](Self::handle_datagram), for any transport, or a socket that says
    /// more than the sender.
    pub fn handle_arrival(&mut self, now: Instant, arrival: Arrival, datagram: &mut [u8]) {
        if let Some((id, messages)) = self.receive(now, arrival, datagram) {
            self.keep(id, messages);
        }
    }

    /// As [`handle_datagram`](Self::handle_datagram), but the unreliable messages of a link that has
    /// nothing else to read are given back, with no copy and no event. Read or [keep](Self::keep) them.
    #[doc(hidden)]
    pub fn receive<'a>(
        &mut self,
        now: Instant,
        arrival: Arrival,
        datagram: &'a mut [u8],
    ) -> Option<(LinkId, Messages<'a>)> {
        self.now = Some(now);
        let (from, wire_len) = (arrival.route.peer, datagram.len());
        if wire_len == 0 && from.is_connection() {
            self.end_at(from, CloseCause::ConnectionLost);
            return None;
        }
        self.stats.received.count(wire_len);
        self.table.share_of(from).received.count(wire_len);
        let routed = self.key_layer.decrypt(datagram).and_then(|payload| {
            match self.route(from, payload)? {
                Some(id) => Ok(self.deliver(now, id, arrival, wire_len, payload)),
                None => (self.accept(now, arrival.route, wire_len, payload)).map(|()| None),
            }
        });
        routed.unwrap_or_else(|cause| {
            if cause == DropCause::Fec && self.stats.drops.get(cause) == 0 {
                tracing::warn!(%from, "a peer uses KCP error correction, which must be off");
            }
            self.stats.drops.add(cause, 1);
            None
        })
    }

    /// Queues messages in their link, to be read later.
    #[doc(hidden)]
    pub fn keep(&mut self, id: LinkId, messages: Messages<'_>) {
        if let Some(entry) = self.table.get_mut(id) {
            entry.link.keep(messages, Some(&mut self.stats.drops));
            self.table.announce_readable(id);
        }
    }

    /// The link that a lane packet claims to be for, so that a caller can fetch its state early.
    /// Under a transport key that cannot be told.
    #[doc(hidden)]
    pub fn addressee(&self, datagram: &[u8]) -> Option<LinkId> {
        let id = ConnectionId::of(datagram).filter(|_| self.key_layer.0.is_none())?;
        self.table.by_connection(id)
    }

    /// The link that a datagram is for, or none if it asks for a new one.
    fn route(&self, from: Address, payload: &[u8]) -> Result<Option<LinkId>, DropCause> {
        if let Some(id) = ConnectionId::of(payload) {
            let may_come_from =
                |home: Address| home == from || !(home.is_connection() || from.is_connection());
            let id = self.table.by_connection(id);
            let id = id.filter(|id| self.address(*id).is_some_and(may_come_from));
            return id.map(Some).ok_or(DropCause::NoLink);
        }
        let routing = RoutingHeader::of(payload).ok_or(DropCause::Undersize)?;
        match self.table.by_origin(from) {
            _ if routing.is_fec => Err(DropCause::Fec),
            Some((id, link)) if link.conv() == routing.conv => Ok(Some(id)),
            Some(_) if from.is_connection() => Err(DropCause::OtherConversation),
            _ if routing.is_initial => Ok(None),
            Some(_) => Err(DropCause::OtherConversation),
            None => Err(DropCause::NoLink),
        }
    }

    fn deliver<'a>(
        &mut self,
        now: Instant,
        id: LinkId,
        Arrival { route, at }: Arrival,
        wire_len: usize,
        payload: &'a mut [u8],
    ) -> Option<(LinkId, Messages<'a>)> {
        let Entry { link, path, .. } = self.table.get_mut(id)?;
        let (arrived, totals) = (at.map_or(now, |at| at.min(now)), &mut self.stats.drops);
        let accepted = link.handle_payload(now, arrived, wire_len, Ok(payload), Some(totals));
        if let Some(accepted) = &accepted
            && path.observe(now, route, accepted.path, &mut self.entropy)
        {
            tracing::debug!(?id, to = %route.peer, "link moved");
            self.stats.migrations += 1;
        }
        let (has_ended, is_readable) = (link.cause().is_some(), link.is_readable());
        if has_ended || link.has_work() || path.owes_challenge() {
            self.table.touch(id);
        }
        let messages = accepted?.messages;
        if has_ended || is_readable {
            self.keep(id, messages);
            return None;
        }
        Some((id, messages))
    }

    fn accept(
        &mut self,
        now: Instant,
        route: Route,
        wire_len: usize,
        initial: &mut [u8],
    ) -> Result<(), DropCause> {
        let from = route.peer;
        // Anyone can forge an initial datagram, so one never ends a link whose lane is up.
        let replaces = (self.table.by_origin(from)).is_some_and(|(_, link)| !link.lane_is_up());
        if !replaces {
            self.table.admission.check_caps(from, &self.config)?;
        }
        // Ended links are held until their events are polled, and need a bound of their own.
        if self.table.held() / 2 >= self.config.max_links {
            return Err(DropCause::TooManyLinks);
        }
        self.table.admission.take_token(now, from)?;

        let conv = RoutingHeader::of(initial).ok_or(DropCause::Undersize)?.conv;
        let stream = Stream::to_unvalidated(now, conv, self.entropy.next_u32(), wire_len);
        let mut link = Link::server(now, stream, &self.config);
        link.set_carrier(from.carrier);
        link.handle_payload(now, now, wire_len, Ok(initial), None)
            .ok_or(DropCause::Malformed)?;
        if replaces {
            self.end_at(from, CloseCause::Replaced);
        }
        let id = self.table.insert(link, route, &mut self.entropy);
        self.table.touch(id);
        self.table.announce_readable(id);
        Ok(())
    }

    fn end_at(&mut self, origin: Address, cause: CloseCause) {
        if let Some((id, _)) = self.table.by_origin(origin)
            && let Some(entry) = self.table.get_mut(id)
        {
            entry.link.end(cause);
            self.table.settle(id);
        }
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

    /// Replaces the contents of `out` with the next datagram, and says which UDP socket to send it
    /// to. Links take turns.
    pub fn poll_transmit(&mut self, now: Instant, out: &mut Vec<u8>) -> Option<SocketAddr> {
        Some(self.poll_transmit_routed(now, out)?.peer.socket)
    }

    /// As [`poll_transmit`](Self::poll_transmit), for any transport. It also says which address
    /// to send it from.
    pub fn poll_transmit_routed(&mut self, now: Instant, out: &mut Vec<u8>) -> Option<Route> {
        self.now = Some(now);
        let to = self.key_layer.encrypt(&mut self.entropy, out, |out| {
            loop {
                let (id, Entry { link, path, .. }) = self.table.pop_dirty()?;
                let challenge = path.take_challenge();
                let to = match challenge {
                    Some((to, token)) => link.transmit_challenge(now, token, out).then_some(to),
                    None => link.transmit(now, out).then_some(path.route),
                };
                if to.is_some() && (challenge.is_some() || link.has_work()) {
                    self.table.touch(id);
                } else {
                    self.table.settle(id);
                }
                if to.is_some() {
                    return to;
                }
            }
        })?;
        self.stats.sent.count(out.len());
        self.table.share_of(to.peer).sent.count(out.len());
        Some(to)
    }

    /// The next thing that a [connection](Address::connection)'s transport has to be told. Poll it
    /// after transmitting.
    pub fn poll_standing(&mut self) -> Option<(Address, Standing)> {
        self.table.standings.pop_front()
    }

    /// Makes [`poll_timeout`](Self::poll_timeout) exact as far as `until`. A timer is not moved for
    /// each datagram that postpones it, so a thousand links would wake their owner a thousand times
    /// a second.
    #[doc(hidden)]
    pub fn refresh_timers(&mut self, until: Instant) {
        self.table.refresh_timers(until);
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
    pub fn address(&self, id: LinkId) -> Option<Address> {
        Some(self.table.get(id)?.path.route.peer)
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
            by_transport: self.table.by_transport,
            ..self.stats
        }
    }
}
