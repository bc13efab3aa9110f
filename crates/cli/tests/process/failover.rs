//! A fleet of real processes, and the failures that it has to survive. The tests run this with a
//! few bots, and the `fleet` benchmark times it with many.

use std::process::{Command, Stdio};
use std::time::Instant;

use tickwire::client::ConnectError;

use crate::redis_server::RedisServer;
use crate::support::*;

const SNAPSHOT_RATE: u64 = 15;

pub(crate) fn gateway(redis: &RedisServer, more: &str) -> Served {
    member(redis, "gateway", more)
}

pub(crate) fn game_server(redis: &RedisServer, more: &str) -> Served {
    member(redis, "game-server", more)
}

fn member(redis: &RedisServer, command: &str, more: &str) -> Served {
    let args = format!("{command} --listen 127.0.0.1:0 --metrics 127.0.0.1:0 {more}");
    Served::start(tickwire(&args).env("REDIS_URL", redis.url()))
}

pub(crate) fn redis_cli(redis: &RedisServer, command: &str) -> String {
    let url = redis.url().replace("//:", "//default:");
    let output = Command::new("redis-cli")
        .args(["-u", &url])
        .args(command.split(' '))
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

/// The number that Redis gives for a command.
pub(crate) fn ask(redis: &RedisServer, command: &str) -> u64 {
    redis_cli(redis, command).trim().parse().unwrap()
}

pub(crate) fn bots(gateway: &Served, count: u64) -> Process {
    let args = format!(
        "bots --gateway {} --count {count} --in-view 50 --seconds 0 --json",
        gateway.gateway
    );
    Process(
        tickwire(&args)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    )
}

/// Stops the bots, and gives their report.
pub(crate) fn report_of(mut bots: Process) -> serde_json::Value {
    bots.terminate();
    serde_json::from_reader(bots.0.stdout.take().unwrap()).unwrap()
}

pub(crate) fn total(servers: &[Served], name: &str) -> u64 {
    servers.iter().map(|server| server.count(name)).sum()
}

/// Watches `seconds` worth of snapshots go out with nobody leaving or joining, and gives the rate
/// at which each player got them.
fn watch_play(servers: &[Served], players: u64, seconds: u64) -> f64 {
    let (joins, before) = (total(servers, "joins"), total(servers, "snapshots_sent"));
    let started = Instant::now();
    let sent = wait_for(|| {
        assert_eq!(
            (total(servers, "players"), total(servers, "joins")),
            (players, joins)
        );
        Some(total(servers, "snapshots_sent") - before)
            .filter(|sent| *sent >= seconds * SNAPSHOT_RATE * players)
    });
    sent as f64 / players as f64 / started.elapsed().as_secs_f64()
}

/// Runs two gateways, three game servers and `players` bots, a multiple of six, through the loss
/// of a game server, of a gateway and of Redis. Play is watched for `seconds` after each.
pub(crate) fn survive_failures(players: u64, seconds: u64, mut note: impl FnMut(String)) {
    let mut redis = RedisServer::on_a_free_port();
    let mut servers = Vec::from(
        ["a", "b", "c"]
            .map(|id| game_server(&redis, &format!("--server-id {id} --capacity {players}"))),
    );
    wait_until(|| ask(&redis, "ZCARD tickwire:v1:running-shared:map_01") == 3);
    let [doomed_gateway, gateway] = [(); 2].map(|()| gateway(&redis, ""));
    let swarms = [&doomed_gateway, &gateway].map(|gateway| bots(gateway, players / 2));
    wait_until(|| total(&servers, "players") == players);
    let spread: Vec<_> = servers
        .iter()
        .map(|server| server.count("players"))
        .collect();
    assert_eq!(spread, [players / 3; 3]);
    let rate = watch_play(&servers, players, seconds);
    note(format!(
        "{players} bots play, {spread:?} to a server, at {rate:.1} snapshots/s each"
    ));

    let killed = Instant::now();
    servers.pop();
    wait_until(|| total(&servers, "players") == players);
    note(format!(
        "game server killed: its {} bots play on the others after {:.1?}",
        spread[2],
        killed.elapsed()
    ));

    drop(doomed_gateway);
    let rate = watch_play(&servers, players, seconds);
    note(format!(
        "gateway killed: no session ends, and {rate:.1} snapshots/s go on"
    ));

    redis.kill();
    wait_until(|| gateway.get("/readyz").0 == 503);
    let refusal = outcome(&mut builder(&gateway, "late").connect().unwrap());
    let Err(ConnectError::Refused { error, .. }) = refusal else {
        panic!("{refusal:?}")
    };
    assert_eq!(
        (&error, gateway.get("/healthz").0),
        (&tickwire::client::Reason::SessionCreationFailed, 200)
    );
    let rate = watch_play(&servers, players, seconds);
    note(format!(
        "Redis killed: no session ends, {rate:.1} snapshots/s go on, and a login gets {error:?}"
    ));

    redis.restart_empty();
    let restarted = Instant::now();
    let count = |command| ask(&redis, command);
    wait_until(|| count("HLEN tickwire:v1:live:a") + count("HLEN tickwire:v1:live:b") == players);
    wait_until(|| gateway.get("/readyz").0 == 200);
    let refilled = restarted.elapsed();
    let mut late = builder(&gateway, "late").connect().unwrap();
    outcome(&mut late).unwrap();
    note(format!(
        "Redis restarted empty: it has every player again after {refilled:.2?}, and a new one plays after {:.2?}",
        restarted.elapsed()
    ));

    let reports = swarms.map(report_of);
    let sum = |name| {
        reports
            .iter()
            .map(|report| report[name].as_u64().unwrap())
            .sum::<u64>()
    };
    let [joined, failed, reconnects] = ["joined", "failed", "reconnects"].map(sum);
    assert_eq!([joined, failed, reconnects], [players, 0, spread[2]]);
    note(format!(
        "the bots' own count: {joined} joined, {failed} failed, {reconnects} reconnected"
    ));
}
