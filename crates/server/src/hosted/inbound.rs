//! What a playing client sends. None of it reaches the rules from here: it is queued for the tick.

use tickwire_game::Game;
use tickwire_replica::WorldKey;
use tickwire_transport::{Channel, LinkId};
use tickwire_wire::internal::Beat;
use tickwire_wire::internal::lane::channel;
use tickwire_wire::proto::{
    CommandRequest, CommandResult, InputMessage, PingMessage, TransferMapRequest,
    TransferMapResponse,
};
use tickwire_wire::{Envelope, MsgType, Payload, Reason};
use web_time::Instant;

use super::{Call, HostedWorld};
use crate::EndCause;
use crate::context::Context;
use crate::listing::Listing;

impl<G: Game> HostedWorld<G> {
    /// Reads everything that a session's link has received.
    pub(crate) fn read(
        &mut self,
        cx: &mut Context,
        listing: &Listing,
        id: LinkId,
        arrived: Instant,
        buffer: &mut Vec<u8>,
    ) -> Result<(), EndCause> {
        while (cx.listener.link_mut(id)).is_some_and(|link| link.poll_frame(buffer)) {
            self.handle_frame(cx, listing, id, arrived, buffer)?;
        }
        self.notice_blobs(cx, id);
        while let Some(link) = cx.listener.link_mut(id)
            && let Some(channel) = link.poll_unreliable(buffer)
        {
            self.read_messages(cx, id, arrived, [(channel, &buffer[..])].into_iter());
        }
        Ok(())
    }

    /// Reads a session's unreliable messages.
    pub(crate) fn read_messages<'a>(
        &mut self,
        cx: &mut Context,
        id: LinkId,
        arrived: Instant,
        messages: impl Iterator<Item = (Channel, &'a [u8])>,
    ) {
        let arrival = self.arrival(arrived);
        let Some(session) = self.sessions.get_mut(&id) else {
            return;
        };
        for (channel, message) in messages {
            match channel.number() {
                channel::ACK => session.read_ack(message, &mut cx.stats),
                channel::INPUT => {
                    session.read_inputs(&mut self.decoder, message, arrival, &mut cx.stats);
                }
                channel::MESSAGE => {
                    let command = session.read_unreliable_command(message, cx);
                    if let Some(command) = command.filter(|_| session.ending.is_none()) {
                        self.queue.push(id, Call::Unreliable(command));
                    }
                }
                _ => cx.stats.undecodable += 1,
            }
        }
    }

    /// Has a session end once the commands that it has sent are answered. A kick replaces an earlier
    /// cause, or a client could dodge it by asking for a transfer. The end of a world does not.
    pub(crate) fn end_after_commands(&mut self, id: LinkId, cause: EndCause) {
        if let Some(session) = self.sessions.get_mut(&id)
            && (session.ending.is_none() || (cause.is_kick() && !self.realm.is_over()))
            && session.ending.replace(cause).is_none()
        {
            self.queue.push(id, Call::End);
        }
    }

    pub(crate) fn poll_heartbeats(&mut self, cx: &mut Context) {
        let playing = self.sessions.iter_mut().filter(|(_, it)| !it.is_sealing());
        let due = playing.filter(|(_, it)| it.heartbeat.poll_timeout() <= cx.now);
        let beats = due.filter_map(|(id, it)| {
            // A ping or its answer that waits behind a long frame says nothing of the client.
            if cx.listener.link(*id)?.is_backed_up(cx.now) {
                it.heartbeat.handle_pong(cx.now);
            }
            Some((*id, it.heartbeat.handle_timeout(cx.now)?))
        });
        for (id, beat) in beats.collect::<Vec<_>>() {
            match beat {
                Beat::Ping(ping) => self.send_beat(cx, id, &ping),
                Beat::Dead => self.fail(id, EndCause::HeartbeatTimeout),
            }
        }
    }

    /// A link that is too full for a ping or a pong ends by its own timer, or drains.
    fn send_beat(&self, cx: &mut Context, id: LinkId, message: &impl Payload) {
        if let Some((session, link)) = self.sessions.get(&id).zip(cx.listener.link_mut(id)) {
            link.send_message_ahead(session.encoding, message).ok();
        }
    }

    /// Only the types that clients send are decoded; any other is ignored.
    fn handle_frame(
        &mut self,
        cx: &mut Context,
        listing: &Listing,
        id: LinkId,
        arrived: Instant,
        frame: &[u8],
    ) -> Result<(), EndCause> {
        let arrival = self.arrival(arrived);
        let Some(session) = (self.sessions.get_mut(&id)).filter(|it| it.ending.is_none()) else {
            return Ok(());
        };
        let envelope = Envelope::parse_from_client(frame).map_err(EndCause::protocol)?;
        session.encoding = session.codec.follow_encoding(envelope.encoding());
        match envelope.kind() {
            Some(MsgType::Input) => {
                let input = InputMessage::decode_payload(&envelope).map_err(EndCause::protocol)?;
                cx.gathering.note_classic(cx.now);
                session.note_input(cx.now);
                session.handle_input(arrival, &input, &mut cx.stats);
            }
            Some(MsgType::Resync) => session.codec.request_keyframe(),
            Some(MsgType::Ping) => {
                let ping = PingMessage::decode_payload(&envelope).map_err(EndCause::protocol)?;
                self.send_beat(cx, id, &ping.pong(cx.wall));
            }
            Some(MsgType::Pong) => session.heartbeat.handle_pong(cx.now),
            Some(MsgType::Command) => {
                let request = CommandRequest::decode_payload(&envelope);
                let seq = request.as_ref().map_or(0, |request| request.seq);
                let accepted = request
                    .map_err(|_| Reason::InvalidPayload)
                    .and_then(|request| {
                        session.accept_command(&request, &cx.config, &mut cx.stats, cx.now)
                    });
                match accepted {
                    Ok(command) => self.queue.push(id, Call::Command(command)),
                    Err(reason) => self.refuse_command(cx, id, seq, &reason),
                }
            }
            Some(MsgType::TransferMap) => self.handle_transfer(cx, listing, id, &envelope),
            Some(MsgType::Disconnect) => self.end_after_commands(id, EndCause::Goodbye),
            _ => cx.stats.frames_ignored += 1,
        }
        Ok(())
    }

    fn refuse_command(&mut self, cx: &mut Context, id: LinkId, seq: u32, reason: &Reason) {
        cx.stats.commands_refused += 1;
        let result = CommandResult {
            seq,
            error: reason.as_str().to_owned(),
            ..CommandResult::default()
        };
        self.send(cx, id, &result);
    }

    fn handle_transfer(
        &mut self,
        cx: &mut Context,
        listing: &Listing,
        id: LinkId,
        envelope: &Envelope<'_>,
    ) {
        let request = TransferMapRequest::decode_payload(envelope).unwrap_or_default();
        let asked = WorldKey::party(&request.map_id, &request.party_id);
        let refusal = if request.map_id.is_empty() {
            Reason::MapIdRequired
        } else if self.key == asked {
            Reason::AlreadyOnThisMap
        } else if asked.group_id().is_none() && !listing.may_exist(&request.map_id, cx.now) {
            Reason::MapNotAvailable
        } else {
            // The client gives up on its commands once it is released.
            return self.end_after_commands(id, EndCause::Transferred);
        };
        let error = refusal.as_str().to_owned();
        self.send(cx, id, &TransferMapResponse { ok: false, error });
    }
}
