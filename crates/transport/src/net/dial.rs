//! Reaching a host of which only some addresses may work.
//!
//! Each address gets a head start on the next, and the first to answer wins, as in Happy Eyeballs
//! (RFC 8305).

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use derive_where::derive_where;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::{DatagramSocket, explain, ignore_peer_error};
use crate::Endpoint;

const TCP_HEAD_START: Duration = Duration::from_millis(250);
/// Longer than most round trips, since a server that gets one join twice counts a replay.
const UDP_HEAD_START: Duration = Duration::from_millis(500);
const MAX_ADDRESSES: usize = 16;

/// The families in turn, IPv4 first, each in the resolver's order.
pub(crate) fn in_dialing_order(found: impl IntoIterator<Item = SocketAddr>) -> Vec<SocketAddr> {
    let (mut ranked, mut counts) = (Vec::new(), [0; 2]);
    for address in found {
        if ranked.iter().all(|&(_, _, known)| known != address) {
            let family = usize::from(address.is_ipv6());
            counts[family] += 1;
            ranked.push((counts[family], family, address));
        }
    }
    ranked.sort_unstable();
    let ranked = ranked.into_iter().take(MAX_ADDRESSES);
    ranked.map(|(_, _, address)| address).collect()
}

/// Connects to one of the host's addresses. The first `skip` are tried last.
pub(super) async fn tcp(endpoint: &Endpoint, skip: usize) -> io::Result<TcpStream> {
    let mut addresses = endpoint.resolve().await?;
    let skip = skip % addresses.len();
    addresses.rotate_left(skip);
    race(addresses, TcpStream::connect)
        .await
        .map_err(|error| explain(error, format_args!("connect to {endpoint}")))
}

/// The first attempt to succeed, or else the first error. A failure starts the next one at once.
async fn race<T: Send + 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
    addresses: Vec<SocketAddr>,
    attempt: impl Fn(SocketAddr) -> F,
) -> io::Result<T> {
    let (mut untried, mut attempts) = (addresses.into_iter(), JoinSet::new());
    let mut first_error = None;
    loop {
        if let Some(address) = untried.next() {
            attempts.spawn(attempt(address));
        }
        let Ok(ended) = timeout(TCP_HEAD_START, attempts.join_next()).await else {
            continue;
        };
        match ended.transpose()? {
            Some(Ok(winner)) => return Ok(winner),
            Some(Err(error)) => _ = first_error.get_or_insert(error),
            None => return Err(first_error.unwrap_or(io::ErrorKind::NotFound.into())),
        }
    }
}

type Open = dyn Fn(SocketAddr) -> io::Result<Box<dyn DatagramSocket>> + Send + Sync;

/// Datagrams to and from one host, at whichever of its addresses answers first.
///
/// While none has, a datagram that is sent after the head start also goes to the next address. A
/// link's resends supply those.
#[derive_where(Debug)]
pub struct PeerSocket {
    paths: Vec<(Box<dyn DatagramSocket>, SocketAddr)>,
    untried: VecDeque<SocketAddr>,
    next_try: Instant,
    #[derive_where(skip)]
    open: Arc<Open>,
}

impl PeerSocket {
    /// `open` makes the socket for one address.
    ///
    /// # Errors
    ///
    /// If it fails for all of them.
    pub fn open(addresses: Vec<SocketAddr>, open: Arc<Open>) -> io::Result<Self> {
        let mut socket = Self {
            paths: Vec::new(),
            untried: addresses.into(),
            next_try: Instant::now(),
            open,
        };
        socket.try_next()?;
        Ok(socket)
    }

    /// Sends a datagram, or drops it if there is no room, as the network might have done.
    ///
    /// # Errors
    ///
    /// If a socket is broken.
    pub fn send(&mut self, cx: &mut Context<'_>, datagram: &[u8]) -> io::Result<()> {
        if !self.untried.is_empty() && self.next_try <= Instant::now() {
            // Those that are open may still answer.
            self.try_next().ok();
        }
        for (socket, peer) in &mut self.paths {
            if let Poll::Ready(sent) = socket.poll_send_to(cx, datagram, *peer) {
                ignore_peer_error(sent)?;
            }
        }
        Ok(())
    }

    /// Reads one datagram into `datagram`, and says whether it is the host's.
    pub fn poll_recv(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<bool>> {
        // A dual-stack socket reports an IPv4 peer as a mapped IPv6 address.
        let plain = |address: SocketAddr| (address.ip().to_canonical(), address.port());
        for (index, (socket, peer)) in self.paths.iter_mut().enumerate() {
            let Poll::Ready(from) = socket.poll_recv_from(cx, datagram) else {
                continue;
            };
            let is_the_hosts = ignore_peer_error(from)?.map(plain) == Some(plain(*peer));
            if is_the_hosts {
                self.paths.swap(0, index);
                self.paths.truncate(1);
                self.untried.clear();
            }
            return Poll::Ready(Ok(is_the_hosts));
        }
        Poll::Pending
    }

    /// Is ready once nothing is queued for sending, or can be sent.
    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let flushes = self
            .paths
            .iter_mut()
            .map(|(socket, _)| socket.poll_flush(cx));
        match flushes.filter(Poll::is_pending).count() {
            0 => Poll::Ready(()),
            _ => Poll::Pending,
        }
    }

    fn try_next(&mut self) -> io::Result<()> {
        let mut first_error = None;
        while let Some(peer) = self.untried.pop_front() {
            match (self.open)(peer) {
                Ok(socket) => {
                    self.paths.push((socket, peer));
                    self.next_try = Instant::now() + UDP_HEAD_START;
                    return Ok(());
                }
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error.unwrap_or(io::ErrorKind::NotFound.into()))
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, poll_fn};

    use super::*;
    use crate::UdpSocket;

    #[test]
    fn the_families_take_turns_from_ipv4() {
        let [a, b, c, x, y] = [
            "192.0.2.3:1",
            "192.0.2.1:1",
            "192.0.2.2:1",
            "[::2]:1",
            "[::1]:1",
        ]
        .map(|text| text.parse::<SocketAddr>().unwrap());
        assert_eq!(in_dialing_order([x, y, a, a, b, c]), [a, x, b, y, c]);
    }

    /// Port 1 is silent, 2 refuses, 3 answers at once and 4 after a second.
    async fn winner_of(ports: &[u16]) -> (Result<u16, io::ErrorKind>, Duration) {
        let addresses = ports.iter().map(|&port| ([127, 0, 0, 1], port).into());
        let started = Instant::now();
        let outcome = race(addresses.collect(), |address| async move {
            match address.port() {
                1 => pending().await,
                2 => return Err(io::ErrorKind::ConnectionRefused.into()),
                3 => {}
                _ => tokio::time::sleep(Duration::from_secs(1)).await,
            }
            Ok(address.port())
        });
        (
            outcome.await.map_err(|error| error.kind()),
            started.elapsed(),
        )
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_costs_nothing_and_silence_costs_a_head_start() {
        assert_eq!(winner_of(&[2, 3]).await, (Ok(3), Duration::ZERO));
        assert_eq!(winner_of(&[1, 2, 1, 3]).await, (Ok(3), 2 * TCP_HEAD_START));
        assert_eq!(winner_of(&[4, 1, 2]).await, (Ok(4), Duration::from_secs(1)));
        assert_eq!(
            winner_of(&[2, 2]).await.0,
            Err(io::ErrorKind::ConnectionRefused)
        );
    }

    #[tokio::test]
    async fn datagrams_move_on_from_a_silent_address_and_stay_with_the_one_that_answers() {
        let hosts = [(); 3].map(|()| std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
        let addresses = Vec::from_iter(hosts.iter().map(|host| host.local_addr().unwrap()));
        let unusable = addresses[1];
        let open: Arc<Open> = Arc::new(move |peer| match peer == unusable {
            true => Err(io::ErrorKind::Unsupported.into()),
            false => Ok(Box::new(UdpSocket::for_peer(peer)?)),
        });
        let mut socket = PeerSocket::open(addresses.clone(), open).unwrap();
        socket.next_try = Instant::now();

        let (live, mut datagram) = (&hosts[2], Vec::new());
        live.set_nonblocking(true).unwrap();
        let client = loop {
            poll_fn(|cx| Poll::Ready(socket.send(cx, b"hello")))
                .await
                .unwrap();
            tokio::task::yield_now().await;
            if let Ok((_, client)) = live.recv_from(&mut [0; 8]) {
                break client;
            }
        };
        hosts[0].send_to(b"from another address", client).unwrap();
        assert!(
            !poll_fn(|cx| socket.poll_recv(cx, &mut datagram))
                .await
                .unwrap()
        );
        live.send_to(b"welcome", client).unwrap();
        assert!(
            poll_fn(|cx| socket.poll_recv(cx, &mut datagram))
                .await
                .unwrap()
        );
        assert_eq!(datagram, b"welcome");
        let peers = Vec::from_iter(socket.paths.iter().map(|(_, peer)| *peer));
        assert_eq!(peers, [addresses[2]]);
    }
}
