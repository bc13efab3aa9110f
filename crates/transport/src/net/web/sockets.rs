//! A server's socket, with browsers' connections beside it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rustc_hash::FxHashMap;
use rustls::server::ResolvesServerCert;
use socket2::{Domain, Socket, Type};
use tokio::sync::{mpsc, oneshot};
use web_time::SystemTime;

use super::certificate::SelfSigned;
use super::door::{Door, News, Outlet, Turnstile};
use super::{Origins, WebConfig, websocket, webtransport};
use crate::browser::Hello;
use crate::net::background::Background;
use crate::net::{explain, tcp};
use crate::{Address, Arrival, DatagramSocket, Drops, ListenerConfig, Route, Standing};

/// Datagrams that wait for the server. When it is full, connections wait.
const QUEUE: usize = 8192;
/// What the system is asked to hold for all of WebTransport's connections.
const SOCKET_BUFFER: usize = 4 << 20;
/// How long a stopping server waits for WebTransport's goodbyes to leave.
const GOODBYE: Duration = Duration::from_millis(20);

/// Adds WebTransport and WebSocket peers to those of a socket.
#[derive(Debug)]
pub struct WebSockets {
    socket: Box<dyn DatagramSocket>,
    door: Arc<Door>,
    news: mpsc::Receiver<News>,
    outlets: FxHashMap<u64, Outlet>,
    /// The two sources take turns at being read first, so that neither starves the other.
    socket_goes_first: bool,
    unsent: u64,
    _stop: oneshot::Sender<()>,
    /// Dropped after `_stop`, which is what ends it.
    _thread: Background,
}

impl WebSockets {
    /// Listens on the TCP port with `socket`'s address, and on the UDP port that `config` names, or
    /// else the next.
    pub fn new(
        socket: Box<dyn DatagramSocket>,
        config: &WebConfig,
        origins: Origins,
        limits: &ListenerConfig,
    ) -> io::Result<Self> {
        let address = socket.local_addr();
        let listener = tcp::bind(address).map_err(|error| explain_for("WebSockets", error))?;
        let port = (config.webtransport_port).unwrap_or(address.port().wrapping_add(1));
        let udp = (config.webtransport).then(|| bind_udp((address.ip(), port).into()));
        let udp = udp
            .transpose()
            .map_err(|error| explain_for("WebTransport", error))?;
        let port = udp.as_ref().map(|it| it.local_addr()).transpose()?;

        let (certificate, own): (Arc<dyn ResolvesServerCert>, _) = match &config.tls {
            Some(tls) => (tls.certificate(), None),
            None => {
                let own = Arc::new(SelfSigned::new(SystemTime::now())?);
                (own.clone(), Some(own))
            }
        };
        let hello = move || Hello {
            port: port.map(|address| address.port()),
            hashes: Vec::from_iter(own.iter().flat_map(|it| it.hashes(SystemTime::now()))),
        };

        let (sender, news) = mpsc::channel(QUEUE);
        let door = Arc::new(Door::new(limits.clone(), origins, sender));
        let (stop, stopped) = oneshot::channel();
        let ((), thread) = Background::spawn("tickwire-web", || {
            let (acceptor, tls) = (tcp::Acceptor::new(listener)?, config.tls.clone());
            let sockets = websocket::serve(acceptor, Turnstile::new(&door), tls, hello);
            let endpoint = udp.map(|udp| webtransport::listen(udp, certificate, limits));
            let (endpoint, turnstile) = (endpoint.transpose()?, Turnstile::new(&door));
            io::Result::Ok(((), async move {
                tokio::spawn(sockets);
                let Some(endpoint) = endpoint else {
                    return drop(stopped.await);
                };
                tokio::select! {
                    () = webtransport::serve(&endpoint, turnstile) => {}
                    _ = stopped => endpoint.close(0u8.into(), &[]),
                }
                tokio::time::timeout(GOODBYE, endpoint.wait_idle())
                    .await
                    .ok();
            }))
        })?;
        Ok(Self {
            socket,
            door,
            news,
            outlets: FxHashMap::default(),
            socket_goes_first: false,
            unsent: 0,
            _stop: stop,
            _thread: thread,
        })
    }

    fn poll_news(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<Arrival>> {
        while let Poll::Ready(Some(news)) = self.news.poll_recv(cx) {
            datagram.clear();
            let (peer, at) = match news {
                News::Opened(id, outlet) => {
                    self.outlets.insert(id, outlet);
                    continue;
                }
                // Its link has ended, and it gets no other.
                News::Datagram(peer, ..) if !self.outlets.contains_key(&peer.id) => continue,
                News::Datagram(peer, at, bytes) => {
                    datagram.extend_from_slice(&bytes);
                    (peer, Some(at))
                }
                News::Closed(peer) => {
                    self.outlets.remove(&peer.id);
                    (peer, None)
                }
            };
            let route = peer.into();
            return Poll::Ready(Ok(Arrival { route, at }));
        }
        Poll::Pending
    }
}

impl DatagramSocket for WebSockets {
    fn poll_recv_from(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<SocketAddr>> {
        self.socket.poll_recv_from(cx, datagram)
    }

    fn poll_send_to(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        to: SocketAddr,
    ) -> Poll<io::Result<()>> {
        self.socket.poll_send_to(cx, datagram, to)
    }

    fn poll_recv(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<Arrival>> {
        self.socket_goes_first ^= true;
        for is_socket in [self.socket_goes_first, !self.socket_goes_first] {
            let arrival = match is_socket {
                true => self.socket.poll_recv(cx, datagram),
                false => self.poll_news(cx, datagram),
            };
            if arrival.is_ready() {
                return arrival;
            }
        }
        Poll::Pending
    }

    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        route: Route,
    ) -> Poll<io::Result<()>> {
        if !is_browser(route.peer) {
            return self.socket.poll_send(cx, datagram, route);
        }
        let outlet = self.outlets.get(&route.peer.id);
        self.unsent += u64::from(!outlet.is_some_and(|it| it.sink.send(datagram)));
        Poll::Ready(Ok(()))
    }

    fn note_standing(&mut self, peer: Address, standing: Standing) {
        match standing {
            _ if !is_browser(peer) => self.socket.note_standing(peer, standing),
            Standing::Authenticated => {
                if let Some(outlet) = self.outlets.get(&peer.id) {
                    outlet.trust.send_replace(());
                }
            }
            Standing::Ended => _ = self.outlets.remove(&peer.id),
        }
    }

    fn refusals(&self) -> Drops {
        self.door.refusals()
    }

    fn timed_room(&self) -> usize {
        self.socket.timed_room().min(QUEUE)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.poll_flush(cx)
    }

    fn peer_errors(&self) -> u64 {
        self.socket.peer_errors() + self.unsent
    }

    fn local_addr(&self) -> SocketAddr {
        self.socket.local_addr()
    }
}

fn is_browser(peer: Address) -> bool {
    use crate::Transport::{WebSocket, WebTransport};
    matches!(peer.transport(), WebSocket | WebTransport)
}

fn bind_udp(address: SocketAddr) -> io::Result<std::net::UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    // Both are best effort.
    socket.set_recv_buffer_size(SOCKET_BUFFER).ok();
    if address.is_ipv6() {
        socket.set_only_v6(false).ok();
    }
    let bound = socket.bind(&address.into());
    bound.map_err(|error| explain(error, format_args!("listen on {address}")))?;
    Ok(socket.into())
}

fn explain_for(transport: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("for browsers' {transport}, {error}"))
}
