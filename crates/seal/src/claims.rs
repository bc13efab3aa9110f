//! What login and join tokens say.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::Value;
use web_time::SystemTime;

use crate::jwt::{Object, TokenError, decode};

/// What a login token or a join token says. An empty text claim reads as absent.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claims {
    /// `sub`: the user.
    pub user_id: String,
    /// `sid`: the one game server that may accept a join token.
    pub server_id: Option<String>,
    /// `jti`: the id by which a join token is spent.
    pub token_id: Option<String>,
    /// `cid`: the character, if not the default one.
    pub character_id: Option<String>,
    /// `gid`: the game, if not protocol 3's default one.
    pub game_id: Option<String>,
    /// `map`: the map that a join token is for, if not [the default](Self::DEFAULT_MAP).
    pub map_id: Option<String>,
    /// `pty`: the party, or the join code, whose world a join token is for.
    pub party_id: Option<String>,
    /// `aud`: the services that may accept the token, if it names any.
    pub audience: Vec<String>,
    /// `iat`, in Unix seconds.
    pub issued_at: Option<u64>,
    /// `exp`, in Unix seconds.
    pub expires_at: u64,
    /// `cpk`: the X25519 public key that a join token is bound to.
    pub client_key: Option<[u8; 32]>,
}

impl Claims {
    /// How long a login token lasts by default.
    pub const LOGIN_LIFETIME: Duration = Duration::from_secs(3600);
    /// How long a join token lasts by default.
    pub const JOIN_LIFETIME: Duration = Duration::from_secs(30);
    /// The map that a token need not name.
    pub const DEFAULT_MAP: &str = "map_01";

    /// The claims of a login token issued at `now`.
    pub fn login(user_id: impl Into<String>, now: SystemTime) -> Self {
        Self {
            user_id: user_id.into(),
            server_id: None,
            token_id: None,
            character_id: None,
            game_id: None,
            map_id: None,
            party_id: None,
            audience: Vec::new(),
            issued_at: Some(unix_seconds(now)),
            expires_at: 0,
            client_key: None,
        }
        .with_lifetime(Self::LOGIN_LIFETIME)
    }

    /// The claims of a join token issued at `now`. Take `token_id` from
    /// [`Entropy::uuid`](crate::Entropy::uuid).
    pub fn join(
        user_id: impl Into<String>,
        server_id: impl Into<String>,
        token_id: impl Into<String>,
        now: SystemTime,
    ) -> Self {
        Self {
            server_id: Some(server_id.into()),
            token_id: Some(token_id.into()),
            ..Self::login(user_id, now)
        }
        .with_lifetime(Self::JOIN_LIFETIME)
    }

    /// Makes the token expire `lifetime` after it was issued.
    #[must_use]
    pub fn with_lifetime(mut self, lifetime: Duration) -> Self {
        self.expires_at = self
            .issued_at
            .unwrap_or(0)
            .saturating_add(lifetime.as_secs());
        self
    }

    /// Says which of a server's worlds a join token is for. The server takes it that the user is in
    /// the party, so check that first.
    #[must_use]
    pub fn with_world(mut self, map_id: &str, party_id: Option<&str>) -> Self {
        self.map_id = (map_id != Self::DEFAULT_MAP).then(|| map_id.to_owned());
        self.party_id = party_id.map(str::to_owned);
        self
    }

    /// Reads a token's claims **without checking** its signature or times.
    ///
    /// # Errors
    ///
    /// If the token or one of its claims is malformed.
    pub fn read_unverified(token: &str) -> Result<Self, TokenError> {
        Self::from_object(&Object::payload_of(token)?)
    }

    /// Reads only `jti`, which a client needs for the handshake, **without checking** the token.
    ///
    /// # Errors
    ///
    /// If the token is malformed, or has no `jti`.
    #[doc(hidden)]
    pub fn read_token_id(token: &str) -> Result<String, TokenError> {
        Object::payload_of(token)?
            .name("jti")?
            .ok_or(TokenError::Claim("jti"))
    }

    pub(crate) fn from_object(object: &Object) -> Result<Self, TokenError> {
        let expires_at = object
            .optional("exp", Value::as_u64)?
            .filter(|&exp| exp > 0);
        let client_key = object.text("cpk")?.map(|text| {
            decode(text)
                .ok()
                .and_then(|key| key.try_into().ok())
                .ok_or(TokenError::Claim("cpk"))
        });
        Ok(Self {
            user_id: object.name("sub")?.ok_or(TokenError::Claim("sub"))?,
            server_id: object.name("sid")?,
            token_id: object.name("jti")?,
            character_id: object.name("cid")?,
            game_id: object.name("gid")?,
            map_id: object.name("map")?,
            party_id: object.name("pty")?,
            audience: object.names("aud")?,
            issued_at: object.seconds("iat")?,
            expires_at: expires_at.ok_or(TokenError::Claim("exp"))?,
            client_key: client_key.transpose()?,
        })
    }

    pub(crate) fn to_json(&self) -> String {
        let claims: [(&str, Value); 11] = [
            ("sub", self.user_id.as_str().into()),
            ("sid", self.server_id.as_deref().into()),
            ("jti", self.token_id.as_deref().into()),
            ("cid", self.character_id.as_deref().into()),
            ("gid", self.game_id.as_deref().into()),
            ("map", self.map_id.as_deref().into()),
            ("pty", self.party_id.as_deref().into()),
            (
                "aud",
                Some(&self.audience[..])
                    .filter(|names| !names.is_empty())
                    .into(),
            ),
            ("iat", self.issued_at.into()),
            ("exp", self.expires_at.into()),
            ("cpk", self.client_key.map(|key| BASE64.encode(key)).into()),
        ];
        let members: Vec<_> = claims
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| format!("\"{key}\":{value}"))
            .collect();
        format!("{{{}}}", members.join(","))
    }
}

pub(crate) fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .map_or(0, |since| since.as_secs())
}
