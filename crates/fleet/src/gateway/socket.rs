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

#[derive(Debug, Clone)]
pub(super) enum Security {
    Plain,
    #[cfg(feature = "tls")]
    Tls(tickwire_transport::TlsServer),
}

/// The longest that a TLS handshake or one write may take.
const STALL: Duration = Duration::from_secs(10);
/// How long a closed connection is still read. Closing with input unread sends a reset, which
/// can destroy the last frames before the client has seen them.
const LINGER: Duration = Duration::from_secs(2);
/// Every idle connection holds this much, and only a login is longer.
const READ_SIZE: usize = 256;

impl Socket {
    pub(super) async fn run(mut self, stream: TcpStream, security: Security) {
        let outcome = match security {
            Security::Plain => self.relay(stream).await,
            #[cfg(feature = "tls")]
            Security::Tls(tls) => {
                // Boxed, or the task of a plain connection would have room for all of this too.
                Box::pin(async {
                    let secured = timeout(STALL, tls.accept(stream)).await?;
                    self.relay(secured.map_err(io::Error::other)?).await
                })
                .await
            }
        };
        if let Err(error) = outcome {
            tracing::debug!(connection = %self.key, %error, "connection failed");
            self.report(Event::Closed(self.key)).await;
        }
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
