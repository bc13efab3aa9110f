use derive_where::derive_where;
use tickwire_game::{Game, StampedInput, Update};

use super::Reliability;
use crate::SendError;
use crate::internal::{InputEncoder, LaneDecoder};
use crate::lane::{InputConfig, PacketError};

/// How many packets carry an input, if no newer one follows it.
const REPEATS: u8 = 16;

/// The client's half of replication over your own transport: it turns what a
/// [`Replicator`](super::Replicator) sends into [`Update`]s. Each join needs a new one.
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Replica<G: Game> {
    decoder: LaneDecoder<G>,
    update: Update<G>,
    inputs: InputEncoder<G>,
    repeats_left: u8,
    packet: Vec<u8>,
}

impl<G: Game> Default for Replica<G> {
    fn default() -> Self {
        Self {
            decoder: LaneDecoder::new(),
            update: Update::default(),
            inputs: InputEncoder::new(InputConfig::default()),
            repeats_left: 0,
            packet: Vec::new(),
        }
    }
}

impl<G: Game> Replica<G> {
    /// As the default, for a game that has [components](Game::components).
    pub fn for_game(game: &G) -> Self {
        Self {
            decoder: LaneDecoder::for_game(game),
            ..Self::default()
        }
    }

    /// What a message from the server has changed. A packet that is doubled or too late changes
    /// nothing.
    ///
    /// # Errors
    ///
    /// If it is malformed.
    pub fn receive(
        &mut self,
        how: Reliability,
        bytes: &[u8],
    ) -> Result<&mut Update<G>, PacketError> {
        match how {
            Reliability::Reliable => self.decoder.handle_reliable(bytes, &mut self.update)?,
            Reliability::Unreliable => match self.decoder.handle_packet(bytes, &mut self.update) {
                Ok(()) | Err(PacketError::Late) => {}
                Err(error) => return Err(error),
            },
        }
        Ok(&mut self.update)
    }

    /// Adds an input for the next packets. Stamp each with a later tick than the last, within
    /// 32,767 of the server's.
    ///
    /// # Errors
    ///
    /// If it does not fit a packet.
    pub fn push_input(&mut self, mut input: StampedInput<G::Input>) -> Result<(), SendError> {
        // Nothing here acknowledges a press, so it is repeated like any other input.
        input.press_number = None;
        self.repeats_left = REPEATS;
        self.inputs.push(input)
    }

    /// The next packet for the server, to be sent unreliably: an acknowledgement and the recent
    /// inputs. Call it once a frame, until it gives `None`.
    pub fn poll_packet(&mut self) -> Option<&[u8]> {
        if !self.decoder.ack_due() && !self.inputs.has_unsent() {
            return None;
        }
        self.packet.clear();
        self.packet.push(0);
        self.decoder.write_ack(&mut self.packet);
        self.packet[0] = self.packet.len() as u8 - 1;
        // Only the low bits of a stamp are sent, so one repeated for ever would come round as new.
        if self.repeats_left > 0 || self.inputs.has_unsent() {
            self.repeats_left = self.repeats_left.saturating_sub(1);
            self.inputs.write(&mut self.packet);
        }
        Some(&self.packet)
    }
}
