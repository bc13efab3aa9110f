//! Tokens, signed and not, and the server address that comes with one.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tickwire_seal::{Claims, Secrets};
use tickwire_transport::Endpoint;

use super::script::{Script, steps};
use crate::rig::wall;

const SECRET: &str = "secret";

const FORGE: u8 = 0;
const HEADER: u8 = 1;
const SIGN: u8 = 2;
const ADDRESS: u8 = 3;

pub(super) fn run(input: &[u8]) {
    let mut header: &[u8] = br#"{"alg":"HS256","typ":"JWT"}"#;
    for (operation, _, bytes) in steps(input) {
        let text = String::from_utf8_lossy(bytes);
        match operation % 4 {
            FORGE => {
                let unknown = Secrets::parse("a secret that signs no seed").unwrap();
                assert!(unknown.verify(&text, wall()).is_err());
                Claims::read_unverified(&text).ok();
                Claims::read_token_id(&text).ok();
            }
            HEADER => header = bytes,
            SIGN => signed(header, bytes),
            ADDRESS.. => {
                if let Ok(endpoint) = text.parse::<Endpoint>() {
                    assert_eq!(endpoint.to_string().parse(), Ok(endpoint));
                }
            }
        }
    }
}

/// Whatever is accepted is a current HS256 token, and says the same when it is signed again.
fn signed(header: &[u8], payload: &[u8]) {
    let signed = format!("{}.{}", BASE64.encode(header), BASE64.encode(payload));
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap();
    let signature = mac.chain_update(&signed).finalize().into_bytes();
    let token = format!("{signed}.{}", BASE64.encode(signature));

    let secrets = Secrets::parse(SECRET).unwrap();
    let Ok(claims) = secrets.verify(&token, wall()) else {
        return;
    };
    let header: serde_json::Value = serde_json::from_slice(header).unwrap();
    assert_eq!(header["alg"], "HS256");
    let now = wall().duration_since(std::time::UNIX_EPOCH).unwrap();
    assert!(claims.expires_at >= (now - Secrets::LEEWAY).as_secs());
    assert_eq!(Claims::read_unverified(&token).as_ref(), Ok(&claims));
    let again = secrets.verify(&secrets.sign(&claims), wall());
    assert_eq!(again, Ok(claims));
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let mut join = Claims::join("ada", "game-1", "id", wall());
    (join.character_id, join.client_key) = (Some("mage".into()), Some([7; 32]));
    let mut scripts = vec![Script::default(); 3];
    for (script, claims) in scripts.iter_mut().zip([Claims::login("é\"", wall()), join]) {
        let token = Secrets::parse(SECRET).unwrap().sign(&claims);
        for (operation, part) in [HEADER, SIGN].into_iter().zip(token.split('.')) {
            script.step(operation, 0, BASE64.decode(part).unwrap());
        }
        script.step(FORGE, 0, token);
    }
    scripts[2]
        .step(
            SIGN,
            0,
            r#"{"sub":"a","nbf":1.5e9,"exp":1900000000,"x":[{}]}"#,
        )
        .step(HEADER, 0, r#"{"alg":"none","typ":"JWT","crit":[]}"#)
        .step(SIGN, 0, "{}")
        .step(ADDRESS, 0, "[2001:db8::1]:9000")
        .step(ADDRESS, 0, "game.example:1");
    scripts.into_iter().map(|script| script.0).collect()
}
