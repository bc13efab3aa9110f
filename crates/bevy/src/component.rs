//! One registered component, and copying it between the ECS and tickwire's states.

use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;

use bevy::ecs::change_detection::{ComponentTicks, Tick};
use bevy::ecs::component::{ComponentMutability, Immutable, Mutable};
use bevy::prelude::*;
use tickwire::delta::{ComponentKey, Components, View};
use tickwire::game::{Data, NetId, holds_ids, map_ids};

use crate::mapping::{Ids, entity_of};

/// Any component that is `Clone`.
pub trait Replicable: Component + Clone {
    /// `None` for an immutable one.
    #[doc(hidden)]
    fn borrow_from(world: &mut World, entity: Entity) -> Option<Mut<'_, Self>>;
}

impl<C: Component<Mutability: Access<C>> + Clone> Replicable for C {
    fn borrow_from(world: &mut World, entity: Entity) -> Option<Mut<'_, Self>> {
        C::Mutability::borrow_from(world, entity)
    }
}

pub trait Access<C> {
    fn borrow_from(world: &mut World, entity: Entity) -> Option<Mut<'_, C>>;
}

impl<C: Component<Mutability = Self>> Access<C> for Mutable {
    fn borrow_from(world: &mut World, entity: Entity) -> Option<Mut<'_, C>> {
        world.get_mut(entity)
    }
}

impl<C> Access<C> for Immutable {
    fn borrow_from(_: &mut World, _: Entity) -> Option<Mut<'_, C>> {
        None
    }
}

/// What is sent for a component `C` that cannot derive `Delta`, because it is another crate's.
///
/// Copy the numbers as they are, and leave rounding to the `#[delta]` attributes: a predicted value
/// makes the trip there and back in every frame.
pub trait WireForm<C>: Data {
    /// Takes what is to be sent.
    fn from_component(component: &C) -> Self;

    /// Makes the component, for an entity that has none yet.
    fn to_component(&self) -> C;

    /// Changes the component. Write it if that has fields which are not sent, and should stay.
    fn apply_to(&self, component: &mut C) {
        *component = self.to_component();
    }
}

impl<C: Component + Data> WireForm<C> for C {
    fn from_component(component: &C) -> Self {
        component.clone()
    }

    fn to_component(&self) -> C {
        self.clone()
    }
}

/// A component's own value, while another stands in its place.
pub(crate) type Stash = Box<dyn Any + Send + Sync>;

/// A registered component, whatever its type.
pub(crate) trait Kind: Send + Sync {
    fn is_mutable(&self) -> bool;

    fn holds_ids(&self) -> bool;

    /// Bevy removes such a component if its target does not exist.
    fn is_relationship(&self) -> bool;

    fn ticks(&self, entity: EntityRef<'_>) -> Option<ComponentTicks>;

    fn set_changed(&self, world: &mut World, entity: Entity, tick: Tick);

    /// Makes `parts` have what the entity has, in the server's terms if there are `ids`. Says
    /// whether that is a change.
    fn read(&self, entity: EntityRef<'_>, parts: &mut Components, ids: Option<&Ids>) -> bool;

    /// As [`read`](Self::read), from a component that no entity has.
    fn put(&self, component: Option<&dyn Any>, parts: &mut Components, ids: &Ids) -> bool;

    /// Gives the entity the value in `parts`, and says whether it had another. An existing mutable
    /// component is not marked as changed.
    fn write(&self, world: &mut World, entity: Entity, parts: &Components) -> bool;

    fn remove(&self, world: &mut World, entity: Entity);

    /// The component that `parts` have the form of.
    fn create(&self, parts: &Components) -> Option<Box<dyn Any>>;

    /// Removes it from `parts`, which are in local terms, if it names an entity that is not in `ids`.
    fn drop_dangling(&self, parts: &mut Components, ids: &Ids) -> bool;

    /// `None` unless both have it.
    fn differs(&self, a: &Components, b: &Components) -> Option<bool>;

    /// Moves the component by `share` of the way `from` one state `to` another. If that changes
    /// it, gives what it was.
    fn nudge(
        &self,
        world: &mut World,
        entity: Entity,
        from_to: [&Components; 2],
        share: f32,
    ) -> Option<Stash>;

    fn stash(&self, world: &World, entity: Entity) -> Option<Stash>;

    fn unstash(&self, world: &mut World, entity: Entity, stash: Stash);

    /// The entity on which Bevy keeps it, if it is a resource that has ever been inserted.
    fn resource_entity(&self, world: &World) -> Option<Entity>;
}

/// The component `C`, sent as a `W`.
pub(crate) struct Typed<C, W>(
    pub(crate) ComponentKey<W>,
    pub(crate) PhantomData<fn() -> C>,
);

impl<C: Replicable, W: WireForm<C>> Typed<C, W> {
    fn dangles(value: &W, ids: &Ids) -> bool {
        let dangles = Cell::new(false);
        map_ids(&mut value.clone(), |local: NetId| {
            dangles.set(dangles.get() || ids.id(entity_of(local)).is_none());
            local
        });
        dangles.get()
    }

    fn store(&self, component: Option<&C>, parts: &mut Components, ids: Option<&Ids>) -> bool {
        let Some(mut value) = component.map(W::from_component) else {
            return parts.remove(&self.0);
        };
        if let Some(ids) = ids.filter(|_| holds_ids::<W>()) {
            if self.is_relationship() && Self::dangles(&value, ids) {
                return parts.remove(&self.0);
            }
            map_ids(&mut value, |local| ids.to_net(local));
        }
        let is_same = (parts.get(&self.0)).is_some_and(|old| old.same_as(&value, View::Exact));
        parts.insert(&self.0, value);
        !is_same
    }
}

impl<C: Replicable, W: WireForm<C>> Kind for Typed<C, W> {
    fn is_mutable(&self) -> bool {
        C::Mutability::MUTABLE
    }

    fn holds_ids(&self) -> bool {
        holds_ids::<W>()
    }

    fn is_relationship(&self) -> bool {
        C::relationship_accessor().is_some()
    }

    fn ticks(&self, entity: EntityRef<'_>) -> Option<ComponentTicks> {
        entity.get_change_ticks::<C>()
    }

    fn set_changed(&self, world: &mut World, entity: Entity, tick: Tick) {
        if let Some(mut component) = C::borrow_from(world, entity) {
            component.set_last_changed(tick);
        }
    }

    fn read(&self, entity: EntityRef<'_>, parts: &mut Components, ids: Option<&Ids>) -> bool {
        self.store(entity.get(), parts, ids)
    }

    fn put(&self, component: Option<&dyn Any>, parts: &mut Components, ids: &Ids) -> bool {
        self.store(
            component.and_then(<dyn Any>::downcast_ref),
            parts,
            Some(ids),
        )
    }

    fn write(&self, world: &mut World, entity: Entity, parts: &Components) -> bool {
        let Some(value) = parts.get(&self.0) else {
            return false;
        };
        let is_same = |old| W::from_component(old).same_as(value, View::Exact);
        if world.get::<C>(entity).is_some_and(is_same) {
            return false;
        }
        if let Some(mut component) = C::borrow_from(world, entity) {
            value.apply_to(component.bypass_change_detection());
        } else if let Ok(mut entity) = world.get_entity_mut(entity) {
            let old = entity.get::<C>().cloned();
            let new = old.map(|mut component| {
                value.apply_to(&mut component);
                component
            });
            entity.insert(new.unwrap_or_else(|| value.to_component()));
        }
        true
    }

    fn remove(&self, world: &mut World, entity: Entity) {
        if let Ok(mut entity) = world.get_entity_mut(entity) {
            entity.remove::<C>();
        }
    }

    fn create(&self, parts: &Components) -> Option<Box<dyn Any>> {
        Some(Box::new(parts.get(&self.0)?.to_component()))
    }

    fn drop_dangling(&self, parts: &mut Components, ids: &Ids) -> bool {
        (parts.get(&self.0)).is_some_and(|value| Self::dangles(value, ids)) && parts.remove(&self.0)
    }

    fn differs(&self, a: &Components, b: &Components) -> Option<bool> {
        let (a, b) = a.get(&self.0).zip(b.get(&self.0))?;
        Some(!std::ptr::eq(a, b) && !a.same_as(b, View::Exact))
    }

    fn nudge(
        &self,
        world: &mut World,
        entity: Entity,
        [from, to]: [&Components; 2],
        share: f32,
    ) -> Option<Stash> {
        self.differs(from, to).filter(|differs| *differs)?;
        let (from, to) = from.get(&self.0).zip(to.get(&self.0))?;
        let mut component = C::borrow_from(world, entity)?;
        let old = W::from_component(&component);
        let mut new = old.clone();
        new.nudge(from, to, share);
        (!new.same_as(&old, View::Exact)).then(|| {
            let stash: Stash = Box::new(C::clone(&component));
            new.apply_to(component.bypass_change_detection());
            stash
        })
    }

    fn stash(&self, world: &World, entity: Entity) -> Option<Stash> {
        Some(Box::new(world.get::<C>(entity)?.clone()))
    }

    fn unstash(&self, world: &mut World, entity: Entity, stash: Stash) {
        let Ok(old) = stash.downcast::<C>() else {
            return;
        };
        if let Some(mut component) = C::borrow_from(world, entity) {
            *component.bypass_change_detection() = *old;
        } else if let Ok(mut entity) = world.get_entity_mut(entity) {
            entity.insert(*old);
        }
    }

    fn resource_entity(&self, world: &World) -> Option<Entity> {
        world.resource_entities().get(world.component_id::<C>()?)
    }
}
