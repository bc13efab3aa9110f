//! What entities at rest cost, and those that are gone: `cargo bench -p tickwire-replica --bench resting`.
//!
//! Each world has four players who walk among 97 entities. A tick includes the rewind history, and
//! every fourth a capture and the players' snapshots.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwire_delta::Delta;
use tickwire_game::{Game, NetId, StepContext, TickRate, Update};
use tickwire_replica::internal::{LaneDecoder, LaneEncoder, Realm};
use tickwire_replica::lane::LaneConfig;
use tickwire_replica::{PlayerId, Refusal, Rules, World, WorldConfig};

#[derive(Clone, Debug, Delta)]
struct Body {
    #[delta(step = 1.0 / 256.0)]
    position: [f32; 3],
    health: u32,
}

struct Field;

impl Game for Field {
    type Input = ();
    type Entity = Body;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, body: &mut Body, (): &(), context: &mut StepContext<'_, Self>) {
        let (sin, cos) = (context.tick().0 as f32 / 200.0).sin_cos();
        body.position = [20.0 * cos, 20.0 * sin, 0.0];
    }

    fn position(body: &Body) -> Option<[f32; 3]> {
        Some(body.position)
    }
}

impl Rules<Field> for Field {
    fn join(&mut self, world: &mut World<Self>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, body(0.0, 0.0));
        Ok(())
    }
}

fn body(x: f32, y: f32) -> Body {
    Body {
        position: [x, y, 0.0],
        health: 100,
    }
}

struct Site {
    realm: Realm<Field>,
    clients: Vec<(PlayerId, LaneEncoder<Field>, LaneDecoder<Field>)>,
}

impl Site {
    fn new() -> Self {
        let mut config = WorldConfig::default();
        config.interest_radius = 50.0;
        let realm = Realm::new(
            Arc::new(Field),
            Box::new(Field),
            TickRate::default(),
            config,
        );
        let mut realm = realm.with_history(Duration::from_secs(1));
        let clients = ["a", "b", "c", "d"].map(|user| {
            let (player, config) = (realm.join(user, "", &()).unwrap(), LaneConfig::default());
            (player, LaneEncoder::new(config), LaneDecoder::new())
        });
        let clients = clients.into();
        let mut site = Self { realm, clients };
        site.scatter(96, -20.0);
        site
    }

    /// Spawns entities four units apart, in a square whose corner is at `from`.
    fn scatter(&mut self, count: usize, from: f32) -> Vec<NetId> {
        let (side, world) = (count.isqrt().max(1), self.realm.world_mut());
        let at = |nth: usize| from + 4.0 * nth as f32;
        let bodies = (0..count).map(|nth| body(at(nth % side), at(nth / side)));
        bodies.map(|body| world.spawn(body)).collect()
    }

    /// The server's mean time for a tick.
    fn run(&mut self, snapshots: u32) -> Duration {
        let (mut spent, mut ack) = (Duration::ZERO, Vec::new());
        for _ in 0..snapshots {
            let start = Instant::now();
            (0..4).for_each(|_| self.realm.tick());
            self.realm.capture();
            for (player, encoder, _) in &mut self.clients {
                encoder.encode(self.realm.captured(), *player).unwrap();
            }
            spent += start.elapsed();
            for (_, encoder, decoder) in &mut self.clients {
                while let Some(packet) = encoder.poll_packet() {
                    (decoder.handle_packet(packet, &mut Update::default())).unwrap();
                }
                ack.clear();
                decoder.write_ack(&mut ack);
                encoder.handle_ack(&ack).unwrap();
            }
        }
        spent / (4 * snapshots)
    }
}

/// A world with `extra` entities out of sight, which `stay` or are despawned, and its bytes.
fn prepare(extra: usize, stay: bool) -> (Site, i64) {
    let mut site = None;
    let allocated = allocation_counter::measure(|| {
        let site = site.insert(Site::new());
        let extra = site.scatter(extra, 200.0);
        // It takes the highest slot.
        site.scatter(1, 0.0);
        site.run(2);
        for id in extra.into_iter().filter(|_| !stay) {
            site.realm.world_mut().despawn(id);
        }
        site.run(45);
    });
    (site.unwrap(), allocated.bytes_current)
}

fn main() {
    let names = [
        "101 entities",
        "and 100,000 at rest",
        "after 200,000 have gone",
    ];
    let mut sites =
        [(0, true), (100_000, true), (200_000, false)].map(|(n, stay)| prepare(n, stay));
    let rounds = [(); 5].map(|()| sites.each_mut().map(|(site, _)| site.run(500)));
    let median = |nth: usize| {
        let mut times = rounds.map(|round| round[nth].as_secs_f64());
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    };
    for (nth, name) in names.into_iter().enumerate() {
        let bytes = sites[nth].1 as f64;
        println!(
            "{name:<24}{:>8.2} µs a tick ({:.2} x){:>9.0} KB ({:.2} x)",
            median(nth) * 1e6,
            median(nth) / median(0),
            bytes / 1e3,
            bytes / sites[0].1 as f64,
        );
    }
}
