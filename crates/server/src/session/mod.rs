//! One client that is playing: its inputs in, its snapshots and messages out, in either mode.

mod classic;
mod codec;
mod commands;
mod lane;
mod pushes;
mod snapshot;

use tickwire_delta::EncodeError;
use tickwire_delta::internal::{admit, clamp};
use tickwire_game::internal::Speed;
use tickwire_game::{Game, StampedInput, Tick, TickTime};
use tickwire_predict::InputQueue;
use tickwire_predict::internal::{confirm_held, is_known_input};
use tickwire_replica::PlayerId;
use tickwire_replica::internal::InputDecoder;
use tickwire_replica::lane::PacketError;
use tickwire_transport::{Channel, Link};
use tickwire_wire::internal::Heartbeat;
use tickwire_wire::internal::lane::channel;
use tickwire_wire::proto::InputMessage;
use tickwire_wire::{Encoding, Payload};
use web_time::Instant;

pub(crate) use self::classic::Classic;
pub(crate) use self::codec::Codec;
use self::commands::Commands;
pub(crate) use self::commands::{Receipt, WaitingCommand};
pub(crate) use self::lane::Lane;
pub(crate) use self::pushes::Broadcast;
use self::pushes::KeptPushes;
use self::snapshot::{SnapshotCounts, Stage};
use crate::context::Context;
use crate::gate::Join;
use crate::offer::Dialect;
use crate::{EndCause, Guard, ServerConfig, ServerStats};

const MESSAGE: Channel = Channel::new(channel::MESSAGE).unwrap();

pub(crate) struct Session<G: Game> {
    pub(crate) player: PlayerId,
    last_snapshot: Tick,
    pub(crate) inputs: InputQueue<G>,
    /// The world's speed, as far as the client has been told.
    pub(crate) speed: Speed,
    pub(crate) heartbeat: Heartbeat,
    pub(crate) dialect: Dialect,
    pub(crate) encoding: Encoding,
    pub(crate) codec: Box<dyn Codec<G>>,
    /// Why it ends once its commands have run. Nothing more is read from it.
    pub(crate) ending: Option<EndCause>,
    /// The world's queue has a call for its link's news of blobs.
    pub(crate) has_blob_call: bool,
    /// Apart, since most packets and ticks have no use for it.
    commands: Box<Commands>,
    /// Set while a Cuvara client has its slot, and nothing may be sent to it yet.
    kept: Option<Box<KeptPushes>>,
    /// A reliable message could not be sent, so no later one may be.
    has_gap: bool,
    stage: Stage,
    pub(crate) snapshots: SnapshotCounts,
}

impl<G: Game> Session<G> {
    pub(crate) fn new(
        player: PlayerId,
        codec: Box<dyn Codec<G>>,
        join: &Join,
        config: &ServerConfig,
        now: Instant,
    ) -> Self {
        Self {
            player,
            last_snapshot: Tick::default(),
            inputs: InputQueue::new(codec.input_timing(), config.tick_rate),
            speed: Speed::NORMAL,
            heartbeat: Heartbeat::new(config.heartbeat, now),
            dialect: join.terms.dialect,
            encoding: join.encoding,
            codec,
            ending: None,
            has_blob_call: false,
            commands: Box::new(Commands::new(config, join.version)),
            kept: None,
            has_gap: false,
            stage: Stage::Idle,
            snapshots: SnapshotCounts::default(),
        }
    }

    /// Whether it stays only to hear its replies, so that its client may start nothing.
    pub(crate) fn is_kicked(&self) -> bool {
        matches!(self.ending, Some(EndCause::Kicked(_)))
    }

    pub(crate) fn send(&mut self, link: &mut Link, message: &impl Payload) -> Result<(), EndCause> {
        if self.has_gap {
            return Ok(());
        }
        self.require_no_panic()?;
        let sent = link.send_message(self.encoding, message);
        self.has_gap = sent.is_err();
        sent.map_err(EndCause::undeliverable)
    }

    fn require_no_panic(&self) -> Result<(), EndCause> {
        match self.codec.panic() {
            Some(_) => Err(EndCause::undeliverable("the classic adapter panicked")),
            None => Ok(()),
        }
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

    pub(crate) fn read_ack(&mut self, ack: &[u8], stats: &mut ServerStats) {
        if let Err(error) = self.codec.handle_ack(ack) {
            stats.undecodable += 1;
            if error == PacketError::NeverSent {
                stats.count(Guard::AckNeverSent);
            }
        }
    }

    pub(crate) fn read_inputs(
        &mut self,
        decoder: &mut InputDecoder<G>,
        packet: &[u8],
        arrival: TickTime,
        stats: &mut ServerStats,
    ) {
        let inputs = &mut self.inputs;
        confirm_held(inputs, arrival.tick());
        let decoded = decoder.decode(packet, arrival.tick(), |input| {
            // Most are repeats.
            if !is_known_input(inputs, &input) {
                queue_input(inputs, arrival, input, stats);
            }
        });
        if decoded.is_err() {
            stats.undecodable += 1;
            stats.count(Guard::InputMalformed);
        }
    }

    /// Gives the command if it may wait for the tick.
    pub(crate) fn read_unreliable_command(
        &mut self,
        message: &[u8],
        cx: &mut Context,
    ) -> Option<G::Command> {
        if !self.commands.allows_unreliable(&cx.config, cx.now) {
            cx.stats.count(Guard::MessageRate);
            return None;
        }
        let Ok(mut command) = tickwire_delta::decode(message) else {
            cx.stats.undecodable += 1;
            return None;
        };
        if admit(&mut command).is_err() {
            cx.stats.count(Guard::ValueRefused);
            return None;
        }
        self.commands.waiting_unreliable += 1;
        Some(command)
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
        // A Cuvara client knows nothing of the ranges, so it gets the clamp that ours applies
        // itself.
        Err(_) => {
            stats.count(Guard::ValueRefused);
            input.input = clamp(&input.input);
        }
    }
    queue.handle_input(arrival, input);
}
