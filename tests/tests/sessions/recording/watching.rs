//! Playing a recording into a scene.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Mutex;
use std::time::UNIX_EPOCH;

use tickwire::prelude::*;
use tickwire::replay::Playback;
use tickwire_tests::gallery::*;

use super::Stage;
use crate::support::{SECOND, events, link};

type Figures = BTreeMap<NetId, Figure>;

fn on_screen(playback: &Playback<Gallery>) -> Figures {
    let drawn = playback.scene().entities();
    drawn
        .map(|it| (it.id.net_id().unwrap(), it.state))
        .collect()
}

fn watch(file: &[u8]) -> Playback<Gallery> {
    Playback::new(open(file), Gallery(0)).unwrap()
}

/// Plays to the end, and gives the game's events.
fn sounds(playback: &mut Playback<Gallery>) -> Vec<Sound> {
    let mut sounds = Vec::new();
    while !playback.is_finished() {
        playback.update(SECOND / 45).unwrap();
        while let Some(event) = playback.poll_event() {
            if let SceneEvent::Event(timed) = event {
                sounds.push(timed.event);
            }
        }
    }
    sounds
}

#[test]
fn the_whole_world_is_as_the_server_had_it_in_play_and_after_any_seek() {
    static TRUTH: Mutex<BTreeMap<Tick, (Figures, Tally)>> = Mutex::new(BTreeMap::new());
    // These rules could not be run again.
    let mut stage = Stage::new(Keeper::with(|world| {
        world.entity_mut(POST).unwrap().stamp = UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        if world.tick().0 % 50 == 0 {
            let spark = world
                .entities()
                .find(|(_, it)| it.stamp == 1)
                .map(|(id, _)| id);
            spark.map(|id| world.despawn(id));
            world.spawn(Figure {
                stamp: 1,
                ..Figure::default()
            });
        }
        if world.tick().0 % 7 == 0 {
            let entities = world.entities().map(|(id, it)| (id, it.clone())).collect();
            (TRUTH.lock().unwrap()).insert(world.tick(), (entities, world.global().clone()));
        }
    }));
    let ann = stage.join("ann", link(0.1));
    stage.sim.run_for(5 * SECOND);
    stage.sim.client_mut(ann).disconnect();
    stage.sim.run_for(2 * SECOND);
    let truth = TRUTH.lock().unwrap().clone();
    let mut playback = watch(&stage.finish());
    let mut drawn = BTreeSet::new();
    let mut check = |playback: &mut Playback<Gallery>, tick| {
        while let Some(event) = playback.poll_event() {
            match event {
                SceneEvent::Appeared(id) => assert!(drawn.insert(id)),
                SceneEvent::Removed(id) => assert!(drawn.remove(&id)),
                _ => {}
            }
        }
        assert_eq!(playback.time(), Tick::into(tick));
        assert_eq!(
            (on_screen(playback), playback.scene().global().clone()),
            truth[&tick],
            "{tick}"
        );
        assert!(drawn.iter().eq(truth[&tick].0.keys()));
    };
    for &tick in truth.keys() {
        // A nanosecond more makes up for rounding.
        let ticks = -playback.time().since(tick);
        playback
            .update(SECOND.mul_f64(ticks / 60.0) + SECOND / 1_000_000_000)
            .unwrap();
        assert_eq!(playback.time().tick(), tick);
        assert!(on_screen(&playback).keys().eq(truth[&tick].0.keys()));
        assert_eq!(on_screen(&playback)[&POST], truth[&tick].0[&POST]);
        assert_eq!(playback.scene().global(), &truth[&tick].1);
    }
    for &tick in truth.keys().rev() {
        playback.seek(tick).unwrap();
        check(&mut playback, tick);
    }
}

#[test]
fn it_draws_between_ticks_and_follows_its_speed_and_pause() {
    let mut playback = watch(&Stage::new(Keeper::default()).play(3).finish());
    playback.seek(Tick(26)).unwrap();
    playback.set_speed(0.25).unwrap();
    playback.update(SECOND / 10).unwrap();
    let duck = playback.scene().entity(DUCK).unwrap().x;
    assert!(
        (playback.time().since(Tick(26)) - 1.5).abs() < 1e-4 && (duck - 11.5).abs() < 1e-3,
        "{duck}"
    );

    playback.set_paused(true);
    let before = (playback.time(), on_screen(&playback));
    playback.update(SECOND).unwrap();
    assert_eq!((playback.time(), on_screen(&playback)), before);
    playback.set_paused(false);

    for speed in [-1.0, 65.0, f32::NAN] {
        assert!(playback.set_speed(speed).is_err());
    }
    for frame in [4 * SECOND, std::time::Duration::MAX] {
        playback.seek(Tick(0)).unwrap();
        playback.set_speed(1.0).unwrap();
        playback.update(frame).unwrap();
        assert!(playback.is_finished());
        assert_eq!(
            playback.time(),
            Tick::into(*playback.recording().ticks().end())
        );
    }
}

#[test]
fn a_player_is_shown_the_entities_fields_and_events_that_it_was_sent() {
    let mut stage = Stage::new(Keeper::default());
    let [ann, bob] = ["ann", "robert"].map(|user| stage.join(user, link(0.05)));
    stage.sim.run_for(2 * SECOND);
    for (client, coins) in [(ann, 10), (bob, 20)] {
        stage
            .sim
            .client_mut(client)
            .command(&Order::Buy(coins))
            .unwrap();
    }
    stage.sim.run_for(2 * SECOND);
    for client in [ann, bob] {
        stage
            .sim
            .set_script(client, |_, client| client.set_input(Stick::default()));
    }
    stage.sim.run_for(2 * SECOND);
    let heard = events(&mut stage.sim, ann);
    let heard: Vec<_> = heard
        .iter()
        .filter_map(Event::game_event)
        .cloned()
        .collect();
    let [own, other] = [ann, bob].map(|it| stage.sim.client(it).controlled().next().unwrap());
    let player = stage.sim.client(ann).player();

    let mut playback = watch(&stage.finish());
    let all = sounds(&mut playback);
    assert!(all.contains(&Sound::Creak) && all.contains(&Sound::Receipt(21)));
    let coins = |playback: &Playback<_>| [own, other].map(|id| on_screen(playback)[&id].coins);
    assert_eq!(
        (coins(&playback), on_screen(&playback).len()),
        ([18, 28], 4)
    );

    playback.follow(player).unwrap();
    assert_eq!(coins(&playback), [18, 0]);
    assert!(playback.scene().controlled().eq([own]) && playback.scene().entity(POST).is_none());
    playback.seek(Tick(0)).unwrap();
    assert!(on_screen(&playback).is_empty());
    assert!(heard.len() > 10 && heard.contains(&Sound::Receipt(11)));
    assert_eq!(sounds(&mut playback), heard);
}

#[test]
fn a_player_is_shown_the_others_where_it_drew_them() {
    let mut stage = Stage::new(Keeper::default());
    let slow = Conditions::from_round_trip(SECOND / 5, SECOND / 1000, 0.0);
    let [ann, bob] = ["ann", "robert"].map(|user| stage.join(user, slow));
    stage.sim.run_for(3 * SECOND);
    let [own, other] = [ann, bob].map(|it| stage.sim.client(it).controlled().next().unwrap());
    let screens = Rc::<RefCell<BTreeMap<_, _>>>::default();
    let log = Rc::clone(&screens);
    stage.sim.set_late_script(ann, move |_, client| {
        let drawn = [own, other].map(|id| client.entity(id).unwrap().x);
        log.borrow_mut()
            .insert(client.scene().unwrap().tick().unwrap(), drawn);
    });
    stage.sim.run_for(2 * SECOND);
    stage.sim.set_late_script(ann, |_, _| {});
    stage.sim.run_for(SECOND);
    let player = stage.sim.client(ann).player();

    let mut playback = watch(&stage.finish());
    let mut worst = |player| {
        playback.follow(player).unwrap();
        let errors = screens
            .borrow()
            .clone()
            .into_iter()
            .step_by(5)
            .map(|(tick, drawn)| {
                playback.seek(tick).unwrap();
                let shown = on_screen(&playback);
                (shown[&own].x - drawn[0])
                    .abs()
                    .max((shown[&other].x - drawn[1]).abs())
            });
        errors.fold(0.0, f32::max)
    };
    // A tick's walk is 0.067.
    let (as_player, as_server) = (worst(player), worst(None));
    assert!(
        as_player < 0.2 && as_server > 0.9,
        "{as_player} and {as_server}"
    );
}

#[test]
fn only_the_last_events_wait_for_a_viewer_that_does_not_poll() {
    const MOST: u32 = 65_536;
    let mut stage = Stage::new(Keeper::with(|world| {
        let tick = world.tick().0 as u32;
        if [10, 20].contains(&tick) {
            for number in 0..MOST / 2 + 1 {
                let receipt = Sound::Receipt((tick / 10 - 1) * MOST + number);
                world.emit(receipt, Audience::All).unwrap();
            }
        }
    }));
    stage.sim.run_for(SECOND / 2);
    let mut playback = watch(&stage.finish());
    while !playback.is_finished() {
        playback.update(SECOND / 45).unwrap();
    }
    let events = Vec::from_iter(std::iter::from_fn(|| playback.poll_event()));
    let receipts = Vec::from_iter(events.iter().filter_map(|event| match event {
        SceneEvent::Event(timed) => match timed.event {
            Sound::Receipt(number) => Some(number),
            _ => None,
        },
        _ => None,
    }));
    assert_eq!(events.len(), MOST as usize);
    assert!(receipts[0] > 0 && receipts.last() == Some(&(MOST + MOST / 2)));
}
