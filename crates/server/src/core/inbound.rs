//! Reading datagrams.
//!
//! The usual one holds an acknowledgement and some inputs. It is opened and read where it lies, and
//! costs less than waiting for its player's state to come from memory. So datagrams are taken a few at
//! a time, and while one is read, the state of the next ones is on its way.

use std::net::IpAddr;

use tickwire_game::Game;
use tickwire_game::internal::prefetch;
use tickwire_predict::internal::prefetch_input;
use tickwire_transport::{Arrival, LinkId};
use web_time::Instant;

use super::{ServerCore, ServerIo};
use crate::Guard;

/// Datagrams that are taken together.
const LOOKAHEAD: usize = 32;
/// How many pointers lead from a datagram to the last of its player's state.
const DEPTH: usize = 3;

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
            let mut players = [None; LOOKAHEAD];
            for (player, datagram) in players.iter_mut().zip(&buffers[..count]) {
                let id = self.cx.listener.addressee(datagram);
                *player = id.filter(|id| self.cx.listener.link(*id).is_some());
            }
            let now = self.cx.advance(io.now());
            for step in 0..count + DEPTH {
                for depth in 0..DEPTH {
                    let player = step.checked_sub(depth).and_then(|nth| *players.get(nth)?);
                    if let Some(id) = player {
                        self.prefetch_player(id, depth);
                    }
                }
                if let Some(nth) = step.checked_sub(DEPTH)
                    && let Some(arrival) = arrivals[nth]
                {
                    self.handle_datagram(now, arrival, &mut buffers[nth]);
                }
            }
            read += count;
            if count < LOOKAHEAD || read >= limit {
                self.lookahead = buffers;
                return read;
            }
        }
    }

    /// Each depth follows the pointers that the one before has fetched.
    #[inline]
    fn prefetch_player(&self, id: LinkId, depth: usize) {
        let world = self.roster.playing_in(id);
        let Some(session) = world.and_then(|it| self.worlds[it].likely_session(id)) else {
            return;
        };
        match depth {
            0 => prefetch::whole(session),
            1 => {
                session.codec.prefetch_ack_fields();
                prefetch_input(&session.inputs);
            }
            _ => {
                session.codec.prefetch_for_ack();
                (self.cx.listener.link(id).into_iter()).for_each(prefetch::whole);
            }
        }
    }

    /// Takes a datagram, decrypting it in place. A bad one is counted and never answered.
    fn handle_datagram(&mut self, now: Instant, arrival: Arrival, datagram: &mut [u8]) {
        let cx = &mut self.cx;
        let is_local = |ip: IpAddr| ip.to_canonical().is_loopback();
        if self.loopback_only && !arrival.route.peer.ip().is_some_and(is_local) {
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
