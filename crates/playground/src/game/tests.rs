//! The whole game on a simulated network.

use std::time::Duration;

use macroquad::math::{Vec2, vec2};
use tickwire::client::{CommandError, ConnectError, Reason};
use tickwire::prelude::*;
use tickwire::replay::{Playback, Recorder, Recording};
use tickwire::sim::{ClientId, ServerId, Simulation};

use super::rules::BEAM_DAMAGE;
use super::*;
use crate::bots::Bot;

const SECOND: Duration = Duration::from_secs(1);

struct Match {
    sim: Simulation<Arena>,
    server: ServerId,
}

impl Match {
    fn new() -> Self {
        Self::with_rewind(SECOND / 2)
    }

    fn with_rewind(max_rewind: Duration) -> Self {
        let mut sim = Simulation::new(1);
        let server = ServerBuilder::new(Arena, Deathmatch::default());
        let server = server.configure(|config| config.max_rewind = max_rewind);
        let server = sim.add_server(server).unwrap();
        Self { sim, server }
    }

    fn dial(&mut self, name: &str, link: Conditions) -> ClientId {
        let client = ClientBuilder::direct(Arena, self.server.address());
        let client = client.join_data(Pilot { name: name.into() });
        self.sim.add_client(client, link).unwrap()
    }

    fn join(&mut self, name: &str, link: Conditions) -> ClientId {
        let client = self.dial(name, link);
        let joined = |sim: &mut Simulation<Arena>| own_ship(sim.client(client)).is_some();
        assert!(self.sim.run_until(20 * SECOND, joined));
        client
    }

    /// A client's ship on the server.
    fn ship(&mut self, client: ClientId) -> &mut Ship {
        let (id, _) = own_ship(self.sim.client(client)).unwrap();
        let world = self.sim.server_mut(self.server).world_mut();
        world.entity_mut(id).and_then(Thing::as_ship_mut).unwrap()
    }

    fn place(&mut self, client: ClientId, position: Vec2) {
        self.ship(client).position = position.into();
    }

    fn events(&mut self, client: ClientId) -> Vec<Event<Arena>> {
        std::iter::from_fn(|| self.sim.client_mut(client).poll_event()).collect()
    }

    fn scoreboard(&self, client: ClientId) -> Vec<(&str, u16, u16)> {
        let scores = self.sim.client(client).global().unwrap().0.values();
        scores
            .map(|score| (score.pilot.name.as_str(), score.kills, score.deaths))
            .collect()
    }
}

fn round_trip(millis: u64) -> Conditions {
    Conditions::from_round_trip(Duration::from_millis(millis), Duration::ZERO, 0.0)
}

fn thrust(direction: Vec2) -> Controls {
    Controls {
        thrust: direction.into(),
        ..Controls::default()
    }
}

/// Controls that point at the other ship, where this client draws it.
fn aimed(client: &Client<Arena>) -> Controls {
    let (_, own) = own_ship(client).unwrap();
    let mut others = client.entities().filter(|drawn| !drawn.controlled);
    let other = others.find(|drawn| drawn.state.as_ship().is_some());
    let toward = other.unwrap().state.position() - Vec2::from(own.position);
    Controls {
        aim: toward.y.atan2(toward.x),
        ..Controls::default()
    }
}

#[test]
fn flying_into_walls_is_predicted_exactly() {
    let mut game = Match::new();
    let pilot = game.join("pilot", round_trip(150));
    game.sim.set_script(pilot, |time, client| {
        client.set_input(thrust(Vec2::from_angle(time.as_secs_f32() * 0.9)));
    });
    game.sim.run_for(2 * SECOND);
    game.sim.reset_measurements();
    let mut tightest = f32::INFINITY;
    for _ in 0..80 {
        game.sim.run_for(SECOND / 10);
        tightest = tightest.min(map::clearance(game.ship(pilot).position.into()));
    }
    assert!((tightest - Ship::RADIUS).abs() < 1e-3, "{tightest}");
    let measured = game.sim.measurements(pilot);
    assert!(measured.reconciles > 100, "{measured}");
    assert_eq!(measured.corrections, 0, "{measured}");
}

#[test]
fn a_beam_hits_what_its_pilot_saw_only_if_the_server_rewinds() {
    let damage_with_rewind = |max_rewind| {
        let mut game = Match::with_rewind(max_rewind);
        let shooter = game.join("shooter", round_trip(200));
        let runner = game.join("runner", Conditions::lan());
        game.place(shooter, vec2(6.0, 13.0));
        game.place(runner, vec2(2.0, 5.0));
        game.sim.run_for(2 * SECOND);
        game.sim.client_mut(runner).set_input(thrust(Vec2::Y));
        game.sim.run_for(SECOND * 5 / 4);

        let client = game.sim.client_mut(shooter);
        let beam = true.into();
        client.set_input(Controls {
            beam,
            ..aimed(client)
        });
        game.sim.run_for(3 * SECOND);
        Ship::FULL_HEALTH - game.ship(runner).health
    };
    assert_eq!(damage_with_rewind(SECOND / 2), BEAM_DAMAGE);
    assert_eq!(damage_with_rewind(Duration::ZERO), 0);
}

#[test]
fn a_wall_stops_both_weapons() {
    let mut game = Match::new();
    let [shooter, hider] = ["shooter", "hider"].map(|name| game.join(name, Conditions::lan()));
    game.place(shooter, vec2(6.0, 19.0));
    game.place(hider, vec2(12.0, 19.0));
    game.sim.run_for(SECOND / 2);
    let client = game.sim.client_mut(shooter);
    let (bolts, beam) = (true, true.into());
    client.set_input(Controls {
        bolts,
        beam,
        ..aimed(client)
    });
    game.sim.run_for(SECOND);
    assert!(game.ship(shooter).beam_reload > 0);
    assert_eq!(game.ship(hider).health, Ship::FULL_HEALTH);
}

#[test]
fn bolts_show_at_once_then_destroy_and_score() {
    let mut game = Match::new();
    let shooter = game.join("shooter", round_trip(200));
    let target = game.join("target", Conditions::lan());
    game.place(target, vec2(12.0, 12.0));
    game.sim.run_for(2 * SECOND);

    let client = game.sim.client_mut(shooter);
    let bolts = true;
    client.set_input(Controls {
        bolts,
        ..aimed(client)
    });
    game.sim.run_for(SECOND / 20);
    let is_bolt = |thing: &Thing| matches!(thing, Thing::Bolt(_));
    let drawn = game.sim.client(shooter).entities();
    assert_eq!(drawn.filter(|drawn| is_bolt(&drawn.state)).count(), 1);
    let world = game.sim.server_mut(game.server).world_mut();
    assert!(!world.entities().any(|(_, thing)| is_bolt(thing)));

    game.sim.run_for(2 * SECOND);
    assert!(!game.ship(target).is_alive());
    assert_eq!(
        game.scoreboard(shooter),
        [("shooter", 1, 0), ("target", 0, 1)]
    );

    game.sim.run_for(2 * SECOND);
    let reborn = game.ship(target);
    assert_eq!(reborn.health, Ship::FULL_HEALTH);
    assert!(map::STARTS.contains(&reborn.position.into()));
}

#[test]
fn a_repair_kit_is_used_once_and_only_when_needed() {
    let mut game = Match::new();
    let pilot = game.join("pilot", Conditions::lan());
    game.place(pilot, map::REPAIR_PADS[0]);
    game.sim.run_for(SECOND);
    game.ship(pilot).health = 1;
    game.sim.run_for(SECOND);
    assert_eq!(game.ship(pilot).health, 6);
    game.sim.run_for(8 * SECOND);
    assert_eq!(game.ship(pilot).health, Ship::FULL_HEALTH);
}

#[test]
fn chat_arrives_once_and_in_order_on_an_awful_link() {
    let mut game = Match::new();
    let [speaker, listener] = ["Ann", "Bo"].map(|name| game.join(name, Conditions::awful()));
    for text in ["one", "two", " ", "three"] {
        let say = Command::Say { text: text.into() };
        game.sim.client_mut(speaker).command(&say).unwrap();
    }
    game.sim.run_for(5 * SECOND);

    let heard = game
        .events(listener)
        .into_iter()
        .filter_map(|event| match event {
            Event::Push(line) => Some(format!("{}: {}", line.pilot.name, line.text)),
            _ => None,
        });
    assert_eq!(
        heard.collect::<Vec<_>>(),
        ["Ann: one", "Ann: two", "Ann: three"]
    );
    let refusals = game
        .events(speaker)
        .into_iter()
        .filter_map(|event| match event {
            Event::CommandDone(_, outcome) => outcome.err(),
            _ => None,
        });
    let refusal = CommandError::Refused(Reason::Custom("nothing_to_say".into()));
    assert_eq!(refusals.collect::<Vec<_>>(), [refusal]);
}

#[test]
fn a_full_arena_refuses_until_someone_leaves() {
    let mut game = Match::new();
    let joined = [(); SLOTS as usize].map(|()| game.join("early", Conditions::lan()));
    let late = game.dial("late", Conditions::lan());
    game.sim.run_for(SECOND / 2);
    let refused = game.events(late).pop();
    let Some(Event::ConnectFailed(ConnectError::Refused { error, .. })) = refused else {
        panic!("{refused:?}");
    };
    assert_eq!(error, Reason::Custom("arena_full".into()));

    game.sim.client_mut(joined[0]).disconnect();
    game.sim.run_for(SECOND / 2);
    let next = game.join("next", Conditions::lan());
    assert_eq!(game.ship(next).slot, Slot(0));
}

#[test]
fn bots_find_and_destroy_each_other() {
    let mut game = Match::new();
    let clients = [0, 1, 2].map(|number| {
        let mut bot = Bot::new(number);
        let client = game.join(&bot.pilot().name, Conditions::wifi());
        game.sim
            .set_script(client, move |time, client| bot.play(time, client));
        client
    });
    let scored = |sim: &mut Simulation<Arena>| {
        let scores = sim.client(clients[0]).global();
        scores.is_some_and(|scores| scores.0.values().any(|score| score.kills > 0))
    };
    assert!(game.sim.run_until(30 * SECOND, scored));
}

#[test]
fn a_recorded_fight_verifies_and_shows_each_pilot_its_own_ship() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut sim) = (folder.path().join("fight.twr"), Simulation::new(1));
    let server = ServerBuilder::new(Arena, Deathmatch::default());
    let server = sim
        .add_server(server.record(Recorder::to_file(&path).unwrap()))
        .unwrap();
    let mut game = Match { sim, server };
    for mut bot in [0, 1, 2].map(Bot::new) {
        let client = game.join(&bot.pilot().name, Conditions::mobile());
        (game.sim).set_script(client, move |time, client| bot.play(time, client));
    }
    game.sim.run_for(15 * SECOND);
    drop(game);

    let mut recording = Recording::open(&path).unwrap();
    let verdict = recording.verify(Arena, Deathmatch::default()).unwrap();
    assert!(verdict.is_identical() && verdict.ticks > 900, "{verdict}");
    let mut playback = Playback::new(recording, Arena).unwrap();
    playback.seek(Tick(600)).unwrap();
    let players: Vec<_> = playback.players().map(|(player, _)| player).collect();
    let slots = players.into_iter().map(|player| {
        playback.follow(Some(player)).unwrap();
        playback.update(SECOND).unwrap();
        ship_in(playback.scene()).unwrap().1.slot.0
    });
    assert_eq!(slots.collect::<Vec<_>>(), [0, 1, 2]);
}
