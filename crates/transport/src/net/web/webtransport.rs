//! WebTransport sessions, of which only the datagrams are used.

use std::io;
use std::net::UdpSocket;
use std::sync::Arc;

use rustls::server::ResolvesServerCert;
use tokio::time::timeout_at;
use wtransport::config::QuicTransportConfig;
use wtransport::endpoint::IncomingSession;
use wtransport::endpoint::endpoint_side::Server;
use wtransport::error::ConnectionError;
use wtransport::tls::WEBTRANSPORT_ALPN;
use wtransport::{Connection, Endpoint, ServerConfig};

use super::door::{Inlet, Pass, Sink, Turnstile};
use crate::browser::{ECHO, LastWords};
use crate::net::tls::provider;
use crate::{Carrier, ListenerConfig, Transport};

/// Bytes of datagrams that wait in each direction of a connection. Beyond it the oldest are dropped.
const DATAGRAM_BUFFER: usize = 32 << 10;
/// Bytes of streams that a peer may send ahead. They hold only the request and HTTP/3's settings.
const STREAM_WINDOW: u32 = 16 << 10;

pub(super) fn listen(
    socket: UdpSocket,
    certificate: Arc<dyn ResolvesServerCert>,
    limits: &ListenerConfig,
) -> io::Result<Endpoint<Server>> {
    let mut tls = rustls::ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    tls.alpn_protocols = vec![WEBTRANSPORT_ALPN.to_vec()];
    // The link's own timers come first.
    let idle = limits.pending_timeout.max(limits.link.silence_timeout * 2);
    let mut quic = QuicTransportConfig::default();
    quic.max_idle_timeout(idle.try_into().ok())
        .max_concurrent_bidi_streams(2u8.into())
        .max_concurrent_uni_streams(8u8.into())
        .receive_window(STREAM_WINDOW.into())
        .datagram_receive_buffer_size(Some(DATAGRAM_BUFFER))
        .datagram_send_buffer_size(DATAGRAM_BUFFER);
    let mut config = ServerConfig::builder()
        .with_bind_socket(socket)
        .with_custom_tls_and_transport(tls, quic)
        .build();
    (config.quic_config_mut())
        .max_incoming(limits.max_pending)
        .incoming_buffer_size(limits.pending_buffer as u64);
    Endpoint::server(config)
}

pub(super) async fn serve(endpoint: &Endpoint<Server>, turnstile: Arc<Turnstile>) {
    loop {
        let incoming = endpoint.accept().await;
        // A forged address must not use up another's share, or the server's time.
        if turnstile.is_busy() && !incoming.remote_address_validated() {
            incoming.retry();
        } else if let Some(pass) = turnstile.admit(incoming.remote_address()) {
            tokio::spawn(attend(incoming, pass));
        } else {
            // The browser asks again, as a native client would.
            incoming.ignore();
        }
    }
}

async fn attend(incoming: IncomingSession, pass: Pass) {
    let failed = |error: &ConnectionError| {
        tracing::debug!(error = ?error.to_string(), "a WebTransport session failed to open");
    };
    let opening = async {
        let request = incoming.await.inspect_err(failed).ok()?;
        if !pass.admits_origin(request.origin()) {
            request.forbidden().await;
            return None;
        }
        request.accept().await.inspect_err(failed).ok()
    };
    if let Ok(Some(connection)) = timeout_at(pass.deadline, Box::pin(opening)).await
        && let Some(max_datagram) = max_datagram(&connection)
    {
        let carrier = Carrier::datagrams(Transport::WebTransport, max_datagram);
        let sink = Sink::WebTransport(connection.clone());
        (pass.attend(carrier, sink, |inlet| carry(&connection, inlet))).await;
        connection.close(0u8.into(), &[]);
    }
}

/// The library's own method subtracts its header unchecked, from a size that the peer chooses.
fn max_datagram(connection: &Connection) -> Option<usize> {
    const LONGEST_HEADER: usize = 8;
    let size = connection.quic_connection().max_datagram_size()?;
    size.checked_sub(LONGEST_HEADER)
}

async fn carry(connection: &Connection, mut inlet: Inlet) {
    let end = loop {
        match connection.receive_datagram().await {
            Err(end) => break end,
            Ok(_) if !inlet.admit() => {}
            Ok(datagram) if *datagram == *ECHO => _ = connection.send_datagram(ECHO),
            Ok(datagram) => inlet.deliver(datagram.payload()).await,
        }
    };
    if let ConnectionError::ApplicationClosed(close) = end {
        for datagram in LastWords::read(close.reason()) {
            inlet.deliver(datagram.into()).await;
        }
    }
}
