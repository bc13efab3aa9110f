//! The certificate of a server that was given none.
//!
//! A browser takes a self-signed certificate for WebTransport if the page names its hash, it has an
//! ECDSA key, and it is valid for two weeks at most. So the server makes a new one every few days.
//! It announces each a period ahead, so that a browser that has just heard the hashes is not caught out.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use sha2::{Digest, Sha256};
use web_time::SystemTime;

use crate::net::tls::provider;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long each is in use.
const PERIOD: Duration = DAY.saturating_mul(7);
/// How far a player's clock may be off.
const MARGIN: Duration = DAY.saturating_mul(3);

#[derive(Debug)]
pub(super) struct SelfSigned(Mutex<[Certificate; 2]>);

#[derive(Debug, Clone)]
struct Certificate {
    key: Arc<CertifiedKey>,
    hash: [u8; 32],
    used_from: SystemTime,
}

impl SelfSigned {
    pub(super) fn new(now: SystemTime) -> io::Result<Self> {
        let pair = [Certificate::new(now)?, Certificate::new(now + PERIOD)?];
        Ok(Self(Mutex::new(pair)))
    }

    /// The hashes of the one in use and of the next.
    pub(super) fn hashes(&self, now: SystemTime) -> Vec<[u8; 32]> {
        self.at(now).iter().map(|it| it.hash).collect()
    }

    fn at(&self, now: SystemTime) -> MutexGuard<'_, [Certificate; 2]> {
        let mut pair = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !pair[0].is_for(now)
            && let Err(error) = rotate(&mut pair, now)
        {
            tracing::error!(%error, "cannot make a new certificate");
        }
        pair
    }
}

/// The next one is of no use either if nobody came for a period, or if the clock was set.
fn rotate(pair: &mut [Certificate; 2], now: SystemTime) -> io::Result<()> {
    let current = match pair[1].is_for(now) {
        true => pair[1].clone(),
        false => Certificate::new(now)?,
    };
    let next = Certificate::new(current.used_from + PERIOD)?;
    *pair = [current, next];
    Ok(())
}

impl Certificate {
    fn new(used_from: SystemTime) -> io::Result<Self> {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
        let key = key.map_err(io::Error::other)?;
        // The name is not checked, but Chromium cannot parse a certificate that has none.
        let params = rcgen::CertificateParams::new(["localhost".to_owned()]);
        let mut params = params.map_err(io::Error::other)?;
        params.not_before = (used_from - MARGIN).into();
        params.not_after = (used_from + PERIOD + MARGIN).into();
        let certificate = params.self_signed(&key).map_err(io::Error::other)?;
        let hash = Sha256::digest(certificate.der()).into();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let key = CertifiedKey::from_der(vec![certificate.into()], key, &provider());
        Ok(Self {
            key: Arc::new(key.map_err(io::Error::other)?),
            hash,
            used_from,
        })
    }

    fn is_for(&self, now: SystemTime) -> bool {
        (now.duration_since(self.used_from)).is_ok_and(|age| age < PERIOD)
    }
}

impl ResolvesServerCert for SelfSigned {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(Arc::clone(&self.at(SystemTime::now())[0].key))
    }
}

#[cfg(test)]
mod tests {
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::UnixTime;
    use wtransport::tls::Sha256Digest;
    use wtransport::tls::client::ServerHashVerification;

    use super::*;

    /// Checks as a browser does: the hash, the kind of key, the dates and the two weeks.
    fn is_taken(
        own: &SelfSigned,
        now: SystemTime,
        hashes: Vec<[u8; 32]>,
        clock: SystemTime,
    ) -> bool {
        let shown = Arc::clone(&own.at(now)[0].key);
        let clock =
            UnixTime::since_unix_epoch(clock.duration_since(SystemTime::UNIX_EPOCH).unwrap());
        let name = "localhost".try_into().unwrap();
        ServerHashVerification::new(hashes.into_iter().map(Sha256Digest::new))
            .verify_server_cert(&shown.cert[0], &[], &name, &[], clock)
            .is_ok()
    }

    #[test]
    fn a_browser_that_has_just_heard_the_hashes_takes_the_certificate_on_any_day() {
        let start = SystemTime::UNIX_EPOCH + DAY * 20_000;
        let own = SelfSigned::new(start).unwrap();
        let first = own.hashes(start);
        for day in (1..=16).chain([90, 3]) {
            let (before, now) = (
                start + DAY * day - Duration::from_secs(1),
                start + DAY * day,
            );
            let hashes = own.hashes(before);
            for clock in [now - DAY * 2, now, now + DAY * 2] {
                assert!(is_taken(&own, now, hashes.clone(), clock), "day {day}");
            }
        }
        assert!(!is_taken(&own, start + DAY * 3, first, start + DAY * 3));
    }
}
