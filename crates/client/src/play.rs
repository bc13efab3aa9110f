//! The game hop while the client is in the world.

use std::time::Duration;

use tickwire_delta::Delta;
use tickwire_game::Game;
use tickwire_game::internal::Speed;
use tickwire_predict::internal::PressRun;
use tickwire_replica::WorldKey;
use tickwire_transport::Link;
use tickwire_wire::internal::{Beat, Heartbeat, version};
use tickwire_wire::proto::{CommandRequest, CommandResult, SessionTerms, TransferMapRequest};
use tickwire_wire::{Encoding, Envelope, Message, MsgType, Reason};
use web_time::{Instant, SystemTime};

use crate::command::{PendingCommand, PendingCommands};
use crate::destination::sent_to;
use crate::inbox::{Delivery, Inbox};
use crate::pace::{Pace, ServerLimits};
use crate::replication::{self, Replication, Sink};
use crate::setup::Setup;
use crate::stand_in::StandIn;
use crate::{ClientConfig, CommandError, CommandId, Destination, DisconnectCause, Event, JoinInfo};

/// How long the server is held back for a game that has too many events waiting. A game that polls
/// needs a frame to make room, however large the burst.
const OVERRUN_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Play<G: Game> {
    protocol_version: u32,
    pub(crate) replication: Box<dyn Replication<G>>,
    pub(crate) commands: PendingCommands,
    pub(crate) terms: Option<SessionTerms>,
    pub(crate) stand_in: StandIn,
    limits: ServerLimits,
    /// Where the server was asked to release this client to, and how long it has to answer.
    transfer: Option<(Destination, Instant)>,
    /// When the session ends, unless the game has made room for more events by then.
    overrun: Option<Instant>,
    encoding: Encoding,
    heartbeat: Heartbeat,
}

/// How play ends.
pub(crate) enum Exit {
    Ended(DisconnectCause),
    Transfer(Destination),
    /// The rules have sent the player to this world.
    Sent(WorldKey),
}

impl From<DisconnectCause> for Exit {
    fn from(cause: DisconnectCause) -> Self {
        Self::Ended(cause)
    }
}

impl<G: Game> Play<G> {
    pub(crate) fn new(
        setup: &Setup<G>,
        info: &JoinInfo,
        terms: Option<SessionTerms>,
        now: Instant,
    ) -> Self {
        Self {
            replication: replication::start(setup, info),
            protocol_version: info.protocol_version,
            commands: PendingCommands::default(),
            terms,
            stand_in: StandIn::default(),
            limits: ServerLimits::new(terms),
            transfer: None,
            overrun: None,
            encoding: setup.config.protocol.encoding(),
            heartbeat: Heartbeat::new(setup.config.heartbeat, now),
        }
    }

    /// Handles everything that has arrived, and every timer that has run out.
    pub(crate) fn advance(
        &mut self,
        link: &mut Link,
        buffer: &mut Vec<u8>,
        wall: SystemTime,
        sink: &mut Sink<'_, G>,
    ) -> Result<(), Exit> {
        self.replication.receive(link, sink)?;
        self.overrun.take_if(|_| !sink.inbox.is_full());
        let overrun = self.overrun.is_some_and(|deadline| deadline <= sink.now);
        // Frames that are left unread close the link's window. Those that it has already
        // acknowledged are handed on before the session ends.
        while (overrun || !sink.inbox.is_full()) && link.poll_frame(buffer) {
            sink.stats.frames += 1;
            self.handle_frame(link, buffer, wall, sink)?;
        }
        if overrun {
            return Err(DisconnectCause::Overrun.into());
        }
        if sink.inbox.is_full() {
            self.overrun.get_or_insert(sink.now + OVERRUN_GRACE);
        }
        while let Some(command) = self.commands.take_expired(sink.now) {
            let outcome = Err(CommandError::TimedOut);
            sink.inbox
                .push_event(Event::CommandDone(command.id, outcome));
        }
        // A server that does not answer a transfer is left the plain way.
        let failure = link.close_cause();
        let unanswered =
            |(_, deadline): &mut (_, Instant)| failure.is_some() || *deadline <= sink.now;
        if let Some((destination, _)) = self.transfer.take_if(unanswered) {
            return Err(Exit::Transfer(destination));
        }
        if let Some(cause) = failure {
            return Err(Exit::Ended(cause.into()));
        }
        if self.stand_in.take_due(sink.now) {
            self.replication.repeat_input(link);
        }
        // A ping or its answer that waits behind a long frame says nothing of the server.
        if link.is_backed_up(sink.now) {
            self.heartbeat.handle_pong(sink.now);
        }
        match self.heartbeat.handle_timeout(sink.now) {
            Some(Beat::Dead) => return Err(DisconnectCause::HeartbeatTimeout.into()),
            // A link too full for a ping ends by its own timer.
            Some(Beat::Ping(ping)) => drop(link.send_message_ahead(self.encoding, &ping)),
            None => {}
        }
        Ok(())
    }

    pub(crate) fn deadline(&self) -> Instant {
        let transfer = self.transfer.as_ref().map(|(_, deadline)| *deadline);
        [
            self.commands.deadline(),
            self.replication.deadline(),
            self.stand_in.deadline(),
            transfer,
            self.overrun,
        ]
        .into_iter()
        .flatten()
        .fold(self.heartbeat.poll_timeout(), Instant::min)
    }

    pub(crate) fn send_command(
        &mut self,
        link: &mut Link,
        id: CommandId,
        command: &G::Command,
        config: &ClientConfig,
        now: Instant,
    ) -> Result<(), CommandError> {
        if self.protocol_version < version::CURRENT {
            return Err(CommandError::ProtocolTooOld);
        }
        if self.commands.len()
            >= config
                .max_pending_commands
                .min(self.limits.max_pending_commands)
        {
            return Err(CommandError::Busy);
        }
        command.check_untrusted()?;
        let (opcode, payload) = self.replication.write_command(command)?;
        let (len, max) = (payload.len(), self.limits.max_command_len);
        if len > max {
            return Err(CommandError::TooLarge { len, max });
        }
        let seq = self.commands.next_seq();
        let request = CommandRequest {
            seq,
            opcode,
            payload,
        };
        let send = || {
            link.send_message(self.encoding, &request)
                .map_err(CommandError::unsent)
        };
        self.limits.commands.send(now, send)?;
        self.commands.push(PendingCommand {
            id,
            seq,
            opcode,
            deadline: now + config.command_timeout,
        });
        Ok(())
    }

    pub(crate) fn send_message(
        &mut self,
        link: &mut Link,
        message: &G::Command,
        now: Instant,
    ) -> Result<(), CommandError> {
        message.check_untrusted()?;
        let send = || self.replication.send_unreliable(link, message);
        self.limits.messages.send(now, send)
    }

    /// Asks the server to release this client, and says whether the request went out.
    pub(crate) fn request_transfer(
        &mut self,
        link: &mut Link,
        destination: &Destination,
        deadline: Instant,
    ) -> bool {
        let request = TransferMapRequest {
            map_id: destination.map_id.clone(),
            party_id: destination.party_id.clone().unwrap_or_default(),
        };
        let sent = !self.is_transferring() && link.send_message(self.encoding, &request).is_ok();
        if sent {
            self.transfer = Some((destination.clone(), deadline));
        }
        sent
    }

    pub(crate) fn is_transferring(&self) -> bool {
        self.transfer.is_some()
    }

    /// Gives every waiting command its outcome.
    pub(crate) fn abandon_commands(&mut self, inbox: &mut Inbox<G>) {
        while let Some(command) = self.commands.take_oldest() {
            let outcome = Err(CommandError::ConnectionClosed);
            inbox.push_event(Event::CommandDone(command.id, outcome));
        }
    }

    fn handle_frame(
        &mut self,
        link: &mut Link,
        frame: &[u8],
        wall: SystemTime,
        sink: &mut Sink<'_, G>,
    ) -> Result<(), Exit> {
        let envelope = Envelope::parse(frame).map_err(DisconnectCause::protocol)?;
        if envelope.kind() == Some(MsgType::Snapshot) {
            return Ok(self.replication.handle_snapshot(link, frame, sink)?);
        }
        match envelope
            .decode_for_session()
            .map_err(DisconnectCause::protocol)?
        {
            Message::LaneData(data) => self.replication.handle_lane_data(&data.payload, sink)?,
            Message::MessageRate(rate) => self.limits.messages = Pace::new(Some(rate)),
            Message::PressesDropped(run) => {
                let (first, count) = (run.first as u16, run.count as u16);
                (sink.inbox).push_notice(Delivery::Dropped(PressRun { first, count }));
            }
            Message::WorldSpeed(speed) => {
                let speed = Speed::from_permille(speed.permille).factor();
                sink.inbox.push_notice(Delivery::Speed(sink.now, speed));
            }
            Message::Ping(ping) => drop(link.send_message_ahead(self.encoding, &ping.pong(wall))),
            Message::Pong(_) => self.heartbeat.handle_pong(sink.now),
            Message::CommandResult(result) => self.handle_result(result, frame.len(), sink),
            Message::ServerPush(push) => match self.replication.read_push(&push) {
                Some(push) => sink.inbox.push_message(Event::Push(push), frame.len()),
                None => sink.stats.undecodable += 1,
            },
            Message::TransferMapResp(reply) => match self.transfer.take() {
                Some((destination, _)) if reply.ok => return Err(Exit::Transfer(destination)),
                Some(_) => sink
                    .inbox
                    .push_event(Event::TransferRefused(Reason::from_text(&reply.error))),
                None => {}
            },
            Message::Kick(kick) => {
                let kicked = DisconnectCause::Kicked(kick.typed_reason());
                return Err(sent_to(&kick).map_or(kicked.into(), Exit::Sent));
            }
            Message::Disconnect(bye) => {
                return Err(
                    DisconnectCause::ServerDisconnect(Reason::from_text(&bye.reason)).into(),
                );
            }
            _ => {
                tracing::debug!(number = envelope.number(), "ignored an unexpected message");
                sink.stats.undecodable += 1;
            }
        }
        Ok(())
    }

    fn handle_result(&mut self, result: CommandResult, len: usize, sink: &mut Sink<'_, G>) {
        let Some(command) = self.commands.take(result.seq) else {
            sink.stats.unmatched_results += 1;
            return;
        };
        let outcome = if result.ok {
            let reply = self.replication.read_reply(command.opcode, &result.payload);
            reply.ok_or(CommandError::BadReply)
        } else {
            Err(CommandError::Refused(result.typed_error()))
        };
        sink.inbox
            .push_message(Event::CommandDone(command.id, outcome), len);
    }
}
