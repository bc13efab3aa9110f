//! The game hop: WebTransport if it works, and otherwise the WebSocket that told where to try it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tickwire_game::Game;
use tickwire_transport::internal::{ECHO, Hello, LastWords};
use tickwire_transport::{Carrier, Conditioner, Endpoint, Transport};
use web_time::Instant;

use super::websocket::WebSocket;
use super::webtransport::WebTransport;
use super::{describe, sleep, uses_tls};
use crate::ClientCore;
use crate::conditions::Conditioned;

/// The least and the most time that WebTransport gets. Between them it is three times what the
/// WebSocket took, since it needs up to twice as many round trips.
const PATIENCE: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(4)];
/// How long joins go straight to the WebSocket after WebTransport has failed.
const FALLBACK_SPAN: Duration = Duration::from_secs(300);

type Failure = Rc<RefCell<Option<(String, Instant)>>>;

pub(super) struct GameSocket {
    state: State,
    /// The host at which WebTransport last failed, and when.
    failed: Failure,
    conditioned: Option<Conditioned>,
    last_words: Option<LastWords>,
}

enum State {
    Closed,
    Opening(Pin<Box<dyn Future<Output = Result<Channel, String>>>>),
    /// With the simulated network's way out and way in, if there is one.
    Open(Channel, Option<Box<[Conditioner; 2]>>),
}

enum Channel {
    WebSocket(WebSocket),
    WebTransport(WebTransport),
}

impl GameSocket {
    pub(super) fn new(conditioned: Option<Conditioned>) -> Self {
        Self {
            state: State::Closed,
            failed: Failure::default(),
            conditioned,
            last_words: None,
        }
    }

    pub(super) fn dial(&mut self, address: Endpoint) {
        self.state = State::Opening(Box::pin(open(address, Rc::clone(&self.failed))));
    }

    pub(super) fn close(&mut self) {
        self.state = State::Closed;
    }

    /// Keeps what is sent from now on, for [`finish`](Self::finish) to send as the page goes.
    pub(super) fn begin_last_words(&mut self) {
        if let State::Open(channel, paths) = &mut self.state {
            *paths = None;
            self.last_words = matches!(channel, Channel::WebTransport(_)).then(LastWords::default);
        }
    }

    pub(super) fn finish(&mut self) {
        if let (Some(words), State::Open(Channel::WebTransport(session), _)) =
            (self.last_words.take(), &self.state)
        {
            session.close(&words);
        }
    }

    pub(super) fn send(&mut self, datagram: &[u8]) {
        if let Some(words) = &mut self.last_words {
            words.push(datagram);
        }
        match &mut self.state {
            State::Open(_, Some(paths)) => paths[0].push(Instant::now(), (), datagram),
            State::Open(channel, None) => channel.send(datagram),
            State::Closed | State::Opening(..) => {}
        }
    }

    /// When the simulated network next lets a datagram through.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let State::Open(_, Some(paths)) = &self.state else {
            return None;
        };
        paths.iter().filter_map(Conditioner::poll_timeout).min()
    }

    pub(super) fn receive<G: Game>(&mut self, core: &mut ClientCore<G>, context: &mut Context<'_>) {
        if let Poll::Ready(Err(cause)) = self.poll(core, context) {
            self.close();
            core.handle_game_failed(Instant::now(), &cause);
        }
    }

    fn poll<G: Game>(
        &mut self,
        core: &mut ClientCore<G>,
        context: &mut Context<'_>,
    ) -> Poll<Result<(), String>> {
        if let State::Opening(opening) = &mut self.state {
            let channel = ready!(opening.as_mut().poll(context))?;
            core.handle_game_opened(Instant::now(), channel.carrier());
            let paths = self.conditioned.as_ref().and_then(Conditioned::paths);
            self.state = State::Open(channel, paths.map(Box::new));
        }
        let State::Open(channel, paths) = &mut self.state else {
            return Poll::Pending;
        };
        if let Some((paths, conditioned)) = paths.as_mut().zip(self.conditioned.as_ref()) {
            conditioned.update(paths);
            let (now, mut datagram) = (Instant::now(), Vec::new());
            while paths[0].poll(now, &mut datagram).is_some() {
                channel.send(&datagram);
            }
            while paths[1].poll(now, &mut datagram).is_some() {
                core.handle_datagram(now, &mut datagram);
            }
        }
        loop {
            match (ready!(channel.poll_recv(context))?, paths.as_mut()) {
                (datagram, _) if datagram == ECHO => {}
                (datagram, Some(paths)) => paths[1].push(Instant::now(), (), &datagram),
                (mut datagram, None) => core.handle_datagram(Instant::now(), &mut datagram),
            }
        }
    }
}

async fn open(address: Endpoint, failed: Failure) -> Result<Channel, String> {
    let started = Instant::now();
    // The link encrypts for itself, so this needs TLS only where the page does.
    let socket = WebSocket::open(&address, uses_tls(&address, true))?;
    let hello = poll_fn(|context| socket.poll_recv(context)).await?;
    let hello = Hello::decode(&hello).ok_or("it is not a game server of this version")?;
    let host = address.host().to_owned();
    let is_recent = |(at, when): &(String, Instant)| *at == host && when.elapsed() < FALLBACK_SPAN;
    let Some(port) = (hello.port).filter(|_| !failed.borrow().as_ref().is_some_and(is_recent))
    else {
        return Ok(Channel::WebSocket(socket));
    };
    let patience = (started.elapsed() * 3).clamp(PATIENCE[0], PATIENCE[1]);
    let outcome = try_webtransport(address.with_port(port), hello.hashes, patience);
    Ok(match outcome.await {
        Ok(session) => Channel::WebTransport(session),
        Err(cause) => {
            tracing::info!(cause, "WebTransport failed; falling back to a WebSocket");
            failed.replace(Some((host, Instant::now())));
            Channel::WebSocket(socket)
        }
    })
}

async fn try_webtransport(
    address: Endpoint,
    hashes: Vec<[u8; 32]>,
    patience: Duration,
) -> Result<WebTransport, String> {
    // Chromium takes `localhost` for `::1` alone here. A hash holds for any name.
    let is_localhost = address.is_loopback() && address.literal().is_none() && !hashes.is_empty();
    let ipv4 = is_localhost.then(|| SocketAddr::from((Ipv4Addr::LOCALHOST, address.port())).into());
    let open = |address| Box::pin(WebTransport::open(address, hashes.clone()));
    let mut attempts = Vec::from_iter(ipv4.into_iter().chain([address]).map(open));
    let mut time_out = pin!(sleep_while_running(patience));
    poll_fn(|context| {
        for nth in (0..attempts.len()).rev() {
            match attempts[nth].as_mut().poll(context) {
                Poll::Ready(Err(_)) if attempts.len() > 1 => drop(attempts.remove(nth)),
                Poll::Ready(outcome) => return Poll::Ready(outcome.map_err(|it| describe(&it))),
                Poll::Pending => {}
            }
        }
        (time_out.as_mut().poll(context)).map(|()| Err("no answer".to_owned()))
    })
    .await
}

/// Hardly counts the time in which the page is busy, as with loading, since it then hears nothing.
async fn sleep_while_running(mut span: Duration) {
    const STEP: Duration = Duration::from_millis(100);
    while !span.is_zero() {
        let started = Instant::now();
        sleep(STEP).await;
        span = span.saturating_sub(started.elapsed().min(STEP * 5));
    }
}

impl Channel {
    fn carrier(&self) -> Carrier {
        match self {
            Self::WebSocket(_) => Carrier::stream(Transport::WebSocket),
            Self::WebTransport(it) => {
                Carrier::datagrams(Transport::WebTransport, it.max_datagram())
            }
        }
    }

    fn send(&self, datagram: &[u8]) {
        match self {
            // To the link, a datagram that found no room was lost.
            Self::WebSocket(socket) => _ = socket.send(datagram),
            Self::WebTransport(session) => session.send(datagram),
        }
    }

    fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<u8>, String>> {
        match self {
            Self::WebSocket(socket) => socket.poll_recv(context),
            Self::WebTransport(session) => session.poll_recv(context),
        }
    }
}
