use std::io;
use std::net::SocketAddr;

use tickwire_seal::EntropyError;
use tickwire_transport::ConfigError;

/// Why a game server could not be started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// Settings are out of range or contradict each other.
    #[error("{0}")]
    Setting(&'static str),
    /// A transport setting is out of range.
    #[error(transparent)]
    Transport(#[from] ConfigError),
    /// Others could reach the address, and the settings would let them all in.
    #[error(
        "refusing to listen on {0} with development settings: set a join secret of your own, or \
         `Admission::Open` to let anyone in"
    )]
    Unprotected(SocketAddr),
    /// The system gave no randomness.
    #[error(transparent)]
    Entropy(#[from] EntropyError),
    /// The address could not be bound, or the server's thread could not be started.
    #[error(transparent)]
    Io(#[from] io::Error),
}
