//! Runs a [`ClientCore`] on a page's event loop.
//!
//! What arrives wakes it, and so does a timer. Neither depends on animation frames, so a hidden tab
//! stays connected: its timers slow down to one a second, but its messages keep coming.

mod game_socket;
mod gateway_socket;
mod websocket;
mod webtransport;

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use gloo_events::EventListener;
use gloo_timers::future::TimeoutFuture;
use js_sys::Reflect;
use tickwire_game::Game;
use tickwire_seal::Entropy;
use tickwire_transport::Endpoint;
use wasm_bindgen::{JsCast, JsValue};
use web_time::{Instant, SystemTime};

use self::game_socket::GameSocket;
use self::gateway_socket::GatewaySocket;
use crate::conditions::Conditioned;
use crate::{Client, ClientBuilder, ClientCore, ClientIo, IoRequest, SetupError};

/// Turns taken in a row while more is due, before the page gets its event loop back.
const TURNS: usize = 8;
/// How long a closing page is kept for its goodbye. Firefox sends no reason for closing, and throws
/// away a datagram that has not left by the time that the page has gone.
const LAST_WRITE: Duration = Duration::from_millis(50);

impl<G: Game> ClientBuilder<G> {
    /// Starts connecting, on the page's event loop, and returns at once. The outcome arrives as an
    /// [`Event`](crate::Event).
    ///
    /// # Errors
    ///
    /// If the address is not `host:port`, or a setting is out of range.
    pub fn connect(self) -> Result<Client<G>, SetupError> {
        let (conditions, mut entropy) = (self.conditions, Entropy::from_os()?);
        let conditioned = conditions.map(|it| Conditioned::new(it, entropy.next_u64()));
        let (mut client, core) = self.assemble(None, SystemTime::now(), entropy)?;
        client.conditioned = conditioned.transpose()?;
        let gateway_tls = core.session.lock().has_gateway_tls();
        wasm_bindgen_futures::spawn_local(drive(Driver {
            core,
            gateway: GatewaySocket::new(gateway_tls),
            game: GameSocket::new(client.conditioned.clone()),
            buffer: Vec::new(),
            waker: Waker::noop().clone(),
            timer: None,
            was_playing: false,
        }));
        Ok(client)
    }
}

struct Driver<G: Game> {
    core: ClientCore<G>,
    gateway: GatewaySocket,
    game: GameSocket,
    buffer: Vec<u8>,
    waker: Waker,
    timer: Option<(Instant, TimeoutFuture)>,
    /// It left because the page was put away, which the back button may undo.
    was_playing: bool,
}

async fn drive<G: Game>(driver: Driver<G>) {
    let driver = Rc::new(RefCell::new(driver));
    let on = |event: &'static str, handle: fn(&mut Driver<G>)| {
        let driver = Rc::clone(&driver);
        let listener = move |_: &_| handle(&mut driver.borrow_mut());
        EventListener::new(js_sys::global().unchecked_ref(), event, listener)
    };
    let _listeners = [
        on("pagehide", Driver::leave),
        on("pageshow", Driver::resume),
    ];
    poll_fn(|context| driver.borrow_mut().poll(context)).await;
}

impl<G: Game> Driver<G> {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.waker.clone_from(context.waker());
        self.core.set_waker(context.waker());
        let mut deadline = None;
        for _ in 0..TURNS {
            deadline = self.turn(context);
            if deadline.is_none_or(|at| at > Instant::now()) {
                break;
            }
        }
        if self.core.is_finished() {
            return Poll::Ready(());
        }
        // A timer that is too early costs one idle turn, which is less than moving it each time.
        self.timer.take_if(|(at, timer)| {
            deadline.is_some_and(|deadline| deadline < *at)
                || Pin::new(timer).poll(context).is_ready()
        });
        if let (None, Some(at)) = (&self.timer, deadline) {
            let (_, timer) = self.timer.insert((at, sleep(at - Instant::now())));
            // It cannot have run out yet. This only gives it the waker.
            _ = Pin::new(timer).poll(context);
        }
        Poll::Pending
    }

    fn turn(&mut self, context: &mut Context<'_>) -> Option<Instant> {
        let mut io = Io {
            gateway: &mut self.gateway,
            game: &mut self.game,
            context,
        };
        let deadline = self.core.turn(&mut io, &mut self.buffer);
        deadline.into_iter().chain(self.game.deadline()).min()
    }

    /// The page may run nothing after this, so the goodbye leaves now.
    fn leave(&mut self) {
        let mut session = self.core.session.at(Instant::now());
        self.was_playing = session.is_active();
        session.disconnect();
        drop(session);
        self.game.begin_last_words();
        let waker = self.waker.clone();
        self.turn(&mut Context::from_waker(&waker));
        // A page that is closing cannot wait in any other way.
        let until = Instant::now() + LAST_WRITE;
        while self.was_playing && Instant::now() < until {}
        self.game.finish();
        waker.wake();
    }

    fn resume(&mut self) {
        if std::mem::take(&mut self.was_playing) {
            (self.core.session).act(Instant::now(), |session| session.reconnect());
        }
    }
}

/// The sockets, for one turn.
struct Io<'a, 'c> {
    gateway: &'a mut GatewaySocket,
    game: &'a mut GameSocket,
    context: &'a mut Context<'c>,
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
        self.game.receive(core, self.context);
    }

    fn send(&mut self, _: &mut ClientCore<G>, datagram: &[u8]) {
        self.game.send(datagram);
    }

    fn carry_out(&mut self, core: &mut ClientCore<G>, request: IoRequest) {
        match request {
            IoRequest::DialGateway(address) => self.gateway.dial(&address, core),
            IoRequest::SendGateway(bytes) => self.gateway.send(bytes, core),
            IoRequest::CloseGateway => self.gateway.close(),
            IoRequest::DialGame(address) => self.game.dial(address),
            IoRequest::CloseGame => self.game.close(),
        }
    }
}

/// Whether a WebSocket to `address` should use TLS. A page that came over `https` may open no other,
/// except to its own machine.
pub(crate) fn uses_tls(address: &Endpoint, may_be_plain: bool) -> bool {
    // A worker's own location may be a `blob:`, but its origin is the page's.
    let origin = property(&js_sys::global(), "origin").and_then(|it| it.as_string());
    let is_secure_page = origin.is_some_and(|origin| origin.starts_with("https:"));
    !address.is_loopback() && (is_secure_page || !may_be_plain)
}

/// Whether the player cannot see the page. A worker has no document, and so is never hidden.
pub(crate) fn is_hidden() -> bool {
    let hidden = property(&js_sys::global(), "document").and_then(|it| property(&it, "hidden"));
    hidden.is_some_and(|hidden| hidden.is_truthy())
}

fn property(object: &JsValue, name: &str) -> Option<JsValue> {
    Reflect::get(object, &name.into()).ok()
}

/// Rounds up, or the timer would run out just before its cause.
fn sleep(span: Duration) -> TimeoutFuture {
    TimeoutFuture::new(span.as_micros().div_ceil(1000).min(i32::MAX as u128) as u32)
}

/// What a thrown value says.
pub(crate) fn describe(error: &JsValue) -> String {
    let message = error.dyn_ref().map(js_sys::Error::message);
    message.map_or_else(|| "the browser gave no reason".to_owned(), String::from)
}
