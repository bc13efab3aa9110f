//! Starting and stopping a gateway on a TCP port.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;

use tickwire_seal::Entropy;
#[cfg(feature = "tls")]
use tickwire_transport::TlsServer;
use tickwire_transport::internal::Background;
use tickwire_transport::internal::tcp::{self, Acceptor};
use tokio::sync::watch;

use super::service::Service;
use super::socket::Layers;
use super::{GatewayConfig, GatewayCore, GatewayError, GatewayStats};
use crate::Registry;

/// Puts a gateway together.
///
/// ```
/// # use std::sync::Arc;
/// use tickwire_fleet::{GatewayBuilder, MemoryRegistry};
///
/// let registry = Arc::new(MemoryRegistry::new());
/// let gateway = GatewayBuilder::new(registry).bind("127.0.0.1:0")?;
/// println!("logins at {}", gateway.local_addr());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct GatewayBuilder {
    registry: Arc<dyn Registry>,
    config: GatewayConfig,
    layers: Layers,
    #[cfg(feature = "web")]
    origins: Option<Vec<String>>,
}

/// A running gateway.
///
/// Dropping it shuts the gateway down. One that has its own thread waits for that, for 2 s at most.
#[derive(Debug)]
#[must_use = "dropping the gateway shuts it down"]
pub struct Gateway {
    address: SocketAddr,
    stats: watch::Receiver<GatewayStats>,
    stop: watch::Sender<()>,
    /// Dropped after `stop`, which is what ends it.
    thread: Option<Background>,
}

impl GatewayBuilder {
    /// A gateway to the game servers in `registry`, with the default settings.
    pub fn new(registry: Arc<dyn Registry>) -> Self {
        Self {
            registry,
            config: GatewayConfig::default(),
            layers: Layers::default(),
            #[cfg(feature = "web")]
            origins: None,
        }
    }

    /// Replaces the settings.
    pub fn config(mut self, config: GatewayConfig) -> Self {
        self.config = config;
        self
    }

    /// Changes some of the settings.
    pub fn configure(mut self, change: impl FnOnce(&mut GatewayConfig)) -> Self {
        change(&mut self.config);
        self
    }

    /// Speaks TLS, and only TLS, from each connection's first byte.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: TlsServer) -> Self {
        self.layers.tls = Some(tls);
        self
    }

    /// Also takes logins from browsers, as WebSockets on the same port. Of `config` it uses the
    /// origins, and any certificate as [`tls`](Self::tls) does.
    #[cfg(feature = "web")]
    pub fn web(mut self, config: tickwire_transport::WebConfig) -> Self {
        self.layers.tls = config.tls.or(self.layers.tls);
        self.origins = Some(config.origins);
        self
    }

    /// Listens on `address`, and runs the gateway on a thread of its own. Port 0 picks a free one.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the address cannot be bound, or it is not loopback and the
    /// gateway is [not fit for that](GatewayCore::new).
    pub fn bind(mut self, address: impl ToSocketAddrs) -> Result<Gateway, GatewayError> {
        let address = tcp::resolve(address)?;
        // Made first, so that a gateway that is refused never opens its port.
        let core = self.core(address)?;
        let listener = tcp::bind(address)?;
        let (mut gateway, thread) =
            Background::spawn("tickwire-gateway", || self.start(core, listener))?;
        gateway.thread = Some(thread);
        Ok(gateway)
    }

    /// Serves on `listener`, and gives the work as a future to spawn on your own tokio runtime. It
    /// ends once the gateway has shut down. Dropping it closes every connection at once.
    ///
    /// # Errors
    ///
    /// As [`bind`](Self::bind), or if it is called outside a tokio runtime.
    pub fn serve_on(
        mut self,
        listener: TcpListener,
    ) -> Result<(Gateway, impl Future<Output = ()> + Send + 'static), GatewayError> {
        let core = self.core(listener.local_addr()?)?;
        self.start(core, listener)
    }

    fn core(&mut self, address: SocketAddr) -> Result<GatewayCore, GatewayError> {
        #[cfg(feature = "web")]
        if let Some(origins) = &self.origins {
            let origins = tickwire_transport::internal::Origins::new(origins)?;
            self.layers.origins = Some(Arc::new(origins));
        }
        // The core sees plaintext either way. Here it is this driver that ends TLS.
        #[cfg(feature = "tls")]
        if self.layers.tls.is_some() {
            self.config.allow_plaintext = true;
        }
        GatewayCore::new(
            self.config.clone(),
            Arc::clone(&self.registry),
            address.ip(),
            Entropy::from_os()?,
        )
    }

    fn start(
        self,
        core: GatewayCore,
        listener: TcpListener,
    ) -> Result<(Gateway, impl Future<Output = ()> + Send + 'static), GatewayError> {
        let address = listener.local_addr()?;
        let acceptor = Acceptor::new(listener)?;
        let (stop, stopped) = watch::channel(());
        let (publisher, stats) = watch::channel(core.stats());
        let gateway = Gateway {
            address,
            stats,
            stop,
            thread: None,
        };
        let service = Service::new(core, self.layers, publisher);
        Ok((gateway, service.run(acceptor, stopped)))
    }
}

impl Gateway {
    /// The bound address, with the real port if 0 was asked for.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The counts so far, or the last ones if the gateway has stopped.
    pub fn stats(&self) -> GatewayStats {
        self.stats.borrow().clone()
    }

    /// False once the gateway has shut down, or a hook has panicked.
    pub fn is_running(&self) -> bool {
        !self.stop.is_closed()
    }

    /// Starts shutting down, and returns at once. The port closes, requests that are under way get
    /// their answers, and every connection is closed. Nobody's play is affected.
    pub fn shut_down(&self) {
        self.stop.send_replace(());
    }
}
