//! The driver's gateway connections. Each has a task, so that one can finish closing while the
//! next is in use.

use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use tickwire_game::Game;
use tickwire_transport::{ByteStream, Endpoint};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use web_time::Instant;

use super::sockets::Sockets;
use crate::{ClientCore, GatewayEnd};

/// Chunks waiting in each direction. A gateway that lets this many writes pile up is dropped.
const QUEUE: usize = 64;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

type Arrival = Result<Vec<u8>, GatewayEnd>;

#[derive(Default)]
pub(super) struct GatewaySockets {
    current: Option<(mpsc::Sender<Vec<u8>>, mpsc::Receiver<Arrival>)>,
    tasks: JoinSet<()>,
    /// Dials in a row that brought no byte. A gateway that hangs still accepts connections, so each
    /// of them starts the next dial at another of the name's addresses.
    unanswered: usize,
}

impl GatewaySockets {
    pub(super) fn dial(&mut self, address: Endpoint, sockets: Sockets) {
        let (writes, to_write) = mpsc::channel(QUEUE);
        let (arrivals, arrived) = mpsc::channel(QUEUE);
        self.current = Some((writes, arrived));
        let skip = self.unanswered;
        self.unanswered += 1;
        self.tasks.spawn(async move {
            let mut stream = tokio::select! {
                stream = connect(&address, skip, &sockets) => match stream {
                    Ok(stream) => stream,
                    Err(end) => return drop(arrivals.send(Err(end)).await),
                },
                () = arrivals.closed() => return,
            };
            let overdue = async {
                arrivals.closed().await;
                tokio::time::sleep(CLOSE_TIMEOUT).await;
            };
            let end = tokio::select! {
                outcome = carry(&mut stream, to_write, &arrivals) => match outcome {
                    Ok(()) => GatewayEnd::Closed,
                    Err(error) => GatewayEnd::Failed(error.to_string()),
                },
                () = overdue => return,
            };
            arrivals.send(Err(end)).await.ok();
        });
    }

    pub(super) fn send<G: Game>(&mut self, bytes: Vec<u8>, core: &mut ClientCore<G>) {
        if let Some((writes, _)) = &self.current
            && let Err(mpsc::error::TrySendError::Full(_)) = writes.try_send(bytes)
        {
            self.close();
            let end = GatewayEnd::Failed("the gateway is not reading".to_owned());
            core.handle_gateway_end(Instant::now(), end);
        }
    }

    pub(super) fn close(&mut self) {
        self.current = None;
    }

    pub(super) fn receive<G: Game>(&mut self, core: &mut ClientCore<G>, context: &mut Context<'_>) {
        while self.tasks.try_join_next().is_some() {}
        while let Some((_, arrived)) = &mut self.current
            && let Poll::Ready(arrival) = arrived.poll_recv(context)
        {
            match arrival.unwrap_or(Err(GatewayEnd::Closed)) {
                Ok(bytes) => {
                    self.unanswered = 0;
                    core.handle_gateway_bytes(Instant::now(), &bytes);
                }
                Err(end) => {
                    self.close();
                    core.handle_gateway_end(Instant::now(), end);
                }
            }
        }
    }

    pub(super) async fn finish(mut self) {
        self.close();
        while self.tasks.join_next().await.is_some() {}
    }
}

#[cfg_attr(not(native_tls), expect(unused_variables))]
async fn connect(
    address: &Endpoint,
    skip: usize,
    sockets: &Sockets,
) -> Result<ByteStream, GatewayEnd> {
    #[cfg(native_tls)]
    if let Some(tls) = &sockets.tls {
        return tls
            .connect_from(address, skip)
            .await
            .map_err(|error| match error {
                tickwire_transport::TlsError::PinMismatch => GatewayEnd::PinMismatch,
                error => GatewayEnd::Unreachable(error.to_string()),
            });
    }
    let stream = ByteStream::connect_from(address, skip).await;
    stream.map_err(|error| GatewayEnd::Unreachable(error.to_string()))
}

/// Moves bytes both ways until either end closes.
async fn carry(
    stream: &mut ByteStream,
    mut to_write: mpsc::Receiver<Vec<u8>>,
    arrivals: &mpsc::Sender<Arrival>,
) -> io::Result<()> {
    let mut chunk = [0; 2048];
    loop {
        tokio::select! {
            biased;
            bytes = to_write.recv() => {
                let Some(bytes) = bytes else {
                    return stream.shutdown().await;
                };
                stream.write_all(&bytes).await?;
                stream.flush().await?;
            }
            len = stream.read(&mut chunk) => match len? {
                0 => return Ok(()),
                // Nobody listens once the client has closed its end.
                len => drop(arrivals.send(Ok(chunk[..len].to_vec())).await),
            },
        }
    }
}
