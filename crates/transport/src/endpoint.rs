//! Host and port pairs as gateways and people write them.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

/// A host name or IP address with a port, not yet resolved.
///
/// ```
/// use tickwire_transport::Endpoint;
///
/// // A server that advertises its listen address is on the gateway's host.
/// let advertised: Endpoint = "0.0.0.0:9200".parse()?;
/// assert_eq!(advertised.or_host("gw.example").to_string(), "gw.example:9200");
/// # Ok::<(), tickwire_transport::EndpointError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    host: String,
    port: u16,
}

/// Why text is not an [`Endpoint`]. The text is quoted and escaped, since it may come from a peer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EndpointError {
    /// There is no text.
    #[error("the address is empty")]
    Empty,
    /// There is no colon, or nothing after the last one.
    #[error("the address {0:?} has no port; write it as host:port")]
    MissingPort(String),
    /// The port is not a decimal number from 1 to 65535.
    #[error("the port of {0:?} is not a number from 1 to 65535")]
    InvalidPort(String),
    /// The host holds something other than visible ASCII, a stray bracket, or a slash as a URL does.
    #[error("the host of {0:?} is not a name or an IP address; write it as host:port")]
    InvalidHost(String),
}

impl Endpoint {
    /// The host, without the brackets of an IPv6 address.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Another port of the same host.
    #[doc(hidden)]
    #[must_use]
    pub fn with_port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// Whether the host is empty, `0.0.0.0` or `::`, which can be listened on but not dialled.
    #[doc(hidden)]
    pub fn is_listen_address(&self) -> bool {
        matches!(self.host.as_str(), "" | "0.0.0.0" | "::")
    }

    /// Whether the host is a loopback address or `localhost`. No other name is looked up.
    pub fn is_loopback(&self) -> bool {
        match self.literal() {
            Some(address) => address.ip().to_canonical().is_loopback(),
            None => self.host.eq_ignore_ascii_case("localhost"),
        }
    }

    /// Replaces a listen address with `host`, or with `127.0.0.1` if that is empty.
    #[must_use]
    pub fn or_host(mut self, host: &str) -> Self {
        if self.is_listen_address() {
            let host = if host.is_empty() { "127.0.0.1" } else { host };
            tracing::debug!(advertised = %self, host, "got a listen address; dialling another host");
            self.host = host.to_owned();
        }
        self
    }

    /// The socket address, if the host is an IP address and so needs no lookup.
    pub fn literal(&self) -> Option<SocketAddr> {
        let ip: IpAddr = self.host.parse().ok()?;
        Some((ip, self.port).into())
    }

    /// Looks the host up if need be, and gives its addresses in the order to try them: at least
    /// one. IPv4 comes first, since Cuvara servers listen on nothing else, and the two families
    /// then take turns. `localhost` is both loopback addresses, and is never looked up (RFC 6761).
    ///
    /// # Errors
    ///
    /// If the lookup fails or finds nothing. The message names the host.
    #[cfg(all(feature = "tokio", not(target_family = "wasm")))]
    pub async fn resolve(&self) -> std::io::Result<Vec<SocketAddr>> {
        use std::net::{Ipv4Addr, Ipv6Addr};
        if let Some(address) = self.literal() {
            return Ok(vec![address]);
        }
        if self.is_loopback() {
            let both: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
            return Ok(both.map(|ip| (ip, self.port).into()).into());
        }
        let found = tokio::net::lookup_host((self.host(), self.port)).await;
        found
            .map(crate::net::in_dialing_order)
            .and_then(|found| match found.is_empty() {
                true => Err(std::io::ErrorKind::NotFound.into()),
                false => Ok(found),
            })
            .map_err(|error| crate::net::explain(error, format_args!("resolve {:?}", self.host)))
    }
}

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        if text.is_empty() {
            return Err(EndpointError::Empty);
        }
        let (host, port) = text
            .rsplit_once(':')
            .filter(|(_, port)| !port.is_empty())
            .ok_or_else(|| EndpointError::MissingPort(text.to_owned()))?;
        let digits_only = port.bytes().all(|byte| byte.is_ascii_digit());
        let Some(port) = port.parse().ok().filter(|port| digits_only && *port != 0) else {
            return Err(EndpointError::InvalidPort(text.to_owned()));
        };
        let bracketed = host.strip_prefix('[').and_then(|h| h.strip_suffix(']'));
        let host = bracketed.unwrap_or(host);
        if host.contains(|c: char| !c.is_ascii_graphic() || matches!(c, '[' | ']' | '/')) {
            return Err(EndpointError::InvalidHost(text.to_owned()));
        }
        Ok(Self {
            host: host.to_owned(),
            port,
        })
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self {
            host: address.ip().to_string(),
            port: address.port(),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dialled(text: &str, gateway: &str) -> String {
        let endpoint: Endpoint = text.parse().unwrap();
        endpoint.or_host(gateway).to_string()
    }

    #[test]
    fn the_last_colon_starts_the_port() {
        assert_eq!(dialled("192.0.2.7:1", "gw"), "192.0.2.7:1");
        assert_eq!(dialled("[::1]:65535", "gw"), "[::1]:65535");
        assert_eq!(dialled("::1:7000", "gw"), "[::1]:7000");
    }

    #[test]
    fn a_listen_address_becomes_the_gateway_host() {
        for text in [":7000", "0.0.0.0:7000", "[::]:7000", "[]:7000"] {
            assert_eq!(dialled(text, "gw"), "gw:7000");
            assert_eq!(dialled(text, ""), "127.0.0.1:7000");
        }
    }

    #[test]
    fn only_loopback_addresses_and_localhost_are_loopback() {
        let is_loopback = |host| {
            format!("{host}:1")
                .parse::<Endpoint>()
                .unwrap()
                .is_loopback()
        };
        for host in ["127.0.0.9", "[::1]", "[::ffff:127.0.0.1]", "LocalHost"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["", "0.0.0.0", "localhost.example", "127.0.0.1.example"] {
            assert!(!is_loopback(host), "{host}");
        }
    }

    #[test]
    fn bad_text_is_refused_by_cause() {
        let error = |text: &str| text.parse::<Endpoint>().unwrap_err();
        assert_eq!(error(""), EndpointError::Empty);
        for text in ["eu1", "eu1:"] {
            assert_eq!(error(text), EndpointError::MissingPort(text.into()));
        }
        for text in ["eu1:0", "eu1:+5", "eu1:-5", "eu1: 5", "eu1:65536", "[::1]"] {
            assert_eq!(error(text), EndpointError::InvalidPort(text.into()));
        }
        assert!(matches!(error("ws://eu1:5"), EndpointError::InvalidHost(_)));
        assert!(!error("eu1\x1b[2J:5").to_string().contains('\x1b'));
    }
}
