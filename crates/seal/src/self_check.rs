//! Published known answers for each primitive, through the calls that sessions use.

use hmac::Mac;

use crate::cipher::Cipher;
use crate::handshake::Ephemeral;
use crate::{DatagramKey, ServerIdentity, identity, kdf};

/// The outcome of one check in [`self_check`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct KnownAnswer {
    /// The primitive.
    pub name: &'static str,
    /// Where the answer is published.
    pub source: &'static str,
    /// Whether this build gives that answer.
    pub passed: bool,
}

/// Checks every primitive against a published answer, to catch a miscompiled build or a CPU
/// that misreports its features.
pub fn self_check() -> Vec<KnownAnswer> {
    let checks = [
        ("X25519", "RFC 7748, 6.1", x25519()),
        ("HKDF-SHA256", "RFC 5869, A.1", hkdf()),
        ("HMAC-SHA256", "RFC 4231, 4.3", hmac()),
        ("ChaCha20-Poly1305", "RFC 8439, 2.8.2", aead()),
        ("Ed25519", "RFC 8032, 7.1", ed25519()),
        ("AES-256-CFB", "NIST SP 800-38A, F.3.17", aes_cfb()),
        (
            "CRC-32",
            "its check value",
            Some(crc32fast::hash(b"123456789") == 0xcbf4_3926),
        ),
    ];
    checks
        .map(|(name, source, passed)| KnownAnswer {
            name,
            source,
            passed: passed == Some(true),
        })
        .into()
}

fn bytes<const N: usize>(text: &str) -> Option<[u8; N]> {
    hex::decode(text).ok()?.try_into().ok()
}

fn x25519() -> Option<bool> {
    let alice = Ephemeral::new(&bytes(
        "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a",
    )?);
    let bob = bytes::<32>("de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f")?;
    let shared = bytes("4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742")?;
    Some(*alice.agree(&bob).ok()?.1.as_bytes() == shared)
}

fn hkdf() -> Option<bool> {
    let (salt, info) = (
        bytes::<13>("000102030405060708090a0b0c")?,
        bytes::<10>("f0f1f2f3f4f5f6f7f8f9")?,
    );
    let key = bytes("3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf")?;
    Some(*kdf::derive(&[0x0b; 22], &salt, &[&info]) == key)
}

fn hmac() -> Option<bool> {
    let tag = bytes::<32>("5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843")?;
    Some(
        kdf::mac(b"Jefe", b"what do ya want for nothing?")
            .verify_slice(&tag)
            .is_ok(),
    )
}

fn aead() -> Option<bool> {
    let plaintext = b"Ladies and Gentlemen of the class of '99: If I could offer you only one \
        tip for the future, sunscreen would be it.";
    let cipher = Cipher::new(&std::array::from_fn(|index| 0x80 + index as u8));
    let (nonce, aad) = (
        bytes("070000004041424344454647")?,
        bytes::<12>("50515253c0c1c2c3c4c5c6c7")?,
    );
    let mut sealed = plaintext.to_vec();
    let tag = cipher.seal(nonce, &aad, &mut sealed);
    sealed.extend(tag);
    Some(
        tag == bytes("1ae10b594f09e26a7e902ecbd0600691")?
            && cipher.open(nonce, &aad, &mut sealed)? == plaintext,
    )
}

fn ed25519() -> Option<bool> {
    let seed = bytes("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")?;
    let public = bytes("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a")?;
    let signature = bytes(
        "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155\
         5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b",
    )?;
    Some(
        ServerIdentity::from_seed(&seed).sign(b"") == signature
            && identity::verify(&public, b"", &signature)
            && !identity::verify(&public, b"another message", &signature),
    )
}

fn aes_cfb() -> Option<bool> {
    let key = bytes("603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4")?;
    let mut blocks =
        bytes::<32>("6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51")?;
    DatagramKey::from_bytes(&key)
        .encrypt_blocks(&std::array::from_fn(|index| index as u8), &mut blocks);
    Some(blocks == bytes("dc7e84bfda79164b7ecd8486985d386039ffed143b28b1c832113c6331e5407b")?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_primitive_gives_its_published_answer() {
        for answer in super::self_check() {
            assert!(answer.passed, "{answer:?}");
        }
    }
}
