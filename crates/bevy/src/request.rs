//! Messages for the server that are each answered with a reply.

use std::rc::Rc;

use bevy::ecs::system::SystemId;
use bevy::prelude::*;
use tickwire::client::CommandError;
use tickwire::game::Data;
use tickwire::replica::{Reason, Refusal};

use crate::game::Envelope;
use crate::mapping::Ids;
use crate::message::{open, open_untrusted, seal};
use crate::{FromClient, Kick, Player, SendError};

/// What became of a [request](crate::TickwireAppExt::add_request) `M`, whose answer is an `R`. Each
/// [`ToServer::new`](crate::ToServer::new) of one gets exactly one, and no
/// [`SendFailed`](crate::SendFailed).
///
/// It comes as soon as it can, which may be before the snapshot that shows what the request did.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct Reply<M: Data, R: Data> {
    /// What this app asked.
    pub request: M,
    /// The server's answer, or why there is none.
    pub result: Result<R, SendError>,
}

/// The system that answers an `M`.
#[derive(Resource)]
pub(crate) struct Handler<M: Data, R: Data>(
    pub(crate) SystemId<In<FromClient<M>>, Result<R, Refusal>>,
);

/// A request that has been opened. Calling it runs the system that answers it.
pub(crate) type Question = Box<dyn FnOnce(&mut World) -> Answer>;

/// An answer that is put into its envelope at the end of the tick, when the entities that its
/// system spawned have their ids.
pub(crate) type Answer = Box<dyn FnOnce(&Ids) -> Result<Envelope, Refusal>>;

/// Writes the [`Reply`] to one request.
pub(crate) type OnReply = Rc<dyn Fn(&mut World, Result<Option<Envelope>, SendError>, &Ids)>;

pub(crate) fn question<M: Data, R: Data>(
    player: Entity,
    envelope: &Envelope,
    ids: &Ids,
) -> Question {
    let (message, kind) = (open_untrusted(envelope, ids), envelope.kind.into());
    Box::new(move |world| {
        let handler = world.resource::<Handler<M, R>>().0;
        // The answer to an earlier request may have removed the player.
        let is_playing = (world.get_entity(player))
            .is_ok_and(|it| it.contains::<Player>() && !it.contains::<Kick>());
        let result = match message {
            None => Err(Reason::InvalidPayload.into()),
            Some(_) if !is_playing => Err(Reason::Unavailable.into()),
            Some(message) => (world.run_system_with(handler, FromClient { player, message }))
                .unwrap_or_else(|error| Err(internal::<M>(&error))),
        };
        Box::new(move |ids| seal(kind, result?, ids).map_err(|error| internal::<M>(&error)))
    })
}

/// The game's own mistake, of which only the server's log has the details.
fn internal<M>(error: &dyn std::error::Error) -> Refusal {
    let name = crate::schema::short_name::<M>();
    tracing::warn!(%error, name, "a request was not answered");
    Reason::InternalError.into()
}

pub(crate) fn on_reply<M: Data, R: Data>(request: &M) -> OnReply {
    let request = request.clone();
    Rc::new(move |world, outcome, ids| {
        let result = outcome.and_then(|envelope| {
            let reply = envelope.and_then(|envelope| open::<R>(&envelope, ids));
            reply.ok_or(CommandError::BadReply.into())
        });
        let request = request.clone();
        world.write_message(Reply { request, result });
    })
}
