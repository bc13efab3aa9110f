//! Each hop as a plain exchange of messages, without the retries that would hide a fault.

use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use tickwire::seal::{DatagramKey, Entropy};
use tickwire::transport::DialerConfig;
use tickwire_transport::internal::FrameStreamError;
use tickwire_transport::{DatagramSocket, Dialer, FrameStream, Link, UdpSocket};
use tickwire_wire::{Encoding, Message};

use super::advice::refused;

/// Tells the answer to the probe's own ping from a stray pong.
pub(super) const PING_STAMP: i64 = 0x7072_6f62;

pub(super) trait Hop {
    async fn send_body(&mut self, body: &[u8]) -> Result<()>;
    async fn receive_body(&mut self, body: &mut Vec<u8>) -> Result<()>;

    async fn send(&mut self, message: impl Into<Message>) -> Result<()> {
        let mut body = Vec::new();
        message.into().encode(Encoding::Protobuf, &mut body)?;
        self.send_body(&body).await
    }

    /// The next message that is not the peer's heartbeat. A kick or a disconnect is an error.
    async fn receive(&mut self) -> Result<Message> {
        let mut body = Vec::new();
        loop {
            self.receive_body(&mut body).await?;
            match Message::decode(&body)? {
                Message::Ping(ping) => self.send(ping.pong(SystemTime::now())).await?,
                Message::Kick(kick) => return Err(refused(&kick.reason)),
                Message::Disconnect(goodbye) => return Err(refused(&goodbye.reason)),
                Message::Pong(pong) if pong.timestamp != PING_STAMP => {}
                Message::Unknown(_) => {}
                message => return Ok(message),
            }
        }
    }

    async fn ask(&mut self, message: impl Into<Message>) -> Result<Message> {
        self.send(message).await?;
        self.receive().await
    }
}

impl Hop for FrameStream {
    async fn send_body(&mut self, body: &[u8]) -> Result<()> {
        Ok(Self::send(self, body).await?)
    }

    async fn receive_body(&mut self, body: &mut Vec<u8>) -> Result<()> {
        match self.recv(body).await {
            Ok(true) => Ok(()),
            Ok(false) => bail!("the connection was closed"),
            Err(FrameStreamError::Length(_)) => bail!("the answer is not in protocol 3's framing"),
            Err(error) => bail!(error),
        }
    }
}

pub(super) struct GameHop {
    dialer: Dialer,
    socket: Box<dyn DatagramSocket>,
    server: SocketAddr,
    datagram: Vec<u8>,
}

impl GameHop {
    pub(super) fn dial(server: SocketAddr, datagram_key: Option<DatagramKey>) -> Result<Self> {
        let mut config = DialerConfig::default();
        config.datagram_key = datagram_key;
        // Each step has its own deadline.
        config.link.silence_timeout = Duration::from_secs(60);
        Ok(Self {
            dialer: Dialer::new(Instant::now(), config, Entropy::from_os()?)?,
            socket: Box::new(UdpSocket::for_peer(server)?),
            server,
            datagram: Vec::new(),
        })
    }

    pub(super) fn link(&mut self) -> &mut Link {
        self.dialer.link_mut()
    }

    /// Runs the link until `done`, or until it ends.
    pub(super) async fn run_until(
        &mut self,
        mut done: impl FnMut(&mut Link) -> bool,
    ) -> Result<()> {
        loop {
            self.dialer.handle_timeout(Instant::now());
            while self
                .dialer
                .poll_transmit(Instant::now(), &mut self.datagram)
            {
                self.socket.send_to(&self.datagram, self.server).await?;
            }
            if done(self.link()) {
                return Ok(());
            }
            if let Some(cause) = self.link().close_cause() {
                bail!(cause);
            }
            let deadline = self.dialer.poll_timeout().unwrap_or_else(Instant::now);
            let arrival =
                tokio::time::timeout_at(deadline.into(), self.socket.recv_from(&mut self.datagram));
            if let Ok(from) = arrival.await {
                let from = from?;
                if (from.ip().to_canonical(), from.port())
                    == (self.server.ip().to_canonical(), self.server.port())
                {
                    self.dialer
                        .handle_datagram(Instant::now(), &mut self.datagram);
                }
            }
        }
    }
}

impl Hop for GameHop {
    async fn send_body(&mut self, body: &[u8]) -> Result<()> {
        Ok(self.link().send_frame(body)?)
    }

    async fn receive_body(&mut self, body: &mut Vec<u8>) -> Result<()> {
        self.run_until(|link| link.poll_frame(body)).await
    }
}
