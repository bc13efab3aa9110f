//! What a gateway demands before it deals with other machines.

use tickwire_seal::SecretError;

use super::*;

const REMOTE: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));

fn start_in_public(change: impl FnOnce(&mut GatewayConfig)) -> Result<GatewayCore, GatewayError> {
    let mut config = GatewayConfig::default();
    make_public(&mut config);
    change(&mut config);
    GatewayCore::new(
        config,
        Arc::new(MemoryRegistry::new()),
        REMOTE,
        Entropy::from_seed(1),
    )
}

#[test]
fn a_weak_secret_is_refused_beyond_loopback() {
    for (weak, expected) in [
        ("a", SecretError::Short),
        (Secrets::DEVELOPMENT_JOIN, SecretError::Development),
    ] {
        let weak = Secrets::parse(weak).unwrap();
        for (name, outcome) in [
            (
                "login_secrets",
                start_in_public(|config| config.login_secrets = weak.clone()),
            ),
            (
                "join_secrets",
                start_in_public(|config| config.join_secrets = weak.clone()),
            ),
        ] {
            let Err(GatewayError::WeakSecret { setting, cause }) = outcome else {
                panic!("{outcome:?}")
            };
            assert_eq!((setting, cause), (name, expected));
        }
    }
}

#[test]
fn plaintext_or_one_secret_for_both_tokens_is_refused_beyond_loopback() {
    let plain = start_in_public(|config| config.allow_plaintext = false);
    assert!(matches!(plain, Err(GatewayError::Plaintext)));
    let shared = start_in_public(|config| config.join_secrets = config.login_secrets.clone());
    assert!(matches!(shared, Err(GatewayError::SharedSecret)));
    start_in_public(|_| {}).unwrap();
}

#[test]
fn a_driver_cannot_bring_other_machines_to_a_gateway_that_is_fit_for_loopback() {
    let mut bench = Bench::new();
    assert_eq!(bench.open_from(REMOTE), None);
    assert_eq!(bench.core.stats().refused_as_remote, 1);
}

#[test]
fn a_weak_secret_behind_a_proxy_gets_nobody_onto_a_public_server() {
    let mut bench = Bench::with(|config| {
        make_public(config);
        config.login_secrets = Secrets::development_login();
    });
    bench.server.address = "game.example:9000".into();
    bench.wait(SECOND);
    let client = bench.log_in("ada");
    assert_eq!(
        bench.ask(client, map("map")),
        [entry_refusal("internal error")]
    );
    assert_eq!(bench.core.stats().refused_as_remote, 1);
}

#[test]
fn a_token_for_another_game_or_service_does_not_log_in() {
    let mut bench = Bench::new();
    let client = bench.open();
    let login = Secrets::development_login;
    for issuer in [login().for_game("chess"), login().for_audience("billing")] {
        let request = AuthRequest {
            token: issuer.sign(&Claims::login("ada", bench.wall)),
            protocol_version: 3,
        };
        assert_eq!(bench.ask(client, request), [refusal("invalid token")]);
    }
}

#[test]
fn a_logins_game_is_copied_into_its_join_token() {
    let mut bench = Bench::new();
    for game_id in [None, Some("cuvara".to_owned())] {
        let (client, mut claims) = (bench.open(), Claims::login("ada", bench.wall));
        claims.game_id.clone_from(&game_id);
        bench.ask(client, auth_with(&claims));
        assert_eq!(bench.enter(client, map("map")).1.game_id, game_id);
    }
}

#[test]
fn both_secrets_must_be_for_one_game() {
    let outcome = start_in_public(|config| {
        config.login_secrets = config.login_secrets.clone().for_game("chess")
    });
    let Err(GatewayError::Config(error)) = outcome else {
        panic!("{outcome:?}")
    };
    assert_eq!(error.setting(), "join_secrets");
}
