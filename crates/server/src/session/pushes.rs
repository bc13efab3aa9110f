//! Pushes to one client. A stock client has its slot a round trip before anything may be sent to it,
//! so its first ones are kept, and a kick waits behind them.

use std::cell::OnceCell;

use tickwire_game::Game;
use tickwire_replica::internal::Realm;
use tickwire_transport::Link;
use tickwire_wire::proto::ServerPush;
use web_time::Instant;

use super::{MESSAGE, Session};
use crate::EndCause;

/// What a kept push takes besides its payload, so that empty ones count too.
const PUSH_OVERHEAD: usize = 64;

/// A push, which is encoded for the lane once, however many get it.
pub(crate) struct Push<G: Game> {
    pub(super) value: G::Push,
    packed: OnceCell<Option<Vec<u8>>>,
}

impl<G: Game> Push<G> {
    pub(crate) fn new(value: G::Push) -> Self {
        let packed = OnceCell::new();
        Self { value, packed }
    }

    /// The world accepts a push only if it encodes.
    pub(super) fn packed(&self) -> Option<&[u8]> {
        let encode = || tickwire_delta::encode(&self.value).ok();
        self.packed.get_or_init(encode).as_deref()
    }
}

#[derive(Default)]
pub(super) struct KeptPushes {
    pushes: Vec<ServerPush>,
    bytes: usize,
    kick: Option<String>,
}

impl<G: Game> Session<G> {
    pub(crate) fn start_sealing(&mut self) {
        self.kept = Some(Box::default());
    }

    pub(crate) fn is_sealing(&self) -> bool {
        self.kept.is_some()
    }

    /// Gives the pushes that were kept, and the reason of a kick.
    pub(crate) fn finish_sealing(&mut self) -> (Vec<ServerPush>, Option<String>) {
        let kept = self.kept.take().unwrap_or_default();
        (kept.pushes, kept.kick)
    }

    pub(crate) fn keep_kick(&mut self, reason: String) {
        if let Some(kept) = &mut self.kept {
            kept.kick = Some(reason);
        }
    }

    pub(crate) fn has_kept_kick(&self) -> bool {
        self.kept.as_ref().is_some_and(|kept| kept.kick.is_some())
    }

    /// Sends the events that wait for a snapshot which this session will not get. That fails only
    /// on a link that has ended.
    pub(crate) fn send_last_events(&mut self, realm: &mut Realm<G>, link: &mut Link, now: Instant) {
        if !self.is_sealing() && !self.has_gap {
            self.codec.send_last_events(realm, link, now).ok();
        }
    }

    /// Sends a push, or keeps as much as the link's `send_buffer` will take. `false` if it has no
    /// classic form.
    pub(crate) fn push(
        &mut self,
        link: &mut Link,
        push: &Push<G>,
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
