//! What a handshake's keys and proofs are derived from. The labels and layouts are protocol 3's.

use hmac::Mac;
use x25519_dalek::SharedSecret;

use crate::kdf::{self, Key};

/// The public facts of one handshake. Its keys, binding and signature all cover them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transcript {
    bytes: Vec<u8>,
    token_id_len: usize,
}

const LABEL: &[u8] = b"cuvara/sealed-handshake/v1\0";
const BINDING_LABEL: &[u8] = b"cuvara/sealed-binding/v1";
const IDENTITY_LABEL: &[u8] = b"cuvara/sealed-identity/v1\0";

impl Transcript {
    /// The transcript for a join token's `jti` and the two ephemeral public keys.
    pub fn new(token_id: &str, client_key: &[u8; 32], server_key: &[u8; 32]) -> Self {
        Self {
            bytes: [LABEL, token_id.as_bytes(), &[0], client_key, server_key].concat(),
            token_id_len: token_id.len(),
        }
    }

    /// The bytes that salt the session's keys.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes that a server with this identity key signs.
    pub fn identity_input(&self, identity_key: &[u8; 32]) -> Vec<u8> {
        [IDENTITY_LABEL, &self.bytes, &[0], identity_key].concat()
    }

    pub(crate) fn binding(&self, secret: &[u8]) -> [u8; 32] {
        kdf::mac(&*self.binding_key(secret), &self.bytes)
            .finalize()
            .into_bytes()
            .into()
    }

    pub(crate) fn has_binding(&self, secret: &[u8], binding: &[u8]) -> bool {
        kdf::mac(&*self.binding_key(secret), &self.bytes)
            .verify_slice(binding)
            .is_ok()
    }

    fn binding_key(&self, secret: &[u8]) -> Key {
        let token_id = &self.bytes[LABEL.len()..][..self.token_id_len];
        kdf::derive(secret, token_id, &[BINDING_LABEL])
    }
}

/// Everything that one end derives its keys from.
pub(crate) struct Schedule {
    pub(crate) shared: SharedSecret,
    pub(crate) transcript: Transcript,
    pub(crate) is_client: bool,
}

impl Schedule {
    /// Turns the labels for client-to-server and back into this end's send and receive keys.
    pub(crate) fn keys(&self, mut labels: [&[u8]; 2], context: &[u8]) -> [Key; 2] {
        if !self.is_client {
            labels.reverse();
        }
        let salt = self.transcript.as_bytes();
        labels.map(|label| kdf::derive(self.shared.as_bytes(), salt, &[label, context]))
    }
}
