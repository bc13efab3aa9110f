//! An entity's place among the replicated ones, which are all that a client has.

use std::any::Any;
use std::iter;

use bevy::prelude::*;
use tickwire::delta::Components;

use crate::mapping::Ids;
use crate::schema::Schema;

/// Ends the search for a replicated ancestor, since Bevy allows a cycle.
const MAX_LOCAL_ANCESTORS: usize = 1024;

#[derive(Default)]
pub(super) struct Lineage {
    /// Its nearest replicated ancestor.
    pub(super) parent: Option<Entity>,
    /// The transforms of the ancestors below that one, if there are any, in one.
    pub(super) offset: Option<Transform>,
}

impl Lineage {
    pub(super) fn of(entity: EntityRef<'_>, world: &World, ids: &Ids) -> Self {
        let direct = entity.get::<ChildOf>().map(ChildOf::parent);
        let above = |it: &Entity| world.get::<ChildOf>(*it).map(ChildOf::parent);
        let mut lineage = Self::default();
        for ancestor in iter::successors(direct, above).take(MAX_LOCAL_ANCESTORS) {
            if ids.id(ancestor).is_some() {
                lineage.parent = Some(ancestor);
                break;
            }
            let outer = world
                .get::<Transform>(ancestor)
                .copied()
                .unwrap_or_default();
            lineage.offset = Some(outer * lineage.offset.unwrap_or_default());
        }
        lineage
    }

    /// Writes the component at `index` as a client must have it to draw the entity in the same
    /// place, and says whether that is a change. `None` if it is sent as it is.
    pub(super) fn read(
        &self,
        entity: EntityRef<'_>,
        (schema, ids): (&Schema, &Ids),
        index: usize,
        parts: &mut Components,
    ) -> Option<bool> {
        let (offset, kind) = (self.offset?, schema.kind(index));
        if index == schema.child_of {
            let child_of = self.parent.map(ChildOf);
            Some(kind.put(child_of.as_ref().map(|it| it as &dyn Any), parts, ids))
        } else if Some(index) == schema.transform {
            let placed = entity.get::<Transform>().map(|own| offset * *own);
            Some(kind.put(placed.as_ref().map(|it| it as &dyn Any), parts, ids))
        } else {
            None
        }
    }

    /// Whether a move as it is sent is another than the one that the entity's own `Transform` makes.
    pub(super) fn distorts(&self) -> bool {
        (self.offset).is_some_and(|it| (it.rotation, it.scale) != (Quat::IDENTITY, Vec3::ONE))
    }
}
