//! Games with a flaw, each of which a fault run has to notice.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use tickwire_client::{Client, ClientBuilder, Event, Protocol};
use tickwire_delta::View;
use tickwire_game::NetId;
use tickwire_replica::classic::{ClassicAdapter, EntityRecord, InputRecord};
use tickwire_replica::{PlayerId, World};
use tickwire_server::ServerBuilder;
use tickwire_sim::{Dice, Fault, FaultConfig, FaultRun, Invariant, Oracle, Trial, Violation};

use super::setup::YardTrial;
use super::yard::{Letter, Steering, Thing, Yard};
use crate::seconds;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    /// Its classic adapter gives another answer each time it is asked.
    UnsteadyAdapter,
    SkipsAPush,
    LosesAPress,
    RepliesToAnotherCommand,
    WaitsForNoPong,
    ExpectsToSeeEverything,
    ExpectsToSeeNobodyElse,
    Panics,
}

#[derive(Default)]
struct Unsteady(AtomicI32);

impl ClassicAdapter<Yard> for Unsteady {
    fn write_entity(&self, _: &Thing, _: View, record: &mut EntityRecord) -> bool {
        record.hp = self.0.fetch_add(1, Ordering::Relaxed);
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Thing> {
        Yard.read_entity(record)
    }

    fn omits_global_and_join_data(&self) -> bool {
        true
    }

    fn write_input(&self, input: &Steering) -> InputRecord {
        Yard.write_input(input)
    }

    fn read_input(&self, record: &InputRecord, held: &Steering) -> Steering {
        Yard.read_input(record, held)
    }
}

const SOUND: YardTrial = YardTrial {
    attaches: false,
    edge: None,
    hides: false,
    shares: false,
};

impl Trial<Yard> for Flaw {
    fn server(&self, dice: &mut Dice) -> ServerBuilder<Yard> {
        SOUND.server(dice).configure(|config| match self {
            Self::ExpectsToSeeEverything => config.world.interest_radius = 1.0,
            Self::WaitsForNoPong => config.heartbeat.timeout = seconds(0.003),
            _ => {}
        })
    }

    fn adapter(&self) -> Option<Arc<dyn ClassicAdapter<Yard>>> {
        (*self == Self::UnsteadyAdapter).then(|| Arc::new(Unsteady::default()) as _)
    }

    fn client(&self, client: ClientBuilder<Yard>, _: &mut Dice) -> ClientBuilder<Yard> {
        client.configure(|config| {
            if *self == Self::UnsteadyAdapter {
                config.protocol = Protocol::ClassicSealed;
            }
        })
    }

    fn input(&self, client: &Client<Yard>, dice: &mut Dice) -> Steering {
        assert!(*self != Self::Panics, "out of cheese");
        SOUND.input(client, dice)
    }

    fn press(&self, number: u32, input: &mut Steering) -> bool {
        *self == Self::LosesAPress && (number == 9 || SOUND.press(number, input))
    }

    fn press_in(&self, input: &Steering) -> Option<u32> {
        SOUND.press_in(input)
    }

    fn churn(&self, world: &mut World<Yard>, dice: &mut Dice) {
        SOUND.churn(world, dice);
    }

    fn sees(&self, world: &World<Yard>, player: PlayerId, id: NetId) -> Option<bool> {
        match self {
            Self::ExpectsToSeeEverything => Some(true),
            _ => SOUND.sees(world, player, id),
        }
    }

    fn oracle(&self) -> Option<Oracle<Yard>> {
        match self {
            Self::ExpectsToSeeNobodyElse => Some(|_, player, it| it.owner == Some(player)),
            _ => None,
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
        (Flaw::UnsteadyAdapter, Invariant::States, "hp"),
        (Flaw::SkipsAPush, Invariant::Messages, "Push"),
        (Flaw::LosesAPress, Invariant::Presses, "9 has no outcome"),
        (Flaw::RepliesToAnotherCommand, Invariant::Commands, "reply"),
        (
            Flaw::WaitsForNoPong,
            Invariant::Sessions,
            "no fault explains",
        ),
        (
            Flaw::ExpectsToSeeEverything,
            Invariant::Convergence,
            "lacks",
        ),
        (Flaw::ExpectsToSeeNobodyElse, Invariant::Secrecy, "Nothing"),
        (Flaw::Panics, Invariant::Runs, "out of cheese"),
    ] {
        let violation = violation(flaw);
        assert_eq!(violation.invariant, invariant, "{violation}");
        assert!(violation.detail.contains(words), "{violation}");
        assert_eq!(violation.seed, 5);
    }
}
