//! The requests of an external simulation. The engine checks their order as it runs them.

use tickwire::game::{Change, Request, Step};
use tickwire::prelude::*;
use tickwire::seal::Secrets;
use tickwire::server::Admission;
use tickwire::sim::{Dice, FaultRun, Trial};

use super::engine::Engine;
use super::rink::{Disc, Keeper, Rink, Rule, Stage, Stick, TICK, clean};
use crate::support::SECOND;

/// What the restores in an engine's log have said of `id`, other than that it was right.
fn changes(engine: &mut Engine, id: NetId) -> Vec<Option<Change>> {
    let told = engine.restores.drain(..).filter_map(|restore| {
        let member = restore.members.iter().find(|it| it.0 == id);
        let removed = restore.removed.contains(&id).then_some(None);
        member.map(|it| Some(it.2)).or(removed)
    });
    told.filter(|change| *change != Some(Change::Same))
        .collect()
}

#[test]
fn a_restore_says_what_became_of_each_member_on_a_client_and_on_a_hosted_server() {
    let mut stage = Stage::<true>::new(|config| config.auto_tick = false);
    let client = ClientBuilder::direct(Rink, stage.server.address());
    let client = stage.sim.add_client(client, clean()).unwrap();
    let engines = std::rc::Rc::new(std::cell::RefCell::new([
        Engine::default(),
        Engine::default(),
    ]));
    let shared = engines.clone();
    stage.sim.set_late_script(client, move |_, client| {
        while let Some(mut request) = client.poll_request() {
            shared.borrow_mut()[0].run(&mut request);
            client.answer(request);
        }
    });
    // The rules' own engine would panic at a step, since it has had no restore.
    let play = |stage: &mut Stage<true>| {
        for _ in 0..90 {
            let now = stage.sim.instant();
            let core = stage.sim.server_mut(stage.server);
            while let Some(mut request) = core.poll_request() {
                engines.borrow_mut()[1].run(&mut request);
                core.answer(request);
            }
            core.tick(now);
            stage.sim.run_for(TICK);
        }
    };
    play(&mut stage);
    stage.sim.client_mut(client).set_input(Stick::along(-1.0));
    let id = stage.world().spawn(Disc::new([5.0, 5.0], Rule::Always));
    play(&mut stage);
    stage.world().entity_mut(id).unwrap().at[0] = 6.0;
    play(&mut stage);
    stage.world().teleport(id).unwrap().at[0] = 9.0;
    play(&mut stage);
    stage.world().despawn(id);
    play(&mut stage);

    assert_eq!(
        engines.borrow()[1].restores.len(),
        6,
        "the start, the join and four changes"
    );
    for engine in &mut *engines.borrow_mut() {
        let expected = [Change::Added, Change::Differs, Change::Teleported].map(Some);
        assert_eq!(changes(engine, id), [&expected[..], &[None]].concat());
        assert_eq!(engine.resets, 1);
    }
    assert!(stage.world().entities().all(|(_, disc)| disc.at[0] < -25.0));
    assert_eq!(stage.sim.client(client).stats().scene.max_correction, 0.0);
}

#[test]
fn a_reconnection_and_a_long_stall_each_start_the_simulation_afresh() {
    let mut stage = Stage::<true>::new(|_| {});
    let skater = stage.join(clean());
    stage.hold(&skater, Stick::along(1.0));
    let resets = || skater.engine.borrow().resets;
    assert_eq!(resets(), 1);
    stage.sim.stall_client(skater.client, 3 * SECOND);
    stage.sim.run_for(5 * SECOND);
    assert_eq!(resets(), 2);
    stage.sim.client_mut(skater.client).reconnect();
    stage.sim.run_for(3 * SECOND);
    assert_eq!(resets(), 3);
}

#[test]
fn a_client_that_runs_no_requests_still_plays_and_can_start_to() {
    let mut stage = Stage::<true>::new(|_| {});
    let skater = stage.join(clean());
    stage.sim.set_late_script(skater.client, |_, _| {});
    stage.hold(&skater, Stick::along(1.0));
    stage.sim.run_for(2 * SECOND);
    assert!(stage.world().entity(skater.body).unwrap().at[0] > 9.0);

    let engine = skater.engine.clone();
    stage.sim.set_late_script(skater.client, move |_, client| {
        while let Some(mut request) = client.poll_request() {
            engine.borrow_mut().run(&mut request);
            client.answer(request);
        }
    });
    stage.sim.run_for(SECOND);
    let on_server = stage.world().entity(skater.body).unwrap().at[0];
    assert!(stage.drawn(&skater, skater.body).at[0] > on_server);
}

#[test]
fn a_client_recovers_from_wrong_answers() {
    let mut stage = Stage::<true>::new(|_| {});
    let skater = stage.join(clean());
    stage.hold(&skater, Stick::along(1.0));
    let spoilers: [fn(&mut Step<Rink<true>>); 4] = [
        |step| step.members[0].state.at = [f32::NAN, f32::INFINITY],
        |step| step.members[0].id = NetId::new(77, 0),
        |step| step.members.clear(),
        |step| step.tick = step.tick + 1,
    ];
    for spoil in spoilers {
        let mut wrong = 10;
        stage.sim.set_late_script(skater.client, move |_, client| {
            while let Some(mut request) = client.poll_request() {
                if let Request::Step(step) = &mut request {
                    for member in &mut step.members {
                        member
                            .state
                            .walk(member.input.as_ref().unwrap(), step.rate.dt());
                    }
                    if wrong > 0 {
                        wrong -= 1;
                        spoil(step);
                    }
                }
                client.answer(request);
            }
        });
        let before = stage.stats(&skater).rollbacks;
        stage.sim.run_for(2 * SECOND);
        assert!(stage.stats(&skater).rollbacks > before);
        let on_server = stage.world().entity(skater.body).unwrap().at[0];
        let ahead = stage.drawn(&skater, skater.body).at[0] - on_server;
        assert!((0.2..0.6).contains(&ahead), "{ahead}");
    }
}

struct RinkTrial;

impl Trial<Rink<true>> for RinkTrial {
    fn server(&self, dice: &mut Dice) -> ServerBuilder<Rink<true>> {
        ServerBuilder::new(Rink, Keeper::default()).configure(|config| {
            config.admission = Admission::Tokens(Secrets::development_join());
            config.lane_snapshots.max_packet = dice.pick([128, 1150]);
            config.lane_snapshots.budget = dice.pick([60, 8192]);
        })
    }

    fn client(
        &self,
        client: ClientBuilder<Rink<true>>,
        dice: &mut Dice,
    ) -> ClientBuilder<Rink<true>> {
        let delay = tickwire::predict::InputDelay::Fixed(dice.pick([0, 4]) * TICK);
        client.configure(|config| config.scene.input_delay = delay)
    }

    fn simulation(&self) -> Box<dyn FnMut(&mut Request<Rink<true>>)> {
        let mut engine = Engine::default();
        Box::new(move |request| engine.run(request))
    }

    fn input(&self, _: &Client<Rink<true>>, dice: &mut Dice) -> Stick {
        let (secret, shout) = (dice.pick([0, 7]), dice.chance(0.3).into());
        Stick {
            secret,
            shout,
            ..Stick::along(dice.pick([-1.0, 0.0, 1.0]))
        }
    }

    fn churn(&self, world: &mut World<Rink<true>>, dice: &mut Dice) {
        let rule = dice.pick([Rule::Never, Rule::Always, Rule::Near, Rule::Touching]);
        let at = [dice.within(-5.0..5.0), dice.within(0.0..30.0)];
        let id = world.entities().nth(dice.below(12)).map(|(id, _)| id);
        let player = world.players().nth(dice.below(4)).map(|(id, _)| id);
        match (id, dice.below(6), player) {
            (None, ..) => _ = world.spawn(Disc::new(at, rule)),
            (Some(id), 0, _) if world.controller(id).is_none() => _ = world.despawn(id),
            (Some(id), 1, _) => world.teleport(id).unwrap().at = at,
            (Some(id), 2, Some(player)) => _ = world.give_control(player, id),
            (Some(id), 3, _) => _ = world.release_control(id),
            (Some(id), 4, _) => world.entity_mut(id).unwrap().rule = rule,
            _ => *world.global_mut() += 1,
        }
    }
}

fn survives(seeds: std::ops::Range<u64>) {
    let reports =
        seeds.map(|seed| FaultRun::check(&RinkTrial, seed).unwrap_or_else(|it| panic!("{it}")));
    assert!(reports.map(|report| report.members).sum::<u64>() > 0);
}

#[test]
fn requests_keep_their_promises_under_faults() {
    survives(0..3);
}

#[test]
#[ignore = "slow; CI runs it once, in a step of its own"]
fn many_seeds_of_requests_keep_their_promises() {
    survives(3..30);
}
