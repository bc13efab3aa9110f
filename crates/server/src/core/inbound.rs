//! Reading datagrams.
//!
//! The usual one holds an acknowledgement and some inputs. It is opened and read where it lies, and
//! costs less than waiting for its player's state to come from memory. So datagrams are taken a few at
//! a time, and the state of all of them is asked for first.

use tickwire_game::Game;
use tickwire_game::internal::prefetch;
use tickwire_predict::internal::prefetch_input;
use tickwire_transport::Arrival;
use web_time::Instant;

use super::{ServerCore, ServerIo};
use crate::Guard;

/// Datagrams whose players' state is fetched together. All of it has to fit the first cache.
const LOOKAHEAD: usize = 8;

/// The buffers of the datagrams that are being read.
pub(super) type Lookahead = [Vec<u8>; LOOKAHEAD];

impl<G: Game> ServerCore<G> {
    /// Reads until the socket is empty or about `limit` datagrams were, and gives their number.
    pub(super) fn read(&mut self, io: &mut impl ServerIo, limit: usize) -> usize {
        let mut buffers = std::mem::take(&mut self.lookahead);
        let mut read = 0;
        loop {
            let mut arrivals = [None; LOOKAHEAD];
            let mut count = 0;
            while count < LOOKAHEAD
                && let Some(arrival) = io.receive(&mut buffers[count])
            {
                arrivals[count] = Some(arrival);
                count += 1;
            }
            self.prefetch_addressees(&buffers[..count]);
            let now = self.cx.advance(io.now());
            for (arrival, datagram) in arrivals.into_iter().flatten().zip(&mut buffers) {
                self.handle_datagram(now, arrival, datagram);
            }
            read += count;
            if count < LOOKAHEAD || read >= limit {
                self.lookahead = buffers;
                return read;
            }
        }
    }

    /// Each pass follows the pointers that the one before has fetched.
    fn prefetch_addressees(&self, datagrams: &[Vec<u8>]) {
        let mut players = [None; LOOKAHEAD];
        for (player, datagram) in players.iter_mut().zip(datagrams) {
            *player = self.cx.listener.addressee(datagram).and_then(|id| {
                let session = self.worlds[self.roster.playing_in(id)?].likely_session(id)?;
                Some((session, self.cx.listener.link(id)?))
            });
        }
        for (session, link) in players.into_iter().flatten() {
            prefetch::whole(link);
            prefetch::whole(session);
        }
        for (session, _) in players.into_iter().flatten() {
            session.codec.prefetch_ack_fields();
            prefetch_input(&session.inputs);
        }
        for (session, _) in players.into_iter().flatten() {
            session.codec.prefetch_for_ack();
        }
    }

    /// Takes a datagram, decrypting it in place. A bad one is counted and never answered.
    fn handle_datagram(&mut self, now: Instant, arrival: Arrival, datagram: &mut [u8]) {
        let cx = &mut self.cx;
        if self.loopback_only && !arrival.route.peer.ip().to_canonical().is_loopback() {
            return cx.stats.count(Guard::NotLoopback);
        }
        let arrived = arrival.at.map_or(now, |at| at.min(now));
        if let Some((id, messages)) = cx.listener.receive(now, arrival, datagram) {
            match self.roster.playing_in(id) {
                Some(world) => self.worlds[world].read_messages(cx, id, arrived, messages.iter()),
                None => cx.listener.keep(id, messages),
            }
        }
        self.handle_link_events(arrived);
    }
}
