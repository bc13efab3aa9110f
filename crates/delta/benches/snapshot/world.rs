//! A crowd of characters with the fields of protocol 3.

use std::f32::consts::TAU;

use bitcode::{Decode, Encode};
use tickwire_delta::Delta;

pub(crate) const ENTITIES: usize = 200;
pub(crate) const TICKS_PER_SNAPSHOT: u32 = 4;
const SNAPSHOTS: usize = 90;
const DT: f32 = 1.0 / 60.0;

#[derive(Clone, Debug, Decode, Default, Delta, Encode)]
pub(crate) struct Entity {
    #[delta(step = 1.0 / 256.0)]
    pub(crate) position: [f32; 3],
    /// Zero on the ground, as in protocol 3.
    #[delta(step = 1.0 / 256.0)]
    pub(crate) velocity: [f32; 3],
    #[delta(angle)]
    pub(crate) facing: u16,
    pub(crate) hp: i32,
    pub(crate) max_hp: i32,
    pub(crate) kind: u8,
    pub(crate) speed: f32,
    pub(crate) action: u8,
    pub(crate) action_seq: u32,
    pub(crate) owner: u32,
    pub(crate) spawn_seq: u32,
    pub(crate) stats: Vec<Stat>,
    pub(crate) statuses: Vec<Stat>,
}

#[derive(Clone, Copy, Debug, Decode, Delta, Encode, PartialEq)]
pub(crate) struct Stat {
    pub(crate) id: u32,
    pub(crate) value: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scene {
    /// Everyone walks, and turns now and then.
    Walking,
    /// They also jump without pause, so that height and velocity change too.
    Jumping,
}

/// Six seconds of the scene at 15 Hz.
pub(crate) fn snapshots(scene: Scene) -> Vec<Vec<Entity>> {
    let mut seed = 1_u32;
    let mut random = move || {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 8) as f32 / (1 << 24) as f32
    };
    let mut snapshots = vec![Vec::new(); SNAPSHOTS];
    for _ in 0..ENTITIES {
        let mut entity = Entity {
            position: [random() * 100.0, random() * 100.0, 0.0],
            hp: 1000,
            max_hp: 1000,
            kind: 1,
            speed: 5.0,
            action: 2,
            stats: (1..4).map(|id| Stat { id, value: 10 }).collect(),
            ..Entity::default()
        };
        let (mut heading, mut turn_rate, mut climb) = (random() * TAU, 0.0, random() * 6.0);
        for snapshot in &mut snapshots {
            if random() < 0.06 {
                turn_rate = if random() < 0.5 {
                    0.0
                } else {
                    random() * 5.0 - 2.5
                };
            }
            entity.hp -= 7 * i32::from(random() < 0.01);
            for _ in 0..TICKS_PER_SNAPSHOT {
                heading = (heading + turn_rate * DT).rem_euclid(TAU);
                let mut velocity = [heading.cos() * 5.0, heading.sin() * 5.0, 0.0];
                if scene == Scene::Jumping {
                    climb = if entity.position[2] < 0.0 {
                        6.0
                    } else {
                        climb - 20.0 * DT
                    };
                    velocity[2] = climb;
                    entity.velocity = velocity;
                }
                for (position, velocity) in entity.position.iter_mut().zip(velocity) {
                    *position += velocity * DT;
                }
            }
            entity.facing = (heading / TAU * 65536.0) as u16;
            snapshot.push(entity.clone());
        }
    }
    snapshots
}
