//! The handle of a running game server.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use derive_where::derive_where;
use tickwire_game::{ConfigError, Game, Request};
use tickwire_replica::{PlayerId, Task, World, WorldKey};
use tickwire_seal::Entropy;
use tickwire_transport::DatagramSocket;
use tickwire_transport::internal::Background;
use web_time::{Instant, SystemTime};

use crate::driver::Driver;
use crate::shared::Shared;
use crate::spawner::Spawner;
use crate::{PlayerStats, ServerBuilder, ServerEvent, ServerStats, SetupError, Unsaved};

/// A running game server.
///
/// Dropping it [closes](Self::close) it: clients are told, and it waits until the rules have saved
/// every player. One that has its own thread also waits for the clients to hear, which takes a round
/// trip, or a few seconds if a client is gone.
#[must_use = "dropping the server shuts it down"]
#[derive_where(Debug)]
pub struct Server<G: Game> {
    #[derive_where(skip)]
    shared: Arc<Shared<G>>,
    server_id: String,
    identity_key: [u8; 32],
    address: SocketAddr,
    /// Dropping it waits for the thread.
    thread: Option<Background>,
}

impl<G: Game> ServerBuilder<G> {
    /// Runs the rules' loads, saves and other tasks on a runtime of your own:
    /// `.spawner(move |task| _ = handle.spawn(task))`. By default they share one thread with a tokio
    /// runtime, which the server starts for the first.
    ///
    /// Dropping the server blocks until its saves have finished, so do that where it does not stop
    /// your runtime.
    pub fn spawner(mut self, spawn: impl Fn(Task) + Send + 'static) -> Self {
        self.spawner = Some(Box::new(spawn));
        self
    }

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
            #[cfg(feature = "web")]
            let socket = self.listen(address)?;
            #[cfg(not(feature = "web"))]
            let socket = Box::new(tickwire_transport::UdpSocket::bind_server(address)?);
            let (server, driver) = self.prepare(socket)?;
            let service = async {
                if let Err(error) = driver.run(true).await {
                    tracing::error!(%error, "the game server stopped");
                }
            };
            Ok::<_, SetupError>((server, service))
        })?;
        server.thread = Some(thread);
        Ok(server)
    }

    /// Serves on `socket`, and gives the work as a future to spawn on your own tokio runtime. It
    /// ends once the server has shut down, or with an error if the socket breaks or the shutdown
    /// left players [`Unsaved`].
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
        #[cfg(feature = "web")]
        let socket = self.add_browsers(socket, false)?;
        let (server, driver) = self.prepare(socket)?;
        Ok((server, driver.run(false)))
    }

    fn prepare(
        mut self,
        socket: Box<dyn DatagramSocket>,
    ) -> Result<(Server<G>, Driver<G>), SetupError> {
        let address = socket.local_addr();
        let capacity = self.config.capacity;
        let spawner = (self.spawner.take()).map_or(Spawner::Own(None), Spawner::Given);
        let (now, wall) = (Instant::now(), SystemTime::now());
        let core = self.build(address, now, wall, Entropy::from_os()?)?;
        let (server_id, identity_key) = (core.server_id().to_owned(), core.identity_key());
        let shared = Arc::new(Shared::new(core, spawner, capacity));
        let driver = Driver::new(Arc::clone(&shared), socket);
        let server = Server {
            shared,
            server_id,
            identity_key,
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

    /// Reads or changes [the world that the server started with](crate::ServerCore::world), between
    /// two ticks. The server waits meanwhile, so be brief.
    pub fn with_world<R>(&self, action: impl FnOnce(&mut World<G>) -> R) -> R {
        action(self.shared.lock().core.world_mut())
    }

    /// As [`with_world`](Self::with_world), for any of its worlds. `None` if that one is not running.
    pub fn with_world_at<R>(
        &self,
        key: &WorldKey,
        action: impl FnOnce(&mut World<G>) -> R,
    ) -> Option<R> {
        self.shared.lock().core.find_world_mut(key).map(action)
    }

    /// The worlds that can be joined now. It waits for a tick that is under way.
    pub fn worlds(&self) -> Vec<WorldKey> {
        let state = self.shared.lock();
        state.core.worlds().map(|(key, _)| key.clone()).collect()
    }

    /// Runs one tick of every world, for an engine that owns the loop. See
    /// [`auto_tick`](crate::ServerConfig::auto_tick).
    pub fn tick(&self) {
        self.shared.act(|state| state.tick());
    }

    /// The next request for the coming [`tick`](Self::tick), for an engine that owns both the loop
    /// and the simulation. See [`ServerCore::poll_request`](crate::ServerCore::poll_request).
    pub fn poll_request(&self) -> Option<Request<G>> {
        let state = &mut *self.shared.lock();
        state.read_for_tick();
        state.core.poll_request()
    }

    /// Hands back a request that has been run.
    pub fn answer(&self, request: Request<G>) {
        self.shared.lock().core.answer(request);
    }

    /// The next thing that happened. See [`ServerEvent`].
    pub fn poll_event(&self) -> Option<ServerEvent> {
        self.shared.poll_event()
    }

    /// The id that join tokens for this server have to name.
    pub fn server_id(&self) -> String {
        self.server_id.clone()
    }

    /// The key that the server signs its handshakes with, for a backend to put in its tickets.
    pub fn identity_key(&self) -> [u8; 32] {
        self.identity_key
    }

    /// The server's counters. This never waits for a tick: while the server is at work, they are
    /// those of up to 100 ms before it began.
    pub fn stats(&self) -> ServerStats {
        self.shared.stats()
    }

    /// The measurements of one player's session, if it is connected. It is as recent as
    /// [`stats`](Self::stats), except that at the first call it may be a second old.
    pub fn player_stats(&self, player: PlayerId) -> Option<PlayerStats> {
        self.shared.player_stats(player)
    }

    /// False once the server has stopped: after a shutdown, a broken socket, or a panic in a tick.
    /// By then its saves have ended and its clients have been told, so this can stay true for a
    /// moment after [`close`](Self::close). It never waits for a tick.
    pub fn is_running(&self) -> bool {
        self.shared.is_running()
    }

    /// Says whether gateways may send new players here. Turn it off to let a server empty before it
    /// is shut down: play goes on, and join tokens that are already out stay good.
    pub fn set_assignable(&self, assignable: bool) {
        self.shared
            .act(|state| state.core.set_assignable(assignable));
    }

    /// Starts shutting down: it runs `Rules::leave`, and does not wait for saves or clients.
    pub fn shut_down(&self) {
        self.shared.act(|state| state.core.shut_down());
    }

    /// Shuts down, and blocks until every save has finished, for up to
    /// [`shutdown_timeout`](crate::ServerConfig::shutdown_timeout). It then waits for its
    /// [recorder](ServerBuilder::record), if it has one.
    ///
    /// # Errors
    ///
    /// Names the users whose saves failed or were still under way.
    pub fn close(&self) -> Result<(), Unsaved> {
        self.shared.close()
    }
}

impl<G: Game> Drop for Server<G> {
    fn drop(&mut self) {
        if self.is_running() {
            // Each lost save has been logged.
            self.close().ok();
        }
    }
}
