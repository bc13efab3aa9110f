//! Encodes and decodes the same snapshots with this crate, prost and bitcode.
//!
//! Each contender goes from the sender's entities to the receiver's, with its buffers reused:
//! finding what changed and applying it are part of the time.

mod masked;
mod world;

use std::hint::black_box;
use std::time::Instant;

use criterion::{Criterion, Throughput};
use tickwire_delta::{Baseline, BitReader, BitWriter, Delta, Quantized, View};
use world::{ENTITIES, Entity, Scene, TICKS_PER_SNAPSHOT};

/// A sender and a receiver.
trait Link {
    /// Brings `received` up to date with `world`, and returns the bytes that it took.
    fn send(&mut self, world: &[Entity], received: &mut Vec<Entity>) -> usize;
}

/// Deltas against the snapshot before last, as when one is always in flight.
#[derive(Default)]
struct Deltas {
    snapshot: usize,
    value: Quantized<Entity>,
    sent: Vec<[Baseline<Entity>; 3]>,
    kept: Vec<[Baseline<Entity>; 3]>,
    packet: BitWriter,
}

impl Link for Deltas {
    fn send(&mut self, world: &[Entity], received: &mut Vec<Entity>) -> usize {
        self.sent.resize_with(world.len(), Default::default);
        self.kept.resize_with(world.len(), Default::default);
        received.resize_with(world.len(), Default::default);
        let slots = [self.snapshot % 3, (self.snapshot + 1) % 3];
        let age = (self.snapshot >= 2).then_some(2 * TICKS_PER_SNAPSHOT);
        self.snapshot += 1;

        self.packet.clear();
        for (entity, sent) in world.iter().zip(&mut self.sent) {
            let [next, base] = sent.get_disjoint_mut(slots).unwrap();
            self.value.set(entity, View::Public);
            // The gap from the last id, which the others pay for as a handle or a position.
            self.packet.write_gamma(0, 0);
            next.write(&self.value, age.map(|age| (&*base, age)), &mut self.packet);
        }

        let mut reader = BitReader::new(self.packet.as_bytes());
        let mut id = 0;
        for _ in world {
            id += reader.read_gamma(0).unwrap() as usize;
            let [next, base] = self.kept[id].get_disjoint_mut(slots).unwrap();
            next.read(View::Public, age.map(|age| (&*base, age)), &mut reader)
                .unwrap();
            next.value_into(&mut received[id]);
            id += 1;
        }
        self.packet.byte_len()
    }
}

/// Whole states: bitcode has no deltas.
#[derive(Default)]
struct Bitcode {
    encoder: bitcode::Buffer,
    decoder: bitcode::Buffer,
}

impl Link for Bitcode {
    fn send(&mut self, world: &[Entity], received: &mut Vec<Entity>) -> usize {
        let bytes = self.encoder.encode(world);
        *received = self.decoder.decode(bytes).unwrap();
        bytes.len()
    }
}

struct Contender {
    name: &'static str,
    link: Box<dyn Link>,
    received: Vec<Entity>,
}

impl Contender {
    fn all() -> [Self; 3] {
        let links: [(_, Box<dyn Link>); 3] = [
            ("tickwire", Box::<Deltas>::default()),
            ("prost", Box::<masked::Masked>::default()),
            ("bitcode", Box::<Bitcode>::default()),
        ];
        links.map(|(name, link)| Self {
            name,
            link,
            received: Vec::new(),
        })
    }

    fn play(&mut self, snapshots: &[Vec<Entity>]) -> usize {
        let sizes = snapshots
            .iter()
            .map(|world| self.link.send(black_box(world), &mut self.received));
        sizes.sum()
    }
}

/// Checks each contender, then prints bytes beside time. They take turns and keep their best
/// time for each snapshot, so that the ratio holds on a busy machine.
fn compare(scene: Scene, snapshots: &[Vec<Entity>], contenders: &mut [Contender; 3], rounds: u32) {
    let bytes = contenders.each_mut().map(|contender| {
        let sizes = snapshots.iter().map(|world| {
            let size = contender.link.send(world, &mut contender.received);
            assert_eq!(
                world.first_difference(&contender.received, View::Public),
                None
            );
            size
        });
        sizes.sum::<usize>()
    });
    let mut best = [(); 3].map(|()| vec![f64::INFINITY; snapshots.len()]);
    for _ in 0..rounds {
        for (best, contender) in best.iter_mut().zip(&mut *contenders) {
            for (best, world) in best.iter_mut().zip(snapshots.chunks(1)) {
                let start = Instant::now();
                contender.play(world);
                *best = best.min(start.elapsed().as_secs_f64());
            }
        }
    }
    let best = best.map(|times| times.iter().sum::<f64>());
    let updates = (snapshots.len() * ENTITIES) as f64;
    println!("{scene:?}, per entity    bytes       ns  x prost");
    for ((contender, bytes), seconds) in contenders.iter().zip(bytes).zip(best) {
        let (bytes, nanos) = (bytes as f64 / updates, seconds * 1e9 / updates);
        println!(
            "{:>19} {bytes:8.2} {nanos:8.1} {:8.2}",
            contender.name,
            seconds / best[1]
        );
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for scene in [Scene::Walking, Scene::Jumping] {
        let snapshots = world::snapshots(scene);
        let mut contenders = Contender::all();
        let rounds = if cfg!(debug_assertions) { 1 } else { 40 };
        compare(scene, &snapshots, &mut contenders, rounds);

        let mut group = criterion.benchmark_group(format!("{scene:?}"));
        group.throughput(Throughput::Elements((snapshots.len() * ENTITIES) as u64));
        for contender in &mut contenders {
            group.bench_function(contender.name, |bencher| {
                bencher.iter(|| contender.play(&snapshots))
            });
        }
        group.finish();
    }
    criterion.final_summary();
}
