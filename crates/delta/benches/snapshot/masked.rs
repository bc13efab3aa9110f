//! Protocol 3's masked entries on prost, with the field numbers and mask bits of the real message.

use prost::Message;

use crate::Link;
use crate::world::{Entity, Stat};

#[derive(Message)]
struct Snapshot {
    #[prost(message, repeated, tag = "4")]
    entities: Vec<Entry>,
}

/// Lacks the text fields and the lists of removals, which a steady snapshot leaves empty.
#[derive(Message)]
struct Entry {
    #[prost(float, tag = "3")]
    x: f32,
    #[prost(float, tag = "4")]
    y: f32,
    #[prost(int32, tag = "5")]
    hp: i32,
    #[prost(int32, tag = "6")]
    max_hp: i32,
    #[prost(uint32, tag = "7")]
    kind: u32,
    #[prost(uint32, tag = "8")]
    handle: u32,
    #[prost(float, tag = "9")]
    speed: f32,
    #[prost(uint32, tag = "10")]
    facing: u32,
    #[prost(uint32, tag = "11")]
    action: u32,
    #[prost(uint32, tag = "12")]
    action_seq: u32,
    #[prost(uint32, tag = "13")]
    changed: u32,
    #[prost(float, tag = "14")]
    z: f32,
    #[prost(float, tag = "15")]
    vel_x: f32,
    #[prost(float, tag = "16")]
    vel_y: f32,
    #[prost(float, tag = "17")]
    vel_z: f32,
    #[prost(uint32, tag = "18")]
    owner: u32,
    #[prost(uint32, tag = "19")]
    spawn_seq: u32,
    #[prost(message, repeated, tag = "20")]
    stats: Vec<StatEntry>,
    #[prost(message, repeated, tag = "22")]
    statuses: Vec<StatEntry>,
}

#[derive(Message)]
struct StatEntry {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(sint32, tag = "2")]
    value: i32,
}

/// Defines `diff` and `apply` from one table of mask bits, entity fields and entry fields.
macro_rules! masks {
    ($($bit:literal: $($field:ident $([$axis:literal])? => $entry:ident),+;)*
     lists $($list_bit:literal: $list:ident),*) => {
        /// The entry that takes `last` to `now`, which `last` then becomes.
        fn diff(last: &mut Entity, now: &Entity) -> Entry {
            let mut entry = Entry::default();
            $(if $(last.$field$([$axis])? != now.$field$([$axis])?)||+ {
                entry.changed |= $bit;
                $(
                    last.$field$([$axis])? = now.$field$([$axis])?;
                    entry.$entry = now.$field$([$axis])?.into();
                )+
            })*
            $(if last.$list != now.$list {
                entry.changed |= $list_bit;
                last.$list.clone_from(&now.$list);
                entry.$list.extend(now.$list.iter().map(|&Stat { id, value }| StatEntry { id, value }));
            })*
            entry
        }

        fn apply(entry: &Entry, entity: &mut Entity) {
            $(if entry.changed & $bit != 0 {
                $(entity.$field$([$axis])? = entry.$entry as _;)+
            })*
            $(if entry.changed & $list_bit != 0 {
                entity.$list.clear();
                entity.$list.extend(entry.$list.iter().map(|&StatEntry { id, value }| Stat { id, value }));
            })*
        }
    };
}

masks! {
    0x001: position[0] => x;
    0x002: position[1] => y;
    0x004: hp => hp;
    0x008: max_hp => max_hp;
    0x010: kind => kind;
    0x020: speed => speed;
    0x040: facing => facing;
    0x080: action => action;
    0x100: action_seq => action_seq;
    0x200: position[2] => z;
    0x400: velocity[0] => vel_x, velocity[1] => vel_y, velocity[2] => vel_z;
    0x800: owner => owner, spawn_seq => spawn_seq;
    lists 0x1000: stats, 0x2000: statuses
}

/// Masks against the last snapshot sent, which needs a reliable stream.
#[derive(Default)]
pub(crate) struct Masked {
    last: Vec<Entity>,
    outgoing: Snapshot,
    incoming: Snapshot,
    packet: Vec<u8>,
}

impl Link for Masked {
    fn send(&mut self, world: &[Entity], received: &mut Vec<Entity>) -> usize {
        self.last.resize_with(world.len(), Default::default);
        received.resize_with(world.len(), Default::default);

        self.outgoing.clear();
        for ((handle, now), last) in (1..).zip(world).zip(&mut self.last) {
            let mut entry = diff(last, now);
            if entry.changed != 0 {
                entry.handle = handle;
                self.outgoing.entities.push(entry);
            }
        }
        self.packet.clear();
        self.outgoing.encode(&mut self.packet).unwrap();

        self.incoming.clear();
        self.incoming.merge(self.packet.as_slice()).unwrap();
        for entry in &self.incoming.entities {
            apply(entry, &mut received[entry.handle as usize - 1]);
        }
        self.packet.len()
    }
}
