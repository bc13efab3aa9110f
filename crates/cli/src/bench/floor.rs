//! The floor: a loop that moves the same datagrams as the server did, and does nothing else.
//!
//! It is as cheap as we can make it. Like the server it batches its calls, and it wakes once a
//! millisecond instead of once a datagram.

use std::array;
use std::io::{IoSlice, IoSliceMut};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::socket::{self, MsgFlags, MultiHeaders, SockaddrIn, sockopt};
use serde::{Deserialize, Serialize};

use super::child::{self, Child, Flow, Role, Usage};

const BATCH: usize = 32;
const ROOM: usize = 1500;
const NAP: Duration = Duration::from_millis(1);
const TICKS_PER_SECOND: f64 = 60.0;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(super) struct Load {
    peers: usize,
    down: Pace,
    up: Pace,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
struct Pace {
    per_second: f64,
    size: usize,
}

impl Load {
    pub(super) fn like(server: &Usage, peers: usize) -> Self {
        let pace = |flow: Flow| Pace {
            per_second: flow.datagrams as f64 / server.seconds,
            size: ((flow.bytes / flow.datagrams.max(1)) as usize).min(ROOM),
        };
        Self {
            peers,
            down: pace(server.sent),
            up: pace(server.received),
        }
    }
}

/// Plays the peers' part for a second and then for `length`, and gives the floor's usage in that.
pub(super) fn measure(cores: Vec<usize>, load: Load, length: Duration) -> Result<Usage> {
    let mut floor = Child::start(&Role::Floor { cores, load })?;
    let peers = (0..load.peers).map(|_| bind());
    let peers = peers.collect::<Result<Vec<_>>>()?;
    let (started, mut sent, mut buffer) = (Instant::now(), 0, [0; ROOM]);
    let mut run_until = |end: Duration, to: SocketAddr| {
        while started.elapsed() < end {
            let due = (started.elapsed().as_secs_f64() * load.up.per_second) as usize;
            for peer in (sent..due).map(|nth| &peers[nth % peers.len()]) {
                peer.send_to(&buffer[..load.up.size], to).ok();
                while peer.recv(&mut buffer).is_ok() {}
            }
            sent = due;
            std::thread::sleep(NAP);
        }
    };
    run_until(Duration::from_secs(1), floor.address);
    let start = floor.usage()?;
    run_until(Duration::from_secs(1) + length, floor.address);
    Ok(floor.usage()?.since(&start))
}

pub(super) fn serve(load: Load) -> Result<()> {
    let socket = bind()?;
    let wanted = tickwire_transport::UdpSocket::WANTED_BUFFER;
    socket::setsockopt(&socket, sockopt::RcvBuf, &wanted)?;
    socket::setsockopt(&socket, sockopt::SndBuf, &wanted)?;
    let address = socket.local_addr()?;
    let counts = Arc::new(Mutex::new(<[Flow; 2]>::default()));
    let shared = Arc::clone(&counts);
    std::thread::spawn(move || run(&socket, load, &shared));
    child::answer(address, |usage| {
        [usage.sent, usage.received] = *counts.lock().unwrap_or_else(PoisonError::into_inner);
    })
}

fn run(socket: &UdpSocket, load: Load, counts: &Mutex<[Flow; 2]>) -> ! {
    let (fd, flags) = (socket.as_raw_fd(), MsgFlags::empty());
    let mut inbound = MultiHeaders::<SockaddrIn>::preallocate(BATCH, None);
    let mut outbound = MultiHeaders::<SockaddrIn>::preallocate(BATCH, None);
    let (mut buffers, payload) = (vec![[0; ROOM]; BATCH], vec![0; load.down.size]);
    let (mut peers, started) = (Vec::new(), Instant::now());
    let (mut offered, mut sent, mut received) = (0, Flow::default(), Flow::default());
    loop {
        let mut batch = BATCH;
        while batch == BATCH {
            let mut rest = buffers.iter_mut();
            let mut slices: [_; BATCH] =
                array::from_fn(|_| [IoSliceMut::new(rest.next().map_or(&mut [], |one| one))]);
            batch = 0;
            let messages = socket::recvmmsg(fd, &mut inbound, &mut slices, flags, None);
            for message in messages.into_iter().flatten() {
                batch += 1;
                received.datagrams += 1;
                received.bytes += message.bytes as u64;
                // They send in turn, so the first datagrams name each of them once.
                if peers.len() < load.peers {
                    peers.push(message.address);
                }
            }
        }
        let ticks = (started.elapsed().as_secs_f64() * TICKS_PER_SECOND).floor();
        let due = (ticks * load.down.per_second / TICKS_PER_SECOND) as usize;
        while offered < due && !peers.is_empty() {
            let count = BATCH.min(due - offered);
            let to: [_; BATCH] = array::from_fn(|nth| peers[(offered + nth) % peers.len()]);
            let slices = &[[IoSlice::new(&payload)]; BATCH][..count];
            let results = socket::sendmmsg(fd, &mut outbound, slices, &to[..count], [], flags);
            let taken = results.map_or(0, Iterator::count) as u64;
            sent.datagrams += taken;
            sent.bytes += taken * payload.len() as u64;
            offered += count;
        }
        *counts.lock().unwrap_or_else(PoisonError::into_inner) = [sent, received];
        std::thread::sleep(NAP);
    }
}

fn bind() -> Result<UdpSocket> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}
