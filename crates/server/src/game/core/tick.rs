//! Running the world, and sending out what it has to say.

use tickwire_game::Game;
use tickwire_replica::{Outgoing, PlayerId};
use tickwire_transport::{Link, LinkId};

use super::ServerCore;
use crate::game::EndCause;
use crate::game::session::Session;

impl<G: Game> ServerCore<G> {
    pub(super) fn run_due_ticks(&mut self) {
        let due = self.clock.take_due(self.now);
        if due.skipped > 0 {
            tracing::warn!(
                ticks = due.skipped,
                "the server fell behind and skipped ticks"
            );
            self.stats.ticks_skipped += due.skipped;
        }
        for still_due in (0..due.run).rev() {
            self.run_tick(still_due);
        }
    }

    /// `still_due` more ticks follow at once. Of their snapshots only the last is sent, so that a
    /// late server sends no burst.
    pub(super) fn run_tick(&mut self, still_due: u64) {
        self.run_commands();
        let tick = self.world().tick().next();
        for session in self.sessions.values_mut() {
            self.realm
                .set_input(session.player, session.inputs.take(tick));
        }
        self.realm.tick();
        self.deliver_outgoing();
        if let Some(inspector) = &mut self.inspector {
            inspector(self.realm.world());
        }
        let interval = u64::from(self.config.snapshot_interval());
        if (tick.0 - 1).is_multiple_of(interval) && still_due < interval {
            self.send_snapshots();
        }
    }

    pub(super) fn deliver_outgoing(&mut self) {
        while let Some(outgoing) = self.realm.poll_outgoing() {
            match outgoing {
                Outgoing::Push(player, push) => {
                    if let Some(link) = self.link_of(player) {
                        self.push(link, &push);
                    }
                }
                Outgoing::Broadcast(push) => {
                    for link in self.roster.links() {
                        self.push(link, &push);
                    }
                }
                Outgoing::PushUnreliable(player, push) => {
                    let playing = self.link_of(player).and_then(|link| self.playing(link));
                    let sent = playing
                        .is_some_and(|(session, link)| session.send_unreliable_push(link, &push));
                    self.stats.pushes_dropped += u64::from(!sent);
                }
                Outgoing::Kick(player, reason) => self.kick(player, reason),
                _ => {}
            }
        }
    }

    pub(super) fn push(&mut self, id: LinkId, push: &G::Push) {
        let outcome = match self.handshakes.get_mut(&id) {
            Some(handshake) => handshake.keep_push(push),
            None => self
                .playing(id)
                .map_or(Ok(()), |(session, link)| session.send_push(link, push)),
        };
        if let Err(cause) = outcome {
            self.end(id, cause);
        }
    }

    fn kick(&mut self, player: PlayerId, reason: String) {
        if let Some(link) = self.link_of(player) {
            self.end(link, EndCause::Kicked(reason));
        } else if let Some(held) = self.world().player(player) {
            let user_id = held.user_id().to_owned();
            self.release(&user_id);
        }
    }

    fn send_snapshots(&mut self) {
        self.realm.capture();
        let mut failed = Vec::new();
        for (&id, session) in &mut self.sessions {
            let Some(link) = self.listener.link_mut(id) else {
                continue;
            };
            match session.send_snapshot(link, &self.realm, &mut self.buffer) {
                Ok(true) => self.stats.snapshots_sent += 1,
                Ok(false) => self.stats.snapshots_skipped += 1,
                Err(cause) => failed.push((id, cause)),
            }
        }
        for (id, cause) in failed {
            self.end(id, cause);
        }
    }

    fn playing(&mut self, id: LinkId) -> Option<(&mut Session<G>, &mut Link)> {
        self.sessions.get_mut(&id).zip(self.listener.link_mut(id))
    }
}
