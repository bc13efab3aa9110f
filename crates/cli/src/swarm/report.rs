//! What a swarm measured.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use tickwire::client::Mode;

use super::Swarm;
use super::bot::{Bot, WARM_UP};
use super::latency::Latencies;
use super::tally::Tally;
use crate::output;

/// The result of a run. Its field names are the keys of `--json`, which others rely on.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Report {
    mode: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    lane_declined: Option<String>,
    bots: usize,
    /// Bots that got into the world at least once.
    joined: usize,
    /// Bots that were not in the world at the end.
    pub(crate) failed: usize,
    /// How many bots failed, by cause.
    pub(crate) failures: BTreeMap<String, usize>,
    pub(crate) reconnects: u64,
    pub(crate) snapshots: u64,
    /// The mean time that each bot was measured for. The rates and means are 0 if this is.
    pub(crate) measured_seconds: f64,
    mean_in_view: f64,
    down_bytes_per_client_s: f64,
    up_bytes_per_client_s: f64,
    reconciles: u64,
    corrections: u64,
    mean_correction: f64,
    /// From the frame that predicts a tick to the frame that hears of the server having run it.
    input_to_ack_ms_p50: u64,
    pub(crate) input_to_ack_ms_p99: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) states_checked: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) states_wrong: Option<u64>,
}

impl Report {
    pub(super) fn of(bots: &[Bot], latencies: &Latencies, swarm: &Swarm) -> Self {
        let mut sum = Tally::default();
        let mut failures = BTreeMap::new();
        for bot in bots {
            sum += bot.tally;
            if !bot.is_playing() {
                let cause = bot
                    .problem()
                    .unwrap_or_else(|| "still connecting".to_owned());
                *failures.entry(cause).or_default() += 1;
            }
        }
        let joined = bots.iter().filter(|bot| bot.mode.is_some()).count();
        sum.drop_if_brief(joined);
        let offered = swarm.config.protocol == tickwire::client::Protocol::Lane;
        let any_classic = bots.iter().any(|bot| bot.mode == Some(Mode::Classic));
        let mode = if offered && !any_classic {
            Mode::Lane
        } else {
            Mode::Classic
        };
        let mean = |total: f64, over: f64| if over > 0.0 { total / over } else { 0.0 };
        Self {
            mode: mode.to_string(),
            lane_declined: bots.iter().find_map(|bot| bot.lane_declined.clone()),
            bots: swarm.count,
            joined,
            failed: swarm.count - bots.iter().filter(|bot| bot.is_playing()).count(),
            failures,
            reconnects: sum.joins - joined as u64,
            snapshots: sum.snapshots,
            measured_seconds: mean(sum.seconds, joined as f64),
            mean_in_view: mean(sum.in_view_seconds, sum.sighted_seconds),
            down_bytes_per_client_s: mean(sum.down_bytes as f64, sum.seconds),
            up_bytes_per_client_s: mean(sum.up_bytes as f64, sum.seconds),
            reconciles: sum.reconciles,
            corrections: sum.corrections,
            mean_correction: mean(sum.correction_sum, sum.reconciles as f64),
            input_to_ack_ms_p50: latencies.quantile(0.5),
            input_to_ack_ms_p99: latencies.quantile(0.99),
            states_checked: swarm.ledger.as_ref().map(|_| sum.states_checked),
            states_wrong: swarm.ledger.as_ref().map(|_| sum.states_wrong),
        }
    }

    /// One line of progress.
    pub(super) fn brief(&self) -> String {
        let playing = self.bots - self.failed;
        let mut line = format!(
            "{playing}/{} playing, {} snapshots",
            self.bots, self.snapshots
        );
        if let Some(checked) = self.states_checked {
            line += &format!(", {checked} states checked");
        }
        line
    }

    /// Why the most bots failed, if any did.
    pub(crate) fn chief_failure(&self) -> Option<&str> {
        let chief = self.failures.iter().max_by_key(|(_, count)| **count);
        chief.map(|(cause, _)| cause.as_str())
    }

    /// Prints the report, and fails if a bot did or a state was wrong.
    pub(crate) fn finish(&self, json: bool) -> anyhow::Result<()> {
        if json {
            output::result(serde_json::to_string(self)?)?;
        } else if self.joined > 0 {
            output::result(self)?;
        }
        if let Some(cause) = self.chief_failure() {
            anyhow::bail!("{} of {} bots failed: {cause}", self.failed, self.bots);
        }
        let wrong = self.states_wrong.unwrap_or(0);
        anyhow::ensure!(wrong == 0, "{wrong} received states were not the server's");
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |label, value: String| output::row(f, label, &value);
        let declined = self
            .lane_declined
            .as_ref()
            .map(|why| format!(" (lane declined: {why:?})"));
        row("Mode", self.mode.clone() + &declined.unwrap_or_default())?;
        let Self { joined, failed, .. } = self;
        row("Bots", format!("{joined} joined, {failed} failed"))?;
        if self.reconnects > 0 {
            row("Reconnections", self.reconnects.to_string())?;
        }
        if self.measured_seconds > 0.0 {
            let rate = |bytes: f64| format!("{bytes:.0} bytes/s");
            row("Each bot sees", format!("{:.1} others", self.mean_in_view))?;
            row("Download per client", rate(self.down_bytes_per_client_s))?;
            row("Upload per client", rate(self.up_bytes_per_client_s))?;
            let corrections = format!(
                "{} of {} predictions were moved by the server (mean {:.5} units)",
                self.corrections, self.reconciles, self.mean_correction
            );
            row("Corrections", corrections)?;
            let (p50, p99) = (self.input_to_ack_ms_p50, self.input_to_ack_ms_p99);
            row(
                "Input confirmed after",
                format!("{p50} ms median, {p99} ms p99"),
            )?;
        } else {
            row(
                "Rates",
                format!("not measured: too short a run, as the first {WARM_UP:?} are left out"),
            )?;
        }
        if let Some((checked, wrong)) = self.states_checked.zip(self.states_wrong) {
            let states = format!("{checked} against the server's own record, {wrong} wrong");
            row("States checked", states)?;
        }
        Ok(())
    }
}
