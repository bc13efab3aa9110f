//! The built-in game under seeded faults, as any game can be put.

use std::sync::Arc;

use tickwire::prelude::*;
use tickwire::replica::classic::ClassicAdapter;
use tickwire::rpg::content::AbilityId;
use tickwire::rpg::{Cast, Command, Input, Rpg, RpgAdapter, RpgConfig, RpgRules};
use tickwire::sim::{Dice, FaultRun, Trial};

struct Brawl(Arc<Rpg>);

impl Trial<Rpg> for Brawl {
    fn server(&self, dice: &mut Dice) -> ServerBuilder<Rpg> {
        let mut rules = RpgConfig::default();
        (rules.seed, rules.mobs, rules.mob_spread) = (dice.below(1000) as u64, 2, 5.0);
        ServerBuilder::new(self.0.clone(), RpgRules::new(rules))
    }

    fn adapter(&self) -> Option<Arc<dyn ClassicAdapter<Rpg>>> {
        Some(Arc::new(RpgAdapter::new(self.0.clone())))
    }

    fn input(&self, client: &Client<Rpg>, dice: &mut Dice) -> Input {
        let other = client.entities().nth(dice.below(6));
        let target = other.as_ref().and_then(|other| other.id.net_id());
        let cast = other.filter(|_| dice.chance(0.3)).map(|other| Cast {
            ability: dice.pick([AbilityId::FROST_BOLT, AbilityId::SNARE, AbilityId::QUAKE]),
            target,
            aim: other.state.position(),
        });
        Input {
            direction: [0; 2].map(|_| dice.within(-0.7..0.7)),
            jump: dice.chance(0.1).into(),
            attack: target.into(),
            cast: cast.into(),
        }
    }

    fn command(&self, number: u32, _: &mut Dice) -> Option<Command> {
        Some(Command::Say(number.to_string()))
    }
}

/// `TICKWIRE_RPG_SEEDS` says how many to run.
#[test]
fn the_built_in_game_keeps_every_invariant() {
    let seeds = std::env::var("TICKWIRE_RPG_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let report = FaultRun::check(&Brawl(Arc::default()), seed).unwrap();
        assert!(report.states > 0, "seed {seed}: {report:?}");
    }
}
