use alloc::vec::Vec;
use core::mem;

use crate::{Baseline, BitReader, BitWriter, DecodeError, Delta, Quantized, View};

/// Writes a run of consecutive values that decodes alone, as for a client's recent inputs.
///
/// The first value goes whole, each later one as a delta from the one before, and a repeat as
/// one bit. All are in [`View::Owner`]. Only buffers are kept from one run to the next.
///
/// ```
/// use tickwire_delta::{BitReader, BitWriter, RedundantReader, RedundantWriter};
///
/// let mut packet = BitWriter::new();
/// RedundantWriter::default().write(&[7_u32, 7, 8], &mut packet);
///
/// let mut inputs = Vec::<u32>::new();
/// RedundantReader::default().read(&mut BitReader::new(packet.as_bytes()), 16, &mut inputs)?;
/// assert_eq!(inputs, [7, 7, 8]);
/// # Ok::<(), tickwire_delta::DecodeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct RedundantWriter<T: Delta> {
    value: Quantized<T>,
    last: Baseline<T>,
    next: Baseline<T>,
}

impl<T: Delta> RedundantWriter<T> {
    /// Writes the number of `values`, then the values.
    pub fn write<'a, I>(&mut self, values: I, writer: &mut BitWriter)
    where
        I: IntoIterator<Item = &'a T, IntoIter: ExactSizeIterator>,
        T: 'a,
    {
        let values = values.into_iter();
        writer.write_gamma(values.len() as u64, COUNT_ORDER);
        for (index, value) in values.enumerate() {
            self.value.set(value, View::Owner);
            if index > 0 {
                let changed = !self.last.matches(&self.value);
                writer.write_bool(changed);
                if !changed {
                    continue;
                }
            }
            let base = (index > 0).then_some((&self.last, 1));
            self.next.write(&self.value, base, writer);
            mem::swap(&mut self.last, &mut self.next);
        }
    }
}

/// Reads what a [`RedundantWriter`] wrote.
#[derive(Clone, Debug)]
pub struct RedundantReader<T: Delta> {
    last: Baseline<T>,
    next: Baseline<T>,
}

impl<T: Delta> RedundantReader<T> {
    /// Replaces the contents of `out` with the run, reusing the buffers of its values.
    ///
    /// # Errors
    /// If the run has more than `max_count` values, or the input runs out or is malformed.
    /// `out` is then empty.
    pub fn read(
        &mut self,
        reader: &mut BitReader<'_>,
        max_count: usize,
        out: &mut Vec<T>,
    ) -> Result<(), DecodeError> {
        self.read_run(reader, max_count, out)
            .inspect_err(|_| out.clear())
    }

    fn read_run(
        &mut self,
        reader: &mut BitReader<'_>,
        max_count: usize,
        out: &mut Vec<T>,
    ) -> Result<(), DecodeError> {
        let count = reader.read_gamma(COUNT_ORDER)?;
        if count > max_count as u64 {
            return Err(DecodeError::TooLong);
        }
        out.truncate(count as usize);
        for index in 0..count as usize {
            if index == 0 || reader.read_bool()? {
                let base = (index > 0).then_some((&self.last, 1));
                self.next.read(View::Owner, base, reader)?;
                mem::swap(&mut self.last, &mut self.next);
            }
            match out.get_mut(index) {
                Some(value) => self.last.value_into(value),
                None => out.push(self.last.value()),
            }
        }
        Ok(())
    }
}

const COUNT_ORDER: u32 = 2;

impl<T: Delta> Default for RedundantWriter<T> {
    fn default() -> Self {
        Self {
            value: Quantized::default(),
            last: Baseline::default(),
            next: Baseline::default(),
        }
    }
}

impl<T: Delta> Default for RedundantReader<T> {
    fn default() -> Self {
        Self {
            last: Baseline::default(),
            next: Baseline::default(),
        }
    }
}
