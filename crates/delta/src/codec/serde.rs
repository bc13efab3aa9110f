use alloc::vec;
use core::marker::PhantomData;

use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{BitCodec, BitReader, BitWriter, DecodeError};

/// `#[delta(serde)]`: the value in postcard's format. One that fails to serialize is sent as nothing.
pub struct Serde<T>(PhantomData<T>);

impl<T: Serialize + DeserializeOwned + Default> BitCodec for Serde<T> {
    type Value = T;
    const FORMAT: &str = "postcard";

    fn write(value: &T, writer: &mut BitWriter) {
        if postcard::serialize_with_flavor(value, Sink(writer)).is_err() {
            writer.clear();
        }
    }

    fn read(reader: &mut BitReader<'_>) -> Result<T, DecodeError> {
        let mut bytes = vec![0; reader.remaining_bits() / 8];
        reader.read_bytes(&mut bytes)?;
        match postcard::take_from_bytes(&bytes) {
            Ok((value, [])) => Ok(value),
            _ => Err(DecodeError::Invalid),
        }
    }
}

struct Sink<'a>(&'a mut BitWriter);

impl Flavor for Sink<'_> {
    type Output = ();

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.write_bytes(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
