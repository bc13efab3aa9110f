//! The server under measurement: the gateway and game server of `serve`, with no mobs.

use std::path::Path;

use anyhow::Result;
use tickwire::replay::{Recorder, RecorderConfig};
use tickwire::rpg::Rpg;
use tickwire::seal::Secrets;
use tickwire::transport::Rate;
use tickwire_server::TickTimes;
use tickwire_transport::Traffic;

use super::child::{self, Flow, Spread};
use crate::options::Security;
use crate::replay::RulesNotes;
use crate::stack::Plan;
use crate::swarm::{self, Groups};

pub(super) fn serve(
    players: usize,
    threads: usize,
    slow: u8,
    groups: Option<Groups>,
    record: Option<&Path>,
) -> Result<()> {
    let (security, secrets) = (Security::default(), Secrets::development_join());
    let mut plan = Plan::new(Rpg::default(), &security, secrets, players);
    let notes = RulesNotes {
        mobs: 0,
        spawn_spread: swarm::CROWD_RADIUS,
        allow_warp: true,
        saves: false,
    };
    plan.rules = notes.config();
    if let Some(path) = record {
        let mut config = RecorderConfig::default();
        config.notes = serde_json::to_string(&notes)?;
        plan.recorder = Some(Recorder::to_file_with(path, config)?);
    }
    plan.server.snapshot_threads = threads;
    plan.server.transport.accept_rate = Rate::per_second(1000);
    if let Some(groups) = groups {
        plan.server.world.interest_radius = groups.view_radius();
        plan.match_size = groups.in_matches.then_some(groups.size);
    }
    let stack = plan.start(|_| {})?;
    (stack.server).with_world(|world| world.set_speed(1.0 / f32::from(slow)))?;

    let mut earlier = TickTimes::default();
    child::answer(stack.gateway.local_addr(), |usage| {
        let stats = stack.server.stats();
        let flow = |Traffic {
                        datagrams, bytes, ..
                    }| Flow { datagrams, bytes };
        usage.sent = flow(stats.transport.sent);
        usage.received = flow(stats.transport.received);
        usage.ticks_skipped = stats.ticks_skipped;
        usage.snapshots_thinned = stats.snapshots_thinned;
        let recent = stats.tick_times.since(&earlier);
        let [p50, p99, max] =
            [0.5, 0.99, 1.0].map(|share| recent.quantile(share).as_secs_f64() * 1e3);
        usage.tick_ms = Spread { p50, p99, max };
        earlier = stats.tick_times;
    })
}
