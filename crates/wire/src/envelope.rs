//! The outer message of every frame. It is read without decoding or copying its payload, so that a
//! server pays nothing for a type that it does not expect.

use std::fmt;

use derive_where::derive_where;
use prost::encoding::{self as pb, DecodeContext, WireType};

use crate::{DecodeError, MsgType, json};

/// A frame's body with its type read and its payload still borrowed and undecoded.
#[derive(Clone, Copy, PartialEq, Eq)]
#[derive_where(Debug)]
pub struct Envelope<'a> {
    encoding: Encoding,
    number: u32,
    /// It may hold a token.
    #[derive_where(skip)]
    payload: &'a [u8],
}

/// How an envelope and its payload are written. The protocol has these two, and no room for more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Encoding {
    /// Compact, and needed for sealing and the lane.
    #[default]
    Protobuf,
    /// Readable, and limited to unsealed classic sessions.
    Json,
}

const TYPE_FIELD: u32 = 1;
const PAYLOAD_FIELD: u32 = 2;

impl Encoding {
    /// The encoding that a body's first byte announces, if any.
    pub fn sniff(body: &[u8]) -> Option<Self> {
        match body.first()? {
            0x08 => Some(Self::Protobuf),
            b'{' => Some(Self::Json),
            _ => None,
        }
    }
}

impl<'a> Envelope<'a> {
    /// Reads a body as a client does: its first byte has to announce an encoding.
    ///
    /// # Errors
    ///
    /// [`DecodeError::Envelope`] if the body is malformed, or its type is 0 or absent.
    pub fn parse(body: &'a [u8]) -> Result<Self, DecodeError> {
        let encoding =
            Encoding::sniff(body).ok_or_else(|| malformed("neither Protobuf nor JSON"))?;
        Self::parse_as(encoding, body)
    }

    /// Reads a body as a server does: whatever is not JSON is tried as Protobuf, and types end
    /// at 255.
    ///
    /// # Errors
    ///
    /// [`DecodeError::Envelope`] if the body is malformed, or its type is not in 1..=255.
    pub fn parse_from_client(body: &'a [u8]) -> Result<Self, DecodeError> {
        let envelope = Self::parse_as(Encoding::sniff(body).unwrap_or_default(), body)?;
        if envelope.number > 255 {
            return Err(malformed("the message type is over 255"));
        }
        Ok(envelope)
    }

    /// Appends a Protobuf envelope around a payload that the caller has encoded.
    pub fn write_protobuf(kind: MsgType, payload: &[u8], out: &mut Vec<u8>) {
        write_protobuf_header(kind.number(), payload.len(), out);
        out.extend_from_slice(payload);
    }

    /// The encoding of the envelope and its payload.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The type number as sent.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The type, or `None` for one that should be ignored. Extensions are unknown in JSON.
    pub fn kind(&self) -> Option<MsgType> {
        let kind = MsgType::try_from(i32::try_from(self.number).ok()?).ok()?;
        (self.encoding == Encoding::Protobuf || !kind.is_extension()).then_some(kind)
    }

    /// The undecoded payload; empty if it was absent or `null`.
    pub fn payload(&self) -> &'a [u8] {
        self.payload
    }

    fn parse_as(encoding: Encoding, body: &'a [u8]) -> Result<Self, DecodeError> {
        let (number, payload) = match encoding {
            Encoding::Protobuf => split_protobuf(body)?,
            Encoding::Json => json::split_envelope(body).map_err(malformed)?,
        };
        if number == 0 {
            return Err(malformed("the message type is missing"));
        }
        Ok(Self {
            encoding,
            number,
            payload,
        })
    }
}

/// The generated envelope type would copy the payload.
fn split_protobuf(mut body: &[u8]) -> Result<(u32, &[u8]), DecodeError> {
    let (mut number, mut payload) = (0, &[][..]);
    while !body.is_empty() {
        match pb::decode_key(&mut body).map_err(malformed)? {
            (TYPE_FIELD, WireType::Varint) => {
                let wide = pb::decode_varint(&mut body).map_err(malformed)?;
                number = u32::try_from(wide).map_err(malformed)?;
            }
            (PAYLOAD_FIELD, WireType::LengthDelimited) => {
                let len = prost::decode_length_delimiter(&mut body).map_err(malformed)?;
                (payload, body) = body
                    .split_at_checked(len)
                    .ok_or_else(|| malformed("the payload is cut short"))?;
            }
            (field, wire_type) => {
                pb::skip_field(wire_type, field, &mut body, DecodeContext::default())
                    .map_err(malformed)?;
            }
        }
    }
    Ok((number, payload))
}

pub(crate) fn write_protobuf_header(number: u32, payload_len: usize, out: &mut Vec<u8>) {
    pb::uint32::encode(TYPE_FIELD, &number, out);
    if payload_len > 0 {
        pb::encode_key(PAYLOAD_FIELD, WireType::LengthDelimited, out);
        pb::encode_varint(payload_len as u64, out);
    }
}

fn malformed(cause: impl fmt::Display) -> DecodeError {
    DecodeError::Envelope(cause.to_string())
}
