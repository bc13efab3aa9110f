//! WebSockets: a datagram in each message for a game server, and a byte stream for a gateway.

use std::future::ready;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout_at;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request};
use tokio_tungstenite::tungstenite::http::StatusCode;
use tokio_tungstenite::tungstenite::http::header::ORIGIN;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_util::io::{CopyToBytes, SinkWriter, StreamReader};
use web_time::Instant;

use super::Origins;
use super::door::{Inlet, Pass, Sink, Turnstile};
use crate::browser::Hello;
use crate::net::tcp::Acceptor;
use crate::rate::RateLimiter;
use crate::stream::MAX_INBOUND;
use crate::{ByteStream, Carrier, Rate, TlsServer, Transport};

/// Datagrams that wait for one socket. It holds a link's two windows of segments.
const QUEUE: usize = 512;
/// The first byte of a TLS handshake. No HTTP request starts with it.
const TLS_HANDSHAKE: u8 = 0x16;
/// The largest message to a gateway. A client writes a frame or two in each.
const MAX_STREAM_MESSAGE: usize = 64 << 10;
/// How fast it takes pings and the like.
const IDLE_MESSAGES: Rate = Rate::per_second(5);

pub(super) async fn serve(
    mut acceptor: Acceptor,
    turnstile: Arc<Turnstile>,
    tls: Option<TlsServer>,
    hello: impl Fn() -> Hello,
) {
    loop {
        if let Some((stream, remote)) = acceptor.accept().await
            && let Some(pass) = turnstile.admit(remote)
        {
            tokio::spawn(attend(stream, pass, tls.clone(), hello()));
        }
    }
}

async fn attend(stream: TcpStream, pass: Pass, tls: Option<TlsServer>, hello: Hello) {
    let opening = async {
        let stream = secure(stream, tls).await?;
        let mut socket = accept(stream, MAX_INBOUND, |origin| pass.admits_origin(origin)).await?;
        let sent = socket.send(Message::binary(hello.encode())).await;
        sent.map_err(io::Error::other).map(|()| socket)
    };
    // Boxed, or every open connection would keep room for a handshake.
    match timeout_at(pass.deadline, Box::pin(opening)).await {
        Ok(Ok(socket)) => {
            let (queue, queued) = mpsc::channel(QUEUE);
            let (carrier, sink) = (
                Carrier::stream(Transport::WebSocket),
                Sink::WebSocket(queue),
            );
            (pass.attend(carrier, sink, |inlet| carry(socket, inlet, queued))).await;
        }
        Ok(Err(error)) => tracing::debug!(error = ?error.to_string(), "a WebSocket failed to open"),
        Err(_) => tracing::debug!("a WebSocket was not opened in time"),
    }
}

/// The link encrypts for itself, so TLS is only there for the pages that must have it.
async fn secure(stream: TcpStream, tls: Option<TlsServer>) -> io::Result<ByteStream> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    match tls.filter(|_| first == [TLS_HANDSHAKE]) {
        Some(tls) => tls.accept(stream).await.map_err(io::Error::other),
        None => Ok(stream.into()),
    }
}

async fn carry(
    socket: WebSocketStream<ByteStream>,
    mut inlet: Inlet,
    mut queued: mpsc::Receiver<Bytes>,
) {
    let (writer, mut reader) = socket.split();
    let outgoing = futures_util::stream::poll_fn(|context| queued.poll_recv(context));
    let write = async {
        let messages = outgoing.map(|datagram| Ok(Message::Binary(datagram)));
        if messages.forward(writer).await.is_ok() {
            // Closing with input unread would reset the connection, and lose the last messages.
            std::future::pending().await
        }
    };
    let read = async {
        while let Some(Ok(message)) = reader.next().await {
            if inlet.admit() && message.is_binary() {
                inlet.deliver(message.into_data()).await;
            }
        }
    };
    tokio::select! {
        () = write => {}
        () = read => {}
    }
}

/// Answers a request for a WebSocket, and gives the bytes of its messages as a stream. It sets no
/// time limit.
pub async fn accept_byte_stream<S: AsyncRead + AsyncWrite + Unpin>(
    stream: S,
    origins: &Origins,
) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + use<S>> {
    let socket = accept(stream, MAX_STREAM_MESSAGE, |origin| origins.admit(origin)).await?;
    let (writer, reader) = socket.split();
    // The gateway counts only the frames that it is given.
    let mut idle = RateLimiter::new(IDLE_MESSAGES);
    let reader = reader
        .map_err(io::Error::other)
        .try_filter_map(move |message| {
            ready(match message {
                Message::Binary(bytes) if !bytes.is_empty() => Ok(Some(bytes)),
                _ if idle.take(Instant::now()) => Ok(None),
                _ => Err(io::Error::other("too many messages that hold no frame")),
            })
        });
    let reader = StreamReader::new(reader);
    let writer = (writer.sink_map_err(io::Error::other))
        .with(|bytes: Bytes| ready(io::Result::Ok(Message::Binary(bytes))));
    Ok(tokio::io::join(
        reader,
        SinkWriter::new(CopyToBytes::new(writer)),
    ))
}

async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
    stream: S,
    max_message: usize,
    admits: impl FnOnce(Option<&str>) -> bool + Unpin,
) -> io::Result<WebSocketStream<S>> {
    // The library's defaults are 128 KiB for each buffer, and no cap on what waits to be written.
    let config = WebSocketConfig::default()
        .read_buffer_size(2 << 10)
        .write_buffer_size(8 << 10)
        .max_write_buffer_size(2 * MAX_STREAM_MESSAGE)
        .max_message_size(Some(max_message))
        .max_frame_size(Some(max_message));
    let check = |request: &Request, response| {
        let origin = request.headers().get(ORIGIN);
        if admits(origin.map(|origin| origin.to_str().unwrap_or_default())) {
            return Ok(response);
        }
        let mut refusal = ErrorResponse::new(None);
        *refusal.status_mut() = StatusCode::FORBIDDEN;
        Err(refusal)
    };
    let socket = tokio_tungstenite::accept_hdr_async_with_config(stream, check, Some(config));
    socket.await.map_err(io::Error::other)
}
