use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hmac::Mac;
use zeroize::Zeroizing;

use crate::claims::{Object, unix_seconds};
use crate::{Claims, kdf};

/// The secrets that sign and verify HS256 tokens. The first signs and any of them verifies,
/// which lets a secret be rotated without refusing tokens already issued.
#[derive(Clone)]
pub struct Secrets(Vec<Zeroizing<String>>);

/// A secret setting holds no secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the token secret is empty")]
#[non_exhaustive]
pub struct EmptySecret;

/// Why a token was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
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
}

const HEADER: &str = r#"{"alg":"HS256","typ":"JWT"}"#;

impl Secrets {
    /// The login secret that everyone knows, for local development.
    pub const DEVELOPMENT_LOGIN: &str = "dev-secret-change-me";
    /// The join secret that everyone knows, for local development.
    pub const DEVELOPMENT_JOIN: &str = "dev-join-secret-change-me";
    /// How far the issuer's clock may be from the verifier's.
    pub const LEEWAY: Duration = Duration::from_secs(5);

    /// Reads a comma-separated list, ignoring whitespace around each secret and blank entries.
    ///
    /// # Errors
    ///
    /// If nothing is left.
    pub fn parse(list: &str) -> Result<Self, EmptySecret> {
        let secrets: Vec<_> = list
            .split(',')
            .map(str::trim)
            .filter(|secret| !secret.is_empty())
            .map(|secret| Zeroizing::new(secret.to_owned()))
            .collect();
        if secrets.is_empty() {
            return Err(EmptySecret);
        }
        Ok(Self(secrets))
    }

    /// A random secret, for an issuer and a verifier in one process.
    pub fn generate(entropy: &mut crate::Entropy) -> Self {
        Self(vec![Zeroizing::new(BASE64.encode(entropy.key()))])
    }

    /// Just [`DEVELOPMENT_LOGIN`](Self::DEVELOPMENT_LOGIN).
    pub fn development_login() -> Self {
        Self(vec![Zeroizing::new(Self::DEVELOPMENT_LOGIN.to_owned())])
    }

    /// Just [`DEVELOPMENT_JOIN`](Self::DEVELOPMENT_JOIN).
    pub fn development_join() -> Self {
        Self(vec![Zeroizing::new(Self::DEVELOPMENT_JOIN.to_owned())])
    }

    /// Whether the list holds a development secret, which lets anyone forge a token.
    pub fn is_development(&self) -> bool {
        let known = [Self::DEVELOPMENT_LOGIN, Self::DEVELOPMENT_JOIN];
        self.0.iter().any(|secret| known.contains(&secret.as_str()))
    }

    /// Signs `claims` with the first secret.
    pub fn sign(&self, claims: &Claims) -> String {
        self.sign_json(HEADER, &claims.to_json())
    }

    /// Checks a token's form, signature and times, and returns its claims.
    ///
    /// For a join token, the caller still has to check `server_id` and spend `token_id`.
    ///
    /// # Errors
    ///
    /// See [`TokenError`].
    pub fn verify(&self, token: &str, now: SystemTime) -> Result<Claims, TokenError> {
        let [header, payload, signature] = split(token)?;
        let signed = &token.as_bytes()[..header.len() + 1 + payload.len()];

        let header = Object::parse(&decode(header)?)?;
        if header.text("alg") != Ok(Some("HS256"))
            || header.text("typ") != Ok(Some("JWT"))
            || header.contains("crit")
        {
            return Err(TokenError::Algorithm);
        }
        let signature = decode(signature)?;
        if !self
            .iter()
            .any(|secret| kdf::mac(secret, signed).verify_slice(&signature).is_ok())
        {
            return Err(TokenError::Signature);
        }

        let payload = Object::parse(&decode(payload)?)?;
        let claims = Claims::from_object(&payload)?;
        let (now, leeway) = (unix_seconds(now), Self::LEEWAY.as_secs());
        if now.saturating_sub(leeway) > claims.expires_at {
            return Err(TokenError::Expired);
        }
        if claims.issued_at.max(payload.seconds("nbf")?) > Some(now.saturating_add(leeway)) {
            return Err(TokenError::NotYetValid);
        }
        Ok(claims)
    }

    fn sign_json(&self, header: &str, payload: &str) -> String {
        let signed = format!("{}.{}", BASE64.encode(header), BASE64.encode(payload));
        let signature = kdf::mac(self.signing(), signed.as_bytes()).finalize();
        format!("{signed}.{}", BASE64.encode(signature.into_bytes()))
    }

    pub(crate) fn signing(&self) -> &[u8] {
        self.0[0].as_bytes()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|secret| secret.as_bytes())
    }
}

impl FromStr for Secrets {
    type Err = EmptySecret;

    fn from_str(list: &str) -> Result<Self, EmptySecret> {
        Self::parse(list)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets")
            .field("count", &self.0.len())
            .finish_non_exhaustive()
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn secrets(list: &str) -> Secrets {
        Secrets::parse(list).unwrap()
    }

    fn verdict(header: &str, payload: &str) -> Result<Claims, TokenError> {
        secrets("s").verify(&secrets("s").sign_json(header, payload), at(1000))
    }

    #[test]
    fn every_claim_survives_signing() {
        let mut claims = Claims::join("us\"er", "server", "id", at(1000));
        claims.character_id = Some("hero".into());
        claims.client_key = Some([0xfb; 32]);
        let token = secrets("s").sign(&claims);
        assert_eq!(secrets("s").verify(&token, at(1000)).as_ref(), Ok(&claims));
        assert_eq!(Claims::read_unverified(&token), Ok(claims));
        assert_eq!(Claims::read_token_id(&token).unwrap(), "id");
    }

    #[test]
    fn the_first_secret_signs_and_any_verifies() {
        let token = secrets(" old ,older").sign(&Claims::login("u", at(0)));
        assert!(secrets("new,\told\n,").verify(&token, at(0)).is_ok());
        assert_eq!(
            secrets("older").verify(&token, at(0)),
            Err(TokenError::Signature)
        );
        assert_eq!(Secrets::parse(" , ").unwrap_err(), EmptySecret);
    }

    #[test]
    fn both_ends_of_a_lifetime_have_five_seconds_of_leeway() {
        let token = secrets("s").sign(&Claims::join("u", "s", "j", at(1000)));
        let verify = |now| secrets("s").verify(&token, at(now)).map(drop);
        assert_eq!(verify(994), Err(TokenError::NotYetValid));
        assert_eq!(verify(995), Ok(()));
        assert_eq!(verify(1035), Ok(()));
        assert_eq!(verify(1036), Err(TokenError::Expired));
    }

    #[test]
    fn only_plain_hs256_headers_pass() {
        let payload = r#"{"sub":"u","exp":2000}"#;
        assert!(verdict(r#"{"typ":"JWT","kid":"1","alg":"HS256"}"#, payload).is_ok());
        for header in [
            r#"{"alg":"none","typ":"JWT"}"#,
            r#"{"alg":"hs256","typ":"JWT"}"#,
            r#"{"alg":"HS256"}"#,
            r#"{"alg":"HS256","typ":"JWT","crit":null}"#,
        ] {
            assert_eq!(
                verdict(header, payload),
                Err(TokenError::Algorithm),
                "{header}"
            );
        }
    }

    #[test]
    fn a_bad_claim_is_named() {
        for (payload, error) in [
            (r#"{"sub":7,"exp":2000}"#, TokenError::Claim("sub")),
            (r#"{"sub":"u"}"#, TokenError::Claim("exp")),
            (r#"{"sub":"u","exp":2000.5}"#, TokenError::Claim("exp")),
            (r#"{"sub":"u","exp":0}"#, TokenError::Claim("exp")),
            (
                r#"{"sub":"u","exp":2000,"cpk":"AAAA"}"#,
                TokenError::Claim("cpk"),
            ),
            (
                r#"{"sub":"u","exp":2000,"cpk":""}"#,
                TokenError::Claim("cpk"),
            ),
            (
                r#"{"sub":"u","exp":2000,"nbf":1006}"#,
                TokenError::NotYetValid,
            ),
            (
                r#"{"sub":"u","exp":2000,"x":1,"\u0078":2}"#,
                TokenError::Malformed,
            ),
            (r#"["u",2000]"#, TokenError::Malformed),
        ] {
            assert_eq!(verdict(HEADER, payload), Err(error), "{payload}");
        }
    }

    #[test]
    fn no_changed_or_truncated_token_verifies() {
        let token = secrets("s").sign(&Claims::login("u", at(0)));
        for index in 0..token.len() {
            assert!(secrets("s").verify(&token[..index], at(0)).is_err());
            for replacement in ["A", "B", ".", "=", "é"] {
                let changed = [&token[..index], replacement, &token[index + 1..]].concat();
                assert_eq!(
                    secrets("s").verify(&changed, at(0)).is_ok(),
                    changed == token
                );
            }
        }
    }

    #[test]
    fn a_development_secret_is_found_anywhere_in_a_list() {
        assert!(secrets("strong, dev-secret-change-me").is_development());
        assert!(Secrets::development_join().is_development());
        assert!(!secrets("strong").is_development());
    }
}
