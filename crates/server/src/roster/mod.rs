//! Every peer's stage, and which of them stand for each user.

mod kicks;
mod stage;

use std::collections::{BTreeMap, BTreeSet};

use derive_where::derive_where;
use tickwire_game::Game;
use tickwire_replica::PlayerId;
use tickwire_transport::LinkId;
use web_time::Instant;

pub(crate) use self::kicks::UnheardKicks;
pub(crate) use self::stage::{Application, Hold, Owed, Slot, Stage};
use crate::hosted::WorldId;

/// A user has at most one slot and one application. The indexes follow from the stages, so a
/// stage changes only by [`take`](Self::take) and [`put`](Self::put).
#[derive_where(Default)]
pub(crate) struct Roster<G: Game> {
    peers: BTreeMap<LinkId, Stage<G>>,
    slots: BTreeMap<String, LinkId>,
    applications: BTreeMap<String, LinkId>,
    players: BTreeMap<PlayerId, LinkId>,
    /// The slots and applications of each world.
    members: BTreeMap<WorldId, BTreeSet<LinkId>>,
    /// The peers that are playing, by their links' indexes. Each datagram is looked up here.
    playing: Vec<Option<(LinkId, WorldId)>>,
}

impl<G: Game> Roster<G> {
    pub(crate) fn stage(&self, id: LinkId) -> Option<&Stage<G>> {
        self.peers.get(&id)
    }

    /// The world of a peer that is playing.
    pub(crate) fn playing_in(&self, id: LinkId) -> Option<WorldId> {
        let (holder, world) = (*self.playing.get(id.index())?)?;
        (holder == id).then_some(world)
    }

    pub(crate) fn take(&mut self, id: LinkId) -> Option<Stage<G>> {
        let stage = self.peers.remove(&id)?;
        if self.playing_in(id).is_some() {
            self.playing[id.index()] = None;
        }
        if let Some(slot) = stage.slot() {
            self.slots.remove(&slot.user_id);
            self.players.remove(&slot.player);
        } else if let Some(application) = stage.application() {
            self.applications.remove(application.user_id());
        }
        if let Some(world) = stage.world()
            && let Some(members) = self.members.get_mut(&world)
            && members.remove(&id)
            && members.is_empty()
        {
            self.members.remove(&world);
        }
        Some(stage)
    }

    pub(crate) fn put(&mut self, id: LinkId, stage: Stage<G>) {
        let other = if let Some(slot) = stage.slot() {
            self.players.insert(slot.player, id);
            self.slots.insert(slot.user_id.clone(), id)
        } else if let Some(application) = stage.application() {
            (self.applications).insert(application.user_id().to_owned(), id)
        } else {
            None
        };
        debug_assert!(other.is_none(), "a user has two slots or applications");
        if let Some(world) = stage.world() {
            self.members.entry(world).or_default().insert(id);
        }
        if let Stage::Playing(slot) = &stage {
            self.playing
                .resize(self.playing.len().max(id.index() + 1), None);
            // A session can outlive its link, whose index a later one then has.
            let entry = &mut self.playing[id.index()];
            if entry.is_none_or(|(holder, _)| holder < id) {
                *entry = Some((id, slot.world));
            }
        }
        self.peers.insert(id, stage);
    }

    /// Replaces a peer's stage with what `next` makes of it.
    pub(crate) fn update(&mut self, id: LinkId, next: impl FnOnce(Stage<G>) -> Stage<G>) {
        if let Some(stage) = self.take(id) {
            self.put(id, next(stage));
        }
    }

    /// Changes a peer's slot, if it has one.
    pub(crate) fn update_slot(&mut self, id: LinkId, change: impl FnOnce(&mut Slot)) {
        self.update(id, |mut stage| {
            if let Stage::Sealing(slot, _)
            | Stage::Playing(slot)
            | Stage::Held(slot, _)
            | Stage::Saving(slot) = &mut stage
            {
                change(slot);
            }
            stage
        });
    }

    /// The peer that has the user's slot.
    pub(crate) fn holder(&self, user_id: &str) -> Option<(LinkId, &Stage<G>)> {
        let id = *self.slots.get(user_id)?;
        Some((id, self.stage(id)?))
    }

    /// The peer that has a player's slot.
    pub(crate) fn slot_of(&self, player: PlayerId) -> Option<(LinkId, &Slot)> {
        let id = *self.players.get(&player)?;
        Some((id, self.stage(id)?.slot()?))
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.players.keys().copied()
    }

    /// How many slots and applications a world has.
    pub(crate) fn count_in(&self, world: WorldId) -> usize {
        self.members.get(&world).map_or(0, BTreeSet::len)
    }

    pub(crate) fn slots_in(&self, world: WorldId) -> usize {
        let peers = self.members.get(&world).into_iter().flatten();
        peers.filter_map(|id| self.stage(*id)?.slot()).count()
    }

    pub(crate) fn peers_in(&self, world: WorldId) -> Vec<LinkId> {
        self.members
            .get(&world)
            .into_iter()
            .flatten()
            .copied()
            .collect()
    }

    /// The users who are in a world or applying to it, without those who are leaving.
    pub(crate) fn users_in(&self, world: WorldId) -> BTreeSet<&str> {
        let peers = self.members.get(&world).into_iter().flatten();
        let users = peers.filter_map(|id| match self.stage(*id)? {
            Stage::Saving(_) => None,
            stage => (stage.slot().map(|slot| slot.user_id.as_str()))
                .or(stage.application().map(Application::user_id)),
        });
        users.collect()
    }

    /// Whether the user counts toward the [load](Self::load).
    pub(crate) fn knows(&self, user_id: &str) -> bool {
        self.slots.contains_key(user_id) || self.applications.contains_key(user_id)
    }

    /// The peer that is applying for one.
    pub(crate) fn applicant(&self, user_id: &str) -> Option<(LinkId, &Stage<G>)> {
        let id = *self.applications.get(user_id)?;
        Some((id, self.stage(id)?))
    }

    /// The latest of the user's peers that is connected or applying.
    pub(crate) fn latest_live(&self, user_id: &str) -> Option<LinkId> {
        let connected = self.holder(user_id).filter(|(_, it)| it.is_connected());
        let live = connected.into_iter().chain(self.applicant(user_id));
        live.map(|(id, _)| id).max()
    }

    /// How many users have a slot or are applying for one.
    pub(crate) fn load(&self) -> usize {
        let newcomers = self.applications.keys();
        let newcomers = newcomers.filter(|user_id| !self.slots.contains_key(*user_id));
        self.slots.len() + newcomers.count()
    }

    pub(crate) fn slots(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn applicants(&self) -> usize {
        self.applications.len()
    }

    /// A held slot counts as taken, so that its player can always come back to it.
    pub(crate) fn has_room_for(&self, user_id: &str, capacity: usize) -> bool {
        self.slots.len() + self.applications.len() < capacity
            || self.knows(user_id)
            || self.load() < capacity
    }

    pub(crate) fn ids(&self) -> Vec<LinkId> {
        self.peers.keys().copied().collect()
    }

    pub(crate) fn overdue(&self, now: Instant) -> Vec<LinkId> {
        let overdue = self.peers.iter().filter(|(_, stage)| stage.is_overdue(now));
        overdue.map(|(id, _)| *id).collect()
    }
}
