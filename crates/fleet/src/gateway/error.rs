use std::io;

use tickwire_seal::SecretError;
use tickwire_transport::ConfigError;

/// Why a gateway could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GatewayError {
    /// A setting is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// Other machines could reach the gateway, and a secret is too weak for that.
    #[error("`{setting}` is too weak: {cause}")]
    WeakSecret {
        /// `login_secrets` or `join_secrets`.
        setting: &'static str,
        /// What is wrong with it.
        cause: SecretError,
    },
    /// Other machines could reach the gateway, and one secret is in both lists.
    #[error("`login_secrets` and `join_secrets` must differ, or any game server could sign logins")]
    SharedSecret,
    /// Other machines could reach the gateway, and would send their login tokens in the clear.
    #[error(
        "refusing to listen beyond loopback without TLS, since login tokens would cross the network \
         in the clear. Give it a PEM certificate and key: `--tls-cert` and `--tls-key`, or \
         `GatewayBuilder::tls` with the `tls` feature. If a proxy ends TLS, or for Cuvara clients \
         that have none, set `--allow-plaintext` or `GatewayConfig::allow_plaintext`"
    )]
    Plaintext,
    /// The address cannot be bound, or the system gives no randomness, thread or runtime.
    #[error(transparent)]
    Io(#[from] io::Error),
}
