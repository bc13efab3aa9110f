use std::time::Duration;

use tickwire::prelude::*;

use crate::dots::{Dots, Input, OneDotEach};

#[test]
fn a_player_comes_back_from_a_tunnel() -> Result<(), tickwire::sim::SimError> {
    let mut sim = tickwire::sim::Simulation::new(7);
    let server = sim.add_server(ServerBuilder::new(Dots, OneDotEach))?;
    let ann = ClientBuilder::direct(Dots, server.address());
    let ann = sim.add_client(ann, Conditions::mobile())?;
    sim.run_for(Duration::from_secs(2));
    let dot = sim.client(ann).controlled().next().unwrap();

    sim.set_blackout(ann, true);
    sim.run_for(Duration::from_secs(10));
    assert_eq!(sim.client(ann).entities().count(), 0);
    assert!(sim.server(server).world().entity(dot).is_some());

    sim.set_blackout(ann, false);
    assert!(sim.run_until(Duration::from_secs(15), |sim| {
        sim.client(ann).controlled().eq([dot])
    }));
    Ok(())
}

#[test]
fn the_game_survives_random_faults() -> Result<(), tickwire::sim::Violation> {
    use tickwire::sim::{Dice, FaultRun, Trial};

    struct Wander;

    impl Trial<Dots> for Wander {
        fn server(&self, _: &mut Dice) -> ServerBuilder<Dots> {
            ServerBuilder::new(Dots, OneDotEach)
        }

        fn input(&self, _: &Client<Dots>, dice: &mut Dice) -> Input {
            let direction = [dice.within(-1.0..1.0), dice.within(-1.0..1.0)];
            Input { direction }
        }
    }

    (0..2).try_for_each(|seed| FaultRun::check(&Wander, seed).map(drop))
}
