//! TCP, with or without TLS.

use std::fmt::Debug;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::dial;
use crate::Endpoint;

/// A TCP connection with `TCP_NODELAY` set, which may be running TLS.
///
/// Flush after writing: TLS can hold bytes back.
#[derive(Debug)]
pub struct ByteStream {
    io: Box<dyn Io>,
}

trait Io: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin> Io for T {}

impl ByteStream {
    /// Resolves `endpoint` and connects, without TLS, to whichever of its addresses answers. It
    /// sets no time limit.
    ///
    /// # Errors
    ///
    /// If the lookup or the connection fails. The message names the endpoint.
    pub async fn connect(endpoint: &Endpoint) -> io::Result<Self> {
        Self::connect_from(endpoint, 0).await
    }

    /// As [`connect`](Self::connect), with the first `skip` of the host's addresses tried last.
    ///
    /// # Errors
    ///
    /// As [`connect`](Self::connect).
    pub async fn connect_from(endpoint: &Endpoint, skip: usize) -> io::Result<Self> {
        Ok(dial::tcp(endpoint, skip).await?.into())
    }

    #[cfg(feature = "tls")]
    pub(super) fn tls(stream: tokio_rustls::TlsStream<TcpStream>) -> Self {
        Self {
            io: Box::new(stream),
        }
    }
}

pub(super) fn without_delay(stream: TcpStream) -> TcpStream {
    // It fails only on a connection that is already dead, which the first read reports.
    let _ = stream.set_nodelay(true);
    stream
}

impl From<TcpStream> for ByteStream {
    fn from(stream: TcpStream) -> Self {
        Self {
            io: Box::new(without_delay(stream)),
        }
    }
}

impl AsyncRead for ByteStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // Many peers close TLS without saying so. Frames carry their length, so a cut still shows.
        Pin::new(&mut self.io)
            .poll_read(cx, buf)
            .map(|read| match read {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
                other => other,
            })
    }
}

impl AsyncWrite for ByteStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
