//! The lane: state and input in unreliable datagrams, and events on the reliable stream.
//!
//! Nothing is sent again as it was. The server codes each state against one that this client has
//! acknowledged, and each input packet repeats the inputs that the server has not reported.

use std::sync::Arc;
use std::time::Duration;

use tickwire_game::{Game, InputTiming, StampedInput, Tick, TickRate, Update};
use tickwire_predict::{InputReport, Scene, SceneConfig};
use tickwire_replica::SendError;
use tickwire_replica::internal::{InputEncoder, LaneDecoder};
use tickwire_replica::lane::PacketError;
use tickwire_transport::{Channel, Link};
use tickwire_wire::internal::lane::{self, channel};
use tickwire_wire::proto::ServerPush;
use web_time::Instant;

use super::{Replication, Sink};
use crate::setup::{Decoding, Setup};
use crate::{ClientStats, CommandError, DisconnectCause, Event};

/// How long an acknowledgement waits for an input packet to ride on.
const ACK_DELAY: Duration = Duration::from_millis(50);

const ACK: Channel = Channel::new(channel::ACK).unwrap();
const INPUT: Channel = Channel::new(channel::INPUT).unwrap();
const MESSAGE: Channel = Channel::new(channel::MESSAGE).unwrap();

pub(super) struct Lane<G: Game> {
    decoder: LaneDecoder<G>,
    inputs: InputEncoder<G>,
    newest_input: Tick,
    /// The entity states of the newest snapshot.
    newest_states: usize,
    ack_deadline: Option<Instant>,
    scratch: Vec<u8>,
}

impl<G: Game> Lane<G> {
    pub(super) fn new(setup: &Setup<G>, game: &G) -> Self {
        Self {
            decoder: LaneDecoder::for_game(game).skimming(setup.decoding == Decoding::Nothing),
            inputs: InputEncoder::new(setup.config.input.clone()),
            newest_input: Tick::default(),
            newest_states: 0,
            ack_deadline: None,
            scratch: Vec::new(),
        }
    }

    /// Handles the message in `scratch`, and says whether it was understood.
    fn handle_unreliable(
        &mut self,
        channel: Channel,
        sink: &mut Sink<'_, G>,
    ) -> Result<bool, DisconnectCause> {
        let (message, len) = (&self.scratch[..], self.scratch.len());
        match channel.number() {
            channel::STATE => {
                let mut update = sink.inbox.spare();
                match self.decoder.handle_packet(message, &mut update) {
                    Ok(()) => {
                        let repeats = self.count_repeats(&update, sink.stats.server_tick);
                        sink.deliver_with_repeats(update, len, repeats);
                    }
                    // Every later packet would be refused too, and the scene would freeze.
                    Err(error @ PacketError::TooManyEntities(_)) => return Err(fatal(error)),
                    Err(error) => {
                        tracing::debug!(%error, "dropped a state packet");
                        return Ok(false);
                    }
                }
            }
            channel::REPORT => {
                let Some(report) = InputReport::decode(message) else {
                    return Ok(false);
                };
                self.inputs.acknowledge(report.newest(self.newest_input));
                if let Some(next) = report.presses_received() {
                    self.inputs.acknowledge_presses(next);
                }
                sink.stats.reports_dropped += u64::from(!sink.inbox.push_report(report));
            }
            channel::MESSAGE if sink.inbox.is_half_full() => sink.stats.events_dropped += 1,
            channel::MESSAGE => match tickwire_delta::decode(message) {
                Ok(push) => sink.inbox.push_message(Event::Push(push), len),
                Err(_) => return Ok(false),
            },
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A paused world sends a newcomer one tick again and again. That is one snapshot, which has no
    /// more states than there are entities in view.
    fn count_repeats(&mut self, update: &Update<G>, newest: Option<Tick>) -> usize {
        let states = update.entities.len();
        if update.snapshot > newest {
            self.newest_states = states;
        } else if update.snapshot == newest {
            let room = (self.decoder.stats().in_view).saturating_sub(self.newest_states);
            self.newest_states += states.min(room);
            return states.saturating_sub(room);
        }
        0
    }

    fn send_ack(&mut self, link: &mut Link) {
        self.ack_deadline = None;
        self.scratch.clear();
        self.decoder.write_ack(&mut self.scratch);
        if !self.scratch.is_empty() {
            // The next acknowledgement says everything that this one would have.
            link.send_state(ACK, &self.scratch).ok();
        }
    }
}

impl<G: Game> Replication<G> for Lane<G> {
    fn scene(&self, game: Arc<G>, rate: Option<TickRate>) -> Scene<G> {
        Scene::new(game, InputTiming::Stamped, rate, SceneConfig::default())
    }

    fn receive(&mut self, link: &mut Link, sink: &mut Sink<'_, G>) -> Result<(), DisconnectCause> {
        while let Some(channel) = link.poll_unreliable(&mut self.scratch) {
            sink.stats.undecodable += u64::from(!self.handle_unreliable(channel, sink)?);
        }
        if self.decoder.ack_due()
            && *self.ack_deadline.get_or_insert(sink.now + ACK_DELAY) <= sink.now
        {
            self.send_ack(link);
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        self.ack_deadline
    }

    fn handle_lane_data(
        &mut self,
        payload: &[u8],
        sink: &mut Sink<'_, G>,
    ) -> Result<(), DisconnectCause> {
        let mut update = sink.inbox.spare();
        (self.decoder.handle_reliable(payload, &mut update)).map_err(fatal)?;
        sink.deliver(update, payload.len());
        Ok(())
    }

    fn send_inputs(
        &mut self,
        link: &mut Link,
        inputs: &mut Vec<StampedInput<G::Input>>,
    ) -> Result<u64, DisconnectCause> {
        for input in inputs.drain(..) {
            self.newest_input = input.tick;
            // It has been predicted, so going on without it would only pull the player back.
            if let Err(SendError::TooLarge { len, max }) = self.inputs.push(input) {
                return Err(DisconnectCause::InputTooLarge { len, max });
            }
        }
        // Repeated in every packet, so that losing one does not age the server's baselines.
        self.send_ack(link);
        let mut unsent = 0;
        while self.inputs.has_unsent() {
            self.scratch.clear();
            self.inputs.write(&mut self.scratch);
            unsent += u64::from(link.send_state(INPUT, &self.scratch).is_err());
        }
        Ok(unsent)
    }

    /// Any input packet says so, even an empty one.
    fn repeat_input(&mut self, link: &mut Link) {
        self.scratch.clear();
        self.inputs.write(&mut self.scratch);
        link.send_state(INPUT, &self.scratch).ok();
    }

    fn write_command(&mut self, command: &G::Command) -> Result<(u32, Vec<u8>), CommandError> {
        Ok((lane::OPCODE, tickwire_delta::encode(command)?))
    }

    fn send_unreliable(&self, link: &mut Link, command: &G::Command) -> Result<(), CommandError> {
        link.send_unreliable(MESSAGE, &tickwire_delta::encode(command)?)
            .map_err(CommandError::unsent)
    }

    fn read_reply(&mut self, _: u32, payload: &[u8]) -> Option<G::Reply> {
        tickwire_delta::decode(payload).ok()
    }

    fn read_push(&mut self, push: &ServerPush) -> Option<G::Push> {
        tickwire_delta::decode(&push.payload).ok()
    }

    fn fill_in(&self, stats: &mut ClientStats) {
        stats.entities = self.decoder.stats().in_view;
    }
}

fn fatal(error: PacketError) -> DisconnectCause {
    if let PacketError::TooManyEntities(max) = error {
        return DisconnectCause::TooManyEntities(max);
    }
    DisconnectCause::protocol(error)
}
