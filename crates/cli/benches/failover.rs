//! Times recovery from killed processes, over loopback. It needs `redis-server`.

// It shares the tests' fixtures, and uses only some of them.
#![allow(dead_code)]

#[cfg(unix)]
#[path = "../tests/process/failover.rs"]
mod failover;
#[cfg(unix)]
#[path = "../../server/src/registry/redis/tests/redis_server.rs"]
mod redis_server;
#[path = "../tests/process/support.rs"]
mod support;

#[cfg(unix)]
fn main() {
    // Longer than the silence that ends a session.
    let seconds_watched = 10;
    failover::survive_failures(300, seconds_watched, |line| println!("{line}"));
    for _ in 0..5 {
        restart(20);
    }
}

#[cfg(not(unix))]
fn main() {
    println!("this benchmark needs Unix");
}

#[cfg(unix)]
fn restart(players: u64) {
    use std::time::{Duration, Instant};

    use support::{Served, wait_until};

    let served = Served::on_free_ports("");
    let (gateway, game) = (served.gateway.clone(), served.game.clone());
    let bots = failover::bots(&served, players);
    wait_until(|| {
        served.count("players") == players && served.count("snapshots_sent") > 30 * players
    });

    drop(served);
    std::thread::sleep(Duration::from_secs(2));
    let served = Served::at(&gateway, &game, "");
    let listening = Instant::now();
    wait_until(|| served.count("players") == players);
    let back = listening.elapsed();

    wait_until(|| served.count("snapshots_sent") > 30 * players);
    let report = failover::report_of(bots);
    assert_eq!([&report["failed"], &report["reconnects"]], [0, players]);
    println!(
        "`serve` killed, and restarted 2 s later: all {players} bots are back {back:.1?} after it listens"
    );
}
