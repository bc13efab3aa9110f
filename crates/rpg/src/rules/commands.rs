//! Chat and warps.

use tickwire_game::NetId;
use tickwire_replica::{PlayerId, Refusal};
use tickwire_wire::Reason;

use super::spawning::footing;
use super::{World, character};
use crate::messages::LONGEST_TEXT;
use crate::vector::planar_distance_squared;
use crate::{Actor, Entity, Push, Reply, Rpg};

pub(super) fn say(world: &mut World, player: PlayerId, text: &str) -> Result<Reply, Refusal> {
    if text.trim().is_empty() || text.len() > LONGEST_TEXT {
        return Err(Reason::InvalidPayload.into());
    }
    let (speaker, &Actor { position, .. }) = character(world, player).ok_or(Reason::Unavailable)?;
    let is_near = |(_, actor): (NetId, &Actor)| {
        planar_distance_squared(actor.position, position) <= Rpg::VIEW_RADIUS * Rpg::VIEW_RADIUS
    };
    let players = world.players().map(|(id, _)| id);
    let near: Vec<_> = players
        .filter(|&id| character(world, id).is_some_and(is_near))
        .collect();
    let said = Push::Said {
        speaker: Some(speaker),
        text: text.to_owned(),
    };
    let told = near
        .into_iter()
        .filter(|&id| world.push(id, said.clone()).is_ok())
        .count();
    Ok(Reply::Heard(told as u32))
}

pub(super) fn warp(
    world: &mut World,
    player: PlayerId,
    [x, y]: [f32; 2],
) -> Result<Reply, Refusal> {
    if x.is_nan() || y.is_nan() {
        return Err(Reason::InvalidPayload.into());
    }
    let bounds = world.game().map().bounds();
    let feet =
        footing(world.game(), [bounds.clamp(0, x), bounds.clamp(1, y), 0.0]).ok_or("blocked")?;
    let (id, _) = character(world, player).ok_or(Reason::Unavailable)?;
    if let Some(actor) = world.teleport(id).and_then(Entity::actor_mut) {
        actor.position = feet;
        (actor.private.velocity, actor.private.airborne) = ([0.0; 3], false);
    }
    Ok(Reply::Warped)
}
