//! Players as entities on the server.

use std::collections::BTreeMap;

use bevy::prelude::*;
use tickwire::replica::{self, PlayerId, Room};

use super::access::OnTeam;
use super::promise::Asker;
use super::rules::{Mailbox, Note, Outgoing};
use crate::mapping::Ids;
use crate::markers::mark;
use crate::message::{JoinValue, report};
use crate::request::Question;
use crate::schema::Schema;
use crate::{BevyGame, PlayerInput};

/// One player on the server, from its join until it has left. Observe `On<Add, Player>` to spawn
/// what it controls, and `On<Remove, Player>` to save it. Despawning it kicks the player.
///
/// The entity has its [join data](crate::TickwireAppExt::add_join_data) by then. It is not
/// replicated unless you mark it so, and then it can be `ControlledBy` or `OwnedBy` itself.
#[derive(Component, Debug)]
#[component(immutable)]
pub struct Player {
    id: PlayerId,
    user_id: String,
}

impl Player {
    /// The id that its client finds in [`Connection::info`](crate::Connection::info).
    pub fn id(&self) -> PlayerId {
        self.id
    }

    /// The account that it logged in with. An open server believes any, and a host's own is `host`.
    pub fn user_id(&self) -> &str {
        &self.user_id
    }
}

/// On a host's own [`Player`].
#[derive(Component, Clone, Copy, Debug)]
pub struct LocalPlayer;

/// On a [`Player`] whose link has broken, and whose slot is held for `reconnect_hold` (30 s). Its
/// entities stay, with no [`TickInput`](crate::TickInput).
#[derive(Component, Clone, Copy, Debug)]
pub struct Away;

/// Insert it on a [`Player`] to end its session, with this reason. What was sent to it before
/// still arrives, and so do the replies to the requests that the server has received.
#[derive(Component, Clone, Debug)]
pub struct Kick(pub String);

/// Where a [`Player`] sees the world from, in place of the first entity that it controls.
#[derive(Component, Clone, Debug, Default, PartialEq)]
pub struct Viewpoints(pub Vec<Viewpoint>);

/// A point from which the server's `interest_radius` is measured.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Viewpoint {
    /// The first of the player's controlled entities that has a position.
    Controlled,
    /// A replicated entity, or where it was last seen.
    Entity(Entity),
    /// A point.
    Point(Vec3),
    /// The whole world and every room, as for a referee.
    Everywhere,
}

/// The rooms that a [`Player`] looks into, in place of the one that each viewpoint is in.
#[derive(Component, Clone, Debug, Default, PartialEq)]
pub struct Rooms(pub Vec<Room>);

#[derive(Default)]
pub(super) struct Roster {
    slots: BTreeMap<PlayerId, Slot>,
    /// Those who have sent something in this frame.
    pub(super) senders: Vec<PlayerId>,
    /// The requests that are yet to be answered. An unreliable one has no asker.
    pub(super) questions: Vec<(Option<Asker>, Question)>,
}

struct Slot {
    entity: Entity,
    /// The viewpoints that tickwire was last given, each with its translation if it has one.
    viewpoints: Vec<(Viewpoint, Option<replica::Viewpoint>)>,
}

impl Roster {
    pub(super) fn entity(&self, player: PlayerId) -> Option<Entity> {
        Some(self.slots.get(&player)?.entity)
    }

    pub(super) fn add(
        &mut self,
        (world, schema): (&mut World, &Schema),
        (id, user_id, data): (PlayerId, String, Vec<JoinValue>),
        is_local: bool,
    ) {
        let entity = world.spawn_empty().id();
        let viewpoints = vec![(Viewpoint::Controlled, Some(replica::Viewpoint::Controlled))];
        self.slots.insert(id, Slot { entity, viewpoints });
        mark(world, entity, LocalPlayer, is_local);
        for ((_, kind), value) in schema.join_data.iter().zip(data) {
            if let Ok(mut entity) = world.get_entity_mut(entity) {
                (kind.insert)(&mut entity, value);
            }
        }
        mark(world, entity, Player { id, user_id }, true);
    }

    pub(super) fn remove(&mut self, world: &mut World, player: PlayerId) {
        if let Some(slot) = self.slots.remove(&player) {
            // First, so that an observer can still keep an entity by removing its `ControlledBy`.
            if let Ok(mut entity) = world.get_entity_mut(slot.entity) {
                entity.remove::<Player>();
            }
            world.try_despawn(slot.entity).ok();
        }
    }

    pub(super) fn clear(&mut self, world: &mut World) {
        while let Some(&player) = self.slots.keys().next() {
            self.remove(world, player);
        }
    }

    /// Acts on the rules' notes, in order.
    pub(super) fn read(
        &mut self,
        world: &mut World,
        mailbox: &Mailbox,
        schema: &Schema,
        ids: &Ids,
    ) {
        // A player's last messages are read while it is still there, in `Update` too.
        let can_go =
            |senders: &[_], note: &Note| !matches!(note, Note::Left(it) if senders.contains(it));
        loop {
            let note = (mailbox.lock().notes).pop_front_if(|note| can_go(&self.senders, note));
            match note {
                None => return,
                Some(Note::Joined(id, user_id, data)) => {
                    self.add((world, schema), (id, user_id, data), false);
                }
                Some(Note::Left(player)) => self.remove(world, player),
                Some(Note::Away(player, is_away)) => {
                    if let Some(entity) = self.entity(player) {
                        mark(world, entity, Away, is_away);
                    }
                }
                Some(Note::Command(.., Some(promise))) if !promise.is_awaited() => {}
                Some(Note::Command(player, envelope, promise)) => {
                    let (_, kind) = &schema.client_messages[usize::from(envelope.kind)];
                    if let Some(entity) = self
                        .entity(player)
                        .filter(|it| world.get_entity(*it).is_ok())
                    {
                        let question = (kind.deliver)(world, entity, &envelope, ids);
                        let asker = promise.map(Asker::Client);
                        self.questions.extend(question.map(|it| (asker, it)));
                        self.senders.push(player);
                    }
                }
                Some(Note::Unsent(kind, error)) => {
                    report(
                        world,
                        &schema.server_messages[usize::from(kind)].0.name,
                        error,
                    );
                }
            }
        }
    }

    /// Tells tickwire each player's team and outlook, and gives those who are to be kicked.
    pub(super) fn publish<I: PlayerInput>(
        &mut self,
        world: &World,
        net: &mut replica::World<BevyGame<I>>,
        ids: &Ids,
    ) -> Vec<Outgoing> {
        let mut kicks = Vec::new();
        for (&id, slot) in &mut self.slots {
            let entity = world.get_entity(slot.entity).ok();
            let Some(entity) = entity.filter(|it| it.contains::<Player>()) else {
                kicks.push(Outgoing::Kick(id, "kicked".to_owned()));
                continue;
            };
            kicks.extend((entity.get::<Kick>()).map(|kick| Outgoing::Kick(id, kick.0.clone())));
            // These fail only for a player who has just left.
            net.set_team(id, entity.get::<OnTeam>().map(|it| it.0)).ok();
            let rooms = entity.get::<Rooms>().into_iter().flat_map(|it| &it.0);
            net.set_player_rooms(id, rooms.copied()).ok();
            let wanted = entity.get::<Viewpoints>();
            let wanted = wanted.map_or(&[Viewpoint::Controlled][..], |it| &it.0);
            // An entity keeps its last id while it is not replicated, and then gets a new one.
            let last = |it| slot.viewpoints.iter().find(|(old, _)| *old == it)?.1;
            let now = (wanted.iter()).map(|&it| (it, it.translate(ids).or_else(|| last(it))));
            if !now.clone().eq(slot.viewpoints.iter().copied()) {
                slot.viewpoints = now.collect();
                let found = slot.viewpoints.iter().filter_map(|it| it.1);
                net.set_viewpoints(id, found).ok();
            }
        }
        kicks
    }
}

impl Viewpoint {
    fn translate(self, ids: &Ids) -> Option<replica::Viewpoint> {
        Some(match self {
            Self::Controlled => replica::Viewpoint::Controlled,
            Self::Entity(entity) => replica::Viewpoint::Entity(ids.id(entity)?),
            Self::Point(point) => replica::Viewpoint::Point(point.into()),
            Self::Everywhere => replica::Viewpoint::Everywhere,
        })
    }
}
