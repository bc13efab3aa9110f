//! The [`World`] and its entities. Its players, its messages and its past have files of their own.

mod backlogs;
mod blobs;
mod entities;
mod family;
mod local;
mod mailbox;
mod messages;
mod players;
mod rewind;
mod sight;
mod speed;

use std::sync::Arc;

use derive_where::derive_where;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tickwire_game::internal::Speed;
use tickwire_game::{Game, NetId, Tick, TickRate, WorldView};
use tickwire_wire::Reason;

pub use self::blobs::BlobOrder;
use self::blobs::Blobs;
pub(crate) use self::entities::{Entities, Record};
use self::family::Family;
pub(crate) use self::mailbox::{Mailbox, WorldEvent};
pub use self::mailbox::{Outgoing, SendError};
pub use self::messages::Audience;
pub use self::rewind::{Basis, Bracket};
use crate::history::History;
use crate::ids::IdPool;
use crate::journal::{Edit, Tape};
use crate::lives::{End, Lives};
use crate::sets::Predictable;
use crate::tasks::Tasks;
use crate::{Player, PlayerId, Refusal, WorldConfig};

/// The server's entities, players and global state: what a game's [`Rules`](crate::Rules) work on.
///
/// Whatever is written here is replicated; nothing has to be marked as changed. An id of an entity
/// or a player that is gone finds nothing: a getter returns `None` and a setter a [`WorldError`].
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct World<G: Game> {
    pub(crate) game: Arc<G>,
    pub(crate) tick: Tick,
    rate: TickRate,
    speed: Speed,
    paused: bool,
    pub(crate) entities: Entities<G>,
    family: Family,
    pub(crate) spawned_by_steps: Vec<NetId>,
    pub(crate) predictable: Predictable,
    pub(crate) lives: Lives<G::Entity>,
    /// By rising id, and side by side, since each tick walks them.
    pub(crate) players: IndexMap<PlayerId, Player<G>, FxBuildHasher>,
    /// How many local players there have been.
    local_players: u64,
    global: G::Global,
    /// Counts the times that `global` may have changed.
    pub(crate) global_edits: u64,
    pub(crate) mailbox: Mailbox<G>,
    pub(crate) blobs: Blobs,
    pub(crate) tasks: Tasks<G>,
    /// The unreliable command that the rules have just left to [`Rules::command`](crate::Rules).
    pub(crate) passed_on: Option<G::Command>,
    pub(crate) history: Option<History<G>>,
    /// The rules have called [`end`](Self::end).
    pub(crate) ended: bool,
    pub(crate) tape: Option<Box<Tape<G>>>,
}

/// Why a change to the [`World`] was not made: an id is out of date, and should be forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WorldError {
    /// The entity has been despawned.
    #[error("entity {0} is gone")]
    EntityGone(NetId),
    /// The player has left.
    #[error("player {0} has left")]
    PlayerGone(PlayerId),
}

/// Lets `?` turn down a join or a command that names what is gone.
impl From<WorldError> for Refusal {
    fn from(_: WorldError) -> Self {
        Reason::NotFound.into()
    }
}

impl<G: Game> World<G> {
    pub(crate) fn new(game: Arc<G>, rate: TickRate, config: &WorldConfig, first_id: NetId) -> Self {
        tickwire_game::internal::check_owners::<G>();
        let delay = rate.ticks_covering(config.id_reuse_delay);
        let ids = IdPool::new(config.reuse_ids.then_some(delay)).starting_at(first_id);
        Self {
            game,
            tick: config.start_tick,
            rate,
            speed: Speed::NORMAL,
            paused: false,
            entities: Entities::new(ids),
            family: Family::default(),
            spawned_by_steps: Vec::new(),
            predictable: Predictable::default(),
            lives: Lives::default(),
            players: IndexMap::default(),
            local_players: 0,
            global: G::Global::default(),
            global_edits: 0,
            blobs: Blobs::default(),
            mailbox: Mailbox::new(config),
            tasks: Tasks::new(config),
            passed_on: None,
            history: None,
            ended: false,
            tape: None,
        }
    }

    /// The tick being simulated or, between ticks, the last one that was.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Ticks per second.
    pub fn tick_rate(&self) -> TickRate {
        self.rate
    }

    /// The game's unchanging data. Clone the `Arc` to use it while changing the world.
    pub fn game(&self) -> &Arc<G> {
        &self.game
    }

    /// The state that every client sees.
    pub fn global(&self) -> &G::Global {
        &self.global
    }

    /// The state that every client sees, to change it.
    pub fn global_mut(&mut self) -> &mut G::Global {
        self.note_borrow_of_global();
        self.global_edits += 1;
        &mut self.global
    }

    /// Adds an entity that belongs to nobody.
    pub fn spawn(&mut self, entity: G::Entity) -> NetId {
        self.note_edit(|| Edit::Spawn(entity.clone()));
        let record = self.entities.insert(entity, self.tick);
        self.family.note(record.id, G::parent(&record.state));
        record.id
    }

    /// Removes an entity and returns its last state, in world terms. Its children are detached where
    /// they stand.
    pub fn despawn(&mut self, id: NetId) -> Option<G::Entity> {
        self.note_edit(|| Edit::Despawn(id));
        let sample = self.sample(id)?;
        self.mailbox.note_departure(id, sample.clone());
        let record = self.entities.get(id)?;
        // Without a position it cannot end in the wrong place, but its maker still waits for it.
        if sample.position.is_some() || record.spawn_key.is_some() {
            self.lives.ends.push(End {
                id,
                sample,
                tick: self.tick,
                spawn_key: record.spawn_key,
                teleports: record.teleports,
                state: record.state.clone(),
            });
        }
        self.set_owner(id, None).ok()?;
        let placed = (self.entity(id).and_then(G::parent)).and_then(|_| self.in_world(id));
        self.leave_family(id);
        let record = self.entities.remove(id, self.tick)?;
        Some(placed.unwrap_or(record.state))
    }

    /// An entity's state.
    pub fn entity(&self, id: NetId) -> Option<&G::Entity> {
        self.entities.get(id).map(|record| &record.state)
    }

    /// An entity's state, to change it.
    pub fn entity_mut(&mut self, id: NetId) -> Option<&mut G::Entity> {
        self.note_borrow(id);
        self.entities.get_mut(id).map(Record::state_mut)
    }

    /// Like [`Self::entity_mut`], for a change that clients should show as a jump, not a slide.
    /// What is attached to the entity jumps with it.
    pub fn teleport(&mut self, id: NetId) -> Option<&mut G::Entity> {
        self.note_edit(|| Edit::Teleport(id));
        for id in self.descendants(id).into_iter().chain([id]) {
            let record = self.entities.get_mut(id)?;
            record.teleports = record.teleports.wrapping_add(1);
            record.edits += 1;
        }
        self.entity_mut(id)
    }

    /// Every entity. The order is arbitrary, but the same in every run.
    pub fn entities(&self) -> impl Iterator<Item = (NetId, &G::Entity)> {
        (self.entities.iter()).map(|(_, record)| (record.id, &record.state))
    }

    /// Every entity, to change it.
    pub fn entities_mut(&mut self) -> impl Iterator<Item = (NetId, &mut G::Entity)> {
        self.note_borrow_of_all();
        (self.entities.iter_mut()).map(|record| (record.id, record.state_mut()))
    }

    /// The entities that step functions made on this tick, oldest first. Some may be gone already.
    pub fn spawned_by_steps(&self) -> &[NetId] {
        &self.spawned_by_steps
    }

    /// How many entities there are.
    pub fn entity_count(&self) -> usize {
        self.entities.len()
    }

    /// Sets an entity's share of a byte budget that is too small for everything: at 2 it is sent
    /// twice as often as at the default of 1. It is kept within 1/64 to 64, so nothing starves.
    ///
    /// # Errors
    ///
    /// If the entity is gone.
    pub fn set_priority(&mut self, id: NetId, priority: f32) -> Result<(), WorldError> {
        const LIMIT: f32 = 64.0;
        let priority = if priority.is_nan() { 1.0 } else { priority };
        self.edit(id, |record| {
            record.priority = priority.clamp(1.0 / LIMIT, LIMIT);
        })
    }

    /// Sets the text by which classic snapshots call an entity. The lane does not send it.
    ///
    /// # Errors
    ///
    /// If the entity is gone.
    pub fn set_classic_name(
        &mut self,
        id: NetId,
        name: impl Into<String>,
    ) -> Result<(), WorldError> {
        let name = name.into();
        self.note_edit(|| Edit::SetClassicName(id, name.clone()));
        self.edit(id, |record| record.name = Some(name.into()))
    }

    /// The name given by [`Self::set_classic_name`].
    pub fn classic_name(&self, id: NetId) -> Option<&str> {
        self.entities.get(id)?.name.as_deref()
    }

    /// Ends a tick by freezing its frame.
    pub(crate) fn end_tick(&mut self) {
        self.settle_family();
        if let Some(history) = &mut self.history {
            history.record(self.tick, &self.entities);
        }
        if self.tape.is_some() {
            self.note_frame();
        }
        self.entities.end_tick(self.tick);
    }

    fn edit(&mut self, id: NetId, change: impl FnOnce(&mut Record<G>)) -> Result<(), WorldError> {
        let record = self.entities.get_mut(id);
        record.map(change).ok_or(WorldError::EntityGone(id))
    }
}

impl<G: Game> WorldView<G> for World<G> {
    fn global(&self) -> &G::Global {
        &self.global
    }

    fn entity(&self, id: NetId) -> Option<&G::Entity> {
        Self::entity(self, id)
    }

    fn slot_count(&self) -> usize {
        self.entities.packed().len()
    }

    fn slot(&self, slot: usize) -> Option<(NetId, &G::Entity)> {
        let record = self.entities.packed().get(slot)?.as_ref()?;
        Some((record.id, &record.state))
    }
}
