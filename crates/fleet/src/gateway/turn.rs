//! The order of a gateway's work, which is the same on real sockets and in the simulator.

use web_time::{Instant, SystemTime};

use super::{ConnectionKey, GatewayCore};

impl GatewayCore {
    /// Reads, and then runs the timers, so that a gateway that was held up does not time out a
    /// client whose pong is waiting. Each of `reads` is bytes that have arrived on a connection,
    /// or none at all for its end.
    pub fn turn(
        &mut self,
        now: Instant,
        wall: SystemTime,
        reads: impl IntoIterator<Item = (ConnectionKey, Vec<u8>)>,
    ) {
        for (connection, bytes) in reads {
            if bytes.is_empty() {
                self.handle_closed(connection);
            } else {
                self.handle_bytes(connection, &bytes, now, wall);
            }
        }
        self.handle_timeout(now, wall);
    }
}
