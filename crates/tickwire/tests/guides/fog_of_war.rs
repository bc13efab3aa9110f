use std::time::Duration;

use tickwire::prelude::*;
use tickwire::replica::Team;
use tickwire::sim::{SimError, Simulation};

#[derive(Clone, Debug, Delta)]
struct Unit {
    #[delta(step = 0.01)]
    x: f32,
    #[delta(team_only)]
    ammo: u8,
}

struct War;

impl Game for War {
    type Input = bool;
    type Entity = Unit;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = bool;

    fn step(&self, unit: &mut Unit, marches: &bool, context: &mut StepContext<'_, Self>) {
        unit.x -= f32::from(*marches) * 10.0 * context.dt();
    }

    fn position(unit: &Unit) -> Option<[f32; 3]> {
        Some([unit.x, 0.0, 0.0])
    }
}

struct Fog;

impl Rules<War> for Fog {
    fn join(&mut self, world: &mut World<War>, id: PlayerId, east: &bool) -> Result<(), Refusal> {
        let (team, side) = (Team((*east).into()), if *east { 1.0 } else { -1.0 });
        let unit = |distance: f32| Unit {
            x: side * distance,
            ammo: 30,
        };
        world.set_team(id, Some(team))?;
        world.spawn_for(id, unit(100.0));

        let tower = world.spawn(unit(40.0));
        world.set_entity_team(tower, Some(team))?;
        world.set_lookout(tower, Some(25.0))?;
        Ok(())
    }
}

fn server() -> ServerBuilder<War> {
    ServerBuilder::new(War, Fog).configure(|config| config.world.interest_radius = 10.0)
}

#[test]
fn a_tower_spots_the_raider_and_not_its_ammo() -> Result<(), SimError> {
    let mut sim = Simulation::new(7);
    let server = sim.add_server(server())?;
    let player = |east| ClientBuilder::direct(War, server.address()).join_data(east);
    let defender = sim.add_client(player(false), Conditions::mobile())?;
    let raider = sim.add_client(player(true), Conditions::mobile())?;
    sim.client_mut(raider).set_input(true);

    let enemy = |sim: &Simulation<War>| {
        let mut units = sim.client(defender).entities().map(|drawn| drawn.state);
        units.find(|unit| unit.x > -39.0)
    };
    assert!(sim.run_until(Duration::from_secs(20), |sim| enemy(sim).is_some()));
    let spotted = enemy(&sim).unwrap();
    assert!((-17.0..-14.9).contains(&spotted.x), "{spotted:?}");
    assert_eq!(spotted.ammo, 0);
    Ok(())
}
