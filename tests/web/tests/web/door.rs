//! What the server and the gateway do with connections, shown without a browser.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use tickwire::client::DevAuth;
use tickwire::prelude::*;
use tickwire::server::{
    GatewayBuilder, HttpServer, HttpSource, MemoryRegistry, Report, ServedContent, WebConfig,
};
use tickwire::transport::{DropCause, Rate, TlsClient, TlsServer, Transport};
use tickwire_transport::internal::ECHO;
use tickwire_web_tests::Yard;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::stand_in::{self, LOCAL_PAGE, upgrade, websocket, webtransport};
use crate::support::*;

const TRANSPORTS: [Transport; 3] = [
    Transport::Udp,
    Transport::WebTransport,
    Transport::WebSocket,
];

#[derive(Debug)]
pub(crate) struct Site(pub(crate) Arc<Server<Yard>>);

impl HttpSource for Site {
    fn report(&self, report: &mut Report) {
        report.game_server(&self.0.stats());
    }

    fn content(&self) -> Option<ServedContent> {
        Some(ServedContent::new("[1, 2, 3]"))
    }
}

fn get(server: SocketAddr, path: &str, header: &str) -> String {
    let (mut stream, mut answer) = (std::net::TcpStream::connect(server).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n{header}\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn await_refusals(server: &Server<Yard>, cause: DropCause, count: u64) {
    let refused = || server.stats().refused_connections.get(cause);
    wait_for(cause.name(), || (refused() >= count).then_some(()));
}

#[test]
fn players_on_every_transport_share_a_world_and_the_metrics_tell_them_apart() {
    let server = Arc::new(server());
    let players =
        TRANSPORTS.map(|it| Walker::new(stand_in::client(server.local_addr(), it.name(), it)));
    for player in &players {
        let drawn = || player.client.lock().unwrap().entities().count();
        wait_for("the others", || (drawn() == 33).then_some(()));
    }
    let http = HttpServer::bind("127.0.0.1:0", Arc::new(Site(Arc::clone(&server)))).unwrap();
    for transport in TRANSPORTS {
        let links = format!(
            "tickwire_transport_links{{transport=\"{}\"}} 1\n",
            transport.name()
        );
        let metrics = || get(http.local_addr(), "/metrics", "");
        wait_for(&links, || metrics().contains(&links).then_some(()));
        assert_eq!(
            stats_of(&server, transport.name()).address.transport(),
            transport
        );
        assert!(server.stats().transport.over(transport).sent.bytes > 0);
    }
}

#[test]
fn a_browsers_cache_is_told_that_its_content_is_current() {
    let http = HttpServer::bind("127.0.0.1:0", Arc::new(Site(server().into()))).unwrap();
    let status = |tag: &str| {
        let header = format!("If-None-Match: W/\"{tag}\"\r\n");
        get(http.local_addr(), "/content", &header)[9..12].to_owned()
    };
    assert_eq!(status(ServedContent::new("[1, 2, 3]").hash()), "304");
    assert_eq!(status("other"), "200");
}

#[tokio::test]
async fn a_page_from_elsewhere_is_refused_on_every_port() {
    let server = server();
    let (_, hello) = websocket(server.local_addr(), LOCAL_PAGE).await.unwrap();
    let refusal = websocket(server.local_addr(), "https://else.example").await;
    assert!(matches!(*refusal.unwrap_err(), Error::Http(it) if it.status() == 403));
    assert!(webtransport(hello, "https://else.example").await.is_err());
    await_refusals(&server, DropCause::Origin, 2);

    let gateway = GatewayBuilder::new(Arc::new(MemoryRegistry::new())).web(WebConfig::default());
    let gateway = gateway.bind("127.0.0.1:0").unwrap();
    let stream = || async { TcpStream::connect(gateway.local_addr()).await.unwrap() };
    assert!(upgrade(stream().await, LOCAL_PAGE).await.is_ok());
    assert!(
        upgrade(stream().await, "https://else.example")
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_gateway_closes_a_websocket_that_floods_it_with_pings() {
    let gateway = GatewayBuilder::new(Arc::new(MemoryRegistry::new())).web(WebConfig::default());
    let gateway = gateway.bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(gateway.local_addr()).await.unwrap();
    let mut socket = upgrade(stream, LOCAL_PAGE).await.unwrap();
    let mut answered = 0;
    while socket.send(Message::Ping(Default::default())).await.is_ok()
        && socket.next().await.is_some_and(|it| it.is_ok())
    {
        answered += 1;
        assert!(answered < 1000);
    }
    assert!(answered >= 10);
}

#[test]
fn a_gateway_that_takes_browsers_still_takes_native_clients() {
    let registry = Arc::new(MemoryRegistry::new());
    let server = yard(WebConfig::default()).registry(registry.clone());
    let server = server.bind("127.0.0.1:0").unwrap();
    let gateway = GatewayBuilder::new(registry).web(WebConfig::default());
    let gateway = gateway.bind("127.0.0.1:0").unwrap();
    let _ann = Walker::new(ClientBuilder::gateway(
        Yard,
        gateway.local_addr(),
        DevAuth::new("ann"),
    ));
    assert_eq!(stats_of(&server, "ann").address.transport(), Transport::Udp);
}

#[tokio::test]
async fn connections_that_do_not_join_are_capped_and_closed_and_players_are_not() {
    let server = yard(WebConfig::default()).configure(|config| {
        (
            config.transport.max_pending,
            config.transport.pending_timeout,
        ) = (2, SECOND * 4);
    });
    let server = server.bind("127.0.0.1:0").unwrap();
    let address = server.local_addr();
    let mut players = Vec::new();
    for transport in [Transport::WebTransport, Transport::WebSocket] {
        players.push(Walker::new(stand_in::client(
            address,
            transport.name(),
            transport,
        )));
        stats_of(&server, transport.name());
    }

    let (mut idle, hello) = websocket(address, LOCAL_PAGE).await.unwrap();
    let _mute = TcpStream::connect(address).await.unwrap();
    assert!(websocket(address, LOCAL_PAGE).await.is_err());
    await_refusals(&server, DropCause::TooManyPending, 1);
    let session = webtransport(hello, LOCAL_PAGE).await.unwrap();
    session.closed().await;
    while let Some(Ok(_)) = idle.next().await {}
    assert!(websocket(address, LOCAL_PAGE).await.is_ok());
    let stats = server.stats();
    assert_eq!((stats.players, stats.joins), (2, 2));
}

#[tokio::test]
async fn sizes_and_rates_are_those_of_udp() {
    let server = yard(WebConfig::default())
        .configure(|config| config.transport.datagram_rate = Rate::new(1, SECOND * 60, 10));
    let server = server.bind("127.0.0.1:0").unwrap();
    let (mut socket, hello) = websocket(server.local_addr(), LOCAL_PAGE).await.unwrap();
    for _ in 0..30 {
        socket.send(Message::binary(vec![1; 100])).await.unwrap();
    }
    await_refusals(&server, DropCause::DatagramRate, 20);
    socket.send(Message::binary(vec![1; 1501])).await.unwrap();
    assert!(!matches!(socket.next().await, Some(Ok(it)) if it.is_binary()));
    let received = || server.stats().transport.received.datagrams;
    wait_for("the first ten", || (received() == 10).then_some(()));

    let session = webtransport(hello, LOCAL_PAGE).await.unwrap();
    (0..30).for_each(|_| session.send_datagram(ECHO).unwrap());
    for _ in 0..10 {
        assert_eq!(&*session.receive_datagram().await.unwrap(), ECHO);
    }
    await_refusals(&server, DropCause::DatagramRate, 40);
}

#[tokio::test]
async fn a_renewed_certificate_is_shown_without_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("server.pem");
    let renew = || {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        std::fs::write(&file, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
        TlsClient::pinned([made.cert.pem()]).unwrap()
    };
    let (old, mut web) = (renew(), WebConfig::default());
    web.tls = Some(TlsServer::from_files(&file, &file).unwrap());
    let server = yard(web).bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().into();
    let mut open = upgrade(old.connect(&address).await.unwrap(), LOCAL_PAGE)
        .await
        .unwrap();
    assert_eq!(
        open.next().await.unwrap().unwrap().len(),
        3,
        "it names no hash"
    );

    let new = renew();
    wait_ticks(&server, 2);
    assert!(
        upgrade(new.connect(&address).await.unwrap(), LOCAL_PAGE)
            .await
            .is_ok()
    );
    open.send(Message::Ping(Default::default())).await.unwrap();
    assert!(open.next().await.unwrap().unwrap().is_pong());
}

#[test]
fn a_bad_origin_or_a_taken_port_is_named_at_the_start() {
    let failure = |web| yard(web).bind("127.0.0.1:0").unwrap_err().to_string();
    let mut web = WebConfig::default();
    web.origins = vec!["game.example".to_owned()];
    assert!(failure(web).contains("web.origins"));

    let (taken, mut web) = (
        std::net::UdpSocket::bind("127.0.0.1:0").unwrap(),
        WebConfig::default(),
    );
    web.webtransport_port = Some(taken.local_addr().unwrap().port());
    assert!(failure(web).contains("WebTransport, cannot listen on"));
}
