//! A server's side of TLS, and its certificate.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use derive_where::derive_where;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use web_time::Instant;
use zeroize::Zeroizing;

use super::byte_stream::without_delay;
use super::tls::{provider, unusable};
use super::{ByteStream, TlsError, pem};

/// The least time between two looks at the files.
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// A server's certificate and key.
#[derive(Clone)]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct TlsServer(Arc<ServerConfig>);

impl TlsServer {
    /// Reads a certificate chain, leaf first, and the leaf's private key. One file may hold both.
    ///
    /// # Errors
    ///
    /// If either is not PEM, is damaged or of an unsupported kind, or the key is not the certificate's.
    pub fn from_pem(chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Self, TlsError> {
        let certified = certify(chain.as_ref(), key.as_ref())?;
        Self::new(Arc::new(SingleCertAndKey::from(certified)))
    }

    /// As [`from_pem`](Self::from_pem), and follows the files: a renewed certificate is in use
    /// within a second. While the files are unusable, as in the middle of a renewal, the old one stays.
    ///
    /// # Errors
    ///
    /// As [`from_pem`](Self::from_pem), or if a file cannot be read.
    pub fn from_files(
        chain: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Result<Self, TlsError> {
        let files = Files::open(chain.into(), key.into(), Instant::now())?;
        Self::new(Arc::new(Reloading(Mutex::new(files))))
    }

    /// Shakes hands on an accepted connection. It sets no time limit.
    ///
    /// # Errors
    ///
    /// If the client does not speak TLS, or refuses the certificate.
    #[doc(hidden)]
    pub async fn accept(&self, stream: TcpStream) -> Result<ByteStream, TlsError> {
        let accepted = TlsAcceptor::from(Arc::clone(&self.0)).accept(without_delay(stream));
        Ok(ByteStream::tls(
            accepted.await.map_err(TlsError::Handshake)?.into(),
        ))
    }

    #[cfg(feature = "web")]
    pub(super) fn certificate(&self) -> Arc<dyn ResolvesServerCert> {
        Arc::clone(&self.0.cert_resolver)
    }

    fn new(certificate: Arc<dyn ResolvesServerCert>) -> Result<Self, TlsError> {
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .with_no_client_auth()
            .with_cert_resolver(certificate);
        Ok(Self(Arc::new(config)))
    }
}

#[derive(Debug)]
struct Reloading(Mutex<Files>);

#[derive(Debug)]
struct Files {
    chain: PathBuf,
    key: PathBuf,
    current: Arc<CertifiedKey>,
    read_at: Instant,
    /// Why they were last unusable, so that it is logged once.
    problem: Option<String>,
}

impl ResolvesServerCert for Reloading {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Some(files.at(Instant::now()))
    }
}

impl Files {
    fn open(chain: PathBuf, key: PathBuf, now: Instant) -> Result<Self, TlsError> {
        Ok(Self {
            current: Arc::new(load(&chain, &key)?),
            chain,
            key,
            read_at: now,
            problem: None,
        })
    }

    fn at(&mut self, now: Instant) -> Arc<CertifiedKey> {
        if now >= self.read_at + RELOAD_INTERVAL {
            self.read_at = now;
            self.reload();
        }
        Arc::clone(&self.current)
    }

    fn reload(&mut self) {
        let (file, known) = (self.chain.display(), self.problem.take());
        match load(&self.chain, &self.key) {
            Ok(loaded) if loaded.cert == self.current.cert => {}
            Ok(loaded) => {
                tracing::info!(%file, "took a renewed certificate");
                self.current = Arc::new(loaded);
            }
            Err(error) => {
                self.problem = Some(error.to_string());
                if self.problem != known {
                    tracing::warn!(%file, %error, "keeping the old certificate");
                }
            }
        }
    }
}

fn load(chain: &Path, key: &Path) -> Result<CertifiedKey, TlsError> {
    let read = |path: &Path| match std::fs::read(path) {
        Ok(bytes) => Ok(Zeroizing::new(bytes)),
        Err(error) => Err(TlsError::File(path.to_owned(), error)),
    };
    certify(&read(chain)?, &read(key)?)
}

fn certify(chain: &[u8], key: &[u8]) -> Result<CertifiedKey, TlsError> {
    let (chain, key) = (pem::certificates(chain)?, pem::private_key(key)?);
    pem::check_leaf(&chain[0])?;
    let key = provider().key_provider.load_private_key(key);
    let certified = CertifiedKey::new(chain, key.map_err(|_| TlsError::KeyType)?);
    certified.keys_match().map_err(unusable)?;
    Ok(certified)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_renewal_is_taken_up_once_both_files_agree() {
        let folder = tempfile::tempdir().unwrap();
        let (chain, key) = (folder.path().join("chain"), folder.path().join("key"));
        let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
        fs::write(&chain, old.cert.pem()).unwrap();
        fs::write(&key, old.signing_key.serialize_pem()).unwrap();
        let start = Instant::now();
        let mut files = Files::open(chain.clone(), key.clone(), start).unwrap();
        let mut shown = |seconds| files.at(start + Duration::from_secs(seconds)).cert[0].clone();

        fs::write(&chain, new.cert.pem()).unwrap();
        assert_eq!(&shown(1), old.cert.der());
        fs::remove_file(&key).unwrap();
        assert_eq!(&shown(2), old.cert.der());
        fs::write(&key, new.signing_key.serialize_pem()).unwrap();
        assert_eq!(&shown(3), new.cert.der());
    }
}
