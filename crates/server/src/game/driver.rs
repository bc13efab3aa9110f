//! Runs a [`ServerCore`] on tokio.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant, SystemTime};

use tickwire_game::Game;
use tickwire_transport::{DatagramSocket, ignore_peer_error};
use tokio::time::Sleep;

use super::ServerCore;

/// Datagrams read before the tick and the sends get their turn. It is generous, because a server
/// that falls behind on acknowledgements has to send larger snapshots.
const READ_BATCH: usize = 4096;

/// Waking up costs several times what a datagram does, so a busy server lets them gather this long.
const NAP: Duration = Duration::from_millis(1);
/// The datagrams in one tick that make a server busy.
const BUSY: usize = 48;

pub(super) struct Driver<G: Game> {
    shared: Shared<G>,
    socket: Box<dyn DatagramSocket>,
    datagram: Vec<u8>,
    /// The datagram that the socket last had no room for.
    blocked: Option<(SocketAddr, Vec<u8>)>,
    may_nap: bool,
}

pub(super) struct Shared<G: Game>(Arc<Mutex<State<G>>>);

pub(super) struct State<G: Game> {
    pub(super) core: ServerCore<G>,
    pub(super) running: bool,
    waker: Option<Waker>,
    /// The work since the last tick began.
    load: Load,
    was_busy: bool,
}

#[derive(Default)]
struct Load {
    time: Duration,
    datagrams: usize,
}

impl<G: Game> Driver<G> {
    pub(super) fn new(core: ServerCore<G>, socket: Box<dyn DatagramSocket>) -> (Self, Shared<G>) {
        let state = Arc::new(Mutex::new(State {
            core,
            running: true,
            waker: None,
            load: Load::default(),
            was_busy: false,
        }));
        let driver = Self {
            shared: Shared(Arc::clone(&state)),
            socket,
            datagram: Vec::new(),
            blocked: None,
            may_nap: false,
        };
        (driver, Shared(state))
    }

    /// Lets it block its thread, which it has to itself.
    pub(super) fn on_own_thread(mut self) -> Self {
        self.may_nap = true;
        self
    }

    pub(super) async fn run(mut self) -> io::Result<()> {
        let mut timer = pin!(tokio::time::sleep_until(Instant::now().into()));
        let work = poll_fn(|context| self.poll(timer.as_mut(), context));
        // Tokio's own limit on a task's turn would pass for an empty or a full socket.
        let outcome = tokio::task::unconstrained(work).await;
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
        let Some((deadline, busy)) = self.work(context)? else {
            return Poll::Ready(Ok(()));
        };
        if busy && self.may_nap {
            std::thread::sleep(NAP.min(deadline.saturating_duration_since(Instant::now())));
        }
        timer.as_mut().reset(deadline.into());
        if deadline <= Instant::now() || timer.poll(context).is_ready() {
            // Only a yield makes tokio look at the socket before it runs this task again.
            _ = pin!(tokio::task::yield_now()).poll(context);
        }
        Poll::Pending
    }

    /// Does all that can be done now. Unless the server has drained, says when there is more, and
    /// whether it is busy.
    fn work(&mut self, context: &mut Context<'_>) -> io::Result<Option<(Instant, bool)>> {
        let state = &mut *self.shared.lock();
        match &mut state.waker {
            Some(waker) => waker.clone_from(context.waker()),
            unset => *unset = Some(context.waker().clone()),
        }
        let started = Instant::now();
        state.core.set_wall_clock(started, SystemTime::now());

        let mut read = 0;
        while read < READ_BATCH
            && let Poll::Ready(from) = self.socket.poll_recv_from(context, &mut self.datagram)
        {
            if let Some(from) = ignore_peer_error(from)? {
                let core = &mut state.core;
                core.handle_datagram(Instant::now(), from, &mut self.datagram);
            }
            read += 1;
        }
        state.load.datagrams += read;
        let ticked = state.tick_with(started, ServerCore::handle_timeout);

        if let Some((to, datagram)) = &self.blocked
            && let Poll::Ready(sent) = self.socket.poll_send_to(context, datagram, *to)
        {
            ignore_peer_error(sent)?;
            self.blocked = None;
        }
        while self.blocked.is_none()
            && let Some(to) = state.core.poll_transmit(Instant::now(), &mut self.datagram)
        {
            let sent = self.socket.poll_send_to(context, &self.datagram, to);
            if sent.map(ignore_peer_error)?.is_pending() {
                self.blocked = Some((to, std::mem::take(&mut self.datagram)));
            }
        }
        _ = self.socket.poll_flush(context).map(ignore_peer_error)?;

        let now = Instant::now();
        state.load.time += now - ticked;
        let deadline = match (read, &self.blocked) {
            (READ_BATCH, _) => now,
            // With datagrams waiting the core is always due, and would spin until there is room.
            (_, Some(_)) => state.core.poll_timeout().max(now + NAP),
            _ => state.core.poll_timeout(),
        };
        Ok((!state.core.is_drained()).then_some((deadline, state.was_busy)))
    }
}

impl<G: Game> Drop for Driver<G> {
    fn drop(&mut self) {
        self.shared.lock().running = false;
    }
}

impl<G: Game> Shared<G> {
    pub(super) fn lock(&self) -> MutexGuard<'_, State<G>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn act(&self, action: impl FnOnce(&mut ServerCore<G>)) {
        let mut state = self.lock();
        action(&mut state.core);
        state.wake();
    }

    pub(super) fn tick(&self) {
        let mut state = self.lock();
        let ticked = state.tick_with(Instant::now(), ServerCore::tick);
        state.load.time += ticked.elapsed();
        state.wake();
    }
}

impl<G: Game> State<G> {
    /// Runs `step`, which may tick. If it does, the work up to now is booked to the tick before.
    /// Returns the moment from which time is still to be added to the load.
    fn tick_with(&mut self, busy_since: Instant, step: fn(&mut ServerCore<G>, Instant)) -> Instant {
        let (tick, now) = (self.core.world().tick(), Instant::now());
        self.load.time += now - busy_since;
        step(&mut self.core, now);
        if self.core.world().tick() != tick {
            let load = std::mem::take(&mut self.load);
            self.core.record_tick_time(load.time);
            self.was_busy = load.datagrams >= BUSY;
        }
        now
    }

    fn wake(&self) {
        self.waker.iter().for_each(Waker::wake_by_ref);
    }
}
