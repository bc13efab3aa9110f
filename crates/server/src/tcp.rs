//! Listening for TCP connections.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep_until};

/// A listener that outlives its errors.
#[derive(Debug)]
pub(crate) struct Acceptor {
    listener: TcpListener,
    paused_until: Option<Instant>,
}

/// Deep enough for everyone to log in again at once after a restart.
const BACKLOG: i32 = 4096;
/// Out of descriptors, `accept` fails at once, and retrying would spin.
const ERROR_PAUSE: Duration = Duration::from_millis(100);

/// Binds without needing a runtime, and returns the address that was bound.
pub(crate) fn bind(address: SocketAddr) -> io::Result<(std::net::TcpListener, SocketAddr)> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        // Best effort: some systems have no dual stack.
        socket.set_only_v6(false).ok();
    }
    // On Windows this option would let two listeners share the port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    let listener = std::net::TcpListener::from(socket);
    let bound = listener.local_addr()?;
    Ok((listener, bound))
}

impl Acceptor {
    pub(crate) fn new(listener: std::net::TcpListener) -> io::Result<Self> {
        Ok(Self {
            listener: TcpListener::from_std(listener)?,
            paused_until: None,
        })
    }

    /// Cancel-safe.
    pub(crate) async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            if let Some(until) = self.paused_until {
                sleep_until(until).await;
                self.paused_until = None;
            }
            match self.listener.accept().await {
                Ok((stream, peer)) => {
                    // A connection that has already failed says so on its first read.
                    stream.set_nodelay(true).ok();
                    return (stream, peer);
                }
                Err(error) if is_the_peers_fault(&error) => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection; check the limit on open files");
                    self.paused_until = Some(Instant::now() + ERROR_PAUSE);
                }
            }
        }
    }
}

fn is_the_peers_fault(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset
    )
}
