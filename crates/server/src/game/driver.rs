//! Runs a [`ServerCore`] on tokio.

use std::future::{Future, poll_fn};
use std::net::{SocketAddr, ToSocketAddrs};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, io};

use tickwire_game::Game;
use tickwire_replica::{PlayerId, World};
use tickwire_seal::Entropy;
use tickwire_transport::{DatagramSocket, UdpSocket};
use tokio::time::Sleep;

use super::{
    Admission, PlayerStats, ServerBuilder, ServerCore, ServerEvent, ServerStats, SetupError,
};

/// Datagrams read before the tick and the sends get their turn.
const READ_BATCH: usize = 512;

/// A running game server.
///
/// Dropping it shuts the server down: clients are told, and the rules save every player. One that
/// has its own thread waits for that, which takes a round trip, or a few seconds if a client is
/// gone.
#[must_use = "dropping the server shuts it down"]
pub struct Server<G: Game> {
    shared: Shared<G>,
    address: SocketAddr,
    thread: Option<JoinHandle<()>>,
}

impl<G: Game> ServerBuilder<G> {
    /// Listens on `address`, and runs the server on a thread of its own. Port 0 picks a free one.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the address cannot be bound, or it is not loopback while
    /// [`admission`](crate::ServerConfig::admission) is meant for development.
    pub fn bind(self, address: impl ToSocketAddrs) -> Result<Server<G>, SetupError> {
        let address = address.to_socket_addrs()?.next();
        let address = address.ok_or(SetupError::Setting("the address names no host"))?;
        self.check_exposure(address)?;
        let (started, start) = std::sync::mpsc::sync_channel(1);
        let run = move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            let running = runtime.map_err(SetupError::Io).and_then(|runtime| {
                let socket = runtime.block_on(async { UdpSocket::bind(address) })?;
                Ok((runtime, self.serve_on(Box::new(socket))?))
            });
            match running {
                Ok((runtime, (server, driver))) => {
                    drop(started.send(Ok(server)));
                    if let Err(error) = runtime.block_on(driver) {
                        tracing::error!(%error, "the game server's socket failed");
                    }
                }
                Err(error) => drop(started.send(Err(error))),
            }
        };
        let thread = std::thread::Builder::new()
            .name("tickwire-server".to_owned())
            .spawn(run)?;
        let mut server = start.recv().map_err(io::Error::other)??;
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
        let address = socket.local_addr();
        self.check_exposure(address)?;
        let core = self.build(
            address,
            Instant::now(),
            SystemTime::now(),
            Entropy::from_os()?,
        )?;
        let state = Arc::new(Mutex::new(State {
            core,
            waker: None,
            running: true,
        }));
        let driver = Driver {
            shared: Shared(Arc::clone(&state)),
            socket,
            datagram: Vec::new(),
            blocked: None,
        };
        let server = Server {
            shared: Shared(state),
            address,
            thread: None,
        };
        Ok((server, driver.run()))
    }

    fn check_exposure(&self, address: SocketAddr) -> Result<(), SetupError> {
        let for_development = match &self.config.admission {
            Admission::LoopbackOnly => true,
            Admission::Open => false,
            Admission::Tokens(secrets) => secrets.is_development(),
        };
        if for_development && !address.ip().to_canonical().is_loopback() {
            return Err(SetupError::Unprotected(address));
        }
        Ok(())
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
        self.shared.act(|core| core.tick(Instant::now()));
    }

    /// The next session that began or ended. The newest 4096 are kept.
    pub fn poll_event(&self) -> Option<ServerEvent> {
        self.shared.lock().core.poll_event()
    }

    /// The key that the server signs its handshakes with, for a backend to put in its tickets.
    pub fn identity_key(&self) -> [u8; 32] {
        self.shared.lock().core.identity_key()
    }

    /// The server's counters.
    pub fn stats(&self) -> ServerStats {
        self.shared.lock().core.stats()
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
        if self
            .thread
            .take()
            .is_some_and(|thread| thread.join().is_err())
        {
            tracing::error!("the game server's thread panicked");
        }
    }
}

impl<G: Game> fmt::Debug for Server<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}

struct Shared<G: Game>(Arc<Mutex<State<G>>>);

struct State<G: Game> {
    core: ServerCore<G>,
    waker: Option<Waker>,
    running: bool,
}

impl<G: Game> Shared<G> {
    fn lock(&self) -> MutexGuard<'_, State<G>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn act(&self, action: impl FnOnce(&mut ServerCore<G>)) {
        let mut state = self.lock();
        action(&mut state.core);
        if let Some(waker) = &state.waker {
            waker.wake_by_ref();
        }
    }
}

struct Driver<G: Game> {
    shared: Shared<G>,
    socket: Box<dyn DatagramSocket>,
    datagram: Vec<u8>,
    /// The datagram that the socket last had no room for.
    blocked: Option<(SocketAddr, Vec<u8>)>,
}

impl<G: Game> Driver<G> {
    async fn run(mut self) -> io::Result<()> {
        let mut timer = pin!(tokio::time::sleep_until(Instant::now().into()));
        let outcome = poll_fn(|context| self.poll(timer.as_mut(), context)).await;
        if outcome.is_err() {
            self.shared.act(ServerCore::shut_down);
            return outcome;
        }
        self.socket.flush().await
    }

    fn poll(
        &mut self,
        mut timer: Pin<&mut Sleep>,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        let mut state = self.shared.lock();
        state.waker = Some(context.waker().clone());
        let core = &mut state.core;
        core.set_wall_clock(Instant::now(), SystemTime::now());

        let mut read = 0;
        while read < READ_BATCH
            && let Poll::Ready(from) = self.socket.poll_recv_from(context, &mut self.datagram)?
        {
            core.handle_datagram(Instant::now(), from, &mut self.datagram);
            read += 1;
        }
        core.handle_timeout(Instant::now());

        if let Some((to, datagram)) = &self.blocked
            && self.socket.poll_send_to(context, datagram, *to)?.is_ready()
        {
            self.blocked = None;
        }
        while self.blocked.is_none()
            && let Some(to) = core.poll_transmit(Instant::now(), &mut self.datagram)
        {
            if self
                .socket
                .poll_send_to(context, &self.datagram, to)?
                .is_pending()
            {
                self.blocked = Some((to, std::mem::take(&mut self.datagram)));
            }
        }
        if core.is_drained() {
            return Poll::Ready(Ok(()));
        }

        // With datagrams waiting the core is always due, and would spin until the socket has room.
        let earliest = Instant::now() + Duration::from_millis(self.blocked.is_some().into());
        timer
            .as_mut()
            .reset(core.poll_timeout().max(earliest).into());
        if timer.poll(context).is_ready() || read == READ_BATCH {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

impl<G: Game> Drop for Driver<G> {
    fn drop(&mut self) {
        self.shared.lock().running = false;
    }
}
