//! Runs a [`ServerCore`](crate::ServerCore) on tokio.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};
use std::thread::Thread;
use std::time::Duration;

use tickwire_game::Game;
use tickwire_transport::internal::{Timer, ignore_peer_error};
use tickwire_transport::{Address, Arrival, DatagramSocket, Route, Standing};
use web_time::{Instant, SystemTime};

use crate::shared::{Shared, State, lock};
use crate::{NextTurn, ServerIo};

/// Errors about single peers that one read may skip, so that a flood of them holds up no tick.
const PEER_ERRORS: usize = 1024;
const TIMER_STEP: Duration = Duration::from_millis(1);

pub(crate) struct Driver<G: Game> {
    shared: Arc<Shared<G>>,
    /// It is locked after the core.
    socket: Arc<Mutex<Box<dyn DatagramSocket>>>,
    datagram: Vec<u8>,
    /// The datagram that the socket last had no room for.
    blocked: Option<(Route, Vec<u8>)>,
    /// Set while it waits out a quiet on a runtime that it shares.
    is_quiet: bool,
}

/// A driver that has a thread to itself, and sleeps there while datagrams gather.
pub(crate) struct Napper {
    pub(crate) thread: Thread,
    socket: Weak<Mutex<Box<dyn DatagramSocket>>>,
}

impl<G: Game> State<G> {
    /// Reads what has gathered, on the thread of an engine that is about to tick.
    pub(crate) fn read_for_tick(&mut self) {
        if let Some(socket) = self.napper.as_ref().and_then(|it| it.socket.upgrade()) {
            let waker = self.waker.as_ref().unwrap_or(Waker::noop());
            // The driver finds a broken socket for itself.
            self.core.read_for_tick(&mut Io {
                socket: &mut **lock(&socket),
                blocked: &mut None,
                context: &mut Context::from_waker(waker),
                read_until: None,
                outcome: Ok(()),
            });
        }
    }
}

impl<G: Game> Driver<G> {
    pub(crate) fn new(shared: Arc<Shared<G>>, socket: Box<dyn DatagramSocket>) -> Self {
        Self {
            shared,
            socket: Arc::new(Mutex::new(socket)),
            datagram: Vec::new(),
            blocked: None,
            is_quiet: false,
        }
    }

    /// It `may_nap`, which blocks, only on a thread that it has to itself.
    pub(crate) async fn run(mut self, may_nap: bool) -> io::Result<()> {
        self.shared.lock().napper = may_nap.then(|| Napper {
            thread: std::thread::current(),
            socket: Arc::downgrade(&self.socket),
        });
        let mut timer = Timer::at(Instant::now());
        let work = poll_fn(|context| self.poll(&mut timer, may_nap, context));
        // Tokio's own limit on a task's turn would pass for an empty or a full socket.
        tokio::task::unconstrained(work).await?;
        poll_fn(|context| lock(&self.socket).poll_flush(context)).await?;
        self.shared.close().map_err(io::Error::other)
    }

    fn poll(
        &mut self,
        timer: &mut Timer,
        may_nap: bool,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        // The socket wakes the task only once, until it is polled again.
        if self.is_quiet && timer.poll(context).is_pending() {
            return Poll::Pending;
        }
        let Some(next) = self.work(context)? else {
            return Poll::Ready(Ok(()));
        };
        let quiet = next.quiet_until.saturating_duration_since(Instant::now());
        // A timer is up to a millisecond late, which a shorter quiet would not repay.
        self.is_quiet = !may_nap && quiet > TIMER_STEP;
        if may_nap && !quiet.is_zero() {
            // A thread that waited in tokio would be woken by each datagram.
            if cfg!(windows) {
                // Only a sleep is precise there. A quiet is a millisecond, so it needs no waking.
                std::thread::sleep(quiet);
            } else {
                std::thread::park_timeout(quiet);
            }
        }
        let deadline = if self.is_quiet {
            next.quiet_until
        } else {
            next.due
        };
        let is_due = deadline <= Instant::now() || {
            timer.reset(deadline);
            timer.poll(context).is_ready()
        };
        if is_due {
            self.is_quiet = false;
            // Only a yield lets the runtime's other tasks and sockets have their turn.
            _ = pin!(tokio::task::yield_now()).poll(context);
        }
        Poll::Pending
    }

    /// Does all that can be done now. Unless the server has drained, says when there is more.
    fn work(&mut self, context: &mut Context<'_>) -> io::Result<Option<NextTurn>> {
        let state = &mut *self.shared.lock();
        match &mut state.waker {
            Some(waker) => waker.clone_from(context.waker()),
            unset => *unset = Some(context.waker().clone()),
        }
        let (tick, started) = (state.core.world().tick(), Instant::now());
        let socket = &mut **lock(&self.socket);
        let mut io = Io {
            socket,
            blocked: &mut self.blocked,
            context,
            read_until: None,
            outcome: Ok(()),
        };
        let next = state.core.turn(&mut io, &mut self.datagram);
        let read_until = io.read_until.unwrap_or(started);
        io.outcome?;
        _ = socket.poll_flush(context).map(ignore_peer_error)?;

        state.socket_errors = socket.peer_errors();
        state.refused_connections = socket.refusals();
        state.load += read_until - started;
        state.book(tick, read_until);
        self.shared.hand_out(state);
        Ok((!state.core.is_drained()).then_some(next))
    }
}

/// The socket, for one turn.
struct Io<'a, 'c> {
    socket: &'a mut dyn DatagramSocket,
    blocked: &'a mut Option<(Route, Vec<u8>)>,
    context: &'a mut Context<'c>,
    /// When the socket was first found empty.
    read_until: Option<Instant>,
    outcome: io::Result<()>,
}

impl ServerIo for Io<'_, '_> {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn receive(&mut self, datagram: &mut Vec<u8>) -> Option<Arrival> {
        for _ in 0..PEER_ERRORS {
            let Poll::Ready(from) = self.socket.poll_recv(self.context, datagram) else {
                self.read_until.get_or_insert_with(Instant::now);
                return None;
            };
            if let Some(from) = ignore_peer_error(from).transpose() {
                return from.map_err(|error| self.outcome = Err(error)).ok();
            }
        }
        self.context.waker().wake_by_ref();
        None
    }

    fn timed_room(&self) -> usize {
        self.socket.timed_room()
    }

    fn can_send(&mut self) -> bool {
        if let Some((to, datagram)) = self.blocked.take() {
            self.send(to, &datagram);
        }
        self.blocked.is_none() && self.outcome.is_ok()
    }

    fn send(&mut self, to: Route, datagram: &[u8]) {
        let sent = self.socket.poll_send(self.context, datagram, to);
        match sent.map(ignore_peer_error) {
            Poll::Ready(Ok(_)) => {}
            Poll::Ready(Err(error)) => self.outcome = Err(error),
            Poll::Pending => *self.blocked = Some((to, datagram.to_vec())),
        }
    }

    fn note_standing(&mut self, peer: Address, standing: Standing) {
        self.socket.note_standing(peer, standing);
    }
}

/// Its socket has broken or its runtime is ending, if it has not shut down already.
impl<G: Game> Drop for Driver<G> {
    fn drop(&mut self) {
        // Rules whose panic was not caught are not called again.
        if !std::thread::panicking() {
            // Each lost save has been logged.
            self.shared.close().ok();
        }
        self.shared.stop_running();
    }
}
