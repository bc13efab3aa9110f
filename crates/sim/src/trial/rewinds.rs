//! Holding each server's rewinds against its players' frames, as far as their links allow.

use tickwire_game::Game;

use super::FaultRun;
use super::outcome::Verdict;
use super::run::lock;

impl<G: Game> FaultRun<'_, G> {
    pub(super) fn check_rewinds(&mut self) -> Verdict {
        let now = self.sim.now();
        for user in &mut self.users {
            let session = user.sessions.server().and_then(|id| {
                let (server, node) = (self.sim.server(id), &self.nodes[id.index()]);
                let stats = server.player_stats(server.player_of(&user.name)?)?;
                Some((
                    node.is_up(now),
                    &node.records.front()?.1,
                    stats.input.repeated,
                ))
            });
            let link = self.sim.uplink(user.client);
            let loses = link.loss + link.burst_loss + link.corruption + link.reordering > 0.0;
            if loses
                || link.blackout
                || link.bandwidth.is_some()
                || link.max_datagram.is_some()
                || !session.is_some_and(|it| it.0)
            {
                user.eyes.doubt_uplink(now);
            }
            if let Some((_, record, repeated)) = session {
                let (client, report) = (self.sim.client(user.client), &mut self.journal.report);
                (user.eyes.check_rewinds(
                    (&user.name, client),
                    (&lock(record), repeated),
                    now,
                    report,
                ))
                .map_err(|breach| breach.of(&user.name))?;
            }
        }
        Ok(())
    }
}
