//! Records an hour of 200 walking players as fast as it can, and times reading it.
//!
//! `cargo bench -p tickwire-replay [MINUTES]`. There is no network: each player's input comes 150 ms
//! behind its view, and its view is what a server's encoder would find.

use std::time::{Duration, Instant, SystemTime};

use tickwire_game::internal::agreed_hash;
use tickwire_game::{StampedInput, Tick, TickRate};
use tickwire_replay::internal::{Subject, record};
use tickwire_replay::{Playback, Recorder, Recording};
use tickwire_replica::internal::journal::Setup;
use tickwire_replica::internal::{Interest, Realm};
use tickwire_rpg::{Rpg, RpgConfig, RpgRules, Wander};

const PLAYERS: u64 = 200;
const SEEKS: u64 = 100;
const REWIND: Duration = Duration::from_secs(1);

fn rules() -> RpgRules {
    let mut config = RpgConfig::default();
    (config.mobs, config.spawn_spread) = (0, 90.0);
    RpgRules::new(config)
}

fn play(recorder: &Recorder, ticks: u64) {
    let (rate, config, game) = (TickRate::default(), Rpg::world_config(), Rpg::default());
    let subject = Subject {
        world: "bench".into(),
        started: SystemTime::now(),
        data_hash: agreed_hash(&game),
        setup: Setup::new(&config, rate, REWIND),
    };
    let mut realm = Realm::new(game.into(), Box::new(rules()), rate, config).with_history(REWIND);
    record(recorder, &mut realm, subject);
    let join = |seed| {
        let player = realm.join(&format!("bot-{seed}"), "", &()).unwrap();
        let id = realm.world().player(player).unwrap().controlled()[0];
        let [x, y, _] = realm.world().entity(id).unwrap().position();
        (
            player,
            id,
            Wander::new(seed, [x, y], 24.0),
            Interest::default(),
        )
    };
    let mut players: Vec<_> = (0..PLAYERS).map(join).collect();
    for tick in (1..=ticks).map(Tick) {
        for (player, id, wander, _) in &mut players {
            let position = realm.world().entity(*id).unwrap().position();
            let input = tickwire_delta::Delta::rounded(&wander.input(position, rate.dt()));
            let mut input = StampedInput::new(tick, input);
            input.view_time = Some((tick - 9).into());
            realm.set_input(*player, input);
        }
        realm.tick();
        if tick.0 % 4 == 0 {
            realm.capture();
            for (player, _, _, interest) in &mut players {
                interest.look(&realm, *player);
                realm.record_view(*player, interest.onlooker());
            }
            realm.poll_journal(rate.duration_of(tick.0));
        }
    }
    realm.finish_journal();
    assert!(recorder.flush());
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

fn main() {
    let given = std::env::args().find_map(|arg| arg.parse::<u64>().ok());
    // `cargo test --benches` runs it too.
    let is_measuring = std::env::args().any(|arg| arg == "--bench");
    let seconds = if is_measuring {
        given.unwrap_or(60) * 60
    } else {
        1
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hour.twr");
    let recorder = Recorder::to_file(&path).unwrap();
    play(&recorder, seconds * 60);
    let bytes = recorder.stats().bytes;
    let each = bytes / seconds / PLAYERS;
    println!(
        "{seconds} s of {PLAYERS} players: {} MB, {each} B a player-second",
        bytes / 1_000_000
    );

    let (mut recording, opening) = timed(|| Recording::open(&path).unwrap());
    println!("opening: {opening:.1?}");
    let (verdict, verifying) = timed(|| recording.verify(Rpg::default(), rules()).unwrap());
    let times = seconds as f64 / verifying.as_secs_f64();
    println!("verifying: {verifying:.1?}, {times:.0} times as fast as play; {verdict}");
    assert!(verdict.is_identical());

    let mut playback = Playback::<Rpg>::new(recording, Rpg::default()).unwrap();
    playback.seek(Tick(1)).unwrap();
    let first = playback.players().next().map(|(player, _)| player);
    for (view, player) in [("the whole world", None), ("one player's view", first)] {
        playback.follow(player).unwrap();
        let targets = (1..=SEEKS).map(|nth| Tick(nth * 104_729 % (seconds * 60)));
        let mut spans: Vec<_> = targets
            .map(|tick| timed(|| playback.seek(tick).unwrap()).1)
            .collect();
        spans.sort_unstable();
        let (median, worst) = (spans[spans.len() / 2], spans[spans.len() - 1]);
        let drawn = playback.scene().entities().count();
        println!(
            "seeking in {view}, {drawn} entities: {median:.1?} (median), {worst:.1?} (worst of {SEEKS})"
        );
    }
}
