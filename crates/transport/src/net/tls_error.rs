use std::io;

/// Why TLS could not be set up, or a handshake failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TlsError {
    /// This file could not be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    File(std::path::PathBuf, io::Error),
    /// There is no certificate in PEM form.
    #[error(
        "found no `-----BEGIN CERTIFICATE-----`; if the file is DER, convert it to PEM with `openssl x509 -inform der`"
    )]
    NoCertificate,
    /// The certificate with this number, from 1, is incomplete or not laid out as PEM.
    #[error(
        "certificate {0} of the file is cut short or damaged; its BEGIN and END must each start a line"
    )]
    DamagedCertificate(usize),
    /// The server's certificate is not X.509 version 3.
    #[error(
        "the certificate is X.509 version 1, and TLS needs version 3; issue it again with a subjectAltName"
    )]
    CertificateVersion,
    /// There is no unencrypted private key in PEM form.
    #[error(
        "found no whole, unencrypted PRIVATE KEY block; `openssl pkey` converts a DER or encrypted key to one"
    )]
    NoKey,
    /// The key is of a kind that cannot be used.
    #[error(
        "the key must be P-256, P-384, Ed25519, or RSA of 2048 to 4096 bits; P-521 and others are not supported"
    )]
    KeyType,
    /// The private key belongs to another certificate.
    #[error(
        "the key is not the certificate's; the server's own certificate comes first in a chain"
    )]
    KeyMismatch,
    /// The system has no trusted root certificates.
    #[error("the system has no root certificates; install some, or pin the server's certificate")]
    NoRoots,
    /// rustls refuses the settings for another reason.
    #[error("unusable TLS settings: {0}")]
    Unusable(String),
    /// The name to check the certificate against is neither a DNS name nor an IP address.
    #[error("{0:?} is not a valid TLS server name")]
    ServerName(String),
    /// The server's certificate is none of the pinned ones.
    #[error("the server's certificate is not a pinned one")]
    PinMismatch,
    /// The server's certificate failed validation, or the server does not hold its key.
    #[error("the server's certificate was refused: {0}")]
    Untrusted(String),
    /// The handshake broke off, as it does when the peer does not speak TLS.
    #[error("the TLS handshake failed ({0}); check that both ends have TLS on")]
    Handshake(io::Error),
    /// The lookup or the TCP connection failed.
    #[error(transparent)]
    Connect(io::Error),
}
