//! Flags that several commands share.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use tickwire::rpg::Map;
use tickwire::seal::{DatagramKey, Secrets};
use tickwire::transport::{Endpoint, TlsClient};

/// What a client and a server have to agree on.
#[derive(Args, Clone, Debug, Default)]
pub(crate) struct Security {
    #[command(flatten)]
    login: Login,
    #[command(flatten)]
    pub(crate) game: GameId,
    #[command(flatten)]
    pub(crate) encryption: Encryption,
    #[arg(long, hide = true, env = "CUVARA_TRANSPORT_KEY", hide_env_values = true, value_parser = transport_key)]
    cuvara_client_key: Option<DatagramKey>,
}

/// What a client and a gateway have to agree on.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Security")]
pub(crate) struct Login {
    /// Signs login tokens; in a comma-separated list, the first signs and any verifies
    /// [default: a development secret, which servers take on loopback only]
    #[arg(
        long,
        env = "JWT_SECRET",
        hide_env_values = true,
        value_parser = secrets,
        value_name = "SECRET"
    )]
    jwt_secret: Option<Secrets>,
    /// The `aud` that login tokens must have [default: they may have none]
    #[arg(long, env = "JWT_AUDIENCE", value_parser = name, value_name = "NAME")]
    jwt_audience: Option<String>,
}

/// What everything that signs or verifies a token has to agree on.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Security")]
pub(crate) struct GameId {
    /// The `gid` that tokens must have [default: none, or protocol 3's `cuvara`]
    #[arg(long, env = "TICKWIRE_GAME_ID", value_parser = name, value_name = "ID")]
    game_id: Option<String>,
}

/// What a client and a game server have to agree on.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Security")]
pub(crate) struct Encryption {
    /// Encrypts every datagram: 64 hex digits, or a passphrase. Clients also read
    /// CUVARA_TRANSPORT_KEY
    #[arg(
        long,
        env = "TRANSPORT_KEY",
        hide_env_values = true,
        value_parser = transport_key,
        value_name = "KEY"
    )]
    transport_key: Option<DatagramKey>,
    /// Whether sessions are encrypted. The lane needs it
    #[arg(long, env = "GAMESERVER_SEALED", default_value = "require", value_parser = sealing, value_name = "require|off")]
    sealed: Sealing,
}

/// How a client trusts the gateway.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Security")]
pub(crate) struct GatewayTls {
    /// Speak TLS to the gateway, and trust the system's roots
    #[arg(long)]
    tls: bool,
    /// Speak TLS to the gateway, and trust only the certificates in this PEM file; may be repeated
    #[arg(long, value_name = "FILE")]
    tls_pin: Vec<PathBuf>,
    /// Send a login token beyond loopback without TLS, as a Cuvara deployment needs
    #[arg(long)]
    pub(crate) allow_plaintext: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum Sealing {
    #[default]
    Require,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Switch {
    On,
    Off,
}

impl Security {
    pub(crate) fn login_secrets(&self) -> Secrets {
        self.game.apply(self.login.secrets())
    }

    pub(crate) fn client_key(&self) -> Option<DatagramKey> {
        self.encryption
            .key()
            .or_else(|| self.cuvara_client_key.clone())
    }

    pub(crate) fn sealed(&self) -> bool {
        self.encryption.sealed()
    }
}

impl Login {
    pub(crate) fn secrets(&self) -> Secrets {
        let secrets = self
            .jwt_secret
            .clone()
            .unwrap_or_else(Secrets::development_login);
        self.jwt_audience
            .iter()
            .fold(secrets, Secrets::for_audience)
    }
}

impl GameId {
    pub(crate) fn apply(&self, secrets: Secrets) -> Secrets {
        self.game_id.iter().fold(secrets, Secrets::for_game)
    }
}

impl Encryption {
    pub(crate) fn key(&self) -> Option<DatagramKey> {
        self.transport_key.clone()
    }

    pub(crate) fn sealed(&self) -> bool {
        self.sealed == Sealing::Require
    }
}

impl GatewayTls {
    pub(crate) fn client(&self, gateway: &Endpoint) -> anyhow::Result<Option<TlsClient>> {
        anyhow::ensure!(
            self.tls || !self.tls_pin.is_empty() || self.allow_plaintext || gateway.is_loopback(),
            "refusing to send a login token to {gateway} in the clear: pass --tls or --tls-pin, or \
             --allow-plaintext for a gateway that has no TLS"
        );
        if self.tls_pin.is_empty() {
            return Ok(self.tls.then(TlsClient::platform_roots).transpose()?);
        }
        let pins = self.tls_pin.iter().map(|path| read(path));
        let pins = pins.collect::<anyhow::Result<Vec<_>>>()?;
        Ok(Some(TlsClient::pinned(pins).context("--tls-pin")?))
    }
}

/// Ends each item of a settings file's list, so that its commas stay part of it. No argument or
/// variable can hold this character.
pub(crate) const END_OF_ITEM: char = '\0';

/// An empty secret is more likely a variable that failed to expand than a wish to go without.
const EMPTY_SECRET: &str = "it is empty, which a secret or a key may not be; give it a value, or remove the flag, variable or setting";

pub(crate) fn secrets(text: &str) -> Result<Secrets, &'static str> {
    let parsed = match text.contains(END_OF_ITEM) {
        true => Secrets::from_list(
            text.split(END_OF_ITEM)
                .filter(|item| !item.trim().is_empty()),
        ),
        false => Secrets::parse(text),
    };
    parsed.map_err(|_| EMPTY_SECRET)
}

fn transport_key(text: &str) -> Result<DatagramKey, &'static str> {
    DatagramKey::parse(text).map_err(|_| EMPTY_SECRET)
}

pub(crate) fn token(text: &str) -> Result<String, &'static str> {
    name(text).map_err(|_| EMPTY_SECRET)
}

pub(crate) fn name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    (!name.is_empty())
        .then(|| name.to_owned())
        .ok_or("expected a name")
}

/// With a stray carriage return from an environment file, it would name a new and empty file.
pub(crate) fn path(text: &str) -> Result<PathBuf, &'static str> {
    name(text).map(PathBuf::from).map_err(|_| "expected a path")
}

/// Environment files leave spaces and carriage returns around values.
fn sealing(text: &str) -> Result<Sealing, String> {
    <Sealing as ValueEnum>::from_str(text.trim(), true)
        .map_err(|_| "expected `require` or `off`".to_owned())
}

pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    number_within(text, 1e9, "a number of seconds, 0 or more").map(Duration::from_secs_f64)
}

pub(crate) fn milliseconds(text: &str) -> Result<Duration, String> {
    let millis = number_within(text, 10_000.0, "a number of milliseconds from 0 to 10000")?;
    Ok(Duration::from_secs_f64(millis / 1e3))
}

pub(crate) fn fraction(text: &str) -> Result<f64, String> {
    number_within(text, 1.0, "a fraction from 0 to 1, such as 0.05 for 5%")
}

pub(crate) fn distance(text: &str) -> Result<f32, String> {
    number_within(text, 1e6, "a distance, 0 or more").map(|units| units as f32)
}

pub(crate) fn positive<T: FromStr>(text: &str) -> Result<T, String> {
    text.trim()
        .parse()
        .map_err(|_| "expected a whole number above 0".to_owned())
}

fn number_within(text: &str, most: f64, expected: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok();
    let number = number.filter(|number| (0.0..=most).contains(number));
    number
        .map(f64::abs)
        .ok_or_else(|| format!("expected {expected}"))
}

/// An address to listen on. `:9000` means every interface, as it does for Cuvara's servers.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    let text = match text.strip_prefix(':') {
        Some(port) if !port.contains(':') => format!("0.0.0.0:{port}"),
        _ => text.to_owned(),
    };
    let found = text.to_socket_addrs();
    let found = found.map_err(|error| format!("expected host:port ({error})"))?;
    // Cuvara clients dial IPv4 only.
    let first = found.min_by_key(SocketAddr::is_ipv6);
    first.ok_or_else(|| "the host has no address".to_owned())
}

pub(crate) fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// With no folder, no file is asked for: the id only names a flat, empty world.
pub(crate) fn load_map(folder: Option<&Path>, map_id: &str) -> anyhow::Result<Map> {
    Ok(folder.map_or_else(|| Ok(Map::default()), |folder| Map::find(folder, map_id))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_are_not_finite_or_in_range_are_refused() {
        for text in ["NaN", "inf", "-0.1", "5", "5%", ""] {
            assert!(fraction(text).is_err(), "{text}");
        }
        assert_eq!(fraction(" 0.05"), Ok(0.05));
        assert!(seconds("1e300").is_err());
        assert_eq!(seconds("-0"), Ok(Duration::ZERO));
    }

    #[test]
    fn sealing_reads_as_an_environment_file_leaves_it() {
        assert_eq!(sealing(" OFF\r"), Ok(Sealing::Off));
        assert!(sealing("maybe").is_err());
    }

    #[test]
    fn a_client_needs_tls_or_leave_to_go_without_beyond_loopback() {
        let accepts = |gateway: &str, allow_plaintext| {
            let flags = GatewayTls {
                tls: false,
                tls_pin: Vec::new(),
                allow_plaintext,
            };
            flags.client(&gateway.parse().unwrap()).is_ok()
        };
        assert!(accepts("localhost:8000", false));
        assert!(!accepts("gateway.example:8000", false));
        assert!(accepts("gateway.example:8000", true));
    }

    #[test]
    fn a_bare_port_listens_everywhere() {
        assert_eq!(listen_address(":9000"), Ok(([0, 0, 0, 0], 9000).into()));
        assert!(listen_address("9000").is_err());
    }
}
