//! The client's end of the input stream.

use std::collections::VecDeque;
use std::ops::Range;

use derive_where::derive_where;
use tickwire_delta::{BitWriter, RedundantWriter};
use tickwire_game::{Game, StampedInput, Tick};

use super::MAX_INPUTS;
use super::stamp::Stamp;
use crate::SendError;

/// A clock that jumps further than this makes the inputs before the jump worthless.
const MAX_GAP: u64 = 1 << 10;

/// Writes a client's input packets. Each repeats the inputs that the server has not acknowledged,
/// so that a lost packet costs nothing, and each decodes alone.
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct InputEncoder<G: Game> {
    config: InputConfig,
    /// By rising tick.
    inputs: VecDeque<(Stamp, G::Input)>,
    /// How many of the newest have not been written yet.
    unsent: usize,
    values: RedundantWriter<G::Input>,
    out: BitWriter,
}

impl<G: Game> InputEncoder<G> {
    /// An encoder with no inputs.
    pub fn new(config: InputConfig) -> Self {
        Self {
            config,
            inputs: VecDeque::with_capacity(MAX_INPUTS + 1),
            unsent: 0,
            values: RedundantWriter::default(),
            out: BitWriter::new(),
        }
    }

    /// Adds a tick's input. It replaces any for the same or a later tick, as after the client has
    /// set its clock back. Beyond 64 inputs the oldest is dropped. The spawn key is not sent.
    ///
    /// # Errors
    ///
    /// If this input alone does not fit a packet. Nothing has changed then.
    pub fn push(&mut self, input: StampedInput<G::Input>) -> Result<(), SendError> {
        let tick = input.tick;
        self.inputs
            .push_back((Stamp::new(tick, input.view_time), input.input));
        let newest = self.inputs.len() - 1..self.inputs.len();
        let (len, max) = (self.encode(newest), self.config.max_packet);
        let Some(new) = self.inputs.pop_back().filter(|_| len <= max) else {
            return Err(SendError::TooLarge { len, max });
        };

        let kept = self.inputs.partition_point(|(old, _)| old.tick < tick);
        self.unsent = self.unsent.saturating_sub(self.inputs.len() - kept) + 1;
        self.inputs.truncate(kept);
        self.inputs.push_back(new);
        let expired = self
            .inputs
            .partition_point(|(old, _)| old.tick + MAX_GAP < tick);
        self.inputs
            .drain(..expired.max(self.inputs.len().saturating_sub(MAX_INPUTS)));
        self.unsent = self.unsent.min(self.inputs.len());
        Ok(())
    }

    /// Stops repeating the inputs up to and including `tick`. A tick that is later than every input
    /// written is ignored: it answers a packet from before the clock was set back.
    pub fn acknowledge(&mut self, tick: Tick) {
        let sent = self.inputs.len() - self.unsent;
        let newest_sent = sent.checked_sub(1).map(|nth| self.inputs[nth].0.tick);
        if newest_sent.is_some_and(|newest| tick <= newest) {
            let done = self.inputs.partition_point(|(stamp, _)| stamp.tick <= tick);
            self.inputs.drain(..done);
        }
    }

    /// Whether an input has not been written yet.
    pub fn has_unsent(&self) -> bool {
        self.unsent > 0
    }

    /// Appends a packet to `out`, or nothing if every input has been acknowledged. Repeats are left
    /// out if they do not fit. New inputs that do not fit wait, so call it again while
    /// [`Self::has_unsent`].
    pub fn write(&mut self, out: &mut Vec<u8>) {
        let len = self.inputs.len();
        let first_unsent = len - self.unsent;
        let mut range = len.saturating_sub(self.config.redundancy.max(self.unsent).max(1))..len;
        if range.is_empty() {
            return;
        }
        while self.encode(range.clone()) > self.config.max_packet && range.len() > 1 {
            match range.start < first_unsent {
                true => range.start += 1,
                false => range.end -= 1,
            }
        }
        self.unsent = len - range.end;
        out.extend_from_slice(self.out.as_bytes());
    }

    /// Encodes these inputs and returns their bytes.
    fn encode(&mut self, range: Range<usize>) -> usize {
        let inputs = self.inputs.range(range);
        self.out.clear();
        self.values
            .write(inputs.clone().map(|(_, input)| input), &mut self.out);
        Stamp::write_all(inputs.map(|(stamp, _)| *stamp), &mut self.out);
        self.out.byte_len()
    }
}

/// How a client's inputs are packed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputConfig {
    /// Up to how many inputs a packet is filled with repeats, at most 64. Inputs that have never
    /// been sent always go, so 1 turns redundancy off and loses nothing else. The default is 16.
    pub redundancy: usize,
    /// The most bytes in one packet. The default is 1100.
    pub max_packet: usize,
}

impl Default for InputConfig {
    fn default() -> Self {
        Self {
            redundancy: 16,
            max_packet: 1100,
        }
    }
}
