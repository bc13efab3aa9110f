//! A reply that tickwire waits for while the ECS works it out.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::{Poll, Waker};

use bevy::ecs::world::World;
use tickwire::client::CommandError;
use tickwire::replica::{Reason, Refusal, TaskError};

use crate::game::Envelope;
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
            Self::Client(promise) => promise.keep(outcome),
            Self::Host(on_reply) => {
                let outcome = outcome.map_err(|it| CommandError::Refused(it.reason().clone()));
                on_reply(world, outcome.map(Some).map_err(Into::into), ids);
            }
        }
    }
}

#[derive(Default)]
struct Shared {
    outcome: Option<Outcome>,
    waker: Option<Waker>,
}

/// The sending end. Dropping it refuses the request.
pub(super) struct Promise(Weak<Mutex<Shared>>);

impl Promise {
    pub(super) fn new() -> (
        Self,
        impl Future<Output = Result<Outcome, TaskError>> + Send,
    ) {
        let shared = Arc::<Mutex<Shared>>::default();
        let promise = Self(Arc::downgrade(&shared));
        let future = poll_fn(move |context| {
            let mut shared = shared.lock().unwrap_or_else(PoisonError::into_inner);
            shared.waker = Some(context.waker().clone());
            shared
                .outcome
                .take()
                .map_or(Poll::Pending, |it| Poll::Ready(Ok(it)))
        });
        (promise, future)
    }

    /// Otherwise tickwire has refused the request, as when too many are waiting.
    pub(super) fn is_awaited(&self) -> bool {
        self.0.strong_count() > 0
    }

    fn keep(mut self, outcome: Outcome) {
        self.send(outcome);
    }

    fn send(&mut self, outcome: Outcome) {
        let waker = std::mem::take(&mut self.0).upgrade().and_then(|shared| {
            let mut shared = shared.lock().unwrap_or_else(PoisonError::into_inner);
            shared.outcome = Some(outcome);
            shared.waker.take()
        });
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.send(Err(Reason::Unavailable.into()));
    }
}
