//! The driver's datagram socket.

use std::future::{Future, poll_fn};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tickwire_game::Game;
use tickwire_transport::internal::PeerSocket;
use tickwire_transport::{Carrier, Endpoint};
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
    draining: Option<PeerSocket>,
    datagram: Vec<u8>,
}

#[derive(Default)]
enum State {
    #[default]
    Closed,
    Resolving(Pin<Box<dyn Future<Output = io::Result<Vec<SocketAddr>>> + Send>>),
    Open(PeerSocket),
}

impl GameSocket {
    pub(super) fn dial(&mut self, address: Endpoint) {
        self.close();
        self.state = State::Resolving(Box::pin(async move { address.resolve().await }));
    }

    pub(super) fn close(&mut self) {
        if let State::Open(socket) = std::mem::take(&mut self.state) {
            self.draining = Some(socket);
        }
    }

    pub(super) fn receive<G: Game>(
        &mut self,
        core: &mut ClientCore<G>,
        open: &Arc<OpenSocket>,
        context: &mut Context<'_>,
    ) {
        self.draining
            .take_if(|socket| socket.poll_flush(context).is_ready());
        if let Err(error) = self.try_receive(core, open, context) {
            self.fail(core, &error);
        }
    }

    pub(super) fn send<G: Game>(
        &mut self,
        core: &mut ClientCore<G>,
        datagram: &[u8],
        context: &mut Context<'_>,
    ) {
        if let State::Open(socket) = &mut self.state
            && let Err(error) = socket.send(context, datagram)
        {
            self.fail(core, &error);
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
        open: &Arc<OpenSocket>,
        context: &mut Context<'_>,
    ) -> io::Result<()> {
        if let State::Resolving(lookup) = &mut self.state
            && let Poll::Ready(addresses) = lookup.as_mut().poll(context)?
        {
            self.state = State::Open(PeerSocket::open(addresses, Arc::clone(open))?);
            core.handle_game_opened(Instant::now(), Carrier::UDP);
        }
        let State::Open(socket) = &mut self.state else {
            return Ok(());
        };
        for _ in 0..READ_BATCH {
            match socket.poll_recv(context, &mut self.datagram)? {
                Poll::Ready(true) => core.handle_datagram(Instant::now(), &mut self.datagram),
                Poll::Ready(false) => {}
                Poll::Pending => return Ok(()),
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
