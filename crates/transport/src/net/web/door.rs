//! What both kinds of connection go through: the limits, and the queue to the server.
//!
//! A connection costs memory before it has a link, so it is held to the listener's limits on links:
//! it counts as pending until its link is authenticated, and is closed when that takes too long.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout_at};
use web_time::Instant;

use super::Origins;
use crate::listener::admission::Admission;
use crate::rate::RateLimiter;
use crate::{Address, Carrier, DropCause, Drops, ListenerConfig};

/// How long a connection outlives its link, for the last datagrams to leave.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Door {
    pub(super) limits: ListenerConfig,
    origins: Origins,
    news: mpsc::Sender<News>,
    next_id: AtomicU64,
    refusals: Mutex<Drops>,
}

/// What the connections tell the server's thread, in order.
#[derive(Debug)]
pub(super) enum News {
    Opened(u64, Outlet),
    Datagram(Address, Instant, Bytes),
    Closed(Address),
}

/// The server's end of a connection. Dropping it closes that.
#[derive(Debug)]
pub(super) struct Outlet {
    pub(super) sink: Sink,
    /// It changes once, when the link is authenticated.
    pub(super) trust: watch::Sender<()>,
}

#[derive(Debug)]
pub(super) enum Sink {
    WebSocket(mpsc::Sender<Bytes>),
    WebTransport(wtransport::Connection),
}

/// Counts one transport's connections. Each has the whole of the limits, since a browser opens one
/// of each kind to join.
#[derive(Debug)]
pub(super) struct Turnstile {
    door: Arc<Door>,
    admission: Mutex<Admission>,
}

/// One connection's place within the limits. Dropping it frees that.
#[derive(Debug)]
pub(super) struct Pass {
    turnstile: Arc<Turnstile>,
    remote: SocketAddr,
    is_pending: bool,
    pub(super) deadline: tokio::time::Instant,
}

/// Hands the server one connection's datagrams.
#[derive(Debug)]
pub(super) struct Inlet {
    door: Arc<Door>,
    address: Address,
    rate: RateLimiter,
}

impl Door {
    pub(super) fn new(limits: ListenerConfig, origins: Origins, news: mpsc::Sender<News>) -> Self {
        Self {
            limits,
            origins,
            news,
            next_id: AtomicU64::new(0),
            refusals: Mutex::default(),
        }
    }

    pub(super) fn refusals(&self) -> Drops {
        *lock(&self.refusals)
    }

    fn count(&self, cause: DropCause) {
        lock(&self.refusals).add(cause, 1);
    }
}

impl Turnstile {
    pub(super) fn new(door: &Arc<Door>) -> Arc<Self> {
        Arc::new(Self {
            admission: Mutex::new(Admission::new(&door.limits)),
            door: Arc::clone(door),
        })
    }

    /// Whether there are more pending connections than one address may have.
    pub(super) fn is_busy(&self) -> bool {
        lock(&self.admission).pending.total >= self.door.limits.max_pending_per_ip
    }

    pub(super) fn admit(self: &Arc<Self>, remote: SocketAddr) -> Option<Pass> {
        let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port());
        let (limits, mut admission) = (&self.door.limits, lock(&self.admission));
        (admission.check_caps(remote.into(), limits))
            .and_then(|()| admission.take_token(Instant::now(), remote.into()))
            .map_err(|cause| self.door.count(cause))
            .ok()?;
        admission.links.add(remote.into());
        admission.pending.add(remote.into());
        Some(Pass {
            turnstile: Arc::clone(self),
            remote,
            is_pending: true,
            deadline: tokio::time::Instant::now() + limits.pending_timeout,
        })
    }
}

impl Pass {
    pub(super) fn admits_origin(&self, origin: Option<&str>) -> bool {
        let door = &self.turnstile.door;
        let is_allowed = door.origins.admit(origin);
        if !is_allowed {
            door.count(DropCause::Origin);
        }
        is_allowed
    }

    /// Makes the connection known to the server, and runs `carry` until either is done with it.
    pub(super) async fn attend<F: Future<Output = ()>>(
        mut self,
        carrier: Carrier,
        sink: Sink,
        carry: impl FnOnce(Inlet) -> F,
    ) {
        let door = Arc::clone(&self.turnstile.door);
        let id = door.next_id.fetch_add(1, Ordering::Relaxed);
        let address = Address::connection(carrier, id, Some(self.remote));
        let (trust, mut trusted) = watch::channel(());
        // A send fails only when the server is stopping, which also ends this task.
        let opened = News::Opened(id, Outlet { sink, trust });
        door.news.send(opened).await.ok();
        let wanted = async {
            match timeout_at(self.deadline, trusted.changed()).await {
                Ok(Ok(())) => {
                    self.is_pending = false;
                    lock(&self.turnstile.admission).note_authenticated(self.remote.into());
                    while trusted.changed().await.is_ok() {}
                }
                Ok(Err(_)) => {}
                Err(_) => return,
            }
            sleep(LINGER).await;
        };
        let inlet = Inlet {
            door: Arc::clone(&door),
            address,
            rate: RateLimiter::new(door.limits.datagram_rate),
        };
        tokio::select! {
            () = carry(inlet) => {}
            () = wanted => {}
        }
        door.news.send(News::Closed(address)).await.ok();
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut admission = lock(&self.turnstile.admission);
        admission.links.remove(self.remote.into());
        if self.is_pending {
            admission.pending.remove(self.remote.into());
        }
    }
}

impl Inlet {
    /// Whether one more datagram is within the rate. The queue is shared, so this cannot wait for the link.
    pub(super) fn admit(&mut self) -> bool {
        let is_within = self.rate.take(Instant::now());
        if !is_within {
            self.door.count(DropCause::DatagramRate);
        }
        is_within
    }

    pub(super) async fn deliver(&self, datagram: Bytes) {
        // An empty one would pass for the connection's end.
        if !datagram.is_empty() {
            let news = News::Datagram(self.address, Instant::now(), datagram);
            self.door.news.send(news).await.ok();
        }
    }
}

impl Sink {
    /// Says whether there was room. To the link, a datagram that found none was lost.
    pub(super) fn send(&self, datagram: &[u8]) -> bool {
        match self {
            Self::WebSocket(queue) => queue.try_send(Bytes::copy_from_slice(datagram)).is_ok(),
            Self::WebTransport(connection) => connection.send_datagram(datagram).is_ok(),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
