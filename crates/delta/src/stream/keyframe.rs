//! Keyframes and deltas from them, as in video coding, for a writer that hears nothing back.
//!
//! Every delta rests on the last keyframe and not on the delta before it, so a lost delta costs only
//! itself. A delta must never be applied to another keyframe than its own.

use core::mem;

use super::{Output, StreamError, advance, ticks_between};
use crate::{Baseline, BitReader, BitWriter, Delta, Quantized, View};

/// Sends a value as deltas from the last full state, for links that are one-way or one-to-many.
///
/// A message starts with one byte: the top bit marks a full state, and the rest number it. A
/// reader that missed a full state discards deltas until the next. The caller carries each
/// message's tick to the readers.
///
/// ```
/// use tickwire_delta::{KeyframeReader, KeyframeWriter, StreamError, View};
///
/// let mut writer = KeyframeWriter::new(View::Public, 30);
/// writer.write(0, &500_u32)?;
///
/// let mut latecomer = KeyframeReader::<u32>::new(View::Public);
/// assert_eq!(latecomer.read(1, writer.write(1, &501)?), Err(StreamError::MissingBaseline));
/// writer.observer_joined();
/// assert_eq!(latecomer.read(2, writer.write(2, &502)?), Ok(&502));
/// # Ok::<(), StreamError>(())
/// ```
#[derive(Clone, Debug)]
pub struct KeyframeWriter<T: Delta> {
    view: View,
    interval: u32,
    last: Option<u32>,
    /// The tick of `full`, unless the next message must be a full state.
    full_tick: Option<u32>,
    id: u8,
    full: Baseline<T>,
    scratch: Baseline<T>,
    value: Quantized<T>,
    message: BitWriter,
}

impl<T: Delta> KeyframeWriter<T> {
    /// A writer that sends a full state first, and then every `min(tick_rate, 60)` ticks.
    pub fn new(view: View, tick_rate: u32) -> Self {
        Self {
            view,
            interval: tick_rate.min(MAX_INTERVAL),
            last: None,
            full_tick: None,
            id: 0,
            full: Baseline::default(),
            scratch: Baseline::default(),
            value: Quantized::default(),
            message: BitWriter::new(),
        }
    }

    /// The message for `value` at `tick`. Ticks may skip, and wrap.
    ///
    /// # Errors
    /// [`StreamError::StaleTick`] unless `tick` is later than the last one.
    pub fn write(&mut self, tick: u32, value: &T) -> Result<&[u8], StreamError> {
        advance(&mut self.last, tick)?;
        self.value.set(value, self.view);
        self.message.clear();
        let age = self.full_tick.map(|full| tick.wrapping_sub(full));
        if let Some(age) = age.filter(|age| *age < self.interval) {
            self.message.write_bits(self.id.into(), 8);
            self.scratch
                .write(&self.value, Some((&self.full, age)), &mut self.message);
        } else {
            self.id = (self.id + 1) % FULL;
            self.full_tick = Some(tick);
            self.message.write_bits((FULL | self.id).into(), 8);
            self.full.write(&self.value, None, &mut self.message);
        }
        Ok(self.message.as_bytes())
    }

    /// Makes the next message a full state, so that a new reader need not wait for one.
    pub fn observer_joined(&mut self) {
        self.full_tick = None;
    }

    /// Starts again with a full state, at any tick. Reset the readers too.
    pub fn reset(&mut self) {
        // The ids go on, so that a delta still in flight cannot match a new full state.
        (self.last, self.full_tick) = (None, None);
    }
}

/// Reads the messages of a [`KeyframeWriter`].
#[derive(Clone, Debug)]
pub struct KeyframeReader<T: Delta> {
    view: View,
    /// The id and tick of `full`.
    held: Option<(u8, u32)>,
    full: Baseline<T>,
    scratch: Baseline<T>,
    output: Output<T>,
}

impl<T: Delta> KeyframeReader<T> {
    /// A reader for a writer of the same `view`.
    pub fn new(view: View) -> Self {
        Self {
            view,
            held: None,
            full: Baseline::default(),
            scratch: Baseline::default(),
            output: Output::new(),
        }
    }

    /// For a writer that may cheat: a value that fails [`Delta::check_untrusted`] counts as
    /// malformed, so nothing out of bounds arrives and no list can be grown without end.
    #[must_use]
    pub fn untrusted(mut self) -> Self {
        self.output.untrusted = true;
        self
    }

    /// The value at `tick`.
    ///
    /// # Errors
    /// If the message is malformed, or is a delta from a full state other than the newest one read.
    pub fn read(&mut self, tick: u32, message: &[u8]) -> Result<&T, StreamError> {
        let mut reader = BitReader::new(message);
        let header = reader.read_bits(8)? as u8;
        let is_full = header & FULL != 0;
        let base = match self.held {
            _ if is_full => None,
            // An id comes round again after 128 ticks at the soonest, so the age tells them apart.
            Some((id, full))
                if id == header && (1..MAX_INTERVAL).contains(&tick.wrapping_sub(full)) =>
            {
                Some((&self.full, tick.wrapping_sub(full)))
            }
            _ => return Err(StreamError::MissingBaseline),
        };
        self.scratch.read(self.view, base, &mut reader)?;
        reader.finish()?;
        let value = self.output.publish(&self.scratch)?;
        if is_full
            && self
                .held
                .is_none_or(|(_, full)| ticks_between(tick, full).is_none())
        {
            self.held = Some((header & !FULL, tick));
            mem::swap(&mut self.full, &mut self.scratch);
        }
        Ok(value)
    }

    /// Forgets the full state, and with it the writer's ticks.
    pub fn reset(&mut self) {
        self.held = None;
    }
}

const FULL: u8 = 0x80;
const MAX_INTERVAL: u32 = 60;
