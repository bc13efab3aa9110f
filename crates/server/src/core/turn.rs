//! The order of a server's work, which is the same on real sockets and in the simulator.
//!
//! A turn reads, then serves the timers and runs the ticks that are due, then sends. Reading comes
//! first so that a server that was held up finds the inputs for its ticks, and does not take peers
//! whose datagrams are waiting for silent. A driver only supplies a clock and a socket, so a limit
//! on the work of one turn belongs here.

use std::net::SocketAddr;
use std::time::Duration;

use tickwire_game::Game;
use web_time::{Instant, SystemTime};

use super::ServerCore;

/// Datagrams read before the tick and the sends get their turn. It is generous, because a server
/// that falls behind on acknowledgements has to send larger snapshots.
const READ_BATCH: usize = 4096;
/// With datagrams to send the core is always due, and would spin until the socket has room.
const FULL_SOCKET_PAUSE: Duration = Duration::from_millis(1);

/// The clocks and the socket that a [`ServerCore`] runs on. No method may block.
pub trait ServerIo {
    /// The present. It is read often, because snapshots are made only until the next tick is due.
    fn now(&self) -> Instant;

    /// The date, by which tokens are checked.
    fn wall_clock(&self) -> SystemTime;

    /// Replaces the contents of `datagram` with the next one that has arrived, and gives its sender.
    fn receive(&mut self, datagram: &mut Vec<u8>) -> Option<SocketAddr>;

    /// Whether [`send`](Self::send) would take another datagram.
    fn can_send(&mut self) -> bool {
        true
    }

    /// Sends a datagram.
    fn send(&mut self, to: SocketAddr, datagram: &[u8]);
}

impl<G: Game> ServerCore<G> {
    /// Reads, ticks and sends, and says when the next turn is due. Take one sooner when a datagram
    /// arrives, when a full socket has room again, or after changing the server.
    ///
    /// `buffer` is scratch space. Pass the same one each time, so that no turn allocates one.
    pub fn turn(&mut self, io: &mut impl ServerIo, buffer: &mut Vec<u8>) -> Instant {
        self.wall = io.wall_clock();

        let mut read = 0;
        while read < READ_BATCH
            && let Some(from) = io.receive(buffer)
        {
            self.handle_datagram(io.now(), from, buffer);
            read += 1;
        }
        self.handle_timeout(io.now());
        while io.can_send()
            && let Some(to) = self.poll_transmit(io.now(), buffer)
        {
            io.send(to, buffer);
        }

        if read == READ_BATCH {
            io.now()
        } else if io.can_send() {
            self.poll_timeout()
        } else {
            self.poll_timeout().max(io.now() + FULL_SOCKET_PAUSE)
        }
    }
}
