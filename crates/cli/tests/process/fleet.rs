//! `tickwire gateway` and `tickwire game-server` on a real Redis.

use tickwire::client::Reason;
use tickwire::client::{Destination, DisconnectCause};
use tickwire::prelude::*;
use tickwire::rpg::Rpg;

use crate::failover::*;
use crate::redis_server::RedisServer;
use crate::support::*;

/// Two gateways and two game servers.
fn fleet(redis: &RedisServer, more: &str) -> ([Served; 2], [Served; 2]) {
    let servers = [(); 2].map(|()| game_server(redis, more));
    wait_until(|| ask(redis, "ZCARD tickwire:v1:nodes") == 2);
    ([(); 2].map(|()| gateway(redis, "--open-parties")), servers)
}

/// The address of the server that the client gets onto next.
fn server_of(client: &mut Client<Rpg>) -> String {
    outcome(client).unwrap();
    client.join_info().unwrap().server.to_string()
}

#[test]
#[ignore = "needs redis-server"]
fn play_survives_the_loss_of_a_game_server_a_gateway_and_redis() {
    survive_failures(6, 1, drop);
}

#[test]
#[ignore = "needs redis-server"]
fn a_second_login_through_redis_evicts_the_first_at_another_gateway() {
    let redis = RedisServer::on_a_free_port();
    let (gateways, servers) = fleet(&redis, "");
    let mut first = builder(&gateways[0], "ada").connect().unwrap();
    outcome(&mut first).unwrap();
    let mut second = builder(&gateways[1], "ada").connect().unwrap();
    outcome(&mut second).unwrap();

    let cause = await_event(&mut first, |event| match event {
        Event::Disconnected(cause) => Some(cause),
        _ => None,
    });
    assert_eq!(cause, DisconnectCause::Kicked(Reason::DuplicateLogin));
    wait_until(|| gateways[0].count("gateway_sessions") == 0);
    wait_until(|| total(&servers, "joins") == 2 && total(&servers, "players") == 1);
    assert_eq!(gateways[1].count("gateway_sessions"), 1);
}

#[test]
#[ignore = "needs redis-server"]
fn redis_sends_a_party_to_one_instance_from_any_gateway() {
    let redis = RedisServer::on_a_free_port();
    let (gateways, _servers) = fleet(&redis, "--instance");
    let mut clients = [(0, "p"), (1, "q"), (2, "q"), (3, "p")].map(|(user, party)| {
        let destination = Destination::map("map_01").with_party(party);
        builder(&gateways[user % 2], user)
            .destination(destination)
            .connect()
            .unwrap()
    });
    let [p1, q1, q2, p2] = clients.each_mut().map(server_of);
    assert!(p1 == p2);
    assert!(q1 == q2);
    assert!(p1 != q1);
}

#[test]
#[ignore = "needs redis-server"]
fn a_draining_server_gets_nobody_from_redis_and_then_hands_its_players_over() {
    let redis = RedisServer::on_a_free_port();
    let mut old = game_server(&redis, "--server-id old --drain-seconds 600");
    let gateway = gateway(&redis, "");
    let mut player = builder(&gateway, "ada").connect().unwrap();
    assert_eq!(server_of(&mut player), old.game);

    old.process.terminate();
    wait_until(|| ask(&redis, "HGET tickwire:v1:server:old capacity") == 0);
    let new = game_server(&redis, "");
    wait_until(|| ask(&redis, "ZCARD tickwire:v1:running-shared:map_01") == 2);
    let mut newcomers = [1, 2, 3].map(|user| builder(&gateway, user).connect().unwrap());
    assert_eq!(newcomers.each_mut().map(server_of), [&*new.game; 3]);
    assert_eq!(old.count("players"), 1);

    old.process.terminate();
    assert!(old.process.exit_status().success());
    assert_eq!(ask(&redis, "EXISTS tickwire:v1:server:old"), 0);
    assert_eq!(server_of(&mut player), new.game);
}

#[test]
#[ignore = "needs redis-server"]
fn a_player_who_drops_out_during_a_drain_gets_back_through_redis() {
    let redis = RedisServer::on_a_free_port();
    let old = game_server(&redis, "--server-id old --drain-seconds 600");
    let gateway = gateway(&redis, "");
    let bot = bots(&gateway, 1);
    wait_until(|| old.count("players") == 1);
    old.process.terminate();
    wait_until(|| ask(&redis, "HGET tickwire:v1:server:old capacity") == 0);
    let new = game_server(&redis, "");

    bot.signal("STOP");
    wait_until(|| old.count("held_players") == 1);
    let held = old.count("tick");
    wait_until(|| old.count("tick") > held + 30);
    bot.signal("CONT");
    wait_until(|| old.count("players") + new.count("players") == 1);
    assert_eq!(new.count("joins"), 0);
}

#[test]
fn a_member_that_cannot_join_its_fleet_says_why_and_keeps_the_password() {
    // A connected socket holds its port, and nothing listens on it.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let dead = holder.local_addr().unwrap();
    let url = format!("--redis redis://:hunter2@{dead}");
    for (args, status, named) in [
        ("gateway".to_owned(), 2, "--redis"),
        (
            format!("gateway {url}"),
            1,
            &*format!("cannot use Redis at {dead}"),
        ),
        (format!("gateway {url}/x"), 1, "expected a Redis URL"),
        (
            format!("game-server {url} --listen :0"),
            1,
            "set JOIN_TOKEN_SECRET",
        ),
        (
            format!(
                "game-server {url} --listen :0 --join-token-secret {:x<32}",
                ""
            ),
            1,
            "--public-game",
        ),
    ] {
        let mut command = tickwire(&args);
        assert_fails(&mut command, status, named);
        assert!(!String::from_utf8_lossy(&command.output().unwrap().stderr).contains("hunter2"));
    }
}
