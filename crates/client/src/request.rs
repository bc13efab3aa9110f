use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

use tickwire_transport::Endpoint;

use crate::{AuthError, Ticket};

/// Something that a [`ClientCore`](crate::ClientCore) needs its driver to do.
///
/// A driver holds at most one of each: a token being fetched, a gateway connection, a game socket.
/// Starting one drops the one before, which must report nothing more.
#[non_exhaustive]
pub enum IoRequest {
    /// Run this future, and give its output to
    /// [`handle_credentials`](crate::ClientCore::handle_credentials).
    Authorize(Authorization),
    /// Drop that future.
    CancelAuthorize,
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

/// A provider at work.
pub struct Authorization(Pin<Box<dyn Future<Output = Credentials> + Send>>);

/// What a provider answered.
pub struct Credentials(pub(crate) Result<Credential, AuthError>);

pub(crate) enum Credential {
    Login(String),
    Ticket(Ticket),
}

/// How the gateway connection ended, as a driver reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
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

impl Authorization {
    pub(crate) fn new(
        answer: impl Future<Output = Result<Credential, AuthError>> + Send + 'static,
    ) -> Self {
        Self(Box::pin(async { Credentials(answer.await) }))
    }
}

impl Future for Authorization {
    type Output = Credentials;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Credentials> {
        self.0.as_mut().poll(context)
    }
}

/// Leaves out the bytes for the gateway, which hold the login token.
impl fmt::Debug for IoRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Authorize(_) => f.write_str("Authorize"),
            Self::CancelAuthorize => f.write_str("CancelAuthorize"),
            Self::DialGateway(address) => write!(f, "DialGateway({address})"),
            Self::SendGateway(bytes) => write!(f, "SendGateway({} bytes)", bytes.len()),
            Self::CloseGateway => f.write_str("CloseGateway"),
            Self::DialGame(address) => write!(f, "DialGame({address})"),
            Self::CloseGame => f.write_str("CloseGame"),
        }
    }
}

impl fmt::Debug for Authorization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authorization").finish_non_exhaustive()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
