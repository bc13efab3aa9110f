//! Merges classic snapshots, and turns what changed into an [`Update`].
//!
//! Merging and reporting are apart, because a snapshot whose tick is not new is still merged: the
//! server's next delta builds on it.

use tickwire_game::{EntityUpdate, Game, NetId, Removal, SpawnKey, Tick, Update};
use tickwire_wire::proto::{EntityAction, EntitySnapshot, SnapshotMessage};

use super::names::NameTable;
use crate::classic::entry::{EVERYTHING, State};
use crate::classic::error::ClassicError;
use crate::classic::limits;
use crate::classic::{ClassicAdapter, EntityRecord};

/// The client's copy of what the server has sent, and how much of it the game has been told.
#[derive(Debug, Default)]
pub(super) struct Mirror {
    pub(super) names: NameTable,
    /// By index. Occupied while the entity is held, or its removal is yet to be reported.
    replicas: Vec<Option<Box<Merged>>>,
    /// The occupied ones, in the order of their arrival.
    order: Vec<NetId>,
    /// The entity of each entry in the snapshot being merged.
    subjects: Vec<NetId>,
    scratch: State,
}

#[derive(Debug, Default)]
struct Merged {
    state: State,
    held: bool,
    /// It differs from what was last reported.
    changed: bool,
    teleports: u8,
    last_known: LastKnown,
    reported: Option<Reported>,
}

#[derive(Clone, Copy, Debug)]
struct Reported {
    tick: Tick,
    resting: bool,
}

/// The last real values of the fields in which zero means "not stated".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct LastKnown {
    speed: f32,
    facing: u32,
    action: EntityAction,
}

impl Mirror {
    /// Merges a snapshot that the name table can resolve.
    pub(super) fn merge(
        &mut self,
        message: &SnapshotMessage,
        is_teleport: impl Fn(&EntityRecord, &EntityRecord) -> bool,
    ) -> Result<(), ClassicError> {
        self.forget_unused_names();
        self.names.bind(message, &mut self.subjects)?;
        if message.full {
            for id in &self.order {
                drop_replica(&mut self.replicas, *id);
            }
        }
        for (nth, entry) in message.entities.iter().enumerate() {
            self.merge_entry(self.subjects[nth], entry, &is_teleport)?;
        }
        for id in message
            .removed
            .iter()
            .filter_map(|name| self.names.find(name))
        {
            drop_replica(&mut self.replicas, id);
        }
        self.prune();
        limits::ENTITIES.check(self.len())
    }

    /// Lists in `update` what has changed since the last report. If the snapshot `vouches` for the
    /// client's own entity, that is listed even if it has not changed.
    pub(super) fn report<G: Game>(
        &mut self,
        (tick, vouches): (Tick, bool),
        user_id: &str,
        adapter: &dyn ClassicAdapter<G>,
        update: &mut Update<G>,
    ) {
        let own = self.names.find(user_id);
        for &id in &self.order {
            let Some(replica) = self.replicas[id.index() as usize].as_deref_mut() else {
                continue;
            };
            let controlled = Some(id) == own;
            let at = |tick, resting| Some(Reported { tick, resting });
            let news = match replica.reported {
                _ if !replica.held => None,
                _ if replica.changed => at(tick, false),
                // The server puts the client's own entity first in its budget, so no entry is news.
                _ if controlled && vouches => at(tick, true),
                _ if controlled => continue,
                // Another may be waiting for room, so its state is known only for the earlier tick.
                Some(last) if !last.resting => at(last.tick, true),
                _ => continue,
            };
            replica.changed = false;
            let state =
                news.and_then(|_| adapter.read_entity(replica.filled_in(&mut self.scratch.record)));
            if let (Some(news), Some(state)) = (news, state) {
                let mut entity = EntityUpdate::new(id, news.tick, state);
                entity.resting = news.resting;
                entity.teleports = replica.teleports;
                entity.controlled = controlled;
                entity.spawn_key = SpawnKey::new(replica.state.spawn_seq);
                update.entities.push(entity);
                replica.reported = Some(news);
            } else if replica.reported.take().is_some() {
                update.removed.push(Removal::new(id, tick));
            }
        }
        self.prune();
    }

    pub(super) fn held(&self) -> impl Iterator<Item = (NetId, &State)> {
        self.order.iter().filter_map(|&id| {
            let replica = self.replicas[id.index() as usize].as_ref()?;
            replica.held.then_some((id, &replica.state))
        })
    }

    pub(super) fn len(&self) -> usize {
        self.held().count()
    }

    fn merge_entry(
        &mut self,
        id: NetId,
        entry: &EntitySnapshot,
        is_teleport: impl Fn(&EntityRecord, &EntityRecord) -> bool,
    ) -> Result<(), ClassicError> {
        let index = id.index() as usize;
        if self.replicas.len() <= index {
            self.replicas.resize_with(index + 1, || None);
        }
        let replica = self.replicas[index].get_or_insert_with(|| {
            self.order.push(id);
            Box::new(Merged {
                changed: true,
                ..Merged::default()
            })
        });
        let groups = match entry.changed_fields {
            // Unknown bits are ignored, and must not make a partial entry look complete.
            partial @ 1.. if replica.held => partial & (EVERYTHING >> 1),
            _ => EVERYTHING,
        };

        let before = &mut self.scratch;
        before.record.assign(&replica.state.record);
        before.spawn_seq = replica.state.spawn_seq;
        replica.state.merge(groups, entry, |handle, name| {
            self.names.resolve(handle, name)
        });
        replica.held = true;
        replica.last_known.follow(&replica.state.record);
        if replica.state.changes_from(before) != 0 {
            replica.changed = true;
            let jumped =
                replica.reported.is_some() && is_teleport(&before.record, &replica.state.record);
            replica.teleports = replica.teleports.wrapping_add(jumped.into());
        }
        limits::STATS.check(replica.state.record.stats.len())?;
        limits::STATUSES.check(replica.state.record.statuses.len())
    }

    /// Frees the entities that are gone and of which there is nothing left to report.
    fn prune(&mut self) {
        self.order.retain(|id| {
            let slot = &mut self.replicas[id.index() as usize];
            slot.take_if(|replica| !replica.held && replica.reported.is_none())
                .is_none()
        });
    }

    fn forget_unused_names(&mut self) {
        if self.names.needs_sweep() {
            let replicas = self.replicas.iter_mut().flatten();
            let references = replicas.flat_map(|replica| replica.state.record.references_mut());
            self.names.sweep(
                references
                    .filter_map(|id| *id)
                    .chain(self.order.iter().copied()),
            );
        }
    }
}

fn drop_replica(replicas: &mut [Option<Box<Merged>>], id: NetId) {
    if let Some(Some(replica)) = replicas.get_mut(id.index() as usize) {
        replica.held = false;
    }
}

impl Merged {
    /// The record, with what it does not state taken from before.
    fn filled_in<'a>(&'a self, scratch: &'a mut EntityRecord) -> &'a EntityRecord {
        let record = &self.state.record;
        let LastKnown {
            speed,
            facing,
            action,
        } = self.last_known;
        if (record.speed, record.facing, record.action) == (speed, facing, action) {
            return record;
        }
        scratch.assign(record);
        (scratch.speed, scratch.facing, scratch.action) = (speed, facing, action);
        scratch
    }
}

impl LastKnown {
    fn follow(&mut self, record: &EntityRecord) {
        if record.speed > 0.0 || record.immobile {
            self.speed = record.speed;
        }
        if tickwire_wire::facing::decode(record.facing).is_some() {
            self.facing = record.facing;
        }
        if record.action != EntityAction::Unspecified {
            self.action = record.action;
        }
    }
}
