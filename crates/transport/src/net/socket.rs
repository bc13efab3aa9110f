//! What carries datagrams.

use std::fmt::Debug;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::task::{Context, Poll};

use crate::{Address, Arrival, Drops, Route, Standing};

/// Carries datagrams for a driver: [UDP](crate::UdpSocket), or a relay of your own.
///
/// It may lose, repeat and reorder them. An error means that the socket as a whole is broken,
/// except for a reset, a refusal or an unreachable host, which concern one peer.
///
/// A server calls [`poll_recv`](Self::poll_recv) and [`poll_send`](Self::poll_send). A transport that
/// has connections and no socket addresses implements those two, and names each peer with
/// [`Address::connection`]. To serve UDP as well, it wraps a `UdpSocket` and passes the rest on.
pub trait DatagramSocket: Debug + Send {
    /// Replaces the contents of `datagram` with the next one, and says where it came from.
    ///
    /// A driver polls this whenever it is idle, so background work can be done here.
    fn poll_recv_from(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<SocketAddr>>;

    /// Sends or queues a datagram. `Pending` means that it was not taken.
    fn poll_send_to(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        to: SocketAddr,
    ) -> Poll<io::Result<()>>;

    /// As [`poll_recv_from`](Self::poll_recv_from), for a socket that knows more about a datagram.
    /// A server calls this one.
    fn poll_recv(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<Arrival>> {
        self.poll_recv_from(cx, datagram).map_ok(Arrival::from)
    }

    /// As [`poll_send_to`](Self::poll_send_to), along a route that [`poll_recv`](Self::poll_recv) gave.
    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        route: Route,
    ) -> Poll<io::Result<()>> {
        self.poll_send_to(cx, datagram, route.peer.socket)
    }

    /// Hears what the server has decided about one of its [connections](Address::connection).
    fn note_standing(&mut self, _peer: Address, _standing: Standing) {}

    /// How many connections it has refused, by cause.
    #[doc(hidden)]
    fn refusals(&self) -> Drops {
        Drops::default()
    }

    /// How many datagrams can wait unread, if each then comes with its [arrival time](Arrival::at).
    /// With room for them, a busy server reads only once a tick.
    fn timed_room(&self) -> usize {
        0
    }

    /// Is ready once nothing is queued for sending. Wait for it before dropping the socket.
    fn poll_flush(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// How many sends have failed, or were reported undeliverable, without breaking the socket.
    fn peer_errors(&self) -> u64 {
        0
    }

    /// The address at which peers reach this socket.
    fn local_addr(&self) -> SocketAddr;
}

impl dyn DatagramSocket + '_ {
    /// Awaits [`poll_recv_from`](DatagramSocket::poll_recv_from). Cancelling it loses nothing.
    ///
    /// # Errors
    ///
    /// If the socket is broken.
    pub async fn recv_from(&mut self, datagram: &mut Vec<u8>) -> io::Result<SocketAddr> {
        poll_fn(|cx| self.poll_recv_from(cx, datagram)).await
    }

    /// Awaits [`poll_send_to`](DatagramSocket::poll_send_to).
    ///
    /// # Errors
    ///
    /// If the socket is broken.
    pub async fn send_to(&mut self, datagram: &[u8], to: SocketAddr) -> io::Result<()> {
        poll_fn(|cx| self.poll_send_to(cx, datagram, to)).await
    }

    /// Awaits [`poll_flush`](DatagramSocket::poll_flush).
    ///
    /// # Errors
    ///
    /// If the socket is broken.
    pub async fn flush(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_flush(cx)).await
    }
}

/// Turns an error that is about one peer into `None`, so that a driver goes on serving the rest.
///
/// Windows reports a dead peer as `ConnectionReset`, on whichever call comes next.
///
/// # Errors
///
/// Any other error, which means that the socket is broken.
pub fn ignore_peer_error<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if concerns_one_peer(&error) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Whether a failed call only reports an ICMP message about something sent earlier.
pub(super) fn concerns_one_peer(error: &io::Error) -> bool {
    /// `WSAENETRESET`: a datagram's time to live ran out.
    const WINDOWS_EXPIRED: i32 = 10052;
    /// `WSAEMSGSIZE`: a datagram was too long for its path, or for a buffer.
    const WINDOWS_TOO_LONG: i32 = 10040;
    matches!(
        error.kind(),
        ErrorKind::ConnectionReset
            | ErrorKind::ConnectionRefused
            | ErrorKind::ConnectionAborted
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkUnreachable
            | ErrorKind::Interrupted
    ) || cfg!(windows)
        && matches!(
            error.raw_os_error(),
            Some(WINDOWS_EXPIRED | WINDOWS_TOO_LONG)
        )
}
