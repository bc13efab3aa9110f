//! The key pair by which a client knows its game server.

use derive_where::derive_where;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

use crate::Entropy;

/// A game server's Ed25519 key pair. The gateway hands the public half to clients.
#[derive(Clone)]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct ServerIdentity(SigningKey);

/// What a client learned about the server's identity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdentityCheck {
    /// The gateway gave no identity key.
    NotOffered,
    /// There was a key, but the server sent no signature.
    Unchecked,
    /// The server signed the handshake with the key that the gateway gave. That proves who it
    /// is only if the gateway hop was itself authenticated.
    Checked,
}

impl ServerIdentity {
    /// A new random identity.
    pub fn generate(entropy: &mut Entropy) -> Self {
        Self::from_seed(&entropy.key())
    }

    /// The identity with this Ed25519 private key.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    /// The key that clients check signatures with.
    pub fn public_key(&self) -> [u8; 32] {
        self.0.verifying_key().to_bytes()
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

pub(crate) fn verify(key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool {
    VerifyingKey::from_bytes(key)
        .and_then(|key| key.verify_strict(message, &Signature::from_bytes(signature)))
        .is_ok()
}
