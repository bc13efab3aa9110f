//! The file as a series of chunks, each compressed and checksummed alone.
//!
//! Nothing is ever rewritten and there is no index, so every prefix of a file is a file. A chunk's
//! head has a checksum of its own, so that a damaged length is not taken for the end of a cut file.

use tickwire_game::Tick;

use super::{Malformed, require};

pub(crate) const MAGIC: [u8; 8] = *b"\x89TWREC\r\n";
pub(crate) const VERSION: u32 = 1;
/// The magic and the version.
pub(crate) const PREAMBLE_LEN: usize = 12;
pub(crate) const HEAD_LEN: usize = 33;
/// The most bytes in a chunk before compression.
pub(crate) const MAX_LEN: usize = 64 << 20;
/// LZ4 turns no byte into more than this many.
const MAX_RATIO: usize = 255;
/// As for a world's first tick. Sums of ticks then cannot overflow.
const MAX_TICK: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Header = 0,
    /// It starts with the whole state, and needs no earlier chunk.
    Key = 1,
    /// The same, after chunks that were lost.
    Resumed = 2,
    More = 3,
    End = 4,
}

impl Kind {
    const ALL: [Self; 5] = [
        Self::Header,
        Self::Key,
        Self::Resumed,
        Self::More,
        Self::End,
    ];

    pub(crate) fn is_key(self) -> bool {
        matches!(self, Self::Key | Self::Resumed)
    }
}

/// A chunk before compression.
#[derive(Debug)]
pub(crate) struct Chunk {
    pub(crate) kind: Kind,
    /// The world's tick when the chunk began, and when it ended.
    pub(crate) ticks: (Tick, Tick),
    pub(crate) bytes: Vec<u8>,
}

impl Chunk {
    pub(crate) fn end(tick: Tick) -> Self {
        Self {
            kind: Kind::End,
            ticks: (tick, tick),
            bytes: Vec::new(),
        }
    }

    /// Its bytes in the file.
    pub(crate) fn pack(&self) -> Vec<u8> {
        let compressed = lz4_flex::block::compress(&self.bytes);
        let stored = match compressed.len() < self.bytes.len() {
            true => &compressed,
            false => &self.bytes,
        };
        let mut out = Vec::with_capacity(HEAD_LEN + stored.len());
        out.push(self.kind as u8);
        out.extend(self.ticks.0.0.to_le_bytes());
        out.extend(self.ticks.1.0.to_le_bytes());
        out.extend((self.bytes.len() as u32).to_le_bytes());
        out.extend((stored.len() as u32).to_le_bytes());
        out.extend(crc32fast::hash(stored).to_le_bytes());
        out.extend(crc32fast::hash(&out).to_le_bytes());
        out.extend(stored);
        out
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub(crate) kind: Kind,
    pub(crate) ticks: (Tick, Tick),
    len: usize,
    pub(crate) stored_len: usize,
    checksum: u32,
}

impl Head {
    pub(crate) fn parse(bytes: &[u8; HEAD_LEN]) -> Result<Self, Malformed> {
        let word = |at| u32::from_le_bytes(part(bytes, at));
        let tick = |at| Tick(u64::from_le_bytes(part(bytes, at)));
        let is_whole = crc32fast::hash(&bytes[..29]) == word(29);
        require(is_whole, "a chunk's head fails its checksum")?;
        let kind = Kind::ALL.get(usize::from(bytes[0]));
        let head = Self {
            kind: *kind.ok_or(Malformed::Other("a chunk is of an unknown kind"))?,
            ticks: (tick(1), tick(9)),
            len: word(17) as usize,
            stored_len: word(21) as usize,
            checksum: word(25),
        };
        require(head.len <= MAX_LEN, "a chunk is over the limit of 64 MiB")?;
        let possible = head.stored_len..=head.stored_len.saturating_mul(MAX_RATIO);
        require(possible.contains(&head.len), "a chunk's lengths disagree")?;
        let in_order = head.ticks.0 <= head.ticks.1 && head.ticks.1.0 < MAX_TICK;
        require(in_order, "a chunk's ticks are out of range")?;
        Ok(head)
    }

    pub(crate) fn check(&self, stored: &[u8]) -> Result<(), Malformed> {
        let is_whole = crc32fast::hash(stored) == self.checksum;
        require(is_whole, "a chunk fails its checksum")
    }

    /// Decompresses the bytes that follow the head.
    pub(crate) fn unpack(&self, stored: Vec<u8>) -> Result<Vec<u8>, Malformed> {
        if self.len == self.stored_len {
            return Ok(stored);
        }
        let mut bytes = vec![0; self.len];
        let len = lz4_flex::block::decompress_into(&stored, &mut bytes).ok();
        require(len == Some(self.len), "a chunk does not decompress")?;
        Ok(bytes)
    }
}

pub(crate) fn preamble() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// Makes a file's checksums fit its contents, so that a fuzzer's changes reach the decoder.
pub fn mend_checksums(file: &mut [u8]) {
    let mut rest = file.get_mut(PREAMBLE_LEN..).unwrap_or_default();
    while let Some((head, body)) = rest.split_at_mut_checked(HEAD_LEN) {
        let len = (u32::from_le_bytes(part(head, 21)) as usize).min(body.len());
        head[25..29].copy_from_slice(&crc32fast::hash(&body[..len]).to_le_bytes());
        let checksum = crc32fast::hash(&head[..29]);
        head[29..].copy_from_slice(&checksum.to_le_bytes());
        rest = &mut body[len..];
    }
}

fn part<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|nth| bytes[at + nth])
}
