//! Certificates and keys from PEM files (RFC 7468).

use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use zeroize::Zeroizing;

use super::TlsError;

/// The DER of `secp521r1`, the curve's object identifier (RFC 5480, section 2.1.1.1).
const P521: [u8; 7] = [0x06, 0x05, 0x2b, 0x81, 0x04, 0x00, 0x23];

/// Every certificate, of which there is at least one.
pub(super) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let text = decode(pem);
    // The reader skips, as a comment, a block whose BEGIN is missing or does not start its line.
    let count = |marker| text.matches(marker).count();
    let blocks = count("-----BEGIN CERT").max(count("-----END CERT"));
    // Parsing it as an authority is the check that also passes version 1, as old roots are.
    let is_whole = |one: &CertificateDer<'_>| RootCertStore::empty().add(one.clone()).is_ok();
    let whole: Vec<_> = CertificateDer::pem_slice_iter(text.as_bytes())
        .map_while(|one| one.ok().filter(is_whole))
        .collect();
    match blocks {
        0 => Err(TlsError::NoCertificate),
        _ if whole.len() < blocks => Err(TlsError::DamagedCertificate(whole.len() + 1)),
        _ => Ok(whole),
    }
}

/// Checks that a server can identify itself with `leaf`, so that the cause is named at the start
/// and not as a failed handshake.
pub(super) fn check_leaf(leaf: &CertificateDer<'_>) -> Result<(), TlsError> {
    // It has parsed as an authority, for which the version does not matter.
    let parsed = ParsedCertificate::try_from(leaf).map_err(|_| TlsError::CertificateVersion)?;
    let key = parsed.subject_public_key_info();
    match key.windows(P521.len()).any(|bytes| bytes == P521) {
        true => Err(TlsError::KeyType),
        false => Ok(()),
    }
}

/// The first private key, in PKCS #8, PKCS #1 or SEC1 form.
pub(super) fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, TlsError> {
    PrivateKeyDer::from_pem_slice(decode(pem).as_bytes()).map_err(|_| TlsError::NoKey)
}

/// UTF-8, or what a byte order mark says. The file may hold a key, so the copy is wiped.
fn decode(pem: &[u8]) -> Zeroizing<String> {
    encoding_rs::UTF_8.decode(pem).0.into_owned().into()
}
