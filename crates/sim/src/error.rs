//! Why a call was refused.

use tickwire_transport::{ConfigError, InvalidConditions};

/// Why a simulation could not be set up or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SimError {
    /// A setting of the simulation is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A link's conditions are out of range.
    #[error(transparent)]
    Conditions(#[from] InvalidConditions),
    /// The server's settings were refused.
    #[error(transparent)]
    Server(#[from] tickwire_server::SetupError),
    /// A client's settings were refused.
    #[error(transparent)]
    Client(#[from] tickwire_client::SetupError),
}
