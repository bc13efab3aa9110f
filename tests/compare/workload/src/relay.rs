//! Counts a client's datagrams, below whichever library sends them.
//!
//! A relay is polled just before and just after its client's frame. Loopback delivers within the
//! call that sends, so it adds no delay. Nothing waits on its sockets, so the server does not pay
//! for waking it, and sees what it would see of the client alone.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use crate::report::Traffic;

/// No library here sends a datagram longer than an Ethernet frame.
const LONGEST: usize = 2048;

/// How a client reaches the server.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    /// Where the client sends.
    pub relay: SocketAddr,
    /// Where the server listens, which a connect token has to name.
    pub server: SocketAddr,
}

#[derive(Debug)]
pub(crate) struct Relay {
    to_client: UdpSocket,
    to_server: UdpSocket,
    client: Option<SocketAddr>,
    pub(crate) route: Route,
    pub(crate) down: Traffic,
    pub(crate) up: Traffic,
}

impl Relay {
    pub(crate) fn new(server: SocketAddr) -> io::Result<Self> {
        let (to_client, to_server) = (polled_socket()?, polled_socket()?);
        to_server.connect(server)?;
        let relay = to_client.local_addr()?;
        Ok(Self {
            to_client,
            to_server,
            client: None,
            route: Route { relay, server },
            down: Traffic::default(),
            up: Traffic::default(),
        })
    }

    /// Passes on what the server has sent.
    pub(crate) fn pass_down(&mut self) {
        let mut datagram = [0; LONGEST];
        while let Some(client) = self.client
            && let Ok(len) = self.to_server.recv(&mut datagram)
        {
            self.down.add(len);
            _ = self.to_client.send_to(&datagram[..len], client);
        }
    }

    /// Passes on what the client has sent.
    pub(crate) fn pass_up(&mut self) {
        let mut datagram = [0; LONGEST];
        while let Ok((len, client)) = self.to_client.recv_from(&mut datagram) {
            self.client = Some(client);
            self.up.add(len);
            _ = self.to_server.send(&datagram[..len]);
        }
    }
}

impl Traffic {
    fn add(&mut self, len: usize) {
        self.packets += 1;
        self.bytes += len as u64;
    }
}

fn polled_socket() -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    fn receive(socket: &UdpSocket, mut pass: impl FnMut()) -> (Vec<u8>, SocketAddr) {
        let (mut datagram, started) = ([0; LONGEST], Instant::now());
        while started.elapsed() < Duration::from_secs(10) {
            pass();
            if let Ok((len, from)) = socket.recv_from(&mut datagram) {
                return (datagram[..len].to_vec(), from);
            }
        }
        panic!("nothing was passed on");
    }

    #[test]
    fn datagrams_pass_unchanged_and_are_counted_each_way() -> io::Result<()> {
        let (client, server) = (polled_socket()?, polled_socket()?);
        let mut relay = Relay::new(server.local_addr()?)?;
        client.send_to(b"input", relay.route.relay)?;
        let (input, peer) = receive(&server, || relay.pass_up());
        assert_eq!(input, b"input");
        for state in [vec![1; 1472], vec![2; 28]] {
            server.send_to(&state, peer)?;
            let received = receive(&client, || relay.pass_down());
            assert_eq!(received, (state, relay.route.relay));
        }
        let counts = [relay.up, relay.down].map(|way| (way.packets, way.bytes));
        assert_eq!(counts, [(1, 5), (2, 1500)]);
        Ok(())
    }
}
