//! `tickwire bench`: what a player costs a server, beside what its datagrams alone cost.
//!
//! This process runs the bots on one core. The server, and then the floor, is a child on another.

mod child;
mod floor;
mod host;
mod matches;
mod report;
mod system;

use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;
use tickwire::rpg::Rpg;
use tickwire::transport::Conditions;

use self::child::{Child, Role, Usage};
use self::floor::Load;
use self::report::Outcome;
use crate::options::{self, Security, Switch};
use crate::output;
use crate::swarm::{self, Groups, Swarm};

/// How long the bots play before the measurement, once they have all joined.
const SETTLING: Duration = Duration::from_secs(4);
/// How many bots of a large run decode and predict, to measure what players would see.
const SIGHTED_BOTS: usize = 50;
const JOIN_INTERVAL: Duration = Duration::from_millis(3);
/// How much longer than planned the bots may take to join.
const JOIN_PATIENCE: Duration = Duration::from_secs(20);

#[derive(clap::Args, Debug)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    /// How many bots play
    #[arg(long, default_value_t = 1000, value_parser = swarm::count(), value_name = "N")]
    bots: usize,
    /// They spread out so that each sees about this many others
    #[arg(long, default_value_t = 50, value_name = "K")]
    in_view: usize,
    /// Compare matches of this size with the same bots in one world, and measure no floor
    #[arg(long, conflicts_with = "in_view", value_parser = swarm::count(), value_name = "N")]
    match_size: Option<usize>,
    /// How long the server is measured, and then the floor
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=86_400), value_name = "S")]
    seconds: u64,
    /// Use the delta lane; `off` plays in classic mode
    #[arg(long, default_value = "on")]
    lane: Switch,
    /// A simulated round trip, which makes clients acknowledge less alike
    #[arg(long, default_value = "0", value_parser = options::milliseconds, value_name = "R")]
    rtt_ms: Duration,
    /// Each datagram is up to this much early or late
    #[arg(long, default_value = "0", value_parser = options::milliseconds, value_name = "J")]
    jitter_ms: Duration,
    /// The fraction of datagrams lost, each way
    #[arg(long, default_value = "0", value_parser = options::fraction, value_name = "P")]
    loss: f64,
    /// How many threads, and cores, the server encodes snapshots on
    #[arg(long, default_value_t = 1, value_parser = RangedU64ValueParser::<usize>::new().range(1..=64), value_name = "N")]
    threads: usize,
    /// Play this many times slower, for more bots than their core can run; measures no floor
    #[arg(long, default_value_t = 1, conflicts_with = "match_size", value_parser = clap::value_parser!(u8).range(1..=10), value_name = "N")]
    slow: u8,
    /// Have the server record to this file, as `serve --record` does
    #[arg(long, value_parser = options::path, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// What a child of the benchmark is to do
    #[arg(long, hide = true, value_parser = Role::parse)]
    role: Option<Role>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if let Some(role) = &args.role {
        return role.play();
    }
    if cfg!(debug_assertions) {
        output::progress("This is a debug build, so its figures say nothing about a real server.");
    }
    let (server_cores, bot_cores) = system::share_cores(args.threads)?;
    system::pin(&bot_cores)?;

    if let Some(size) = args.match_size {
        return matches::compare(args, &server_cores, size);
    }

    let (mut outcome, usage) = measure(args, &server_cores, None)?;
    if outcome.is_valid() && args.slow == 1 {
        output::progress(format_args!(
            "Measuring the floor for {} s.",
            args.seconds + 1
        ));
        let load = Load::like(&usage, args.bots);
        let floor = floor::measure(server_cores, load, Duration::from_secs(args.seconds))?;
        outcome.add_floor(&floor, &usage);
    }
    outcome.finish(args.json)
}

/// Starts a server on `cores`, and has the bots play on it.
fn measure(args: &Args, cores: &[usize], groups: Option<Groups>) -> Result<(Outcome, Usage)> {
    let mut server = Child::start(&Role::Server {
        cores: cores.to_vec(),
        players: args.bots,
        threads: args.threads,
        slow: args.slow,
        groups,
        record: args.record.clone(),
    })?;
    let idle = server.usage()?;
    let (bots, usage, bot_cores) = play(args, &mut server, groups)?;
    Ok((Outcome::new(args, bots, &usage, &idle, bot_cores), usage))
}

/// Gives the bots' report, the server's usage, and the cores that the bots took, all for the same
/// stretch of time.
fn play(
    args: &Args,
    server: &mut Child,
    groups: Option<Groups>,
) -> Result<(swarm::Report, Usage, f64)> {
    let gateway: SocketAddr = server.address;
    let game = Arc::new(Rpg::default());
    let mut swarm = Swarm::new(game, gateway.into(), args.bots, &Security::default());
    swarm.set_lane(args.lane == Switch::On);
    (swarm.in_view, swarm.groups) = (Some(args.in_view), groups);
    swarm.conditions = Conditions::from_round_trip(args.rtt_ms, args.jitter_ms, args.loss);
    let slow = u32::from(args.slow);
    let (settling, join_interval) = (SETTLING * slow, JOIN_INTERVAL * slow);
    (swarm.launch_interval, swarm.speed) = (join_interval, 1.0 / f64::from(slow));
    let perfect_link = (args.rtt_ms + args.jitter_ms).is_zero() && args.loss == 0.0;
    if perfect_link && args.in_view + 1 < args.bots {
        swarm.sighted_one_in = args.bots.div_ceil(SIGHTED_BOTS);
    }

    let length = Duration::from_secs(args.seconds);
    let join_deadline = join_interval * args.bots as u32 + JOIN_PATIENCE;
    let (mut joined_at, mut start, mut end) = (None, None, None);
    let report = swarm.run_steered(settling + length, |progress| {
        let elapsed = progress.elapsed;
        if progress.all_playing() || elapsed > join_deadline {
            joined_at.get_or_insert(elapsed);
        }
        let Some(measured) = joined_at.and_then(|at| elapsed.checked_sub(at + settling)) else {
            return Ok(ControlFlow::Continue(()));
        };
        if start.is_none() {
            progress.restart_measurement();
            start = Some((server.usage()?, system::cpu_time()?));
        } else if measured >= length {
            end = Some((server.usage()?, system::cpu_time()?));
            return Ok(ControlFlow::Break(()));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    let measured = start.zip(end);
    let (start, end) = measured.with_context(|| match report.chief_failure() {
        Some(cause) => format!("the run ended before it was measured: {cause}"),
        None => "the run ended before it was measured".to_owned(),
    })?;
    let usage = end.0.since(&start.0);
    let bot_cores = (end.1 - start.1).as_secs_f64() / usage.seconds;
    Ok((report, usage, bot_cores))
}
