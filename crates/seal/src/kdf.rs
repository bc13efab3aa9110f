//! HKDF and HMAC over SHA-256, in the shapes that this crate needs.

use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use zeroize::Zeroizing;

/// A 256-bit secret that is wiped on drop.
pub(crate) type Key = Zeroizing<[u8; 32]>;

/// HKDF's extract and expand, with the parts of `info` joined.
pub(crate) fn derive(secret: &[u8], salt: &[u8], info: &[&[u8]]) -> Key {
    let mut key = Key::default();
    Hkdf::<Sha256>::new(Some(salt), secret)
        .expand_multi_info(info, key.as_mut())
        .expect("one hash length is within HKDF's output limit");
    key
}

/// An HMAC that has absorbed `message`, to be finalized or verified in constant time.
pub(crate) fn mac(key: &[u8], message: &[u8]) -> Hmac<Sha256> {
    Hmac::<Sha256>::new_from_slice(key)
        .expect("HMAC takes a key of any length")
        .chain_update(message)
}
