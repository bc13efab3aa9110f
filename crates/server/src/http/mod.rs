//! A server's HTTP port: content for clients, and health, status and metrics for operators.

mod content;
mod report;
mod routes;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, future, io};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, JoinSet};

pub use self::content::ServedContent;
pub use self::report::Report;
use crate::background::Background;
use crate::tcp::{self, Acceptor};

/// Serves `/content`, `/healthz`, `/status` and `/metrics`, without authentication.
///
/// ```
/// # use std::sync::Arc;
/// use tickwire_server::{HttpServer, HttpSource, Report};
///
/// #[derive(Debug)]
/// struct Arena;
///
/// impl HttpSource for Arena {
///     fn report(&self, report: &mut Report) {
///         report.gauge("players", "Players in the arena.", 12.0);
///     }
/// }
///
/// let http = HttpServer::bind("127.0.0.1:0".parse()?, Arc::new(Arena))?.spawn()?;
/// println!("http://{}/metrics", http.local_addr());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct HttpServer {
    listener: TcpListener,
    address: SocketAddr,
    source: Arc<dyn HttpSource>,
}

/// What an [`HttpServer`] serves. It is asked on each request, and must not block.
pub trait HttpSource: fmt::Debug + Send + Sync {
    /// Gives the figures for `/status` and `/metrics`.
    fn report(&self, report: &mut Report);

    /// The body of `/content`. Until there is one, that path answers 503.
    fn content(&self) -> Option<ServedContent> {
        None
    }

    /// Whether `/healthz` answers `ok` rather than 503.
    fn is_healthy(&self) -> bool {
        true
    }
}

/// An HTTP port on its own thread. Dropping this closes it.
#[derive(Debug)]
#[must_use = "dropping the handle closes the port"]
pub struct HttpHandle {
    address: SocketAddr,
    _thread: Background,
}

/// The HTTP port could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("cannot serve HTTP on {address}: {cause}")]
#[non_exhaustive]
pub struct HttpError {
    /// The address asked for.
    pub address: SocketAddr,
    /// What the system said.
    pub cause: io::Error,
}

/// At this many, a new connection closes the oldest, so that idle ones cannot lock others out.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEADER_BYTES: usize = 16 * 1024;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);

impl HttpServer {
    /// Binds `address`. It needs no runtime.
    ///
    /// # Errors
    ///
    /// If the address is in use, not local, or not permitted.
    pub fn bind(address: SocketAddr, source: Arc<dyn HttpSource>) -> Result<Self, HttpError> {
        let (listener, address) =
            tcp::bind(address).map_err(|cause| HttpError { address, cause })?;
        Ok(Self {
            listener,
            address,
            source,
        })
    }

    /// The bound address, with the real port if 0 was asked for.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Serves on the caller's tokio runtime, until the future is dropped.
    ///
    /// # Errors
    ///
    /// Only at the start, if the runtime cannot take the listener.
    pub async fn run(self) -> Result<Infallible, HttpError> {
        let address = self.address;
        Ok(self
            .start()
            .map_err(|cause| HttpError { address, cause })?
            .await)
    }

    /// Serves on a new thread.
    ///
    /// # Errors
    ///
    /// If the thread or its runtime cannot be made.
    pub fn spawn(self) -> Result<HttpHandle, HttpError> {
        let address = self.address;
        let thread = Background::spawn("tickwire-http", || self.start())
            .map_err(|cause| HttpError { address, cause })?;
        Ok(HttpHandle {
            address,
            _thread: thread,
        })
    }

    fn start(self) -> io::Result<impl Future<Output = Infallible>> {
        Ok(serve(Acceptor::new(self.listener)?, self.source))
    }
}

impl HttpHandle {
    /// The bound address.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

async fn serve(mut acceptor: Acceptor, source: Arc<dyn HttpSource>) -> Infallible {
    let (mut tasks, mut by_age) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
    loop {
        let (stream, _) = acceptor.accept().await;
        while tasks.try_join_next().is_some() {}
        by_age.retain(|task| !task.is_finished());
        if by_age.len() == MAX_CONNECTIONS
            && let Some(oldest) = by_age.pop_front()
        {
            oldest.abort();
        }
        by_age.push_back(tasks.spawn(converse(stream, Arc::clone(&source))));
    }
}

async fn converse(stream: TcpStream, source: Arc<dyn HttpSource>) {
    let service = service_fn(|request| future::ready(routes::respond(&request, &*source)));
    let conversation = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .half_close(true)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = conversation.await {
        tracing::debug!(%error, "HTTP connection failed");
    }
}
