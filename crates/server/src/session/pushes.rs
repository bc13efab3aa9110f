//! Pushes to one client. A stock client has its slot a round trip before anything may be sent to it,
//! so its first ones are kept.

use tickwire_game::Game;
use tickwire_transport::Link;
use tickwire_wire::proto::ServerPush;

use super::{MESSAGE, Session};
use crate::EndCause;

/// What a kept push takes besides its payload, so that empty ones count too.
const PUSH_OVERHEAD: usize = 64;

#[derive(Default)]
pub(super) struct KeptPushes {
    pushes: Vec<ServerPush>,
    bytes: usize,
}

impl<G: Game> Session<G> {
    pub(crate) fn start_sealing(&mut self) {
        self.kept = Some(Box::default());
    }

    pub(crate) fn is_sealing(&self) -> bool {
        self.kept.is_some()
    }

    /// Gives the pushes that were kept.
    pub(crate) fn finish_sealing(&mut self) -> Vec<ServerPush> {
        self.kept.take().map(|kept| kept.pushes).unwrap_or_default()
    }

    /// Sends a push, or keeps as much as the link's `send_buffer` will take. `false` if it has no
    /// classic form.
    pub(crate) fn push(
        &mut self,
        link: &mut Link,
        push: &G::Push,
        send_buffer: usize,
    ) -> Result<bool, EndCause> {
        let Some(push) = self.codec.write_push(push) else {
            return Ok(false);
        };
        let Some(kept) = &mut self.kept else {
            return self.send(link, &push).map(|()| true);
        };
        kept.bytes += push.payload.len() + PUSH_OVERHEAD;
        if kept.bytes > send_buffer {
            return Err(EndCause::undeliverable("too many pushes before sealing"));
        }
        kept.pushes.push(push);
        Ok(true)
    }

    /// Says whether it was sent.
    pub(crate) fn send_unreliable_push(&self, link: &mut Link, push: &G::Push) -> bool {
        tickwire_delta::encode(push).is_ok_and(|push| link.send_unreliable(MESSAGE, &push).is_ok())
    }
}
