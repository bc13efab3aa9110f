//! The order of a client's network work, which is the same on real sockets and in the simulator.
//!
//! A turn reads before it serves the timers, so that a client that was held up does not take a
//! peer whose answer is waiting for silent. It sends before it carries out requests, so that a
//! last acknowledgement leaves before its socket is closed.

use tickwire_game::Game;
use web_time::{Instant, SystemTime};

use crate::{ClientCore, IoRequest};

/// The clocks and the sockets that a [`ClientCore`] runs on. No method may block.
pub trait ClientIo<G: Game> {
    /// The present.
    fn now(&self) -> Instant;

    /// The date.
    fn wall_clock(&self) -> SystemTime;

    /// Gives what has arrived to the core's `handle_` methods.
    fn receive(&mut self, core: &mut ClientCore<G>);

    /// Sends a datagram on the game socket, or drops it if there is no room.
    fn send(&mut self, core: &mut ClientCore<G>, datagram: &[u8]);

    /// Starts on a request.
    fn carry_out(&mut self, core: &mut ClientCore<G>, request: IoRequest);
}

impl<G: Game> ClientCore<G> {
    /// Reads, serves the timers, sends and carries out requests, and says when the next turn is
    /// due. Take one sooner when something arrives, or when the [waker](Self::set_waker) is woken.
    ///
    /// `buffer` is scratch space. Pass the same one each time, so that no turn allocates one.
    pub fn turn(&mut self, io: &mut impl ClientIo<G>, buffer: &mut Vec<u8>) -> Option<Instant> {
        let (now, wall) = (io.now(), io.wall_clock());
        self.session.lock().set_wall_clock(now, wall);
        io.receive(self);
        self.session.at(io.now()).handle_timeout();
        while self.session.at(io.now()).poll_transmit(buffer) {
            io.send(self, buffer);
        }

        // What a request starts is first looked at in the next turn.
        let mut again = None;
        while let Some(request) = self.poll_request() {
            io.carry_out(self, request);
            again = Some(io.now());
        }
        again.or_else(|| self.session.lock().poll_timeout())
    }
}
