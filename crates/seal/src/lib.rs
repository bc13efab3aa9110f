#![doc = include_str!("../README.md")]

mod cipher;
mod claims;
mod datagram;
mod entropy;
mod frame;
mod handshake;
mod identity;
mod jwt;
mod kdf;
mod lane;
mod replay;
mod self_check;
mod token;
mod transcript;

pub use claims::Claims;
pub use datagram::DatagramKey;
pub use entropy::Entropy;
pub use frame::{FrameOpener, FrameSealer, OpenError};
pub use handshake::{
    ClientHandshake, HandshakeError, ServerHandshake, ServerHello, ServerReply, SessionKeys, Trust,
};
pub use identity::{IdentityCheck, ServerIdentity};
pub use jwt::TokenError;
pub use lane::LaneSecret;
// The transport's packet protection. A program only passes the first two along.
#[doc(hidden)]
pub use lane::{PacketOpener, PacketSealer};
#[doc(hidden)]
pub use replay::ReplayWindow;
pub use token::{SecretError, Secrets};

/// What the other tickwire crates and the conformance checks need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::datagram::DatagramError;
    pub use crate::frame::SequenceExhausted;
    pub use crate::self_check::{KnownAnswer, self_check};
    pub use crate::transcript::Transcript;
}

/// Each of these is wiped only if a feature of its crate is on.
#[test]
fn whatever_holds_a_key_is_wiped_on_drop() {
    fn wiped<T: zeroize::ZeroizeOnDrop>() {}
    wiped::<kdf::Key>();
    wiped::<aes::Aes256>();
    wiped::<chacha20::ChaCha20Rng>();
    wiped::<chacha20poly1305::ChaCha20Poly1305>();
    wiped::<ed25519_dalek::SigningKey>();
    wiped::<sha2::Sha256>();
    wiped::<x25519_dalek::SharedSecret>();
    wiped::<x25519_dalek::StaticSecret>();
}
