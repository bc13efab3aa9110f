//! Browsers: WebTransport, and WebSockets to fall back on.
//!
//! A browser opens a WebSocket to the TCP port that has the game port's number, so it needs no
//! address of its own. The server's [`Hello`](crate::browser::Hello) tells it where to try WebTransport.
//! Either then carries the same datagrams as UDP does. The connections have a thread of their own,
//! so that their handshakes and encryption take nothing from the tick.

mod certificate;
mod door;
mod origins;
mod sockets;
mod websocket;
mod webtransport;

pub use self::origins::Origins;
pub use self::sockets::WebSockets;
pub use self::websocket::accept_byte_stream;
use crate::TlsServer;

/// How a server or a gateway takes browsers. The default is for development.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct WebConfig {
    /// The sites whose pages may connect, such as `https://game.example`, or `*` for any. Default:
    /// none, which lets in only pages that are served from `localhost` or a loopback address.
    pub origins: Vec<String>,
    /// The certificate that a page served over `https` needs. Without one, WebSockets are plain, and
    /// WebTransport has a short-lived certificate of the server's own making. Default: none.
    pub tls: Option<TlsServer>,
    /// Offer WebTransport. Turn it off on a host that passes no UDP, which spares each browser the
    /// wait before it falls back. Default: on.
    pub webtransport: bool,
    /// WebTransport's UDP port. Browsers are told this number, so forward it unchanged. Default: the
    /// one after the game's, or any free one if the game's was given as 0.
    pub webtransport_port: Option<u16>,
}

impl Default for WebConfig {
    fn default() -> Self {
        Self {
            origins: Vec::new(),
            tls: None,
            webtransport: true,
            webtransport_port: None,
        }
    }
}
