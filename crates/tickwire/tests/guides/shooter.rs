use std::time::Duration;

use tickwire::prelude::*;
use tickwire::sim::{SimError, Simulation};

#[derive(Clone, Debug, Default, Delta)]
struct Input {
    #[delta(range = -1.0..=1.0, step = 0.01)]
    strafe: f32,
    fire: Press<Aim>,
}

#[derive(Clone, Copy, Debug, Delta)]
struct Aim(#[delta(angle, step = 0.001)] f32);

#[derive(Clone, Debug, Default, Delta)]
struct Soldier {
    #[delta(step = 0.01)]
    position: [f32; 2],
    wounds: u32,
    #[delta(owner_only)]
    last_shot: Option<Tick>,
}

struct Duel;

impl Game for Duel {
    type Input = Input;
    type Entity = Soldier;
    type Global = ();
    type Event = Aim;
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, soldier: &mut Soldier, input: &Input, context: &mut StepContext<'_, Self>) {
        soldier.position[1] += input.strafe * 6.0 * context.dt();
        let now = context.tick();
        let is_loaded = soldier.last_shot.is_none_or(|shot| now >= shot + 20);
        if let Some(&aim) = input.fire.get().filter(|_| is_loaded) {
            soldier.last_shot = Some(now);
            context.effect(aim); // The muzzle flash.
        }
    }

    fn position(soldier: &Soldier) -> Option<[f32; 3]> {
        Some([soldier.position[0], soldier.position[1], 0.0])
    }
}

struct Referee;

impl Rules<Duel> for Referee {
    fn join(&mut self, world: &mut World<Duel>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        let mut soldier = Soldier::default();
        soldier.position[0] = 20.0 * world.entity_count() as f32;
        world.spawn_for(player, soldier);
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Duel>) {
        let shooters = world.entities().map(|(id, _)| id);
        let victims: Vec<_> = shooters.filter_map(|id| victim_of(world, id)).collect();
        for victim in victims {
            if let Some(soldier) = world.entity_mut(victim) {
                soldier.wounds += 1;
            }
        }
    }
}

/// Whom this soldier has hit, if it fired on this tick.
fn victim_of(world: &World<Duel>, shooter: NetId) -> Option<NetId> {
    let fired = |soldier: &&Soldier| soldier.last_shot == Some(world.tick());
    let from = world.entity(shooter).filter(fired)?.position;
    let player = world.controller(shooter)?;
    let (sin, cos) = world.player(player)?.input().fire.get()?.0.sin_cos();
    world.entities().map(|(id, _)| id).find(|&target| {
        world.as_seen_by(player, target).is_some_and(|seen| {
            // Your ray cast goes here.
            let [x, y] = [0, 1].map(|axis| seen.position[axis] - from[axis]);
            target != shooter && x * cos + y * sin > 0.0 && (x * sin - y * cos).abs() < 0.4
        })
    })
}

fn hits_of_ten(max_rewind: Duration) -> Result<u32, SimError> {
    let mut sim = Simulation::new(7);
    let server = ServerBuilder::new(Duel, Referee).configure(|it| it.max_rewind = max_rewind);
    let server = sim.add_server(server)?;
    let player = || ClientBuilder::direct(Duel, server.address());
    let shooter = sim.add_client(player(), Conditions::mobile())?;
    let runner = sim.add_client(player(), Conditions::mobile())?;
    let (strafe, fire) = (1.0, Press::default());
    sim.client_mut(runner).set_input(Input { strafe, fire });
    sim.run_for(Duration::from_secs(3));

    for _ in 0..10 {
        let client = sim.client_mut(shooter);
        let drawn = |mine| client.entities().find(|it| it.controlled == mine).unwrap();
        let (from, to) = (drawn(true).state.position, drawn(false).state.position);
        let fire = Some(Aim((to[1] - from[1]).atan2(to[0] - from[0]))).into();
        client.set_input(Input { strafe: 0.0, fire });
        sim.run_for(Duration::from_millis(500));
    }
    let soldiers = sim.server(server).world().entities();
    Ok(soldiers.map(|(_, soldier)| soldier.wounds).sum())
}

#[test]
fn a_shot_hits_what_was_on_screen() -> Result<(), SimError> {
    assert_eq!(hits_of_ten(Duration::from_secs(1))?, 10);
    assert!(hits_of_ten(Duration::ZERO)? < 3);
    Ok(())
}
