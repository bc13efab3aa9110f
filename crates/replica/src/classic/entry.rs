//! A record as a snapshot entry: which groups of fields differ, writing them, and merging them.

use tickwire_game::{NetId, Tick};
use tickwire_wire::internal::mask;
use tickwire_wire::proto::{EntitySnapshot, StatValue, StatusEffect};

use super::{EntityRecord, StatRecord, StatusRecord};

/// The mask of a complete entry, which the wire writes as 0.
pub(super) const EVERYTHING: u32 = u32::MAX;

/// An entity as one client has it, or is to have it.
#[derive(Debug, Default, PartialEq)]
pub(super) struct State {
    pub(super) record: EntityRecord,
    /// The spawn key if this client's input made the entity, else 0.
    pub(super) spawn_seq: u32,
}

impl State {
    /// The groups in which `self` differs from `old`.
    pub(super) fn changes_from(&self, old: &Self) -> u32 {
        let (new, spawn_changed, old) =
            (&self.record, self.spawn_seq != old.spawn_seq, &old.record);
        // By bits, so that a NaN is sent once and not for ever.
        let differ = |a: f32, b: f32| a.to_bits() != b.to_bits();
        let moved = |axis: usize| differ(new.position[axis], old.position[axis]);
        let bit = |bit: u32, changed: bool| if changed { bit } else { 0 };
        bit(mask::X, moved(0))
            | bit(mask::Y, moved(1))
            | bit(mask::Z, moved(2))
            | bit(mask::HP, new.hp != old.hp)
            | bit(mask::MAX_HP, new.max_hp != old.max_hp)
            | bit(mask::KIND, new.kind != old.kind)
            | bit(
                mask::SPEED,
                differ(new.speed, old.speed) || new.immobile != old.immobile,
            )
            | bit(mask::FACING, new.facing != old.facing)
            | bit(mask::ACTION, new.action != old.action)
            | bit(mask::ACTION_SEQ, new.action_seq != old.action_seq)
            | bit(
                mask::VELOCITY,
                new.velocity.map(f32::to_bits) != old.velocity.map(f32::to_bits),
            )
            | bit(mask::OWNER, new.owner != old.owner || spawn_changed)
            | bit(mask::STATS, !same_items(&new.stats, &old.stats))
            | bit(mask::STATUSES, !same_items(&new.statuses, &old.statuses))
    }

    /// Writes the groups in `groups` to an empty entry. Lists are written as changes from `old`.
    pub(super) fn write(
        &self,
        groups: u32,
        old: &EntityRecord,
        handle_of: impl Fn(Option<NetId>) -> u32,
        entry: &mut EntitySnapshot,
    ) {
        let record = &self.record;
        let has = |bit: u32| groups & bit != 0;
        entry.changed_fields = if groups == EVERYTHING { 0 } else { groups };
        copy_if(has(mask::X), &mut entry.x, record.position[0]);
        copy_if(has(mask::Y), &mut entry.y, record.position[1]);
        copy_if(has(mask::Z), &mut entry.z, record.position[2]);
        copy_if(has(mask::HP), &mut entry.hp, record.hp);
        copy_if(has(mask::MAX_HP), &mut entry.max_hp, record.max_hp);
        let speed = (record.speed != 0.0 || record.immobile).then_some(record.speed);
        copy_if(has(mask::SPEED), &mut entry.speed, speed);
        copy_if(has(mask::FACING), &mut entry.facing_brad, record.facing);
        copy_if(has(mask::ACTION), &mut entry.action, record.action.into());
        copy_if(
            has(mask::ACTION_SEQ),
            &mut entry.action_seq,
            record.action_seq,
        );
        if has(mask::KIND) {
            entry.set_kind(record.kind.as_str());
        }
        if has(mask::VELOCITY) {
            [entry.vel_x, entry.vel_y, entry.vel_z] = record.velocity;
        }
        if has(mask::OWNER) {
            (entry.owner, entry.spawn_seq) = (handle_of(record.owner), self.spawn_seq);
        }
        if has(mask::STATS) {
            let changed = list_changes(
                (&record.stats, &old.stats),
                |stat| stat.id,
                &mut entry.stats_removed,
            );
            entry.stats.extend(changed.map(|stat| StatValue {
                stat_id: stat.id,
                value: stat.value,
            }));
        }
        if has(mask::STATUSES) {
            let changed = list_changes(
                (&record.statuses, &old.statuses),
                |status| status.id,
                &mut entry.statuses_removed,
            );
            entry.statuses.extend(changed.map(|status| StatusEffect {
                effect_id: status.id,
                stacks: status.stacks,
                expires_tick: status.expires.map_or(0, |tick| tick.0),
                source: handle_of(status.source),
            }));
        }
    }

    /// Takes the groups in `groups` from `entry`. `resolve` gets a handle and its text stand-in.
    pub(super) fn merge(
        &mut self,
        groups: u32,
        entry: &EntitySnapshot,
        mut resolve: impl FnMut(u32, &str) -> Option<NetId>,
    ) {
        let record = &mut self.record;
        let has = |bit: u32| groups & bit != 0;
        copy_if(has(mask::X), &mut record.position[0], entry.x);
        copy_if(has(mask::Y), &mut record.position[1], entry.y);
        copy_if(has(mask::Z), &mut record.position[2], entry.z);
        copy_if(has(mask::HP), &mut record.hp, entry.hp);
        copy_if(has(mask::MAX_HP), &mut record.max_hp, entry.max_hp);
        if has(mask::SPEED) {
            // JSON, which has no handles, writes 0 for unknown too. But a speed is not forgotten.
            let has_stopped = entry.handle == 0 && (record.speed > 0.0 || record.immobile);
            record.immobile = entry.speed.map_or(has_stopped, |speed| speed == 0.0);
            record.speed = entry.speed.unwrap_or(0.0);
        }
        copy_if(has(mask::FACING), &mut record.facing, entry.facing_brad);
        copy_if(has(mask::ACTION), &mut record.action, entry.action());
        copy_if(
            has(mask::ACTION_SEQ),
            &mut record.action_seq,
            entry.action_seq,
        );
        copy_if(
            has(mask::VELOCITY),
            &mut record.velocity,
            [entry.vel_x, entry.vel_y, entry.vel_z],
        );
        if has(mask::KIND) {
            record.kind.read_from(entry);
        }
        if has(mask::OWNER) {
            (record.owner, self.spawn_seq) =
                (resolve(entry.owner, &entry.owner_id), entry.spawn_seq);
        }
        if has(mask::STATS) {
            let stats = entry.stats.iter().map(|stat| StatRecord {
                id: stat.stat_id,
                value: stat.value,
            });
            let (list, removed) = (&mut record.stats, &entry.stats_removed);
            merge_list(list, |stat| stat.id, stats, removed, groups);
        }
        if has(mask::STATUSES) {
            let statuses = entry.statuses.iter().map(|status| StatusRecord {
                id: status.effect_id,
                stacks: status.stacks,
                expires: (status.expires_tick != 0).then_some(Tick(status.expires_tick)),
                source: resolve(status.source, ""),
            });
            let (list, removed) = (&mut record.statuses, &entry.statuses_removed);
            merge_list(list, |status| status.id, statuses, removed, groups);
        }
    }
}

fn copy_if<T>(wanted: bool, target: &mut T, value: T) {
    if wanted {
        *target = value;
    }
}

fn same_items<T: PartialEq>(a: &[T], b: &[T]) -> bool {
    a.len() == b.len() && (a == b || a.iter().all(|item| b.contains(item)))
}

/// Lists the keys that are gone in `removed`, and returns the items that are new or different.
fn list_changes<'a, T: PartialEq>(
    (new, old): (&'a [T], &'a [T]),
    key: fn(&T) -> u32,
    removed: &mut Vec<u32>,
) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let is_gone = |id: &u32| new.iter().all(|item| key(item) != *id);
    removed.extend(old.iter().map(key).filter(is_gone));
    new.iter().filter(|item| !old.contains(item))
}

fn merge_list<T>(
    list: &mut Vec<T>,
    key: fn(&T) -> u32,
    incoming: impl Iterator<Item = T>,
    removed: &[u32],
    groups: u32,
) {
    let complete = groups == EVERYTHING;
    if complete {
        list.clear();
    }
    for item in incoming {
        match list.iter_mut().find(|held| key(held) == key(&item)) {
            Some(held) => *held = item,
            None => list.push(item),
        }
    }
    list.retain(|item| complete || !removed.contains(&key(item)));
}
