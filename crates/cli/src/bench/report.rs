//! What a benchmark found, or why it found nothing.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tickwire::server::ServerConfig;

use super::Args;
use super::child::{Flow, Spread, Usage};
use crate::{output, swarm};

/// The least share of the snapshots that the network did not lose which has to arrive.
const ENOUGH_SNAPSHOTS: f64 = 0.99;
/// Beyond the network's own delay, more than this means that one end has fallen behind.
const MOST_DELAY: Duration = Duration::from_millis(400);
/// How far the floor's traffic may be from the server's.
const FLOOR_TOLERANCE: f64 = 0.02;

/// Its field names are the keys of `--json`.
#[derive(Debug, Serialize)]
pub(super) struct Outcome {
    valid: bool,
    /// Why the run is not a result.
    invalid_because: Vec<String>,
    #[serde(flatten)]
    bots: swarm::Report,
    snapshots_delivered: f64,
    snapshots_thinned: u64,
    ticks_skipped: u64,
    bot_cores: f64,
    slow: u8,
    /// Only in a valid run.
    #[serde(flatten)]
    cost: Option<Cost>,
}

#[derive(Debug, Serialize)]
struct Cost {
    server_cores: f64,
    server_us_per_player_s: f64,
    #[serde(flatten)]
    floor: Option<Floor>,
    server_memory_bytes: u64,
    memory_bytes_per_player: u64,
    tick_ms: Spread,
    datagrams_sent_s: f64,
    datagrams_received_s: f64,
}

#[derive(Debug, Serialize)]
struct Floor {
    floor_cores: f64,
    times_floor: f64,
}

impl Outcome {
    pub(super) fn new(
        args: &Args,
        bots: swarm::Report,
        server: &Usage,
        idle: &Usage,
        bot_cores: f64,
    ) -> Self {
        // Rates are for each second of the game, which is what a server at full speed would need.
        let slow = f64::from(args.slow);
        let (cores, seconds) = (server.cores() * slow, server.seconds / slow);
        let due = f64::from(ServerConfig::default().snapshot_rate) * bots.measured_seconds / slow;
        let delivered = bots.snapshots as f64 / (due * args.bots as f64).max(1.0);
        let mut outcome = Self {
            valid: true,
            invalid_because: Vec::new(),
            snapshots_delivered: delivered,
            snapshots_thinned: server.snapshots_thinned,
            ticks_skipped: server.ticks_skipped,
            bot_cores,
            slow: args.slow,
            cost: Some(Cost {
                server_cores: cores,
                server_us_per_player_s: cores * 1e6 / args.bots as f64,
                floor: None,
                server_memory_bytes: server.peak_memory,
                memory_bytes_per_player: (server.peak_memory - idle.peak_memory) / args.bots as u64,
                tick_ms: server.tick_ms,
                datagrams_sent_s: server.sent.datagrams as f64 / seconds,
                datagrams_received_s: server.received.datagrams as f64 / seconds,
            }),
            bots,
        };
        if let Some(cause) = outcome.bots.chief_failure() {
            outcome.reject(format!("{} bots failed: {cause}", outcome.bots.failed));
        }
        if outcome.bots.reconnects > 0 {
            outcome.reject(format!("{} sessions broke", outcome.bots.reconnects));
        }
        if delivered < ENOUGH_SNAPSHOTS * (1.0 - args.loss) {
            outcome.reject(format!(
                "only {:.1}% of the snapshots arrived: the server used {:.2} cores and left out \
                 {}, and the bots used {bot_cores:.2}",
                delivered * 100.0,
                server.cores(),
                server.snapshots_thinned,
            ));
        }
        let delay = Duration::from_millis(outcome.bots.input_to_ack_ms_p99);
        if delay > args.rtt_ms + 4 * args.jitter_ms + MOST_DELAY * args.slow.into() {
            outcome.reject(format!("inputs took up to {delay:?} to be confirmed"));
        }
        outcome
    }

    pub(super) fn is_valid(&self) -> bool {
        self.valid
    }

    pub(super) fn add_floor(&mut self, floor: &Usage, server: &Usage) {
        let matches = |flow: fn(&Usage) -> Flow| {
            let rate = |usage: &Usage| flow(usage).datagrams as f64 / usage.seconds;
            (rate(floor) / rate(server) - 1.0).abs() <= FLOOR_TOLERANCE
        };
        if !(matches(|usage| usage.sent) && matches(|usage| usage.received)) {
            self.reject("the floor did not move as many datagrams as the server".to_owned());
        }
        if let Some(cost) = &mut self.cost {
            cost.floor = Some(Floor {
                floor_cores: floor.cores(),
                times_floor: cost.server_cores / floor.cores(),
            });
        }
    }

    /// Prints the outcome, and fails if it is invalid.
    pub(super) fn finish(&self, json: bool) -> Result<()> {
        if json {
            output::result(serde_json::to_string(self)?)?;
        } else if self.valid {
            output::result(self)?;
        }
        self.require_valid()
    }

    pub(super) fn require_valid(&self) -> Result<()> {
        let reasons = self.invalid_because.join("; ");
        anyhow::ensure!(self.valid, "the run is invalid, because {reasons}");
        Ok(())
    }

    fn reject(&mut self, reason: String) {
        (self.valid, self.cost) = (false, None);
        self.invalid_because.push(reason);
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bots.fmt(f)?;
        let Some(cost) = &self.cost else {
            return Ok(());
        };
        if self.slow > 1 {
            let note = "times; the server's CPU is for each second of the game";
            output::row(f, "Slowed", &format!("{} {note}", self.slow))?;
        }
        let Spread { p50, p99, max } = cost.tick_ms;
        let rows = [
            (
                "Snapshots delivered",
                format!("{:.2}%", self.snapshots_delivered * 100.0),
            ),
            (
                "Server CPU",
                format!(
                    "{:.3} cores, {:.0} µs per player and second",
                    cost.server_cores, cost.server_us_per_player_s
                ),
            ),
            (
                "Floor",
                cost.floor.as_ref().map_or("not measured".to_owned(), |floor| {
                    format!(
                        "{:.3} cores for the datagrams alone; the server takes {:.2} times that",
                        floor.floor_cores, floor.times_floor
                    )
                }),
            ),
            (
                "Server memory",
                format!(
                    "{:.1} MB at its peak, {:.1} KB per player",
                    cost.server_memory_bytes as f64 / 1e6,
                    cost.memory_bytes_per_player as f64 / 1e3
                ),
            ),
            (
                "Busy time per tick",
                format!("{p50:.2} ms median, {p99:.2} ms p99, {max:.2} ms longest"),
            ),
            ("Bots' CPU", format!("{:.2} cores", self.bot_cores)),
        ];
        rows.iter()
            .try_for_each(|(label, value)| output::row(f, label, value))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    fn usage(cpu_seconds: f64, datagrams: u64) -> Usage {
        let flow = Flow {
            datagrams,
            bytes: 0,
        };
        Usage {
            seconds: 10.0,
            cpu_seconds,
            sent: flow,
            received: flow,
            ..Usage::default()
        }
    }

    /// The JSON of ten bots that played for ten seconds.
    fn run(floor_datagrams: u64, spoil: fn(&mut swarm::Report)) -> serde_json::Value {
        let mut bots = swarm::Report::default();
        (bots.snapshots, bots.measured_seconds) = (1500, 10.0);
        spoil(&mut bots);
        let (args, server) = (
            Line::parse_from(["", "--bots", "10"]).args,
            usage(3.0, 1000),
        );
        let mut outcome = Outcome::new(&args, bots, &server, &Usage::default(), 0.5);
        outcome.add_floor(&usage(1.5, floor_datagrams), &server);
        serde_json::to_value(outcome).unwrap()
    }

    #[test]
    fn a_slowed_run_gives_the_cost_at_full_speed() {
        let mut bots = swarm::Report::default();
        (bots.snapshots, bots.measured_seconds) = (500, 10.0);
        let args = Line::parse_from(["", "--bots", "10", "--slow", "3"]).args;
        let outcome = Outcome::new(&args, bots, &usage(2.5, 1000), &Usage::default(), 0.5);
        let cost = outcome.cost.unwrap();
        assert_eq!((cost.server_cores, cost.datagrams_sent_s), (0.75, 300.0));
    }

    #[test]
    fn a_run_that_fell_short_in_any_way_gives_no_figures() {
        assert_eq!(run(1000, |_| {})["times_floor"], 2.0);
        let spoiled = [
            run(1000, |bots| bots.snapshots = 1480),
            run(1000, |bots| _ = bots.failures.insert("kicked".into(), 1)),
            run(1000, |bots| bots.reconnects = 1),
            run(1000, |bots| bots.input_to_ack_ms_p99 = 900),
            run(900, |_| {}),
        ];
        for outcome in spoiled {
            assert!(outcome["valid"] == false, "{outcome}");
            assert!(outcome.get("server_cores").is_none(), "{outcome}");
        }
    }
}
