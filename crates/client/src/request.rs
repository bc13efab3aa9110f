use std::fmt;

use tickwire_transport::Endpoint;

/// Something that a [`ClientCore`](crate::ClientCore) needs its driver to do.
///
/// A driver holds at most one gateway connection and one game socket. Starting one drops the one
/// before, which must report nothing more.
pub enum IoRequest {
    /// Connect to the gateway. Report what it sends, and how it fails or closes.
    DialGateway(Endpoint),
    /// Write these bytes to the gateway, once connected.
    SendGateway(Vec<u8>),
    /// Finish writing to the gateway, and close the connection.
    CloseGateway,
    /// Resolve the address and open a new datagram socket to it. Report
    /// [success](crate::ClientCore::handle_game_opened) or
    /// [failure](crate::ClientCore::handle_game_failed).
    DialGame(Endpoint),
    /// Close that socket.
    CloseGame,
}

/// How the gateway connection ended, as a driver reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GatewayEnd {
    /// It was never made, for this reason.
    Unreachable(String),
    /// The certificate is none of the pinned ones.
    PinMismatch,
    /// The gateway closed it.
    Closed,
    /// It broke, for this reason.
    Failed(String),
}

/// Leaves out the bytes for the gateway, which hold the login token.
impl fmt::Debug for IoRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DialGateway(address) => write!(f, "DialGateway({address})"),
            Self::SendGateway(bytes) => write!(f, "SendGateway({} bytes)", bytes.len()),
            Self::CloseGateway => f.write_str("CloseGateway"),
            Self::DialGame(address) => write!(f, "DialGame({address})"),
            Self::CloseGame => f.write_str("CloseGame"),
        }
    }
}
