//! A bot's socket, and what it has carried.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use tickwire::transport::Conditions;
use tickwire_transport::internal::{ConditionsHandle, MAX_INBOUND_DATAGRAM};
use tickwire_transport::{ConditionedSocket, DatagramSocket, UdpSocket};

/// A bot's view of the socket that its driver is using.
#[derive(Clone, Debug, Default)]
pub(super) struct Meter(Arc<Mutex<Reading>>);

#[derive(Debug, Default)]
struct Reading {
    /// A join may try several of a server's addresses at once.
    conditioned: Vec<ConditionsHandle>,
    driver: Option<Waker>,
    received: u64,
    sent: u64,
}

impl Meter {
    /// Opens a socket behind a simulated network.
    pub(super) fn open(
        &self,
        server: SocketAddr,
        conditions: Conditions,
        seed: u64,
    ) -> io::Result<Box<dyn DatagramSocket>> {
        let socket = Box::new(UdpSocket::for_peer(server)?);
        let socket = ConditionedSocket::new(socket, conditions, seed).map_err(io::Error::other)?;
        let handles = &mut self.lock().conditioned;
        handles.retain(ConditionsHandle::is_open);
        handles.push(socket.handle());
        Ok(Box::new(socket))
    }

    /// Opens a loopback socket that wakes nobody, and is read after each [`poke`](Self::poke).
    pub(super) fn open_unwatched(&self, server: SocketAddr) -> io::Result<Box<dyn DatagramSocket>> {
        let socket = std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(server)?;
        socket.set_nonblocking(true)?;
        *self.lock() = Reading::default();
        Ok(Box::new(Unwatched {
            local: socket.local_addr()?,
            socket,
            server,
            meter: self.clone(),
        }))
    }

    pub(super) fn poke(&self) {
        self.lock().driver.iter().for_each(Waker::wake_by_ref);
    }

    /// The UDP payload received and sent.
    pub(super) fn bytes(&self) -> (u64, u64) {
        let reading = self.lock();
        let in_use = reading
            .conditioned
            .iter()
            .max_by_key(|socket| socket.is_open());
        match in_use.map(ConditionsHandle::stats) {
            Some(stats) => (stats.received.bytes, stats.offered.bytes),
            None => (reading.received, reading.sent),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug)]
struct Unwatched {
    socket: std::net::UdpSocket,
    local: SocketAddr,
    server: SocketAddr,
    meter: Meter,
}

impl DatagramSocket for Unwatched {
    fn poll_recv_from(
        &mut self,
        context: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<SocketAddr>> {
        let (mut reading, mut buffer) = (self.meter.lock(), [0; MAX_INBOUND_DATAGRAM]);
        match self.socket.recv(&mut buffer) {
            Ok(len) => {
                reading.received += len as u64;
                buffer[..len].clone_into(datagram);
                Poll::Ready(Ok(self.server))
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                reading
                    .driver
                    .get_or_insert_with(|| context.waker().clone());
                Poll::Pending
            }
            Err(error) => Poll::Ready(Err(error)),
        }
    }

    fn poll_send_to(
        &mut self,
        _: &mut Context<'_>,
        datagram: &[u8],
        _: SocketAddr,
    ) -> Poll<io::Result<()>> {
        self.meter.lock().sent += self.socket.send(datagram).unwrap_or(0) as u64;
        Poll::Ready(Ok(()))
    }

    fn local_addr(&self) -> SocketAddr {
        self.local
    }
}
