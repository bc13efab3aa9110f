//! The server's own record of its world, to check what clients receive against.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tickwire::delta::View;
use tickwire::prelude::*;
use tickwire::replica::classic::{ClassicAdapter, EntityRecord};
use tickwire::rpg::{Entity, Rpg};
use tickwire_game::EntityUpdate;

/// Ticks kept. A state that arrives later than this cannot be checked, and counts as wrong.
const KEPT_TICKS: usize = 1200;

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger(Arc<Mutex<Pages>>);

#[derive(Debug, Default)]
struct Pages {
    by_tick: VecDeque<(Tick, Page)>,
    /// Classic clients know a player's entity by its user id.
    named: HashMap<String, NetId>,
}

/// The entities of one tick, in order of id.
type Page = Arc<[(NetId, Entity)]>;

impl Ledger {
    /// Records `world` as the truth about `tick`.
    pub(crate) fn record(&self, tick: Tick, world: &World<Rpg>) {
        let mut page: Vec<_> = world
            .entities()
            .map(|(id, entity)| (id, entity.clone()))
            .collect();
        page.sort_unstable_by_key(|(id, _)| *id);
        let mut pages = self.lock();
        if pages.by_tick.len() == KEPT_TICKS {
            pages.by_tick.pop_front();
        }
        pages.by_tick.push_back((tick, page.into()));
        for (_, player) in world.players() {
            if let Some(id) = player.controlled().first()
                && pages.named.get(player.user_id()) != Some(id)
            {
                pages.named.insert(player.user_id().to_owned(), *id);
            }
        }
    }

    /// The server's id for what a classic client knows by `name`.
    pub(crate) fn id_of(&self, name: &str) -> Option<NetId> {
        self.lock().named.get(name).copied()
    }

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader {
            ledger: self,
            open: None,
        }
    }

    fn page(&self, tick: Tick) -> Option<Page> {
        let pages = &self.lock().by_tick;
        let index = pages.binary_search_by_key(&tick, |(tick, _)| *tick).ok()?;
        Some(Arc::clone(&pages[index].1))
    }

    fn lock(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Checks states. It keeps its page open, since they come many to a tick.
pub(crate) struct Reader<'a> {
    ledger: &'a Ledger,
    open: Option<(Tick, Page)>,
}

impl Reader<'_> {
    /// Whether a state from the lane is the server's: to the bit if the client controls the
    /// entity, and otherwise within each field's declared precision.
    pub(crate) fn confirms(&mut self, received: &EntityUpdate<Entity>) -> bool {
        let view = if received.controlled {
            View::Exact
        } else {
            View::Public
        };
        self.holds(received.id, received.tick, |truth| {
            let difference = truth.first_difference(&received.state, view);
            if let Some(difference) = &difference {
                tracing::warn!(id = %received.id, tick = %received.tick, %difference, "a wrong state");
            }
            difference.is_none()
        })
    }

    /// Whether a classic state of the server's entity `id` is exact in every field that
    /// protocol 3 carries.
    pub(crate) fn confirms_classic(
        &mut self,
        id: NetId,
        received: &EntityUpdate<Entity>,
        adapter: &dyn ClassicAdapter<Rpg>,
    ) -> bool {
        let view = if received.controlled {
            View::Owner
        } else {
            View::Public
        };
        let record = |entity: &Entity| {
            let mut record = EntityRecord::default();
            adapter
                .write_entity(entity, view, &mut record)
                .then_some(record)
        };
        self.holds(id, received.tick, |truth| {
            record(truth) == record(&received.state)
        })
    }

    fn holds(&mut self, id: NetId, tick: Tick, check: impl FnOnce(&Entity) -> bool) -> bool {
        if self.open.as_ref().is_none_or(|(open, _)| *open != tick) {
            self.open = self.ledger.page(tick).map(|page| (tick, page));
        }
        let Some((_, page)) = &self.open else {
            return false;
        };
        let index = page.binary_search_by_key(&id, |(id, _)| *id);
        index.is_ok_and(|index| check(&page[index].1))
    }
}
