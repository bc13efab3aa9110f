//! The ticks and view times of a packet's inputs, each coded against the one before.

use tickwire_delta::{BitReader, BitWriter, DecodeError};
use tickwire_game::{Tick, TickTime};

use crate::lane::format::narrow;

const TICK_BITS: u32 = 16;

/// View times are sent in these parts of a tick.
const LAG_STEPS: f64 = 32.0;

/// When an input was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) tick: Tick,
    /// How far the view time is behind `tick`, in [`LAG_STEPS`]. It hardly changes from one input
    /// to the next.
    lag: Option<i32>,
}

impl Stamp {
    pub(super) fn new(tick: Tick, view_time: Option<TickTime>) -> Self {
        let lag = |time: TickTime| {
            // Rounding up to the next tick could cross a teleport.
            let part = (f64::from(time.fraction()) * LAG_STEPS).round();
            (tick.since(time.tick()) as f64 * LAG_STEPS - part.min(LAG_STEPS - 1.0)) as i32
        };
        Self {
            tick,
            lag: view_time.map(lag),
        }
    }

    pub(super) fn view_time(self) -> Option<TickTime> {
        let (ahead, steps) = (-i64::from(self.lag?), LAG_STEPS as i64);
        let fraction = ahead.rem_euclid(steps) as f32 / LAG_STEPS as f32;
        Some(TickTime::new(
            self.tick.offset(ahead.div_euclid(steps)),
            fraction,
        ))
    }

    /// Writes a packet's stamps, which rise. Their count is not written.
    pub(super) fn write_all(stamps: impl Iterator<Item = Self> + Clone, out: &mut BitWriter) {
        let Some(first) = stamps.clone().next() else {
            return;
        };
        let pairs = stamps.clone().zip(stamps.clone().skip(1));
        let gaps = pairs.map(|(old, new)| new.tick.0 - old.tick.0 - 1);
        let has_gaps = gaps.clone().any(|gap| gap > 0);
        out.write_bits(first.tick.0, TICK_BITS);
        out.write_bool(has_gaps);
        gaps.filter(|_| has_gaps)
            .for_each(|gap| out.write_gamma(gap, 0));

        let mut previous = None;
        for Self { lag, .. } in stamps {
            out.write_bool(lag != previous);
            if lag != previous {
                // No change cannot occur here, which frees a difference of 0 to mean "none".
                let change = match (previous, lag) {
                    (Some(old), Some(new)) => i64::from(new) - i64::from(old),
                    (None, Some(new)) => new.into(),
                    (_, None) => 0,
                };
                out.write_signed(change);
            }
            previous = lag;
        }
    }

    /// Fills `stamps`, taking the first tick to be the one nearest to `near`.
    pub(super) fn read_all(
        stamps: &mut [Self],
        near: Tick,
        input: &mut BitReader<'_>,
    ) -> Result<(), DecodeError> {
        let low = input.read_bits(TICK_BITS)? as u16;
        let ahead = low.wrapping_sub(near.0 as u16) as i16;
        let mut tick = near
            .0
            .checked_add_signed(ahead.into())
            .unwrap_or(low.into());
        let has_gaps = input.read_bool()?;
        for (nth, stamp) in stamps.iter_mut().enumerate() {
            if nth > 0 {
                let gap: u32 = if has_gaps {
                    narrow(input.read_gamma(0)?)?
                } else {
                    0
                };
                tick = tick
                    .checked_add(u64::from(gap) + 1)
                    .ok_or(DecodeError::OutOfRange)?;
            }
            stamp.tick = Tick(tick);
        }

        let mut lag: Option<i32> = None;
        for stamp in stamps {
            if input.read_bool()? {
                lag = match (lag, input.read_signed()?) {
                    (Some(_), 0) => None,
                    (old, change) => {
                        let new = change.saturating_add(old.unwrap_or(0).into());
                        Some(i32::try_from(new).map_err(|_| DecodeError::OutOfRange)?)
                    }
                };
            }
            stamp.lag = lag;
        }
        Ok(())
    }
}
