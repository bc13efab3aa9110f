//! What one classic client holds: each entity's text id, its handle and its last sent state.
//!
//! A handle is a short number that stands for a text id. Handles count up from each keyframe, and
//! none is reused before the next.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tickwire_game::NetId;

use crate::classic::EntityNames;
use crate::classic::entry::State;

/// The entities that one client has in view, and what it has been told about them.
#[derive(Debug, Default)]
pub(super) struct Roster {
    members: FxHashMap<NetId, Member>,
    /// Counts scans, to tell who was in the last one.
    scan: u64,
    /// Those that the client held and that the last scan no longer found.
    just_left: Vec<(NetId, Member)>,
    /// The text ids that the client holds and is yet to be told to drop.
    pub(super) departed: BTreeSet<String>,
    last_handle: u32,
}

#[derive(Debug, Default)]
pub(super) struct Member {
    pub(super) name: String,
    /// The name came from the world, rather than being made from the id.
    named: bool,
    /// 0 while the client does not hold the entity. JSON counts handles too, but never sends them.
    pub(super) handle: u32,
    pub(super) sent: State,
    /// How many snapshots in a row had no room for it.
    pub(super) waited: u32,
    scan: u64,
}

impl Roster {
    pub(super) fn begin_scan(&mut self) {
        self.scan += 1;
        self.just_left.clear();
    }

    /// Notes that an entity is in view. Under another name than before, it is new to the client.
    pub(super) fn note_in_view(&mut self, id: NetId, name: Option<&str>) -> &Member {
        let member = self.members.entry(id).or_default();
        if member.scan == 0 || member.named.then_some(&*member.name) != name {
            let newcomer = Member {
                name: name.map_or_else(|| format!("#{id}"), str::to_owned),
                named: name.is_some(),
                ..Member::default()
            };
            let former = std::mem::replace(member, newcomer);
            if former.handle != 0 {
                self.departed.insert(former.name);
            }
        }
        member.scan = self.scan;
        member
    }

    pub(super) fn end_scan(&mut self) {
        let gone = self
            .members
            .extract_if(|_, member| member.scan != self.scan);
        self.just_left
            .extend(gone.filter(|(_, member)| member.handle != 0));
        self.departed
            .extend(self.just_left.iter().map(|(_, member)| member.name.clone()));
    }

    /// The entities that the client holds and that the last scan no longer found.
    pub(super) fn just_left(&self) -> impl Iterator<Item = NetId> {
        self.just_left.iter().map(|(id, _)| *id)
    }

    /// Starts a keyframe: the client will drop all that it holds.
    pub(super) fn restart(&mut self) {
        self.release_handles_above(0);
        self.departed.clear();
        for (_, member) in &mut self.just_left {
            member.handle = 0;
        }
    }

    pub(super) fn get(&self, id: NetId) -> Option<&Member> {
        self.members.get(&id)
    }

    pub(super) fn get_mut(&mut self, id: NetId) -> Option<&mut Member> {
        self.members.get_mut(&id)
    }

    /// The handle by which the client knows an entity, or 0.
    pub(super) fn handle(&self, id: Option<NetId>) -> u32 {
        id.and_then(|id| self.get(id))
            .map_or(0, |member| member.handle)
    }

    /// Whom an event may name. A client keeps a handle after a removal, so the snapshot that
    /// removes an entity can still say what happened to it.
    pub(super) fn participant(&self, id: Option<NetId>) -> Option<&Member> {
        let id = id?;
        let leaver = || {
            self.just_left
                .iter()
                .find(|(left, _)| *left == id)
                .map(|(_, member)| member)
        };
        self.get(id).or_else(leaver)
    }

    pub(super) fn last_handle(&self) -> u32 {
        self.last_handle
    }

    pub(super) fn assign_handle(&mut self, id: NetId) {
        if let Some(member) = self.members.get_mut(&id) {
            self.last_handle += 1;
            member.handle = self.last_handle;
        }
    }

    pub(super) fn release_handles_above(&mut self, last: u32) {
        self.last_handle = last;
        for member in self
            .members
            .values_mut()
            .filter(|member| member.handle > last)
        {
            member.handle = 0;
        }
    }

    pub(super) fn find(&self, name: &str) -> Option<NetId> {
        if name.is_empty() {
            return None;
        }
        let named = self
            .members
            .iter()
            .filter(|(_, member)| member.name == name);
        named.map(|(id, _)| *id).min()
    }
}

impl EntityNames for Roster {
    fn name(&self, id: NetId) -> Option<&str> {
        self.get(id).map(|member| &*member.name)
    }

    fn id(&mut self, name: &str) -> Option<NetId> {
        self.find(name)
    }
}
