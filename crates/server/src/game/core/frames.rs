//! What a playing client sends.

use tickwire_game::{Game, TickTime};
use tickwire_transport::LinkId;
use tickwire_wire::Reason;
use tickwire_wire::proto::{
    CommandRequest, CommandResult, InputMessage, PingMessage, PongMessage, TransferMapRequest,
    TransferMapResponse,
};
use tickwire_wire::{Beat, Envelope, MsgType, Payload};

use super::ServerCore;
use crate::game::offer::Dialect;
use crate::game::{EndCause, Guard};

/// The most bytes in one client's commands that wait, however high its rate is set.
const MAX_WAITING_BYTES: usize = 4 << 20;

/// A command that has been admitted, and runs before the next tick.
pub(super) struct WaitingCommand<G: Game> {
    link: LinkId,
    seq: u32,
    len: usize,
    command: G::Command,
}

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
            while let Some(channel) = link.poll_unreliable(&mut buffer) {
                let (realm, stats) = (&mut self.realm, &mut self.stats);
                let understood = session.handle_unreliable(channel, &buffer, arrival, realm, stats);
                stats.undecodable += u64::from(!understood);
            }
        }
        self.buffer = buffer;
    }

    /// Runs the commands that wait. One that is ahead of its client's rate waits on, unless its
    /// link `is_ending`.
    pub(super) fn run_commands(&mut self, is_ending: impl Fn(LinkId) -> bool) {
        for _ in 0..self.commands.len() {
            let Some(waiting) = self.commands.pop_front() else {
                break;
            };
            let Some(session) = self.sessions.get_mut(&waiting.link) else {
                self.stats.commands_dropped += 1;
                continue;
            };
            if session.dialect == Dialect::Tickwire
                && !session.command_rate.take(self.now)
                && !is_ending(waiting.link)
            {
                self.commands.push_back(waiting);
                continue;
            }
            let WaitingCommand {
                link,
                seq,
                len,
                command,
            } = waiting;
            session.command_bytes -= len;
            session.commands_waiting -= 1;
            self.stats.commands_run += 1;
            let mut result = CommandResult {
                seq,
                ..CommandResult::default()
            };
            let reply = self.realm.command(session.player, command);
            match reply.and_then(|reply| session.write_reply(&reply)) {
                Ok(payload) => (result.ok, result.payload) = (true, payload),
                Err(refusal) => {
                    result.error = refusal.reason().as_str().to_owned();
                    result.ruling = session.dialect.ruling(&refusal);
                }
            }
            // A push that the command caused goes out before its result.
            self.deliver_outgoing();
            if let Err(cause) = self.send(link, &result) {
                self.end(link, cause);
            }
        }
    }

    pub(super) fn beat_hearts(&mut self) {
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
        let (arrival, wall) = (self.arrival(), self.wall());
        let Some(session) = self.sessions.get_mut(&id) else {
            return Ok(());
        };
        let envelope = Envelope::parse_from_client(frame).map_err(EndCause::protocol)?;
        session.follow_encoding(envelope.encoding());
        match envelope.kind() {
            Some(MsgType::Input) => {
                let input = InputMessage::decode_payload(&envelope).map_err(EndCause::protocol)?;
                session.handle_classic_input(arrival, &input, &mut self.stats);
            }
            Some(MsgType::Resync) => session.request_keyframe(),
            Some(MsgType::Ping) => {
                let ping = PingMessage::decode_payload(&envelope).map_err(EndCause::protocol)?;
                self.send(id, &ping.pong(wall))?;
            }
            Some(MsgType::Pong) => {
                let pong = PongMessage::decode_payload(&envelope).unwrap_or_default();
                session.heartbeat.handle_pong(&pong, self.now);
            }
            Some(MsgType::Command) => self.handle_command(id, &envelope)?,
            Some(MsgType::TransferMap) => self.handle_transfer(id, &envelope)?,
            Some(MsgType::Disconnect) => {
                self.run_commands(|link| link == id);
                return Err(EndCause::Goodbye);
            }
            _ => self.stats.frames_ignored += 1,
        }
        Ok(())
    }

    fn handle_command(&mut self, link: LinkId, envelope: &Envelope<'_>) -> Result<(), EndCause> {
        let request = CommandRequest::decode_payload(envelope);
        let seq = request.as_ref().map_or(0, |request| request.seq);
        let admitted = request
            .map_err(|_| Reason::InvalidPayload)
            .and_then(|request| self.admit_command(link, &request));
        let Err(error) = admitted else {
            return Ok(());
        };
        self.stats.commands_refused += 1;
        let result = CommandResult {
            seq,
            error: error.as_str().to_owned(),
            ..CommandResult::default()
        };
        self.send(link, &result)
    }

    fn admit_command(&mut self, link: LinkId, request: &CommandRequest) -> Result<(), Reason> {
        let session = self.sessions.get_mut(&link).ok_or(Reason::Unavailable)?;
        if !session.may_command {
            return Err(Reason::UnknownCommand);
        }
        // A tickwire client keeps to the rate, so its commands are early only when the network has
        // bunched them. They pay when they run.
        if session.dialect == Dialect::Stock && !session.command_rate.take(self.now) {
            return Err(Reason::RateLimited);
        }
        if request.payload.len() > self.config.max_command_len {
            self.stats.count(Guard::CommandTooLarge);
            return Err(Reason::TooLarge);
        }
        let command = session.read_command(request.opcode, &request.payload, &mut self.stats)?;
        let len = request.payload.len();
        if session.commands_waiting >= self.config.max_waiting_commands()
            || session.command_bytes + len > MAX_WAITING_BYTES
        {
            return Err(Reason::RateLimited);
        }
        session.commands_waiting += 1;
        session.command_bytes += len;
        let seq = request.seq;
        self.commands.push_back(WaitingCommand {
            link,
            seq,
            len,
            command,
        });
        Ok(())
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
