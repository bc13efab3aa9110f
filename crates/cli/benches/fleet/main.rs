//! Times a fleet of real processes over loopback. It needs Linux and `redis-server`.
//!
//! Name `failover`, `restart` or `logins` after `--` to run only that.

// It shares the tests' fixtures, and uses only some of them.
#![allow(dead_code)]

#[cfg(unix)]
#[path = "../../tests/process/failover.rs"]
mod failover;
#[cfg(unix)]
mod logins;
#[cfg(unix)]
#[path = "../../../fleet/src/registry/redis/tests/redis_server.rs"]
mod redis_server;
#[cfg(unix)]
mod restart;
#[path = "../../tests/process/support.rs"]
mod support;

#[cfg(unix)]
fn main() {
    let named: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let wanted = |part| named.is_empty() || named.iter().any(|name| name == part);
    if wanted("failover") {
        // Twice the silence that ends a session.
        let seconds_watched = 10;
        failover::survive_failures(300, seconds_watched, |line| println!("{line}"));
    }
    if wanted("restart") {
        let times = [20; 5].map(restart::time);
        println!("`serve` killed and restarted: 20 bots are back {times:.1?} after it listens");
    }
    if wanted("logins") {
        logins::measure(10_000);
    }
}

#[cfg(not(unix))]
fn main() {
    println!("this benchmark needs Linux");
}
