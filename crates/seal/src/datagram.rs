//! The transport key: one pre-shared key over whole datagrams, as kcp-go's AES mode has it.
//!
//! The format is fixed by Cuvara peers: a random block, a CRC-32 and the payload, all under AES-CFB
//! with a constant IV.

use std::panic::RefUnwindSafe;
use std::sync::Arc;

use aes::Aes256;
use aes::cipher::{InnerIvInit, KeyInit};
use derive_where::derive_where;

use crate::kdf::{self, Key};
use crate::{Entropy, SecretError};

/// The transport key: a pre-shared key that encrypts whole datagrams, in kcp-go's AES format.
///
/// It hides traffic from outsiders and detects accidents, but has no MAC and no replay check.
/// Clones share one key schedule.
#[derive(Clone)]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct DatagramKey(Arc<dyn Primitives>);

/// The cipher and the checksum. They are behind a trait object so that a program that makes no key
/// links neither, which spares a page their tables.
trait Primitives: Send + Sync + RefUnwindSafe {
    fn encrypt(&self, iv: &[u8; 16], data: &mut [u8]);
    fn decrypt(&self, iv: &[u8; 16], data: &mut [u8]);
    fn checksum(&self, payload: &[u8]) -> [u8; 4];
}

/// Why a datagram could not be encrypted or decrypted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DatagramError {
    /// Nothing follows the header.
    #[error("the datagram is no longer than its encryption header")]
    TooShort,
    /// The checksum is wrong.
    #[error("the datagram was damaged, or encrypted with another key")]
    Checksum,
}

const NONCE_LEN: usize = 16;
const PASSPHRASE_LABEL: &[u8] = b"rpg-mmo/transport/kcp/aes-256";
/// Fixed by kcp-go. The random first block does the work of an IV.
const IV: [u8; 16] = 0xa773_4f9c_12ac_1b01_a415_f2c1_fc78_e66b_u128.to_be_bytes();

impl DatagramKey {
    /// The bytes in front of the payload: a random nonce and a CRC-32.
    #[doc(hidden)]
    pub const OVERHEAD: usize = NONCE_LEN + 4;

    /// Reads a key setting: 64 hex digits, or else a passphrase. Surrounding whitespace is
    /// ignored.
    ///
    /// # Errors
    ///
    /// If the text is blank, so that a setting that went missing does not turn the key off.
    pub fn parse(text: &str) -> Result<Self, SecretError> {
        let text = text.trim();
        if text.is_empty() {
            return Err(SecretError::Empty);
        }
        let mut key = Key::default();
        if hex::decode_to_slice(text, key.as_mut()).is_err() {
            key = kdf::derive(text.as_bytes(), &[], &[PASSPHRASE_LABEL]);
        }
        Ok(Self::from_bytes(&key))
    }

    /// Uses `key` as the AES-256 key.
    pub fn from_bytes(key: &[u8; 32]) -> Self {
        Self(Arc::new(Aes256::new(key.into())))
    }

    /// Encrypts in place. The first [`OVERHEAD`](Self::OVERHEAD) bytes of `datagram` are room
    /// for the header, and the payload follows them.
    ///
    /// # Errors
    ///
    /// [`DatagramError::TooShort`] if there is no payload.
    #[doc(hidden)]
    pub fn encrypt(&self, datagram: &mut [u8], entropy: &mut Entropy) -> Result<(), DatagramError> {
        let mut nonce = [0; NONCE_LEN];
        entropy.fill(&mut nonce);
        self.encrypt_with_nonce(datagram, nonce)
    }

    /// As [`encrypt`](Self::encrypt), with a nonce that the caller never repeats.
    ///
    /// # Errors
    ///
    /// [`DatagramError::TooShort`] if there is no payload.
    #[doc(hidden)]
    pub fn encrypt_with_nonce(
        &self,
        datagram: &mut [u8],
        nonce: [u8; NONCE_LEN],
    ) -> Result<(), DatagramError> {
        if datagram.len() <= Self::OVERHEAD {
            return Err(DatagramError::TooShort);
        }
        let (header, payload) = datagram.split_at_mut(Self::OVERHEAD);
        header[..NONCE_LEN].copy_from_slice(&nonce);
        header[NONCE_LEN..].copy_from_slice(&self.0.checksum(payload));
        self.encrypt_blocks(&IV, datagram);
        Ok(())
    }

    /// Decrypts in place and returns the payload.
    ///
    /// # Errors
    ///
    /// If the datagram has no payload, or fails its checksum.
    #[doc(hidden)]
    pub fn decrypt<'a>(&self, datagram: &'a mut [u8]) -> Result<&'a mut [u8], DatagramError> {
        if datagram.len() <= Self::OVERHEAD {
            return Err(DatagramError::TooShort);
        }
        self.0.decrypt(&IV, datagram);
        let (header, payload) = datagram.split_at_mut(Self::OVERHEAD);
        if header[NONCE_LEN..] != self.0.checksum(payload) {
            return Err(DatagramError::Checksum);
        }
        Ok(payload)
    }

    pub(crate) fn encrypt_blocks(&self, iv: &[u8; 16], data: &mut [u8]) {
        self.0.encrypt(iv, data);
    }
}

impl Primitives for Aes256 {
    fn encrypt(&self, iv: &[u8; 16], data: &mut [u8]) {
        cfb_mode::Encryptor::inner_iv_init(self, iv.into()).encrypt(data);
    }

    fn decrypt(&self, iv: &[u8; 16], data: &mut [u8]) {
        cfb_mode::Decryptor::inner_iv_init(self, iv.into()).decrypt(data);
    }

    fn checksum(&self, payload: &[u8]) -> [u8; 4] {
        crc32fast::hash(payload).to_le_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encrypted(key: &str, payload: &[u8]) -> Vec<u8> {
        let mut datagram = [&[0; DatagramKey::OVERHEAD], payload].concat();
        let key = DatagramKey::parse(key).unwrap();
        key.encrypt(&mut datagram, &mut Entropy::from_seed(1))
            .unwrap();
        datagram
    }

    #[test]
    fn every_length_round_trips() {
        let key = DatagramKey::parse("key").unwrap();
        for len in 1..=200 {
            let payload: Vec<u8> = (0..len).collect();
            assert_eq!(
                key.decrypt(&mut encrypted("key", &payload)).unwrap(),
                payload
            );
        }
    }

    #[test]
    fn spacing_and_hex_case_do_not_change_the_key() {
        assert_eq!(encrypted(" word\r\n", b"x"), encrypted("word", b"x"));
        assert_eq!(
            encrypted(&"aB".repeat(32), b"x"),
            encrypted(&"Ab".repeat(32), b"x")
        );
        assert_ne!(encrypted("word", b"x"), encrypted("Word", b"x"));
    }

    #[test]
    fn a_blank_key_is_an_error() {
        assert_eq!(DatagramKey::parse(" \t").unwrap_err(), SecretError::Empty);
    }

    #[test]
    fn another_key_fails_the_checksum() {
        let other = DatagramKey::parse("other").unwrap();
        assert_eq!(
            other.decrypt(&mut encrypted("key", b"x")),
            Err(DatagramError::Checksum)
        );
    }

    #[test]
    fn a_bare_header_is_too_short() {
        let key = DatagramKey::parse("key").unwrap();
        let mut header = [0; DatagramKey::OVERHEAD];
        assert_eq!(key.decrypt(&mut header), Err(DatagramError::TooShort));
        assert_eq!(
            key.encrypt_with_nonce(&mut header, [0; 16]),
            Err(DatagramError::TooShort)
        );
    }
}
