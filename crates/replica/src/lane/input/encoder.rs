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
const MAX_GAP: u64 = 1 << 13;

/// Writes a client's input packets. Each repeats the inputs that the server has not acknowledged,
/// so that a lost packet costs nothing, and each decodes alone.
///
/// What was held is soon of no use, and is repeated only a few times. A press is repeated until the
/// server has it, so a later one never arrives without it.
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct InputEncoder<G: Game> {
    config: InputConfig,
    /// By rising tick.
    inputs: VecDeque<Entry<G::Input>>,
    newest_sent: Option<Tick>,
    values: RedundantWriter<G::Input>,
    out: BitWriter,
}

struct Entry<I> {
    stamp: Stamp,
    input: I,
    press_number: Option<u16>,
    /// The packets that it has been in.
    sends: usize,
}

impl<G: Game> InputEncoder<G> {
    /// An encoder with no inputs.
    pub fn new(config: InputConfig) -> Self {
        Self {
            config,
            inputs: VecDeque::with_capacity(MAX_INPUTS + 1),
            newest_sent: None,
            values: RedundantWriter::default(),
            out: BitWriter::new(),
        }
    }

    /// Adds a tick's input. It replaces any for the same or a later tick, as after the client has
    /// set its clock back. Beyond 64 inputs the oldest is dropped, and presses last. The spawn key
    /// is not sent.
    ///
    /// # Errors
    ///
    /// If this input alone does not fit a packet. Nothing has changed then.
    pub fn push(&mut self, input: StampedInput<G::Input>) -> Result<(), SendError> {
        let tick = input.tick;
        self.inputs.push_back(Entry {
            stamp: Stamp::new(tick, input.view_time),
            input: input.input,
            press_number: input.press_number,
            sends: 0,
        });
        let newest = self.inputs.len() - 1..self.inputs.len();
        let (len, max) = (self.encode(newest), self.config.max_packet);
        let Some(new) = self.inputs.pop_back().filter(|_| len <= max) else {
            return Err(SendError::TooLarge { len, max });
        };
        self.make_way_for(tick);
        if self.inputs.len() == MAX_INPUTS {
            let plain = self.inputs.iter().position(|it| it.press_number.is_none());
            self.inputs.remove(plain.unwrap_or(0));
        }
        self.inputs.push_back(new);
        Ok(())
    }

    /// Stops repeating what was held up to and including `tick`. A tick that is later than every
    /// input written is ignored: it answers a packet from before the clock was set back.
    pub fn acknowledge(&mut self, tick: Tick) {
        if Some(tick) <= self.newest_sent {
            (self.inputs)
                .retain(|it| it.stamp.tick > tick || it.sends == 0 || it.press_number.is_some());
        }
    }

    /// Stops repeating the presses before the number `next`.
    pub fn acknowledge_presses(&mut self, next: u16) {
        let is_open = |number: u16| number.wrapping_sub(next) as i16 >= 0;
        (self.inputs).retain(|it| it.sends == 0 || it.press_number.is_none_or(is_open));
    }

    /// Whether an input has not been written yet.
    pub fn has_unsent(&self) -> bool {
        self.inputs.back().is_some_and(|newest| newest.sends == 0)
    }

    /// Appends a packet to `out`, or nothing if no input needs repeating. Repeats are left out if
    /// they do not fit. New inputs that do not fit wait, so call it again while [`Self::has_unsent`].
    pub fn write(&mut self, out: &mut Vec<u8>) {
        let mut range = 0..self.inputs.len();
        if range.is_empty() {
            return;
        }
        while self.encode(range.clone()) > self.config.max_packet && range.len() > 1 {
            let is_plain_repeat = |it: &Entry<_>| it.sends > 0 && it.press_number.is_none();
            if let Some(repeat) = self.inputs.iter().position(is_plain_repeat) {
                self.inputs.remove(repeat);
                range.end -= 1;
            } else if self.inputs[range.end - 2].sends == 0 {
                range.end -= 1;
            } else {
                range.start += 1;
            }
        }
        out.extend_from_slice(self.out.as_bytes());
        for entry in self.inputs.range_mut(range) {
            entry.sends += 1;
            self.newest_sent = Some(entry.stamp.tick);
        }
        let redundancy = self.config.redundancy.max(1);
        (self.inputs).retain(|it| it.sends < redundancy || it.press_number.is_some());
    }

    /// Makes the stamps rise to `tick` from not too far before it. A press that is in the way is
    /// stamped anew, and any other input is dropped.
    fn make_way_for(&mut self, tick: Tick) {
        let mut next = tick;
        for index in (0..self.inputs.len()).rev() {
            let entry = &mut self.inputs[index];
            let wanted = entry.stamp.tick.max(tick - MAX_GAP).min(next - 1);
            if wanted == next || (wanted != entry.stamp.tick && entry.press_number.is_none()) {
                self.inputs.remove(index);
                continue;
            }
            if wanted != entry.stamp.tick {
                entry.stamp = Stamp::new(wanted, entry.stamp.view_time());
            }
            next = wanted;
        }
    }

    /// Encodes these inputs and returns their bytes.
    fn encode(&mut self, range: Range<usize>) -> usize {
        let (inputs, out) = (self.inputs.range(range), &mut self.out);
        out.clear();
        self.values.write(inputs.clone().map(|it| &it.input), out);
        Stamp::write_all(inputs.clone().map(|it| it.stamp), out);
        if let Some(first) = inputs.clone().find_map(|it| it.press_number) {
            out.write_bool(true);
            out.write_bits(first.into(), u16::BITS);
            inputs.for_each(|it| out.write_bool(it.press_number.is_some()));
        }
        out.byte_len()
    }
}

/// How a client's inputs are packed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputConfig {
    /// In how many packets an input goes, unless the server acknowledges it sooner. 1 turns
    /// redundancy off, except for presses. The default is 8, which is about a quarter of a second.
    pub redundancy: usize,
    /// The most bytes in one packet. The default is 1100.
    pub max_packet: usize,
}

impl Default for InputConfig {
    fn default() -> Self {
        Self {
            redundancy: 8,
            max_packet: 1100,
        }
    }
}
