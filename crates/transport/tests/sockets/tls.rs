// The ring provider, which these tests also use directly.
#![allow(deprecated)]

use std::sync::Arc;

use rustls::crypto::ring;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, SupportedProtocolVersion};
use tickwire_transport::{FrameStream, TlsClient, TlsError, TlsServer};
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsAcceptor;

use crate::tcp::listen;

struct Identity(rcgen::CertifiedKey<rcgen::KeyPair>);

impl Identity {
    fn new() -> Self {
        Self(rcgen::generate_simple_self_signed(["gateway.test".to_owned()]).unwrap())
    }

    fn pem(&self) -> String {
        self.0.cert.pem()
    }

    fn server(&self) -> TlsServer {
        TlsServer::from_pem(self.pem(), self.0.signing_key.serialize_pem()).unwrap()
    }

    /// A server of one version that shows this certificate and signs with `signer`'s key.
    fn signed_by(&self, signer: &Self, version: &'static SupportedProtocolVersion) -> TlsAcceptor {
        let key = PrivateKeyDer::try_from(signer.0.signing_key.serialize_der()).unwrap();
        let key = ring::sign::any_supported_type(&key).unwrap();
        let certified = CertifiedKey::new(vec![self.0.cert.der().clone()], key);
        let config = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certified)));
        Arc::new(config).into()
    }
}

/// Has the server send one frame and vanish, and the client read both.
async fn greet(client: &TlsClient, server: &TlsServer) -> Result<(), TlsError> {
    let (listener, endpoint) = listen().await;
    let serve = async {
        if let Ok(stream) = server.accept(listener.accept().await.unwrap().0).await {
            FrameStream::new(stream).send(b"hello").await.unwrap();
        }
    };
    let ((), stream) = tokio::join!(serve, client.connect(&endpoint));
    let (mut stream, mut frame) = (FrameStream::new(stream?), Vec::new());
    assert!(stream.recv(&mut frame).await.unwrap() && frame == b"hello");
    assert!(!stream.recv(&mut frame).await.unwrap());
    Ok(())
}

#[tokio::test]
async fn any_pinned_certificate_is_accepted_and_no_other() {
    let [old, new, other] = [(); 3].map(|()| Identity::new());
    let client = TlsClient::pinned([old.pem(), new.pem()]).unwrap();
    greet(&client, &old.server()).await.unwrap();
    greet(&client, &new.server()).await.unwrap();
    assert!(matches!(
        greet(&client, &other.server()).await,
        Err(TlsError::PinMismatch)
    ));
}

#[tokio::test]
async fn a_pinned_certificate_needs_its_key_in_both_versions() {
    let (owner, thief) = (Identity::new(), Identity::new());
    let client = TlsClient::pinned([owner.pem()]).unwrap();
    for version in [&TLS12, &TLS13] {
        for (signer, is_owner) in [(&owner, true), (&thief, false)] {
            let (listener, endpoint) = listen().await;
            let server = owner.signed_by(signer, version);
            let serve = async { server.accept(listener.accept().await.unwrap().0).await };
            match tokio::join!(serve, client.connect(&endpoint)).1 {
                Ok(stream) => assert!(is_owner && stream.is_tls()),
                Err(error) => assert!(!is_owner && matches!(error, TlsError::Untrusted(_))),
            }
        }
    }
}

#[tokio::test]
async fn roots_vouch_for_a_certificate_under_its_name_only() {
    let identity = Identity::new();
    let by_address = TlsClient::private_roots(identity.pem()).unwrap();
    let by_name = by_address.clone().with_server_name("gateway.test").unwrap();
    greet(&by_name, &identity.server()).await.unwrap();
    for (client, server) in [
        (by_address, identity.server()),
        (by_name, Identity::new().server()),
    ] {
        assert!(matches!(
            greet(&client, &server).await,
            Err(TlsError::Untrusted(_))
        ));
    }
}

#[tokio::test]
async fn the_systems_roots_do_not_vouch_for_a_self_signed_certificate() {
    let refusal = async {
        let client = TlsClient::platform_roots()?.with_server_name("gateway.test")?;
        greet(&client, &Identity::new().server()).await
    };
    assert!(matches!(
        refusal.await,
        Err(TlsError::Untrusted(_) | TlsError::NoRoots)
    ));
}

#[tokio::test]
async fn a_plain_server_fails_the_handshake_at_once() {
    let client = TlsClient::pinned([Identity::new().pem()]).unwrap();
    let (listener, endpoint) = listen().await;
    let serve = async {
        let mut stream = listener.accept().await.unwrap().0;
        stream.write_all(b"\0\0\0\x02{}").await.unwrap();
        stream
    };
    let (_open, connected) = tokio::join!(serve, client.connect(&endpoint));
    assert!(matches!(connected, Err(TlsError::Handshake(_))));
}

#[tokio::test]
async fn pem_reads_the_same_however_it_was_saved() {
    let identity = Identity::new();
    let pem = identity.pem() + &identity.0.signing_key.serialize_pem();
    let utf16 = format!("\u{feff}{pem}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        format!("\u{feff}{}", pem.replace('\n', "\r\n")).into_bytes(),
        format!("subject=gateway\n  {}", pem.replace('\n', " \n\t")).into_bytes(),
        pem.replace('\n', " ").into_bytes(),
        utf16,
    ] {
        let server = TlsServer::from_pem(&saved, &saved).unwrap();
        greet(&TlsClient::pinned([&saved]).unwrap(), &server)
            .await
            .unwrap();
    }
}

#[test]
fn bad_settings_are_errors_and_never_mean_no_pin() {
    let block = |body| format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----");
    for pem in [String::new(), block("not*base64"), block("AAAA"), block("")] {
        assert!(matches!(TlsClient::pinned([pem]), Err(TlsError::Pem(_))));
    }
    assert!(matches!(TlsClient::pinned([""; 0]), Err(TlsError::NoPins)));
    let other_key = Identity::new().0.signing_key.serialize_pem();
    let error = TlsServer::from_pem(Identity::new().pem(), other_key).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("the key is not the certificate's")
    );
}
