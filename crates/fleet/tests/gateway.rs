//! The gateway's driver, over loopback.
#![cfg(feature = "tokio")]

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tickwire_fleet::{Gateway, GatewayBuilder, GatewayConfig, GatewayError, MemoryRegistry};
use tickwire_seal::{Claims, Secrets};
use tickwire_transport::FrameStream;
use tickwire_wire::proto::{AuthRequest, PingMessage};
use tickwire_wire::{Encoding, Message};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(9);

fn builder() -> GatewayBuilder {
    GatewayBuilder::new(Arc::new(MemoryRegistry::new()))
}

fn bind(address: impl Into<SocketAddr>, config: GatewayConfig) -> Result<Gateway, GatewayError> {
    builder().config(config).bind(address.into())
}

fn gateway() -> Gateway {
    bind((Ipv4Addr::LOCALHOST, 0), GatewayConfig::default()).unwrap()
}

fn auth(user: &str) -> Message {
    let token = Secrets::development_login().sign(&Claims::login(user, SystemTime::now()));
    AuthRequest {
        token,
        protocol_version: 3,
    }
    .into()
}

async fn next(stream: &mut FrameStream) -> Option<Message> {
    let mut body = Vec::new();
    let arrived = timeout(PATIENCE, stream.recv(&mut body))
        .await
        .unwrap()
        .unwrap();
    arrived.then(|| Message::decode(&body).unwrap())
}

async fn log_in(mut stream: FrameStream, user: &str) -> FrameStream {
    let mut body = Vec::new();
    auth(user).encode(Encoding::Protobuf, &mut body).unwrap();
    stream.send(&body).await.unwrap();
    assert!(matches!(next(&mut stream).await, Some(Message::AuthResp(reply)) if reply.ok));
    stream
}

/// Connects and writes `bytes` as they are.
async fn connect(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    stream
}

async fn framed(address: SocketAddr, bytes: &[u8]) -> FrameStream {
    FrameStream::new(connect(address, bytes).await.into())
}

#[tokio::test]
async fn an_evicted_client_reads_both_frames_and_a_clean_close() {
    let gateway = gateway();
    let mut first = log_in(framed(gateway.local_addr(), b"").await, "ada").await;
    log_in(framed(gateway.local_addr(), b"").await, "ada").await;
    assert!(matches!(next(&mut first).await, Some(Message::Kick(_))));
    assert!(matches!(
        next(&mut first).await,
        Some(Message::Disconnect(_))
    ));
    assert_eq!(next(&mut first).await, None);
    assert_eq!(gateway.stats().evictions, 1);
}

#[tokio::test]
async fn a_refusal_arrives_although_the_client_was_still_writing() {
    let gateway = gateway();
    let mut pings = Vec::new();
    for timestamp in 0..5000 {
        Message::from(PingMessage { timestamp })
            .encode_frame(Encoding::Protobuf, &mut pings)
            .unwrap();
    }
    let (mut stream, mut last) = (framed(gateway.local_addr(), &pings).await, None);
    while let Some(message) = next(&mut stream).await {
        last = Some(message);
    }
    assert!(matches!(last, Some(Message::AuthResp(reply)) if reply.error == "rate limited"));
}

#[tokio::test]
async fn a_client_that_closes_its_half_still_gets_its_answer() {
    let gateway = gateway();
    let mut frame = Vec::new();
    auth("ada")
        .encode_frame(Encoding::Json, &mut frame)
        .unwrap();
    let mut stream = framed(gateway.local_addr(), &frame).await;
    stream.close().await.unwrap();
    assert!(matches!(next(&mut stream).await, Some(Message::AuthResp(reply)) if reply.ok));
    assert_eq!(next(&mut stream).await, None);
    assert_eq!(gateway.stats().sessions, 0);
}

#[tokio::test]
async fn clients_stuck_inside_a_frame_delay_nobody() {
    let gateway = gateway();
    let mut stuck = Vec::new();
    for _ in 0..50 {
        stuck.push(connect(gateway.local_addr(), b"\0\0\0\x09\x08").await);
    }
    let _client = log_in(framed(gateway.local_addr(), b"").await, "ada").await;
    assert_eq!(gateway.stats().connections, 51);
}

#[tokio::test]
async fn on_the_callers_runtime_cancelling_closes_every_connection() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (gateway, work) = builder().serve_on(listener).unwrap();
    let (address, task) = (gateway.local_addr(), tokio::spawn(work));
    let mut client = log_in(framed(address, b"").await, "ada").await;
    task.abort();
    assert_eq!(next(&mut client).await, None);
}

#[tokio::test]
async fn a_shutdown_closes_the_connections_and_ends_the_work() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (gateway, work) = builder().serve_on(listener).unwrap();
    let task = tokio::spawn(work);
    let mut client = log_in(framed(gateway.local_addr(), b"").await, "ada").await;
    assert!(gateway.is_running());
    gateway.shut_down();
    assert_eq!(next(&mut client).await, None);
    drop(client);
    timeout(PATIENCE, task).await.unwrap().unwrap();
    assert!(!gateway.is_running());
}

#[test]
fn a_bad_setting_or_no_runtime_is_an_error() {
    let closed = builder().configure(|config| config.max_connections = 0);
    assert!(matches!(
        closed.bind("127.0.0.1:0"),
        Err(GatewayError::Config(_))
    ));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    assert!(matches!(
        builder().serve_on(listener),
        Err(GatewayError::Io(_))
    ));
}

#[tokio::test]
async fn a_connection_over_the_cap_is_closed_without_a_reply() {
    let mut config = GatewayConfig::default();
    config.max_connections = 1;
    let gateway = bind((Ipv4Addr::LOCALHOST, 0), config).unwrap();
    // One that had not logged in would give way after 2 s.
    let _first = log_in(framed(gateway.local_addr(), b"").await, "ada").await;
    let mut second = connect(gateway.local_addr(), b"").await;
    assert_eq!(
        timeout(PATIENCE, second.read(&mut [0]))
            .await
            .unwrap()
            .unwrap(),
        0
    );
}

#[test]
fn a_port_in_use_is_named_and_is_free_once_the_handle_is_dropped() {
    let running = gateway();
    let address = running.local_addr();
    let error = bind(address, GatewayConfig::default()).unwrap_err();
    assert!(error.to_string().contains(&address.to_string()), "{error}");
    drop(running);
    drop(bind(address, GatewayConfig::default()).unwrap());
}

#[test]
fn beyond_loopback_the_builder_wants_tls_or_to_be_told_otherwise() {
    let mut entropy = tickwire_seal::Entropy::from_seed(1);
    let config = GatewayConfig::new(
        Secrets::generate(&mut entropy),
        Secrets::generate(&mut entropy),
    );
    // A listener that is only handed over, outside a runtime, is checked and never served.
    let start = |builder: GatewayBuilder| {
        let listener = std::net::TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0)).unwrap();
        builder.serve_on(listener).err().unwrap()
    };
    let strong = || builder().config(config.clone());
    assert!(matches!(start(strong()), GatewayError::Plaintext));
    let allowed = strong().configure(|config| config.allow_plaintext = true);
    assert!(matches!(start(allowed), GatewayError::Io(_)));
    #[cfg(feature = "tls")]
    {
        let issued = rcgen::generate_simple_self_signed([]).unwrap();
        let tls = tickwire_transport::TlsServer::from_pem(
            issued.cert.pem(),
            issued.signing_key.serialize_pem(),
        );
        assert!(matches!(
            start(strong().tls(tls.unwrap())),
            GatewayError::Io(_)
        ));
    }
}

#[cfg(feature = "tls")]
#[tokio::test]
async fn tls_serves_a_pinned_client_beside_a_silent_and_a_plain_one() {
    use tickwire_transport::{TlsClient, TlsServer};

    let issued = rcgen::generate_simple_self_signed(["gateway".to_owned()]).unwrap();
    let tls = TlsServer::from_pem(issued.cert.pem(), issued.signing_key.serialize_pem()).unwrap();
    let gateway = builder().tls(tls).bind("127.0.0.1:0").unwrap();
    let address = gateway.local_addr();

    let _silent = connect(address, b"").await;
    let mut frame = Vec::new();
    auth("plain")
        .encode_frame(Encoding::Protobuf, &mut frame)
        .unwrap();
    let mut plain = connect(address, &frame).await;
    // It ends in a close or a reset, and either will do.
    timeout(PATIENCE, plain.read_to_end(&mut Vec::new()))
        .await
        .unwrap()
        .ok();

    let client = TlsClient::pinned([issued.cert.pem()]).unwrap();
    let stream = client
        .connect(&address.to_string().parse().unwrap())
        .await
        .unwrap();
    log_in(FrameStream::new(stream), "ada").await;
    assert_eq!(gateway.stats().logins, 1);
}
