//! Which pages may connect.
//!
//! Any site can make its visitors' browsers connect to any address, their own machines included.
//! The `Origin` header, which a page cannot set, says whose page it is.

use std::sync::Mutex;
use std::time::Duration;

use url::{Host, Url};
use web_time::Instant;

use crate::rate::RateLimiter;
use crate::{ConfigError, Rate};

const WARNINGS: Rate = Rate::new(1, Duration::from_secs(10), 1);
const RULE: &str = "`*`, or a page's scheme and host with no path, such as `https://game.example`";

/// The origins of a [`WebConfig`](super::WebConfig), checked.
#[derive(Debug)]
pub struct Origins {
    allowed: Allowed,
    warnings: Mutex<RateLimiter>,
}

#[derive(Debug)]
enum Allowed {
    Loopback,
    Listed(Vec<Url>),
    Any,
}

impl Origins {
    /// Fails if an entry is not an origin.
    pub fn new(entries: &[String]) -> Result<Self, ConfigError> {
        let entries = entries
            .iter()
            .map(|it| it.trim())
            .filter(|it| !it.is_empty());
        let listed = entries.clone().filter(|entry| *entry != "*").map(|entry| {
            parse(entry).ok_or_else(|| {
                ConfigError::new("web.origins", format!("{RULE}, and not {entry:?}"))
            })
        });
        let allowed = match listed.collect::<Result<Vec<_>, _>>()? {
            listed if listed.len() < entries.count() => Allowed::Any,
            listed if listed.is_empty() => Allowed::Loopback,
            listed => Allowed::Listed(listed),
        };
        let warnings = Mutex::new(RateLimiter::new(WARNINGS));
        Ok(Self { allowed, warnings })
    }

    /// A peer that sends no origin is not a page, and could have sent any.
    pub(super) fn admit(&self, origin: Option<&str>) -> bool {
        let Some(origin) = origin else {
            return true;
        };
        let is_allowed = match &self.allowed {
            Allowed::Loopback => parse(origin).is_some_and(|url| is_loopback(&url)),
            Allowed::Listed(listed) => parse(origin).is_some_and(|url| listed.contains(&url)),
            Allowed::Any => true,
        };
        if !is_allowed && (self.warnings.lock()).is_ok_and(|mut it| it.take(Instant::now())) {
            let origin: String = origin.chars().take(100).collect();
            tracing::warn!(?origin, "refused a page whose origin is not listed");
        }
        is_allowed
    }
}

/// Two spellings of one origin give equal values. An app's web view has a scheme of its own.
fn parse(text: &str) -> Option<Url> {
    let mut url = Url::parse(text.trim()).ok()?;
    let is_bare = matches!(url.path(), "" | "/")
        && url.query().or(url.fragment()).is_none()
        && url.username().is_empty()
        && !matches!(url.scheme(), "ws" | "wss");
    url.set_path("/");
    (is_bare && url.host_str().is_some_and(|host| !host.contains('*'))).then_some(url)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origins(entries: &[&str]) -> Result<Origins, ConfigError> {
        Origins::new(&Vec::from_iter(entries.iter().map(|it| it.to_string())))
    }

    #[test]
    fn by_default_only_pages_of_this_machine_get_in() {
        let origins = origins(&[" "]).unwrap();
        for page in [
            "http://localhost:8080",
            "https://127.0.0.1",
            "http://[::1]:1",
        ] {
            assert!(origins.admit(Some(page)), "{page}");
        }
        for page in ["https://localhost.example", "null", "", "http://192.0.2.1"] {
            assert!(!origins.admit(Some(page)), "{page}");
        }
        assert!(origins.admit(None));
    }

    #[test]
    fn a_list_is_matched_however_it_is_spelled_and_lets_in_nothing_else() {
        let origins = origins(&[" HTTPS://Game.Example:443/ ", "tauri://localhost/"]).unwrap();
        assert!(origins.admit(Some("https://game.example")));
        assert!(origins.admit(Some("tauri://localhost")));
        for page in [
            "http://game.example",
            "https://game.example:8443",
            "https://game.example.net",
            "http://localhost",
        ] {
            assert!(!origins.admit(Some(page)), "{page}");
        }
    }

    #[test]
    fn an_entry_that_could_never_match_is_refused() {
        for entry in [
            "game.example",
            "localhost:8080",
            "https://game.example/play",
            "https://*.example",
            "wss://game.example",
        ] {
            assert!(origins(&["*", entry]).is_err(), "{entry}");
        }
        assert!(origins(&["*"]).unwrap().admit(Some("null")));
    }
}
