//! The JSON forms of scalars and lists.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Json, JsonForm};

macro_rules! as_serde_does {
    ($($scalar:ty),*) => {$(
        impl JsonForm for $scalar {
            fn write(&self, out: &mut Vec<u8>) {
                write_scalar(self, out);
            }

            fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize(deserializer)
            }
        }
    )*};
}

as_serde_does!(bool, i32, i64, u32, u64, String);

pub(super) fn write_scalar(value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("a scalar can always be written to a Vec");
}

impl JsonForm for f32 {
    fn write(&self, out: &mut Vec<u8>) {
        // `Display` is the shortest text that reads back, and has no `.0`.
        let finite = if self.is_finite() { *self } else { 0.0 };
        write!(out, "{finite}").expect("a Vec accepts every write");
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Going through f64, as serde does, would round twice.
        let text = <&RawValue>::deserialize(deserializer)?.get();
        let number = text
            .parse::<Self>()
            .ok()
            .filter(|number| number.is_finite());
        number.ok_or_else(|| D::Error::custom("expected a number that fits a 32-bit float"))
    }
}

/// JSON has no presence: none is written as 0, and 0 is read as none.
impl JsonForm for Option<f32> {
    fn write(&self, out: &mut Vec<u8>) {
        self.unwrap_or(0.0).write(out);
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Some(f32::read(deserializer)?).filter(|number| *number != 0.0))
    }
}

impl JsonForm for Vec<u8> {
    fn write(&self, out: &mut Vec<u8>) {
        BASE64_STANDARD.encode(self).write(out);
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(D::Error::custom)
    }
}

impl<T: JsonForm> JsonForm for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(b'[');
        for (index, item) in self.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            item.write(out);
        }
        out.push(b']');
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = Vec::<Json<T>>::deserialize(deserializer)?;
        Ok(items.into_iter().map(|Json(item)| item).collect())
    }
}
