use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use tickwire_seal::{Entropy, EntropyError};
#[cfg(feature = "tls")]
use tickwire_transport::TlsServer;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::socket::{Event, Security, Socket};
use super::{ConnectionKey, GatewayConfig, GatewayCore, GatewayOutput, GatewayStats};
use crate::Registry;
use crate::background::Background;
use crate::tcp::{self, Acceptor};

/// A gateway on a TCP port. Clients can connect once it is bound, and are served once it is
/// [`run`](Self::run) or [`spawn`](Self::spawn)ed.
///
/// ```
/// # use std::sync::Arc;
/// use tickwire_server::{Gateway, GatewayConfig, MemoryRegistry};
///
/// let registry = Arc::new(MemoryRegistry::new());
/// let gateway = Gateway::bind("127.0.0.1:0".parse()?, GatewayConfig::default(), registry)?.spawn()?;
/// println!("logins at {}", gateway.local_addr());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Gateway {
    listener: TcpListener,
    address: SocketAddr,
    service: Service,
}

/// A gateway on its own thread. Dropping this closes its port and every connection.
#[derive(Debug)]
#[must_use = "dropping the handle stops the gateway"]
pub struct GatewayHandle {
    address: SocketAddr,
    monitor: GatewayMonitor,
    _thread: Background,
}

/// Reads a running gateway's counts from any thread.
#[derive(Debug, Clone)]
pub struct GatewayMonitor(watch::Receiver<GatewayStats>);

/// Why a gateway could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GatewayError {
    /// The address is in use, not local, or not permitted.
    #[error("the gateway cannot listen on {address}: {cause}")]
    Bind {
        /// The address asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// A secret that everyone knows would be reachable from other machines.
    #[error(
        "the gateway will not listen on {address} with a development {which} secret; set your own"
    )]
    DevelopmentSecret {
        /// The address asked for.
        address: SocketAddr,
        /// `login` or `join`.
        which: &'static str,
    },
    /// There is no randomness for token ids.
    #[error(transparent)]
    Entropy(#[from] EntropyError),
    /// The thread or its runtime could not be set up.
    #[error("the gateway cannot start: {0}")]
    Runtime(io::Error),
}

/// Reads waiting for the core. When it is full, sockets wait.
const EVENT_QUEUE: usize = 256;
/// Writes waiting for one client. When it is full, the client is dropped as too slow.
const WRITE_QUEUE: usize = 512;

impl Gateway {
    /// Binds `address`. It needs no runtime.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, or is not loopback while a secret is a development one.
    pub fn bind(
        address: SocketAddr,
        config: GatewayConfig,
        registry: Arc<dyn Registry>,
    ) -> Result<Self, GatewayError> {
        for (which, secrets) in [
            ("login", &config.login_secrets),
            ("join", &config.join_secrets),
        ] {
            if secrets.is_development() && !address.ip().to_canonical().is_loopback() {
                return Err(GatewayError::DevelopmentSecret { address, which });
            }
        }
        let service = Service {
            core: GatewayCore::new(config, registry, Entropy::from_os()?),
            security: Security::Plain,
            writers: BTreeMap::new(),
            stats: watch::Sender::default(),
        };
        let (listener, address) =
            tcp::bind(address).map_err(|cause| GatewayError::Bind { address, cause })?;
        Ok(Self {
            listener,
            address,
            service,
        })
    }

    /// Speaks TLS, and only TLS, from each connection's first byte.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn with_tls(mut self, tls: TlsServer) -> Self {
        self.service.security = Security::Tls(tls);
        self
    }

    /// The bound address, with the real port if 0 was asked for.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// A way to read the counts while the gateway runs.
    pub fn monitor(&self) -> GatewayMonitor {
        GatewayMonitor(self.service.stats.subscribe())
    }

    /// Serves on the caller's tokio runtime. Dropping the future closes every connection.
    ///
    /// # Errors
    ///
    /// Only at the start, if the runtime cannot take the listener.
    pub async fn run(self) -> Result<Infallible, GatewayError> {
        let acceptor = Acceptor::new(self.listener).map_err(GatewayError::Runtime)?;
        Ok(self.service.serve(acceptor).await)
    }

    /// Serves on a new thread.
    ///
    /// # Errors
    ///
    /// If the thread or its runtime cannot be made.
    pub fn spawn(self) -> Result<GatewayHandle, GatewayError> {
        let (address, monitor) = (self.address, self.monitor());
        let start = || Ok(self.service.serve(Acceptor::new(self.listener)?));
        let thread = Background::spawn("tickwire-gateway", start).map_err(GatewayError::Runtime)?;
        Ok(GatewayHandle {
            address,
            monitor,
            _thread: thread,
        })
    }
}

impl GatewayHandle {
    /// The bound address.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The counts so far.
    pub fn stats(&self) -> GatewayStats {
        self.monitor.stats()
    }
}

impl GatewayMonitor {
    /// The counts so far, or the last ones if the gateway has stopped.
    pub fn stats(&self) -> GatewayStats {
        *self.0.borrow()
    }
}

/// Owns the core. Each socket has a task of its own, so that none can hold up another.
#[derive(Debug)]
struct Service {
    core: GatewayCore,
    security: Security,
    writers: BTreeMap<ConnectionKey, mpsc::Sender<Vec<u8>>>,
    stats: watch::Sender<GatewayStats>,
}

impl Service {
    async fn serve(mut self, mut acceptor: Acceptor) -> Infallible {
        let (events, mut inbox) = mpsc::channel(EVENT_QUEUE);
        let mut sockets = JoinSet::new();
        loop {
            let deadline = self.core.poll_timeout();
            let timer = tokio::time::sleep_until(deadline.unwrap_or_else(now).into());
            tokio::select! {
                (stream, peer) = acceptor.accept() => {
                    if let Some(key) = self.core.handle_open(peer.ip(), now()) {
                        let (writer, writes) = mpsc::channel(WRITE_QUEUE);
                        self.writers.insert(key, writer);
                        let socket = Socket { key, events: events.clone(), writes };
                        sockets.spawn(socket.run(stream, self.security.clone()));
                    }
                }
                Some(event) = inbox.recv() => match event {
                    Event::Read(key, bytes) => self.core.handle_bytes(key, &bytes, now(), SystemTime::now()),
                    Event::Closed(key) => self.forget(key),
                },
                () = timer, if deadline.is_some() => self.core.handle_timeout(now(), SystemTime::now()),
                Some(_) = sockets.join_next() => {}
            }
            // Before the writes, so that a client that has its answer finds it counted.
            self.stats.send_replace(self.core.stats());
            self.flush();
        }
    }

    fn flush(&mut self) {
        while let Some(output) = self.core.poll_output() {
            match output {
                GatewayOutput::Send { connection, bytes } => {
                    let writer = self.writers.get(&connection);
                    if writer.is_some_and(|writer| writer.try_send(bytes.to_vec()).is_err()) {
                        tracing::debug!(%connection, "dropping a client that does not read");
                        self.forget(connection);
                    }
                }
                GatewayOutput::Close { connection } => self.forget(connection),
            }
        }
    }

    /// Losing its writer tells a socket's task to finish writing and close.
    fn forget(&mut self, connection: ConnectionKey) {
        self.writers.remove(&connection);
        self.core.handle_closed(connection);
    }
}

fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}
