//! The sealed session's handshake, from both ends.
//!
//! It is an ephemeral Diffie-Hellman exchange on X25519 (RFC 7748), with keys from HKDF (RFC 5869)
//! salted by the transcript. The server signs the transcript with its Ed25519 identity, which is
//! what rules out a man in the middle.
//!
//! A handshake is consumed by its use, so an ephemeral key never serves two sessions. Each direction
//! has its own key, so nothing can be reflected to its sender.

use derive_where::derive_where;
use x25519_dalek::{PublicKey, SharedSecret, StaticSecret};

use crate::transcript::{Schedule, Transcript};
use crate::{
    Entropy, FrameOpener, FrameSealer, IdentityCheck, LaneSecret, Secrets, ServerIdentity, identity,
};

/// The client's half of one handshake. Make it before asking for a join token, so that the
/// token can be bound to its [`public_key`](Self::public_key).
#[derive(Debug)]
pub struct ClientHandshake(Ephemeral);

/// The server's half of one handshake.
#[derive(Debug)]
pub struct ServerHandshake(Ephemeral);

/// One end's keys after a handshake.
#[derive(Debug)]
#[non_exhaustive]
pub struct SessionKeys {
    /// Seals what this end sends on the reliable stream.
    pub sealer: FrameSealer,
    /// Opens what this end receives on the reliable stream.
    pub opener: FrameOpener,
    /// Keys the lane, if one was agreed.
    pub lane: LaneSecret,
}

/// The fields of the hello that a server sends.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerReply {
    /// The server's ephemeral X25519 key.
    pub public_key: [u8; 32],
    /// Proof that the server holds the join-token secret.
    pub binding: [u8; 32],
    /// The identity key's signature over the handshake.
    pub signature: [u8; 64],
}

/// The fields of a server's hello as a client received them, of any length. The protocol fixes
/// them, so this is built by naming them.
#[derive(Debug, Clone, Copy, Default)]
pub struct ServerHello<'a> {
    /// The server's ephemeral X25519 key.
    pub public_key: &'a [u8],
    /// Proof that the server holds the join-token secret.
    pub binding: &'a [u8],
    /// The identity key's signature over the handshake.
    pub signature: &'a [u8],
    /// Why the server refused, or empty.
    pub error: &'a str,
}

/// What a client demands of the server.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Trust<'a> {
    /// The identity key that the gateway gave, or empty.
    pub identity_key: &'a [u8],
    /// Refuse a server whose identity is not [`IdentityCheck::Checked`].
    pub require_identity: bool,
    /// Check the binding against these. Only tools hold them, never a shipped client.
    pub join_secrets: Option<&'a Secrets>,
}

/// Why a handshake failed. There is no falling back to cleartext.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HandshakeError {
    /// The server's hello carries an error.
    #[error("the server refused to seal the session: {0:?}")]
    Refused(String),
    /// The peer's ephemeral key is not 32 bytes, or is of low order.
    #[error("the peer's handshake key is malformed or of low order")]
    BadPeerKey,
    /// The binding matches none of the join-token secrets.
    #[error("the server does not hold the join-token secret")]
    BindingRejected,
    /// The signature is not by the identity key that the gateway gave.
    #[error("the server's signature does not match the identity key from the gateway")]
    IdentityRejected,
    /// Identity is required, and the key or the signature is absent.
    #[error("the server's identity is required, but its key or signature is missing")]
    IdentityMissing,
}

impl ClientHandshake {
    /// Draws a new ephemeral key.
    pub fn new(entropy: &mut Entropy) -> Self {
        Self::from_private_key(&entropy.key())
    }

    /// Uses a given X25519 private key, to reproduce a known handshake.
    #[doc(hidden)]
    pub fn from_private_key(key: &[u8; 32]) -> Self {
        Self(Ephemeral::new(key))
    }

    /// The key to send in the client's hello.
    pub fn public_key(&self) -> [u8; 32] {
        self.0.public
    }

    /// Checks the server's hello and derives the session. `token_id` is the join token's `jti`.
    ///
    /// # Errors
    ///
    /// If the server refused, sent a bad key, or falls short of `trust`.
    pub fn finish(
        self,
        token_id: &str,
        hello: &ServerHello<'_>,
        trust: &Trust<'_>,
    ) -> Result<(SessionKeys, IdentityCheck), HandshakeError> {
        if !hello.error.is_empty() {
            return Err(HandshakeError::Refused(hello.error.to_owned()));
        }
        let (server_key, shared) = self.0.agree(hello.public_key)?;
        let transcript = Transcript::new(token_id, &self.0.public, &server_key);
        if let Some(secrets) = trust.join_secrets
            && !secrets
                .iter()
                .any(|secret| transcript.has_binding(secret, hello.binding))
        {
            return Err(HandshakeError::BindingRejected);
        }
        let identity = check_identity(&transcript, trust.identity_key, hello.signature)?;
        if trust.require_identity && identity != IdentityCheck::Checked {
            return Err(HandshakeError::IdentityMissing);
        }
        let schedule = Schedule {
            shared,
            transcript,
            is_client: true,
        };
        Ok((SessionKeys::new(schedule), identity))
    }
}

impl ServerHandshake {
    /// Draws a new ephemeral key.
    pub fn new(entropy: &mut Entropy) -> Self {
        Self::from_private_key(&entropy.key())
    }

    /// Uses a given X25519 private key, to reproduce a known handshake.
    #[doc(hidden)]
    pub fn from_private_key(key: &[u8; 32]) -> Self {
        Self(Ephemeral::new(key))
    }

    /// Answers a client's hello. `token_id` is the join token's `jti`.
    ///
    /// The client has proved that it holds `client_key` only once one of its frames opens.
    ///
    /// # Errors
    ///
    /// [`HandshakeError::BadPeerKey`].
    pub fn accept(
        self,
        token_id: &str,
        client_key: &[u8],
        join_secrets: &Secrets,
        identity: &ServerIdentity,
    ) -> Result<(SessionKeys, ServerReply), HandshakeError> {
        let (client_key, shared) = self.0.agree(client_key)?;
        let transcript = Transcript::new(token_id, &client_key, &self.0.public);
        let reply = ServerReply {
            public_key: self.0.public,
            binding: transcript.binding(join_secrets.signing()),
            signature: identity.sign(&transcript.identity_input(&identity.public_key())),
        };
        let schedule = Schedule {
            shared,
            transcript,
            is_client: false,
        };
        Ok((SessionKeys::new(schedule), reply))
    }
}

impl ServerReply {
    /// This reply as a client would receive it.
    pub fn hello(&self) -> ServerHello<'_> {
        ServerHello {
            public_key: &self.public_key,
            binding: &self.binding,
            signature: &self.signature,
            error: "",
        }
    }
}

impl<'a> Trust<'a> {
    /// Demands a signature by `identity_key`, unless that is empty. A server that has a key always
    /// signs, so a signature is missing only if someone took it out.
    pub fn new(identity_key: &'a [u8]) -> Self {
        Self {
            identity_key,
            require_identity: !identity_key.is_empty(),
            ..Self::default()
        }
    }
}

fn check_identity(
    transcript: &Transcript,
    key: &[u8],
    signature: &[u8],
) -> Result<IdentityCheck, HandshakeError> {
    let Ok(key) = key.try_into() else {
        return Ok(IdentityCheck::NotOffered);
    };
    let Ok(signature) = signature.try_into() else {
        return Ok(IdentityCheck::Unchecked);
    };
    identity::verify(key, &transcript.identity_input(key), signature)
        .then_some(IdentityCheck::Checked)
        .ok_or(HandshakeError::IdentityRejected)
}

#[derive_where(Debug)]
pub(crate) struct Ephemeral {
    #[derive_where(skip)]
    private: StaticSecret,
    public: [u8; 32],
}

impl Ephemeral {
    pub(crate) fn new(key: &[u8; 32]) -> Self {
        let private = StaticSecret::from(*key);
        Self {
            public: PublicKey::from(&private).to_bytes(),
            private,
        }
    }

    pub(crate) fn agree(&self, peer: &[u8]) -> Result<([u8; 32], SharedSecret), HandshakeError> {
        let peer: [u8; 32] = peer.try_into().map_err(|_| HandshakeError::BadPeerKey)?;
        let shared = self.private.diffie_hellman(&peer.into());
        if !shared.was_contributory() {
            return Err(HandshakeError::BadPeerKey);
        }
        Ok((peer, shared))
    }
}

const FRAME_LABELS: [&[u8]; 2] = [b"cuvara/sealed-key/c2s/v1", b"cuvara/sealed-key/s2c/v1"];

impl SessionKeys {
    fn new(schedule: Schedule) -> Self {
        let [send, receive] = schedule.keys(FRAME_LABELS, &[]);
        // A Cuvara client drops frames that it has sealed when its queue is full. No server does.
        let opener = match schedule.is_client {
            true => FrameOpener::without_gaps(&receive),
            false => FrameOpener::from_key(&receive),
        };
        Self {
            sealer: FrameSealer::from_key(&send, 0),
            opener,
            lane: LaneSecret(schedule),
        }
    }
}
