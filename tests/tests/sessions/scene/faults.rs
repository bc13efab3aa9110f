//! The range under faults. It has what the fault runs' own game lacks: held triggers, vehicles that
//! change hands at speed, and entities that change their variant.

use std::sync::Arc;

use tickwire::prelude::*;
use tickwire::replica::classic::ClassicAdapter;
use tickwire::seal::Secrets;
use tickwire::server::Admission;
use tickwire::sim::{Dice, FaultRun, Trial};

use super::range::{Controls, Piece, Range};
use super::stage::Shared;

const WALL: f32 = 12.2;

struct RangeTrial;

impl Trial<Range> for RangeTrial {
    fn server(&self, dice: &mut Dice) -> ServerBuilder<Range> {
        ServerBuilder::new(Range { wall: WALL }, Shared::default()).configure(|config| {
            config.admission = Admission::Tokens(Secrets::development_join());
            config.world.interest_radius = f32::INFINITY;
            config.lane_snapshots.max_packet = dice.pick([128, 1150]);
            config.lane_snapshots.budget = dice.pick([100, 8192, 8192]);
        })
    }

    fn adapter(&self) -> Option<Arc<dyn ClassicAdapter<Range>>> {
        Some(Arc::new(Range { wall: WALL }))
    }

    fn input(&self, _: &Client<Range>, dice: &mut Dice) -> Controls {
        Controls {
            trigger: dice.chance(0.4),
            fire: dice.chance(0.1).into(),
        }
    }

    /// A glider has no classic form.
    fn sees(&self, world: &World<Range>, player: PlayerId, id: NetId) -> Option<bool> {
        let is_glider = matches!(world.entity(id)?, Piece::Glider { .. });
        Some(!(is_glider && world.player(player)?.is_classic()))
    }

    fn churn(&self, world: &mut World<Range>, dice: &mut Dice) {
        let (at, drift) = (
            [dice.within(-5.0..5.0), 0.0],
            [0.0, dice.within(-20.0..20.0)],
        );
        let is_first = |id| {
            world
                .players()
                .any(|(_, it)| it.controlled().first() == Some(&id))
        };
        let others = world
            .entities()
            .filter(|(id, it)| !it.is_shot() && !is_first(*id));
        let Some(id) = others.map(|(id, _)| id).nth(dice.below(4)) else {
            world.spawn(Piece::body(at, drift));
            return;
        };
        let player = world.players().nth(dice.below(4)).map(|(id, _)| id);
        match (dice.below(24), player) {
            (0, _) => drop(world.despawn(id)),
            (1, _) => *world.teleport(id).unwrap() = Piece::body(at, drift),
            (2..4, Some(player)) => _ = world.give_control(player, id),
            (4..7, _) => _ = world.release_control(id),
            (7, _) => {
                let piece = world.entity_mut(id).unwrap();
                let at = piece.at();
                *piece = match piece {
                    Piece::Glider { .. } => Piece::body(at, drift),
                    _ => Piece::Glider {
                        lift: 1.0,
                        drift,
                        at,
                    },
                };
            }
            (8, _) => {
                if let Some(Piece::Body(gun)) = world.entity_mut(id) {
                    gun.jammed ^= true;
                }
            }
            _ => {}
        }
    }
}

fn all_pass(seeds: std::ops::Range<u64>) {
    let (mut totals, mut failed) = ([0; 3], Vec::new());
    for seed in seeds {
        match FaultRun::check(&RangeTrial, seed) {
            Ok(it) => {
                totals = [
                    totals[0] + it.spawns,
                    totals[1] + it.rewinds,
                    totals[2] + it.handovers,
                ]
            }
            Err(violation) => {
                println!("{violation}\n");
                failed.push(seed);
            }
        }
    }
    println!("spawns, rewinds and handovers: {totals:?}");
    assert!(failed.is_empty() && !totals.contains(&0), "{failed:?}");
}

#[test]
fn the_range_keeps_every_invariant() {
    all_pass(0..4);
}

#[test]
#[ignore = "slow"]
fn the_range_keeps_every_invariant_on_many_seeds() {
    all_pass(4..100);
}
