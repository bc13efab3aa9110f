//! Runs a [`GatewayCore`] on tokio.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use tickwire_transport::internal::tcp::Acceptor;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep_until, timeout};
use web_time::{Instant, SystemTime};

use super::socket::{Event, Layers, Socket};
use super::{ConnectionKey, GatewayCore, GatewayOutput, GatewayStats};

type Writer = mpsc::Sender<Box<[u8]>>;

/// Owns the core. Each socket has a task of its own, so that none can hold up another.
pub(super) struct Service {
    core: GatewayCore,
    layers: Layers,
    stats: watch::Sender<GatewayStats>,
    sockets: BTreeMap<ConnectionKey, (Writer, AbortHandle)>,
    tasks: JoinSet<()>,
    events: mpsc::Sender<Event>,
    inbox: mpsc::Receiver<Event>,
    slow_readers: u64,
}

/// Reads waiting for the core. When it is full, sockets wait.
const EVENT_QUEUE: usize = 256;
/// Writes waiting for one client. When it is full, the client is dropped as too slow.
const WRITE_QUEUE: usize = 512;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

impl Service {
    pub(super) fn new(
        core: GatewayCore,
        layers: Layers,
        stats: watch::Sender<GatewayStats>,
    ) -> Self {
        let (events, inbox) = mpsc::channel(EVENT_QUEUE);
        Self {
            core,
            layers,
            stats,
            sockets: BTreeMap::new(),
            tasks: JoinSet::new(),
            events,
            inbox,
            slow_readers: 0,
        }
    }

    pub(super) async fn run(mut self, mut acceptor: Acceptor, mut stop: watch::Receiver<()>) {
        loop {
            tokio::select! {
                accepted = acceptor.accept() => match accepted {
                    Some((stream, peer)) => self.open(stream, peer.ip()),
                    None => self.free_a_descriptor(),
                },
                closed_a_socket = self.step() => if closed_a_socket {
                    acceptor.resume();
                },
                _ = stop.changed() => break,
            }
            self.flush();
        }
        drop(acceptor);
        self.core.shut_down();
        self.flush();
        let drain = async {
            while !self.tasks.is_empty() {
                self.step().await;
                self.flush();
            }
        };
        timeout(SHUTDOWN_GRACE, drain).await.ok();
    }

    /// Waits for one thing to happen, and says whether it was a socket's end. Cancel-safe.
    async fn step(&mut self) -> bool {
        let deadline = self.core.poll_timeout();
        let timer = sleep_until(deadline.unwrap_or_else(now).into());
        let due = async {
            timer.await;
            // The sockets' tasks get to hand over what arrived along with the deadline.
            tokio::task::yield_now().await;
        };
        let first = tokio::select! {
            event = self.inbox.recv() => event,
            () = due, if deadline.is_some() => None,
            Some(_) = self.tasks.join_next() => return true,
        };
        let waiting = std::iter::from_fn(|| self.inbox.try_recv().ok()).take(EVENT_QUEUE);
        let mut closed = Vec::new();
        let reads = first.into_iter().chain(waiting).map(|event| match event {
            Event::Read(key, bytes) => (key, bytes),
            Event::Closed(key) => {
                closed.push(key);
                (key, Vec::new())
            }
        });
        self.core.turn(now(), SystemTime::now(), reads);
        if !closed.is_empty() {
            // A request may have come in the same turn as its connection's end.
            self.flush();
            for key in closed {
                self.sockets.remove(&key);
            }
        }
        false
    }

    fn open(&mut self, stream: TcpStream, peer: IpAddr) {
        if let Some(key) = self.core.handle_open(peer, now()) {
            let (writer, writes) = mpsc::channel(WRITE_QUEUE);
            let events = self.events.clone();
            let socket = Socket {
                key,
                events,
                writes,
            };
            let task = self.tasks.spawn(socket.run(stream, self.layers.clone()));
            self.sockets.insert(key, (writer, task));
        }
    }

    /// An orderly close would keep the descriptor until the peer agrees.
    fn free_a_descriptor(&mut self) {
        let displaced = self.core.handle_accept_error(now());
        if let Some((_, task)) = displaced.and_then(|key| self.sockets.get(&key)) {
            task.abort();
        }
    }

    fn flush(&mut self) {
        // Before the writes, so that a client that has its answer finds it counted.
        self.stats.send_replace(GatewayStats {
            slow_readers: self.slow_readers,
            ..self.core.stats()
        });
        while let Some(output) = self.core.poll_output() {
            match output {
                GatewayOutput::Send { connection, bytes } => {
                    let socket = self.sockets.get(&connection);
                    if socket.is_some_and(|(writer, _)| writer.try_send(bytes.into()).is_err()) {
                        tracing::debug!(%connection, "dropping a client that does not read");
                        self.slow_readers += 1;
                        self.forget(connection);
                    }
                }
                GatewayOutput::Close { connection } => self.forget(connection),
            }
        }
    }

    /// Losing its writer tells a socket's task to finish writing and close.
    fn forget(&mut self, connection: ConnectionKey) {
        self.sockets.remove(&connection);
        self.core.handle_closed(connection);
    }
}

fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}
