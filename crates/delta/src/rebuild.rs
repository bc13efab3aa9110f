//! Coding against a baseline that is built from a few earlier values.
//!
//! A [`Baseline`] that is handed on from delta to delta remembers its whole chain, so no two
//! receivers have the same. One that is built anew from the last few values predicts nearly as well,
//! and is the same for all who hold those. A sender can then code a delta once for all of them.

use derive_where::derive_where;

use crate::codec::State;
use crate::codec::context::Encoder;
use crate::{Baseline, BitReader, BitWriter, DecodeError, Delta, Quantized, SizeReport, View};

/// A value that both ends hold, and the ticks from it to the next.
pub type Earlier<'a, T> = (&'a Quantized<T>, u32);

/// Writes a value as [`Rebuilder::write`] does with no earlier ones. Equal values give equal bits.
#[inline]
pub fn write_whole<T: Delta>(Quantized(value): &Quantized<T>, writer: &mut BitWriter) {
    value.write_whole(&mut Encoder::new(writer, value.mode, 1, ()));
}

/// Reads what [`write_whole`] wrote.
///
/// # Errors
/// As [`Rebuilder::read`].
#[inline]
pub fn read_whole<T: Delta>(
    Quantized(out): &mut Quantized<T>,
    view: View,
    reader: &mut BitReader<'_>,
) -> Result<(), DecodeError> {
    out.read(view, None, reader)
}

/// Codes values against earlier ones, which are given oldest first. With none, a value is whole.
#[derive_where(Debug, Default)]
pub struct Rebuilder<T: Delta> {
    base: Baseline<T>,
    next: Baseline<T>,
    discarded: BitWriter,
}

impl<T: Delta> Rebuilder<T> {
    /// Writes `value`, and adds the bits of its fields to `report`.
    pub fn write(
        &mut self,
        value: &Quantized<T>,
        earlier: &[Earlier<'_, T>],
        writer: &mut BitWriter,
        report: Option<&mut SizeReport>,
    ) {
        let age = self.build(earlier);
        if report.is_none() && age.is_some_and(|age| self.base.advance(value, age, writer)) {
            return;
        }
        let base = age.map(|age| (&self.base, age));
        match report {
            None => self.next.write(value, base, writer),
            Some(report) => self.next.write_measured(value, base, writer, report),
        }
    }

    /// Reads a value into `out`.
    ///
    /// # Errors
    /// If the input runs out or is malformed. `out` then holds some value that nobody sent.
    pub fn read(
        &mut self,
        Quantized(out): &mut Quantized<T>,
        view: View,
        earlier: &[Earlier<'_, T>],
        reader: &mut BitReader<'_>,
    ) -> Result<(), DecodeError> {
        let age = self.build(earlier);
        out.read(view, age.map(|age| (&self.base, age)), reader)?;
        out.state.forget();
        Ok(())
    }

    /// Leaves in `base` what sending `earlier` as a chain would, and returns its age.
    #[inline]
    fn build(&mut self, earlier: &[Earlier<'_, T>]) -> Option<u32> {
        let (&(oldest, mut age), later) = earlier.split_first()?;
        self.base.clone_from(&oldest.0);
        self.discarded.clear();
        for &(value, next_age) in later {
            if !self.base.advance(value, age, &mut self.discarded) {
                self.base.clone_from(&value.0);
            }
            age = next_age;
        }
        Some(age)
    }
}
