//! One client that is playing: its inputs in, its snapshots and messages out, in either mode.

use std::time::Instant;

use tickwire_game::{Game, InputTiming, TickTime};
use tickwire_predict::InputQueue;
use tickwire_replica::classic::ClassicEncoder;
use tickwire_replica::{InputDecoder, LaneEncoder, PlayerId, Realm};
use tickwire_transport::{Channel, Link, RateLimiter};
use tickwire_wire::lane::{self, channel};
use tickwire_wire::proto::{InputMessage, LaneData, ServerPush};
use tickwire_wire::strings::command;
use tickwire_wire::{Encoding, Heartbeat, Payload};

use super::{EndCause, ServerConfig};

/// A classic client with this many bytes unacknowledged gets no snapshot, which would only queue.
const MAX_CLASSIC_BACKLOG: usize = 64 * 1024;

const STATE: Channel = Channel::new(channel::STATE).unwrap();
const REPORT: Channel = Channel::new(channel::REPORT).unwrap();
const MESSAGE: Channel = Channel::new(channel::MESSAGE).unwrap();

pub(super) struct Session<G: Game> {
    pub(super) player: PlayerId,
    pub(super) inputs: InputQueue<G>,
    pub(super) heartbeat: Heartbeat,
    pub(super) command_rate: RateLimiter,
    pub(super) commands_waiting: usize,
    /// Whether the client stated a version that has commands.
    pub(super) may_command: bool,
    encoding: Encoding,
    codec: Codec<G>,
}

pub(super) enum Codec<G: Game> {
    Lane(Box<LaneEncoder<G>>, InputDecoder<G>),
    Classic(Box<ClassicEncoder<G>>),
}

impl<G: Game> Session<G> {
    pub(super) fn new(
        player: PlayerId,
        codec: Codec<G>,
        encoding: Encoding,
        may_command: bool,
        config: &ServerConfig,
        now: Instant,
    ) -> Self {
        let timing = match codec {
            Codec::Lane(..) => InputTiming::Stamped,
            Codec::Classic(_) => InputTiming::OnArrival,
        };
        Self {
            player,
            inputs: InputQueue::new(timing, config.tick_rate),
            heartbeat: Heartbeat::new(config.heartbeat, now),
            command_rate: RateLimiter::new(config.command_rate),
            commands_waiting: 0,
            may_command,
            encoding,
            codec,
        }
    }

    pub(super) fn on_lane(&self) -> bool {
        matches!(self.codec, Codec::Lane(..))
    }

    pub(super) fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// A classic client is answered in the encoding of its latest frame.
    pub(super) fn follow_encoding(&mut self, encoding: Encoding) {
        if let Codec::Classic(encoder) = &mut self.codec
            && encoding != self.encoding
        {
            self.encoding = encoding;
            encoder.set_encoding(encoding);
        }
    }

    pub(super) fn send(&self, link: &mut Link, message: &impl Payload) -> Result<(), EndCause> {
        link.send_message(self.encoding, message)
            .map_err(EndCause::undeliverable)
    }

    pub(super) fn handle_classic_input(&mut self, arrival: TickTime, message: &InputMessage) {
        if let Codec::Classic(encoder) = &mut self.codec {
            let input = encoder.read_input(message, self.inputs.held());
            self.inputs.handle_input(arrival, input);
        }
    }

    /// Takes an unreliable message, and says whether it made sense.
    pub(super) fn handle_unreliable(
        &mut self,
        channel: Channel,
        message: &[u8],
        arrival: TickTime,
        realm: &mut Realm<G>,
    ) -> bool {
        let Codec::Lane(encoder, decoder) = &mut self.codec else {
            return false;
        };
        match channel.number() {
            channel::ACK => encoder.handle_ack(message).is_ok(),
            channel::INPUT => {
                let queue = |input| self.inputs.handle_input(arrival, input);
                decoder.decode(message, arrival.tick(), queue).is_ok()
            }
            channel::MESSAGE => tickwire_delta::decode(message)
                .is_ok_and(|message| realm.message(self.player, message)),
            _ => false,
        }
    }

    pub(super) fn request_keyframe(&mut self) {
        if let Codec::Classic(encoder) = &mut self.codec {
            encoder.request_keyframe();
        }
    }

    /// The error is the one for the client.
    pub(super) fn read_command(
        &mut self,
        opcode: u32,
        payload: &[u8],
    ) -> Result<G::Command, &'static str> {
        match &mut self.codec {
            Codec::Lane(..) if opcode != lane::OPCODE => Err(command::UNKNOWN_OPCODE),
            Codec::Lane(..) => {
                tickwire_delta::decode(payload).map_err(|_| command::INVALID_PAYLOAD)
            }
            Codec::Classic(encoder) => encoder
                .read_command(opcode, payload)
                .map_err(|error| error.code()),
        }
    }

    pub(super) fn write_reply(&mut self, reply: &G::Reply) -> Vec<u8> {
        match &mut self.codec {
            Codec::Lane(..) => tickwire_delta::encode(reply),
            Codec::Classic(encoder) => encoder.write_reply(reply),
        }
    }

    pub(super) fn send_push(&mut self, link: &mut Link, push: &G::Push) -> Result<(), EndCause> {
        let message = match &mut self.codec {
            Codec::Lane(..) => Some(ServerPush {
                opcode: lane::OPCODE,
                payload: tickwire_delta::encode(push),
            }),
            Codec::Classic(encoder) => encoder.write_push(push),
        };
        message.map_or(Ok(()), |message| self.send(link, &message))
    }

    /// Says whether it was sent.
    pub(super) fn send_unreliable_push(&self, link: &mut Link, push: &G::Push) -> bool {
        link.send_unreliable(MESSAGE, &tickwire_delta::encode(push))
            .is_ok()
    }

    /// Sends the realm's latest capture, and says whether the link had room for it.
    pub(super) fn send_snapshot(
        &mut self,
        link: &mut Link,
        realm: &Realm<G>,
        frame: &mut Vec<u8>,
    ) -> Result<bool, EndCause> {
        match &mut self.codec {
            Codec::Lane(encoder, _) => {
                encoder
                    .encode(realm, self.player)
                    .map_err(EndCause::undeliverable)?;
                let mut sent = true;
                while let Some(packet) = encoder.poll_packet() {
                    // To the encoder, a packet that is not sent is one that was lost.
                    sent &= link.send_unreliable(STATE, packet).is_ok();
                }
                if let Some(report) = self.inputs.report() {
                    link.send_unreliable(REPORT, &report.encode()).ok();
                }
                while let Some(payload) = encoder.poll_reliable() {
                    let data = LaneData {
                        payload: payload.to_vec(),
                    };
                    link.send_message(Encoding::Protobuf, &data)
                        .map_err(EndCause::undeliverable)?;
                }
                Ok(sent)
            }
            Codec::Classic(encoder) if link.backlog() > MAX_CLASSIC_BACKLOG => {
                encoder.skip(realm, self.player);
                Ok(false)
            }
            Codec::Classic(encoder) => {
                frame.clear();
                encoder.encode(realm, self.player, self.inputs.ack(), frame);
                link.send_frame(frame).map_err(EndCause::undeliverable)?;
                Ok(true)
            }
        }
    }
}
