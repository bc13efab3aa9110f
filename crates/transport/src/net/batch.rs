//! A server's way to its socket: many datagrams with one system call, each with its arrival time and
//! this host's address, as far as the system has those.
//!
//! `quinn-udp` receives. It sends to one peer at a time, so on Linux `sendmmsg` is called here.

use std::array;
use std::collections::VecDeque;
use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use quinn_udp::{BATCH_SIZE, RecvMeta, Transmit, UdpSocketState};
use tokio::net::UdpSocket;
use web_time::{Instant, SystemTime};

use crate::stream::MAX_INBOUND;
use crate::{Arrival, Route};

/// Beyond this, a longer batch to send saves nothing.
const BATCH: usize = 32;
/// One byte more than is allowed, so that a longer datagram can be told.
const LONGEST: usize = MAX_INBOUND + 1;
/// The size of a buffer to receive in. Linux cuts a longer datagram short. Windows fails the call
/// and names no sender, so elsewhere there is room for any.
pub(super) const ROOM: usize = if IS_LINUX { LONGEST } else { 1 << 16 };
pub(super) const HAS_ARRIVAL_TIMES: bool = IS_LINUX;
const IS_LINUX: bool = cfg!(any(target_os = "linux", target_os = "android"));

#[derive(Debug)]
pub(super) struct Batches {
    state: UdpSocketState,
    /// The socket is bound to all of the host's addresses.
    has_many_addresses: bool,
    /// One of `ROOM` bytes for each datagram that the system gives at once.
    buffers: Vec<u8>,
    /// The buffer and length of each datagram that has been received and not yet handed on.
    inbox: VecDeque<(usize, usize, Arrival)>,
    /// When the socket was last found empty.
    drained: Instant,
    bytes: Vec<u8>,
    /// The datagrams in `bytes` that have not been sent.
    outbox: VecDeque<(Range<usize>, Route)>,
}

impl Batches {
    pub(super) fn new(socket: &UdpSocket) -> io::Result<Self> {
        let state = UdpSocketState::new(socket.into())?;
        let has_many_addresses = socket.local_addr()?.ip().to_canonical().is_unspecified();
        #[cfg(any(target_os = "linux", target_os = "android"))]
        linux::trim_options(socket, &state, has_many_addresses)?;
        Ok(Self {
            state,
            has_many_addresses,
            buffers: vec![0; ROOM * BATCH_SIZE],
            inbox: VecDeque::with_capacity(BATCH_SIZE),
            drained: Instant::now(),
            bytes: Vec::new(),
            outbox: VecDeque::with_capacity(BATCH),
        })
    }

    pub(super) fn pop_received(&mut self, datagram: &mut Vec<u8>) -> Option<Arrival> {
        let (buffer, len, arrival) = self.inbox.pop_front()?;
        cut_short(&self.buffers[buffer * ROOM..][..len.min(ROOM)]).clone_into(datagram);
        Some(arrival)
    }

    /// Receives at least one datagram. Only called when none is waiting.
    pub(super) fn receive(&mut self, socket: &UdpSocket) -> io::Result<()> {
        let mut buffers = self.buffers.chunks_exact_mut(ROOM);
        let mut slices: [_; BATCH_SIZE] =
            array::from_fn(|_| IoSliceMut::new(buffers.next().unwrap_or_default()));
        let mut metas = [RecvMeta::default(); BATCH_SIZE];
        let (before, date) = (Instant::now(), SystemTime::now());
        let date = date.duration_since(SystemTime::UNIX_EPOCH).ok();
        let received = self.state.recv(socket.into(), &mut slices, &mut metas);
        let count = received.as_ref().map_or(0, |count| *count);
        for (buffer, meta) in metas[..count].iter().enumerate() {
            // The system stamps by the date, which can be set. So its word counts only within
            // the span in which the datagram must have come.
            let at = meta.timestamp.zip(date).map(|(stamp, date)| {
                let at = before.checked_sub(date.saturating_sub(stamp));
                at.map_or(self.drained, |at| at.max(self.drained))
            });
            let local = meta.dst_ip.filter(|_| self.has_many_addresses);
            let route = Route {
                peer: plain(meta.addr).into(),
                local: local.as_ref().map(IpAddr::to_canonical),
            };
            (self.inbox).push_back((buffer, meta.len, Arrival { route, at }));
        }
        if count < BATCH_SIZE {
            self.drained = before;
        }
        received.map(drop)
    }

    pub(super) fn has_unsent(&self) -> bool {
        !self.outbox.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.outbox.len() == BATCH
    }

    /// `route` is in the socket's own address family.
    pub(super) fn push(&mut self, datagram: &[u8], route: Route) {
        if self.outbox.is_empty() {
            self.bytes.clear();
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(datagram);
        self.outbox.push_back((start..self.bytes.len(), route));
    }

    /// Takes out the oldest unsent datagram, and says whom it was for.
    pub(super) fn discard(&mut self) -> Option<SocketAddr> {
        Some(self.outbox.pop_front()?.1.peer.socket)
    }

    /// Sends one or more of the oldest datagrams. An error is about the first, which stays.
    pub(super) fn send(&mut self, socket: &UdpSocket) -> io::Result<()> {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if self.outbox.len() > 1 {
            let count = linux::send(self, socket)?;
            self.outbox.drain(..count);
            return Ok(());
        }
        if let Some((range, route)) = self.outbox.front() {
            let transmit = Transmit {
                destination: route.peer.socket,
                ecn: None,
                contents: &self.bytes[range.clone()],
                segment_size: None,
                src_ip: route.local,
            };
            self.state.try_send(socket.into(), &transmit)?;
            self.outbox.pop_front();
        }
        Ok(())
    }
}

/// As much of a datagram as is passed on.
pub(super) fn cut_short(datagram: &[u8]) -> &[u8] {
    &datagram[..datagram.len().min(LONGEST)]
}

/// A dual-stack socket shows an IPv4 peer as a mapped IPv6 address.
pub(super) fn plain(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}

#[cfg(any(target_os = "linux", target_os = "android"))]
mod linux {
    use std::io::{self, IoSlice};
    use std::net::IpAddr;
    use std::os::fd::AsRawFd;

    use nix::libc::{in_addr, in_pktinfo, in6_addr, in6_pktinfo};
    use nix::sys::socket::{
        ControlMessage, MsgFlags, MultiHeaders, SockaddrStorage, sendmmsg, setsockopt, sockopt,
    };
    use quinn_udp::UdpSocketState;
    use tokio::net::UdpSocket;

    use super::{BATCH, Batches};

    /// Turns off what QUIC wants and a game does not.
    pub(super) fn trim_options(
        socket: &UdpSocket,
        state: &UdpSocketState,
        has_many_addresses: bool,
    ) -> io::Result<()> {
        // Merged datagrams would need a buffer of 64 KB each.
        if state.gro_segments() > 1 {
            setsockopt(socket, sockopt::UdpGroSegment, &false)?;
        }
        // These only cost time, and each family refuses the other's.
        _ = setsockopt(socket, sockopt::IpRecvTos, &false);
        _ = setsockopt(socket, sockopt::Ipv6RecvTClass, &false);
        if !has_many_addresses {
            _ = setsockopt(socket, sockopt::Ipv4PacketInfo, &false);
            _ = setsockopt(socket, sockopt::Ipv6RecvPacketInfo, &false);
        }
        Ok(())
    }

    /// One call takes one source address, so it ends where that changes.
    pub(super) fn send(batches: &Batches, socket: &UdpSocket) -> io::Result<usize> {
        let source = batches.outbox.front().and_then(|(_, route)| route.local);
        let run = (batches.outbox.iter()).take_while(|(_, route)| route.local == source);
        let (mut slices, mut addresses) = ([[IoSlice::new(&[])]; BATCH], [None; BATCH]);
        let mut count = 0;
        for (range, route) in run.take(BATCH) {
            slices[count] = [IoSlice::new(&batches.bytes[range.clone()])];
            addresses[count] = Some(SockaddrStorage::from(route.peer.socket));
            count += 1;
        }
        let (v4, v6);
        let (control, space) = match source {
            None => (None, None),
            Some(IpAddr::V4(ip)) => {
                let s_addr = u32::from_ne_bytes(ip.octets());
                v4 = in_pktinfo {
                    ipi_ifindex: 0,
                    ipi_spec_dst: in_addr { s_addr },
                    ipi_addr: in_addr { s_addr: 0 },
                };
                let space = nix::cmsg_space!(in_pktinfo);
                (Some(ControlMessage::Ipv4PacketInfo(&v4)), Some(space))
            }
            Some(IpAddr::V6(ip)) => {
                let s6_addr = ip.octets();
                v6 = in6_pktinfo {
                    ipi6_ifindex: 0,
                    ipi6_addr: in6_addr { s6_addr },
                };
                let space = nix::cmsg_space!(in6_pktinfo);
                (Some(ControlMessage::Ipv6PacketInfo(&v6)), Some(space))
            }
        };
        // The headers hold raw pointers, so a socket that kept them could not change threads.
        let mut headers = MultiHeaders::preallocate(count, space);
        let sent = sendmmsg(
            socket.as_raw_fd(),
            &mut headers,
            &slices[..count],
            &addresses[..count],
            control.as_slice(),
            MsgFlags::empty(),
        )?;
        Ok(sent.count())
    }
}
