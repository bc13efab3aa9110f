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

/// A shutdown ended with saves that failed, or had not finished in time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the server shut down without saving {} of its players", .user_ids.len())]
#[non_exhaustive]
pub struct Unsaved {
    /// Their accounts, in order.
    pub user_ids: Vec<String>,
}
