//! PEM as people save it.
//!
//! The strict readers refuse a byte order mark, UTF-16, indentation, or a block pasted onto one
//! line. All of those differ only in bytes that are not printable ASCII, so those are dropped first.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use zeroize::Zeroizing;

use super::TlsError;

/// The first certificate.
pub(super) fn leaf(pem: &[u8]) -> Result<CertificateDer<'static>, TlsError> {
    let text = printable(pem);
    let body = blocks(&text, "CERTIFICATE").next();
    let leaf = certificate(body.ok_or(TlsError::Pem("no complete CERTIFICATE block"))?)?;
    match ParsedCertificate::try_from(&leaf) {
        Ok(_) => Ok(leaf),
        Err(_) => Err(TlsError::Pem("the CERTIFICATE block holds no certificate")),
    }
}

/// Every certificate, of which there is at least one.
pub(super) fn chain(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let text = printable(pem);
    let issuers = blocks(&text, "CERTIFICATE").skip(1).map(certificate);
    std::iter::once(leaf(pem)).chain(issuers).collect()
}

/// The first private key, in PKCS #8, PKCS #1 or SEC1 form.
pub(super) fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, TlsError> {
    let text = printable(pem);
    let body = ["PRIVATEKEY", "RSAPRIVATEKEY", "ECPRIVATEKEY"]
        .into_iter()
        .find_map(|label| blocks(&text, label).next())
        .ok_or(TlsError::Pem("no complete, unencrypted PRIVATE KEY block"))?;
    let der = STANDARD.decode(body).ok();
    der.and_then(|der| der.try_into().ok())
        .ok_or(TlsError::Pem("the PRIVATE KEY block holds no key"))
}

fn certificate(body: &str) -> Result<CertificateDer<'static>, TlsError> {
    let der = STANDARD.decode(body);
    Ok(der
        .map_err(|_| TlsError::Pem("a CERTIFICATE block is not Base64"))?
        .into())
}

fn printable(pem: &[u8]) -> Zeroizing<String> {
    let mut text = Zeroizing::new(String::with_capacity(pem.len()));
    text.extend(
        pem.iter()
            .filter(|byte| byte.is_ascii_graphic())
            .map(|byte| char::from(*byte)),
    );
    text
}

/// The bodies of the blocks whose label, without its spaces, is `label`.
fn blocks<'a>(mut text: &'a str, label: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let (begin, end) = (
        format!("-----BEGIN{label}-----"),
        format!("-----END{label}-----"),
    );
    std::iter::from_fn(move || {
        let (body, rest) = text.split_once(&begin)?.1.split_once(&end)?;
        text = rest;
        Some(body)
    })
}
