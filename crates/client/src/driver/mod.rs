//! Runs a [`ClientCore`] on tokio.

mod game_socket;
mod gateway_socket;
mod sockets;

use std::future::{Future, poll_fn};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use tickwire_game::Game;
use tickwire_seal::Entropy;
use tickwire_transport::DatagramSocket;
#[cfg(native_tls)]
use tickwire_transport::TlsClient;
use tickwire_transport::internal::Timer;
use web_time::{Instant, SystemTime};

use self::game_socket::GameSocket;
use self::gateway_socket::GatewaySockets;
pub(crate) use self::sockets::Sockets;
use crate::conditions::Conditioned;
use crate::{Client, ClientBuilder, ClientCore, ClientIo, IoRequest, SetupError};

impl<G: Game> ClientBuilder<G> {
    /// Starts connecting, on a thread of the client's own, and returns at once. The outcome
    /// arrives as an [`Event`](crate::Event).
    ///
    /// In a browser it runs on the page's event loop, over WebTransport or else a WebSocket.
    ///
    /// # Errors
    ///
    /// If the address is not `host:port`, a setting is out of range, or the thread cannot start.
    pub fn connect(self) -> Result<Client<G>, SetupError> {
        let (mut client, driver) = self.connect_with_driver()?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime?;
        let thread = std::thread::Builder::new().name("tickwire-client".to_owned());
        let thread = thread.spawn(move || {
            runtime.block_on(driver);
            // A name lookup cannot be cancelled, and is not worth waiting for.
            runtime.shutdown_background();
        });
        client.thread = Some(thread?);
        Ok(client)
    }

    /// As [`connect`](Self::connect), but gives the network side as a future to spawn on your own
    /// tokio runtime. It ends once the client is dropped and its goodbye is delivered.
    ///
    /// # Errors
    ///
    /// If the address is not `host:port`, or a setting is out of range.
    pub fn connect_with_driver(
        self,
    ) -> Result<(Client<G>, impl Future<Output = ()> + Send + 'static), SetupError> {
        let (mut sockets, mut entropy) = (self.sockets.clone(), Entropy::from_os()?);
        let (conditions, seed) = (self.conditions, entropy.next_u64());
        let (mut client, core) = self.assemble(None, SystemTime::now(), entropy)?;
        if let Some(conditions) = conditions {
            let (link, open) = (Conditioned::new(conditions, seed)?, sockets.open);
            client.conditioned = Some(link.clone());
            sockets.open = Arc::new(move |server| link.wrap(open(server)?));
        }
        #[cfg(all(native_tls, content))]
        client.tls.clone_from(&sockets.tls);
        Ok((client, drive(core, sockets)))
    }

    /// Speaks TLS to the gateway, as a client must beyond loopback. Only [`connect`](Self::connect)
    /// and [`connect_with_driver`](Self::connect_with_driver) use it.
    #[cfg(native_tls)]
    pub fn tls(mut self, tls: TlsClient) -> Self {
        self.sockets.tls = Some(tls);
        self
    }

    /// Carries the game hop on sockets that `open` makes, given the server's address: through a
    /// relay, say. It is called inside the network runtime for each join, and again for the next
    /// address of a server whose name has several, if the first does not answer.
    pub fn datagram_socket(
        mut self,
        open: impl Fn(SocketAddr) -> io::Result<Box<dyn DatagramSocket>> + Send + Sync + 'static,
    ) -> Self {
        self.sockets.open = Arc::new(open);
        self
    }
}

/// The sockets, for one turn.
struct Io<'a, 'c> {
    sockets: &'a Sockets,
    gateway: &'a mut GatewaySockets,
    game: &'a mut GameSocket,
    context: &'a mut Context<'c>,
}

async fn drive<G: Game>(mut core: ClientCore<G>, sockets: Sockets) {
    let (mut gateway, mut game) = (GatewaySockets::default(), GameSocket::default());
    let mut buffer = Vec::new();
    let mut timer = Timer::at(Instant::now());
    poll_fn(|context| {
        core.set_waker(context.waker());
        let mut io = Io {
            sockets: &sockets,
            gateway: &mut gateway,
            game: &mut game,
            context,
        };
        let deadline = core.turn(&mut io, &mut buffer);
        if core.is_finished() {
            return Poll::Ready(());
        }
        if let Some(deadline) = deadline {
            timer.reset(deadline);
            if deadline <= Instant::now() || timer.poll(context).is_ready() {
                context.waker().wake_by_ref();
            }
        }
        Poll::Pending
    })
    .await;
    game.finish().await;
    gateway.finish().await;
}

impl<G: Game> ClientIo<G> for Io<'_, '_> {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn receive(&mut self, core: &mut ClientCore<G>) {
        self.gateway.receive(core, self.context);
        self.game.receive(core, &self.sockets.open, self.context);
    }

    fn send(&mut self, core: &mut ClientCore<G>, datagram: &[u8]) {
        self.game.send(core, datagram, self.context);
    }

    fn carry_out(&mut self, core: &mut ClientCore<G>, request: IoRequest) {
        match request {
            IoRequest::DialGateway(address) => self.gateway.dial(address, self.sockets.clone()),
            IoRequest::SendGateway(bytes) => self.gateway.send(bytes, core),
            IoRequest::CloseGateway => self.gateway.close(),
            IoRequest::DialGame(address) => self.game.dial(address),
            IoRequest::CloseGame => self.game.close(),
        }
    }
}
