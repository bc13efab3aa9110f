//! A native client's socket that connects as a browser's does.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll, ready};

use futures_util::{SinkExt, StreamExt};
use tickwire::prelude::*;
use tickwire::transport::{DatagramSocket, Transport};
use tickwire_transport::internal::Hello;
use tickwire_web_tests::Yard;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};
use wtransport::endpoint::ConnectOptions;
use wtransport::error::ConnectingError;
use wtransport::tls::Sha256Digest;
use wtransport::{ClientConfig, Connection, Endpoint};

pub(crate) const LOCAL_PAGE: &str = "http://localhost:8080";

pub(crate) async fn upgrade<S: AsyncRead + AsyncWrite + Unpin>(
    stream: S,
    origin: &str,
) -> Result<WebSocketStream<S>, Box<Error>> {
    let mut request = "ws://localhost/".into_client_request().unwrap();
    (request.headers_mut()).insert("Origin", origin.parse().unwrap());
    Ok(tokio_tungstenite::client_async(request, stream).await?.0)
}

pub(crate) async fn websocket(
    server: SocketAddr,
    origin: &str,
) -> Result<(WebSocketStream<TcpStream>, Hello), Box<Error>> {
    let stream = TcpStream::connect(server).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let mut socket = upgrade(stream, origin).await?;
    let hello = Hello::decode(&socket.next().await.unwrap()?.into_data());
    Ok((socket, hello.unwrap()))
}

pub(crate) async fn webtransport(
    hello: Hello,
    origin: &str,
) -> Result<Connection, ConnectingError> {
    let config = ClientConfig::builder()
        .with_bind_address(([127, 0, 0, 1], 0).into())
        .with_server_certificate_hashes(hello.hashes.into_iter().map(Sha256Digest::new));
    let url = format!("https://127.0.0.1:{}/", hello.port.unwrap());
    let request = ConnectOptions::builder(url).add_header("origin", origin);
    Endpoint::client(config.build())
        .unwrap()
        .connect(request)
        .await
}

pub(crate) fn client(server: SocketAddr, user: &str, transport: Transport) -> ClientBuilder<Yard> {
    let client = ClientBuilder::direct_as(Yard, server, user);
    if transport == Transport::Udp {
        return client;
    }
    client.datagram_socket(move |server| {
        let ((up, outgoing), (incoming, down)) = (mpsc::channel(256), mpsc::channel(256));
        tokio::spawn(carry(server, transport, outgoing, incoming));
        Ok(Box::new(StandIn { server, up, down }))
    })
}

async fn carry(
    server: SocketAddr,
    transport: Transport,
    mut outgoing: Receiver<Vec<u8>>,
    incoming: Sender<Vec<u8>>,
) -> Option<()> {
    let (mut socket, hello) = websocket(server, LOCAL_PAGE).await.ok()?;
    if transport == Transport::WebSocket {
        loop {
            tokio::select! {
                datagram = outgoing.recv() => socket.send(Message::binary(datagram?)).await.ok()?,
                message = socket.next() => drop(incoming.try_send(message?.ok()?.into_data().into())),
            }
        }
    }
    drop(socket);
    let session = webtransport(hello, LOCAL_PAGE).await.ok()?;
    loop {
        tokio::select! {
            datagram = outgoing.recv() => drop(session.send_datagram(datagram?)),
            datagram = session.receive_datagram() => drop(incoming.try_send(datagram.ok()?.to_vec())),
        }
    }
}

#[derive(Debug)]
struct StandIn {
    server: SocketAddr,
    up: Sender<Vec<u8>>,
    down: Receiver<Vec<u8>>,
}

impl DatagramSocket for StandIn {
    fn poll_recv_from(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<SocketAddr>> {
        *datagram = ready!(self.down.poll_recv(cx)).ok_or(io::ErrorKind::BrokenPipe)?;
        Poll::Ready(Ok(self.server))
    }

    fn poll_send_to(
        &mut self,
        _: &mut Context<'_>,
        datagram: &[u8],
        _: SocketAddr,
    ) -> Poll<io::Result<()>> {
        self.up.try_send(datagram.to_vec()).ok();
        Poll::Ready(Ok(()))
    }

    fn local_addr(&self) -> SocketAddr {
        ([127, 0, 0, 1], 0).into()
    }
}
