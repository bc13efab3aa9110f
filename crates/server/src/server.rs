//! The handle of a running game server.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use derive_where::derive_where;
use tickwire_game::{ConfigError, Game};
use tickwire_replica::{PlayerId, World};
use tickwire_seal::Entropy;
use tickwire_transport::internal::Background;
use tickwire_transport::{DatagramSocket, UdpSocket};
use web_time::{Instant, SystemTime};

use crate::driver::{Driver, Shared};
use crate::{PlayerStats, ServerBuilder, ServerCore, ServerEvent, ServerStats, SetupError};

/// A running game server.
///
/// Dropping it shuts the server down: clients are told, and the rules save every player. One that
/// has its own thread waits for that, which takes a round trip, or a few seconds if a client is
/// gone.
#[must_use = "dropping the server shuts it down"]
#[derive_where(Debug)]
pub struct Server<G: Game> {
    #[derive_where(skip)]
    shared: Shared<G>,
    address: SocketAddr,
    /// Dropping it waits for the thread.
    thread: Option<Background>,
}

impl<G: Game> ServerBuilder<G> {
    /// Listens on `address`, and runs the server on a thread of its own. Port 0 picks a free one.
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build), or if the address cannot be bound.
    pub fn bind(self, address: impl ToSocketAddrs) -> Result<Server<G>, SetupError> {
        let address = address.to_socket_addrs()?.next();
        let address = address.ok_or(ConfigError::new("address", "one that names a host"))?;
        // The core would refuse too, but only once the port had been opened.
        self.check_exposure(address)?;
        let (mut server, thread) = Background::spawn("tickwire-server", || {
            let (server, driver) = self.prepare(Box::new(UdpSocket::bind_server(address)?))?;
            let service = async {
                if let Err(error) = driver.run(true).await {
                    tracing::error!(%error, "the game server's socket failed");
                }
            };
            Ok::<_, SetupError>((server, service))
        })?;
        server.thread = Some(thread);
        Ok(server)
    }

    /// Serves on `socket`, and gives the work as a future to spawn on your own tokio runtime. It
    /// ends once the server has shut down, or with an error if the socket breaks.
    ///
    /// # Errors
    ///
    /// As [`bind`](Self::bind).
    pub fn serve_on(
        self,
        socket: Box<dyn DatagramSocket>,
    ) -> Result<
        (
            Server<G>,
            impl Future<Output = io::Result<()>> + Send + 'static,
        ),
        SetupError,
    > {
        let (server, driver) = self.prepare(socket)?;
        Ok((server, driver.run(false)))
    }

    fn prepare(
        self,
        socket: Box<dyn DatagramSocket>,
    ) -> Result<(Server<G>, Driver<G>), SetupError> {
        let address = socket.local_addr();
        let core = self.build(
            address,
            Instant::now(),
            SystemTime::now(),
            Entropy::from_os()?,
        )?;
        let (driver, shared) = Driver::new(core, socket);
        let server = Server {
            shared,
            address,
            thread: None,
        };
        Ok((server, driver))
    }
}

impl<G: Game> Server<G> {
    /// The bound address, with the real port if 0 was asked for.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Reads or changes the world between two ticks. The server waits meanwhile, so be brief.
    pub fn with_world<R>(&self, action: impl FnOnce(&mut World<G>) -> R) -> R {
        action(self.shared.lock().core.world_mut())
    }

    /// Runs one tick, for an engine that owns the loop. See
    /// [`auto_tick`](crate::ServerConfig::auto_tick).
    pub fn tick(&self) {
        self.shared.tick();
    }

    /// The next session that began or ended. See [`ServerEvent`].
    pub fn poll_event(&self) -> Option<ServerEvent> {
        self.shared.lock().core.poll_event()
    }

    /// The id that join tokens for this server have to name.
    pub fn server_id(&self) -> String {
        self.shared.lock().core.server_id().to_owned()
    }

    /// The key that the server signs its handshakes with, for a backend to put in its tickets.
    pub fn identity_key(&self) -> [u8; 32] {
        self.shared.lock().core.identity_key()
    }

    /// The server's counters.
    pub fn stats(&self) -> ServerStats {
        let state = self.shared.lock();
        ServerStats {
            socket_errors: state.socket_errors,
            ..state.core.stats()
        }
    }

    /// The measurements of one player's session, if it is connected.
    pub fn player_stats(&self, player: PlayerId) -> Option<PlayerStats> {
        self.shared.lock().core.player_stats(player)
    }

    /// False once the server has shut down, its socket has broken, or its rules have panicked.
    pub fn is_running(&self) -> bool {
        self.shared.lock().running
    }

    /// Says whether gateways may send new players here. Turn it off to let a server empty before it
    /// is shut down: play goes on, and join tokens that are already out stay good.
    pub fn set_assignable(&self, assignable: bool) {
        self.shared.act(|core| core.set_assignable(assignable));
    }

    /// Starts shutting down, and returns at once.
    pub fn shut_down(&self) {
        self.shared.act(ServerCore::shut_down);
    }
}

impl<G: Game> Drop for Server<G> {
    fn drop(&mut self) {
        // Rules that have panicked are not called again.
        if self.is_running() {
            self.shut_down();
        }
    }
}
