//! The rules that tickwire calls, some on the network's thread. They cannot reach the ECS, so they
//! leave it notes.

use std::any::TypeId;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tickwire::replica::{Applicant, Audience, PlayerId, Reason, Refusal, Rules, SendError, World};

use super::promise::Promise;
use crate::game::{Envelope, Hello};
use crate::message::{ClientKind, JoinValue};
use crate::schema::Schema;
use crate::{BevyGame, PlayerInput};

/// With this many notes unread, joins and commands are refused. The other notes follow from those.
const MAX_NOTES: usize = 1 << 16;

pub(super) enum Note {
    Joined(PlayerId, String, Vec<JoinValue>),
    Away(PlayerId, bool),
    Left(PlayerId),
    /// With a promise if it is a request that waits for its reply.
    Command(PlayerId, Envelope, Option<Promise>),
    Unsent(u16, SendError),
}

/// What is sent from inside a tick, so that it belongs to that tick.
pub(super) enum Outgoing {
    Event(Envelope, Audience),
    Push(Envelope, PlayerId),
    PushUnreliable(Envelope, PlayerId),
    Kick(PlayerId, String),
}

#[derive(Default)]
pub(super) struct Mail {
    pub(super) notes: VecDeque<Note>,
    pub(super) outgoing: Vec<Outgoing>,
}

#[derive(Clone, Default)]
pub(super) struct Mailbox(Arc<Mutex<Mail>>);

impl Mailbox {
    pub(super) fn lock(&self) -> MutexGuard<'_, Mail> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives tickwire what is outgoing.
    pub(super) fn send<I: PlayerInput>(&self, world: &mut World<BevyGame<I>>) {
        let outgoing = std::mem::take(&mut self.lock().outgoing);
        for outgoing in outgoing {
            let (kind, sent) = match outgoing {
                Outgoing::Event(it, audience) => (it.kind, world.emit(it, audience)),
                Outgoing::Push(it, player) => (it.kind, world.push(player, it)),
                Outgoing::PushUnreliable(it, player) => {
                    (it.kind, world.push_unreliable(player, it))
                }
                Outgoing::Kick(player, reason) => {
                    world.kick(player, reason).ok();
                    continue;
                }
            };
            sent.unwrap_or_else(|error| self.post(Note::Unsent(kind, error)));
        }
    }

    fn post(&self, note: Note) {
        self.lock().notes.push_back(note);
    }

    fn require_room(&self) -> Result<(), Refusal> {
        match self.lock().notes.len() < MAX_NOTES {
            true => Ok(()),
            false => Err(Refusal::from(Reason::Unavailable).try_again()),
        }
    }
}

pub(super) struct Gatekeeper {
    pub(super) name: String,
    pub(super) id: TypeId,
    pub(super) check: Box<dyn Fn(&str, &JoinValue) -> Result<(), Refusal> + Send + Sync>,
}

pub(super) struct Referee {
    pub(super) schema: Arc<Schema>,
    pub(super) gatekeepers: Vec<Gatekeeper>,
    pub(super) mailbox: Mailbox,
}

/// One value of each registered type.
pub(super) fn open_join_data(schema: &Schema, data: &[Envelope]) -> Option<Vec<JoinValue>> {
    let kinds = schema.join_data.iter().enumerate();
    let find = |nth| data.iter().rfind(|it| usize::from(it.kind) == nth);
    kinds
        .map(|(nth, (_, kind))| (kind.open)(find(nth)))
        .collect()
}

impl Referee {
    fn judge(&self, user_id: &str, hello: &Hello) -> Result<Vec<JoinValue>, Refusal> {
        self.mailbox.require_room()?;
        self.schema.check(hello)?;
        let data = open_join_data(&self.schema, &hello.data).ok_or(Reason::InvalidJoinData)?;
        for keeper in &self.gatekeepers {
            (data.iter()).try_for_each(|value| (keeper.check)(user_id, value))?;
        }
        Ok(data)
    }

    fn check(&self, command: &Envelope) -> Result<&ClientKind, Refusal> {
        self.mailbox.require_room()?;
        let kind = self.schema.client_messages.get(usize::from(command.kind));
        let (_, kind) = kind.ok_or(Reason::UnknownCommand)?;
        if !(kind.is_valid)(command) {
            return Err(Reason::InvalidPayload.into());
        }
        Ok(kind)
    }
}

impl<I: PlayerInput> Rules<BevyGame<I>> for Referee {
    fn admit(
        &mut self,
        _: &World<BevyGame<I>>,
        applicant: &Applicant<'_, BevyGame<I>>,
    ) -> Result<(), Refusal> {
        self.judge(applicant.user_id, applicant.data).map(drop)
    }

    fn join(
        &mut self,
        world: &mut World<BevyGame<I>>,
        player: PlayerId,
        hello: &Hello,
    ) -> Result<(), Refusal> {
        let user_id = world.player(player).ok_or(Reason::NotFound)?.user_id();
        let data = self.judge(user_id, hello)?;
        (self.mailbox).post(Note::Joined(player, user_id.to_owned(), data));
        Ok(())
    }

    fn disconnected(&mut self, _: &mut World<BevyGame<I>>, player: PlayerId) {
        self.mailbox.post(Note::Away(player, true));
    }

    fn reconnected(&mut self, _: &mut World<BevyGame<I>>, player: PlayerId) {
        self.mailbox.post(Note::Away(player, false));
    }

    fn leave(&mut self, world: &mut World<BevyGame<I>>, player: PlayerId) {
        // The ECS decides what becomes of them.
        let controlled = world.player(player).map(|it| it.controlled().to_vec());
        for id in controlled.into_iter().flatten() {
            world.release_control(id).ok();
        }
        self.mailbox.post(Note::Left(player));
    }

    fn command(
        &mut self,
        world: &mut World<BevyGame<I>>,
        player: PlayerId,
        command: Envelope,
    ) -> Result<Option<Envelope>, Refusal> {
        let (promise, reply) = self.check(&command)?.is_request.then(Promise::new).unzip();
        self.mailbox.post(Note::Command(player, command, promise));
        reply.map_or(Ok(None), |reply| {
            world.reply_later(reply, |_: &mut Self, _, outcome| outcome?.map(Some))
        })
    }

    fn unreliable_command(
        &mut self,
        _: &mut World<BevyGame<I>>,
        player: PlayerId,
        command: Envelope,
    ) {
        if self.check(&command).is_ok() {
            self.mailbox.post(Note::Command(player, command, None));
        }
    }

    fn tick(&mut self, world: &mut World<BevyGame<I>>) {
        self.mailbox.send(world);
    }
}
