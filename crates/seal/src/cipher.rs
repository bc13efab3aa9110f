//! The one place that calls the AEAD.

use std::fmt;

use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};

/// ChaCha20-Poly1305 under one key.
pub(crate) struct Cipher(ChaCha20Poly1305);

pub(crate) const TAG_LEN: usize = 16;

impl Cipher {
    pub(crate) fn new(key: &[u8; 32]) -> Self {
        Self(ChaCha20Poly1305::new(key.into()))
    }

    pub(crate) fn seal(&self, nonce: [u8; 12], aad: &[u8], data: &mut [u8]) -> [u8; TAG_LEN] {
        self.0
            .encrypt_inout_detached(&nonce.into(), aad, data.into())
            .expect("only a message of 256 GiB is refused")
            .into()
    }

    /// Decrypts `sealed`, which ends in its tag. After a failure its content is unspecified.
    pub(crate) fn open<'a>(
        &self,
        nonce: [u8; 12],
        aad: &[u8],
        sealed: &'a mut [u8],
    ) -> Option<&'a mut [u8]> {
        let (data, tag) = sealed.split_last_chunk_mut::<TAG_LEN>()?;
        self.0
            .decrypt_inout_detached(&nonce.into(), aad, (&mut *data).into(), &(*tag).into())
            .ok()?;
        Some(data)
    }
}

impl fmt::Debug for Cipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cipher").finish_non_exhaustive()
    }
}

pub(crate) fn counter_nonce(counter: u64) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&counter.to_be_bytes());
    nonce
}
