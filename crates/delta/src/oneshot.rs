//! Whole values with no baseline, in [`View::Owner`]: commands, events, join data.

use alloc::vec::Vec;

use crate::codec::context::{Decoder, Encoder};
use crate::codec::{Codec, State};
use crate::delta::Root;
use crate::{BitReader, BitWriter, DecodeError, Delta, EncodeError, View, check_lengths};

/// Encodes a whole value at its declared precision, owner-only fields included.
///
/// # Errors
/// If a field is longer than its `max_len`. To send it cut short, encode [`Delta::rounded`].
pub fn encode<T: Delta>(value: &T) -> Result<Vec<u8>, EncodeError> {
    let mut writer = BitWriter::new();
    encode_into(value, &mut writer)?;
    Ok(writer.into_bytes())
}

/// [`encode`] as part of a longer stream.
///
/// # Errors
/// As [`encode`].
pub fn encode_into<T: Delta>(value: &T, writer: &mut BitWriter) -> Result<(), EncodeError> {
    check_lengths(value)?;
    let mut state = Root::<T>::default();
    state.quantize(value, View::Owner);
    state.write_whole(&mut Encoder::new(writer, View::Owner, 1, ()));
    Ok(())
}

/// Decodes what [`encode`] made.
///
/// # Errors
/// If `bytes` are not exactly one valid value: too few, too many or malformed.
pub fn decode<T: Delta>(bytes: &[u8]) -> Result<T, DecodeError> {
    let mut reader = BitReader::new(bytes);
    let value = decode_from(&mut reader)?;
    reader.finish()?;
    Ok(value)
}

/// Decodes what [`encode_into`] wrote, and leaves the reader after it.
///
/// # Errors
/// If the input runs out or is malformed.
pub fn decode_from<T: Delta>(reader: &mut BitReader<'_>) -> Result<T, DecodeError> {
    let mut state = Root::<T>::default();
    Decoder::run(reader, View::Owner, 1, |input| state.read_whole(input))?;
    Ok(state.create(View::Owner))
}
