//! One client that is playing: its inputs in, its snapshots and messages out, in either mode.

mod backlog;
mod feed;
mod throttle;

use std::time::Instant;

use tickwire_delta::EncodeError;
use tickwire_delta::internal::{admit, clamp};
use tickwire_game::{Game, InputTiming, StampedInput, Tick, TickTime, prefetch};
use tickwire_predict::InputQueue;
use tickwire_replica::classic::ClassicEncoder;
use tickwire_replica::lane::{InputDecoder, LaneEncoder, PacketError};
use tickwire_replica::{Cohort, PlayerId, Realm, Refusal};
use tickwire_transport::{Channel, Link, RateLimiter};
use tickwire_wire::Reason;
use tickwire_wire::lane::{self, channel};
use tickwire_wire::proto::{InputMessage, ServerPush};
use tickwire_wire::{Encoding, Heartbeat, Payload};

use self::feed::Feed;
use super::offer::Dialect;
use super::{EndCause, Guard, ServerConfig, ServerStats};

const MESSAGE: Channel = Channel::new(channel::MESSAGE).unwrap();

pub(crate) struct Session<G: Game> {
    pub(crate) player: PlayerId,
    /// Looked up when it is first needed.
    pub(crate) cohort: Option<Cohort>,
    pub(crate) last_snapshot: Tick,
    pub(crate) inputs: InputQueue<G>,
    pub(crate) heartbeat: Heartbeat,
    pub(crate) command_rate: RateLimiter,
    pub(crate) commands_waiting: u32,
    pub(crate) command_bytes: usize,
    /// Whether the client stated a version that has commands.
    pub(crate) may_command: bool,
    pub(super) dialect: Dialect,
    message_rate: RateLimiter,
    /// For unreliable commands that run as commands. The client mirrors `command_rate`, so they
    /// cannot draw on that.
    passed_on_rate: RateLimiter,
    encoding: Encoding,
    codec: Codec<G>,
    feed: Feed,
}

pub(crate) enum Codec<G: Game> {
    Lane(Box<LaneEncoder<G>>, InputDecoder<G>),
    Classic(Box<ClassicEncoder<G>>),
}

impl<G: Game> Session<G> {
    pub(super) fn new(
        player: PlayerId,
        codec: Codec<G>,
        encoding: Encoding,
        may_command: bool,
        dialect: Dialect,
        config: &ServerConfig,
        now: Instant,
    ) -> Self {
        let timing = match codec {
            Codec::Lane(..) => InputTiming::Stamped,
            Codec::Classic(_) => InputTiming::OnArrival,
        };
        Self {
            player,
            cohort: None,
            last_snapshot: Tick::default(),
            inputs: InputQueue::new(timing, config.tick_rate),
            heartbeat: Heartbeat::new(config.heartbeat, now),
            command_rate: RateLimiter::new(config.command_rate),
            commands_waiting: 0,
            command_bytes: 0,
            may_command,
            dialect,
            message_rate: RateLimiter::new(config.message_rate),
            passed_on_rate: RateLimiter::new(config.command_rate),
            encoding,
            codec,
            feed: Feed::new(config, now),
        }
    }

    pub(crate) fn prefetch(&self) {
        prefetch::whole(self);
        if let Codec::Lane(encoder, _) = &self.codec {
            prefetch::whole(&**encoder);
        }
    }

    pub(crate) fn on_lane(&self) -> bool {
        matches!(self.codec, Codec::Lane(..))
    }

    /// What the next snapshot may take, on the lane.
    pub(crate) fn budget(&self, now: Instant) -> Option<usize> {
        self.on_lane().then(|| self.feed.throttle.budget(now))
    }

    pub(crate) fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// A classic client is answered in the encoding of its latest frame.
    pub(crate) fn follow_encoding(&mut self, encoding: Encoding) {
        if let Codec::Classic(encoder) = &mut self.codec
            && encoding != self.encoding
        {
            self.encoding = encoding;
            encoder.set_encoding(encoding);
        }
    }

    pub(crate) fn send(&self, link: &mut Link, message: &impl Payload) -> Result<(), EndCause> {
        link.send_message(self.encoding, message)
            .map_err(EndCause::undeliverable)
    }

    pub(crate) fn handle_classic_input(
        &mut self,
        arrival: TickTime,
        message: &InputMessage,
        stats: &mut ServerStats,
    ) {
        if let Codec::Classic(encoder) = &mut self.codec {
            let input = encoder.read_input(message, self.inputs.held());
            queue_input(&mut self.inputs, arrival, input, stats);
        } else {
            stats.frames_ignored += 1;
        }
    }

    /// Takes an unreliable message, and says whether it made sense.
    pub(crate) fn handle_unreliable(
        &mut self,
        channel: Channel,
        message: &[u8],
        (now, arrival): (Instant, TickTime),
        realm: &mut Realm<G>,
        stats: &mut ServerStats,
    ) -> bool {
        let Codec::Lane(encoder, decoder) = &mut self.codec else {
            return false;
        };
        match channel.number() {
            channel::ACK => {
                let outcome = encoder.handle_ack(message);
                self.feed.throttle.note_ack(encoder.stats(), now);
                if outcome == Err(PacketError::NeverSent) {
                    stats.count(Guard::AckNeverSent);
                }
                outcome.is_ok()
            }
            channel::INPUT => {
                let queue = |input| queue_input(&mut self.inputs, arrival, input, stats);
                let outcome = decoder.decode(message, arrival.tick(), queue);
                outcome
                    .inspect_err(|_| stats.count(Guard::InputMalformed))
                    .is_ok()
            }
            channel::MESSAGE if !self.message_rate.take(now) => {
                stats.count(Guard::MessageRate);
                true
            }
            channel::MESSAGE => {
                let Ok(mut command) = tickwire_delta::decode(message) else {
                    return false;
                };
                if admit(&mut command).is_err() {
                    stats.count(Guard::ValueRefused);
                } else if let Some(command) = realm.unreliable_command(self.player, command) {
                    match self.passed_on_rate.take(now) {
                        true => _ = realm.command(self.player, command),
                        false => stats.count(Guard::MessageRate),
                    }
                }
                true
            }
            _ => false,
        }
    }

    pub(crate) fn request_keyframe(&mut self) {
        if let Codec::Classic(encoder) = &mut self.codec {
            encoder.request_keyframe();
        }
    }

    /// The error is the one for the client.
    pub(crate) fn read_command(
        &mut self,
        opcode: u32,
        payload: &[u8],
        stats: &mut ServerStats,
    ) -> Result<G::Command, Reason> {
        let mut command = match &mut self.codec {
            Codec::Lane(..) if opcode != lane::OPCODE => Err(Reason::UnknownCommand),
            Codec::Lane(..) => tickwire_delta::decode(payload).map_err(|_| Reason::InvalidPayload),
            Codec::Classic(encoder) => encoder
                .read_command(opcode, payload)
                .map_err(|error| error.reason()),
        }?;
        if admit(&mut command).is_err() {
            stats.count(Guard::ValueRefused);
            return Err(Reason::InvalidPayload);
        }
        Ok(command)
    }

    pub(crate) fn write_reply(&mut self, reply: &G::Reply) -> Result<Vec<u8>, Refusal> {
        // The rules have returned, so the log is the only place to name the field.
        let encoded = tickwire_delta::encode(reply).map_err(|error| {
            tracing::warn!(%error, player = %self.player, "a reply was not sent");
            Reason::ReplyTooLarge
        })?;
        let payload = match &mut self.codec {
            Codec::Lane(..) => encoded,
            Codec::Classic(encoder) => encoder.write_reply(reply),
        };
        match payload.len() <= lane::MAX_MESSAGE {
            true => Ok(payload),
            false => Err(Reason::ReplyTooLarge.into()),
        }
    }

    /// `false` if the push has no form in the client's protocol.
    pub(crate) fn send_push(&mut self, link: &mut Link, push: &G::Push) -> Result<bool, EndCause> {
        let message = match &mut self.codec {
            Codec::Lane(..) => Some(ServerPush {
                opcode: lane::OPCODE,
                payload: tickwire_delta::encode(push).map_err(EndCause::undeliverable)?,
            }),
            Codec::Classic(encoder) => encoder.write_push(push),
        };
        message.map_or(Ok(false), |message| {
            self.send(link, &message).map(|()| true)
        })
    }

    /// Says whether it was sent.
    pub(crate) fn send_unreliable_push(&self, link: &mut Link, push: &G::Push) -> bool {
        tickwire_delta::encode(push).is_ok_and(|push| link.send_unreliable(MESSAGE, &push).is_ok())
    }
}

/// An input's bounds are the guard against cheats, and one NaN would spread through the world.
fn queue_input<G: Game>(
    queue: &mut InputQueue<G>,
    arrival: TickTime,
    mut input: StampedInput<G::Input>,
    stats: &mut ServerStats,
) {
    match admit(&mut input.input) {
        Ok(()) => {}
        Err(EncodeError::NotFinite { .. }) => return stats.count(Guard::InputNotFinite),
        // A stock client knows nothing of the ranges, so it gets the clamp that ours applies itself.
        Err(_) => {
            stats.count(Guard::ValueRefused);
            input.input = clamp(&input.input);
        }
    }
    queue.handle_input(arrival, input);
}
