use std::net::{TcpListener, UdpSocket};

use crate::support::*;

#[test]
fn a_bad_flag_is_bad_usage_and_is_named() {
    for (args, named) in [
        ("demo --loss 5", "a fraction from 0 to 1"),
        ("demo --loss NaN", "--loss"),
        ("demo --bots 0", "--bots"),
        ("demo --seconds -1", "--seconds"),
        ("demo --lane maybe", "--lane"),
        ("demo --frobnicate", "--frobnicate"),
        ("bots", "--gateway"),
        ("bots --gateway nowhere", "has no port"),
        ("serve --game 9000", "host:port"),
        ("serve --tls-cert a.pem", "--tls-key"),
    ] {
        assert_fails(&mut tickwire(args), 2, named);
    }
    assert_fails(
        tickwire("demo").env("GAMESERVER_SEALED", "perhaps"),
        2,
        "`require` or `off`",
    );
}

#[test]
fn a_game_server_reads_its_public_address_and_oldest_protocol_from_cuvara_variables() {
    for (name, value, named) in [
        ("GAMESERVER_MIN_PROTOCOL_VERSION", "4", "--min-protocol"),
        ("GAMESERVER_PUBLIC_ADDR", "nowhere", "--public-game"),
    ] {
        let mut command = serve("127.0.0.1:0", "127.0.0.1:0", "--seconds 1");
        assert_fails(command.env(name, value), 2, named);
    }
}

#[test]
fn a_port_in_use_is_named() {
    let (tcp, udp) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    let [tcp_port, udp_port] =
        [tcp.local_addr(), udp.local_addr()].map(|one| one.unwrap().to_string());
    let free = "127.0.0.1:0";
    for (gateway, game, metrics, taken) in [
        (&*tcp_port, free, free, &tcp_port),
        (free, &*udp_port, free, &udp_port),
        (free, free, &*tcp_port, &tcp_port),
    ] {
        let args = format!("serve --gateway {gateway} --game {game} --metrics {metrics}");
        assert_fails(&mut tickwire(&args), 1, taken);
    }
}

#[test]
fn development_secrets_are_refused_beyond_loopback() {
    let args = "serve --gateway 0.0.0.0:0 --game 127.0.0.1:0 --metrics 127.0.0.1:0";
    assert_fails(&mut tickwire(args), 1, "JWT_SECRET");
}

#[test]
fn a_missing_map_file_is_named() {
    let args = "serve --gateway 127.0.0.1:0 --game 127.0.0.1:0 --metrics 127.0.0.1:0 --map yard";
    let maps = concat!(env!("CARGO_MANIFEST_DIR"), "/../rpg/maps");
    assert_fails(tickwire(args).args(["--maps", maps]), 1, "yard.json");
}

#[test]
fn a_dead_port_is_named() {
    // A connected socket holds its port, and nothing listens on it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let dead = holder.local_addr().unwrap();
    let named = format!("could not reach the gateway at {dead}");
    assert_fails(
        &mut tickwire(&format!("bots --gateway {dead} --count 2")),
        1,
        &named,
    );
}

#[test]
fn a_bad_token_a_wrong_key_and_an_unknown_map_are_named() {
    let served = Served::on_free_ports("--transport-key right");
    let bots = |more: &str| {
        tickwire(&format!(
            "bots --gateway {} --count 2 --seconds 1 {more}",
            served.gateway
        ))
    };
    assert_fails(&mut bots("--jwt-secret wrong"), 1, "invalid token");
    assert_fails(&mut bots("--map atlantis"), 1, "map is not available");
    assert_fails(
        &mut bots("--transport-key wrong"),
        1,
        "the same transport key",
    );
}

const STRONG: [&str; 2] = [
    "a login secret of thirty-two bytes",
    "a join secret of thirty-two bytes",
];

#[test]
fn weak_or_equal_secrets_are_refused_behind_a_proxy_too() {
    for (login, join, named) in [
        (
            "a",
            STRONG[1],
            "JWT_SECRET: beyond loopback each secret needs 32 bytes",
        ),
        (STRONG[0], "a", "JOIN_TOKEN_SECRET: beyond loopback each"),
        (STRONG[0], STRONG[0], "must differ"),
    ] {
        let mut command = serve(
            "127.0.0.1:0",
            "127.0.0.1:0",
            "--public-game game.example:9000 --seconds 1",
        );
        command
            .env("JWT_SECRET", login)
            .env("JOIN_TOKEN_SECRET", join);
        assert_fails(&mut command, 1, named);
    }
}

#[test]
fn a_gateway_beyond_loopback_says_how_to_get_tls_going() {
    let mut command = serve("0.0.0.0:0", "127.0.0.1:0", "--seconds 1");
    command
        .env("JWT_SECRET", STRONG[0])
        .env("JOIN_TOKEN_SECRET", STRONG[1]);
    // Blank paths are unset ones, which must not get round the guard.
    command
        .env("GATEWAY_TLS_CERT", "")
        .env("GATEWAY_TLS_KEY", "");
    assert_fails(&mut command, 1, "--tls-cert");
    assert_fails(&mut command, 1, "--allow-plaintext");
}

#[test]
fn a_blank_variable_is_unset_unless_it_is_a_secret() {
    let mut command = serve("127.0.0.1:0", "127.0.0.1:0", "");
    for name in [
        "GATEWAY_TLS_CERT",
        "GATEWAY_TLS_KEY",
        "GATEWAY_CONN_BURST",
        "GAMESERVER_SEALED",
        "TICKWIRE_CONFIG",
        "TICKWIRE_LOG",
    ] {
        command.env(name, "");
    }
    assert_eq!(Served::start(&mut command).get("/readyz").0, 200);
    command.stderr(std::process::Stdio::piped());
    assert_fails(command.env("GATEWAY_TLS_CERT", "chain.pem"), 2, "--tls-key");
    assert_fails(tickwire("gateway").env("REDIS_URL", " "), 2, "--redis");

    for name in ["JWT_SECRET", "JOIN_TOKEN_SECRET", "TRANSPORT_KEY"] {
        let mut command = serve("127.0.0.1:0", "127.0.0.1:0", "--seconds 1");
        assert_fails(command.env(name, ""), 2, "it is empty");
    }
}

#[test]
fn an_item_of_a_list_of_secrets_is_not_split_at_its_commas() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tickwire.toml");
    std::fs::write(&path, "jwt_secret = ['long,x']").unwrap();
    let served =
        Served::start(serve("127.0.0.1:0", "127.0.0.1:0", "").env("TICKWIRE_CONFIG", path));
    let probe = format!("probe --gateway {} --jwt-secret x", served.gateway);
    assert_fails(&mut tickwire(&probe), 1, "auth");
    assert_eq!(served.count("gateway_invalid_tokens"), 1);
}

#[test]
fn only_tokens_of_the_named_game_and_audience_get_in() {
    let own = "--game-id chess --jwt-audience play";
    let served = Served::on_free_ports(own);
    let probe = |flags| {
        tickwire(&format!("probe --gateway {} {flags}", served.gateway))
            .output()
            .unwrap()
            .status
            .success()
    };
    let others = [
        "--jwt-audience play",
        "--game-id chess --jwt-audience billing",
    ];
    assert_eq!(others.map(probe), [false; 2]);
    assert!(probe(own));
}
