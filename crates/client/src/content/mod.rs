//! Downloading a game's content document, cached under its hash.
//!
//! Every fetch is a conditional request: the server says whether the cached version is current.

mod cache;
#[cfg(feature = "tls")]
mod https;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use ureq::http::{HeaderMap, StatusCode};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::TcpConnector;

use self::cache::Cache;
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
    agent: ureq::Agent,
    url: String,
    cache: Option<Cache>,
    max_len: u64,
}

/// Settings for a [`ContentClient`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ContentConfig {
    /// Where `content.json` and `content.hash` are kept. Default: nowhere.
    pub cache_dir: Option<PathBuf>,
    /// The limit on a whole fetch. Default: 30 s.
    pub timeout: Duration,
    /// The largest document accepted, in bytes. Default: 64 MiB.
    pub max_len: u64,
    /// Whom to trust over `https`, such as a private authority. [`Client::content`] fills in what
    /// the gateway hop was given. Default: the system's roots.
    #[cfg(feature = "tls")]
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
    /// The server confirmed the copy on disk, so nothing was downloaded.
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
            #[cfg(feature = "tls")]
            tls: None,
        }
    }
}

impl<G: tickwire_game::Game> Client<G> {
    /// A [`ContentClient`] that trusts what this client's gateway hop does, unless `config` says
    /// otherwise.
    pub fn content(&self, base_url: &str, config: ContentConfig) -> ContentClient {
        #[cfg(feature = "tls")]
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
        let agent = ureq::Agent::config_builder()
            .timeout_global(Some(config.timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None);
        let connector = TcpConnector::default();
        #[cfg(feature = "tls")]
        let connector = ureq::unversioned::transport::Connector::<()>::chain(
            connector,
            https::Https(config.tls),
        );
        Self {
            agent: ureq::Agent::with_parts(agent.build(), connector, DefaultResolver::default()),
            url: format!("{}/content", base_url.trim().trim_end_matches('/')),
            cache: config.cache_dir.map(Cache),
            max_len: config.max_len,
        }
    }

    /// Gets the current document and gives it to `parse`. This blocks, so call it from a loading
    /// thread.
    ///
    /// Only a document that `parse` accepts is cached, and a cached one that it refuses is
    /// downloaded again. A cache that cannot be written is logged and otherwise ignored.
    ///
    /// # Errors
    ///
    /// See [`ContentError`]. Nothing is retried.
    pub fn fetch<T, E: Display>(
        &self,
        parse: impl Fn(&[u8]) -> Result<T, E>,
    ) -> Result<Content<T>, ContentError> {
        let cached = self
            .cache
            .as_ref()
            .and_then(Cache::load)
            .and_then(|(hash, body)| {
                Some(Content {
                    value: parse(&body).ok()?,
                    hash,
                    from_cache: true,
                })
            });
        let mut response = self
            .agent
            .get(&self.url)
            .query_pairs(cached.iter().map(|content| ("hash", &content.hash)))
            .call()
            .map_err(|error| self.failure(error))?;
        match (response.status(), cached) {
            (StatusCode::OK, _) => {}
            (StatusCode::NOT_MODIFIED, Some(content)) => return Ok(content),
            (StatusCode::SERVICE_UNAVAILABLE, _) => return Err(ContentError::NotLoaded),
            (status, _) => return Err(ContentError::Status(status.as_u16())),
        }

        let hash = hash_of(response.headers()).ok_or(ContentError::NoHash)?;
        let reader = response.body_mut().with_config().limit(self.max_len);
        let body = reader.read_to_vec().map_err(|error| self.failure(error))?;
        let value = parse(&body).map_err(|error| ContentError::Invalid(error.to_string()))?;
        if let Some(Err(error)) = self.cache.as_ref().map(|cache| cache.store(&hash, &body)) {
            tracing::warn!(%error, "cannot cache the content; it will be downloaded again");
        }
        Ok(Content {
            value,
            hash,
            from_cache: false,
        })
    }

    fn failure(&self, error: ureq::Error) -> ContentError {
        match error {
            ureq::Error::BodyExceedsLimit(_) => ContentError::TooLarge(self.max_len),
            other => ContentError::Request {
                url: self.url.clone(),
                cause: other.to_string(),
            },
        }
    }
}

fn hash_of(headers: &HeaderMap) -> Option<String> {
    ["x-content-hash", "etag"].into_iter().find_map(|name| {
        // A compressing proxy marks the tag as weak.
        let hash = headers
            .get(name)?
            .to_str()
            .ok()?
            .trim_start_matches("W/")
            .trim_matches('"');
        (!hash.is_empty()).then(|| hash.to_owned())
    })
}
