//! Entities whose states are relative to another entity's.
//!
//! The relation is part of the child's state, so it is replicated, predicted and rewound with the
//! position that it gives a meaning to. What must stay true: a state that names a parent is relative
//! to it, and one that names none is in world terms.

use tickwire_delta::Delta;

use crate::motion::{self, Sample};
use crate::{Game, NetId, StepContext, TickTime};

/// Why an entity's parent was not changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AttachError {
    /// The entity, its new parent or an ancestor is gone, or is not known on this client.
    #[error("entity {0} was not found")]
    NotFound(NetId),
    /// The new parent is the entity itself, or rides on it.
    #[error("an entity cannot be its own ancestor")]
    Cycle,
    /// The entity, or something that rides on it, would have more than [`Game::MAX_ANCESTORS`].
    #[error("an entity would have more ancestors than `Game::MAX_ANCESTORS`")]
    TooDeep,
    /// [`Game::reparent`] did not give the entity that parent.
    #[error("`Game::reparent` did not change the entity's parent")]
    Unsupported,
}

/// An entity at one moment, in its parent's terms.
#[derive(Clone, Debug)]
pub struct Stance<E> {
    /// Its state.
    pub state: E,
    /// Set if it is on its way to another parent.
    pub crossing: Option<Crossing<E>>,
}

/// Two states with different parents, which can be blended only once both are in world terms.
#[derive(Clone, Debug)]
pub struct Crossing<E> {
    from: E,
    to: E,
    share: f32,
}

impl<E: Delta> Stance<E> {
    /// An entity in exactly this state.
    pub fn of(state: E) -> Self {
        let crossing = None;
        Self { state, crossing }
    }

    /// The entity at `time`, which is between two samples.
    pub fn between<G: Game<Entity = E>>(
        before: &Sample<E>,
        after: &Sample<E>,
        time: TickTime,
    ) -> Self {
        Self {
            state: motion::between::<G>(before, after, time),
            crossing: Crossing::between::<G>(before, after, time),
        }
    }

    /// It in world terms. `None` if `find` lacks an ancestor, or if there are too many.
    pub fn place<G: Game<Entity = E>>(self, find: &impl Fn(NetId) -> Option<Self>) -> Option<E> {
        self.place_within::<G>(find, G::MAX_ANCESTORS)
    }

    fn place_within<G: Game<Entity = E>>(
        self,
        find: &impl Fn(NetId) -> Option<Self>,
        depth: usize,
    ) -> Option<E> {
        let mut state = self.state;
        if let Some(parent) = G::parent(&state) {
            let parent = find(parent)?.place_within::<G>(find, depth.checked_sub(1)?)?;
            set_down::<G>(&mut state, &parent);
        }
        if let Some(crossing) = self.crossing {
            crossing.apply_within::<G>(&mut state, find, depth);
        }
        Some(state)
    }
}

impl<E: Delta> Crossing<E> {
    /// The change of parent that is under way at `time`, if there is one.
    pub fn between<G: Game<Entity = E>>(
        before: &Sample<E>,
        after: &Sample<E>,
        time: TickTime,
    ) -> Option<Self> {
        let is_one = G::parent(&before.state) != G::parent(&after.state)
            && before.teleports == after.teleports
            && (before.tick..after.tick).contains(&time.tick());
        is_one.then(|| Self {
            from: before.state.clone(),
            to: after.state.clone(),
            share: (time.since(before.tick) / after.tick.since(before.tick) as f64) as f32,
        })
    }

    /// Moves a state in world terms by as much as has been crossed. Says whether both ends were found.
    pub fn apply<G: Game<Entity = E>>(
        self,
        state: &mut E,
        find: &impl Fn(NetId) -> Option<Stance<E>>,
    ) -> bool {
        self.apply_within::<G>(state, find, G::MAX_ANCESTORS)
    }

    fn apply_within<G: Game<Entity = E>>(
        self,
        state: &mut E,
        find: &impl Fn(NetId) -> Option<Stance<E>>,
        depth: usize,
    ) -> bool {
        let place = |end| Stance::of(end).place_within::<G>(find, depth);
        let ends = place(self.from).zip(place(self.to));
        ends.map(|(from, to)| motion::nudge::<G>(state, &from, &to, self.share))
            .is_some()
    }
}

/// Turns a child's state into world terms, given its parent's in world terms.
pub fn set_down<G: Game>(child: &mut G::Entity, parent: &G::Entity) {
    G::reparent(child, Some(parent), None);
    debug_assert!(
        G::parent(child).is_none(),
        "`Game::reparent` must clear the parent when it is given no new one"
    );
}

/// A state in world terms. `None` if `find` lacks an ancestor, or if there are too many.
pub fn in_world<'a, G: Game>(
    state: &G::Entity,
    find: impl Fn(NetId) -> Option<&'a G::Entity>,
) -> Option<G::Entity> {
    Stance::of(state.clone()).place::<G>(&|id| find(id).cloned().map(Stance::of))
}

/// Checks that entity `id`, with `below` generations under it, can have `parent`.
///
/// # Errors
///
/// What is wrong with the chain of ancestors that it would have.
pub fn check_parent<'a, G: Game>(
    (id, below): (Option<NetId>, usize),
    parent: NetId,
    find: impl Fn(NetId) -> Option<&'a G::Entity>,
) -> Result<(), AttachError> {
    let mut ancestor = parent;
    for depth in 1..=G::MAX_ANCESTORS + 1 {
        if Some(ancestor) == id {
            return Err(AttachError::Cycle);
        }
        match G::parent(find(ancestor).ok_or(AttachError::NotFound(ancestor))?) {
            Some(next) => ancestor = next,
            None if depth + below <= G::MAX_ANCESTORS => return Ok(()),
            None => break,
        }
    }
    Err(AttachError::TooDeep)
}

/// The state of `entity` under another parent, at the same place in the world.
///
/// # Errors
///
/// If it cannot have that parent, or if the one that it has is not found.
pub fn with_parent<'a, G: Game>(
    (entity, state): ((Option<NetId>, usize), &G::Entity),
    parent: Option<NetId>,
    find: impl Fn(NetId) -> Option<&'a G::Entity>,
) -> Result<G::Entity, AttachError> {
    if let Some(parent) = parent {
        check_parent::<G>(entity, parent, &find)?;
    }
    let place = |id| {
        let placed = find(id).and_then(|state| in_world::<G>(state, &find));
        placed.ok_or(AttachError::NotFound(id))
    };
    let from = G::parent(state).map(place).transpose()?;
    let to = parent.map(place).transpose()?;
    let mut state = state.clone();
    G::reparent(&mut state, from.as_ref(), parent.zip(to.as_ref()));
    match G::parent(&state) == parent {
        true => Ok(state),
        false => Err(AttachError::Unsupported),
    }
}

/// Attachment. Ancestors are taken as [`other`](Self::other) gives them.
impl<G: Game> StepContext<'_, G> {
    /// A state in world terms, such as that of a rider that is about to fire. `None` if an ancestor
    /// is not known, or is the entity being stepped.
    pub fn in_world(&self, entity: &G::Entity) -> Option<G::Entity> {
        in_world::<G>(entity, |id| self.other(id))
    }

    /// Attaches the entity being stepped to `parent`, or detaches it, where it stands. The
    /// controlling client predicts that like the rest of the step.
    ///
    /// # Errors
    ///
    /// If it cannot have that parent. It is then left as it was.
    pub fn set_parent(
        &self,
        entity: &mut G::Entity,
        parent: Option<NetId>,
    ) -> Result<(), AttachError> {
        if G::parent(entity) != parent {
            *entity = with_parent::<G>(((self.id(), 0), entity), parent, |id| self.other(id))?;
        }
        Ok(())
    }
}
