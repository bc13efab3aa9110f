//! The figures of a run, and what makes it valid.

use std::ops::RangeInclusive;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Serialize;
use workload::report::{BotCounts, ServerCounts};
use workload::{IN_VIEW, INPUT_HZ, STATE_HZ, TICK_HZ};

/// Both processes at one moment.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub(crate) at: Instant,
    pub(crate) server: ServerCounts,
    pub(crate) bots: Vec<BotCounts>,
    pub(crate) memory: u64,
}

/// CPU and traffic are for one player and one second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Figures {
    pub(crate) cpu_micros: f64,
    pub(crate) memory_bytes_per_player: f64,
    pub(crate) idle_memory_bytes: f64,
    pub(crate) down_bytes: f64,
    pub(crate) down_packets: f64,
    pub(crate) up_bytes: f64,
    pub(crate) up_packets: f64,
    /// The others that a client had in its world.
    pub(crate) in_view: f64,
    /// The share of the states that were due which the clients decoded.
    pub(crate) updates: f64,
    /// The share of the inputs that were due which took effect on the server.
    pub(crate) inputs: f64,
}

impl Figures {
    /// Fails unless the contender did the whole job, since doing less is cheaper.
    pub(crate) fn between(first: &Reading, last: &Reading, idle_memory: u64) -> Result<Self> {
        let seconds = (last.at - first.at).as_secs_f64();
        let players = last.bots.len() as f64;
        let each = |count: fn(&BotCounts) -> u64| {
            let pairs = first.bots.iter().zip(&last.bots);
            pairs.map(move |(first, last)| (count(last) - count(first)) as f64)
        };
        let all = |count| each(count).sum::<f64>();
        let rate = |count: f64| count / players / seconds;
        ensure!(
            each(|bot| bot.bodies).all(|bodies| bodies > 0.0),
            "a bot saw nothing"
        );

        let views = each(|bot| bot.bodies).zip(each(|bot| bot.looks));
        let due = views.map(|(bodies, looks)| bodies / looks * f64::from(STATE_HZ) * seconds);
        let shares = each(|bot| bot.updates)
            .zip(due.clone())
            .map(|(got, due)| got / due);
        let inputs = (last.server.inputs - first.server.inputs) as f64;
        let ticks = (last.server.ticks - first.server.ticks) as f64;
        let figures = Self {
            cpu_micros: rate((last.server.cpu - first.server.cpu).as_secs_f64() * 1e6),
            memory_bytes_per_player: (last.memory as f64 - idle_memory as f64) / players,
            idle_memory_bytes: idle_memory as f64,
            down_bytes: rate(all(|bot| bot.down.bytes)),
            down_packets: rate(all(|bot| bot.down.packets)),
            up_bytes: rate(all(|bot| bot.up.bytes)),
            up_packets: rate(all(|bot| bot.up.packets)),
            in_view: all(|bot| bot.bodies) / all(|bot| bot.looks) - 1.0,
            updates: all(|bot| bot.updates) / due.sum::<f64>(),
            inputs: rate(inputs) / f64::from(INPUT_HZ),
        };

        let frames = rate(all(|bot| bot.frames)) / f64::from(INPUT_HZ);
        let moving = all(|bot| bot.moving) / all(|bot| bot.bodies);
        require([
            ("ticks", ticks / seconds / f64::from(TICK_HZ), 0.98..=1.02),
            ("frames", frames, 0.97..=1.03),
            ("inputs", figures.inputs, 0.85..=1.03),
            ("updates", figures.updates, 0.98..=1.03),
            (
                "the worst client's updates",
                shares.fold(f64::INFINITY, f64::min),
                0.90..=1.03,
            ),
            (
                "bodies in view",
                figures.in_view / f64::from(IN_VIEW),
                0.88..=1.12,
            ),
            ("moving bodies", moving, 0.99..=1.0),
        ])?;
        Ok(figures)
    }

    /// The median of each figure, if there are any runs.
    pub(crate) fn median(runs: &[Self]) -> Option<Self> {
        let of = |figure: fn(&Self) -> f64| median(runs.iter().map(figure));
        Some(Self {
            cpu_micros: of(|run| run.cpu_micros)?,
            memory_bytes_per_player: of(|run| run.memory_bytes_per_player)?,
            idle_memory_bytes: of(|run| run.idle_memory_bytes)?,
            down_bytes: of(|run| run.down_bytes)?,
            down_packets: of(|run| run.down_packets)?,
            up_bytes: of(|run| run.up_bytes)?,
            up_packets: of(|run| run.up_packets)?,
            in_view: of(|run| run.in_view)?,
            updates: of(|run| run.updates)?,
            inputs: of(|run| run.inputs)?,
        })
    }
}

/// Takes shares of what the workload calls for, each with its name and its bounds.
fn require<const N: usize>(shares: [(&str, f64, RangeInclusive<f64>); N]) -> Result<()> {
    let missed = shares
        .iter()
        .filter(|(_, share, bounds)| !bounds.contains(share));
    let faults = missed.map(|(name, share, _)| format!("{name} at {:.1}%", share * 100.0));
    let faults = Vec::from_iter(faults);
    ensure!(faults.is_empty(), "{}", faults.join(", "));
    Ok(())
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some(values[last / 2].midpoint(values[last.div_ceil(2)]))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use workload::report::Traffic;

    use super::*;

    /// The second 10 s of a flawless run of 100 players, with a change to its last reading.
    fn run(change: fn(&mut Reading)) -> Result<Figures, String> {
        let start = Instant::now();
        let after = |seconds: u64| {
            let traffic = |packets, each| Traffic {
                packets: packets * seconds,
                bytes: packets * each * seconds,
            };
            let bot = BotCounts {
                frames: 30 * seconds,
                updates: 15 * 51 * seconds,
                looks: 7 * seconds,
                bodies: 7 * 51 * seconds,
                moving: 7 * 51 * seconds,
                down: traffic(15, 200),
                up: traffic(30, 40),
            };
            Reading {
                at: start + Duration::from_secs(seconds),
                server: ServerCounts {
                    cpu: Duration::from_millis(50 * seconds),
                    ticks: 60 * seconds,
                    inputs: 3000 * seconds,
                },
                bots: vec![bot; 100],
                memory: 3_000_000,
            }
        };
        let mut last = after(20);
        change(&mut last);
        Figures::between(&after(10), &last, 1_000_000).map_err(|error| error.to_string())
    }

    #[test]
    fn figures_are_for_one_player_and_one_second_of_the_window() {
        let expected = Figures {
            cpu_micros: 500.0,
            memory_bytes_per_player: 20_000.0,
            idle_memory_bytes: 1_000_000.0,
            down_bytes: 3000.0,
            down_packets: 15.0,
            up_bytes: 1200.0,
            up_packets: 30.0,
            in_view: 50.0,
            updates: 1.0,
            inputs: 1.0,
        };
        assert_eq!(run(|_| {}), Ok(expected));
    }

    #[test]
    fn a_contender_that_does_less_gets_no_figures() {
        let fault = |change| run(change).unwrap_err();
        assert_eq!(fault(|last| last.server.ticks -= 60), "ticks at 90.0%");
        assert_eq!(
            fault(|last| last.server.inputs -= 15_000),
            "inputs at 50.0%"
        );
        assert_eq!(fault(|last| last.bots[7].bodies /= 2), "a bot saw nothing");
        assert_eq!(
            fault(|last| last.bots[7].updates -= 1530),
            "the worst client's updates at 80.0%"
        );
        assert_eq!(
            fault(|last| last.bots.iter_mut().for_each(|bot| bot.updates -= 306)),
            "updates at 96.0%"
        );
    }

    #[test]
    fn a_median_is_the_middle_value_or_between_the_middle_two() {
        let of = |values: &[f64]| median(values.iter().copied());
        assert_eq!(of(&[9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(of(&[9.0, 1.0]), Some(5.0));
        assert_eq!(of(&[]), None);
    }
}
