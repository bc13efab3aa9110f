//! `tickwire demo`.

use std::sync::Arc;
use std::time::Duration;

use tickwire::rpg::Rpg;
use tickwire::seal::{Entropy, Secrets};
use tickwire::transport::Conditions;

use crate::ledger::Ledger;
use crate::options::{self, Security, Switch};
use crate::output;
use crate::stack::{Plan, Stack};
use crate::swarm::{self, Swarm};

#[derive(clap::Args, Debug)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    /// How many bots play, all in view of each other
    #[arg(long, default_value_t = 32, value_parser = swarm::count(), value_name = "N")]
    bots: usize,
    /// How long they play; 0 is until Ctrl-C
    #[arg(long, default_value = "10", value_parser = options::seconds, value_name = "S")]
    seconds: Duration,
    /// The simulated round trip
    #[arg(long, default_value = "80", value_parser = options::milliseconds, value_name = "R")]
    rtt_ms: Duration,
    /// Each datagram is up to this much early or late
    #[arg(long, default_value = "10", value_parser = options::milliseconds, value_name = "J")]
    jitter_ms: Duration,
    /// The fraction of datagrams lost, each way
    #[arg(long, default_value = "0.02", value_parser = options::fraction, value_name = "P")]
    loss: f64,
    /// Use the delta lane; `off` plays in classic mode, as a plain protocol 3 client does
    #[arg(long, default_value = "on")]
    lane: Switch,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    security: Security,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let ledger = Ledger::default();
    let recorder = ledger.clone();
    let stack = plan(args.bots, &args.security)?
        .start(move |world| recorder.record(world.tick(), world))?;
    output::progress(format_args!(
        "Gateway on {} (TCP), game server on {} (UDP).\n\
         Simulated network: {:?} round trip, {:?} jitter, {:.1}% loss each way.",
        stack.gateway.local_addr(),
        stack.server.local_addr(),
        args.rtt_ms,
        args.jitter_ms,
        args.loss * 100.0,
    ));

    let mut swarm = swarm(&stack, args.bots, &args.security, ledger);
    swarm.set_lane(args.lane == Switch::On);
    swarm.conditions = Conditions::from_round_trip(args.rtt_ms, args.jitter_ms, args.loss);
    swarm.run(args.seconds)?.finish(args.json)
}

fn plan(bots: usize, security: &Security) -> anyhow::Result<Plan> {
    let join_secrets = Secrets::generate(&mut Entropy::from_os()?);
    let mut plan = Plan::new(Rpg::default(), security, join_secrets, bots);
    plan.rules.mobs = 0;
    plan.rules.spawn_spread = swarm::CROWD_RADIUS;
    Ok(plan)
}

fn swarm(stack: &Stack, bots: usize, security: &Security, ledger: Ledger) -> Swarm {
    let game = stack.server.with_world(|world| Arc::clone(world.game()));
    let mut swarm = Swarm::new(game, stack.gateway.local_addr().into(), bots, security);
    swarm.config.transport.datagram_key = security.encryption.key();
    swarm.ledger = Some(ledger);
    swarm
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays until 200 states are checked against a ledger that is `skew` ticks off. With a
    /// skew it plays on until most are wrong, since a bot that a stall holds still is right at any.
    fn wrong_states(lane: bool, skew: u64) -> u64 {
        let (security, ledger) = (Security::default(), Ledger::default());
        let recorder = ledger.clone();
        let plan = plan(4, &security).unwrap();
        let stack = plan
            .start(move |world| recorder.record(world.tick() + skew, world))
            .unwrap();
        let mut swarm = swarm(&stack, 4, &security, ledger);
        swarm.set_lane(lane);
        let report = swarm
            .run_steered(Duration::ZERO, |progress| {
                let report = progress.report();
                anyhow::ensure!(progress.elapsed.as_secs() < 60, "{report:?}");
                let checked = report.states_checked.unwrap_or(0);
                let shows_skew = skew == 0 || report.states_wrong > Some(checked / 2);
                Ok(match checked >= 200 && shows_skew {
                    true => std::ops::ControlFlow::Break(()),
                    false => std::ops::ControlFlow::Continue(()),
                })
            })
            .unwrap();
        assert!(report.states_checked >= Some(200), "{report:?}");
        report.states_wrong.unwrap()
    }

    #[test]
    fn true_states_pass_the_check_in_both_modes() {
        assert_eq!((wrong_states(true, 0), wrong_states(false, 0)), (0, 0));
    }

    #[test]
    fn states_one_tick_off_are_counted_as_wrong_in_both_modes() {
        assert!(wrong_states(true, 1) > 100);
        assert!(wrong_states(false, 1) > 100);
    }
}
