//! Fetching content on a thread, with a copy on disk.

use std::fmt::Display;

use ureq::http::StatusCode;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::TcpConnector;

use super::cache::Cache;
use super::{Content, ContentClient, ContentError, check_status, hash_of};

impl ContentClient {
    /// Gets the current document and gives it to `parse`. This blocks, so call it from a loading
    /// thread. In a browser it is async instead.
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
        let failure = |error| match error {
            ureq::Error::BodyExceedsLimit(_) => ContentError::TooLarge(self.config.max_len),
            other => self.failure(other),
        };
        let cache = self.config.cache_dir.clone().map(Cache);
        let cached = cache.as_ref().and_then(Cache::load);
        let cached = cached.and_then(|(hash, body)| {
            Some(Content {
                value: parse(&body).ok()?,
                hash,
                from_cache: true,
            })
        });
        let mut response = (self.agent().get(&self.url))
            .query_pairs(cached.iter().map(|content| ("hash", &content.hash)))
            .call()
            .map_err(failure)?;
        match (response.status(), cached) {
            (StatusCode::NOT_MODIFIED, Some(content)) => return Ok(content),
            (status, _) => check_status(status.as_u16())?,
        }

        let hash = hash_of(|name| Some(response.headers().get(name)?.to_str().ok()?.to_owned()))?;
        let reader = response.body_mut().with_config().limit(self.config.max_len);
        let body = reader.read_to_vec().map_err(failure)?;
        let value = parse(&body).map_err(|error| ContentError::Invalid(error.to_string()))?;
        if let Some(Err(error)) = cache.map(|cache| cache.store(&hash, &body)) {
            tracing::warn!(%error, "cannot cache the content; it will be downloaded again");
        }
        Ok(Content {
            value,
            hash,
            from_cache: false,
        })
    }

    fn agent(&self) -> ureq::Agent {
        let agent = ureq::Agent::config_builder()
            .timeout_global(Some(self.config.timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None);
        let connector = TcpConnector::default();
        #[cfg(native_tls)]
        let connector = ureq::unversioned::transport::Connector::<()>::chain(
            connector,
            super::https::Https(self.config.tls.clone()),
        );
        ureq::Agent::with_parts(agent.build(), connector, DefaultResolver::default())
    }
}
