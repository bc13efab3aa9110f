//! A real socket behind a simulated network.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use web_time::Instant;

use super::timer::Timer;
use super::{DatagramSocket, ignore_peer_error};
use crate::{Address, Arrival, Conditioner, Conditions, ConfigError, Route, Standing, Traffic};

/// Passes both directions of a socket through a [`Conditioner`].
///
/// It has no task of its own: delayed datagrams leave while it is polled to receive or flush.
#[derive(Debug)]
pub struct ConditionedSocket {
    socket: Box<dyn DatagramSocket>,
    handle: ConditionsHandle,
    timer: Option<Timer>,
    /// Where `outgoing` is to go, while the socket has not taken it.
    blocked: Option<Route>,
    outgoing: Vec<u8>,
}

/// Changes and measures a [`ConditionedSocket`] from any thread while it runs.
#[derive(Debug, Clone)]
pub struct ConditionsHandle(Arc<Mutex<Shared>>);

/// What a [`ConditionedSocket`] has carried, in UDP payload.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConditionedStats {
    /// What it was given to send, before simulated loss. This is what sending costs.
    pub offered: Traffic,
    /// What came in on the real socket, before simulated loss.
    pub received: Traffic,
}

#[derive(Debug)]
struct Shared {
    outbound: Conditioner<Route>,
    inbound: Conditioner<Route>,
    stats: ConditionedStats,
}

/// Datagrams read in one poll, so that a flood cannot hold the task.
const READS_PER_POLL: usize = 256;

impl ConditionedSocket {
    /// Wraps `socket`, with the same `conditions` in each direction.
    ///
    /// # Errors
    ///
    /// If `conditions` are out of range.
    pub fn new(
        socket: Box<dyn DatagramSocket>,
        conditions: Conditions,
        seed: u64,
    ) -> Result<Self, ConfigError> {
        let shared = Shared {
            outbound: Conditioner::new(conditions, seed)?,
            inbound: Conditioner::new(conditions, !seed)?,
            stats: ConditionedStats::default(),
        };
        Ok(Self {
            socket,
            handle: ConditionsHandle(Arc::new(Mutex::new(shared))),
            timer: None,
            blocked: None,
            outgoing: Vec::new(),
        })
    }

    /// A handle that outlives handing the socket to a driver.
    #[doc(hidden)]
    pub fn handle(&self) -> ConditionsHandle {
        self.handle.clone()
    }

    /// Sends what is due, as far as the socket takes it.
    fn send_due(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        let (now, mut shared) = (now(), self.handle.lock());
        while let Some(to) = self
            .blocked
            .or_else(|| shared.outbound.poll(now, &mut self.outgoing))
        {
            self.blocked = Some(to);
            let Poll::Ready(sent) = self.socket.poll_send(cx, &self.outgoing, to) else {
                return Ok(());
            };
            self.blocked = None;
            ignore_peer_error(sent)?;
        }
        Ok(())
    }

    /// Has the task woken when the next outgoing datagram is due, or at `also` if that is sooner.
    fn wake_when_due(&mut self, cx: &mut Context<'_>, also: Option<Instant>) {
        let outbound = self.handle.lock().outbound.poll_timeout();
        let outbound = outbound.filter(|_| self.blocked.is_none());
        let Some(at) = outbound.into_iter().chain(also).min() else {
            return;
        };
        let timer = self.timer.get_or_insert_with(|| Timer::at(at));
        timer.reset(at);
        if timer.poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
    }

    fn next_arrival(&self) -> Option<Instant> {
        self.handle.lock().inbound.poll_timeout()
    }
}

impl DatagramSocket for ConditionedSocket {
    fn poll_recv_from(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<SocketAddr>> {
        self.poll_recv(cx, datagram)
            .map_ok(|it| it.route.peer.socket)
    }

    fn poll_send_to(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        to: SocketAddr,
    ) -> Poll<io::Result<()>> {
        self.poll_send(cx, datagram, to.into())
    }

    fn poll_recv(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<Arrival>> {
        self.send_due(cx)?;
        for _ in 0..READS_PER_POLL {
            if let Some(route) = self.handle.lock().inbound.poll(now(), datagram) {
                return Poll::Ready(Ok(Arrival { route, at: None }));
            }
            let Poll::Ready(arrival) = self.socket.poll_recv(cx, datagram)? else {
                self.wake_when_due(cx, self.next_arrival());
                return Poll::Pending;
            };
            let mut shared = self.handle.lock();
            shared.stats.received.count(datagram.len());
            shared.inbound.push(now(), arrival.route, datagram);
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        to: Route,
    ) -> Poll<io::Result<()>> {
        {
            let mut shared = self.handle.lock();
            shared.stats.offered.count(datagram.len());
            shared.outbound.push(now(), to, datagram);
        }
        self.send_due(cx)?;
        self.wake_when_due(cx, self.next_arrival());
        Poll::Ready(Ok(()))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.send_due(cx)?;
        let flushed = self.socket.poll_flush(cx)?;
        if self.blocked.is_none() && self.handle.lock().outbound.poll_timeout().is_none() {
            return flushed.map(Ok);
        }
        self.wake_when_due(cx, None);
        Poll::Pending
    }

    fn note_standing(&mut self, peer: Address, standing: Standing) {
        self.socket.note_standing(peer, standing);
    }

    fn peer_errors(&self) -> u64 {
        self.socket.peer_errors()
    }

    fn local_addr(&self) -> SocketAddr {
        self.socket.local_addr()
    }
}

impl ConditionsHandle {
    /// Whether the socket still exists, given that this is its only handle.
    pub fn is_open(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Changes the conditions of both directions.
    ///
    /// # Errors
    ///
    /// If they are out of range. The old ones then stay.
    pub fn set(&self, conditions: Conditions) -> Result<(), ConfigError> {
        let mut shared = self.lock();
        shared.outbound.set_conditions(conditions)?;
        shared.inbound.set_conditions(conditions)
    }

    /// The counts so far.
    pub fn stats(&self) -> ConditionedStats {
        self.lock().stats
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tokio's clock, which tests can pause.
fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}
