use derive_where::derive_where;
use tickwire_transport::Endpoint;

/// Something that a [`ClientCore`](crate::ClientCore) needs its driver to do.
///
/// A driver holds at most one gateway connection and one game socket. Starting one drops the one
/// before, which must report nothing more.
#[derive_where(Debug)]
pub enum IoRequest {
    /// Connect to the gateway. Report what it sends, and how it fails or closes.
    DialGateway(Endpoint),
    /// Write these bytes to the gateway, once connected. They hold the login token, so `Debug`
    /// leaves them out.
    SendGateway(#[derive_where(skip)] Vec<u8>),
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
