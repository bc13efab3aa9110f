//! Each hop as a plain exchange of messages, without the retries that would hide a fault.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use tickwire::seal::{DatagramKey, Entropy};
use tickwire::transport::DialerConfig;
use tickwire_transport::internal::{FrameStreamError, PeerSocket};
use tickwire_transport::{Dialer, FrameStream, Link, UdpSocket};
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
    socket: PeerSocket,
    datagram: Vec<u8>,
}

impl GameHop {
    pub(super) fn dial(server: Vec<SocketAddr>, datagram_key: Option<DatagramKey>) -> Result<Self> {
        let mut config = DialerConfig::default();
        config.datagram_key = datagram_key;
        // Each step has its own deadline.
        config.link.silence_timeout = Duration::from_secs(60);
        Ok(Self {
            dialer: Dialer::new(Instant::now(), config, Entropy::from_os()?)?,
            socket: PeerSocket::open(
                server,
                Arc::new(|peer| Ok(Box::new(UdpSocket::for_peer(peer)?))),
            )?,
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
                poll_fn(|cx| Poll::Ready(self.socket.send(cx, &self.datagram))).await?;
            }
            if done(self.link()) {
                return Ok(());
            }
            if let Some(cause) = self.link().close_cause() {
                bail!(cause);
            }
            let deadline = self.dialer.poll_timeout().unwrap_or_else(Instant::now);
            let arrival = poll_fn(|cx| self.socket.poll_recv(cx, &mut self.datagram));
            if let Ok(is_the_servers) = tokio::time::timeout_at(deadline.into(), arrival).await
                && is_the_servers?
            {
                self.dialer
                    .handle_datagram(Instant::now(), &mut self.datagram);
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
