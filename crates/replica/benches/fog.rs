//! What it costs to know who sees what: fog of war beside plain distance.
//!
//! Timed are the capture and every player's view. Moving the units is not, and neither is encoding,
//! whose cost follows the size of a view whatever rule made it.

use std::f32::consts::{PI, TAU};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwire_delta::Delta;
use tickwire_game::{Game, NetId, StepContext, TickRate};
use tickwire_replica::internal::{Interest, Realm};
use tickwire_replica::{PlayerId, Refusal, Rules, Team, World, WorldConfig};
use tickwire_seal::Entropy;

const RADIUS: f32 = 50.0;
/// How many units are in range of a point on average, which sets the size of the map.
const IN_RANGE: f32 = 50.0;
/// Five metres a second, at 15 snapshots a second.
const STRIDE: f32 = 1.0 / 3.0;
/// Worlds take turns, so that each meets the same noise.
const TURNS: usize = 15;
const SNAPSHOTS_PER_TURN: u32 = 10;

/// Nothing but a position, so that quantizing hides as little as it can.
#[derive(Clone, Debug, Default, Delta)]
struct Unit(#[delta(step = 1.0 / 256.0)] [f32; 2]);

struct War;

impl Game for War {
    type Input = ();
    type Entity = Unit;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, _: &mut Unit, (): &(), _: &mut StepContext<'_, Self>) {}

    fn position(&Unit([x, y]): &Unit) -> Option<[f32; 3]> {
        Some([x, y, 0.0])
    }
}

impl Rules<Self> for War {
    fn join(&mut self, _: &mut World<Self>, _: PlayerId, (): &()) -> Result<(), Refusal> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Setup {
    players: u32,
    /// For each player, who controls the first.
    units: u32,
    /// A player's units march together, in a square one radius wide. Otherwise each goes its own way.
    squads: bool,
    /// With teams, every unit is a lookout.
    teams: Option<u32>,
    radius: f32,
}

/// Units that go the same way.
struct March {
    at: [f32; 2],
    heading: f32,
    /// Each with where it is in the formation.
    units: Vec<(NetId, [f32; 2])>,
}

struct Battle {
    realm: Realm<War>,
    views: Vec<(PlayerId, Interest)>,
    marches: Vec<March>,
    width: f32,
    random: Entropy,
}

/// One snapshot.
#[derive(Clone, Copy, Default)]
struct Cost {
    capture: Duration,
    views: Duration,
    /// Summed over the players.
    seen: usize,
}

impl Battle {
    fn new(setup: Setup) -> Self {
        let mut config = WorldConfig::default();
        config.interest_radius = setup.radius;
        let mut realm = Realm::new(Arc::new(War), Box::new(War), TickRate::default(), config);
        let width = RADIUS * (PI * (setup.players * setup.units) as f32 / IN_RANGE).sqrt();
        let mut random = Entropy::from_seed(1);
        let mut below = |bound: f32| random.next_f64() as f32 * bound;
        let (mut views, mut marches) = (Vec::new(), Vec::<March>::new());
        for number in 0..setup.players {
            let player = realm.join("general", "", &()).unwrap();
            let world = realm.world_mut();
            let team = setup.teams.map(|teams| Team(number % teams));
            world.set_team(player, team).unwrap();
            for nth in 0..setup.units {
                let id = world.spawn(Unit::default());
                match nth {
                    0 => world.give_control(player, id).unwrap(),
                    _ => world.set_owner(id, Some(player)).unwrap(),
                }
                world.set_lookout(id, team.map(|_| RADIUS)).unwrap();
                match marches.last_mut().filter(|_| setup.squads && nth > 0) {
                    Some(squad) => {
                        (squad.units).push((id, [RADIUS; 2].map(|it| below(it) - it / 2.0)))
                    }
                    None => marches.push(March {
                        at: [width; 2].map(&mut below),
                        heading: below(TAU),
                        units: vec![(id, [0.0; 2])],
                    }),
                }
            }
            views.push((player, Interest::default()));
        }
        Self {
            realm,
            views,
            marches,
            width,
            random,
        }
    }

    fn march(&mut self) {
        self.realm.tick();
        for march in &mut self.marches {
            march.heading += (self.random.next_f64() as f32 - 0.5) * 0.2;
            let (y, x) = march.heading.sin_cos();
            march.at = [march.at[0] + x * STRIDE, march.at[1] + y * STRIDE];
            if march.at.iter().any(|at| !(0.0..self.width).contains(at)) {
                march.at = march.at.map(|at| at.clamp(0.0, self.width));
                march.heading += PI;
            }
            for (id, [x, y]) in &march.units {
                *self.realm.world_mut().entity_mut(*id).unwrap() =
                    Unit([march.at[0] + x, march.at[1] + y]);
            }
        }
    }

    /// The mean of a few snapshots.
    fn turn(&mut self) -> Cost {
        let mut cost = Cost::default();
        for _ in 0..SNAPSHOTS_PER_TURN {
            self.march();
            let start = Instant::now();
            self.realm.capture();
            let captured = Instant::now();
            let views = self.views.iter_mut();
            cost.seen = views
                .map(|(player, view)| view.look(&self.realm, *player))
                .sum();
            cost.views += captured.elapsed() / SNAPSHOTS_PER_TURN;
            cost.capture += (captured - start) / SNAPSHOTS_PER_TURN;
        }
        cost
    }
}

impl Cost {
    fn micros(self) -> f64 {
        (self.capture + self.views).as_secs_f64() * 1e6
    }
}

/// Each battle's median turn.
fn measure<const N: usize>(mut battles: [Battle; N]) -> [Cost; N] {
    let turns = [(); TURNS].map(|()| battles.each_mut().map(Battle::turn));
    std::array::from_fn(|nth| {
        let mut costs = turns.map(|turn| turn[nth]);
        costs.sort_by_key(|cost| cost.capture + cost.views);
        costs[TURNS / 2]
    })
}

/// `plain` with the radius at which its players see as much as those of `fog` do.
fn seeing_as_much(mut plain: Setup, fog: Setup) -> Setup {
    let seen = |setup| Battle::new(setup).turn().seen as f32;
    let wanted = seen(fog);
    for _ in 0..4 {
        plain.radius *= (wanted / seen(plain)).sqrt();
    }
    plain
}

fn fog_of_war(squads: bool) {
    println!(
        "\n200 players, 5,000 units {}",
        if squads { "in squads" } else { "scattered" }
    );
    println!("teams | in view, µs: fog | plain, same radius | plain, same view");
    let plain = Setup {
        players: 200,
        units: 25,
        squads,
        teams: None,
        radius: RADIUS,
    };
    for teams in [2, 8, 50, 200] {
        let fog = Setup {
            teams: Some(teams),
            ..plain
        };
        let [fog, others @ ..] = measure([fog, plain, seeing_as_much(plain, fog)].map(Battle::new));
        print!("{teams:5} | {:5} {:6.0}", fog.seen / 200, fog.micros());
        for plain in others {
            let ratio = fog.micros() / plain.micros();
            print!(
                " | {:5} {:6.0} (fog: {ratio:.2} x)",
                plain.seen / 200,
                plain.micros()
            );
        }
        println!();
    }
}

fn walkers() {
    let walkers = Setup {
        players: 1000,
        units: 1,
        squads: false,
        teams: None,
        radius: RADIUS * 1.05,
    };
    let mut among_trees = Battle::new(walkers);
    for nth in 0..100_000 {
        let at = [nth % 300, nth / 300].map(|step| -100.0 - step as f32 * 10.0);
        among_trees.realm.world_mut().spawn(Unit(at));
    }
    let costs = measure([Battle::new(walkers), among_trees]);
    for (cost, name) in costs
        .iter()
        .zip(["alone", "beside 100,000 entities at rest"])
    {
        let Cost {
            capture,
            views,
            seen,
        } = cost;
        let seen = seen / 1000;
        println!("1,000 walkers {name}, {seen} in view: capture {capture:.0?}, views {views:.0?}");
    }
}

/// An argument picks the parts whose names contain it.
fn main() {
    let filter = std::env::args().skip(1).find(|it| !it.starts_with('-'));
    let parts: [(&str, fn()); 3] = [
        ("walkers", walkers),
        ("squads", || fog_of_war(true)),
        ("scattered", || fog_of_war(false)),
    ];
    for (name, run) in parts {
        if filter.as_ref().is_none_or(|filter| name.contains(filter)) {
            run();
        }
    }
}
