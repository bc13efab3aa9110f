//! Messages on their way to the server.

use std::collections::{BTreeMap, VecDeque};

use bevy::prelude::*;
use tickwire::client::{Client, CommandError, CommandId};

use crate::game::Envelope;
use crate::message::{Letter, report};
use crate::schema::Schema;
use crate::{BevyGame, PlayerInput};

/// The most commands that wait for the server's rate, or for a connection.
const MAX_WAITING: usize = 256;

#[derive(Default)]
pub(super) struct Outbox {
    waiting: VecDeque<Envelope>,
    /// The kind of each command that has not been answered.
    sent: BTreeMap<CommandId, u16>,
}

fn fail(world: &mut World, schema: &Schema, kind: u16, error: CommandError) {
    report(
        world,
        &schema.client_messages[usize::from(kind)].0.name,
        error,
    );
}

impl Outbox {
    pub(super) fn send<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &mut Client<BevyGame<I>>,
        schema: &Schema,
        letters: Vec<Letter>,
    ) {
        for letter in letters {
            let outcome = match letter.sealed {
                Err(error) => Err(crate::SendError::from(error)),
                Ok(envelope) if !letter.is_reliable => {
                    client.command_unreliable(&envelope).map_err(Into::into)
                }
                Ok(_) if self.waiting.len() == MAX_WAITING => Err(CommandError::Busy.into()),
                Ok(envelope) => {
                    self.waiting.push_back(envelope);
                    Ok(())
                }
            };
            let (label, _) = &schema.client_messages[letter.kind];
            outcome.unwrap_or_else(|error| report(world, &label.name, error));
        }
        while let Some(envelope) = self.waiting.front() {
            match client.command(envelope) {
                Err(CommandError::Busy | CommandError::NotConnected) => return,
                Err(error) => fail(world, schema, envelope.kind, error),
                Ok(id) => _ = self.sent.insert(id, envelope.kind),
            }
            self.waiting.pop_front();
        }
    }

    pub(super) fn conclude(
        &mut self,
        world: &mut World,
        schema: &Schema,
        (id, outcome): (CommandId, Result<(), CommandError>),
    ) {
        if let (Some(kind), Err(error)) = (self.sent.remove(&id), outcome) {
            fail(world, schema, kind, error);
        }
    }

    /// Gives up the commands that wait. They were meant for a session that has ended.
    pub(super) fn abandon(&mut self, world: &mut World, schema: &Schema) {
        for envelope in self.waiting.drain(..) {
            fail(world, schema, envelope.kind, CommandError::NotConnected);
        }
    }
}
