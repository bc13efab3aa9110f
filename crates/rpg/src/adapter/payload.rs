//! Commands, replies and pushes as Protobuf. The opcodes are clear of those in the stock game.

use prost::Message;
use tickwire_replica::classic::{EntityNames, PayloadError};

use crate::{Command, Push, Reply};

const SAY: u32 = 10;
const WARP: u32 = 11;
const SAID: u32 = 110;

#[derive(Message)]
struct Say {
    #[prost(string, tag = "1")]
    text: String,
}

#[derive(Message)]
struct Warp {
    #[prost(float, tag = "1")]
    x: f32,
    #[prost(float, tag = "2")]
    y: f32,
}

#[derive(Message)]
struct Heard {
    #[prost(uint32, tag = "1")]
    listeners: u32,
}

#[derive(Message)]
struct Said {
    #[prost(string, tag = "1")]
    speaker_id: String,
    #[prost(string, tag = "2")]
    text: String,
}

pub(super) fn write_command(command: &Command) -> (u32, Vec<u8>) {
    match command {
        Command::Say(text) => (SAY, Say { text: text.clone() }.encode_to_vec()),
        &Command::Warp([x, y]) => (WARP, Warp { x, y }.encode_to_vec()),
        Command::Other { opcode, payload } => (*opcode, payload.clone()),
    }
}

pub(super) fn read_command(opcode: u32, payload: &[u8]) -> Result<Command, PayloadError> {
    match opcode {
        SAY => decode(payload).map(|Say { text }| Command::Say(text)),
        WARP => decode(payload).map(|Warp { x, y }| Command::Warp([x, y])),
        _ => Err(PayloadError::UnknownOpcode),
    }
}

pub(super) fn write_reply(reply: &Reply) -> Vec<u8> {
    match reply {
        &Reply::Heard(listeners) => Heard { listeners }.encode_to_vec(),
        Reply::Warped => Vec::new(),
        Reply::Other(payload) => payload.clone(),
    }
}

pub(super) fn read_reply(opcode: u32, payload: &[u8]) -> Result<Reply, PayloadError> {
    match opcode {
        SAY => decode(payload).map(|Heard { listeners }| Reply::Heard(listeners)),
        WARP => Ok(Reply::Warped),
        _ => Ok(Reply::Other(payload.to_vec())),
    }
}

pub(super) fn write_push(push: &Push, names: &dyn EntityNames) -> (u32, Vec<u8>) {
    match push {
        Push::Said { speaker, text } => {
            let speaker_id = speaker
                .and_then(|id| names.name(id))
                .unwrap_or_default()
                .to_owned();
            (
                SAID,
                Said {
                    speaker_id,
                    text: text.clone(),
                }
                .encode_to_vec(),
            )
        }
        Push::Other { opcode, payload } => (*opcode, payload.clone()),
    }
}

pub(super) fn read_push(
    opcode: u32,
    payload: &[u8],
    names: &mut dyn EntityNames,
) -> Result<Push, PayloadError> {
    match opcode {
        SAID => decode(payload).map(|Said { speaker_id, text }| Push::Said {
            speaker: names.id(&speaker_id),
            text,
        }),
        _ => Ok(Push::Other {
            opcode,
            payload: payload.to_vec(),
        }),
    }
}

fn decode<T: Message + Default>(payload: &[u8]) -> Result<T, PayloadError> {
    T::decode(payload).map_err(|_| PayloadError::InvalidPayload)
}
