//! A steady stream of bad datagrams, and of joins that stop part of the way.

use std::collections::VecDeque;
use std::fmt;
use std::io::Write;
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::time::{Instant, SystemTime};

use anyhow::Result;
use tickwire_seal::{Claims, ClientHandshake, Entropy, Secrets};
use tickwire_transport::{Dialer, DialerConfig};
use tickwire_wire::proto::{AuthRequest, JoinTokenRequest, SealedClientHello};
use tickwire_wire::{Encoding, Message};

/// Each round is one join, one gateway connection and [`DATAGRAMS_PER_ROUND`].
pub(crate) const ROUNDS_PER_SECOND: u64 = 10;
const DATAGRAMS_PER_ROUND: u64 = 100;
/// Sockets stay open until the server has given up on them, so that its answers reach no other.
const KEPT_ROUNDS: usize = 120;

pub(crate) struct Junk {
    gateway: SocketAddr,
    game: SocketAddr,
    entropy: Entropy,
    rounds: u64,
    open: VecDeque<(UdpSocket, TcpStream)>,
}

impl Junk {
    pub(crate) fn new(gateway: SocketAddr, game: SocketAddr) -> Self {
        Self {
            gateway,
            game,
            entropy: Entropy::from_seed(1),
            rounds: 0,
            open: VecDeque::new(),
        }
    }

    pub(crate) fn send_round(&mut self) -> Result<()> {
        self.rounds += 1;
        let socket = UdpSocket::bind((self.game.ip(), 0))?;
        let initial = self.half_join(&socket)?;
        for _ in 0..DATAGRAMS_PER_ROUND {
            socket.send_to(&self.datagram(&initial), self.game)?;
        }
        let stream = self.half_login()?;
        self.open.push_back((socket, stream));
        self.open
            .drain(..self.open.len().saturating_sub(KEPT_ROUNDS));
        Ok(())
    }

    /// Starts a join that is never finished, and gives its first datagram.
    fn half_join(&mut self, socket: &UdpSocket) -> Result<Vec<u8>> {
        let (id, key) = (self.entropy.uuid(), ClientHandshake::new(&mut self.entropy));
        let mut claims = Claims::join(&id, "game-1", &id, SystemTime::now());
        let (mut secrets, step) = (Secrets::development_join(), self.rounds % 5);
        match step {
            0 => secrets = Secrets::development_login(),
            // An unbound token gets a slot at once, which is then held.
            1 => {}
            _ => claims.client_key = Some(key.public_key()),
        }
        let now = Instant::now();
        let mut dialer = Dialer::new(now, DialerConfig::default(), self.entropy.fork())?;
        let link = dialer.link_mut();
        let request = JoinTokenRequest {
            token: secrets.sign(&claims),
            protocol_version: 3,
            ..Default::default()
        };
        match step {
            2 => link.send_frame(&[0; 4000])?,
            _ => link.send_message(Encoding::Protobuf, &request)?,
        }
        if step == 3 {
            let public_key = key.public_key().into();
            link.send_message(Encoding::Protobuf, &SealedClientHello { public_key })?;
        }
        let mut initial = Vec::new();
        dialer.poll_transmit(now, &mut initial);
        socket.send_to(&initial, self.game)?;
        Ok(initial)
    }

    /// Noise, noise shaped like a lane packet or a segment, or a damaged initial datagram.
    fn datagram(&mut self, initial: &[u8]) -> Vec<u8> {
        let roll = self.entropy.next_u32() as usize;
        let mut noise = vec![0; roll / 4 % 1600];
        self.entropy.fill(&mut noise);
        match (roll % 4, noise.len()) {
            (0, 5..) => noise[4] = 0x80,
            (1, 6..) => noise[..6].copy_from_slice(&initial[..6]),
            (2, len) => {
                noise = initial.to_vec();
                noise[4 + len % 20] ^= 1 << (len % 7);
            }
            _ => {}
        }
        noise
    }

    /// Sends all of a login or half of one, and then nothing.
    fn half_login(&mut self) -> Result<TcpStream> {
        let claims = Claims::login(self.entropy.uuid(), SystemTime::now());
        let token = Secrets::development_login().sign(&claims);
        let mut frame = Vec::new();
        Message::from(AuthRequest {
            token,
            protocol_version: 3,
        })
        .encode_frame(Encoding::Protobuf, &mut frame)?;
        let mut stream = TcpStream::connect(self.gateway)?;
        stream.write_all(&frame[..frame.len() >> (self.rounds % 2)])?;
        Ok(stream)
    }
}

impl fmt::Display for Junk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rounds, datagrams) = (self.rounds, self.rounds * DATAGRAMS_PER_ROUND);
        write!(
            f,
            "{datagrams} datagrams, {rounds} half-finished joins, {rounds} idle gateway connections"
        )
    }
}
