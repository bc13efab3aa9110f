//! Games with a flaw, each of which a fault run has to notice.

use tickwire_client::{Client, ClientBuilder, Event};
use tickwire_game::NetId;
use tickwire_replica::{PlayerId, World};
use tickwire_server::ServerBuilder;
use tickwire_sim::{Dice, Fault, FaultConfig, FaultRun, Invariant, Trial, Violation};

use super::setup::YardTrial;
use super::yard::{Letter, Steering, Thing, Yard};
use crate::seconds;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    /// An entity lies beyond what its step can count, and so arrives somewhere else.
    OutOfRange,
    SkipsAPush,
    RepliesToAnotherCommand,
    GivesUpOnAQuietLink,
    ExpectsToSeeEverything,
    Panics,
}

const SOUND: YardTrial = YardTrial { edge: None };

impl Trial<Yard> for Flaw {
    fn server(&self, dice: &mut Dice) -> ServerBuilder<Yard> {
        SOUND.server(dice).configure(|config| match self {
            Self::OutOfRange => config.world.interest_radius = f32::INFINITY,
            Self::ExpectsToSeeEverything => config.world.interest_radius = 1.0,
            _ => {}
        })
    }

    fn client(&self, client: ClientBuilder<Yard>, _: &mut Dice) -> ClientBuilder<Yard> {
        client.configure(|config| {
            if *self == Self::GivesUpOnAQuietLink {
                config.heartbeat.timeout = seconds(2.0);
                config.heartbeat.interval = seconds(3.0);
                config.keep_gateway = false;
            }
        })
    }

    fn input(&self, client: &Client<Yard>, dice: &mut Dice) -> Steering {
        assert!(*self != Self::Panics, "out of cheese");
        SOUND.input(client, dice)
    }

    fn churn(&self, world: &mut World<Yard>, dice: &mut Dice) {
        SOUND.churn(world, dice);
        if *self == Self::OutOfRange {
            world.spawn(Thing {
                position: [1e9, 0.0],
                ..Thing::default()
            });
        }
    }

    fn sees(&self, world: &World<Yard>, player: PlayerId, id: NetId) -> Option<bool> {
        match self {
            Self::ExpectsToSeeEverything => Some(true),
            _ => SOUND.sees(world, player, id),
        }
    }

    fn command(&self, number: u32, dice: &mut Dice) -> Option<Letter> {
        let slip = u32::from(*self == Self::RepliesToAnotherCommand);
        SOUND.command(number + slip, dice)
    }

    fn push(&self, number: u32, dice: &mut Dice) -> Option<Letter> {
        SOUND.push(number, dice)
    }

    fn number_in(&self, event: &Event<Yard>) -> Option<u32> {
        let is_skipped = matches!(event, Event::Push(letter) if letter.number == 3);
        (SOUND.number_in(event)).filter(|_| !(is_skipped && *self == Self::SkipsAPush))
    }
}

fn violation(flaw: Flaw) -> Violation {
    let mut config = FaultConfig::default();
    (config.faults, config.share, config.clients) = (vec![Fault::Churn], 1.0, 1);
    config.settle_limit = seconds(2.0);
    let mut run = FaultRun::new(&flaw, 5, config);
    let played = run.run_for(seconds(8.0));
    let outcome = played.and_then(|()| run.finish());
    outcome.expect_err(&format!("{flaw:?} went unnoticed"))
}

#[test]
fn each_invariant_can_be_broken() {
    for (flaw, invariant, words) in [
        (Flaw::OutOfRange, Invariant::States, "position[0]"),
        (Flaw::SkipsAPush, Invariant::Messages, "Push"),
        (Flaw::RepliesToAnotherCommand, Invariant::Commands, "reply"),
        (
            Flaw::GivesUpOnAQuietLink,
            Invariant::Sessions,
            "no fault explains",
        ),
        (
            Flaw::ExpectsToSeeEverything,
            Invariant::Convergence,
            "lacks",
        ),
        (Flaw::Panics, Invariant::Runs, "out of cheese"),
    ] {
        let violation = violation(flaw);
        assert!(
            violation.invariant == invariant && violation.detail.contains(words),
            "{violation}"
        );
        assert!(violation.to_string().starts_with("seed 5 "));
    }
}
