//! Why a call was refused.

use tickwire_transport::ConfigError;

/// Why a simulation could not be set up or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SimError {
    /// A setting of the simulation or of a link is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The server's settings were refused.
    #[error(transparent)]
    Server(#[from] tickwire_server::SetupError),
    /// A client's settings were refused.
    #[error(transparent)]
    Client(#[from] tickwire_client::SetupError),
}
