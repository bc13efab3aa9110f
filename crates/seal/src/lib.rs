#![doc = include_str!("../README.md")]

mod cipher;
mod claims;
mod datagram;
mod entropy;
mod frame;
mod handshake;
mod identity;
mod kdf;
mod lane;
mod replay;
mod self_check;
mod token;
mod transcript;

pub use claims::Claims;
pub use datagram::{DatagramError, DatagramKey};
pub use entropy::{Entropy, EntropyError};
pub use frame::{FrameOpener, FrameSealer, OpenError, SequenceExhausted};
pub use handshake::{
    ClientHandshake, HandshakeError, ServerHandshake, ServerHello, ServerReply, SessionKeys, Trust,
};
pub use identity::{IdentityCheck, ServerIdentity};
pub use lane::{LaneSecret, PacketOpener, PacketSealer};
pub use replay::ReplayWindow;
pub use self_check::{KnownAnswer, self_check};
pub use token::{EmptySecret, Secrets, TokenError};
// For comparing with another implementation's test values. Not part of the stable API.
#[doc(hidden)]
pub use transcript::Transcript;
