//! Reliable messages to a world's players, and the pushes and kicks that its rules ask for.

use tickwire_game::Game;
use tickwire_replica::{Outgoing, PlayerId};
use tickwire_transport::LinkId;
use tickwire_wire::Payload;

use super::{HostedWorld, Report};
use crate::EndCause;
use crate::context::Context;
use crate::session::Broadcast;

impl<G: Game> HostedWorld<G> {
    /// A session that cannot take the message is reported.
    pub(crate) fn send(&mut self, cx: &mut Context, id: LinkId, message: &impl Payload) {
        if let Some((session, link)) = self.sessions.get_mut(&id).zip(cx.listener.link_mut(id))
            && let Err(cause) = session.send(link, message)
        {
            self.fail(id, cause);
        }
    }

    /// Sends the pushes, and the kick, that were kept while a Cuvara client sealed its session.
    pub(crate) fn finish_sealing(&mut self, cx: &mut Context, id: LinkId) {
        let session = self.sessions.get_mut(&id);
        let (pushes, kick) = session.map(|it| it.finish_sealing()).unwrap_or_default();
        for push in pushes {
            self.send(cx, id, &push);
        }
        self.queue.is_ready |= kick.is_some();
        (self.reports).extend(kick.map(|reason| Report::Kicked(id, reason)));
    }

    /// Sends a session that is about to end every push and event that the world has accepted for it.
    pub(crate) fn send_the_rest(&mut self, cx: &mut Context, id: LinkId) {
        // The world's own caps bound what is left, and nothing follows it.
        if let Some(link) = cx.listener.link_mut(id) {
            link.lift_send_limit();
        }
        self.send_snapshot(cx, id);
        self.deliver_outgoing(cx);
        if let Some((session, link)) = self.sessions.get_mut(&id).zip(cx.listener.link_mut(id)) {
            session.send_last_events(&mut self.realm, link);
        }
    }

    pub(super) fn fail(&mut self, id: LinkId, cause: EndCause) {
        self.reports.push_back(Report::Failed(id, cause));
    }

    /// Tells the world how far behind each link is, while that matters to what it may accept.
    pub(super) fn measure_backlogs(&mut self, cx: &mut Context) {
        if self.realm.needs_backlogs() {
            self.deliver_outgoing(cx);
            let backlog = |id| cx.listener.link(id).map_or(0, |link| link.backlog());
            let sessions = self.sessions.iter();
            (self.realm).set_backlogs(sessions.map(|(id, it)| (it.player, backlog(*id))));
        }
    }

    pub(super) fn deliver_outgoing(&mut self, cx: &mut Context) {
        self.deliver_blob_orders(cx);
        while let Some(outgoing) = self.realm.poll_outgoing() {
            match outgoing {
                Outgoing::Push(player, push) => match self.link_of(player) {
                    Some(id) => self.push(cx, id, &push, None),
                    None => cx.stats.pushes_dropped += 1,
                },
                Outgoing::Broadcast(push) => {
                    let mut frames = Broadcast::default();
                    for id in self.sessions.keys().copied().collect::<Vec<_>>() {
                        self.push(cx, id, &push, Some(&mut frames));
                    }
                }
                Outgoing::PushUnreliable(player, push) => {
                    let sent = self.link_of(player).is_some_and(|id| {
                        let playing = self.sessions.get(&id).zip(cx.listener.link_mut(id));
                        playing.is_some_and(|(it, link)| it.send_unreliable_push(link, &push))
                    });
                    cx.stats.pushes_dropped += u64::from(!sent);
                }
                Outgoing::Kick(player, reason) => {
                    let Some(&id) = self.holders.get(&player) else {
                        continue;
                    };
                    match self.sessions.get_mut(&id).filter(|it| it.is_sealing()) {
                        Some(session) => session.keep_kick(reason),
                        None => self.reports.push_back(Report::Kicked(id, reason)),
                    }
                }
            }
        }
    }

    /// The link of a player who is connected.
    pub(crate) fn link_of(&self, player: PlayerId) -> Option<LinkId> {
        let id = self.holders.get(&player)?;
        self.sessions.contains_key(id).then_some(*id)
    }

    fn push(
        &mut self,
        cx: &mut Context,
        id: LinkId,
        push: &G::Push,
        shared: Option<&mut Broadcast>,
    ) {
        let send_buffer = cx.config.transport.link.send_buffer;
        let playing = self.sessions.get_mut(&id).zip(cx.listener.link_mut(id));
        match playing.map_or(Ok(false), |(it, link)| {
            it.push(link, push, shared, send_buffer)
        }) {
            Ok(sent) => cx.stats.pushes_dropped += u64::from(!sent),
            Err(cause) => self.fail(id, cause),
        }
    }
}
