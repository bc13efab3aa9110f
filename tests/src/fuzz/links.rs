//! An established link whose peer has the keys: any KCP segments, and any frames in lane packets.

use std::time::{Duration, Instant};

use tickwire_seal::{
    ClientHandshake, Entropy, PacketOpener, PacketSealer, ServerHandshake, ServerIdentity, Trust,
};
use tickwire_transport::internal::MAX_DATAGRAM;
use tickwire_transport::{
    Channel, ConnectionId, Dialer, DialerConfig, LinkId, Listener, ListenerConfig,
};

use super::script::{Script, steps};
use crate::rig::{address, secrets};

const INJECT: u8 = 0;
const WRITE: u8 = 1;
const READ: u8 = 2;
const WAIT: u8 = 3;
const DRAIN: u8 = 4;
const CLOSE: u8 = 5;

const SEGMENTS: u8 = 0x20;

pub(super) fn kcp(input: &[u8]) {
    Server::new().run(input, |_, bytes| bytes.to_vec());
}

pub(super) fn lane_packets(input: &[u8]) {
    let mut server = Server::new();
    let id = server.listener.connection_id(server.id).unwrap();
    let [(sealer, _), (server_sealer, server_opener)] = lane_keys();
    let link = server.listener.link_mut(server.id).unwrap();
    link.start_lane(server_sealer, server_opener, id);
    let mut number = 0_u64;
    server.run(input, |argument, payload| {
        // The top bits of the argument step the number: on, back, or far ahead.
        number = number.saturating_add_signed(
            [1, 1, 2, 0, -3, -1100, 1000, 1 << 21][usize::from(argument >> 5)],
        );
        lane_packet(&sealer, id, number, payload)
    });
}

fn lane_packet(sealer: &PacketSealer, id: ConnectionId, number: u64, payload: &[u8]) -> Vec<u8> {
    let [.., high, middle, low] = (number % (1 << 22)).to_be_bytes();
    let header = [&id.0.to_le_bytes()[..], &[0x80 | high, middle, low]].concat();
    let mut payload = payload.to_vec();
    let tag = sealer.seal(number, &header, &mut payload);
    [&header[..], &payload, &tag].concat()
}

/// The client's keys, and the server's.
fn lane_keys() -> [(PacketSealer, PacketOpener); 2] {
    let (client, identity) = (
        ClientHandshake::from_private_key(&[1; 32]),
        ServerIdentity::from_seed(&[2; 32]),
    );
    let (server, reply) = ServerHandshake::from_private_key(&[3; 32])
        .accept("id", &client.public_key(), &secrets(), &identity)
        .unwrap();
    let (client, _) = client
        .finish("id", &reply.hello(), &Trust::default())
        .unwrap();
    [client, server].map(|session| session.lane.derive(b""))
}

struct Server {
    listener: Listener,
    id: LinkId,
    /// The honest peer that opened the link. Only seeds make further use of it.
    dialer: Dialer,
    now: Instant,
}

impl Server {
    fn new() -> Self {
        let (now, mut initial) = (Instant::now(), Vec::new());
        let mut dialer = Dialer::new(now, DialerConfig::default(), Entropy::from_seed(1)).unwrap();
        dialer.link_mut().send_frame(b"open").unwrap();
        dialer.poll_transmit(now, &mut initial);
        let mut config = ListenerConfig::default();
        (config.link.receive_buffer, config.link.unreliable_buffer) = (2048, 2048);
        config.link.send_buffer = 200_000;
        let mut listener = Listener::new(config, Entropy::from_seed(2)).unwrap();
        listener.handle_datagram(now, address(1, 1), &mut initial);
        let id = listener.poll_event().unwrap().link();
        listener.link_mut(id).unwrap().mark_authenticated();
        Self {
            listener,
            id,
            dialer,
            now,
        }
    }

    /// `wrap` makes a datagram of a step's argument and bytes.
    fn run(&mut self, input: &[u8], mut wrap: impl FnMut(u8, &[u8]) -> Vec<u8>) {
        for (operation, argument, bytes) in steps(input) {
            match operation % 6 {
                INJECT => self.step(INJECT, argument, &mut wrap(argument, bytes), |_| {}),
                other => self.step(other, argument, &mut [], |_| {}),
            }
        }
    }

    fn step(
        &mut self,
        operation: u8,
        argument: u8,
        datagram: &mut [u8],
        mut sent: impl FnMut(&mut [u8]),
    ) {
        let (amount, mut out) = (usize::from(argument).pow(2), Vec::new());
        let Some(link) = self.listener.link_mut(self.id) else {
            return;
        };
        match operation {
            INJECT => {
                let from = address(1, 1 + u16::from(argument % 4 == 3));
                self.listener.handle_datagram(self.now, from, datagram);
            }
            WRITE => {
                link.send_frame(&vec![argument; amount]).ok();
                link.send_unreliable(Channel::new(0).unwrap(), &vec![0; amount / 8])
                    .ok();
            }
            READ => while link.poll_frame(&mut out) || link.poll_unreliable(&mut out).is_some() {},
            WAIT => {
                self.now += Duration::from_millis(amount as u64 / 8);
                self.listener.handle_timeout(self.now);
            }
            DRAIN => {
                while self.listener.poll_event().is_some() {}
                let mut left = 1000;
                while self.listener.poll_transmit(self.now, &mut out).is_some() {
                    left -= 1;
                    assert!(left > 0);
                    assert!(out.len() <= MAX_DATAGRAM);
                    sent(&mut out);
                }
            }
            CLOSE.. => link.close(),
        }
    }
}

/// A real exchange with some loss, each of the peer's datagrams behind `prefix`.
fn exchange(prefix: &[u8]) -> Script {
    let (mut server, mut script, mut out) = (Server::new(), Script::default(), Vec::new());
    for round in 0..8 {
        let mut replies = Vec::new();
        for (operation, argument) in [(WRITE, round * 9), (DRAIN, 0), (WAIT, 15), (READ, 0)] {
            script.step(operation, argument, []);
            server.step(operation, argument, &mut [], |sent| {
                replies.push(sent.to_vec())
            });
        }
        for reply in replies.iter_mut().skip(usize::from(round == 5)) {
            server.dialer.handle_datagram(server.now, reply);
        }
        server.dialer.link_mut().send_frame(b"frame").unwrap();
        while server.dialer.poll_transmit(server.now, &mut out) {
            if round != 2 {
                script.step(INJECT, 0, [prefix, &out].concat());
                server.step(INJECT, 0, &mut out, |_| {});
            }
        }
    }
    script
}

pub(super) fn kcp_seeds() -> Vec<Vec<u8>> {
    let mut script = exchange(&[]);
    script.step(CLOSE, 0, []).step(DRAIN, 0, []);
    vec![script.0]
}

pub(super) fn lane_seeds() -> Vec<Vec<u8>> {
    let mut frames = Script::default();
    let payloads: [&[u8]; 6] = [
        b"\x50\x83\x02hi\x04last message",
        b"\x41\x60\x02\x00\x10",
        b"\x21\x01\x02\x03\x04\x05\x06\x07\x08",
        b"\x22\x01\x02\x03\x04\x05\x06\x07\x08",
        b"\x80\x80\x03abc",
        b"\x23",
    ];
    for (argument, payload) in (0..).zip(payloads) {
        frames
            .step(INJECT, argument, payload)
            .step(DRAIN, 0, [])
            .step(WAIT, 30, []);
    }
    vec![exchange(&[SEGMENTS]).0, frames.0]
}
