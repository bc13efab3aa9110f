//! One client's connection: its frames, its timers, and where each request goes.

use std::collections::VecDeque;
use std::fmt;
use std::net::IpAddr;
use std::ops::ControlFlow::{Break, Continue};

use tickwire_transport::internal::RateLimiter;
use tickwire_wire::Reason;
use tickwire_wire::internal::{Beat, Heartbeat, version};
use tickwire_wire::proto::{AuthResponse, EnterWorldResponse};
use tickwire_wire::{Encoding, Envelope, FrameDecoder, Message, MsgType};
use web_time::Instant;

use super::entry::{Entry, RETRY_INTERVAL};
use super::login::Login;
use super::shared::{Ending, Flow, Now, Shared};
use super::{ConnectionKey, GatewayConfig};

#[derive(Debug)]
pub(super) struct Connection {
    pub(super) key: ConnectionKey,
    pub(super) peer: IpAddr,
    /// It has logged in, and no longer counts against its address's rate.
    pub(super) refunded: bool,
    pub(super) login: Login,
    /// Requests to enter the world, of which the first is waiting for an answer from elsewhere.
    pub(super) entries: VecDeque<Entry>,
    /// The deadline under which the core has indexed this connection.
    pub(super) wake_at: Instant,
    /// That of the first frame.
    encoding: Option<Encoding>,
    frames: FrameDecoder,
    limiter: RateLimiter,
    heartbeat: Heartbeat,
}

impl Connection {
    pub(super) fn new(
        key: ConnectionKey,
        peer: IpAddr,
        config: &GatewayConfig,
        now: Instant,
    ) -> Self {
        let mut connection = Self {
            key,
            peer,
            refunded: false,
            login: Login::Awaited {
                since: now,
                lapsed: false,
            },
            entries: VecDeque::new(),
            wake_at: now,
            encoding: None,
            frames: FrameDecoder::new(),
            limiter: RateLimiter::new(config.frame_rate),
            heartbeat: Heartbeat::new(config.heartbeat, now),
        };
        connection.wake_at = connection.deadline(config, now);
        connection
    }

    pub(super) fn buffered(&self) -> usize {
        self.frames.buffered()
    }

    /// Since when it has been without a session, if it has none.
    pub(super) fn unauthenticated_since(&self) -> Option<(Instant, ConnectionKey)> {
        match self.login {
            Login::Awaited { since, .. } => Some((since, self.key)),
            Login::Active(_) => None,
        }
    }

    pub(super) fn deadline(&self, config: &GatewayConfig, now: Instant) -> Instant {
        let retry = self.entries.front().map(|_| now + RETRY_INTERVAL);
        let others = [self.login.deadline(config), retry].into_iter().flatten();
        others.fold(self.heartbeat.poll_timeout(), Instant::min)
    }

    pub(super) fn handle_bytes(&mut self, shared: &mut Shared, bytes: &[u8], now: Now) -> Flow {
        let mut frames = std::mem::take(&mut self.frames);
        frames.push(bytes);
        loop {
            match frames.next_frame() {
                Ok(Some(body)) => self.handle_frame(shared, body, now)?,
                Ok(None) => break,
                Err(error) => return self.malformed(&error),
            }
        }
        // The room that finished frames took is given back, since `max_buffered` does not count it.
        match bytes.len().checked_sub(frames.buffered()) {
            Some(finished) => self.frames.push(&bytes[finished..]),
            None => self.frames = frames,
        }
        Continue(())
    }

    pub(super) fn handle_timeout(&mut self, shared: &mut Shared, now: Now) -> Flow {
        self.check_login(shared, now.instant)?;
        match self.heartbeat.handle_timeout(now.instant) {
            Some(Beat::Ping(ping)) => self.send(shared, ping),
            Some(Beat::Dead) => return Break(Ending::HeartbeatTimeout),
            None => {}
        }
        self.advance_entries(shared, now);
        Continue(())
    }

    fn handle_frame(&mut self, shared: &mut Shared, body: &[u8], now: Now) -> Flow {
        let envelope = match Envelope::parse(body) {
            Ok(envelope) => envelope,
            Err(error) => return self.malformed(&error),
        };
        self.encoding.get_or_insert(envelope.encoding());
        if !self.limiter.take(now.instant) {
            return self.rate_limited(shared);
        }
        self.check_login(shared, now.instant)?;

        match envelope.kind() {
            Some(MsgType::Auth) => return self.handle_auth(shared, &envelope, now),
            Some(MsgType::Ping | MsgType::Pong) => self.handle_heartbeat(shared, &envelope, now),
            kind => match (self.login.renew(now.instant), kind) {
                (Err(error), Some(MsgType::EnterWorld)) => self.refuse_entry(shared, error),
                (Err(error), _) => self.refuse(shared, error),
                (Ok(()), Some(MsgType::EnterWorld)) => {
                    return self.handle_enter_world(shared, &envelope, now);
                }
                (Ok(()), Some(MsgType::Disconnect)) => return Break(Ending::Goodbye),
                (Ok(()), _) => {}
            },
        }
        Continue(())
    }

    fn handle_heartbeat(&mut self, shared: &mut Shared, envelope: &Envelope<'_>, now: Now) {
        match envelope.decode() {
            Ok(Message::Ping(ping)) => self.send(shared, ping.pong(now.wall)),
            Ok(Message::Pong(_)) => {
                self.heartbeat.handle_pong(now.instant);
                // Pongs are welcome without a session too.
                self.login.renew(now.instant).ok();
            }
            _ => tracing::debug!(connection = %self.key, "ignoring a malformed heartbeat"),
        }
    }

    pub(super) fn send(&self, shared: &mut Shared, message: impl Into<Message>) {
        // A ping can precede the client's first frame, and every client reads JSON.
        let encoding = self.encoding.unwrap_or(Encoding::Json);
        shared.outbox.send(self.key, encoding, &message.into());
    }

    pub(super) fn refuse(&self, shared: &mut Shared, error: Reason) {
        let refusal = AuthResponse {
            error: error.as_str().to_owned(),
            protocol_version: version::CURRENT,
            ..Default::default()
        };
        self.send(shared, refusal);
    }

    pub(super) fn refuse_entry(&self, shared: &mut Shared, error: Reason) {
        shared.stats.refused_entries += 1;
        self.send(
            shared,
            EnterWorldResponse {
                error: error.as_str().to_owned(),
                ..Default::default()
            },
        );
    }

    pub(super) fn rate_limited(&self, shared: &mut Shared) -> Flow {
        self.refuse(shared, Reason::GatewayRateLimited);
        Break(Ending::RateLimited)
    }

    fn malformed(&self, error: &dyn fmt::Display) -> Flow {
        tracing::debug!(connection = %self.key, error = error.to_string(), "malformed frame");
        Break(Ending::Malformed)
    }
}
