//! What the two ends say about blobs, each in one frame of the bulk stream.

use tickwire_wire::internal::blob::MAX_NAME;

use crate::stream::Stream;

/// The most bytes of a blob in one record.
pub(super) const CHUNK: usize = 4096;
const HEADER_LEN: usize = 1 + 8;
pub(super) const MAX_LEN: usize = HEADER_LEN + CHUNK;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Record<'a> {
    Offer {
        len: u64,
        name: &'a str,
    },
    Data(&'a [u8]),
    /// The sender gives up.
    Cancel,
    /// The receiver has room for all of it.
    Accept,
    /// The receiver's game has all of it.
    Taken,
    /// It is over this limit.
    Refuse(u64),
    /// The receiver does not want it.
    Stop,
}

impl<'a> Record<'a> {
    /// The record in a frame, with the number of its blob.
    pub(super) fn parse(frame: &'a [u8]) -> Option<(u64, Self)> {
        let (&kind, rest) = frame.split_first()?;
        let (number, body) = word(rest)?;
        let record = match (kind, body) {
            (0, _) => {
                let (len, name) = word(body).filter(|(_, name)| name.len() <= MAX_NAME)?;
                let name = str::from_utf8(name).ok()?;
                Self::Offer { len, name }
            }
            (1, _) => Self::Data(body),
            (2, []) => Self::Cancel,
            (3, []) => Self::Accept,
            (4, []) => Self::Taken,
            (5, _) => Self::Refuse(u64::from_le_bytes(body.try_into().ok()?)),
            (6, []) => Self::Stop,
            _ => return None,
        };
        Some((number, record))
    }

    pub(super) fn write(self, number: u64, stream: &mut Stream) {
        let (kind, word, tail): (u8, _, &[u8]) = match self {
            Self::Offer { len, name } => (0, Some(len), name.as_bytes()),
            Self::Data(bytes) => (1, None, bytes),
            Self::Cancel => (2, None, &[]),
            Self::Accept => (3, None, &[]),
            Self::Taken => (4, None, &[]),
            Self::Refuse(limit) => (5, Some(limit), &[]),
            Self::Stop => (6, None, &[]),
        };
        let word = word.map(u64::to_le_bytes);
        let word = word.as_slice().as_flattened();
        let prefix = ((HEADER_LEN + word.len() + tail.len()) as u32).to_be_bytes();
        for part in [&prefix[..], &[kind], &number.to_le_bytes(), word, tail] {
            stream.write(part);
        }
    }
}

fn word(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (word, rest) = bytes.split_first_chunk()?;
    Some((u64::from_le_bytes(*word), rest))
}
