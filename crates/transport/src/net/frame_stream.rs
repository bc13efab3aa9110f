//! Length-prefixed frames over a byte stream.

use std::io;

use derive_where::derive_where;
use tickwire_wire::internal::write_frame;
use tickwire_wire::{FrameDecoder, FrameError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::ByteStream;

/// Sends and receives frames of 1 byte to 1 MiB over TCP or TLS.
///
/// A cancelled call never leaves half a frame behind. `Debug` leaves out the frames, which may
/// hold tokens.
#[derive_where(Debug)]
pub struct FrameStream {
    stream: ByteStream,
    #[derive_where(skip)]
    decoder: FrameDecoder,
    /// The frame being written, of which `written` bytes have gone.
    #[derive_where(skip)]
    outgoing: Vec<u8>,
    written: usize,
}

/// Why a frame was not sent or received.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FrameStreamError {
    /// The connection failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A frame's length is out of range. If it is one of this end's, the stream is still good.
    #[error(transparent)]
    Length(#[from] FrameError),
    /// The peer closed the connection in the middle of a frame.
    #[error("the connection was closed in the middle of a frame")]
    Cut,
}

const READ_LEN: usize = 4096;

impl FrameStream {
    /// Frames a stream.
    pub fn new(stream: ByteStream) -> Self {
        Self {
            stream,
            decoder: FrameDecoder::new(),
            outgoing: Vec::new(),
            written: 0,
        }
    }

    /// Sends a frame, prefix and body in one write.
    ///
    /// # Errors
    ///
    /// If the frame is empty or too long, or the connection fails.
    pub async fn send(&mut self, frame: &[u8]) -> Result<(), FrameStreamError> {
        self.finish_writing().await?;
        write_frame(frame, &mut self.outgoing)?;
        Ok(self.finish_writing().await?)
    }

    /// Replaces the contents of `out` with the next frame. Gives `false` if the peer closed the
    /// connection between frames.
    ///
    /// # Errors
    ///
    /// If a length is out of range, a frame is cut short, or the connection fails.
    pub async fn recv(&mut self, out: &mut Vec<u8>) -> Result<bool, FrameStreamError> {
        out.clear();
        let mut chunk = [0; READ_LEN];
        loop {
            if let Some(frame) = self.decoder.next_frame()? {
                out.extend_from_slice(frame);
                return Ok(true);
            }
            match self.stream.read(&mut chunk).await? {
                0 if self.decoder.buffered() == 0 => return Ok(false),
                0 => return Err(FrameStreamError::Cut),
                len => self.decoder.push(&chunk[..len]),
            }
        }
    }

    /// Tells the peer that no more frames will come. Its frames can still be received.
    ///
    /// # Errors
    ///
    /// If the connection fails.
    pub async fn close(&mut self) -> Result<(), FrameStreamError> {
        self.finish_writing().await?;
        Ok(self.stream.shutdown().await?)
    }

    async fn finish_writing(&mut self) -> io::Result<()> {
        while self.written < self.outgoing.len() {
            match self.stream.write(&self.outgoing[self.written..]).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                len => self.written += len,
            }
        }
        self.outgoing.clear();
        self.written = 0;
        self.stream.flush().await
    }
}
