//! Messages on their way to the server.

use std::collections::{BTreeMap, VecDeque};

use bevy::prelude::*;
use tickwire::client::{Client, CommandError, CommandId};

use super::mirror::Mirror;
use crate::game::Envelope;
use crate::message::Letter;
use crate::{BevyGame, PlayerInput, SendError};

/// The most commands that wait for the server's rate, or for a connection.
const MAX_WAITING: usize = 256;

#[derive(Default)]
pub(super) struct Outbox {
    waiting: VecDeque<Letter>,
    /// The commands that have not been answered.
    sent: BTreeMap<CommandId, Letter>,
}

fn conclude(
    world: &mut World,
    Mirror { schema, ids, .. }: &Mirror,
    letter: &Letter,
    outcome: Result<Option<Envelope>, impl Into<SendError>>,
) {
    let (label, _) = &schema.client_messages[letter.kind];
    letter.conclude(world, &label.name, ids, outcome.map_err(Into::into));
}

impl Outbox {
    pub(super) fn send<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &mut Client<BevyGame<I>>,
        mirror: &Mirror,
        letters: Vec<Letter>,
    ) {
        for letter in letters {
            let outcome = match &letter.sealed {
                Err(error) => Err(SendError::from(error.clone())),
                Ok(envelope) if !letter.is_reliable => {
                    client.command_unreliable(envelope).map_err(Into::into)
                }
                Ok(_) if self.waiting.len() == MAX_WAITING => Err(CommandError::Busy.into()),
                Ok(_) => {
                    self.waiting.push_back(letter);
                    continue;
                }
            };
            conclude(world, mirror, &letter, outcome.map(|()| None));
        }
        while let Some(letter) = self.waiting.pop_front() {
            match letter.sealed.as_ref().map(|it| client.command(it)) {
                Ok(Err(CommandError::Busy | CommandError::NotConnected)) => {
                    return self.waiting.push_front(letter);
                }
                Ok(Ok(id)) => _ = self.sent.insert(id, letter),
                Ok(Err(error)) => conclude(world, mirror, &letter, Err(error)),
                Err(error) => conclude(world, mirror, &letter, Err(error.clone())),
            }
        }
    }

    pub(super) fn conclude(
        &mut self,
        world: &mut World,
        mirror: &Mirror,
        (id, outcome): (CommandId, Result<Option<Envelope>, CommandError>),
    ) {
        if let Some(letter) = self.sent.remove(&id) {
            conclude(world, mirror, &letter, outcome);
        }
    }

    /// Gives up the commands that wait, and the replies. They belong to a session that has ended.
    pub(super) fn abandon(&mut self, world: &mut World, mirror: &Mirror) {
        for (_, letter) in self.sent.extract_if(.., |_, it| it.on_reply.is_some()) {
            conclude(world, mirror, &letter, Err(CommandError::ConnectionClosed));
        }
        for letter in self.waiting.drain(..) {
            conclude(world, mirror, &letter, Err(CommandError::NotConnected));
        }
    }
}
