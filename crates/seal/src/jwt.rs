//! The compact form of a JSON Web Token (RFC 7519): three base64url parts, the first two JSON.
//!
//! Reading is strict, so that no two verifiers can take one token to say different things.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::Value;

/// Why a token was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    /// It is not three canonical base64url parts, the first two JSON objects with unique keys.
    #[error("the token is not a well-formed JWT")]
    Malformed,
    /// Its header is not that of a plain HS256 JWT.
    #[error("the token is not a plain HS256 JWT")]
    Algorithm,
    /// None of the secrets signed it.
    #[error("the token was signed with another secret")]
    Signature,
    /// The named claim is required and absent, or has the wrong form.
    #[error("the token's `{0}` claim is missing or invalid")]
    Claim(&'static str),
    /// Its `exp` has passed.
    #[error("the token has expired")]
    Expired,
    /// Its `iat` or `nbf` lies ahead.
    #[error("the token is not valid yet; compare the clocks")]
    NotYetValid,
    /// Its `gid` names another game.
    #[error("the token's `gid` is for another game")]
    Game,
    /// Its `aud` does not name the verifier.
    #[error("the token's `aud` is for another service")]
    Audience,
}

pub(crate) fn split(token: &str) -> Result<[&str; 3], TokenError> {
    let mut parts = token.split('.');
    match std::array::from_fn(|_| parts.next()) {
        [Some(header), Some(payload), Some(signature), None] => Ok([header, payload, signature]),
        _ => Err(TokenError::Malformed),
    }
}

pub(crate) fn decode(part: &str) -> Result<Vec<u8>, TokenError> {
    BASE64.decode(part).map_err(|_| TokenError::Malformed)
}

/// A JSON object whose keys are unique, so that no two parsers can read it differently.
pub(crate) struct Object(BTreeMap<String, Value>);

impl Object {
    pub(crate) fn parse(json: &[u8]) -> Result<Self, TokenError> {
        serde_json::from_slice(json).map_err(|_| TokenError::Malformed)
    }

    pub(crate) fn payload_of(token: &str) -> Result<Self, TokenError> {
        let [_, payload, _] = split(token)?;
        Self::parse(&decode(payload.trim_end_matches('='))?)
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(crate) fn text(&self, key: &'static str) -> Result<Option<&str>, TokenError> {
        self.optional(key, Value::as_str)
    }

    pub(crate) fn seconds(&self, key: &'static str) -> Result<Option<u64>, TokenError> {
        self.optional(key, |value| value.as_f64().map(|seconds| seconds as u64))
    }

    pub(crate) fn name(&self, key: &'static str) -> Result<Option<String>, TokenError> {
        Ok(self
            .text(key)?
            .filter(|text| !text.is_empty())
            .map(str::to_owned))
    }

    /// A claim that is one name or a list of them.
    pub(crate) fn names(&self, key: &'static str) -> Result<Vec<String>, TokenError> {
        match self.0.get(key) {
            Some(list @ Value::Array(_)) => {
                Vec::deserialize(list).map_err(|_| TokenError::Claim(key))
            }
            _ => Ok(Vec::from_iter(self.name(key)?)),
        }
    }

    pub(crate) fn optional<'a, T>(
        &'a self,
        key: &'static str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, TokenError> {
        let value = self.0.get(key).filter(|value| !value.is_null());
        value
            .map(|value| read(value).ok_or(TokenError::Claim(key)))
            .transpose()
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(BTreeMap::new()))
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with unique keys")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry()? {
            if self.0.insert(key, value).is_some() {
                return Err(A::Error::custom("duplicate key"));
            }
        }
        Ok(self)
    }
}
