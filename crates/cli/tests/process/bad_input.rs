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
