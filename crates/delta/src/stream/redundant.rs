//! Redundancy in place of retransmission: each packet repeats the values that may have been lost.
//!
//! A run rests on nothing outside itself, so any one packet that arrives is enough. The technique is
//! described in Glenn Fiedler's "Deterministic Lockstep".

use alloc::vec::Vec;

use derive_where::derive_where;

use crate::codec::context::{Decoder, Encoder};
use crate::codec::{Bounds, Codec, Mode, State};
use crate::{Baseline, BitReader, BitWriter, DecodeError, Delta, View};

const MODE: Mode = Mode::new(View::Owner, Bounds::Declared);

/// Writes a run of consecutive values that decodes alone, as for a client's recent inputs.
///
/// The first value goes whole, each later one as a delta from the one before, and a repeat as
/// one bit. All are in [`View::Owner`]. Only buffers are kept from one run to the next.
///
/// The format has no room for a value outside its declared bounds, so a reader can rely on them.
/// The writer sends such a value as [`Delta::rounded`] gives it, and says that it did.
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
#[derive_where(Clone, Debug, Default)]
pub struct RedundantWriter<T: Delta> {
    value: Baseline<T>,
    last: Baseline<T>,
}

impl<T: Delta> RedundantWriter<T> {
    /// Writes the number of `values`, then the values. Returns whether all were within bounds.
    pub fn write<'a, I>(&mut self, values: I, writer: &mut BitWriter) -> bool
    where
        I: IntoIterator<Item = &'a T, IntoIter: ExactSizeIterator>,
        T: 'a,
    {
        let (values, mut all_fit) = (values.into_iter(), true);
        let (new, last) = (&mut self.value.state, &mut self.last.state);
        writer.write_gamma(values.len() as u64, COUNT_ORDER);
        for (index, value) in values.enumerate() {
            all_fit &= new.quantize(value, MODE);
            let out = &mut Encoder::new(writer, MODE, 1, ());
            if index == 0 {
                last.copy_from(new);
                last.write_whole(out);
                continue;
            }
            let changed = !last.same(new);
            out.bits.write_bool(changed);
            if changed {
                let woken = last.wakes(new);
                out.bits.write_bool(woken);
                last.write(new, woken, out);
            }
        }
        all_fit
    }
}

/// Reads what a [`RedundantWriter`] wrote.
#[derive_where(Clone, Debug, Default)]
pub struct RedundantReader<T: Delta> {
    last: Baseline<T>,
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
        let last = &mut self.last.state;
        for index in 0..count as usize {
            Decoder::run(reader, MODE, 1, |input| match index {
                0 => last.read_whole(input),
                _ if input.bits.read_bool()? => last.read(input.bits.read_bool()?, input).map(drop),
                _ => Ok(()),
            })?;
            match out.get_mut(index) {
                Some(value) => last.restore(value, MODE),
                None => out.push(last.create(MODE)),
            }
        }
        Ok(())
    }
}

const COUNT_ORDER: u32 = 2;
