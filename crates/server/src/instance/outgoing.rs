//! Reliable messages to a world's players, and the pushes and kicks that its rules ask for.

use tickwire_game::Game;
use tickwire_replica::{Outgoing, PlayerId};
use tickwire_transport::LinkId;
use tickwire_wire::Payload;

use super::{Instance, Report};
use crate::EndCause;
use crate::context::Context;
use crate::session::Push;

impl<G: Game> Instance<G> {
    /// A session that cannot take the message is reported.
    pub(crate) fn send(&mut self, cx: &mut Context, id: LinkId, message: &impl Payload) {
        if let Some((session, link)) = self.sessions.get_mut(&id).zip(cx.listener.link_mut(id))
            && let Err(cause) = session.send(link, message)
        {
            self.fail(id, cause);
        }
    }

    /// Sends the pushes, and the kick, that were kept while a stock client sealed its session.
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
            session.send_last_events(&mut self.realm, link, cx.now);
        }
    }

    pub(super) fn fail(&mut self, id: LinkId, cause: EndCause) {
        self.reports.push_back(Report::Failed(id, cause));
    }

    pub(super) fn deliver_outgoing(&mut self, cx: &mut Context) {
        while let Some(outgoing) = self.realm.poll_outgoing() {
            match outgoing {
                Outgoing::Push(player, push) => match self.link_of(player) {
                    Some(id) => self.push(cx, id, &Push::new(push)),
                    None => cx.stats.pushes_dropped += 1,
                },
                Outgoing::Broadcast(push) => {
                    let push = Push::new(push);
                    for id in self.sessions.keys().copied().collect::<Vec<_>>() {
                        self.push(cx, id, &push);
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

    fn push(&mut self, cx: &mut Context, id: LinkId, push: &Push<G>) {
        let send_buffer = cx.config.transport.link.send_buffer;
        let playing = self.sessions.get_mut(&id).zip(cx.listener.link_mut(id));
        match playing.map_or(Ok(false), |(it, link)| it.push(link, push, send_buffer)) {
            Ok(sent) => cx.stats.pushes_dropped += u64::from(!sent),
            Err(cause) => self.fail(id, cause),
        }
    }
}
