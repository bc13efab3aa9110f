//! One tick: the commands that wait, then each player's input, then the world's step and rules, and
//! last the pushes and kicks that they asked for.

use std::time::Duration;

use tickwire_game::Game;
use tickwire_replica::{Outgoing, PlayerId};
use tickwire_transport::{Link, LinkId};

use super::ServerCore;
use crate::session::Session;
use crate::{EndCause, Guard};

/// A server that stays behind would otherwise flood its log.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

impl<G: Game> ServerCore<G> {
    pub(super) fn run_due_ticks(&mut self) {
        let due = self.clock.take_due(self.now);
        self.stats.ticks_skipped += due.skipped;
        if due.skipped > 0 && self.now >= self.next_warning {
            self.next_warning = self.now + WARNING_INTERVAL;
            tracing::warn!(
                ticks_in_all = self.stats.ticks_skipped,
                "the server fell behind and skipped ticks"
            );
        }
        // One round of snapshots follows them all, so that a late server sends no burst.
        (0..due.run).for_each(|_| self.run_tick());
        self.start_snapshots();
    }

    pub(super) fn run_tick(&mut self) {
        self.run_commands(|_| false);
        let tick = self.world().tick().next();
        let reach = self.config.tick_rate.ticks_covering(self.config.max_rewind);
        // Asked for together, the queues' cache misses overlap.
        for session in self.sessions.values() {
            tickwire_predict::internal::prefetch_input(&session.inputs);
        }
        for session in self.sessions.values_mut() {
            let mut input = session.inputs.take(tick);
            if reach > 0
                && input
                    .view_time
                    .is_some_and(|view| view.tick() < tick - reach)
            {
                self.stats.count(Guard::RewindTooLong);
                input.view_time = Some((tick - reach).into());
            }
            self.realm.set_input(session.player, input);
        }
        self.realm.tick();
        self.deliver_outgoing();
        if let Some(inspector) = &mut self.inspector {
            inspector(self.realm.world());
        }
        self.round.note_tick(tick, self.config.snapshot_interval());
    }

    pub(super) fn deliver_outgoing(&mut self) {
        while let Some(outgoing) = self.realm.poll_outgoing() {
            match outgoing {
                Outgoing::Push(player, push) => match self.link_of(player) {
                    Some(link) => self.push(link, &push),
                    None => self.stats.pushes_dropped += 1,
                },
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
            }
        }
    }

    pub(super) fn push(&mut self, id: LinkId, push: &G::Push) {
        let outcome = match self.handshakes.get_mut(&id) {
            Some(handshake) => handshake.keep_push(push, self.config.transport.link.send_buffer),
            None => self.playing(id).map_or(Ok(false), |(session, link)| {
                let message = session.codec.write_push(push);
                message.map_or(Ok(false), |push| session.send(link, &push).map(|()| true))
            }),
        };
        match outcome {
            Ok(sent) => self.stats.pushes_dropped += u64::from(!sent),
            Err(cause) => self.end(id, cause),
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

    fn playing(&mut self, id: LinkId) -> Option<(&mut Session<G>, &mut Link)> {
        self.sessions.get_mut(&id).zip(self.listener.link_mut(id))
    }
}
