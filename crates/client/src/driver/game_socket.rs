//! The driver's datagram socket.

use std::future::{Future, poll_fn};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tickwire_game::Game;
use tickwire_transport::internal::ignore_peer_error;
use tickwire_transport::{DatagramSocket, Endpoint};
use web_time::Instant;

use super::sockets::OpenSocket;
use crate::ClientCore;

/// Datagrams read before timers and sends get their turn.
const READ_BATCH: usize = 64;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct GameSocket {
    state: State,
    /// The socket before this one, while it still has datagrams queued.
    draining: Option<Box<dyn DatagramSocket>>,
    datagram: Vec<u8>,
}

#[derive(Default)]
enum State {
    #[default]
    Closed,
    Resolving(Pin<Box<dyn Future<Output = io::Result<SocketAddr>> + Send>>),
    Open(Box<dyn DatagramSocket>, SocketAddr),
}

impl GameSocket {
    pub(super) fn dial(&mut self, address: Endpoint) {
        self.close();
        self.state = State::Resolving(Box::pin(async move { address.resolve().await }));
    }

    pub(super) fn close(&mut self) {
        if let State::Open(socket, _) = std::mem::take(&mut self.state) {
            self.draining = Some(socket);
        }
    }

    pub(super) fn receive<G: Game>(
        &mut self,
        core: &mut ClientCore<G>,
        open: &OpenSocket,
        context: &mut Context<'_>,
    ) {
        self.draining
            .take_if(|socket| socket.poll_flush(context).is_ready());
        if let Err(error) = self.try_receive(core, open, context) {
            self.fail(core, &error);
        }
    }

    /// A datagram that the socket has no room for is dropped, as the network might have done.
    pub(super) fn send<G: Game>(
        &mut self,
        core: &mut ClientCore<G>,
        datagram: &[u8],
        context: &mut Context<'_>,
    ) {
        if let State::Open(socket, server) = &mut self.state {
            let sent = socket.poll_send_to(context, datagram, *server);
            if let Poll::Ready(Err(error)) = sent.map(ignore_peer_error) {
                self.fail(core, &error);
            }
        }
    }

    pub(super) async fn finish(mut self) {
        self.close();
        if let Some(mut socket) = self.draining {
            let flushed = poll_fn(|context| socket.poll_flush(context));
            tokio::time::timeout(FLUSH_TIMEOUT, flushed).await.ok();
        }
    }

    fn try_receive<G: Game>(
        &mut self,
        core: &mut ClientCore<G>,
        open: &OpenSocket,
        context: &mut Context<'_>,
    ) -> io::Result<()> {
        if let State::Resolving(lookup) = &mut self.state
            && let Poll::Ready(server) = lookup.as_mut().poll(context)?
        {
            self.state = State::Open(open(server)?, server);
            core.handle_game_opened(Instant::now());
        }
        let State::Open(socket, server) = &mut self.state else {
            return Ok(());
        };
        for _ in 0..READ_BATCH {
            let Poll::Ready(from) = socket.poll_recv_from(context, &mut self.datagram) else {
                return Ok(());
            };
            // A dual-stack socket reports an IPv4 peer as a mapped IPv6 address.
            if let Some(from) = ignore_peer_error(from)?
                && (from.ip().to_canonical(), from.port())
                    == (server.ip().to_canonical(), server.port())
            {
                core.handle_datagram(Instant::now(), &mut self.datagram);
            }
        }
        context.waker().wake_by_ref();
        Ok(())
    }

    fn fail<G: Game>(&mut self, core: &mut ClientCore<G>, error: &io::Error) {
        self.state = State::Closed;
        core.handle_game_failed(Instant::now(), error);
    }
}
