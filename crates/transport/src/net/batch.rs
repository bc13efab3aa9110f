//! Moving many datagrams with one system call, where the system can.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;

use tokio::net::UdpSocket;

use crate::stream::MAX_INBOUND;

/// Beyond this, a longer batch saves nothing.
pub(super) const BATCH: usize = 32;
/// One byte more than is allowed, so that a longer datagram can be told.
const ROOM: usize = MAX_INBOUND + 1;

/// Datagrams that have been received and not yet handed on.
#[derive(Debug)]
pub(super) struct Inbox {
    buffers: Vec<[u8; ROOM]>,
    /// The buffer, length and sender of each.
    waiting: VecDeque<(usize, usize, SocketAddr)>,
}

/// Datagrams that have been taken and not yet sent.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    bytes: Vec<u8>,
    /// The start, end and address of each.
    waiting: VecDeque<(usize, usize, SocketAddr)>,
}

impl Inbox {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            buffers: vec![[0; ROOM]; capacity],
            waiting: VecDeque::with_capacity(capacity),
        }
    }

    pub(super) fn pop(&mut self, datagram: &mut Vec<u8>) -> Option<SocketAddr> {
        let (buffer, len, from) = self.waiting.pop_front()?;
        datagram.clear();
        datagram.extend_from_slice(&self.buffers[buffer][..len.min(ROOM)]);
        Some(from)
    }

    /// Receives at least one datagram. Only called when none is waiting.
    pub(super) fn fill(&mut self, socket: &UdpSocket) -> io::Result<()> {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if self.buffers.len() == BATCH {
            return socket.try_io(tokio::io::Interest::READABLE, || {
                mmsg::receive(self, socket)
            });
        }
        let (len, from) = socket.try_recv_from(&mut self.buffers[0])?;
        self.waiting.push_back((0, len, from));
        Ok(())
    }
}

impl Outbox {
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn push(&mut self, datagram: &[u8], to: SocketAddr) {
        if self.waiting.is_empty() {
            self.bytes.clear();
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(datagram);
        self.waiting.push_back((start, self.bytes.len(), to));
    }

    /// Takes out the oldest datagram, and gives its address.
    pub(super) fn pop(&mut self) -> Option<SocketAddr> {
        Some(self.waiting.pop_front()?.2)
    }

    /// Sends the oldest datagrams and says how many. An error is about the first.
    pub(super) fn send(&self, socket: &UdpSocket) -> io::Result<usize> {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if self.len() > 1 {
            return socket.try_io(tokio::io::Interest::WRITABLE, || mmsg::send(self, socket));
        }
        let Some(&(start, end, to)) = self.waiting.front() else {
            return Ok(0);
        };
        socket.try_send_to(&self.bytes[start..end], to).map(|_| 1)
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
mod mmsg {
    use std::array;
    use std::io::{self, IoSlice, IoSliceMut};
    use std::net::SocketAddr;
    use std::os::fd::AsRawFd;

    use nix::sys::socket::{MsgFlags, MultiHeaders, SockaddrStorage, recvmmsg, sendmmsg};
    use tokio::net::UdpSocket;

    use super::{BATCH, Inbox, Outbox};

    pub(super) fn receive(inbox: &mut Inbox, socket: &UdpSocket) -> io::Result<()> {
        let mut buffers = inbox.buffers.iter_mut();
        let mut slices: [_; BATCH] =
            array::from_fn(|_| [IoSliceMut::new(buffers.next().map_or(&mut [], |one| one))]);
        // The headers hold raw pointers, so a socket that kept them could not change threads.
        let mut headers = MultiHeaders::<SockaddrStorage>::preallocate(slices.len(), None);
        let (fd, flags) = (socket.as_raw_fd(), MsgFlags::empty());
        let messages = recvmmsg(fd, &mut headers, &mut slices, flags, None)?;
        for (buffer, message) in messages.enumerate() {
            if let Some(from) = message.address.as_ref().and_then(address) {
                inbox.waiting.push_back((buffer, message.bytes, from));
            }
        }
        Ok(())
    }

    pub(super) fn send(outbox: &Outbox, socket: &UdpSocket) -> io::Result<usize> {
        let (mut slices, mut addresses) = ([[IoSlice::new(&[])]; BATCH], [None; BATCH]);
        let count = outbox.len().min(BATCH);
        for (nth, &(start, end, to)) in outbox.waiting.iter().take(count).enumerate() {
            slices[nth] = [IoSlice::new(&outbox.bytes[start..end])];
            addresses[nth] = Some(SockaddrStorage::from(to));
        }
        let mut headers = MultiHeaders::preallocate(count, None);
        let (fd, flags) = (socket.as_raw_fd(), MsgFlags::empty());
        Ok(sendmmsg(
            fd,
            &mut headers,
            &slices[..count],
            &addresses[..count],
            [],
            flags,
        )?
        .count())
    }

    fn address(storage: &SockaddrStorage) -> Option<SocketAddr> {
        let v4 = storage.as_sockaddr_in().map(|v4| SocketAddr::from(*v4));
        v4.or_else(|| storage.as_sockaddr_in6().map(|v6| SocketAddr::from(*v6)))
    }
}
