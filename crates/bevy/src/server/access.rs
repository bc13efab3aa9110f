//! Who controls, owns, sees and predicts an entity. Only the server reads these components, at the
//! end of each tick and before it sends anything of the entity.

use bevy::ecs::resource::IsResource;
use bevy::prelude::*;
use tickwire::game::{NetId, Prediction};
use tickwire::replica::{self, PlayerId, Room, Team, Visibility, VisibilityRule, WorldError};

use crate::{BevyGame, Player, PlayerInput};

/// This [`Player`]'s input moves the entity, and its client predicts it. The player also owns it
/// and always sees it. It is despawned when the player leaves, unless an observer of
/// `On<Remove, Player>` removes the player's [`Controls`].
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[relationship(relationship_target = Controls, allow_self_referential)]
pub struct ControlledBy(pub Entity);

/// The entities that are [`ControlledBy`] a player.
#[derive(Component, Debug, Deref)]
#[relationship_target(relationship = ControlledBy, linked_spawn)]
pub struct Controls(Vec<Entity>);

/// This [`Player`] gets the entity's `#[delta(owner_only)]` fields, unless another controls it. The
/// entity stays when the player leaves.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[relationship(relationship_target = Owns, allow_self_referential)]
pub struct OwnedBy(pub Entity);

/// The entities that are [`OwnedBy`] a player.
#[derive(Component, Debug, Deref)]
#[relationship_target(relationship = OwnedBy)]
pub struct Owns(Vec<Entity>);

/// When players predict an entity that they do not control, such as a ball or another player.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Predict(pub Prediction);

/// Who sees an entity. Without it, those who have it within the server's `interest_radius` do.
#[derive(Component, Clone, Debug, PartialEq)]
pub struct VisibleTo(pub VisibilityRule);

impl VisibleTo {
    /// Takes one of the prelude's `Viewers`, or several that are combined with `|` and `&`.
    pub fn new(rule: impl Into<VisibilityRule>) -> Self {
        Self(rule.into())
    }
}

/// Rules for single [`Player`]s, in place of the entity's own: `Always` is a grant, and `Never` a ban.
#[derive(Component, Clone, Debug, Default, PartialEq)]
pub struct VisibleToPlayers(pub Vec<(Entity, Visibility)>);

/// The room that an entity is in. Players see only into their own. A child is in its parent's.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct InRoom(pub Room);

/// The team of a [`Player`], which gets the `#[delta(team_only)]` fields of its members' entities.
/// On an entity, it takes the place of the owner's team.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct OnTeam(pub Team);

/// The entity sees this far for its team or its owner, as in a fog of war.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Lookout(pub f32);

/// The entity's share of a link that is too narrow for everything. The default is 1.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Priority(pub f32);

/// Insert it with a move that should be drawn as a jump, and not as a slide. It is removed at the
/// end of the tick.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Teleport;

/// The entities of which one of these has been written. A removal changes the archetype.
pub(super) type Rewritten = Or<(
    Changed<ControlledBy>,
    Changed<OwnedBy>,
    Changed<Predict>,
    Changed<VisibleTo>,
    Changed<VisibleToPlayers>,
    Changed<InRoom>,
    Changed<OnTeam>,
    Changed<Lookout>,
    Changed<Priority>,
    Changed<ChildOf>,
)>;

/// Tells tickwire all of an entity's settings. `exceptions` are the players who have rules of
/// their own for it. One that `is_hidden` is seen by its controller alone, whatever its rules.
pub(super) fn publish<I: PlayerInput>(
    (world, entity): (&World, EntityRef<'_>),
    (net, id): (&mut replica::World<BevyGame<I>>, NetId),
    (exceptions, is_hidden): (&mut Vec<PlayerId>, bool),
) -> Result<(), WorldError> {
    let find = |net: &replica::World<_>, player: Entity| {
        let player = world.get::<Player>(player)?.id();
        net.player(player).map(|_| player)
    };
    match entity.get::<ControlledBy>().and_then(|it| find(net, it.0)) {
        Some(player) => net.give_control(player, id)?,
        None => {
            net.release_control(id)?;
            let owner = entity.get::<OwnedBy>().and_then(|it| find(net, it.0));
            net.set_owner(id, owner)?;
        }
    }
    match entity.get::<VisibleTo>() {
        _ if is_hidden => net.set_visibility(id, Visibility::Never)?,
        _ if entity.contains::<IsResource>() => net.set_visibility(id, Visibility::Always)?,
        Some(rule) => net.set_visibility(id, rule.0.clone())?,
        None => net.set_visibility(id, Visibility::default())?,
    }
    for player in exceptions.drain(..) {
        net.clear_visibility_for(player, id).ok();
    }
    let personal = entity.get::<VisibleToPlayers>().filter(|_| !is_hidden);
    for &(player, rule) in personal.iter().flat_map(|it| &it.0) {
        if let Some(player) = find(net, player) {
            net.set_visibility_for(player, id, rule)?;
            exceptions.push(player);
        }
    }
    let room = entity.get::<InRoom>().map(|it| it.0).unwrap_or_default();
    let is_root = net.entity(id).is_some_and(|it| it.parent.is_none());
    if is_root && net.room(id) != Some(room) {
        net.set_room(id, room)?;
    }
    net.set_entity_team(id, entity.get::<OnTeam>().map(|it| it.0))?;
    net.set_lookout(id, entity.get::<Lookout>().map(|it| it.0))?;
    net.set_priority(id, entity.get::<Priority>().map_or(1.0, |it| it.0))
}
