//! Deltas from the newest acknowledged state, as in the snapshots of Quake III Arena.
//!
//! The writer uses only a baseline that the reader has confirmed, and both keep the same window of
//! ticks, so every message that arrives in time can be read.

use alloc::vec::Vec;
use core::mem;

use super::{Output, StreamError, advance, ticks_between};
use crate::{Baseline, BitReader, BitWriter, Delta, Quantized, View};

/// Sends a value as deltas from the newest state that the receiver has acknowledged.
///
/// No message rests on another still in flight, so loss costs only the lost ones. With no
/// acknowledgement from the last 63 ticks, the value goes whole. The caller carries each
/// message's tick to the reader, and the ticks that were read back to the writer.
///
/// ```
/// use tickwire_delta::{AckedReader, AckedWriter, View};
///
/// let mut writer = AckedWriter::new(View::Public);
/// let mut reader = AckedReader::<u32>::new(View::Public);
/// for tick in 0..10 {
///     let message = writer.write(tick, &(1_000_000 + tick))?;
///     assert_eq!(*reader.read(tick, message)?, 1_000_000 + tick);
///     writer.acknowledge(tick);
/// }
/// # Ok::<(), tickwire_delta::StreamError>(())
/// ```
#[derive(Clone, Debug)]
pub struct AckedWriter<T: Delta> {
    history: History<T>,
    view: View,
    value: Quantized<T>,
    last: Option<u32>,
    acknowledged: Option<u32>,
    message: BitWriter,
}

impl<T: Delta> AckedWriter<T> {
    /// A writer for a reader of the same `view`.
    pub fn new(view: View) -> Self {
        Self {
            history: History::new(),
            view,
            value: Quantized::default(),
            last: None,
            acknowledged: None,
            message: BitWriter::new(),
        }
    }

    /// The message for `value` at `tick`. Ticks may skip, and wrap.
    ///
    /// # Errors
    /// [`StreamError::StaleTick`] unless `tick` is later than the last one.
    pub fn write(&mut self, tick: u32, value: &T) -> Result<&[u8], StreamError> {
        advance(&mut self.last, tick)?;
        self.acknowledged
            .take_if(|acked| tick.wrapping_sub(*acked) >= SLOTS);
        let age = self
            .acknowledged
            .map_or(0, |acked| tick.wrapping_sub(acked));
        self.value.set(value, self.view);
        self.message.clear();
        self.message.write_gamma(age.into(), AGE_ORDER);
        let (next, base) = self.history.next_and_base(tick, age)?;
        next.write(&self.value, base, &mut self.message);
        self.history.keep(tick);
        Ok(self.message.as_bytes())
    }

    /// Notes that the reader decoded the message of `tick`. Old and unknown ticks are ignored.
    pub fn acknowledge(&mut self, tick: u32) {
        let older = |acked| ticks_between(acked, tick).is_some();
        if self.history.holds(tick) && self.acknowledged.is_none_or(older) {
            self.acknowledged = Some(tick);
        }
    }

    /// Forgets every tick. Reset the reader too, and let no earlier message or acknowledgement in.
    pub fn reset(&mut self) {
        self.history.clear();
        (self.last, self.acknowledged) = (None, None);
    }
}

/// Reads the messages of an [`AckedWriter`], in any order.
#[derive(Clone, Debug)]
pub struct AckedReader<T: Delta> {
    history: History<T>,
    view: View,
    output: Output<T>,
}

impl<T: Delta> AckedReader<T> {
    /// A reader for a writer of the same `view`.
    pub fn new(view: View) -> Self {
        Self {
            history: History::new(),
            view,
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

    /// The value at `tick`. Acknowledge the tick if, and only if, this succeeds.
    ///
    /// # Errors
    /// If the message is malformed, or comes so late that its baseline is gone.
    pub fn read(&mut self, tick: u32, message: &[u8]) -> Result<&T, StreamError> {
        let mut reader = BitReader::new(message);
        let age = reader.read_gamma(AGE_ORDER)?.min(SLOTS.into()) as u32;
        let (next, base) = self.history.next_and_base(tick, age)?;
        next.read(self.view, base, &mut reader)?;
        reader.finish()?;
        let value = self.output.publish(next)?;
        self.history.keep(tick);
        Ok(value)
    }

    /// Forgets every tick.
    pub fn reset(&mut self) {
        self.history.clear();
    }
}

const SLOTS: u32 = 64;
const AGE_ORDER: u32 = 2;

/// The baselines of recent ticks, and a spare for the one being coded.
#[derive(Clone, Debug)]
struct History<T: Delta> {
    slots: Vec<(Option<u32>, Baseline<T>)>,
    next: Baseline<T>,
}

type Base<'a, T> = Option<(&'a Baseline<T>, u32)>;

impl<T: Delta> History<T> {
    fn new() -> Self {
        Self {
            slots: (0..SLOTS).map(|_| Default::default()).collect(),
            next: Baseline::default(),
        }
    }

    fn holds(&self, tick: u32) -> bool {
        self.slots[slot(tick)].0 == Some(tick)
    }

    /// The spare, and the baseline `age` ticks before `tick`. An age of zero means none.
    fn next_and_base(
        &mut self,
        tick: u32,
        age: u32,
    ) -> Result<(&mut Baseline<T>, Base<'_, T>), StreamError> {
        let then = tick.wrapping_sub(age);
        let base = match age {
            0 => None,
            1..SLOTS if self.holds(then) => Some((&self.slots[slot(then)].1, age)),
            _ => return Err(StreamError::MissingBaseline),
        };
        Ok((&mut self.next, base))
    }

    /// Keeps the spare as the baseline of `tick`, unless a later tick has its slot.
    fn keep(&mut self, tick: u32) {
        let (held, baseline) = &mut self.slots[slot(tick)];
        if held.is_none_or(|held| ticks_between(tick, held).is_none()) {
            *held = Some(tick);
            mem::swap(baseline, &mut self.next);
        }
    }

    fn clear(&mut self) {
        self.slots.iter_mut().for_each(|(tick, _)| *tick = None);
    }
}

fn slot(tick: u32) -> usize {
    (tick % SLOTS) as usize
}
