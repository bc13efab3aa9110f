//! Pushes to one client. A Cuvara client has its slot a round trip before anything may be sent to
//! it, so its first ones are kept, and a kick waits behind them.

use std::sync::Arc;

use tickwire_game::Game;
use tickwire_replica::internal::Realm;
use tickwire_transport::Link;
use tickwire_wire::proto::ServerPush;
use tickwire_wire::{Encoding, Payload};

use super::{MESSAGE, Session};
use crate::EndCause;

/// What a kept push takes besides its payload, so that empty ones count too.
const PUSH_OVERHEAD: usize = 64;

/// A frame of a broadcast that is longer than this is copied and sealed only as each link gets to it.
const LARGE_FRAME: usize = 2048;

/// A broadcast's frame for each kind of session, so that it is encoded once and not once a player.
#[derive(Default)]
pub(crate) struct Broadcast(Vec<(Form, Option<Arc<[u8]>>)>);

/// The protocol version in classic mode, and the encoding.
type Form = (Option<u32>, Encoding);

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
    pub(crate) fn send_last_events(&mut self, realm: &mut Realm<G>, link: &mut Link) {
        if !self.is_sealing() && !self.has_gap {
            self.codec.send_last_events(realm, link).ok();
        }
    }

    /// Sends a push, or keeps as much as the link's `send_buffer` will take. `false` if it has no
    /// classic form.
    pub(crate) fn push(
        &mut self,
        link: &mut Link,
        push: &G::Push,
        shared: Option<&mut Broadcast>,
        send_buffer: usize,
    ) -> Result<bool, EndCause> {
        if let Some(shared) = shared.filter(|_| !self.is_sealing() && !self.has_gap) {
            return self.broadcast(link, push, shared);
        }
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

    fn broadcast(
        &mut self,
        link: &mut Link,
        push: &G::Push,
        Broadcast(frames): &mut Broadcast,
    ) -> Result<bool, EndCause> {
        let form = (self.codec.classic_version(), self.encoding);
        if frames.iter().all(|(known, _)| *known != form) {
            let (message, mut frame) = (self.codec.write_push(push), Vec::new());
            self.require_no_panic()?;
            let encoded = message.map(|it| it.encode_body(self.encoding, &mut frame));
            let encoded = encoded.transpose().map_err(EndCause::undeliverable)?;
            frames.push((form, encoded.map(|()| frame.into())));
        }
        self.require_no_panic()?;
        let sent = match frames.iter().find(|(known, _)| *known == form) {
            Some((_, Some(frame))) if frame.len() > LARGE_FRAME => link.send_shared_frame(frame),
            Some((_, Some(frame))) => link.send_frame(frame),
            _ => return Ok(false),
        };
        self.has_gap = sent.is_err();
        sent.map(|()| true).map_err(EndCause::undeliverable)
    }

    /// Says whether it was sent.
    pub(crate) fn send_unreliable_push(&self, link: &mut Link, push: &G::Push) -> bool {
        tickwire_delta::encode(push).is_ok_and(|push| link.send_unreliable(MESSAGE, &push).is_ok())
    }
}
