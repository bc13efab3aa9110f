//! A client's side of TLS 1.2 and 1.3 over TCP, on rustls with the ring provider.

use std::io;
use std::sync::Arc;

use derive_where::derive_where;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore,
    SignatureScheme, WantsVerifier,
};
use rustls_platform_verifier::Verifier;
use tokio_rustls::TlsConnector;

use super::byte_stream::without_delay;
use super::dial;
use super::{ByteStream, TlsError, pem};
use crate::Endpoint;

/// How a client decides to trust a server. There is no mode that accepts any certificate.
#[derive(Clone)]
#[derive_where(Debug)]
pub struct TlsClient {
    #[derive_where(skip)]
    config: Arc<ClientConfig>,
    server_name: Option<ServerName<'static>>,
}

impl TlsClient {
    /// Trusts a certificate whose chain, dates and name the system vouches for. Windows, macOS, iOS
    /// and Android verify it themselves, which may block the connection's thread while they ask
    /// whether it is revoked. Elsewhere the roots are read from disk, or from `SSL_CERT_FILE`, so
    /// make one and clone it.
    ///
    /// # Android
    ///
    /// The verifier there is in the JVM. The app has to include the Kotlin part of
    /// [`rustls-platform-verifier`](https://docs.rs/rustls-platform-verifier/0.7) 0.7, depend on that
    /// crate, and call its `android::init_with_env` before it connects, or the handshake panics.
    /// [`private_roots`](Self::private_roots) and [`pinned`](Self::pinned) need none of this.
    ///
    /// # Errors
    ///
    /// If the system has no roots.
    pub fn platform_roots() -> Result<Self, TlsError> {
        let verifier = Verifier::new(provider()).map_err(|_| TlsError::NoRoots)?;
        Self::verifying_with(Arc::new(verifier))
    }

    /// As [`platform_roots`](Self::platform_roots), with the authorities in `pem` instead.
    ///
    /// # Errors
    ///
    /// If `pem` holds no certificate, or a bad one.
    pub fn private_roots(pem: impl AsRef<[u8]>) -> Result<Self, TlsError> {
        let mut roots = RootCertStore::empty();
        for root in pem::certificates(pem.as_ref())? {
            roots.add(root).map_err(unusable)?;
        }
        let builder = Self::builder()?.with_root_certificates(roots);
        Ok(Self::new(builder.with_no_client_auth()))
    }

    /// Trusts exactly these certificates, whatever their chain, dates and name. Each item is PEM,
    /// and every certificate in it is a pin. Pin the next one too before rotating.
    ///
    /// # Errors
    ///
    /// If there are none, or one is damaged or of no use to a server.
    pub fn pinned(pems: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self, TlsError> {
        let mut leaves = Vec::new();
        for pem in pems {
            let found = pem::certificates(pem.as_ref())?;
            // Only the first has to be a server's: a chain file goes on with its authorities.
            pem::check_leaf(&found[0])?;
            leaves.extend(found);
        }
        if leaves.is_empty() {
            return Err(TlsError::NoCertificate);
        }
        let algorithms = provider().signature_verification_algorithms;
        Self::verifying_with(Arc::new(Pins { leaves, algorithms }))
    }

    /// Sends and validates `name` instead of the dialled host. An empty name changes nothing.
    ///
    /// # Errors
    ///
    /// If it is neither a DNS name nor an IP address.
    pub fn with_server_name(mut self, name: &str) -> Result<Self, TlsError> {
        if !name.trim().is_empty() {
            self.server_name = Some(server_name(name.trim())?);
        }
        Ok(self)
    }

    /// Resolves `endpoint`, connects and shakes hands. It sets no time limit.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, does not speak TLS, or is not trusted.
    #[doc(hidden)]
    pub async fn connect(&self, endpoint: &Endpoint) -> Result<ByteStream, TlsError> {
        self.connect_from(endpoint, 0).await
    }

    /// As [`connect`](Self::connect), with the first `skip` of the host's addresses tried last.
    ///
    /// # Errors
    ///
    /// As [`connect`](Self::connect).
    #[doc(hidden)]
    pub async fn connect_from(
        &self,
        endpoint: &Endpoint,
        skip: usize,
    ) -> Result<ByteStream, TlsError> {
        let name = self.name_for(endpoint.host())?;
        let tcp = without_delay(dial::tcp(endpoint, skip).await.map_err(TlsError::Connect)?);
        let handshake = TlsConnector::from(self.config.clone()).connect(name, tcp);
        Ok(ByteStream::tls(handshake.await.map_err(refusal)?.into()))
    }

    /// The same trust as rustls' own settings, for an HTTPS client.
    #[doc(hidden)]
    pub fn rustls_config(&self) -> Arc<ClientConfig> {
        Arc::clone(&self.config)
    }

    /// A session with `host`, for a blocking socket.
    ///
    /// # Errors
    ///
    /// If `host` is neither a DNS name nor an IP address.
    #[doc(hidden)]
    pub fn blocking_session(&self, host: &str) -> Result<rustls::ClientConnection, TlsError> {
        rustls::ClientConnection::new(self.rustls_config(), self.name_for(host)?).map_err(unusable)
    }

    fn name_for(&self, host: &str) -> Result<ServerName<'static>, TlsError> {
        let name = self.server_name.clone();
        name.map_or_else(|| server_name(host), Ok)
    }

    fn verifying_with(verifier: Arc<dyn ServerCertVerifier>) -> Result<Self, TlsError> {
        let builder = Self::builder()?.dangerous();
        let builder = builder.with_custom_certificate_verifier(verifier);
        Ok(Self::new(builder.with_no_client_auth()))
    }

    fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, TlsError> {
        let builder = ClientConfig::builder_with_provider(provider());
        builder
            .with_safe_default_protocol_versions()
            .map_err(unusable)
    }

    fn new(config: ClientConfig) -> Self {
        Self {
            config: Arc::new(config),
            server_name: None,
        }
    }
}

/// Ring is deprecated for lacking post-quantum key exchange, but builds with no tool beyond `cc`.
#[allow(deprecated)]
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

fn server_name(name: &str) -> Result<ServerName<'static>, TlsError> {
    ServerName::try_from(name.to_owned()).map_err(|_| TlsError::ServerName(name.to_owned()))
}

pub(super) fn unusable(error: rustls::Error) -> TlsError {
    match error {
        rustls::Error::InconsistentKeys(_) => TlsError::KeyMismatch,
        other => TlsError::Unusable(other.to_string()),
    }
}

fn refusal(error: io::Error) -> TlsError {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(
            CertificateError::ApplicationVerificationFailure,
        )) => TlsError::PinMismatch,
        Some(rustls::Error::InvalidCertificate(why)) => TlsError::Untrusted(why.to_string()),
        _ => TlsError::Handshake(error),
    }
}

/// Accepts the listed certificates, from a server that proves it holds the key.
#[derive(Debug)]
struct Pins {
    leaves: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pins {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.leaves.iter().any(|pin| pin == leaf) {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
