//! One client that is playing: its inputs in, its snapshots and messages out, in either mode.

mod backlog;
mod classic;
mod codec;
mod commands;
mod lane;
mod snapshot;
mod throttle;

use tickwire_delta::EncodeError;
use tickwire_delta::internal::{admit, clamp};
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, StampedInput, Tick, TickTime};
use tickwire_predict::InputQueue;
use tickwire_replica::PlayerId;
use tickwire_replica::internal::{Cohort, Realm};
use tickwire_replica::lane::PacketError;
use tickwire_transport::internal::RateLimiter;
use tickwire_transport::{Channel, Link, Rate};
use tickwire_wire::internal::Heartbeat;
use tickwire_wire::internal::lane::channel;
use tickwire_wire::internal::version::Admitted;
use tickwire_wire::proto::InputMessage;
use tickwire_wire::{Encoding, Payload};
use web_time::Instant;

pub(crate) use self::classic::Classic;
pub(crate) use self::codec::Codec;
use self::commands::Commands;
pub(crate) use self::commands::WaitingCommand;
pub(crate) use self::lane::Lane;
use self::snapshot::Stage;
use crate::config::rate_limit;
use crate::offer::Dialect;
use crate::{EndCause, Guard, ServerConfig, ServerStats};

const MESSAGE: Channel = Channel::new(channel::MESSAGE).unwrap();

pub(crate) struct Session<G: Game> {
    pub(crate) player: PlayerId,
    /// Looked up when it is first needed.
    pub(crate) cohort: Option<Cohort>,
    pub(crate) last_snapshot: Tick,
    pub(crate) inputs: InputQueue<G>,
    pub(crate) heartbeat: Heartbeat,
    pub(crate) dialect: Dialect,
    pub(crate) encoding: Encoding,
    pub(crate) codec: Box<dyn Codec<G>>,
    commands: Commands,
    message_rate: RateLimiter,
    /// The rules have left an unreliable command to `Rules::command`.
    passes_on: bool,
    stage: Stage,
}

impl<G: Game> Session<G> {
    pub(crate) fn new(
        player: PlayerId,
        codec: Box<dyn Codec<G>>,
        encoding: Encoding,
        version: Admitted,
        dialect: Dialect,
        config: &ServerConfig,
        now: Instant,
    ) -> Self {
        Self {
            player,
            cohort: None,
            last_snapshot: Tick::default(),
            inputs: InputQueue::new(codec.input_timing(), config.tick_rate),
            heartbeat: Heartbeat::new(config.heartbeat, now),
            dialect,
            encoding,
            codec,
            commands: Commands::new(config, version),
            message_rate: RateLimiter::new(config.message_rate),
            passes_on: false,
            stage: Stage::Idle,
        }
    }

    pub(crate) fn prefetch(&self) {
        prefetch::whole(self);
        self.codec.prefetch();
    }

    pub(crate) fn send(&self, link: &mut Link, message: &impl Payload) -> Result<(), EndCause> {
        link.send_message(self.encoding, message)
            .map_err(EndCause::undeliverable)
    }

    /// Says whether it was sent.
    pub(crate) fn send_unreliable_push(&self, link: &mut Link, push: &G::Push) -> bool {
        tickwire_delta::encode(push).is_ok_and(|push| link.send_unreliable(MESSAGE, &push).is_ok())
    }

    pub(crate) fn handle_input(
        &mut self,
        arrival: TickTime,
        message: &InputMessage,
        stats: &mut ServerStats,
    ) {
        match self.codec.read_input(message, self.inputs.held()) {
            Some(input) => queue_input(&mut self.inputs, arrival, input, stats),
            None => stats.frames_ignored += 1,
        }
    }

    /// Reads every unreliable message that the link has received.
    pub(crate) fn read_unreliable(
        &mut self,
        link: &mut Link,
        message: &mut Vec<u8>,
        (now, arrival): (Instant, TickTime),
        realm: &mut Realm<G>,
        config: &ServerConfig,
        stats: &mut ServerStats,
    ) {
        while let Some(channel) = link.poll_unreliable(message) {
            let understood = match channel.number() {
                channel::ACK => {
                    let outcome = self.codec.handle_ack(message, now);
                    if outcome == Err(PacketError::NeverSent) {
                        stats.count(Guard::AckNeverSent);
                    }
                    outcome.is_ok()
                }
                channel::INPUT => {
                    let mut queue = |input| queue_input(&mut self.inputs, arrival, input, stats);
                    (self.codec.read_inputs(message, arrival.tick(), &mut queue))
                        .inspect_err(|_| stats.count(Guard::InputMalformed))
                        .is_ok()
                }
                channel::MESSAGE if !self.message_rate.take(now) => {
                    stats.count(Guard::MessageRate);
                    true
                }
                channel::MESSAGE => {
                    let Ok(mut command) = tickwire_delta::decode(message) else {
                        stats.undecodable += 1;
                        continue;
                    };
                    if admit(&mut command).is_err() {
                        stats.count(Guard::ValueRefused);
                    } else if let Some(command) = realm.unreliable_command(self.player, command) {
                        _ = realm.command(self.player, command);
                        if !std::mem::replace(&mut self.passes_on, true) {
                            self.lower_message_rate(link, config.command_rate, now);
                        }
                    }
                    true
                }
                _ => false,
            };
            stats.undecodable += u64::from(!understood);
        }
    }

    /// Keeps unreliable commands from being a way around the limit on commands. Only a command can
    /// show that the rules treat the two alike, so the client is told now and not at its join.
    fn lower_message_rate(&mut self, link: &mut Link, mut rate: Rate, now: Instant) {
        self.message_rate = RateLimiter::new(rate);
        self.message_rate.take(now);
        // The other half is for those that are on their way already, and for jitter.
        rate.burst = rate.burst.div_ceil(2);
        // A link with no room for this is about to end.
        self.send(link, &rate_limit(rate)).ok();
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
