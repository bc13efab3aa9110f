//! The physics game, with no window.

#[path = "../ball/game.rs"]
mod game;

use std::time::Duration;

use avian2d::prelude::*;
use bevy::prelude::*;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::{AppId, Network};
use tickwire_bevy::tickwire::predict::SceneStats;

use self::game::{BALL_RADIUS, Controls, PLAYER_RADIUS, Piece, RefreshQueries};

const SECOND: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_micros(15_625);

#[derive(Resource, Default)]
enum Bot {
    #[default]
    Stand,
    Run(Vec2),
    Chase,
}

fn play(
    bot: Res<Bot>,
    me: Single<&Position, With<Controlled>>,
    pieces: Query<(&Piece, &Position)>,
    mut input: ResMut<FrameInput<Controls>>,
) {
    let ball = pieces.iter().find(|(piece, _)| **piece == Piece::Ball);
    let run = match (&*bot, ball) {
        (Bot::Run(way), _) => *way,
        (Bot::Chase, Some((_, ball))) => (ball.0 - me.0 + Vec2::Y * 0.2).normalize_or_zero(),
        _ => Vec2::ZERO,
    };
    input.set(Controls { run, ..default() });
}

struct Match {
    net: Network<Controls>,
    server: AppId,
    client: AppId,
}

impl Match {
    /// At 100 ms with 2% loss. `prepare` changes the client's app.
    fn new(seed: u64, prepare: impl FnOnce(&mut App)) -> Self {
        let [server, mut client] = [(); 2].map(|()| {
            let mut app = App::new();
            app.add_plugins((MinimalPlugins, game::plugin))
                .init_resource::<Bot>()
                .add_systems(ReadInput, play);
            app
        });
        prepare(&mut client);
        let mut net = Network::new(seed);
        let [server, client] = [server, client].map(|app| net.add(app));
        let address = net.serve(server, Serve::on("127.0.0.1:0"));
        let link = Conditions::from_round_trip(SECOND / 10, Duration::ZERO, 0.02);
        net.connect(client, Connect::to(address).conditions(link));
        net.run_for(2 * SECOND);
        Self {
            net,
            server,
            client,
        }
    }

    fn order(&mut self, bot: Bot) {
        self.net[self.client].insert_resource(bot);
    }

    fn stats(&self) -> SceneStats {
        let connection = self.net[self.client].world().resource::<Connection>();
        connection.stats.clone().unwrap().scene
    }

    fn ball_on_server(&mut self) -> EntityWorldMut<'_> {
        let world = self.net[self.server].world_mut();
        let ball = find(world, Piece::Ball).0;
        world.entity_mut(ball)
    }

    /// From the frame that draws the player at the resting ball to the one that draws it 1 cm away.
    fn touch_ticks(&mut self) -> f32 {
        self.order(Bot::Run(Vec2::X));
        let (client, mut times) = (self.client, [None; 2]);
        assert!(self.net.run_until(3 * SECOND, |net| {
            let now = net.now().as_secs_f32();
            let [player, ball] =
                [Piece::Player, Piece::Ball].map(|it| find(net[client].world_mut(), it).1.x);
            let has_happened = [player >= -(PLAYER_RADIUS + BALL_RADIUS), ball > 0.01];
            for (time, has_happened) in times.iter_mut().zip(has_happened) {
                *time = time.or(has_happened.then_some(now));
            }
            times.iter().all(Option::is_some)
        }));
        (times[1].unwrap() - times[0].unwrap()) / TICK.as_secs_f32()
    }

    /// Chases the ball for 20 s, and gives the mean correction per snapshot.
    fn chase(&mut self) -> f64 {
        self.order(Bot::Chase);
        let before = self.stats();
        self.net.run_for(20 * SECOND);
        let stats = self.stats().since(&before);
        let (_, ball) = find(self.net[self.server].world_mut(), Piece::Ball);
        assert!(stats.reconciles > 250 && ball.length() > 3.0);
        let mean = stats.correction_sum / stats.reconciles as f64;
        let largest = stats.max_correction;
        println!("mean correction {mean:.5} m, largest {largest:.4} m");
        mean
    }
}

fn find(world: &mut World, wanted: Piece) -> (Entity, Vec2) {
    let mut pieces = world.query::<(Entity, &Piece, &Position)>();
    let found = pieces.iter(world).find(|(_, piece, _)| **piece == wanted);
    found.map(|(entity, _, at)| (entity, at.0)).unwrap()
}

#[test]
fn the_ball_reacts_within_two_ticks_of_a_touch() {
    for seed in 0..5 {
        let ticks = Match::new(seed, |_| {}).touch_ticks();
        println!("seed {seed}: {ticks:.2} ticks");
        assert!(ticks.abs() <= 2.0);
    }
    let mut control = Match::new(0, |_| {});
    control.ball_on_server().remove::<Predict>();
    control.net.run_for(SECOND);
    let ticks = control.touch_ticks();
    println!("with the ball not predicted: {ticks:.2} ticks");
    assert!(ticks > 6.0);
}

#[test]
fn prediction_holds_when_the_clients_entities_are_in_another_order() {
    let mut game = Match::new(1, |app| {
        // Bevy hands out the indexes that were freed last first, so these come out descending.
        let world = app.world_mut();
        let junk = Vec::from_iter((0..4096).map(|_| world.spawn_empty().id()));
        junk.into_iter()
            .for_each(|entity| _ = world.despawn(entity));
    });
    let order = |world: &mut World| {
        let mut all = Vec::from_iter(world.query::<(Entity, &NetworkId)>().iter(world));
        all.sort_by_key(|(entity, _)| entity.index_u32());
        Vec::from_iter(all.into_iter().map(|(_, id)| *id))
    };
    let [server, client] = [game.server, game.client].map(|app| order(game.net[app].world_mut()));
    assert_ne!(server, client);

    let (shuffled, control) = (game.chase(), Match::new(1, |_| {}).chase());
    assert!(shuffled < 0.01 && shuffled < 2.0 * control + 0.001);
}

#[test]
fn a_spatial_query_in_a_rollback_finds_the_restored_bodies() {
    #[derive(Resource, Default)]
    struct Tally {
        found: u32,
        missed: u32,
    }
    fn look(
        pieces: Query<(Entity, &Position), With<Piece>>,
        space: SpatialQuery,
        mut tally: ResMut<Tally>,
    ) {
        for (entity, at) in pieces {
            match space
                .point_intersections(at.0, &default())
                .contains(&entity)
            {
                true => tally.found += 1,
                false => tally.missed += 1,
            }
        }
    }
    let [refreshed, control] = [true, false].map(|refreshes| {
        let mut game = Match::new(2, |app| {
            app.init_resource::<Tally>()
                .configure_sets(FixedFirst, RefreshQueries.run_if(move || refreshes))
                .add_systems(FixedUpdate, look.run_if(replaying));
        });
        for way in [1.0, -1.0, 1.0, -1.0] {
            game.ball_on_server()
                .insert(LinearVelocity(Vec2::Y * 12.0 * way));
            game.net.run_for(SECOND / 2);
        }
        game.net[game.client]
            .world_mut()
            .remove_resource::<Tally>()
            .unwrap()
    });
    assert!(refreshed.found > 100 && control.missed > 0);
    assert_eq!(refreshed.missed, 0);
}

/// Every role starts in the same way, and this one needs no display.
#[test]
#[cfg(feature = "window")]
fn the_program_starts_and_says_so_when_its_port_is_taken() {
    let taken = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_ball"))
        .args(["server", &taken.local_addr().unwrap().to_string()])
        .env_remove("RUST_LOG")
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(log.contains("the server did not start"), "{log}");
    assert_eq!(output.status.code(), Some(1));
}
