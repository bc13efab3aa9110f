//! `tickwire sim`.

mod scenario;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use serde::Serialize;
use tickwire::sim::{Conditions, Measurements};

use self::scenario::{Plan, STEP, Scenario, WARM_UP};
use crate::options::{self, Switch};
use crate::output;

#[derive(clap::Args, Debug)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    /// What the player does
    #[arg(long, default_value = "circle")]
    scenario: Scenario,
    /// A kind of network, which the next three flags adjust
    #[arg(long, value_parser = PossibleValuesParser::new(Conditions::PRESETS), ignore_case = true, value_name = "NAME")]
    preset: Option<String>,
    /// The round trip [default: 20]
    #[arg(long, value_parser = options::milliseconds, value_name = "R")]
    rtt_ms: Option<Duration>,
    /// Each datagram is up to this much early or late [default: 4]
    #[arg(long, value_parser = options::milliseconds, value_name = "J")]
    jitter_ms: Option<Duration>,
    /// The fraction of datagrams lost, each way [default: 0]
    #[arg(long, value_parser = options::fraction, value_name = "P")]
    loss: Option<f64>,
    /// Use the delta lane; `off` plays in classic mode
    #[arg(long, default_value = "on")]
    lane: Switch,
    /// How many clients join: the second watches, and the rest play
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(2..=100), value_name = "N")]
    clients: u8,
    /// The clients' frames per second
    #[arg(long, default_value_t = 144, value_parser = clap::value_parser!(u32).range(1..=10_000), value_name = "N")]
    fps: u32,
    /// Simulated seconds of play, of which the first 3 are not measured
    #[arg(long, default_value_t = 55, value_parser = clap::value_parser!(u64).range(4..=3600), value_name = "S")]
    seconds: u64,
    /// The same seed gives the same run
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Write an HTML page with plots
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let plan = args.plan();
    let mut run = plan.start()?;
    run.warm_up();
    run.sim.run_for(Duration::from_secs(args.seconds) - WARM_UP);
    let measured = run.measurements();
    anyhow::ensure!(measured.reconciles > 0, "no snapshot got through this link");

    if let Some(path) = &args.report {
        let title = format!("{}: client 1 plays, client 2 watches", args.scenario.name());
        std::fs::write(path, run.sim.html_report(&title))
            .with_context(|| format!("cannot write {}", path.display()))?;
        output::progress(format_args!("Wrote {}.", path.display()));
    }
    if args.json {
        output::result(serde_json::to_string(&Summary::new(&plan, &measured))?)?;
    } else {
        output::result(format_args!(
            "{} in {} mode, seed {}: {:?} round trip, {:?} jitter, {:.1}% random loss each way.\n\n{}",
            plan.scenario.name(),
            plan.mode(),
            plan.seed,
            plan.link.latency * 2,
            plan.link.jitter,
            plan.link.loss * 100.0,
            measured.to_string().trim_end(),
        ))?;
    }
    Ok(())
}

impl Args {
    fn plan(&self) -> Plan {
        let mut plan = Plan::new(self.scenario, self.lane == Switch::On);
        let preset = self.preset.as_deref().and_then(Conditions::preset);
        let link = &mut plan.link;
        *link = preset.unwrap_or(*link);
        link.latency = self
            .rtt_ms
            .map_or(link.latency, |round_trip| round_trip / 2);
        link.jitter = self.jitter_ms.unwrap_or(link.jitter);
        link.loss = self.loss.unwrap_or(link.loss);
        Plan {
            clients: self.clients,
            fps: self.fps,
            seed: self.seed,
            ..plan
        }
    }
}

#[derive(Serialize)]
struct Summary {
    scenario: &'static str,
    mode: &'static str,
    seed: u64,
    reconciles: u64,
    corrections: u64,
    mean_correction: f64,
    max_correction_steps: f64,
    mean_prediction_error: f64,
    first_misprediction: Option<String>,
    render_ratio: f64,
    mean_input_wait_ticks: f64,
    mean_input_delay_ms: f64,
    late_inputs: u64,
    frozen_share: f64,
    mean_render_delay_ms: f64,
    p99_interpolation_error: f64,
    down_bytes_per_s: f64,
    up_bytes_per_s: f64,
}

impl Summary {
    fn new(plan: &Plan, measured: &Measurements) -> Self {
        Self {
            scenario: plan.scenario.name(),
            mode: plan.mode(),
            seed: plan.seed,
            reconciles: measured.reconciles,
            corrections: measured.corrections,
            mean_correction: measured.mean_correction,
            max_correction_steps: measured.max_correction / STEP,
            mean_prediction_error: measured.mean_prediction_error,
            first_misprediction: measured
                .first_misprediction
                .as_ref()
                .map(ToString::to_string),
            render_ratio: measured.render_ratio,
            mean_input_wait_ticks: measured.mean_input_wait_ticks,
            mean_input_delay_ms: measured.mean_input_delay.as_secs_f64() * 1e3,
            late_inputs: measured.late_inputs,
            frozen_share: measured.frozen_share(),
            mean_render_delay_ms: measured.mean_render_delay.as_secs_f64() * 1e3,
            p99_interpolation_error: measured.p99_interpolation_error,
            down_bytes_per_s: measured.down_bytes_per_second,
            up_bytes_per_s: measured.up_bytes_per_second,
        }
    }
}
