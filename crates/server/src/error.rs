use std::io;

use tickwire_game::ConfigError;
use tickwire_seal::SecretError;
use tickwire_transport::Endpoint;

/// Why a game server could not be started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A setting is out of range, or contradicts another.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// Others could reach this address, and the default admission would let them all in.
    #[error(
        "refusing to serve on {0} with development settings: set `admission` to `Tokens` with a \
         join secret of your own, or to `Open` to let anyone in"
    )]
    Unprotected(Endpoint),
    /// Others could reach this address, and could guess the join secret.
    #[error("refusing to serve on {0} with this join secret: {1}")]
    WeakSecret(Endpoint, SecretError),
    /// The address could not be bound, or the system gave no randomness or thread.
    #[error(transparent)]
    Io(#[from] io::Error),
}
