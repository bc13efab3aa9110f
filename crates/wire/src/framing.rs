//! Frames on a byte stream: a four-byte big-endian length, and then that many bytes.

use derive_where::derive_where;

use crate::FrameError;

/// Cuts a byte stream into frame bodies.
///
/// It holds only bytes that have arrived, whatever length a prefix claims. Drained after each
/// [`push`](Self::push), it never holds more than one frame and that push.
#[derive(Clone)]
#[derive_where(Debug)]
pub struct FrameDecoder {
    /// It may hold a token.
    #[derive_where(skip)]
    buffer: Vec<u8>,
    consumed: usize,
    limit: usize,
}

/// The length of the big-endian prefix that gives a body's length.
pub const PREFIX_LEN: usize = 4;
/// The longest body that the protocol allows.
pub const MAX_BODY_LEN: usize = 1 << 20;
/// Room beyond this is given back once a large frame has passed.
const KEPT_CAPACITY: usize = 64 * 1024;

impl FrameDecoder {
    /// A decoder for bodies up to [`MAX_BODY_LEN`].
    pub fn new() -> Self {
        Self {
            buffer: Vec::new(),
            consumed: 0,
            limit: MAX_BODY_LEN,
        }
    }

    /// Changes the limit for frames not yet returned, as for a peer that has not logged in.
    /// It never exceeds [`MAX_BODY_LEN`].
    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit.min(MAX_BODY_LEN);
    }

    /// Adds bytes from the stream.
    pub fn push(&mut self, bytes: &[u8]) {
        // Moving no more than was consumed keeps the cost linear when frames are left waiting.
        if self.consumed >= self.buffered() {
            self.buffer.drain(..self.consumed);
            self.consumed = 0;
            self.buffer
                .shrink_to(KEPT_CAPACITY.max(2 * (self.buffer.len() + bytes.len())));
        }
        self.buffer.extend_from_slice(bytes);
    }

    /// Takes the next whole body, mutable so that it can be decrypted in place.
    ///
    /// # Errors
    ///
    /// As soon as a prefix is out of range, and on every call after that.
    pub fn next_frame(&mut self) -> Result<Option<&mut [u8]>, FrameError> {
        let Some(len) = self.whole_body_len()? else {
            return Ok(None);
        };
        let start = self.consumed + PREFIX_LEN;
        self.consumed = start + len;
        Ok(Some(&mut self.buffer[start..self.consumed]))
    }

    /// Whether [`next_frame`](Self::next_frame) would give a body or an error.
    pub fn is_ready(&self) -> bool {
        self.whole_body_len() != Ok(None)
    }

    /// The bytes not yet returned. A drained stream that ends with some was cut inside a frame.
    pub fn buffered(&self) -> usize {
        self.buffer.len() - self.consumed
    }

    fn whole_body_len(&self) -> Result<Option<usize>, FrameError> {
        let Some((prefix, rest)) = self.buffer[self.consumed..].split_first_chunk() else {
            return Ok(None);
        };
        let len = u32::from_be_bytes(*prefix) as usize;
        check_len(len, self.limit)?;
        Ok((rest.len() >= len).then_some(len))
    }
}

impl Default for FrameDecoder {
    fn default() -> Self {
        Self::new()
    }
}

/// The prefix for a body of `len` bytes.
///
/// # Errors
///
/// If `len` is 0 or over [`MAX_BODY_LEN`].
pub fn frame_prefix(len: usize) -> Result<[u8; PREFIX_LEN], FrameError> {
    check_len(len, MAX_BODY_LEN)?;
    Ok((len as u32).to_be_bytes())
}

/// Appends `body` to `out` behind its prefix.
///
/// # Errors
///
/// If `body` is empty or over [`MAX_BODY_LEN`]; nothing is written.
pub fn write_frame(body: &[u8], out: &mut Vec<u8>) -> Result<(), FrameError> {
    out.extend_from_slice(&frame_prefix(body.len())?);
    out.extend_from_slice(body);
    Ok(())
}

fn check_len(len: usize, limit: usize) -> Result<(), FrameError> {
    match len {
        0 => Err(FrameError::Empty),
        len if len > limit => Err(FrameError::TooLong { len, limit }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_any_chunk_size() {
        let bodies: Vec<Vec<u8>> = (1..20).map(|len| vec![len; usize::from(len)]).collect();
        let mut stream = Vec::new();
        for body in &bodies {
            write_frame(body, &mut stream).unwrap();
        }
        for size in 1..=stream.len() {
            let (mut decoder, mut seen) = (FrameDecoder::new(), Vec::new());
            for chunk in stream.chunks(size) {
                decoder.push(chunk);
                while let Some(body) = decoder.next_frame().unwrap() {
                    seen.push(body.to_vec());
                }
            }
            assert_eq!(seen, bodies);
            assert_eq!(decoder.buffered(), 0);
        }
    }

    #[test]
    fn a_bad_prefix_fails_before_its_body_and_for_good() {
        for len in [0, MAX_BODY_LEN as u32 + 1, 1 << 31] {
            let mut decoder = FrameDecoder::new();
            decoder.push(&len.to_be_bytes());
            assert!(decoder.is_ready());
            assert!(decoder.next_frame().is_err());
            decoder.push(&[0, 0, 0, 1, 8]);
            assert!(decoder.next_frame().is_err());
        }
    }

    #[test]
    fn the_largest_body_passes_and_its_memory_is_returned() {
        let mut stream = Vec::new();
        let refused = write_frame(&vec![1; MAX_BODY_LEN + 1], &mut stream);
        assert!(matches!(refused, Err(FrameError::TooLong { .. })));
        assert_eq!(write_frame(&[], &mut stream), Err(FrameError::Empty));
        write_frame(&vec![1; MAX_BODY_LEN], &mut stream).unwrap();

        let mut decoder = FrameDecoder::new();
        decoder.push(&stream);
        assert_eq!(decoder.next_frame().unwrap().unwrap().len(), MAX_BODY_LEN);
        decoder.push(&[0]);
        assert!(decoder.buffer.capacity() <= KEPT_CAPACITY);
    }

    #[test]
    fn a_raised_limit_applies_to_waiting_frames() {
        let mut decoder = FrameDecoder::new();
        decoder.set_limit(1);
        decoder.push(&[0, 0, 0, 1, 7, 0, 0, 0, 2, 8, 9]);
        assert_eq!(decoder.next_frame().unwrap().unwrap(), [7]);
        decoder.set_limit(2);
        assert_eq!(decoder.next_frame().unwrap().unwrap(), [8, 9]);
    }
}
