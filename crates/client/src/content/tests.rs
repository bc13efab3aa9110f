//! Against a scripted HTTP server on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread;

use super::cache::{BODY, HASH};
use super::*;

type Fetched = Result<(u32, bool), ContentError>;

/// The URL of a server that answers once with `head` and `body`, and then says what was asked.
fn serve(head: &str, body: &str) -> (String, thread::JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}//", listener.local_addr().unwrap());
    let response = format!(
        "HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(response.as_bytes()).unwrap();
        request[0].split(' ').nth(1).unwrap().to_owned()
    });
    (url, server)
}

/// Fetches a number from such a server.
fn fetch(cache_dir: Option<&Path>, head: &str, body: &str) -> (String, Fetched) {
    let (url, server) = serve(head, body);
    let config = ContentConfig {
        cache_dir: cache_dir.map(Into::into),
        max_len: 4,
        ..Default::default()
    };
    let content =
        ContentClient::new(&url, config).fetch(|body| String::from_utf8_lossy(body).parse());
    (
        server.join().unwrap(),
        content.map(|content| (content.value, content.from_cache)),
    )
}

fn download(cache_dir: &Path, hash: &str, number: u32) -> String {
    let head = format!("200 OK\r\nETag: \"other\"\r\nX-Content-Hash: {hash}");
    let (asked, fetched) = fetch(Some(cache_dir), &head, &number.to_string());
    assert_eq!(fetched, Ok((number, false)));
    asked
}

fn confirm(cache_dir: &Path) -> (String, Fetched) {
    fetch(Some(cache_dir), "304 Not Modified", "")
}

#[test]
fn a_document_is_downloaded_only_when_its_hash_changes() {
    let dir = tempfile::tempdir().unwrap();
    let cache = dir.path().join("new");
    assert_eq!(download(&cache, "a&b", 1), "/content");
    assert_eq!(
        confirm(&cache),
        ("/content?hash=a%26b".into(), Ok((1, true)))
    );
    download(&cache, "c", 2);
    assert_eq!(confirm(&cache), ("/content?hash=c".into(), Ok((2, true))));
}

#[test]
fn the_etag_stands_in_for_a_missing_hash() {
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(
        fetch(Some(dir.path()), "200 OK", "1").1,
        Err(ContentError::NoHash)
    );
    fetch(Some(dir.path()), "200 OK\r\nETag: \"tag\"", "1")
        .1
        .unwrap();
    assert_eq!(confirm(dir.path()).0, "/content?hash=tag");
}

#[test]
fn a_damaged_cache_is_replaced_in_the_same_fetch() {
    let dir = tempfile::tempdir().unwrap();
    download(dir.path(), "a", 1);
    fs::write(dir.path().join(BODY), "junk").unwrap();
    assert_eq!(download(dir.path(), "a", 1), "/content");
    for file in [BODY, HASH] {
        fs::remove_file(dir.path().join(file)).unwrap();
        assert_eq!(download(dir.path(), "a", 1), "/content");
    }
}

#[test]
fn a_failure_neither_uses_the_cache_nor_harms_it() {
    let dir = tempfile::tempdir().unwrap();
    download(dir.path(), "a", 1);
    let failure = |head, body| fetch(Some(dir.path()), head, body).1.unwrap_err();
    assert_eq!(failure("503 Unavailable", ""), ContentError::NotLoaded);
    assert_eq!(failure("404 Not Found", ""), ContentError::Status(404));
    assert!(matches!(
        failure("200 OK\r\nETag: b", "junk"),
        ContentError::Invalid(_)
    ));
    assert!(matches!(
        failure("nonsense", ""),
        ContentError::Request { .. }
    ));
    assert_eq!(confirm(dir.path()).1, Ok((1, true)));
}

#[test]
fn not_modified_without_a_cache_is_an_error() {
    assert_eq!(
        fetch(None, "304 Not Modified", "").1,
        Err(ContentError::Status(304))
    );
}

#[test]
fn the_size_limit_is_inclusive() {
    let fetched = |body| fetch(None, "200 OK\r\nETag: a", body).1;
    assert_eq!(fetched("1234"), Ok((1234, false)));
    assert_eq!(fetched("12345"), Err(ContentError::TooLarge(4)));
}

#[test]
fn an_unwritable_cache_does_not_fail_the_fetch() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(download(file.path(), "a", 1), "/content");
}

#[test]
fn released_caches_are_used_without_a_download() {
    let cache = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/released/0.1.0/cache"
    );
    let (url, server) = serve("304 Not Modified", "");
    let config = ContentConfig {
        cache_dir: Some(cache.into()),
        ..Default::default()
    };
    let content = ContentClient::new(&url, config).fetch(|body| Ok::<_, String>(body.to_vec()));
    let content = content.unwrap();
    assert_eq!(server.join().unwrap(), "/content?hash=4fec9690a7186a4c");
    assert!(content.from_cache);
    assert_eq!(
        content.value,
        fs::read(Path::new(cache).join(BODY)).unwrap()
    );
}

#[cfg(native_tls)]
mod over_https {
    use std::sync::Arc;

    use rustls::pki_types::PrivateKeyDer;
    use tickwire_transport::TlsClient;

    use super::*;
    use crate::test_game::Counters;
    use crate::{ClientBuilder, DevAuth};

    /// Fetches from a server under a private authority, through a client whose gateway hop has the
    /// trust that `choose` makes of the authority's certificate and the server's.
    fn fetch(choose: fn(String, String) -> Option<TlsClient>) -> Result<Vec<u8>, ContentError> {
        let mut authority = rcgen::CertificateParams::default();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let authority_key = rcgen::KeyPair::generate().unwrap();
        let authority = rcgen::CertifiedIssuer::self_signed(authority, authority_key).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let leaf = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        let leaf = leaf.signed_by(&key, &authority).unwrap();

        #[allow(deprecated, reason = "the gateway hop uses ring")]
        let provider = rustls::crypto::ring::default_provider();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let config = rustls::ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![leaf.der().clone()], key);
        let connection = rustls::ServerConnection::new(Arc::new(config.unwrap())).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = thread::spawn(move || {
            let mut stream = rustls::StreamOwned::new(connection, listener.accept().unwrap().0);
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            if lines.take_while(|line| !line.is_empty()).count() > 0 {
                let response = b"HTTP/1.1 200 OK\r\nETag: a\r\nContent-Length: 2\r\n\r\n{}";
                stream.write_all(response).unwrap();
            }
        });

        let mut builder = ClientBuilder::gateway(Counters, address, DevAuth::new("ann"));
        if let Some(tls) = choose(authority.pem(), leaf.pem()) {
            builder = builder.tls(tls);
        }
        // The driver is never run, so the client dials nothing.
        let (client, _driver) = builder.connect_with_driver().unwrap();
        let content = client.content(&format!("https://{address}"), ContentConfig::default());
        let fetched = content.fetch(|body| Ok::<_, String>(body.to_vec()));
        server.join().unwrap();
        fetched.map(|content| content.value)
    }

    #[test]
    fn content_is_trusted_as_the_gateway_is() {
        let by_authority = fetch(|authority, _| TlsClient::private_roots(authority).ok());
        assert_eq!(by_authority.unwrap(), b"{}");
        assert_eq!(
            fetch(|_, leaf| TlsClient::pinned([leaf]).ok()).unwrap(),
            b"{}"
        );
    }

    #[test]
    fn content_under_a_certificate_that_is_not_pinned_is_refused() {
        let fetched = fetch(|authority, _| TlsClient::pinned([authority]).ok());
        assert!(
            matches!(fetched, Err(ContentError::Request { .. })),
            "{fetched:?}"
        );
    }
}
