//! Commands, replies and pushes as Protobuf. The opcodes are clear of those in Cuvara's game.

use prost::Message;
use tickwire_replica::classic::PayloadError;

pub(super) const SAY: u32 = 10;
pub(super) const WARP: u32 = 11;
pub(super) const SAID: u32 = 110;

#[derive(Message)]
pub(super) struct Say {
    #[prost(string, tag = "1")]
    pub(super) text: String,
}

#[derive(Message)]
pub(super) struct Warp {
    #[prost(float, tag = "1")]
    pub(super) x: f32,
    #[prost(float, tag = "2")]
    pub(super) y: f32,
}

#[derive(Message)]
pub(super) struct Heard {
    #[prost(uint32, tag = "1")]
    pub(super) listeners: u32,
}

#[derive(Message)]
pub(super) struct Said {
    #[prost(string, tag = "1")]
    pub(super) speaker_id: String,
    #[prost(string, tag = "2")]
    pub(super) text: String,
}

pub(super) fn decode<T: Message + Default>(payload: &[u8]) -> Result<T, PayloadError> {
    T::decode(payload).map_err(|_| PayloadError::InvalidPayload)
}
