//! A reply that tickwire waits for while the ECS works it out.

use async_channel::Sender;
use bevy::ecs::world::World;
use tickwire::client::CommandError;
use tickwire::replica::{Reason, Refusal, TaskError};

use crate::game::Envelope;
use crate::limits::check_reply;
use crate::mapping::Ids;
use crate::request::OnReply;

type Outcome = Result<Envelope, Refusal>;

/// Who waits for an answer.
pub(super) enum Asker {
    Client(Promise),
    Host(OnReply),
}

impl Asker {
    pub(super) fn reply(self, world: &mut World, outcome: Outcome, ids: &Ids) {
        match self {
            Self::Client(promise) => _ = promise.0.try_send(outcome),
            Self::Host(on_reply) => {
                let outcome = outcome.map(Some).map_err(|it| it.reason().clone());
                let outcome = outcome.and_then(|reply| check_reply(&reply).map(|()| reply));
                on_reply(
                    world,
                    outcome.map_err(|it| CommandError::Refused(it).into()),
                    ids,
                );
            }
        }
    }
}

/// The sending end. Dropping it refuses the request.
pub(super) struct Promise(Sender<Outcome>);

impl Promise {
    pub(super) fn new() -> (
        Self,
        impl Future<Output = Result<Outcome, TaskError>> + Send,
    ) {
        let (sender, receiver) = async_channel::bounded(1);
        let broken = |_| Err(Reason::Unavailable.into());
        let outcome = async move { Ok(receiver.recv().await.unwrap_or_else(broken)) };
        (Self(sender), outcome)
    }

    /// Otherwise tickwire has refused the request, as when too many are waiting.
    pub(super) fn is_awaited(&self) -> bool {
        !self.0.is_closed()
    }
}
