//! Listening for TCP connections.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep_until};

/// A listener that outlives its errors, and leaves the rest of the process some descriptors.
#[derive(Debug)]
pub struct Acceptor {
    listener: TcpListener,
    may_use_reserve: bool,
    /// The head of the queue, which was given one of the reserved descriptors.
    waiting: Option<(std::net::TcpStream, SocketAddr)>,
    paused_until: Option<Instant>,
    last_warning: Option<Instant>,
}

/// Deep enough for everyone to log in again at once after a restart.
const BACKLOG: i32 = 4096;
/// Out of descriptors, `accept` fails at once, and retrying would spin.
const ERROR_PAUSE: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The first address that `address` names.
pub fn resolve(address: impl ToSocketAddrs) -> io::Result<SocketAddr> {
    let first = address.to_socket_addrs()?.next();
    first.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "the address names no host"))
}

/// Binds without needing a runtime. An error names the address.
pub fn bind(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let listen = || -> io::Result<Socket> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            // Best effort: some systems have no dual stack.
            socket.set_only_v6(false).ok();
        }
        // On Windows this option would let two listeners share the port.
        socket.set_reuse_address(cfg!(unix))?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        Ok(socket)
    };
    listen()
        .map(Into::into)
        .map_err(|error| super::explain(error, format_args!("listen on {address}")))
}

impl Acceptor {
    /// Takes over `listener`. It must be called inside a tokio runtime.
    pub fn new(listener: std::net::TcpListener) -> io::Result<Self> {
        tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            listener: TcpListener::from_std(listener)?,
            may_use_reserve: false,
            waiting: None,
            paused_until: None,
            last_warning: None,
        })
    }

    /// Goes on accepting when other listeners have stopped, as a port for health checks must.
    #[must_use]
    pub fn using_reserve(mut self) -> Self {
        self.may_use_reserve = true;
        self
    }

    /// Gives `None` if the process is short of descriptors or memory, after which the next call
    /// starts with a pause. Cancel-safe.
    pub async fn accept(&mut self) -> Option<(TcpStream, SocketAddr)> {
        if let Some(until) = self.paused_until {
            sleep_until(until).await;
            self.paused_until = None;
        }
        loop {
            match self.next().await {
                Ok((stream, peer)) => {
                    // A connection that has already failed says so on its first read.
                    stream.set_nodelay(true).ok();
                    return Some((stream, peer));
                }
                Err(error) if is_the_peers_fault(&error) => {}
                Err(error) => {
                    self.pause(&error);
                    return None;
                }
            }
        }
    }

    /// Cuts the pause short, since a descriptor has been freed.
    pub fn resume(&mut self) {
        self.paused_until = None;
    }

    async fn next(&mut self) -> io::Result<(TcpStream, SocketAddr)> {
        let (stream, peer) = match self.waiting.take() {
            // A copy gets the lowest free descriptor.
            Some((stream, peer)) => (stream.try_clone().unwrap_or(stream), peer),
            None => match self.listener.accept().await? {
                (stream, peer) if self.may_use_reserve || !is_reserved(&stream) => {
                    return Ok((stream, peer));
                }
                (stream, peer) => (stream.into_std()?, peer),
            },
        };
        if is_reserved(&stream) {
            self.waiting = Some((stream, peer));
            return Err(io::Error::other("only the reserved descriptors are left"));
        }
        Ok((TcpStream::from_std(stream)?, peer))
    }

    fn pause(&mut self, error: &io::Error) {
        let now = Instant::now();
        self.paused_until = Some(now + ERROR_PAUSE);
        if self
            .last_warning
            .is_none_or(|last| now - last >= WARNING_INTERVAL)
        {
            self.last_warning = Some(now);
            tracing::warn!(%error, "cannot accept a connection; check the limit on open files");
        }
    }
}

/// Whether a socket has one of the last descriptors, which are kept for health checks, Redis and
/// files. The system always gives out the lowest free one, so all those below it are in use.
#[cfg(unix)]
fn is_reserved(socket: &impl std::os::fd::AsRawFd) -> bool {
    const RESERVE: u64 = 64;
    let limit = rlimit::Resource::NOFILE.get_soft().unwrap_or(u64::MAX);
    socket.as_raw_fd() as u64 >= limit - RESERVE.min(limit / 4)
}

/// Windows has no such limit on sockets.
#[cfg(not(unix))]
fn is_reserved<T>(_: &T) -> bool {
    false
}

fn is_the_peers_fault(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset
    )
}
