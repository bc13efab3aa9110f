//! How soon bots are back on a `tickwire serve` that was killed and started again.

use std::time::{Duration, Instant};

use crate::failover;
use crate::support::{Served, wait_until};

const DOWNTIME: Duration = Duration::from_secs(2);

pub(crate) fn time(players: u64) -> Duration {
    let has_played = |served: &Served| served.count("snapshots_sent") > 30 * players;
    let served = Served::on_free_ports("");
    let (gateway, game) = (served.gateway.clone(), served.game.clone());
    let bots = failover::bots(&served, players);
    wait_until(|| served.count("players") == players && has_played(&served));

    drop(served);
    std::thread::sleep(DOWNTIME);
    let served = Served::at(&gateway, &game, "");
    let listening = Instant::now();
    wait_until(|| served.count("players") == players);
    let back = listening.elapsed();

    wait_until(|| has_played(&served));
    let report = failover::report_of(bots);
    assert_eq!([&report["failed"], &report["reconnects"]], [0, players]);
    back
}
