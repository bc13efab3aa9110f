//! The protocol's own JSON dialect, which is not proto3's canonical mapping.

mod objects;
mod values;

use serde::Deserialize;
use serde::de::Deserializer;
use serde_json::value::RawValue;

/// A value that the dialect can carry. The default is what an absent key or `null` reads as.
pub(crate) trait JsonForm: Default + PartialEq {
    /// False for messages that are Protobuf only.
    const EXISTS: bool = true;

    fn write(&self, out: &mut Vec<u8>);
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

/// Lets serde read a [`JsonForm`].
struct Json<T>(T);

impl<'de, T: JsonForm> Deserialize<'de> for Json<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::read(deserializer).map(Self)
    }
}

pub(crate) fn split_envelope(body: &[u8]) -> serde_json::Result<(u32, &[u8])> {
    #[derive(Deserialize)]
    struct Fields<'a> {
        r#type: u32,
        #[serde(borrow)]
        payload: Option<&'a RawValue>,
    }
    let fields: Fields<'_> = serde_json::from_slice(body)?;
    Ok((
        fields.r#type,
        fields.payload.map_or("", RawValue::get).as_bytes(),
    ))
}

pub(crate) fn read_payload<T: JsonForm>(payload: &[u8]) -> serde_json::Result<T> {
    if payload.is_empty() {
        return Ok(T::default());
    }
    serde_json::from_slice(payload).map(|Json(value)| value)
}

pub(crate) fn write_envelope(number: u32, payload: &impl JsonForm, out: &mut Vec<u8>) {
    out.extend_from_slice(br#"{"type":"#);
    number.write(out);
    out.extend_from_slice(br#","payload":"#);
    payload.write(out);
    out.push(b'}');
}
