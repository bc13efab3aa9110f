//! The entities of a capture as a classic adapter reads them: exact, in world terms, and with their
//! text ids.
//!
//! A world pays for these copies only while it has a classic player.

use derive_where::derive_where;
use tickwire_game::{Game, SpawnKey};

use crate::slots::Slots;
use crate::world::Record;
use crate::{PlayerId, World};

#[derive_where(Default)]
pub(crate) struct ExactStore<E>(Option<Slots<Exact<E>>>);

pub(crate) struct Exact<E> {
    pub(crate) serial: u64,
    pub(crate) owner: Option<PlayerId>,
    pub(crate) spawn_key: Option<SpawnKey>,
    /// It is the first of the entities that its owner controls.
    pub(crate) is_avatar: bool,
    /// Empty if it has none.
    pub(crate) name: String,
    pub(crate) state: E,
}

impl<E: Clone> ExactStore<E> {
    /// `None` if the capture has no classic player.
    pub(crate) fn entities(&self) -> Option<&Slots<Exact<E>>> {
        self.0.as_ref()
    }

    /// Takes in what has changed since the last capture.
    pub(crate) fn follow<G: Game<Entity = E>>(&mut self, world: &World<G>) {
        if !world.players().any(|(_, player)| player.classic) {
            self.0 = None;
            return;
        }
        let Some(store) = &mut self.0 else {
            let store = self.0.insert(Slots::default());
            return (world.entities.iter()).for_each(|(slot, it)| copy(world, it, slot, store));
        };
        for &slot in world.entities.changed.as_slice() {
            match world.entities.at(slot) {
                Some(record) => copy(world, record, slot, store),
                None => drop(store.remove(slot)),
            }
        }
        store.trim();
    }
}

fn copy<G: Game>(
    world: &World<G>,
    record: &Record<G>,
    slot: u32,
    store: &mut Slots<Exact<G::Entity>>,
) {
    let owner = record.owner.and_then(|owner| world.player(owner));
    let embodied = owner.filter(|owner| owner.controlled().first() == Some(&record.id));
    let name = embodied.map(|it| it.user_id()).or(record.name.as_deref());
    // Protocol 3 has no parents.
    let placed = G::parent(&record.state).and_then(|_| world.in_world(record.id));
    let state = placed.as_ref().unwrap_or(&record.state);
    let exact = match store.get_mut(slot) {
        Some(exact) => {
            exact.state.clone_from(state);
            exact
        }
        None => store.get_or_insert_with(slot, || Exact {
            serial: 0,
            owner: None,
            spawn_key: None,
            is_avatar: false,
            name: String::new(),
            state: state.clone(),
        }),
    };
    (exact.serial, exact.owner, exact.spawn_key) = (record.serial, record.owner, record.spawn_key);
    exact.is_avatar = embodied.is_some();
    name.unwrap_or_default().clone_into(&mut exact.name);
}
