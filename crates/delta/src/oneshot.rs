//! Whole values with no baseline, in [`View::Owner`]: commands, events, join data.

use alloc::vec::Vec;

use crate::codec::context::{Decoder, Encoder};
use crate::codec::{Bounds, Codec, State};
use crate::delta::Root;
use crate::{
    Baseline, BitReader, BitWriter, DecodeError, Delta, EncodeError, Quantized, View, audit,
};

/// Encodes a whole value at its declared precision, for one receiver: owner-only fields are
/// included.
///
/// # Errors
/// Names the first field that is outside its declared bounds. To send the nearest value that is
/// within them, encode [`Delta::rounded`].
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
    let mut state = Root::<T>::default();
    if !state.quantize(value, View::Owner.into()) {
        audit::check(value, Bounds::Declared)?;
    }
    state.write_whole(&mut Encoder::new(writer, View::Owner.into(), 1, ()));
    Ok(())
}

/// Decodes what [`encode`] made. The value is within its declared bounds; if the sender may cheat,
/// also call [`Delta::check_untrusted`].
///
/// # Errors
/// If `bytes` are not exactly one valid value: too few, too many or malformed.
pub fn decode<T: Delta>(bytes: &[u8]) -> Result<T, DecodeError> {
    let mut reader = BitReader::new(bytes);
    let (mut state, mode) = (Root::<T>::default(), View::Owner.into());
    Decoder::run(&mut reader, mode, 1, |input| state.read_whole(input))?;
    reader.finish()?;
    Ok(state.create(mode))
}

/// [`encode_into`] for a value that has nobody to return an error to. It travels as state does.
pub fn encode_any<T: Delta>(value: &T, writer: &mut BitWriter) {
    Baseline::default().write(&Quantized::new(value, View::Owner), None, writer);
}

/// Decodes what [`encode_any`] wrote.
///
/// # Errors
/// If the input runs out or is malformed.
pub fn decode_any<T: Delta>(reader: &mut BitReader<'_>) -> Result<T, DecodeError> {
    let mut baseline = Baseline::default();
    baseline.read(View::Owner, None, reader)?;
    Ok(baseline.value())
}
