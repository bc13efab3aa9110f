//! Signing and verifying tokens with HMAC-SHA256 (RFC 7515).
//!
//! The algorithm is fixed, never taken from the token, and no claim is read before the signature has
//! passed (RFC 8725, section 3.1).

use std::str::FromStr;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use derive_where::derive_where;
use hmac::Mac;
use web_time::SystemTime;
use zeroize::Zeroizing;

use crate::claims::unix_seconds;
use crate::jwt::{Object, TokenError, decode, split};
use crate::{Claims, kdf};

/// The secrets that sign and verify HS256 tokens, and whom those tokens are for.
///
/// The first secret signs and any of them verifies, which lets a secret be rotated without refusing
/// tokens already issued.
///
/// A secret may be shared with other services, so a signature alone does not show that a token is
/// meant for this one. Its `gid` must name [this game](Self::for_game), and its `aud`
/// [this audience](Self::for_audience).
#[derive(Clone)]
#[derive_where(Debug)]
pub struct Secrets {
    /// Never empty.
    #[derive_where(skip)]
    list: Vec<Zeroizing<String>>,
    game_id: Option<String>,
    audience: Option<String>,
}

/// Why a secret cannot be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SecretError {
    /// There is no secret, or one of a list is blank.
    #[error("the secret is empty")]
    Empty,
    /// It is a development secret, with which anyone can forge a token.
    #[error("development secrets are for loopback only; `openssl rand -hex 32` makes a real one")]
    Development,
    /// It is short enough to be guessed from one token.
    #[error("beyond loopback each secret needs 32 bytes or more; `openssl rand -hex 32` makes one")]
    Short,
}

const HEADER: &str = r#"{"alg":"HS256","typ":"JWT"}"#;
/// The game of a token without `gid`, in protocol 3.
const DEFAULT_GAME: &str = "cuvara";
/// An HS256 key must be at least as long as the hash (RFC 7518, section 3.2).
const MIN_SECRET_LEN: usize = 32;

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
    pub fn parse(list: &str) -> Result<Self, SecretError> {
        Self::from_list(list.split(',').filter(|secret| !secret.trim().is_empty()))
    }

    /// Takes each item as one secret, commas included, ignoring whitespace around it.
    ///
    /// # Errors
    ///
    /// If there are none, or one is blank.
    pub fn from_list(list: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, SecretError> {
        let own = |secret: &str| Zeroizing::new(secret.trim().to_owned());
        let list: Vec<_> = list.into_iter().map(|item| own(item.as_ref())).collect();
        if list.is_empty() || list.iter().any(|secret| secret.is_empty()) {
            return Err(SecretError::Empty);
        }
        Ok(Self::new(list))
    }

    /// A random secret, for an issuer and a verifier in one process.
    pub fn generate(entropy: &mut crate::Entropy) -> Self {
        Self::new(vec![BASE64.encode(entropy.key()).into()])
    }

    /// Just [`DEVELOPMENT_LOGIN`](Self::DEVELOPMENT_LOGIN).
    pub fn development_login() -> Self {
        Self::new(vec![Self::DEVELOPMENT_LOGIN.to_owned().into()])
    }

    /// Just [`DEVELOPMENT_JOIN`](Self::DEVELOPMENT_JOIN).
    pub fn development_join() -> Self {
        Self::new(vec![Self::DEVELOPMENT_JOIN.to_owned().into()])
    }

    fn new(list: Vec<Zeroizing<String>>) -> Self {
        Self {
            list,
            game_id: None,
            audience: None,
        }
    }

    /// Signs tokens with this `gid`, and verifies only those that have it. Without this call the
    /// game is protocol 3's default, `cuvara`, whose tokens need no `gid`.
    #[must_use]
    pub fn for_game(mut self, game_id: impl Into<String>) -> Self {
        self.game_id = Some(game_id.into()).filter(|id| !id.is_empty());
        self
    }

    /// Signs tokens with this `aud`, and verifies only those that list it. Without this call a token
    /// that has any `aud` is refused (RFC 7519, section 4.1.3).
    #[must_use]
    pub fn for_audience(mut self, audience: impl Into<String>) -> Self {
        self.audience = Some(audience.into()).filter(|name| !name.is_empty());
        self
    }

    /// The game whose tokens these secrets verify.
    pub fn game_id(&self) -> &str {
        self.game_id.as_deref().unwrap_or(DEFAULT_GAME)
    }

    /// Whether the list holds a development secret, which lets anyone forge a token.
    pub fn is_development(&self) -> bool {
        let known = [Self::DEVELOPMENT_LOGIN, Self::DEVELOPMENT_JOIN];
        self.list
            .iter()
            .any(|secret| known.contains(&secret.as_str()))
    }

    /// Checks that the secrets are fit for use beyond loopback. Any of them verifies, so the
    /// weakest decides.
    ///
    /// # Errors
    ///
    /// If one is a development secret, or is under 32 bytes.
    pub fn check_strength(&self) -> Result<(), SecretError> {
        if self.is_development() {
            Err(SecretError::Development)
        } else if self.iter().any(|secret| secret.len() < MIN_SECRET_LEN) {
            Err(SecretError::Short)
        } else {
            Ok(())
        }
    }

    /// Whether a secret is in both lists, so that the holder of one can sign for the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.list.iter().any(|secret| other.list.contains(secret))
    }

    /// Signs `claims` with the first secret. If they name no game or no audience, they get those of
    /// the secrets.
    pub fn sign(&self, claims: &Claims) -> String {
        let mut claims = claims.clone();
        claims.game_id = claims.game_id.or_else(|| self.game_id.clone());
        if claims.audience.is_empty() {
            claims.audience.extend(self.audience.clone());
        }
        self.sign_json(HEADER, &claims.to_json())
    }

    /// Checks a token's form, signature, times, game and audience, and returns its claims.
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
        if claims.game_id.as_deref().unwrap_or(DEFAULT_GAME) != self.game_id() {
            return Err(TokenError::Game);
        }
        let addressed = match &self.audience {
            Some(audience) => claims.audience.contains(audience),
            None => claims.audience.is_empty(),
        };
        addressed.then_some(claims).ok_or(TokenError::Audience)
    }

    fn sign_json(&self, header: &str, payload: &str) -> String {
        let signed = format!("{}.{}", BASE64.encode(header), BASE64.encode(payload));
        let signature = kdf::mac(self.signing(), signed.as_bytes()).finalize();
        format!("{signed}.{}", BASE64.encode(signature.into_bytes()))
    }

    pub(crate) fn signing(&self) -> &[u8] {
        self.list[0].as_bytes()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.list.iter().map(|secret| secret.as_bytes())
    }
}

impl FromStr for Secrets {
    type Err = SecretError;

    fn from_str(list: &str) -> Result<Self, SecretError> {
        Self::parse(list)
    }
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
        claims.game_id = Some("chess".into());
        claims.audience = vec!["billing".into(), "play".into()];
        let secrets = |list| secrets(list).for_game("chess").for_audience("play");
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
        assert_eq!(Secrets::parse(" , ").unwrap_err(), SecretError::Empty);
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
            (
                r#"{"sub":"u","exp":2000,"gid":7}"#,
                TokenError::Claim("gid"),
            ),
            (
                r#"{"sub":"u","exp":2000,"aud":[7]}"#,
                TokenError::Claim("aud"),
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
    fn a_token_for_another_game_or_service_is_refused() {
        use TokenError::{Audience, Game};
        let (cuvara, chess) = (secrets("s"), secrets("s").for_game("chess"));
        let play = secrets("s").for_audience("play");
        for (verifier, claim, expected) in [
            (&cuvara, r#""x":1"#, Ok(())),
            (&cuvara, r#""gid":"cuvara""#, Ok(())),
            (&cuvara, r#""gid":"chess""#, Err(Game)),
            (&chess, r#""gid":"chess""#, Ok(())),
            (&chess, r#""x":1"#, Err(Game)),
            (&cuvara, r#""aud":"billing""#, Err(Audience)),
            (&cuvara, r#""aud":["billing"]"#, Err(Audience)),
            (&play, r#""aud":"play""#, Ok(())),
            (&play, r#""aud":["billing","play"]"#, Ok(())),
            (&play, r#""aud":"billing""#, Err(Audience)),
            (&play, r#""x":1"#, Err(Audience)),
        ] {
            let token = cuvara.sign_json(HEADER, &format!(r#"{{"sub":"u","exp":9,{claim}}}"#));
            assert_eq!(
                verifier.verify(&token, at(0)).map(drop),
                expected,
                "{verifier:?} {claim}"
            );
        }
    }

    #[test]
    fn secrets_sign_for_their_own_game_and_audience() {
        let own = secrets("s").for_game("chess").for_audience("play");
        let claims = own
            .verify(&own.sign(&Claims::login("u", at(0))), at(0))
            .unwrap();
        assert_eq!(claims.game_id.unwrap(), "chess");
        assert_eq!(claims.audience, ["play"]);
    }

    #[test]
    fn the_weakest_secret_of_a_list_decides_its_strength() {
        let (enough, short) = ("x".repeat(32), "x".repeat(31));
        let after_a_strong_one =
            |other: &str| secrets(&format!("{enough},{other}")).check_strength();
        assert_eq!(after_a_strong_one(&enough), Ok(()));
        assert_eq!(after_a_strong_one(&short), Err(SecretError::Short));
        for known in [Secrets::DEVELOPMENT_LOGIN, Secrets::DEVELOPMENT_JOIN] {
            assert_eq!(after_a_strong_one(known), Err(SecretError::Development));
        }
        assert_eq!(
            Secrets::generate(&mut crate::Entropy::from_seed(1)).check_strength(),
            Ok(())
        );
    }

    #[test]
    fn an_item_of_a_list_is_one_secret_whatever_its_commas() {
        let whole = Secrets::from_list(["a,b"]).unwrap();
        let token = secrets("a").sign(&Claims::login("u", at(0)));
        assert_eq!(whole.verify(&token, at(0)), Err(TokenError::Signature));
        assert_eq!(
            Secrets::from_list(["a", " "]).unwrap_err(),
            SecretError::Empty
        );
    }
}
