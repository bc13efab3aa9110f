//! The task that moves one connection's bytes.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::ConnectionKey;

pub(super) struct Socket {
    pub(super) key: ConnectionKey,
    pub(super) events: mpsc::Sender<Event>,
    pub(super) writes: mpsc::Receiver<Box<[u8]>>,
}

pub(super) enum Event {
    Read(ConnectionKey, Vec<u8>),
    Closed(ConnectionKey),
}

/// What may be wrapped around a connection's frames.
#[derive(Debug, Clone, Default)]
pub(super) struct Layers {
    #[cfg(feature = "tls")]
    pub(super) tls: Option<tickwire_transport::TlsServer>,
    /// Set if it takes WebSockets.
    #[cfg(feature = "web")]
    pub(super) origins: Option<std::sync::Arc<tickwire_transport::internal::Origins>>,
}

/// The longest that a TLS or WebSocket handshake or one write may take.
const STALL: Duration = Duration::from_secs(10);
/// How long a closed connection is still read. Closing with input unread sends a reset, which
/// can destroy the last frames before the client has seen them.
const LINGER: Duration = Duration::from_secs(2);
/// Every idle connection holds this much, and only a login is longer.
const READ_SIZE: usize = 256;

impl Socket {
    pub(super) async fn run(mut self, stream: TcpStream, layers: Layers) {
        if let Err(error) = self.secure(stream, &layers).await {
            tracing::debug!(connection = %self.key, error = ?error.to_string(), "connection failed");
            self.report(Event::Closed(self.key)).await;
        }
    }

    async fn secure(&mut self, stream: TcpStream, layers: &Layers) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &layers.tls {
            // Boxed, or the task of a plain connection would have room for all of this too.
            return Box::pin(async {
                let secured = timeout(STALL, tls.accept(stream)).await?;
                self.unwrap(secured.map_err(io::Error::other)?, layers)
                    .await
            })
            .await;
        }
        self.unwrap(stream, layers).await
    }

    #[cfg_attr(not(feature = "web"), expect(unused_variables))]
    async fn unwrap(
        &mut self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        layers: &Layers,
    ) -> io::Result<()> {
        #[cfg(feature = "web")]
        if let Some(origins) = &layers.origins {
            use tickwire_transport::internal::accept_byte_stream;
            use tokio::io::{AsyncBufReadExt, BufReader};

            // Larger reads bypass a buffer that is empty.
            let mut stream = BufReader::with_capacity(1, stream);
            let is_request = tokio::select! {
                // A frame starts with 0, as it is at most 1 MiB long, and a request with `GET`.
                first = stream.fill_buf() => first? == b"G",
                // The gateway only ever speaks first to send a peer away.
                _ = self.writes.recv() => return Err(io::ErrorKind::TimedOut.into()),
            };
            if !is_request {
                return self.relay(stream).await;
            }
            return Box::pin(async {
                let messages = timeout(STALL, accept_byte_stream(stream, origins)).await??;
                self.relay(messages).await
            })
            .await;
        }
        self.relay(stream).await
    }

    async fn relay(&mut self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let mut buffer = vec![0; READ_SIZE];
        let mut reading = true;
        loop {
            tokio::select! {
                biased;
                write = self.writes.recv() => {
                    let Some(bytes) = write else { break };
                    timeout(STALL, stream.write_all(&bytes)).await??;
                    timeout(STALL, stream.flush()).await??;
                }
                read = stream.read(&mut buffer), if reading => match read? {
                    // A client that has only closed its own half still gets its answers.
                    0 => {
                        reading = false;
                        self.report(Event::Closed(self.key)).await;
                    }
                    len => self.report(Event::Read(self.key, buffer[..len].to_vec())).await,
                },
            }
        }
        timeout(LINGER, async {
            stream.shutdown().await?;
            while stream.read(&mut buffer).await? > 0 {}
            Ok(())
        })
        .await?
    }

    async fn report(&self, event: Event) {
        // It fails only when the gateway is stopping, which also ends this task.
        self.events.send(event).await.ok();
    }
}
