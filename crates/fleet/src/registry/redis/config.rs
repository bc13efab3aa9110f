use std::io;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_transport::ConfigError;

/// The settings of a [`RedisRegistry`](crate::RedisRegistry). Its `Debug` leaves the URL out.
#[derive(Clone)]
#[non_exhaustive]
#[derive_where(Debug)]
pub struct RedisConfig {
    /// `redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]`, `redis+unix:///PATH`, or with the `tls`
    /// feature, `rediss://`, which is checked as `tls` says.
    #[derive_where(skip)]
    pub url: String,
    /// The start of every key, so that fleets can share a Redis: letters, digits, `-`, `_` and
    /// `.`. Default: `tickwire`.
    pub namespace: String,
    /// A connection or a reply that takes longer is an outage. Default: 2 s.
    pub timeout: Duration,
    /// Lets the password cross the network without TLS. Default: only to loopback.
    pub allow_plaintext: bool,
    /// Whom a `rediss://` URL trusts, for a Redis with an authority of its own. Default: the
    /// system's roots.
    #[cfg(feature = "tls")]
    pub tls: Option<tickwire_transport::TlsClient>,
}

/// Why a [`RedisRegistry`](crate::RedisRegistry) could not start. No variant shows the password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RedisError {
    /// A setting is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The password would cross the network in the clear.
    #[error(
        "refusing to send Redis's password in the clear: use a rediss:// URL, or on a network that you trust, set `allow_plaintext` (`--allow-plaintext-redis`)"
    )]
    Plaintext,
    /// The URL cannot be read.
    #[error("expected a Redis URL such as redis://:PASSWORD@HOST:6379 ({0})")]
    Url(String),
    /// Redis did not answer, refused the password, or does not let scripts write.
    #[error("cannot use Redis at {address}: {cause}")]
    #[non_exhaustive]
    Unusable {
        /// Its host and port, or its socket's path.
        address: String,
        /// What went wrong.
        cause: String,
    },
    /// The thread cannot be made.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl RedisConfig {
    /// The default settings for the Redis at `url`.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            namespace: "tickwire".to_owned(),
            timeout: Duration::from_secs(2),
            allow_plaintext: false,
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        let plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let is_name = !self.namespace.is_empty() && self.namespace.chars().all(plain);
        ConfigError::require(
            is_name,
            "namespace",
            "made of letters, digits, `-`, `_` and `.`",
        )?;
        let is_brief = !self.timeout.is_zero() && self.timeout <= Duration::from_secs(60);
        ConfigError::require(is_brief, "timeout", "above zero and at most a minute")
    }
}
