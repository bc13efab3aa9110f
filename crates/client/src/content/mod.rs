//! Downloading a game's content document, cached under its hash.
//!
//! Every fetch is a conditional request: the server says whether the cached version is current.

#[cfg(wasm)]
mod browser;
#[cfg(not(wasm))]
mod cache;
#[cfg(native_tls)]
mod https;
#[cfg(not(wasm))]
mod native;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use crate::Client;

/// Fetches `/content` from a game server's HTTP port, and keeps a copy on disk so that an
/// unchanged document is not downloaded again.
///
/// ```no_run
/// use tickwire_client::{ContentClient, ContentConfig};
///
/// let mut config = ContentConfig::default();
/// config.cache_dir = Some("cache".into());
/// let client = ContentClient::new("http://127.0.0.1:9101", config);
/// let content = client.fetch(|json| String::from_utf8(json.to_vec()))?;
/// println!("{} bytes of version {}", content.value.len(), content.hash);
/// # Ok::<(), tickwire_client::ContentError>(())
/// ```
#[derive(Debug, Clone)]
pub struct ContentClient {
    url: String,
    config: ContentConfig,
}

/// Settings for a [`ContentClient`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ContentConfig {
    /// Where `content.json` and `content.hash` are kept. A browser uses its own cache instead.
    /// Default: nowhere.
    pub cache_dir: Option<PathBuf>,
    /// The limit on a whole fetch. Default: 30 s.
    pub timeout: Duration,
    /// The largest document accepted, in bytes. Default: 64 MiB.
    pub max_len: u64,
    /// Whom to trust over `https`, such as a private authority. [`Client::content`] fills in what
    /// the gateway hop was given. Default: the system's roots.
    #[cfg(native_tls)]
    pub tls: Option<tickwire_transport::TlsClient>,
}

/// A current content document.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Content<T> {
    /// What the game's parser made of it.
    pub value: T,
    /// The server's name for this version. It is opaque, and not checked against the bytes.
    pub hash: String,
    /// The server confirmed the copy on disk, so nothing was downloaded. A browser does not say.
    pub from_cache: bool,
}

/// Why there is no content. A cached copy is never used without the server's word.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContentError {
    /// The request or the download failed.
    #[error("cannot fetch {url}: {cause}")]
    Request {
        /// What was asked for.
        url: String,
        /// What went wrong.
        cause: String,
    },
    /// The server has not loaded its content yet. Try again shortly.
    #[error("the server has not loaded its content yet")]
    NotLoaded,
    /// The server answered with this unexpected HTTP status.
    #[error("the content server answered with status {0}")]
    Status(u16),
    /// The answer has neither an `X-Content-Hash` nor an `ETag`.
    #[error("the content came without a hash")]
    NoHash,
    /// The document is over [`ContentConfig::max_len`], which this holds.
    #[error("the content is over the limit of {0} bytes")]
    TooLarge(u64),
    /// The game's parser refused the document.
    #[error("the content is invalid: {0}")]
    Invalid(String),
}

impl Default for ContentConfig {
    fn default() -> Self {
        Self {
            cache_dir: None,
            timeout: Duration::from_secs(30),
            max_len: 64 << 20,
            #[cfg(native_tls)]
            tls: None,
        }
    }
}

impl<G: tickwire_game::Game> Client<G> {
    /// A [`ContentClient`] that trusts what this client's gateway hop does, unless `config` says
    /// otherwise.
    pub fn content(&self, base_url: &str, config: ContentConfig) -> ContentClient {
        #[cfg(native_tls)]
        let config = ContentConfig {
            tls: config.tls.or_else(|| self.tls.clone()),
            ..config
        };
        ContentClient::new(base_url, config)
    }
}

impl ContentClient {
    /// A client for the server at `base_url`, which it dials directly, without proxies or
    /// redirects. `https` needs the `tls` feature.
    pub fn new(base_url: &str, config: ContentConfig) -> Self {
        let url = format!("{}/content", base_url.trim().trim_end_matches('/'));
        Self { url, config }
    }

    fn failure(&self, cause: impl Display) -> ContentError {
        ContentError::Request {
            url: self.url.clone(),
            cause: cause.to_string(),
        }
    }
}

fn check_status(status: u16) -> Result<(), ContentError> {
    match status {
        200 => Ok(()),
        503 => Err(ContentError::NotLoaded),
        _ => Err(ContentError::Status(status)),
    }
}

fn hash_of(header: impl Fn(&str) -> Option<String>) -> Result<String, ContentError> {
    let hash = ["x-content-hash", "etag"].into_iter().find_map(|name| {
        // A compressing proxy marks the tag as weak.
        let value = header(name)?;
        let hash = value.trim_start_matches("W/").trim_matches('"');
        (!hash.is_empty()).then(|| hash.to_owned())
    });
    hash.ok_or(ContentError::NoHash)
}
