//! Encrypted frames on an ordered stream, in protocol 3's sealed format.
//!
//! The cipher is ChaCha20-Poly1305 (RFC 8439), and a frame's sequence number is its nonce. A nonce
//! must never repeat under one key, so the sealer stops where the number would wrap. The opener
//! authenticates before it looks at the number, so that a forgery cannot move its state.

use crate::cipher::{Cipher, TAG_LEN, counter_nonce};

/// Seals the frames of one direction of an ordered stream.
#[derive(Debug)]
pub struct FrameSealer {
    cipher: Cipher,
    next: Option<u64>,
}

/// Opens the frames of one direction of an ordered stream.
#[derive(Debug)]
pub struct FrameOpener {
    cipher: Cipher,
    highest: Option<u64>,
    allows_gaps: bool,
}

/// Why a frame or packet was refused. The peer should not be told which.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    /// The frame does not start with the sealed marker.
    #[error("cleartext on a sealed session")]
    NotSealed,
    /// It is truncated, altered, of another version, or sealed with another key.
    #[error("sealed data failed authentication")]
    NotAuthenticated,
    /// Its sequence is not above the highest accepted.
    #[error("a sealed frame was replayed")]
    Replayed,
    /// Frames before it are missing: any from a server, or more than 1023 from a client.
    #[error("a sealed frame's sequence jumped too far ahead")]
    ForwardJump,
}

/// Every sequence number has been used, so the session has to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the sealed session has run out of sequence numbers")]
#[non_exhaustive]
pub struct SequenceExhausted;

const VERSION: u8 = 1;
const HEADER_LEN: usize = 10;

impl FrameSealer {
    /// The first byte of every sealed frame.
    #[doc(hidden)]
    pub const MARKER: u8 = 0xC1;
    /// How much longer a sealed frame is than its plaintext.
    pub const OVERHEAD: usize = HEADER_LEN + TAG_LEN;

    /// A sealer for a key agreed elsewhere. No sequence may be used twice under one key.
    pub fn from_key(key: &[u8; 32], first_sequence: u64) -> Self {
        Self {
            cipher: Cipher::new(key),
            next: Some(first_sequence),
        }
    }

    /// Appends the sealed form of `plaintext` to `out`.
    ///
    /// # Errors
    ///
    /// After 2^64 frames, with nothing written.
    pub fn seal(&mut self, plaintext: &[u8], out: &mut Vec<u8>) -> Result<(), SequenceExhausted> {
        let sequence = self.next.ok_or(SequenceExhausted)?;
        self.next = sequence.checked_add(1);

        let start = out.len();
        out.reserve(plaintext.len() + Self::OVERHEAD);
        out.extend_from_slice(&[Self::MARKER, VERSION]);
        out.extend_from_slice(&sequence.to_be_bytes());
        out.extend_from_slice(plaintext);
        let (header, data) = out[start..].split_at_mut(HEADER_LEN);
        let tag = self.cipher.seal(counter_nonce(sequence), header, data);
        out.extend_from_slice(&tag);
        Ok(())
    }
}

impl FrameOpener {
    /// The largest step between the sequences of two accepted frames.
    #[doc(hidden)]
    pub const MAX_JUMP: u64 = 1024;

    /// An opener for a key agreed elsewhere.
    pub fn from_key(key: &[u8; 32]) -> Self {
        Self {
            cipher: Cipher::new(key),
            highest: None,
            allows_gaps: true,
        }
    }

    /// An opener for a server's frames, which count from zero and skip nothing. KCP's headers are
    /// not authenticated, so a gap means that a frame was put in the place of others.
    pub(crate) fn without_gaps(key: &[u8; 32]) -> Self {
        Self {
            allows_gaps: false,
            ..Self::from_key(key)
        }
    }

    /// Decrypts `frame` in place and returns the plaintext.
    ///
    /// # Errors
    ///
    /// See [`OpenError`]. A refusal leaves the opener as it was, and should end the session.
    pub fn open<'a>(&mut self, frame: &'a mut [u8]) -> Result<&'a [u8], OpenError> {
        if frame.first() != Some(&FrameSealer::MARKER) {
            return Err(OpenError::NotSealed);
        }
        let Some((header, sealed)) = frame.split_first_chunk_mut::<HEADER_LEN>() else {
            return Err(OpenError::NotAuthenticated);
        };
        let [_, VERSION, sequence @ ..] = *header else {
            return Err(OpenError::NotAuthenticated);
        };
        let sequence = u64::from_be_bytes(sequence);
        let plaintext = self
            .cipher
            .open(counter_nonce(sequence), header, sealed)
            .ok_or(OpenError::NotAuthenticated)?;

        match self.highest {
            Some(highest) if sequence <= highest => Err(OpenError::Replayed),
            highest if !self.allows_gaps && sequence.checked_sub(1) != highest => {
                Err(OpenError::ForwardJump)
            }
            Some(highest) if sequence - highest > Self::MAX_JUMP => Err(OpenError::ForwardJump),
            _ => {
                self.highest = Some(sequence);
                Ok(plaintext)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: [u8; 32] = [9; 32];

    fn frame(sequence: u64) -> Vec<u8> {
        let mut frame = Vec::new();
        FrameSealer::from_key(&KEY, sequence)
            .seal(b"text", &mut frame)
            .unwrap();
        frame
    }

    #[test]
    fn sealing_appends_after_what_is_there() {
        let mut out = vec![1, 2, 3];
        FrameSealer::from_key(&KEY, 0)
            .seal(b"text", &mut out)
            .unwrap();
        assert_eq!(out.len(), 3 + 4 + FrameSealer::OVERHEAD);
        assert_eq!(
            FrameOpener::from_key(&KEY).open(&mut out[3..]).unwrap(),
            b"text"
        );
    }

    #[test]
    fn any_flipped_bit_or_truncation_is_refused() {
        let mut opener = FrameOpener::from_key(&KEY);
        for bit in 0..frame(5).len() * 8 {
            let mut damaged = frame(5);
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(opener.open(&mut damaged).is_err());
            assert!(opener.open(&mut frame(5)[..bit / 8]).is_err());
        }
        assert!(opener.open(&mut frame(5)).is_ok());
    }

    #[test]
    fn sequences_must_rise_within_the_jump_limit() {
        let mut opener = FrameOpener::from_key(&KEY);
        let mut open = |sequence| opener.open(&mut frame(sequence)).map(drop);
        assert_eq!(open(5000), Ok(()));
        assert_eq!(open(5000), Err(OpenError::Replayed));
        assert_eq!(open(4999), Err(OpenError::Replayed));
        assert_eq!(open(6025), Err(OpenError::ForwardJump));
        assert_eq!(open(6024), Ok(()));
    }

    #[test]
    fn cleartext_is_told_from_forgery() {
        assert_eq!(
            FrameOpener::from_key(&KEY).open(&mut [8, 10]),
            Err(OpenError::NotSealed)
        );
    }

    #[test]
    fn the_sequence_never_wraps() {
        let mut sealer = FrameSealer::from_key(&KEY, u64::MAX);
        assert_eq!(sealer.seal(b"last", &mut Vec::new()), Ok(()));
        assert_eq!(
            sealer.seal(b"more", &mut Vec::new()),
            Err(SequenceExhausted)
        );
    }
}
