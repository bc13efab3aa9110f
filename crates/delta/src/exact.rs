//! Values to the bit, for storing them.

use crate::codec::State;
use crate::{Baseline, BitReader, BitWriter, DecodeError, Delta, Quantized, View};

/// Writes a whole value in [`View::Exact`].
pub fn write_exact<T: Delta>(value: &T, writer: &mut BitWriter) {
    crate::rebuild::write_whole(&Quantized::new(value, View::Exact), writer);
}

/// Reads what [`write_exact`] wrote.
///
/// # Errors
/// If the input runs out or is malformed.
pub fn read_exact<T: Delta>(reader: &mut BitReader<'_>) -> Result<T, DecodeError> {
    let mut baseline = Baseline::default();
    baseline.read(View::Exact, None, reader)?;
    Ok(baseline.value())
}

/// Writes `value` against `baseline` at an age of one tick, and makes that the next baseline.
#[inline]
pub fn write_next<T: Delta>(
    baseline: &mut Baseline<T>,
    value: &Quantized<T>,
    writer: &mut BitWriter,
) {
    if !baseline.advance(value, 1, writer) {
        let base = baseline.clone();
        baseline.write(value, Some((&base, 1)), writer);
    }
}

/// Shows `visit` the address and the size of each block that `baseline` holds behind `depth` others.
#[inline]
pub fn visit_heap<T: Delta>(
    baseline: &Baseline<T>,
    depth: u32,
    mut visit: impl FnMut(*const u8, usize),
) {
    baseline.state.visit_heap(depth, &mut visit);
}
