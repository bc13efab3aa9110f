//! A session on the lane: state and inputs are unreliable, and every value is in the delta format.

use std::time::Duration;

use tickwire_game::internal::InputAck;
use tickwire_game::{Game, InputTiming, Tick};
use tickwire_replica::PlayerId;
use tickwire_replica::internal::{Capture, EncodeError, LaneEncoder, Onlooker, Realm};
use tickwire_replica::lane::PacketError;
use tickwire_transport::{Channel, Link, SendError};
use tickwire_wire::internal::lane::{OPCODE, channel};
use tickwire_wire::proto::{LaneData, ServerPush};
use tickwire_wire::{Encoding, Reason};
use web_time::Instant;

use super::codec::Codec;
use crate::ServerConfig;

const STATE: Channel = Channel::new(channel::STATE).unwrap();
/// A snapshot may take this much on any link, so that a player still learns where it is itself.
const LEAST_BUDGET: usize = 128;

pub(crate) struct Lane<G: Game> {
    player: PlayerId,
    encoder: LaneEncoder<G>,
    period: Duration,
    max_budget: usize,
    /// The tick of a pause in which the client had no snapshot yet.
    first_pause: Option<Tick>,
}

impl<G: Game> Lane<G> {
    pub(crate) fn new(player: PlayerId, config: &ServerConfig) -> Self {
        Self {
            player,
            encoder: LaneEncoder::new(config.lane_snapshots.clone()),
            period: config.snapshot_period(),
            max_budget: config.lane_snapshots.budget,
            first_pause: None,
        }
    }
}

impl<G: Game> Codec<G> for Lane<G> {
    fn input_timing(&self) -> InputTiming {
        InputTiming::Stamped
    }

    fn budget(&self, link: &Link, now: Instant) -> Option<usize> {
        let offered = link.state_budget(now, self.period);
        Some(offered.max(LEAST_BUDGET).min(self.max_budget))
    }

    fn repeats_in_pause(&mut self, tick: Tick) -> bool {
        if self.encoder.stats().packets_acked == 0 {
            self.first_pause = Some(tick);
        }
        self.first_pause == Some(tick)
    }

    fn handle_ack(&mut self, ack: &[u8]) -> Result<(), PacketError> {
        self.encoder.handle_ack(ack)
    }

    fn prefetch_ack_fields(&self) {
        self.encoder.prefetch_ack_fields();
    }

    fn prefetch_for_ack(&self) {
        self.encoder.prefetch_for_ack();
    }

    fn read_command(&mut self, opcode: u32, payload: &[u8]) -> Result<G::Command, Reason> {
        match opcode {
            OPCODE => tickwire_delta::decode(payload).map_err(|_| Reason::InvalidPayload),
            _ => Err(Reason::UnknownCommand),
        }
    }

    fn write_reply(&mut self, _: &G::Reply, packed: Vec<u8>) -> Vec<u8> {
        packed
    }

    fn write_push(&mut self, push: &G::Push) -> Option<ServerPush> {
        // The world accepts a push only if it encodes.
        let (opcode, payload) = (OPCODE, tickwire_delta::encode(push).ok()?);
        Some(ServerPush { opcode, payload })
    }

    fn plan(&mut self, link: &Link, now: Instant) -> bool {
        let budget = self.budget(link, now).unwrap_or(LEAST_BUDGET);
        self.encoder.set_budget(budget);
        // Even the least would only wait behind the last one.
        budget > LEAST_BUDGET || !link.has_unsent_state()
    }

    fn encode(&mut self, capture: &Capture<G>, _: Option<InputAck>) -> Result<(), EncodeError> {
        self.encoder.encode(capture, self.player)
    }

    fn encode_events(&mut self, capture: &Capture<G>) -> Result<(), EncodeError> {
        self.encoder.encode_events(capture, self.player)
    }

    fn onlooker(&self) -> Onlooker<'_> {
        self.encoder.onlooker()
    }

    fn send_last_events(&mut self, realm: &mut Realm<G>, link: &mut Link) -> Result<(), SendError> {
        let last = realm.last_events(self.player, self.encoder.onlooker());
        self.encoder.encode_last_events(&last);
        self.transmit(link).map(drop)
    }

    fn transmit(&mut self, link: &mut Link) -> Result<bool, SendError> {
        let mut whole = true;
        while let Some(packet) = self.encoder.poll_packet() {
            // To the encoder, a packet that is not sent is one that was lost.
            whole &= link.send_state(STATE, packet).is_ok();
        }

        while let Some(payload) = self.encoder.poll_reliable() {
            let payload = payload.to_vec();
            link.send_message(Encoding::Protobuf, &LaneData { payload })?;
        }
        Ok(whole)
    }
}
