//! Messages on their way to the server.

use std::collections::{BTreeMap, VecDeque};

use bevy::prelude::*;
use tickwire::client::{Client, CommandError, CommandId};

use super::mirror::Mirror;
use crate::game::Envelope;
use crate::message::{Letter, Receipt};
use crate::{BevyGame, PlayerInput, SendError};

/// The most commands that wait for the server's rate, or for a connection.
const MAX_WAITING: usize = 256;

#[derive(Default)]
pub(super) struct Outbox {
    waiting: VecDeque<(Envelope, Receipt)>,
    /// The commands that have not been answered.
    sent: BTreeMap<CommandId, Receipt>,
}

fn conclude(
    world: &mut World,
    Mirror { schema, ids, .. }: &Mirror,
    receipt: &Receipt,
    outcome: Result<Option<Envelope>, impl Into<SendError>>,
) {
    let (label, _) = &schema.client_messages[receipt.kind];
    receipt.conclude(world, &label.name, ids, outcome.map_err(Into::into));
}

impl Outbox {
    pub(super) fn send<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &mut Client<BevyGame<I>>,
        mirror: &Mirror,
        letters: Vec<Letter>,
    ) {
        for Letter {
            receipt,
            is_reliable,
            sealed,
            ..
        } in letters
        {
            let outcome = match sealed {
                Err(error) => Err(SendError::from(error)),
                Ok(envelope) if !is_reliable => {
                    client.command_unreliable(&envelope).map_err(Into::into)
                }
                Ok(_) if self.waiting.len() == MAX_WAITING => Err(CommandError::Busy.into()),
                Ok(envelope) => {
                    self.waiting.push_back((envelope, receipt));
                    continue;
                }
            };
            conclude(world, mirror, &receipt, outcome.map(|()| None));
        }
        while let Some((envelope, receipt)) = self.waiting.pop_front() {
            match client.command(&envelope) {
                Err(CommandError::Busy | CommandError::NotConnected) => {
                    return self.waiting.push_front((envelope, receipt));
                }
                Err(error) => conclude(world, mirror, &receipt, Err(error)),
                Ok(id) => _ = self.sent.insert(id, receipt),
            }
        }
    }

    pub(super) fn conclude(
        &mut self,
        world: &mut World,
        mirror: &Mirror,
        (id, outcome): (CommandId, Result<Option<Envelope>, CommandError>),
    ) {
        if let Some(receipt) = self.sent.remove(&id) {
            conclude(world, mirror, &receipt, outcome);
        }
    }

    /// Gives up the commands that wait, and the replies. They belong to a session that has ended.
    pub(super) fn abandon(&mut self, world: &mut World, mirror: &Mirror) {
        for (_, receipt) in self.sent.extract_if(.., |_, it| it.on_reply.is_some()) {
            conclude(world, mirror, &receipt, Err(CommandError::ConnectionClosed));
        }
        for (_, receipt) in self.waiting.drain(..) {
            conclude(world, mirror, &receipt, Err(CommandError::NotConnected));
        }
    }
}
