//! Messages in both directions, and putting them into envelopes.

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use bevy::prelude::*;
use tickwire::client::CommandError;
use tickwire::delta::{EncodeError, View};
use tickwire::game::{Data, NetId, map_ids};
use tickwire::replica;
use tickwire_delta::Quantized;

use crate::game::Envelope;
use crate::mapping::{Ids, NOBODY};
use crate::request::{self, OnReply, Question};
use crate::schema::Schema;

/// Write it on a client or a host to send the server an `M`.
///
/// From `FixedUpdate` it is sent once. What a replay writes is taken for a repeat if the ticks that
/// were undone wrote an equal one, or one of its type on the same tick. A message that has gone is
/// not taken back, so put what the server must agree with into the input.
#[derive(Message, Debug)]
pub struct ToServer<M: Data> {
    message: M,
    is_reliable: bool,
    /// Bevy has a queue for each type, and so keeps no order between two.
    serial: u64,
}

impl<M: Data> ToServer<M> {
    /// A command, which arrives once and in order. Those over the server's `command_rate`, by
    /// default 5 a second after a burst of 10, wait for their turn, as do those of a client that is
    /// still connecting. While 256 are waiting, another fails as `Busy`.
    pub fn new(message: M) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Self {
            message,
            is_reliable: true,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// One that may be lost or overtaken. It has to fit a datagram, and the `message_rate` of 120 a
    /// second.
    pub fn unreliable(message: M) -> Self {
        Self {
            is_reliable: false,
            ..Self::new(message)
        }
    }
}

/// What the server reads of a [`ToServer`]. The message is within its `#[delta]` bounds, and has no
/// NaN. It may name any entity, so check that the player has a right to.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct FromClient<M: Data> {
    /// The [`Player`](crate::Player) who sent it. One who is leaving stays until this frame is over.
    pub player: Entity,
    /// What it sent.
    pub message: M,
}

/// Write it on the server, and players read an `M`. It leaves at the end of the next tick.
///
/// An *event* arrives once and in order, in the frame that draws its tick, while the entities that
/// it names are there. A *push* comes as soon as it can. What goes to several players loses its
/// `owner_only` and `team_only` fields.
#[derive(Message, Debug)]
pub struct ToClients<M: Data> {
    to: Address,
    message: M,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Address {
    All,
    Seeing(Entity),
    Player(Entity),
    Push { player: Entity, is_reliable: bool },
}

impl<M: Data> ToClients<M> {
    /// An event for every connected player.
    pub fn all(message: M) -> Self {
        let to = Address::All;
        Self { to, message }
    }

    /// An event for those who see a replicated entity, which may have been despawned on this tick.
    pub fn seeing(entity: Entity, message: M) -> Self {
        let to = Address::Seeing(entity);
        Self { to, message }
    }

    /// An event for one [`Player`](crate::Player).
    pub fn player(player: Entity, message: M) -> Self {
        let to = Address::Player(player);
        Self { to, message }
    }

    /// A push that arrives once and in order.
    pub fn push(player: Entity, message: M) -> Self {
        let to = Address::Push {
            player,
            is_reliable: true,
        };
        Self { to, message }
    }

    /// A push that may be lost, and has to fit a datagram.
    pub fn push_unreliable(player: Entity, message: M) -> Self {
        let to = Address::Push {
            player,
            is_reliable: false,
        };
        Self { to, message }
    }
}

/// Write it in `FixedUpdate` on both ends, replays included, for something to show or play, such as
/// a footstep. Each player who sees the entity reads one `M`: at once if it predicts the entity,
/// and otherwise when that tick is drawn.
///
/// One that is written anywhere else comes back as a [`SendFailed`]. For what only the server
/// knows, use [`ToClients::seeing`].
#[derive(Message, Debug)]
pub struct Effect<M: Data> {
    entity: Entity,
    message: M,
}

impl<M: Data> Effect<M> {
    /// An effect of a replicated entity. A rollback may change its tick and its fields, so two of
    /// one type and entity are taken for the same.
    pub fn new(entity: Entity, message: M) -> Self {
        Self { entity, message }
    }
}

/// An [`Effect`] that this client has read was mispredicted.
#[derive(Message, Clone, Debug, Deref)]
pub struct Cancelled<M: Data>(pub M);

/// A message was not sent, or may not have arrived.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct SendFailed {
    /// The name of its type.
    pub message: String,
    /// Why.
    pub error: SendError,
}

/// Why a message was not sent, or a request has no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// A field is outside its `#[delta]` bounds.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// It was for the server. A request's `Refusal` is `CommandError::Refused`.
    #[error(transparent)]
    ToServer(#[from] CommandError),
    /// It was for clients.
    #[error(transparent)]
    ToClients(#[from] replica::SendError),
    /// It was an [`Effect`] that no tick made.
    #[error("an `Effect` has to be written in a fixed schedule; elsewhere use `ToClients::seeing`")]
    OutsideTick,
}

pub(crate) fn report(world: &mut World, message: &str, error: impl Into<SendError>) {
    let error = error.into();
    match error {
        // Players come and go at any moment, so this is no mistake of the game's.
        SendError::ToClients(replica::SendError::NoRecipient) => {}
        _ => tracing::warn!(%error, name = message, "a message was not sent"),
    }
    let message = message.to_owned();
    world.write_message(SendFailed { message, error });
}

/// Reports the effects that have been written since the last tick. Call it before the next.
pub(crate) fn refuse_stray_effects(world: &mut World, schema: &Schema, ids: &Ids) {
    for (nth, (label, kind)) in schema.server_messages.iter().enumerate() {
        for _ in (kind.drain_effects)(world, nth, ids) {
            report(world, &label.name, SendError::OutsideTick);
        }
    }
}

pub(crate) type Sealed = Result<Envelope, EncodeError>;

/// A [`ToServer`] that has been taken from its queue.
#[derive(Clone)]
pub(crate) struct Letter {
    pub(crate) receipt: Receipt,
    pub(crate) is_reliable: bool,
    pub(crate) sealed: Sealed,
    serial: u64,
}

/// What is kept of a letter until its outcome is known.
#[derive(Clone)]
pub(crate) struct Receipt {
    pub(crate) kind: usize,
    /// A request has one, unless it is unreliable.
    pub(crate) on_reply: Option<OnReply>,
}

impl Receipt {
    /// Tells the game what became of it. `name` is that of its type.
    pub(crate) fn conclude(
        &self,
        world: &mut World,
        name: &str,
        ids: &Ids,
        outcome: Result<Option<Envelope>, SendError>,
    ) {
        match (&self.on_reply, outcome) {
            (Some(on_reply), outcome) => on_reply(world, outcome, ids),
            (None, Err(error)) => report(world, name, error),
            (None, Ok(_)) => {}
        }
    }
}

/// Takes every [`ToServer`], in the order in which they were made.
pub(crate) fn take_letters(world: &mut World, schema: &Schema, ids: &Ids) -> Vec<Letter> {
    let kinds = schema.client_messages.iter().enumerate();
    let letters = kinds.flat_map(|(nth, (_, kind))| (kind.drain)(world, nth, ids));
    let mut letters = Vec::from_iter(letters);
    letters.sort_unstable_by_key(|letter| letter.serial);
    letters
}

pub(crate) fn seal<M: Data>(kind: usize, mut message: M, ids: &Ids) -> Sealed {
    let names = RefCell::new(Vec::new());
    map_ids(&mut message, |local| {
        let mut names = names.borrow_mut();
        names.push(ids.to_net(local));
        NetId::new(names.len() as u32 - 1, 0)
    });
    Ok(Envelope {
        kind: kind as u16,
        payload: tickwire::delta::encode(&message)?,
        names: names.into_inner(),
    })
}

/// As [`seal`], with the checks that the server will make.
fn seal_untrusted<M: Data>(kind: usize, message: M, ids: &Ids) -> Sealed {
    message.check_untrusted()?;
    seal(kind, message, ids)
}

pub(crate) fn open<M: Data>(envelope: &Envelope, ids: &Ids) -> Option<M> {
    let mut message = tickwire::delta::decode(&envelope.payload).ok()?;
    map_ids(&mut message, |place| {
        (envelope.names.get(place.index() as usize)).map_or(NOBODY, |id| ids.to_local(*id))
    });
    Some(message)
}

pub(crate) fn open_untrusted<M: Data>(envelope: &Envelope, ids: &Ids) -> Option<M> {
    open(envelope, ids).filter(|message: &M| message.check_untrusted().is_ok())
}

/// A message less the fields that are for one player or one team.
fn public<M: Data>(message: &M) -> M {
    Quantized::new(message, View::Public).value()
}

fn drain<M: Message, T>(world: &mut World, each: impl FnMut(M) -> T) -> Vec<T> {
    match world.get_resource_mut::<Messages<M>>() {
        Some(mut messages) if !messages.is_empty() => messages.drain().map(each).collect(),
        _ => Vec::new(),
    }
}

fn drain_letters<M: Data>(
    world: &mut World,
    (kind, ids): (usize, &Ids),
    on_reply: Option<fn(&M) -> OnReply>,
) -> Vec<Letter> {
    drain(world, |it: ToServer<M>| Letter {
        receipt: Receipt {
            kind,
            on_reply: (on_reply.filter(|_| it.is_reliable)).map(|make| make(&it.message)),
        },
        is_reliable: it.is_reliable,
        sealed: seal_untrusted(kind, it.message, ids),
        serial: it.serial,
    })
}

/// A type that clients send.
#[derive(Clone)]
pub(crate) struct ClientKind {
    pub(crate) drain: fn(&mut World, usize, &Ids) -> Vec<Letter>,
    pub(crate) is_valid: fn(&Envelope) -> bool,
    pub(crate) is_request: bool,
    /// Hands a player's message to the game. A request is given back, to be answered.
    pub(crate) deliver: fn(&mut World, Entity, &Envelope, &Ids) -> Option<Question>,
}

impl ClientKind {
    pub(crate) fn of<M: Data>() -> Self {
        Self {
            drain: |world, kind, ids| drain_letters::<M>(world, (kind, ids), None),
            is_request: false,
            is_valid: |envelope| open_untrusted::<M>(envelope, &Ids::default()).is_some(),
            deliver: |world, player, envelope, ids| {
                if let Some(message) = open_untrusted::<M>(envelope, ids) {
                    world.write_message(FromClient { player, message });
                }
                None
            },
        }
    }

    pub(crate) fn of_request<M: Data, R: Data>() -> Self {
        Self {
            drain: |world, kind, ids| {
                drain_letters(world, (kind, ids), Some(request::on_reply::<M, R>))
            },
            is_request: true,
            deliver: |_, player, envelope, ids| {
                Some(request::question::<M, R>(player, envelope, ids))
            },
            ..Self::of::<M>()
        }
    }
}

/// A type that the server sends.
#[derive(Clone)]
pub(crate) struct ServerKind {
    pub(crate) drain: fn(&mut World, usize, &Ids) -> Vec<(Address, Sealed)>,
    pub(crate) drain_effects: fn(&mut World, usize, &Ids) -> Vec<(Entity, Sealed)>,
    pub(crate) deliver: fn(&mut World, &Envelope, &Ids),
    pub(crate) cancel: fn(&mut World, &Envelope, &Ids),
}

impl ServerKind {
    pub(crate) fn of<M: Message + Data>() -> Self {
        Self {
            drain: |world, kind, ids| {
                drain(world, |ToClients::<M> { to, message }| match to {
                    Address::All | Address::Seeing(_) => (to, seal(kind, public(&message), ids)),
                    Address::Player(_) | Address::Push { .. } => (to, seal(kind, message, ids)),
                })
            },
            drain_effects: |world, kind, ids| {
                drain(world, |it: Effect<M>| {
                    (it.entity, seal(kind, public(&it.message), ids))
                })
            },
            deliver: |world, envelope, ids| _ = world.write_message_batch(open::<M>(envelope, ids)),
            cancel: |world, envelope, ids| {
                world.write_message_batch(open::<M>(envelope, ids).map(Cancelled));
            },
        }
    }
}

/// A value of a type that was registered as join data.
pub(crate) type JoinValue = Box<dyn Any + Send + Sync>;

/// A type that clients send with their join.
#[derive(Clone)]
pub(crate) struct JoinKind {
    /// `None` for a value of another type.
    pub(crate) seal: fn(usize, &JoinValue) -> Option<Sealed>,
    /// The default if there is no envelope, and `None` for a bad one.
    pub(crate) open: fn(Option<&Envelope>) -> Option<JoinValue>,
    /// Adds it to a player's entity.
    pub(crate) insert: fn(&mut EntityWorldMut<'_>, JoinValue),
}

impl JoinKind {
    pub(crate) fn of<J: Component + Data + Default>() -> Self {
        Self {
            seal: |kind, value| {
                let value = value.downcast_ref::<J>()?.clone();
                Some(seal_untrusted(kind, value, &Ids::default()))
            },
            open: |envelope| {
                Some(Box::new(match envelope {
                    Some(envelope) => open_untrusted::<J>(envelope, &Ids::default())?,
                    None => J::default(),
                }))
            },
            insert: |player, value| {
                if let Ok(value) = value.downcast::<J>() {
                    player.insert(*value);
                }
            },
        }
    }
}
