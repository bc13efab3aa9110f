//! Running a recording again.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use tickwire::game::Request;
use tickwire::prelude::*;
use tickwire::replay::{Obstacle, RecorderConfig, ReplayError};
use tickwire::rpg::{Rpg, RpgRules};
use tickwire::sim::Simulation;
use tickwire_tests::gallery::*;

use super::{Stage, verify};
use crate::support::{SECOND, link};

#[test]
fn a_match_with_a_little_of_everything_runs_the_same_again() {
    let file = eventful_match();
    let verdict = verify(&file, Keeper::default());
    assert!(verdict.is_identical() && !verdict.truncated, "{verdict}");
    assert_eq!(verdict.ticks, open(&file).ticks().end().0);
}

#[test]
fn a_game_that_reads_the_wall_clock_is_caught_at_its_tick_and_field() {
    let rules = Keeper::with(|world| {
        if world.tick() >= Tick(137) {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
            world.entity_mut(POST).unwrap().stamp = now.as_nanos() as u64;
        }
    });
    let mut stage = Stage::new(rules).play(1);
    assert!(
        stage
            .sim
            .run_until(2 * SECOND, |sim| sim.server(stage.server).world().tick()
                == Tick(137))
    );
    let first = stage
        .sim
        .server(stage.server)
        .world()
        .entity(POST)
        .unwrap()
        .stamp;
    stage.sim.run_for(SECOND);
    let verdict = verify(&stage.finish(), rules);
    let mismatch = verdict.mismatch.unwrap();
    assert_eq!((verdict.ticks, mismatch.tick), (136, Tick(137)));
    assert_eq!((mismatch.entity, &*mismatch.field), (Some(POST), "stamp"));
    assert_eq!(mismatch.recorded, first.to_string());
    assert!(mismatch.replayed.parse::<u64>().unwrap() > first);
}

#[test]
fn each_kind_of_difference_is_named() {
    macro_rules! on_tick_90 {
        (|$world:ident| $change:expr) => {
            Keeper::with(|$world| {
                if $world.tick() == Tick(90) {
                    _ = $change;
                }
            })
        };
    }
    let plain = Stage::new(Keeper::default()).play(2).finish();
    let newcomer = Some(NetId::new(3, 0));
    #[rustfmt::skip]
    let cases = [
        (on_tick_90!(|world| world.entity_mut(POST).map(|it| it.x = it.x.next_up())), Some(POST), "x"),
        (on_tick_90!(|world| world.entity_mut(POST).map(|it| it.coins = 1)), Some(POST), "coins"),
        (on_tick_90!(|world| world.despawn(POST)), Some(POST), "(exists)"),
        (on_tick_90!(|world| world.spawn(Figure::default())), newcomer, "(exists)"),
        (on_tick_90!(|world| world.set_owner(POST, Some(PlayerId::new(1)))), Some(POST), "(owner)"),
        (on_tick_90!(|world| world.teleport(POST)), Some(POST), "(teleports)"),
        (on_tick_90!(|world| std::mem::replace(&mut world.global_mut().returns, 9)), None, "global.returns"),
        (on_tick_90!(|world| world.emit(Sound::Creak, Audience::All)), None, "(event)"),
    ];
    for (changed, entity, field) in cases {
        let other = Stage::new(changed).play(2).finish();
        assert!(verify(&other, changed).is_identical(), "{field}");
        for (file, rules) in [(&plain, changed), (&other, Keeper::default())] {
            let found = verify(file, rules).mismatch.expect(field);
            assert_eq!(
                (found.tick, found.entity, &*found.field),
                (Tick(90), entity, field)
            );
            assert_ne!(found.recorded, found.replayed);
        }
    }
    let found = verify(
        &plain,
        Keeper::with(|world| assert!(world.tick() < Tick(90), "too late")),
    );
    assert_eq!(
        found.to_string(),
        "different after 89 ticks: on tick 90, `(panic)` was None and is now Some(\"too late\")"
    );
}

#[test]
fn a_field_of_an_event_is_compared() {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let rules = Keeper::with(|world| {
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        world.emit(Sound::Receipt(count), Audience::All).unwrap();
    });
    let found = verify(&Stage::new(rules).play(1).finish(), rules)
        .mismatch
        .unwrap();
    assert_eq!(
        (found.tick, &*found.field, &*found.recorded),
        (Tick(1), "event.Receipt.0", "0")
    );
}

#[test]
fn a_panic_of_the_server_comes_again() {
    let rules = Keeper::with(|world| assert!(world.tick() < Tick(150), "too late"));
    let mut stage = Stage::new(rules);
    let ann = stage.join("ann", link(0.0));
    stage.sim.run_for(2 * SECOND);
    stage.sim.client_mut(ann).command(&Order::Crash).unwrap();
    stage.sim.run_for(SECOND);
    let verdict = verify(&stage.finish(), rules);
    assert!(verdict.is_identical() && verdict.ticks == 149, "{verdict}");
    let hooks: Vec<_> = verdict
        .panics
        .iter()
        .map(|it| (it.hook, &*it.message))
        .collect();
    assert_eq!(
        hooks,
        [("command", "a crash was ordered"), ("tick", "too late")]
    );
}

#[test]
fn what_cannot_be_run_again_says_why() {
    let forgetful = Keeper {
        is_forgetful: true,
        quirk: None,
    };
    for (then, now) in [
        (forgetful, Keeper::default()),
        (Keeper::default(), forgetful),
    ] {
        let verdict = verify(&Stage::new(then).play(2).finish(), now);
        let name = std::any::type_name::<Option<u32>>().to_owned();
        assert!(!verdict.is_identical() && verdict.ticks > 0);
        assert_eq!(verdict.obstacle, Some(Obstacle::UndeclaredResult(name)));
    }

    let mut stage = Stage::new(Keeper::default()).play(1);
    let world = stage.sim.server_mut(stage.server).world_mut();
    world.spawn_task(async { Ok(()) }, |_: &mut Keeper, _, _| {});
    let ticks = world.tick().0;
    let verdict = verify(&stage.finish(), Keeper::default());
    assert_eq!(
        (verdict.obstacle, verdict.ticks),
        (Some(Obstacle::HostTask), ticks)
    );
}

#[test]
fn another_game_or_another_map_is_refused() {
    let mut recording = open(&Stage::new(Keeper::default()).play(1).finish());
    let other = recording.verify(Rpg::default(), RpgRules::default());
    assert!(matches!(other, Err(ReplayError::OtherGame { .. })));
    let other = recording.verify(Gallery(1), Keeper::default());
    assert!(matches!(other, Err(ReplayError::OtherData)));
}

#[test]
fn each_match_of_a_server_has_a_file_without_its_join_code() {
    let (shelf, mut sim) = (Shelf::default(), Simulation::new(1));
    let recorder = shelf.recorder(RecorderConfig::default());
    let factory = WorldFactory::for_codes("range", 2, |_| Ok(Keeper::default()));
    let server = ServerBuilder::on_demand(Gallery(0)).worlds(factory.empty_timeout(SECOND));
    let server = sim.add_server(server.record(recorder.clone())).unwrap();
    let clients = [("ann", "CODE-ONE"), ("bob", "CODE-TWO")].map(|(user, code)| {
        let client = ClientBuilder::direct_as(Gallery(0), server.address(), user);
        let client = sim.add_client(client.destination(WorldKey::code("range", code)), link(0.0));
        sim.run_for(2 * SECOND);
        client.unwrap()
    });
    sim.client_mut(clients[0]).disconnect();
    sim.run_for(3 * SECOND);
    assert!(recorder.flush());

    let files: [_; 2] = shelf.files().try_into().unwrap();
    for (file, (user, is_running)) in files.iter().zip([("ann", false), ("bob", true)]) {
        let (mut recording, verdict) = (open(file), verify(file, Keeper::default()));
        assert!(verdict.is_identical() && verdict.ticks > 100, "{verdict}");
        assert_eq!(verdict.truncated, is_running);
        assert_eq!(recording.world(), &WorldKey::code("range", ""));
        let players = recording.players::<Gallery>().unwrap();
        assert_eq!(
            players.iter().map(|it| &it.user_id).collect::<Vec<_>>(),
            [user]
        );
    }
}

/// A game whose host owns both the loop and the simulation.
struct Drift;

impl Game for Drift {
    type Input = ();
    type Entity = u64;
    type Global = u64;
    type Event = u8;
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();
    const EXTERNAL_SIMULATION: bool = true;

    fn position(_: &u64) -> Option<[f32; 3]> {
        None
    }
}

struct Adder(u64);

impl Rules<Drift> for Adder {
    fn start(&mut self, world: &mut World<Drift>) {
        (0..2).for_each(|_| _ = world.spawn(0));
    }

    fn join(&mut self, _: &mut World<Drift>, _: PlayerId, (): &()) -> Result<(), Refusal> {
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Drift>) {
        *world.global_mut() = world.entities().fold(self.0, |sum, (_, it)| sum ^ it);
    }
}

#[test]
fn what_an_engine_wrote_comes_from_the_recording_and_the_rules_run_on_it() {
    let (shelf, mut sim) = (Shelf::default(), Simulation::new(1));
    let recorder = shelf.recorder(RecorderConfig::default());
    let server = ServerBuilder::new(Drift, Adder(0)).configure(|config| config.auto_tick = false);
    let server = sim.add_server(server.record(recorder.clone())).unwrap();
    for _ in 0..30 {
        let now = sim.instant();
        let core = sim.server_mut(server);
        while let Some(mut request) = core.poll_request() {
            if let Request::Step(step) = &mut request {
                let id = step.members[0].id;
                step.members[0].state = UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
                step.effect(id, 1);
                step.spawn(id, step.tick.0);
            }
            core.answer(request);
        }
        core.tick(now);
        sim.run_for(SECOND / 60);
    }
    drop((sim, recorder));
    let mut recording = open(&shelf.files()[0]);
    let verdict = recording.verify(Drift, Adder(0)).unwrap();
    assert!(verdict.is_identical() && verdict.ticks == 30, "{verdict}");
    let changed = recording.verify(Drift, Adder(1)).unwrap().mismatch.unwrap();
    assert_eq!((changed.tick, &*changed.field), (Tick(1), "global"));
}

#[test]
fn a_host_that_also_plays_verifies() {
    let mut stage = Stage::new(Keeper::default());
    let world = stage.sim.server_mut(stage.server).world_mut();
    let host = world.add_local_player("host");
    world.spawn_for(host, Figure::default());
    stage.join("ann", link(0.1));
    for walk in [1.0, -0.5, 0.25] {
        let (world, fire) = (stage.sim.server_mut(stage.server).world_mut(), true.into());
        world.set_local_input(host, Stick { walk, fire }).unwrap();
        stage.sim.run_for(SECOND / 2);
    }
    let world = stage.sim.server_mut(stage.server).world_mut();
    world.remove_local_player(host).unwrap();
    stage.sim.run_for(SECOND / 2);
    let verdict = verify(&stage.finish(), Keeper::default());
    assert!(verdict.is_identical() && verdict.ticks >= 120, "{verdict}");
}

#[test]
fn recording_changes_nothing_on_the_wire() {
    let digest = |records: bool| {
        let (mut sim, mut server) = (
            Simulation::new(1),
            ServerBuilder::new(Gallery(0), Keeper::default()),
        );
        if records {
            server = server.record(Shelf::default().recorder(RecorderConfig::default()));
        }
        let server = sim.add_server(server).unwrap();
        add_shooter(&mut sim, server, "ann", link(0.1));
        sim.run_for(3 * SECOND);
        sim.digest()
    };
    assert_eq!(digest(true), digest(false));
}
