//! UDP.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::{Context, Poll, ready};

use socket2::{Domain, Protocol, SockRef, Socket, Type};
use tokio::io::{Interest, ReadBuf};

use super::batch::{Batches, HAS_ARRIVAL_TIMES, ROOM, cut_short, plain};
use super::socket::concerns_one_peer;
use super::{DatagramSocket, explain};
use crate::{Arrival, Route};

/// A UDP socket on which no one peer can cause an error.
///
/// Bound to `[::]` it serves IPv4 too, and shows those peers with plain IPv4 addresses. A datagram
/// over 1500 bytes is passed on cut to 1501, for the link or the listener to drop and count.
#[derive(Debug)]
pub struct UdpSocket {
    socket: tokio::net::UdpSocket,
    local: SocketAddr,
    peer_errors: u64,
    /// Only a server's socket has them.
    batches: Option<Box<Batches>>,
    timed_room: usize,
    /// The system had no room for all of the outbox, which has to empty before it takes more.
    is_stuck: bool,
}

/// Errors about peers that one call skips, so that a flood of them cannot hold the task.
const ERRORS_PER_CALL: usize = 256;

/// What Linux may charge a receive buffer for a small datagram, in the units that are asked for.
const DATAGRAM_CHARGE: usize = 1152;

impl UdpSocket {
    /// The size of each system buffer that is asked for.
    #[doc(hidden)]
    pub const WANTED_BUFFER: usize = 4 << 20;

    /// Binds a socket, within a tokio runtime. Port 0 picks a free one.
    ///
    /// # Errors
    ///
    /// If the address is in use or not this machine's, or there is no runtime. The message names
    /// the address.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        Self::open(address).map_err(|error| explain(error, format_args!("bind UDP {address}")))
    }

    /// As [`bind`](Self::bind), for a socket with many peers.
    ///
    /// It sends and receives in batches, with one system call for each on Linux. So what it is given
    /// to send may wait until it is [flushed](DatagramSocket::poll_flush) or polled to receive. Bound
    /// to all of a host's addresses, it tells which one each datagram came to. If the system caps its receive buffer, a warning is logged with the setting that raises it.
    ///
    /// # Errors
    ///
    /// As [`bind`](Self::bind).
    pub fn bind_server(address: SocketAddr) -> io::Result<Self> {
        let socket = Self::bind(address)?;
        let granted = granted_buffer(&SockRef::from(&socket.socket))?;
        if let Some(advice) = buffer_advice(granted) {
            tracing::warn!("{advice}");
        }
        let batches = Batches::new(&socket.socket)
            .map_err(|error| explain(error, format_args!("set up UDP {address}")))?;
        Ok(Self {
            batches: Some(Box::new(batches)),
            timed_room: usize::from(HAS_ARRIVAL_TIMES) * granted / DATAGRAM_CHARGE,
            ..socket
        })
    }

    /// Binds a free port from which `peer` can be reached: on loopback only, if the peer is there.
    ///
    /// # Errors
    ///
    /// As [`bind`](Self::bind).
    pub fn for_peer(peer: SocketAddr) -> io::Result<Self> {
        let ip: IpAddr = match peer.ip().to_canonical() {
            IpAddr::V4(ip) if ip.is_loopback() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(ip) if ip.is_loopback() => ip.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        Self::bind((ip, 0).into())
    }

    fn open(address: SocketAddr) -> io::Result<Self> {
        tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
        let socket = Socket::new(
            Domain::for_address(address),
            Type::DGRAM,
            Some(Protocol::UDP),
        )?;
        // A system may refuse any of these, and the socket works without them.
        let _ = socket.set_recv_buffer_size(Self::WANTED_BUFFER);
        let _ = socket.set_send_buffer_size(Self::WANTED_BUFFER);
        if address.is_ipv6() {
            let _ = socket.set_only_v6(false);
        }
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        let socket = tokio::net::UdpSocket::from_std(socket.into())?;
        Ok(Self {
            local: socket.local_addr()?,
            socket,
            peer_errors: 0,
            batches: None,
            timed_room: 0,
            is_stuck: false,
        })
    }

    /// Gives a datagram, or none after an attempt that is worth repeating.
    fn poll_attempt(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<Option<Arrival>>> {
        let socket = &self.socket;
        let Some(batches) = &mut self.batches else {
            let mut buffer = [MaybeUninit::uninit(); ROOM];
            let mut buffer = ReadBuf::uninit(&mut buffer);
            let from = ready!(socket.poll_recv_from(cx, &mut buffer))?;
            cut_short(buffer.filled()).clone_into(datagram);
            return Poll::Ready(Ok(Some(plain(from).into())));
        };
        if let Some(arrival) = batches.pop_received(datagram) {
            return Poll::Ready(Ok(Some(arrival)));
        }
        // tokio learns of new datagrams only between polls, and a server reads during one too.
        match batches.receive(socket) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                ready!(socket.poll_recv_ready(cx))?;
                socket.try_io(Interest::READABLE, || batches.receive(socket))?;
            }
            received => received?,
        }
        Poll::Ready(Ok(None))
    }

    /// An address as the socket's own family writes it.
    fn native(&self, ip: IpAddr) -> IpAddr {
        match ip.to_canonical() {
            IpAddr::V4(ip) if self.local.is_ipv6() => ip.to_ipv6_mapped().into(),
            ip => ip,
        }
    }

    fn count_failure(&mut self, to: SocketAddr, error: &io::Error) {
        tracing::debug!(%to, %error, "a datagram was not sent");
        self.peer_errors += 1;
    }
}

/// Sends again, and counts it, while the failure is only the news that an earlier datagram found
/// its port closed. That one may have been for another peer.
fn past_old_errors<T>(count: &mut u64, mut send: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    use ErrorKind::{ConnectionRefused, ConnectionReset};
    for _ in 0..ERRORS_PER_CALL {
        match send() {
            Err(error) if matches!(error.kind(), ConnectionReset | ConnectionRefused) => {
                *count += 1;
            }
            outcome => return outcome,
        }
    }
    send()
}

/// The receive buffer in the units that it was asked for in. Linux reports twice as much, to
/// account for its own bookkeeping.
fn granted_buffer(socket: &Socket) -> io::Result<usize> {
    let doubles = cfg!(any(target_os = "linux", target_os = "android"));
    Ok(socket.recv_buffer_size()? / if doubles { 2 } else { 1 })
}

/// What to tell an operator whose system granted a receive buffer of only `granted` bytes.
fn buffer_advice(granted: usize) -> Option<String> {
    const WANTED: usize = UdpSocket::WANTED_BUFFER;
    let setting = match std::env::consts::OS {
        "linux" | "android" => "net.core.rmem_max",
        // It has no such cap.
        "windows" => return None,
        _ => "kern.ipc.maxsockbuf",
    };
    (granted < WANTED).then(|| {
        format!(
            "the UDP receive buffer is capped at {granted} bytes, so a busy server may lose \
             datagrams; raise it with `sysctl -w {setting}={WANTED}`"
        )
    })
}

impl DatagramSocket for UdpSocket {
    fn poll_recv_from(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<SocketAddr>> {
        self.poll_recv(cx, datagram)
            .map_ok(|it| it.route.peer.socket)
    }

    fn poll_send_to(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        to: SocketAddr,
    ) -> Poll<io::Result<()>> {
        self.poll_send(cx, datagram, to.into())
    }

    fn poll_recv(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<Arrival>> {
        _ = self.poll_flush(cx)?;
        let give_up = self.peer_errors + ERRORS_PER_CALL as u64;
        while self.peer_errors < give_up {
            match ready!(self.poll_attempt(cx, datagram)) {
                Ok(Some(arrival)) => return Poll::Ready(Ok(arrival)),
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) if concerns_one_peer(&error) => self.peer_errors += 1,
                Err(error) => return Poll::Ready(Err(error)),
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        mut route: Route,
    ) -> Poll<io::Result<()>> {
        route
            .peer
            .socket
            .set_ip(self.native(route.peer.socket.ip()));
        route.local = route.local.map(|ip| self.native(ip));
        if self.is_stuck || self.batches.as_ref().is_some_and(|it| it.is_full()) {
            ready!(self.poll_flush(cx))?;
        }
        if let Some(batches) = &mut self.batches {
            batches.push(datagram, route);
            return Poll::Ready(Ok(()));
        }
        // tokio takes a new socket for full until its next poll, which would lose a join.
        let send = || SockRef::from(&self.socket).send_to(datagram, &route.peer.socket.into());
        let sent = match past_old_errors(&mut self.peer_errors, send) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                ready!(self.socket.poll_send_to(cx, datagram, route.peer.socket))
            }
            sent => sent,
        };
        if let Err(error) = sent {
            self.count_failure(route.peer.socket, &error);
        }
        Poll::Ready(Ok(()))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(batches) = self.batches.as_mut().filter(|it| it.has_unsent()) {
            self.is_stuck = true;
            let socket = &self.socket;
            ready!(socket.poll_send_ready(cx))?;
            let send = || socket.try_io(Interest::WRITABLE, || batches.send(socket));
            if let Err(error) = past_old_errors(&mut self.peer_errors, send)
                && error.kind() != ErrorKind::WouldBlock
                && let Some(to) = batches.discard()
            {
                self.count_failure(to, &error);
            }
        }
        self.is_stuck = false;
        Poll::Ready(Ok(()))
    }

    fn timed_room(&self) -> usize {
        self.timed_room
    }

    fn peer_errors(&self) -> u64 {
        self.peer_errors
    }

    fn local_addr(&self) -> SocketAddr {
        self.local
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    #[cfg(unix)]
    fn a_capped_buffer_is_reported_with_the_cure() {
        let advice = buffer_advice(212_992).unwrap();
        assert!(advice.contains("212992"), "{advice}");
        assert!(advice.contains("=4194304"), "{advice}");
        assert_eq!(buffer_advice(UdpSocket::WANTED_BUFFER), None);
    }

    #[test]
    fn the_granted_buffer_is_in_the_units_that_it_was_asked_for_in() {
        let socket = Socket::new(Domain::IPV4, Type::DGRAM, None).unwrap();
        socket.set_recv_buffer_size(65_536).unwrap();
        assert_eq!(granted_buffer(&socket).unwrap(), 65_536);
    }

    #[tokio::test]
    async fn a_new_socket_takes_its_first_datagram_at_once() {
        let peer = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let to = peer.local_addr().unwrap();
        let mut udp = UdpSocket::for_peer(to).unwrap();
        let cx = &mut Context::from_waker(std::task::Waker::noop());
        assert!(udp.poll_send_to(cx, b"join", to).is_ready());
        assert_eq!(peer.recv(&mut [0; 8]).unwrap(), 4);
    }

    /// Linux reports ICMP errors only on a connected socket, where Windows does on any.
    #[tokio::test]
    async fn a_dead_peer_is_not_an_error() {
        let mut udp = UdpSocket::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let peer = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let peer_address = peer.local_addr().unwrap();
        udp.socket.connect(peer_address).await.unwrap();
        peer.send_to(b"last words", udp.local).unwrap();
        // Connected to itself, the peer keeps its port and refuses everyone else.
        peer.connect(peer_address).unwrap();
        udp.socket.send(b"anyone there?").await.unwrap();

        let mut datagram = Vec::new();
        let socket: &mut dyn DatagramSocket = &mut udp;
        assert_eq!(socket.recv_from(&mut datagram).await.unwrap(), peer_address);
        assert_eq!(datagram, b"last words");
        if cfg!(target_os = "linux") {
            assert_eq!(udp.peer_errors, 1);
        }
    }

    #[tokio::test]
    async fn an_error_about_an_earlier_datagram_does_not_cost_the_next() {
        for bind in [UdpSocket::bind, UdpSocket::bind_server] {
            let mut udp = bind(([127, 0, 0, 1], 0).into()).unwrap();
            let peer = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
            let peer_address = peer.local_addr().unwrap();
            udp.socket.connect(peer_address).await.unwrap();
            peer.connect(peer_address).unwrap();
            udp.socket.send(b"refused").await.unwrap();
            peer.connect(udp.local).unwrap();

            let socket: &mut dyn DatagramSocket = &mut udp;
            socket.send_to(b"next", peer_address).await.unwrap();
            socket.flush().await.unwrap();
            peer.set_read_timeout(Some(Duration::from_secs(30)))
                .unwrap();
            assert_eq!(peer.recv(&mut [0; 8]).unwrap(), 4);
        }
    }
}
