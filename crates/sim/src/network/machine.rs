//! A computer: its clock, what waits in its sockets, and when its program runs next.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use tickwire_server::ServerIo;
use tickwire_transport::{Address, Arrival, Carrier, Route};
use web_time::{Instant, SystemTime};

use super::link::Ends;
use super::work::{spent, take_spent};
use super::{ClientId, Clock, Direction, Network, Segment, Site, Stream};

/// Datagrams that wait for a stalled program, as in a socket's buffer. Later ones are lost.
const SOCKET_BUFFER: usize = 1024;

pub(crate) struct Machine {
    pub(crate) clock: Clock,
    pub(crate) stopped: bool,
    /// It accepts streams.
    pub(crate) listens: bool,
    pub(crate) busy_until: Duration,
    /// How long it takes over each datagram that it sends.
    pub(crate) send_time: Duration,
    wake: Duration,
    /// Until then a datagram does not wake its program.
    quiet_until: Duration,
    /// With the true time at which each arrived.
    datagrams: VecDeque<(SocketAddr, Duration, Vec<u8>)>,
    segments: VecDeque<(Stream, Segment)>,
}

impl Machine {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            clock,
            stopped: false,
            listens: false,
            busy_until: Duration::ZERO,
            send_time: Duration::ZERO,
            wake: Duration::ZERO,
            quiet_until: Duration::ZERO,
            datagrams: VecDeque::new(),
            segments: VecDeque::new(),
        }
    }

    /// Makes it ready for a new program. Only the clock is kept.
    pub(crate) fn reboot(&mut self) {
        *self = Self::new(self.clock);
    }

    /// Gives its program a turn without delay.
    pub(crate) fn rouse(&mut self) {
        self.wake = Duration::ZERO;
    }

    pub(crate) fn deliver(&mut self, now: Duration, from: SocketAddr, datagram: Vec<u8>) {
        if !self.stopped && self.datagrams.len() < SOCKET_BUFFER {
            self.datagrams.push_back((from, now, datagram));
            self.wake = self.wake.min(self.quiet_until);
        }
    }

    pub(super) fn deliver_segment(&mut self, stream: Stream, segment: Segment) {
        if !self.stopped {
            self.segments.push_back((stream, segment));
            self.rouse();
        }
    }

    pub(super) fn next_turn(&self) -> Duration {
        if self.stopped {
            return Duration::MAX;
        }
        self.wake.max(self.busy_until)
    }
}

impl Network {
    /// Runs `program` if its machine is due. It gives its next deadline.
    pub(crate) fn turn(
        &mut self,
        site: impl Into<Site>,
        program: impl FnOnce(&mut Socket<'_>) -> Option<Instant>,
    ) {
        let (site, now) = (site.into(), self.now);
        if self.machine(site).next_turn() > now {
            return;
        }
        let mut socket = self.socket(site);
        let deadline = program(&mut socket);
        let time = socket.time.saturating_add(take_spent());
        let machine = self.machine(site);
        machine.busy_until = time;
        machine.wake = deadline.map_or(Duration::MAX, |at| machine.clock.wake_for(at, now));
        // A stall should not look like a leak to whoever counts memory.
        machine.datagrams.shrink_to(64);
    }

    pub(crate) fn socket(&mut self, site: impl Into<Site>) -> Socket<'_> {
        let site = site.into();
        // What was spent outside any turn is nobody's.
        take_spent();
        Socket {
            site,
            clock: self.machine(site).clock,
            time: self.now,
            network: self,
        }
    }
}

/// What a program sees of its machine.
pub(crate) struct Socket<'a> {
    network: &'a mut Network,
    site: Site,
    clock: Clock,
    /// True time, which runs ahead of the network's while a slow machine works or sends.
    time: Duration,
}

/// Every program uses its datagram socket as a server does.
impl ServerIo for Socket<'_> {
    fn now(&self) -> Instant {
        self.clock.instant(self.time.saturating_add(spent()))
    }

    /// The true date, as a time service keeps it whatever the machine's own clock does.
    fn wall_clock(&self) -> SystemTime {
        self.network.clock.date(self.time.saturating_add(spent()))
    }

    fn receive(&mut self, datagram: &mut Vec<u8>) -> Option<Arrival> {
        let (from, time);
        (from, time, *datagram) = self.network.machine(self.site).datagrams.pop_front()?;
        let link = ClientId::at(from).and_then(|id| self.network.links.get(id.index()));
        let carrier = link.map_or(Carrier::UDP, |link| link.carrier());
        // Its port tells one of a client's connections from the next.
        let route = Address::connection(carrier, 0, Some(from)).into();
        let at = Some(self.clock.instant(time));
        Some(Arrival { route, at })
    }

    fn timed_room(&self) -> usize {
        SOCKET_BUFFER
    }

    fn send(&mut self, route: Route, datagram: &[u8]) {
        let (network, Some(to)) = (&mut *self.network, route.peer.socket_addr()) else {
            return;
        };
        let work = take_spent().saturating_add(network.machine(self.site).send_time);
        self.time = self.time.saturating_add(work);
        let (path, client, server) = match self.site {
            Site::Client(id) => {
                let link = &mut network.links[id.index()];
                let from = link.address();
                (&mut link.up, from, to)
            }
            Site::Server(id) => {
                match ClientId::at(to).and_then(|id| network.links.get_mut(id.index())) {
                    Some(link) => (&mut link.down, to, id.address()),
                    None => return,
                }
            }
            Site::Gateway => return,
        };
        let ends = Ends { client, server };
        path.send(self.time, network.clock, ends, datagram, &mut network.tap);
    }
}

impl Socket<'_> {
    /// Lets datagrams gather until `instant` without waking the program.
    pub(crate) fn keep_quiet_until(&mut self, instant: Instant) {
        self.network.machine(self.site).quiet_until = match instant > self.now() {
            true => self.clock.time_of(instant),
            false => Duration::ZERO,
        };
    }

    /// Moves a client to a new port, and says what kind of socket that is.
    pub(crate) fn rebind(&mut self) -> Carrier {
        let Site::Client(client) = self.site else {
            return Carrier::UDP;
        };
        self.network.link_mut(client).rebind();
        self.network.link(client).carrier()
    }

    /// Opens a stream from a client, unless there is no machine at `address`.
    pub(crate) fn connect(&mut self, address: SocketAddr) -> Option<Stream> {
        let (Site::Client(client), Some(listener)) = (self.site, self.network.site_at(address))
        else {
            return None;
        };
        self.network.streams_opened += 1;
        let number = self.network.streams_opened;
        let stream = (self.network.link(client)).open_stream(self.time, number, listener);
        self.write(stream, Segment::Open);
        Some(stream)
    }

    pub(crate) fn read(&mut self) -> Option<(Stream, Segment)> {
        self.network.machine(self.site).segments.pop_front()
    }

    pub(crate) fn write(&mut self, stream: Stream, segment: Segment) {
        let direction = match self.site {
            Site::Client(_) => Direction::Up,
            Site::Server(_) | Site::Gateway => Direction::Down,
        };
        (self.network.link_mut(stream.client)).send_segment(self.time, stream, direction, segment);
    }
}
