//! The cost of one snapshot when every player sees every other, all moving.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};
use tickwire_delta::Delta;
use tickwire_game::{Game, StampedInput, StepContext, TickRate, Update};
use tickwire_replica::internal::{LaneDecoder, LaneEncoder, Realm};
use tickwire_replica::lane::LaneConfig;
use tickwire_replica::{PlayerId, Refusal, Rules, World, WorldConfig};

const PLAYERS: usize = 200;
const TICKS_PER_SNAPSHOT: usize = 4;
/// In snapshots.
const ROUND_TRIP: usize = 2;

#[derive(Clone, Debug, Default, Delta)]
struct Walker {
    #[delta(step = 1.0 / 256.0)]
    position: [f32; 3],
    #[delta(angle, step = std::f32::consts::TAU / 1024.0)]
    facing: f32,
    health: u32,
}

struct Square;

impl Game for Square {
    /// Radians a second.
    type Input = f32;
    type Entity = Walker;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, walker: &mut Walker, turn: &f32, context: &mut StepContext<'_, Self>) {
        walker.facing += turn * context.dt();
        walker.position[0] += walker.facing.cos() * 5.0 * context.dt();
        walker.position[1] += walker.facing.sin() * 5.0 * context.dt();
    }

    fn position(walker: &Walker) -> Option<[f32; 3]> {
        Some(walker.position)
    }
}

impl Rules<Self> for Square {
    fn join(&mut self, world: &mut World<Self>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(
            player,
            Walker {
                health: 100,
                ..Walker::default()
            },
        );
        Ok(())
    }
}

struct Client {
    player: PlayerId,
    encoder: LaneEncoder<Square>,
    decoder: LaneDecoder<Square>,
    acks: VecDeque<Vec<u8>>,
}

struct Crowd {
    realm: Realm<Square>,
    clients: Vec<Client>,
    update: Update<Square>,
}

impl Crowd {
    fn new() -> Self {
        let mut config = WorldConfig::default();
        config.interest_radius = 1e6;
        let mut realm = Realm::new(
            Arc::new(Square),
            Box::new(Square),
            TickRate::default(),
            config,
        );
        let client = |_| Client {
            player: realm.join("walker", "", &()).unwrap(),
            encoder: LaneEncoder::new(LaneConfig::default()),
            decoder: LaneDecoder::new(),
            acks: vec![Vec::new(); ROUND_TRIP].into(),
        };
        Self {
            clients: (0..PLAYERS).map(client).collect(),
            realm,
            update: Update::default(),
        }
    }

    /// Returns the time that the server and the clients spent on replication.
    fn snapshot(&mut self) -> [Duration; 2] {
        let tick = self.realm.world().tick();
        for client in &self.clients {
            // A new rate of turn about once a second, at a different moment for each player.
            let number = client.player.get();
            let turn = 2.0 * (((tick.0 + number * 7) / 60 * number) as f32).sin();
            self.realm
                .set_input(client.player, StampedInput::new(tick, turn));
        }
        (0..TICKS_PER_SNAPSHOT).for_each(|_| self.realm.tick());

        let start = Instant::now();
        self.send();
        let sent = Instant::now();
        self.receive();
        [sent - start, sent.elapsed()]
    }

    #[inline(never)]
    fn send(&mut self) {
        self.realm.capture();
        for client in &mut self.clients {
            client.encoder.handle_ack(&client.acks[0]).unwrap();
            client
                .encoder
                .encode(self.realm.captured(), client.player)
                .unwrap();
        }
    }

    #[inline(never)]
    fn receive(&mut self) {
        for client in &mut self.clients {
            while let Some(packet) = client.encoder.poll_packet() {
                client
                    .decoder
                    .handle_packet(packet, &mut self.update)
                    .unwrap();
                black_box(&self.update);
            }
            client.acks[0].clear();
            client.decoder.write_ack(&mut client.acks[0]);
            client.acks.rotate_left(1);
        }
    }
}

fn main() {
    let mut crowd = Crowd::new();
    let mut bytes_after = |snapshots| {
        for _ in 0..snapshots {
            crowd.snapshot();
        }
        crowd.clients[0].encoder.stats().bytes_acked
    };
    let (warm, later) = (bytes_after(10), bytes_after(30));
    println!(
        "{} B per snapshot of {PLAYERS} entities",
        (later - warm) / 30
    );

    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("crowd");
    group.throughput(Throughput::Elements((PLAYERS * PLAYERS) as u64));
    for (side, name) in ["capture and encode", "decode"].into_iter().enumerate() {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|count| (0..count).map(|_| crowd.snapshot()[side]).sum());
        });
    }
    group.finish();
}
