// The ring provider, which these tests also use directly.
#![allow(deprecated)]

use std::mem::discriminant;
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
    assert!(stream.recv(&mut frame).await.unwrap());
    assert!(frame == b"hello");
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
                Ok(_) => assert!(is_owner),
                Err(TlsError::Untrusted(_)) => assert!(!is_owner),
                Err(error) => panic!("{error}"),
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
        format!("subject=gateway\n{}", pem.replace('\n', " \n")).into_bytes(),
        utf16,
    ] {
        let server = TlsServer::from_pem(&saved, &saved).unwrap();
        greet(&TlsClient::pinned([&saved]).unwrap(), &server)
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn every_certificate_in_a_pin_file_is_pinned() {
    let (old, new) = (Identity::new(), Identity::new());
    let client = TlsClient::pinned([old.pem() + &new.pem()]).unwrap();
    greet(&client, &old.server()).await.unwrap();
    greet(&client, &new.server()).await.unwrap();
}

#[test]
fn a_damaged_second_certificate_is_never_skipped() {
    let (leaf, issuer) = (Identity::new(), Identity::new().pem());
    let (first, key) = (leaf.pem(), leaf.0.signing_key.serialize_pem());
    let mut lines: Vec<_> = issuer.lines().collect();
    lines.remove(2);
    for pem in [
        format!("{first}{}", &issuer[..200]),
        format!("{first}{}", &issuer[..16]),
        format!("{first}{}\n{issuer}", &issuer[..200]),
        format!("{first}{}", lines.join("\n")),
        format!("{first}{}", issuer.split_once('\n').unwrap().1),
        format!("{first}  {issuer}"),
        format!("{first}{}", issuer.replace('\n', " ")),
        format!("{}{issuer}", first.trim_end()),
    ] {
        for error in [
            TlsServer::from_pem(&pem, &key).err(),
            TlsClient::pinned([&pem]).err(),
            TlsClient::private_roots(&pem).err(),
        ] {
            assert!(
                matches!(error, Some(TlsError::DamagedCertificate(2))),
                "{error:?} for {pem}"
            );
        }
    }
}

#[test]
fn an_unusable_certificate_is_refused_by_its_cause() {
    let identity = Identity::new();
    let key = identity.0.signing_key.serialize_pem();
    let cases: [(&[u8], _); 4] = [
        (b"", TlsError::NoCertificate),
        (identity.0.cert.der(), TlsError::NoCertificate),
        (
            include_bytes!("pem/version-1.pem"),
            TlsError::CertificateVersion,
        ),
        (include_bytes!("pem/p521.pem"), TlsError::KeyType),
    ];
    for (file, expected) in cases {
        for error in [
            TlsServer::from_pem(file, &key).unwrap_err(),
            TlsClient::pinned([file]).unwrap_err(),
        ] {
            assert_eq!(discriminant(&error), discriminant(&expected), "{error}");
        }
    }
    assert!(matches!(
        TlsClient::pinned([""; 0]),
        Err(TlsError::NoCertificate)
    ));
}

#[test]
fn an_unusable_key_is_refused_by_its_cause() {
    let other = Identity::new().0.signing_key;
    for (key, expected) in [
        (other.serialize_der(), TlsError::NoKey),
        (other.serialize_pem().into(), TlsError::KeyMismatch),
        (include_bytes!("pem/p521-key.pem").into(), TlsError::KeyType),
    ] {
        let error = TlsServer::from_pem(Identity::new().pem(), key).unwrap_err();
        assert_eq!(discriminant(&error), discriminant(&expected), "{error}");
    }
}

#[test]
fn a_version_1_certificate_may_be_an_authority() {
    let (leaf, root) = (Identity::new(), include_str!("pem/version-1.pem"));
    TlsServer::from_pem(leaf.pem() + root, leaf.0.signing_key.serialize_pem()).unwrap();
    TlsClient::private_roots(root).unwrap();
}
