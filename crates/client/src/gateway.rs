//! The client's end of one gateway connection.

use std::time::Duration;

use tickwire_transport::Endpoint;
use tickwire_wire::Reason;
use tickwire_wire::internal::{Beat, Heartbeat, write_frame};
use tickwire_wire::proto::{EnterWorldResponse, PingMessage};
use tickwire_wire::{Encoding, Envelope, FrameDecoder, Message, Payload};
use web_time::{Instant, SystemTime};

use crate::{ClientConfig, ConnectError, DisconnectCause, Hop, Ticket};

/// How long a connection that has been idle gets to show that it still works.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct GatewayHop {
    pub(crate) address: Endpoint,
    /// The character that the login token was asked for.
    pub(crate) character_id: Option<String>,
    /// Logged in with no request outstanding, so that another may be made.
    pub(crate) ready: bool,
    encoding: Encoding,
    frames: FrameDecoder,
    heartbeat: Heartbeat,
    probe_deadline: Option<Instant>,
    unsent: Vec<u8>,
}

impl GatewayHop {
    pub(crate) fn new(
        address: Endpoint,
        character_id: Option<String>,
        config: &ClientConfig,
        now: Instant,
    ) -> Self {
        Self {
            address,
            character_id,
            ready: false,
            encoding: config.protocol.encoding(),
            frames: FrameDecoder::new(),
            heartbeat: Heartbeat::new(config.heartbeat, now),
            probe_deadline: None,
            unsent: Vec::new(),
        }
    }

    pub(crate) fn send(&mut self, message: impl Payload) {
        let mut body = Vec::new();
        let encoded = message.encode_body(self.encoding, &mut body);
        if let Err(error) = encoded.and_then(|()| Ok(write_frame(&body, &mut self.unsent)?)) {
            tracing::warn!(%error, "a message for the gateway could not be encoded");
        }
    }

    /// Asks for a sign of life: after a network change a TCP connection only looks open.
    pub(crate) fn probe(&mut self, now: Instant) {
        self.send(PingMessage::default());
        self.probe_deadline = Some(now + PROBE_TIMEOUT);
    }

    pub(crate) fn take_unsent(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.unsent)).filter(|bytes| !bytes.is_empty())
    }

    pub(crate) fn handle_bytes(&mut self, bytes: &[u8]) {
        self.probe_deadline = None;
        self.frames.push(bytes);
    }

    /// The next reply to a request. Heartbeats are dealt with on the way.
    pub(crate) fn poll_reply(
        &mut self,
        now: Instant,
        wall: SystemTime,
    ) -> Result<Option<Message>, DisconnectCause> {
        while let Some(body) = self
            .frames
            .next_frame()
            .map_err(DisconnectCause::protocol)?
        {
            let envelope = Envelope::parse(body).map_err(DisconnectCause::protocol)?;
            match envelope
                .decode_for_session()
                .map_err(DisconnectCause::protocol)?
            {
                Message::Ping(ping) => self.send(ping.pong(wall)),
                Message::Pong(_) => self.heartbeat.handle_pong(now),
                Message::Kick(kick) => return Err(DisconnectCause::Kicked(kick.typed_reason())),
                Message::Disconnect(bye) => {
                    return Err(DisconnectCause::ServerDisconnect(Reason::from_text(
                        &bye.reason,
                    )));
                }
                reply @ (Message::AuthResp(_) | Message::EnterWorldResp(_)) => {
                    return Ok(Some(reply));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// What the end of the stream means.
    pub(crate) fn end_of_stream(&self) -> DisconnectCause {
        match self.frames.buffered() {
            0 => DisconnectCause::PeerClosed,
            _ => DisconnectCause::Socket("the connection closed inside a frame".to_owned()),
        }
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant) -> Result<(), DisconnectCause> {
        if self.probe_deadline.is_some_and(|deadline| deadline <= now) {
            return Err(DisconnectCause::HeartbeatTimeout);
        }
        match self.heartbeat.handle_timeout(now) {
            Some(Beat::Dead) => return Err(DisconnectCause::HeartbeatTimeout),
            Some(Beat::Ping(ping)) => self.send(ping),
            None => {}
        }
        Ok(())
    }

    pub(crate) fn deadline(&self) -> Instant {
        let beat = self.heartbeat.poll_timeout();
        self.probe_deadline.map_or(beat, |probe| probe.min(beat))
    }

    /// Reads the gateway's choice of game server.
    pub(crate) fn ticket(&self, reply: EnterWorldResponse) -> Result<Ticket, ConnectError> {
        if !reply.error.is_empty() {
            return Err(ConnectError::refused(
                Hop::Gateway,
                Reason::from_text(&reply.error),
            ));
        }
        if reply.join_token.is_empty() {
            return Err(ConnectError::BadJoinToken);
        }
        let server: Endpoint = reply.server_addr.parse()?;
        if !reply
            .transport
            .trim()
            .eq_ignore_ascii_case(EnterWorldResponse::KCP)
        {
            return Err(ConnectError::UnsupportedTransport(reply.transport));
        }
        Ok(Ticket {
            server: server.or_host(self.address.host()),
            token: reply.join_token,
            identity_key: reply.server_public_key.try_into().ok(),
        })
    }
}
