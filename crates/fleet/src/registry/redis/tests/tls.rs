use std::net::TcpListener;

use tickwire_transport::TlsClient;

use super::*;

/// Makes Redis listen with a certificate for `name` too. Gives the port and the certificate.
fn listen_with_tls(redis: &InRedis, name: &str) -> (u16, String) {
    let issued = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("redis.pem");
    std::fs::write(
        &file,
        issued.cert.pem() + &issued.signing_key.serialize_pem(),
    )
    .unwrap();
    let file = file.to_str().unwrap();
    let free = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
    let port = free.unwrap().port();
    let settings = [
        ["CONFIG", "SET"],
        ["tls-cert-file", file],
        ["tls-key-file", file],
        ["tls-auth-clients", "no"],
        ["tls-port", &port.to_string()],
    ];
    redis.query::<()>(settings.as_flattened());
    (port, issued.cert.pem())
}

#[test]
#[ignore = "needs redis-server"]
fn tls_checks_the_certificate_and_needs_no_process_wide_provider() {
    let fleet = in_redis();
    let (port, certificate) = listen_with_tls(&fleet.backend, "redis.test");
    let connect = |tls| {
        let url = format!("rediss://default:redis-password@127.0.0.1:{port}/3");
        let timeout = PATIENT;
        RedisRegistry::connect(&RedisConfig {
            tls,
            timeout,
            ..RedisConfig::new(url)
        })
    };
    let roots = TlsClient::private_roots(certificate).unwrap();
    for wrong in [None, Some(roots.clone())] {
        assert!(matches!(connect(wrong), Err(RedisError::Unusable { .. })));
    }

    let registry = connect(roots.with_server_name("redis.test").ok()).unwrap();
    registry.register(&server("a", 9, 0), Instant::now());
    wait_until(|| registry.hosts_map("map", Instant::now()));
    assert!(!fleet.hosts("map"), "it is in another database");
    // To ask for one panics in a program that enables two, and installs one in any other.
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}
