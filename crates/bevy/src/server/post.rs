//! Addressing the server's messages. A host reads its own from the same envelopes as a client.

use bevy::prelude::*;
use tickwire::game::Step;
use tickwire::replica::{Audience, PlayerId, SendError};

use super::publish::Published;
use super::rules::Outgoing;
use crate::game::Envelope;
use crate::limits::check_message;
use crate::mapping::Ids;
use crate::message::{Address, Sealed, report};
use crate::{BevyGame, Player, PlayerInput};

/// Takes what the game has written. The effects go into `step`, if a tick has run.
pub(super) fn collect<I: PlayerInput>(
    world: &mut World,
    Published { schema, ids, .. }: &Published,
    mut step: Option<&mut Step<BevyGame<I>>>,
    host: Option<PlayerId>,
) -> Vec<Outgoing> {
    let mut outgoing = Vec::new();
    for (nth, (label, kind)) in schema.server_messages.iter().enumerate() {
        for (to, sealed) in (kind.drain)(world, nth, ids) {
            let is_reliable = !matches!(
                to,
                Address::Push {
                    is_reliable: false,
                    ..
                }
            );
            let routed = fit(sealed, is_reliable).and_then(|envelope| {
                Ok(route(world, ids, to, envelope).ok_or(SendError::NoRecipient)?)
            });
            let routed = match routed {
                Ok(routed) => routed,
                Err(error) => {
                    report(world, &label.name, error);
                    continue;
                }
            };
            match &routed {
                Outgoing::Event(envelope, Audience::Player(player))
                | Outgoing::Push(envelope, player)
                | Outgoing::PushUnreliable(envelope, player) => {
                    if host == Some(*player) {
                        (kind.deliver)(world, envelope, ids);
                        continue;
                    }
                }
                Outgoing::Event(envelope, _) if host.is_some() => {
                    (kind.deliver)(world, envelope, ids)
                }
                Outgoing::Event(..) | Outgoing::Kick(..) => {}
            }
            outgoing.push(routed);
        }
        let Some(step) = &mut step else { continue };
        for (entity, sealed) in (kind.drain_effects)(world, nth, ids) {
            match (ids.id(entity), fit(sealed, true)) {
                (Some(id), Ok(envelope)) => {
                    if host.is_some() {
                        (kind.deliver)(world, &envelope, ids);
                    }
                    step.effect(id, envelope);
                }
                (None, _) => report(world, &label.name, SendError::NoRecipient),
                (_, Err(error)) => report(world, &label.name, error),
            }
        }
    }
    outgoing
}

/// tickwire would refuse what is too large too, but only after the host had read it.
fn fit(sealed: Sealed, is_reliable: bool) -> Result<Envelope, crate::SendError> {
    let envelope = sealed?;
    check_message(&envelope, is_reliable)?;
    Ok(envelope)
}

fn route(world: &World, ids: &Ids, to: Address, envelope: Envelope) -> Option<Outgoing> {
    let id = |player| world.get::<Player>(player).map(Player::id);
    Some(match to {
        Address::All => Outgoing::Event(envelope, Audience::All),
        Address::Seeing(entity) => Outgoing::Event(envelope, Audience::Seeing(ids.id(entity)?)),
        Address::Player(player) => Outgoing::Event(envelope, Audience::Player(id(player)?)),
        Address::Push {
            player,
            is_reliable: true,
        } => Outgoing::Push(envelope, id(player)?),
        Address::Push { player, .. } => Outgoing::PushUnreliable(envelope, id(player)?),
    })
}
