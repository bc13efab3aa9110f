#[cfg(not(wasm))]
use std::marker::Send as MaybeSend;
// A page has one thread, and nothing that awaits a promise is `Send`.
#[cfg(wasm)]
use std::marker::Sized as MaybeSend;
use std::pin::Pin;
use std::sync::Arc;

use derive_where::derive_where;
use tickwire_seal::{Claims, Secrets};
use tickwire_transport::Endpoint;
use web_time::SystemTime;

use crate::Destination;

/// Supplies the login token that a gateway asks for, usually from the game's account service.
///
/// It is asked whenever the client has to log in, reconnections included, so any caching is its
/// own. The future runs on the client's network runtime, and is dropped to cancel it. In a
/// browser it need not be `Send`. A closure that returns a future is a provider, and so is a
/// `String`, for a token already at hand.
pub trait AuthProvider: Send + Sync + 'static {
    /// Gets a login token.
    fn login_token(
        &self,
        request: AuthRequest,
    ) -> impl Future<Output = Result<String, AuthError>> + MaybeSend;
}

/// Supplies a game server's address and a join token, for a backend that does without a gateway.
///
/// It is asked for every join attempt, since a join token is good once. A closure that returns a
/// future is a provider.
pub trait TicketProvider: Send + Sync + 'static {
    /// Gets a ticket.
    fn ticket(
        &self,
        request: AuthRequest,
    ) -> impl Future<Output = Result<Ticket, AuthError>> + MaybeSend;
}

/// What a provider is asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuthRequest {
    /// Where the client is going, and as which character.
    pub destination: Destination,
    /// The client's wall clock, which is virtual in a simulation.
    pub now: SystemTime,
    /// For a ticket: the key to bind the join token to, as [`Claims::client_key`]. The token
    /// travels in the clear, and a bound one is useless to whoever sees it. When this is given, the
    /// client refuses a token without it.
    pub client_key: Option<[u8; 32]>,
    /// A fresh random UUID, for a provider that signs tokens itself.
    pub nonce: String,
}

/// The right to join one game server once.
#[derive(Clone)]
#[derive_where(Debug)]
#[non_exhaustive]
pub struct Ticket {
    /// The server's UDP address.
    pub server: Endpoint,
    /// The join token, which `Debug` leaves out.
    #[derive_where(skip)]
    pub token: String,
    /// The server's identity key, if known. The handshake is checked against it.
    pub identity_key: Option<[u8; 32]>,
}

/// Why a provider has no token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AuthError {
    /// The player has to sign in first. A reconnection stops here.
    #[error("there is no credential: {0}")]
    NoCredential(String),
    /// The service did not answer or failed. A reconnection tries again.
    #[error("the account service is unavailable: {0}")]
    Unavailable(String),
}

/// Signs its own login tokens, for development: whoever has the secret can be any user.
#[derive(Clone, Debug)]
pub struct DevAuth {
    user_id: String,
    secrets: Secrets,
}

impl DevAuth {
    /// Logs in as `user_id` with the development secret, which gateways take on loopback only.
    pub fn new(user_id: impl Into<String>) -> Self {
        Self::with_secrets(user_id, Secrets::development_login())
    }

    /// Logs in as `user_id` with a gateway's own login secret.
    pub fn with_secrets(user_id: impl Into<String>, secrets: Secrets) -> Self {
        Self {
            user_id: user_id.into(),
            secrets,
        }
    }
}

impl AuthProvider for DevAuth {
    async fn login_token(&self, request: AuthRequest) -> Result<String, AuthError> {
        if self.user_id.is_empty() {
            return Err(AuthError::NoCredential("the user id is empty".to_owned()));
        }
        let mut claims = Claims::login(&self.user_id, request.now);
        claims.character_id = request.destination.character_id;
        Ok(self.secrets.sign(&claims))
    }
}

impl AuthProvider for String {
    async fn login_token(&self, _: AuthRequest) -> Result<String, AuthError> {
        Ok(self.trim().to_owned())
    }
}

impl<F, Answer> AuthProvider for F
where
    F: Fn(AuthRequest) -> Answer + Send + Sync + 'static,
    Answer: Future<Output = Result<String, AuthError>> + MaybeSend + 'static,
{
    async fn login_token(&self, request: AuthRequest) -> Result<String, AuthError> {
        self(request).await
    }
}

impl<F, Answer> TicketProvider for F
where
    F: Fn(AuthRequest) -> Answer + Send + Sync + 'static,
    Answer: Future<Output = Result<Ticket, AuthError>> + MaybeSend + 'static,
{
    async fn ticket(&self, request: AuthRequest) -> Result<Ticket, AuthError> {
        self(request).await
    }
}

impl AuthRequest {
    /// The claims of a join token that answers this request: for `user_id` on the server
    /// `server_id`, bound to the client's key, with the map and any join code. It names no
    /// character and no [party](Claims::with_world), since only the backend can say whether the one
    /// asked for is this user's.
    pub fn join_claims(&self, user_id: &str, server_id: &str) -> Claims {
        let world = self.destination.world();
        let code = world.group_id().filter(|_| world.party_id().is_none());
        let mut claims = Claims::join(user_id, server_id, &self.nonce, self.now)
            .with_world(world.map_id(), code);
        claims.client_key = self.client_key;
        claims
    }
}

impl Ticket {
    /// A ticket for `server`. Add [its identity key](Self::with_identity_key), or the client cannot
    /// know who answered.
    pub fn new(server: Endpoint, token: impl Into<String>) -> Self {
        Self {
            server,
            token: token.into(),
            identity_key: None,
        }
    }

    /// The same ticket, good only for a server that proves it holds `key`: what its
    /// `identity_key` method gives, and its entry in the registry holds.
    #[must_use]
    pub fn with_identity_key(mut self, key: [u8; 32]) -> Self {
        self.identity_key = Some(key);
        self
    }

    pub(crate) fn is_unbound(&self) -> bool {
        Claims::read_unverified(&self.token).is_ok_and(|claims| claims.client_key.is_none())
    }
}

/// Writes its own tickets to an open server, which reads a token's claims and not its signature.
pub(crate) struct OpenHost {
    pub(crate) server: Endpoint,
    /// Kept for the client's life, so that a reconnection finds its held slot.
    pub(crate) user_id: String,
}

impl TicketProvider for OpenHost {
    async fn ticket(&self, request: AuthRequest) -> Result<Ticket, AuthError> {
        let mut claims = request.join_claims(&self.user_id, "open");
        claims.character_id = request.destination.character_id;
        claims.party_id = request.destination.party_id;
        let token = Secrets::development_join().sign(&claims);
        Ok(Ticket::new(self.server.clone(), token))
    }
}

/// Either kind of provider, behind one type. It is not called until its future is polled, so it
/// never runs under the session's lock.
pub(crate) type Provider = Box<dyn Fn(AuthRequest) -> Authorization + Send + Sync>;

/// A provider at work.
pub(crate) type Authorization = Pin<Box<dyn Future<Output = Result<Credential, AuthError>> + Send>>;

pub(crate) enum Credential {
    Login(String),
    Ticket(Ticket),
}

pub(crate) fn logins(auth: impl AuthProvider) -> Provider {
    let auth = Arc::new(auth);
    Box::new(move |request| {
        let auth = Arc::clone(&auth);
        boxed(async move { auth.login_token(request).await.map(Credential::Login) })
    })
}

pub(crate) fn tickets(tickets: impl TicketProvider) -> Provider {
    let tickets = Arc::new(tickets);
    Box::new(move |request| {
        let tickets = Arc::clone(&tickets);
        boxed(async move { tickets.ticket(request).await.map(Credential::Ticket) })
    })
}

fn boxed(
    future: impl Future<Output = Result<Credential, AuthError>> + MaybeSend + 'static,
) -> Authorization {
    #[cfg(wasm)]
    let future = send_wrapper::SendWrapper::new(future);
    Box::pin(future)
}
