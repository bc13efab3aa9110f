//! A server's HTTP port: content for clients, and health, status and metrics for operators.

mod content;
mod figures;
mod report;
mod routes;

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, future, io};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tickwire_transport::internal::Background;
use tickwire_transport::internal::tcp::{self, Acceptor};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinSet};

pub use self::content::ServedContent;
pub use self::report::Report;

/// Serves `/content`, `/healthz`, `/readyz`, `/status` and `/metrics`, without authentication.
/// Dropping this closes the port.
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
/// let http = HttpServer::bind("127.0.0.1:0", Arc::new(Arena))?;
/// println!("http://{}/metrics", http.local_addr());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the server closes the port"]
pub struct HttpServer {
    address: SocketAddr,
    _stop: oneshot::Sender<()>,
    /// Dropped after `_stop`, which is what ends it.
    thread: Option<Background>,
}

/// What an [`HttpServer`] serves. It is asked on each request, and must not block.
pub trait HttpSource: fmt::Debug + Send + Sync {
    /// Gives the figures for `/status` and `/metrics`.
    fn report(&self, report: &mut Report);

    /// The body of `/content`. Until there is one, that path answers 503.
    fn content(&self) -> Option<ServedContent> {
        None
    }

    /// Whether `/healthz` answers `ok` rather than 503, which asks for a restart.
    fn is_healthy(&self) -> bool {
        true
    }

    /// Whether `/readyz` answers `ok` rather than 503, which asks that no new players be sent.
    fn is_ready(&self) -> bool {
        self.is_healthy()
    }
}

/// At this many, a new connection closes the oldest, so that idle ones cannot lock others out.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEADER_BYTES: usize = 16 * 1024;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);

impl HttpServer {
    /// Listens on `address`, and serves on a thread of its own. Port 0 picks a free one.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, or the thread or its runtime cannot be made.
    pub fn bind(address: impl ToSocketAddrs, source: Arc<dyn HttpSource>) -> io::Result<Self> {
        let listener = tcp::bind(tcp::resolve(address)?)?;
        let (mut server, thread) =
            Background::spawn("tickwire-http", || Self::serve_on(listener, source))?;
        server.thread = Some(thread);
        Ok(server)
    }

    /// Serves on `listener`, and gives the work as a future to spawn on your own tokio runtime. It
    /// ends once the server is dropped.
    ///
    /// # Errors
    ///
    /// If it is called outside a tokio runtime, or the runtime cannot take the listener.
    pub fn serve_on(
        listener: TcpListener,
        source: Arc<dyn HttpSource>,
    ) -> io::Result<(Self, impl Future<Output = ()> + Send + 'static)> {
        let (stop, stopped) = oneshot::channel();
        let server = Self {
            address: listener.local_addr()?,
            _stop: stop,
            thread: None,
        };
        let acceptor = Acceptor::new(listener)?.using_reserve();
        Ok((server, serve(acceptor, source, stopped)))
    }

    /// The bound address, with the real port if 0 was asked for.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

async fn serve(
    mut acceptor: Acceptor,
    source: Arc<dyn HttpSource>,
    mut stop: oneshot::Receiver<()>,
) {
    let (mut tasks, mut by_age) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
    loop {
        let accepted = tokio::select! {
            accepted = acceptor.accept() => accepted,
            _ = &mut stop => return,
        };
        while tasks.try_join_next().is_some() {}
        by_age.retain(|task| !task.is_finished());
        let Some((stream, _)) = accepted else {
            // Out of descriptors. The newer half may still be on their first request.
            let older = by_age.drain(..by_age.len() / 2);
            older.for_each(|task| task.abort());
            continue;
        };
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
