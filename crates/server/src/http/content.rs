use std::fmt;

use hyper::body::Bytes;
use sha2::{Digest, Sha256};

/// A JSON document for `/content`, with the hash that clients cache it under. Clones are cheap.
#[derive(Clone, PartialEq, Eq)]
pub struct ServedContent {
    pub(super) body: Bytes,
    hash: String,
}

impl ServedContent {
    /// Hashes `json`, which is served byte for byte.
    pub fn new(json: impl Into<Vec<u8>>) -> Self {
        let body = Bytes::from(json.into());
        Self {
            hash: hex::encode(&Sha256::digest(&body)[..8]),
            body,
        }
    }

    /// The first 8 bytes of the document's SHA-256, in hex.
    pub fn hash(&self) -> &str {
        &self.hash
    }
}

impl fmt::Debug for ServedContent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServedContent")
            .field("len", &self.body.len())
            .field("hash", &self.hash)
            .finish()
    }
}
