//! What a tick freezes, and what that costs.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use allocation_counter::measure;
use tickwire_delta::Delta;
use tickwire_game::{Game, NetId, StepContext, TickRate, TickTime};

use super::link::Random;
use crate::internal::{LaneEncoder, Realm};
use crate::lane::LaneConfig;
use crate::{PlayerId, Refusal, Rules, World, WorldConfig};

thread_local! {
    /// How often an entity has been copied, compared by the game, or asked for its position.
    static CALLS: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug, PartialEq, Delta)]
struct Rock {
    x: f32,
    weight: u32,
    #[delta(skip)]
    secret: u32,
}

impl Clone for Rock {
    fn clone(&self) -> Self {
        CALLS.set(CALLS.get() + 1);
        Self { ..*self }
    }
}

fn rock(x: f32) -> Rock {
    let (weight, secret) = (0, 0);
    Rock { x, weight, secret }
}

struct Quarry;

impl Game for Quarry {
    type Input = ();
    type Entity = Rock;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, rock: &mut Rock, (): &(), _: &mut StepContext<'_, Self>) {
        rock.x = 1.0 - rock.x;
    }

    fn position(rock: &Rock) -> Option<[f32; 3]> {
        CALLS.set(CALLS.get() + 1);
        Some([rock.x, 0.0, 0.0])
    }

    fn pack_past(present: &Rock, past: &Rock, words: &mut Vec<u32>) -> bool {
        CALLS.set(CALLS.get() + 1);
        if present != past {
            words.extend([past.x.to_bits(), past.secret]);
        }
        present.weight == past.weight
    }

    fn unpack_past(rock: &mut Rock, words: &[u32]) {
        (rock.x, rock.secret) = (f32::from_bits(words[0]), words[1]);
    }
}

impl Rules<Quarry> for Quarry {
    fn join(&mut self, world: &mut World<Self>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, rock(0.0));
        Ok(())
    }
}

/// The ticks that the history reaches back.
const SPAN: u64 = 6;

/// A world with a classic player, so that its captures hold exact states too.
struct Site {
    realm: Realm<Quarry>,
    player: PlayerId,
    encoder: LaneEncoder<Quarry>,
}

impl Site {
    fn new() -> Self {
        let config = WorldConfig {
            interest_radius: 10.0,
            ..WorldConfig::default()
        };
        let realm = Realm::new(
            Arc::new(Quarry),
            Box::new(Quarry),
            TickRate::default(),
            config,
        );
        let mut realm = realm.with_history(Duration::from_millis(100));
        Self {
            player: realm.join_classic("ann", "").unwrap(),
            encoder: LaneEncoder::new(LaneConfig::default()),
            realm,
        }
    }

    fn scatter(&mut self, count: usize) -> Vec<NetId> {
        let rocks = (0..count).map(|nth| rock(100.0 + nth as f32));
        rocks.map(|it| self.realm.world_mut().spawn(it)).collect()
    }

    fn run(&mut self, ticks: usize) {
        for _ in 0..ticks {
            self.realm.tick();
            self.realm.capture();
            (self.encoder.encode(self.realm.captured(), self.player)).unwrap();
        }
    }
}

#[test]
fn entities_at_rest_are_not_looked_at() {
    let calls = |resting| {
        let mut site = Site::new();
        site.scatter(resting);
        site.run(3);
        CALLS.set(0);
        let guest = site.realm.join("bob", "", &()).unwrap();
        site.run(10);
        site.realm.leave(guest);
        site.run(10);
        CALLS.get()
    };
    assert_eq!(calls(2000), calls(0));
}

#[test]
fn memory_comes_back_after_a_crowd_even_with_a_survivor_in_the_highest_slot() {
    let held = |crowd| {
        let mut kept = None;
        let allocated = measure(|| {
            let site = kept.insert(Site::new());
            site.scatter(100);
            let crowd = site.scatter(crowd);
            site.scatter(1);
            site.run(2);
            for id in crowd {
                site.realm.world_mut().despawn(id);
            }
            // Ids and last states are kept for two seconds.
            site.run(130);
        });
        allocated.bytes_current
    };
    let (before, after) = (held(0), held(20_000));
    assert!(after < before * 2, "{before} bytes became {after}");
}

#[test]
fn the_history_has_every_exact_state_of_its_window() {
    let (mut site, mut random) = (Site::new(), Random::new(5));
    let (mut ids, mut diary) = (site.scatter(12), BTreeMap::new());
    for _ in 0..150 {
        let world = site.realm.world_mut();
        let mut jumped = Vec::new();
        for &id in &ids[ids.len() - 12..] {
            let (Some(it), dice) = (world.entity_mut(id), random.below(12)) else {
                continue;
            };
            match dice {
                0..4 => it.x += 1.0,
                4 => it.secret += 1,
                5 => (it.weight, it.x) = (it.weight + 1, it.x + 1.0),
                6 => jumped.extend(world.teleport(id).map(|it| (id, it.x += 8.0).0)),
                7 => drop(world.despawn(id)),
                _ => {}
            }
        }
        ids.push(world.spawn(rock(0.0)));
        site.realm.tick();

        let (world, now) = (site.realm.world(), site.realm.world().tick());
        let entry = |(id, it): (_, &Rock)| ((now, id), (it.clone(), jumped.contains(&id)));
        diary.extend(world.entities().map(entry));
        for tick in (0..=SPAN.min(now.0 - 1)).map(|age| now - age) {
            for &id in &ids {
                let then = diary.get(&(tick, id)).map(|(it, _)| it.clone());
                assert_eq!(world.at(id, tick.into()), then);
                let halfway = match (&then, diary.get(&(tick.next(), id))) {
                    (Some(then), Some((next, false))) => Some(then.x.midpoint(next.x)),
                    (then, _) => then.as_ref().map(|it| it.x),
                };
                let found = world.at(id, TickTime::new(tick, 0.5));
                assert_eq!(found.map(|it| it.x), halfway);
            }
        }
    }
}
