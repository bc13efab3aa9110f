//! State in and input out, in either mode.

use std::time::{Duration, Instant};

use tickwire_delta::Delta;
use tickwire_game::{Game, NetId, StampedInput, Tick, Update};
use tickwire_predict::InputReport;
use tickwire_replica::SendError;
use tickwire_replica::internal::{ClassicDecoder, Decoded, InputEncoder, LaneDecoder};
use tickwire_replica::lane::PacketError;
use tickwire_transport::{Channel, Link};
use tickwire_wire::Encoding;
use tickwire_wire::lane::{self, channel};
use tickwire_wire::proto::{ResyncRequest, ServerPush};

use crate::inbox::Inbox;
use crate::setup::Setup;
use crate::stats::Counters;
use crate::{ClientStats, CommandError, DisconnectCause, Event, JoinInfo, Mode};

/// How long an acknowledgement waits for an input packet to ride on.
const ACK_DELAY: Duration = Duration::from_millis(50);

const ACK: Channel = Channel::new(channel::ACK).unwrap();
const INPUT: Channel = Channel::new(channel::INPUT).unwrap();
const MESSAGE: Channel = Channel::new(channel::MESSAGE).unwrap();

pub(crate) enum Replication<G: Game> {
    Lane(Box<Lane<G>>),
    Classic(Box<Classic<G>>),
}

pub(crate) struct Lane<G: Game> {
    decoder: LaneDecoder<G>,
    inputs: InputEncoder<G>,
    newest_input: Tick,
    ack_deadline: Option<Instant>,
    scratch: Vec<u8>,
}

pub(crate) struct Classic<G: Game> {
    decoder: ClassicDecoder<G>,
    encoding: Encoding,
}

/// Where decoded things go.
pub(crate) struct Sink<'a, G: Game> {
    pub(crate) inbox: &'a mut Inbox<G>,
    pub(crate) counters: &'a mut Counters,
    pub(crate) now: Instant,
}

impl<G: Game> Sink<'_, G> {
    fn deliver(&mut self, update: Box<Update<G>>, len: usize) {
        self.counters.count_update(&update);
        self.inbox.push_update(self.now, update, len);
    }
}

impl<G: Game> Replication<G> {
    pub(crate) fn new(setup: &Setup<G>, info: &JoinInfo) -> Self {
        match setup.adapter.clone().filter(|_| info.mode == Mode::Classic) {
            Some(adapter) => Self::Classic(Box::new(Classic {
                decoder: ClassicDecoder::new(adapter, &info.user_id)
                    .skimming(setup.config.skim_states),
                encoding: setup.config.encoding,
            })),
            None => Self::Lane(Box::new(Lane {
                decoder: LaneDecoder::new().skimming(setup.config.skim_states),
                inputs: InputEncoder::new(setup.config.input.clone()),
                newest_input: Tick::default(),
                ack_deadline: None,
                scratch: Vec::new(),
            })),
        }
    }

    pub(crate) fn send_inputs(
        &mut self,
        link: &mut Link,
        inputs: impl Iterator<Item = StampedInput<G::Input>>,
        counters: &mut Counters,
    ) -> Result<(), DisconnectCause> {
        match self {
            Self::Lane(lane) => lane.send_inputs(link, inputs, counters),
            Self::Classic(classic) => {
                for input in inputs {
                    let message = classic.decoder.write_input(&input);
                    let sent = link.send_message(classic.encoding, &message);
                    counters.inputs_unsent += u64::from(sent.is_err());
                }
                Ok(())
            }
        }
    }

    /// A command's opcode and payload.
    pub(crate) fn write_command(
        &mut self,
        command: &G::Command,
    ) -> Result<(u32, Vec<u8>), CommandError> {
        command.check_untrusted()?;
        match self {
            Self::Lane(_) => Ok((lane::OPCODE, tickwire_delta::encode(command)?)),
            Self::Classic(classic) => classic
                .decoder
                .write_command(command)
                .ok_or(CommandError::NeedsLane),
        }
    }

    pub(crate) fn send_message(
        &self,
        link: &mut Link,
        message: &G::Command,
    ) -> Result<(), CommandError> {
        message.check_untrusted()?;
        link.send_unreliable(MESSAGE, &tickwire_delta::encode(message)?)
            .map_err(CommandError::unsent)
    }

    pub(crate) fn read_reply(&mut self, opcode: u32, payload: &[u8]) -> Option<G::Reply> {
        match self {
            Self::Lane(_) => tickwire_delta::decode(payload).ok(),
            Self::Classic(classic) => classic.decoder.read_reply(opcode, payload).ok(),
        }
    }

    pub(crate) fn read_push(&mut self, push: &ServerPush) -> Option<G::Push> {
        match self {
            Self::Lane(_) => tickwire_delta::decode(&push.payload).ok(),
            Self::Classic(classic) => classic.decoder.read_push(push.opcode, &push.payload).ok(),
        }
    }

    pub(crate) fn classic_name(&self, id: NetId) -> Option<&str> {
        match self {
            Self::Lane(_) => None,
            Self::Classic(classic) => classic.decoder.name(id),
        }
    }

    pub(crate) fn fill_in(&self, stats: &mut ClientStats) {
        stats.entities = match self {
            Self::Lane(lane) => lane.decoder.stats().in_view,
            Self::Classic(classic) => stats.classic.insert(classic.decoder.stats()).entities,
        };
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Lane(lane) => lane.ack_deadline,
            Self::Classic(_) => None,
        }
    }
}

impl<G: Game> Lane<G> {
    /// Reads every unreliable message, and acknowledges what has waited long enough.
    pub(crate) fn receive(
        &mut self,
        link: &mut Link,
        message: &mut Vec<u8>,
        sink: &mut Sink<'_, G>,
    ) -> Result<(), DisconnectCause> {
        while let Some(channel) = link.poll_unreliable(message) {
            let understood = match channel.number() {
                channel::STATE => self.handle_state(message, sink)?,
                channel::REPORT => self.handle_report(message, sink),
                channel::MESSAGE if sink.inbox.is_half_full() => {
                    sink.counters.pushes_dropped += 1;
                    true
                }
                channel::MESSAGE => tickwire_delta::decode(message)
                    .map(|push| sink.inbox.push_message(Event::Push(push), message.len()))
                    .is_ok(),
                _ => false,
            };
            sink.counters.undecodable += u64::from(!understood);
        }
        if self.decoder.ack_due()
            && *self.ack_deadline.get_or_insert(sink.now + ACK_DELAY) <= sink.now
        {
            self.send_ack(link);
        }
        Ok(())
    }

    pub(crate) fn handle_reliable(
        &mut self,
        payload: &[u8],
        sink: &mut Sink<'_, G>,
    ) -> Result<(), DisconnectCause> {
        let mut update = sink.inbox.spare();
        self.decoder
            .handle_reliable(payload, &mut update)
            .map_err(|error| match error {
                PacketError::TooManyEntities(max) => DisconnectCause::TooManyEntities(max),
                error => DisconnectCause::protocol(error),
            })?;
        sink.deliver(update, payload.len());
        Ok(())
    }

    fn handle_state(
        &mut self,
        packet: &[u8],
        sink: &mut Sink<'_, G>,
    ) -> Result<bool, DisconnectCause> {
        let mut update = sink.inbox.spare();
        if let Err(error) = self.decoder.handle_packet(packet, &mut update) {
            tracing::debug!(%error, "dropped a state packet");
            sink.inbox.recycle(update);
            // Every later packet would be refused too, and the picture would freeze.
            return match error {
                PacketError::TooManyEntities(max) => Err(DisconnectCause::TooManyEntities(max)),
                _ => Ok(false),
            };
        }
        sink.deliver(update, packet.len());
        Ok(true)
    }

    fn handle_report(&mut self, message: &[u8], sink: &mut Sink<'_, G>) -> bool {
        let Ok(report) = message.try_into().map(InputReport::decode) else {
            return false;
        };
        self.inputs.acknowledge(report.newest(self.newest_input));
        sink.counters.reports_dropped += u64::from(!sink.inbox.push_report(report));
        true
    }

    fn send_inputs(
        &mut self,
        link: &mut Link,
        inputs: impl Iterator<Item = StampedInput<G::Input>>,
        counters: &mut Counters,
    ) -> Result<(), DisconnectCause> {
        for input in inputs {
            self.newest_input = input.tick;
            // It has been predicted, so going on without it would only pull the player back.
            if let Err(SendError::TooLarge { len, max }) = self.inputs.push(input) {
                return Err(DisconnectCause::InputTooLarge { len, max });
            }
        }
        // Repeated in every packet, so that losing one does not age the server's baselines.
        self.send_ack(link);
        while self.inputs.has_unsent() {
            self.scratch.clear();
            self.inputs.write(&mut self.scratch);
            counters.inputs_unsent +=
                u64::from(link.send_unreliable(INPUT, &self.scratch).is_err());
        }
        Ok(())
    }

    fn send_ack(&mut self, link: &mut Link) {
        self.ack_deadline = None;
        self.scratch.clear();
        self.decoder.write_ack(&mut self.scratch);
        if !self.scratch.is_empty() {
            // The next acknowledgement says everything that this one would have.
            link.send_unreliable(ACK, &self.scratch).ok();
        }
    }
}

impl<G: Game> Classic<G> {
    pub(crate) fn handle_snapshot(
        &mut self,
        link: &mut Link,
        frame: &[u8],
        sink: &mut Sink<'_, G>,
    ) -> Result<(), DisconnectCause> {
        let mut update = sink.inbox.spare();
        let decoded = self.decoder.decode(frame, &mut update);
        if decoded.map_err(DisconnectCause::protocol)? == Decoded::Fresh {
            sink.deliver(update, frame.len());
        } else {
            sink.inbox.recycle(update);
        }
        self.send_due_resync(link);
        Ok(())
    }

    pub(crate) fn resync(&mut self, link: &mut Link) {
        self.decoder.request_resync();
        self.send_due_resync(link);
    }

    fn send_due_resync(&mut self, link: &mut Link) {
        if self.decoder.poll_resync() {
            // If the link cannot take it, the server's next regular keyframe does as well.
            link.send_message(self.encoding, &ResyncRequest {}).ok();
        }
    }
}
