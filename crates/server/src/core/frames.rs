//! What a playing client sends.

use tickwire_game::{Game, TickTime};
use tickwire_transport::LinkId;
use tickwire_wire::internal::Beat;
use tickwire_wire::proto::{
    CommandRequest, CommandResult, InputMessage, PingMessage, TransferMapRequest,
    TransferMapResponse,
};
use tickwire_wire::{Envelope, MsgType, Payload, Reason};

use super::ServerCore;
use crate::EndCause;

impl<G: Game> ServerCore<G> {
    /// Reads everything that a link has received.
    pub(super) fn read(&mut self, id: LinkId) {
        self.prefetch(id);
        let mut buffer = std::mem::take(&mut self.buffer);
        while self
            .listener
            .link_mut(id)
            .is_some_and(|link| link.poll_frame(&mut buffer))
        {
            if self.handshakes.contains_key(&id) {
                self.handle_handshake_frame(id, &buffer);
            } else if let Err(cause) = self.handle_frame(id, &buffer) {
                self.end(id, cause);
            }
        }
        let arrival = (self.now, self.arrival());
        if let (Some(link), Some(session)) =
            (self.listener.link_mut(id), self.sessions.get_mut(&id))
        {
            let (realm, stats) = (&mut self.realm, &mut self.stats);
            session.read_unreliable(link, &mut buffer, arrival, realm, &self.config, stats);
        }
        self.buffer = buffer;
    }

    /// Runs the commands that wait. One that is ahead of its client's rate waits on, unless its
    /// link `is_ending`.
    pub(super) fn run_commands(&mut self, is_ending: impl Fn(LinkId) -> bool) {
        for _ in 0..self.commands.len() {
            let Some((link, command)) = self.commands.pop_front() else {
                break;
            };
            let Some(session) = self.sessions.get_mut(&link) else {
                self.stats.commands_dropped += 1;
                continue;
            };
            if !session.pay_for_command(self.now) && !is_ending(link) {
                self.commands.push_back((link, command));
                continue;
            }
            self.stats.commands_run += 1;
            let result = session.run_command(command, &mut self.realm);
            // A push that the command caused goes out before its result.
            self.deliver_outgoing();
            if let Err(cause) = self.send(link, &result) {
                self.end(link, cause);
            }
        }
    }

    pub(super) fn poll_heartbeats(&mut self) {
        let now = self.now;
        let beats = self
            .sessions
            .iter_mut()
            .filter_map(|(link, session)| Some((*link, session.heartbeat.handle_timeout(now)?)));
        for (link, beat) in beats.collect::<Vec<_>>() {
            let outcome = match beat {
                Beat::Ping(ping) => self.send(link, &ping),
                Beat::Dead => Err(EndCause::HeartbeatTimeout),
            };
            if let Err(cause) = outcome {
                self.end(link, cause);
            }
        }
    }

    /// Only the types that clients send are decoded; any other is ignored.
    fn handle_frame(&mut self, id: LinkId, frame: &[u8]) -> Result<(), EndCause> {
        let arrival = self.arrival();
        let Some(session) = self.sessions.get_mut(&id) else {
            return Ok(());
        };
        let envelope = Envelope::parse_from_client(frame).map_err(EndCause::protocol)?;
        session.encoding = session.codec.follow_encoding(envelope.encoding());
        match envelope.kind() {
            Some(MsgType::Input) => {
                let input = InputMessage::decode_payload(&envelope).map_err(EndCause::protocol)?;
                session.handle_input(arrival, &input, &mut self.stats);
            }
            Some(MsgType::Resync) => session.codec.request_keyframe(),
            Some(MsgType::Ping) => {
                let ping = PingMessage::decode_payload(&envelope).map_err(EndCause::protocol)?;
                self.send(id, &ping.pong(self.wall))?;
            }
            Some(MsgType::Pong) => session.heartbeat.handle_pong(self.now),
            Some(MsgType::Command) => {
                let request = CommandRequest::decode_payload(&envelope);
                let seq = request.as_ref().map_or(0, |request| request.seq);
                let accepted = request
                    .map_err(|_| Reason::InvalidPayload)
                    .and_then(|request| {
                        session.accept_command(&request, &self.config, &mut self.stats, self.now)
                    });
                match accepted {
                    Ok(command) => self.commands.push_back((id, command)),
                    Err(reason) => self.refuse_command(id, seq, &reason)?,
                }
            }
            Some(MsgType::TransferMap) => self.handle_transfer(id, &envelope)?,
            Some(MsgType::Disconnect) => {
                self.run_commands(|link| link == id);
                return Err(EndCause::Goodbye);
            }
            _ => self.stats.frames_ignored += 1,
        }
        Ok(())
    }

    fn refuse_command(&mut self, link: LinkId, seq: u32, reason: &Reason) -> Result<(), EndCause> {
        self.stats.commands_refused += 1;
        let error = reason.as_str().to_owned();
        self.send(
            link,
            &CommandResult {
                seq,
                error,
                ..CommandResult::default()
            },
        )
    }

    fn handle_transfer(&mut self, link: LinkId, envelope: &Envelope<'_>) -> Result<(), EndCause> {
        let map_id = TransferMapRequest::decode_payload(envelope)
            .unwrap_or_default()
            .map_id;
        let refusal = if map_id.is_empty() {
            Some(Reason::MapIdRequired)
        } else if map_id == self.config.map_id {
            Some(Reason::AlreadyOnThisMap)
        } else if !self.roster.may_exist(&map_id, self.now) {
            Some(Reason::MapNotAvailable)
        } else {
            None
        };
        // The client gives up on its commands once it is released.
        self.run_commands(|ending| ending == link && refusal.is_none());
        let reply = TransferMapResponse {
            ok: refusal.is_none(),
            error: refusal.as_ref().map_or("", Reason::as_str).to_owned(),
        };
        self.send(link, &reply)?;
        refusal.map(drop).ok_or(EndCause::Transferred)
    }

    pub(super) fn send(&mut self, id: LinkId, message: &impl Payload) -> Result<(), EndCause> {
        match (self.sessions.get(&id), self.listener.link_mut(id)) {
            (Some(session), Some(link)) => session.send(link, message),
            _ => Ok(()),
        }
    }

    fn arrival(&self) -> TickTime {
        TickTime::new(self.world().tick(), self.clock.fraction(self.now))
    }
}
