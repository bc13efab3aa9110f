//! The order of a server's work, which is the same on real sockets and in the simulator.
//!
//! A turn reads, then serves the timers and runs the ticks that are due, then sends, and gives the
//! time that is left to newcomers. Reading comes first so that a server that was held up finds the
//! inputs for its ticks, and does not take peers whose datagrams are waiting for silent.
//!
//! Each part has a bound, and what it leaves is taken up by a later turn. So a turn lasts a few tick
//! intervals at most, plus one slow call of the rules for each part.

use std::time::Duration;

use tickwire_game::Game;
use tickwire_transport::{Address, Arrival, Route, Standing};
use web_time::{Instant, SystemTime};

use super::ServerCore;
use crate::hosted::{Life, WorldId};

/// Datagrams read before the tick and the sends get their turn. It is generous, because a server
/// that falls behind on acknowledgements has to send larger snapshots.
const READ_BATCH: usize = 4096;
/// Datagrams sent before the next few snapshots are made, so that bulk cannot hold those up.
const SEND_BATCH: usize = 32;
/// The same as a time, since one datagram may have a large frame to seal.
const SEND_BATCH_TIME: Duration = Duration::from_millis(1);
/// Datagrams sent between two looks at the socket. A segment whose acknowledgement waits there would
/// be sent again.
const SENDS_BETWEEN_READS: usize = 512;
/// Sending gets the tick interval divided by this even when the next tick is due.
const SENDING_DIVISOR: u32 = 4;
/// With datagrams to send the core is always due, and would spin until the socket has room.
const FULL_SOCKET_PAUSE: Duration = Duration::from_millis(1);
/// The players' calls before a tick get its interval divided by this.
const CALLS_DIVISOR: u32 = 2;
/// Newcomers get the interval divided by this even when there is no time left, so that none starves.
const NEWCOMERS_DIVISOR: u32 = 8;
/// A server that is behind catches up for this many tick intervals, and then reads and sends again.
const CATCH_UP: u32 = 2;
/// A server that stays behind would otherwise flood its log.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Reads the present, for a loop that has a time limit.
pub(crate) type Clock<'a> = &'a dyn Fn() -> Instant;

/// The clocks and the socket that a [`ServerCore`] runs on. No method may block.
pub trait ServerIo {
    /// The present. It is read often, because each part of a turn has a time limit.
    fn now(&self) -> Instant;

    /// The date, by which tokens are checked.
    fn wall_clock(&self) -> SystemTime;

    /// Replaces the contents of `datagram` with the next one that has arrived, and says how it came.
    fn receive(&mut self, datagram: &mut Vec<u8>) -> Option<Arrival>;

    /// How many datagrams can wait unread, if each then comes with its [arrival time](Arrival::at).
    /// With room for them, a busy server reads only once a tick.
    fn timed_room(&self) -> usize {
        0
    }

    /// Whether [`send`](Self::send) would take another datagram.
    fn can_send(&mut self) -> bool {
        true
    }

    /// Sends a datagram.
    fn send(&mut self, route: Route, datagram: &[u8]);

    /// Hears what the server has decided about a [connection](Address::connection). UDP has none.
    fn note_standing(&mut self, _peer: Address, _standing: Standing) {}
}

/// When a [`ServerCore`] wants its next turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NextTurn {
    /// When it is due at the latest.
    pub due: Instant,
    /// Until then, datagrams are best left to gather. It is no later than `due`, and has passed
    /// unless the server is busy.
    pub quiet_until: Instant,
}

impl<G: Game> ServerCore<G> {
    /// Reads, ticks and sends, and says when the next turn is due. Take one sooner when a datagram
    /// has arrived and the [quiet](NextTurn::quiet_until) is over, when a full socket has room again, or after changing the server. After each, spawn
    /// what [`poll_task`](Self::poll_task) gives.
    ///
    /// `buffer` is scratch space. Pass the same one each time, so that no turn allocates one.
    pub fn turn(&mut self, io: &mut impl ServerIo, buffer: &mut Vec<u8>) -> NextTurn {
        let next = self.or_shut_down(|core| core.take_turn(io, buffer));
        next.unwrap_or(NextTurn {
            due: self.cx.now,
            quiet_until: self.cx.now,
        })
    }

    fn take_turn(&mut self, io: &mut impl ServerIo, buffer: &mut Vec<u8>) -> NextTurn {
        self.cx.wall = io.wall_clock();

        let mut read = self.read(io, READ_BATCH);
        let has_unread = read >= READ_BATCH;
        self.handle_timeout(io.now());
        self.worlds.wake_due(self.cx.now);
        let mut for_calls = self.tick_interval() / CALLS_DIVISOR;
        let mut nth = 0;
        while let Some(world) = self.worlds.awake(nth) {
            self.worlds.prefetch_ticks_after(nth);
            self.run_due_ticks(world, &|| io.now(), &mut for_calls);
            nth += 1;
        }
        let has_ticked = self.worlds.iter_awake().any(|it| it.has_ticked);
        if has_ticked {
            read += self.transmit(io, buffer);
        }
        self.serve_worlds_between_ticks(&|| io.now());
        self.serve_handshakes(has_ticked, &|| io.now());
        self.review_worlds(&|| io.now(), self.tick_interval() / NEWCOMERS_DIVISOR);
        self.poll_shutdown();
        read += self.transmit(io, buffer);
        while let Some((peer, standing)) = self.cx.listener.poll_standing() {
            io.note_standing(peer, standing);
        }
        self.worlds.rest();

        let now = io.now();
        // An engine's tick comes unannounced, and has to find the inputs read.
        let early = self.read_for_ticks.as_mut().map(std::mem::take);
        let room = usize::from(self.cx.config.auto_tick || early.is_some()) * io.timed_room();
        read += early.unwrap_or(0);
        let quiet_until = now + self.cx.gathering.span(now, read, room);
        self.cx.listener.refresh_timers(quiet_until);
        let due = if has_unread {
            now
        } else if io.can_send() {
            self.poll_timeout()
        } else {
            self.poll_timeout().max(now + FULL_SOCKET_PAUSE)
        };
        let quiet_until = quiet_until.min(due);
        NextTurn { due, quiet_until }
    }

    /// Reads the inputs for an engine's coming tick. A driver that does so before each can let them
    /// gather in between.
    #[cfg(feature = "tokio")]
    pub(crate) fn read_for_tick(&mut self, io: &mut impl ServerIo) {
        if !self.worlds[WorldId::FIRST].realm.has_begun_tick() {
            let read = self.or_shut_down(|core| core.read(io, READ_BATCH));
            *self.read_for_ticks.get_or_insert(0) += read.unwrap_or(0);
        }
    }

    /// Runs one tick, for an engine that owns the loop. See
    /// [`auto_tick`](crate::ServerConfig::auto_tick).
    pub fn tick(&mut self, now: Instant) {
        self.tick_by(&|| now);
    }

    pub(crate) fn tick_by(&mut self, clock: Clock) {
        self.or_shut_down(|core| core.tick_worlds(clock));
    }

    fn tick_worlds(&mut self, clock: Clock) {
        let now = self.cx.advance(clock());
        self.for_each_world(|core, world| {
            if core.worlds[world].life == Life::Running {
                core.worlds[world].clock.restart(now);
                // An engine ticks the worlds in one order, so a shared limit would starve the last.
                let mut for_calls = core.tick_interval() / CALLS_DIVISOR;
                core.run_ticks(world, 1, clock, &mut for_calls);
            }
        });
    }

    fn run_due_ticks(&mut self, world: WorldId, clock: Clock, for_calls: &mut Duration) {
        let (cx, hosted) = (&mut self.cx, &mut self.worlds[world]);
        hosted.resume_snapshots(cx.now);
        if hosted.next_tick().is_none_or(|due| cx.now < due) {
            return;
        }
        let due = hosted.clock.take_due(cx.now);
        cx.stats.ticks_skipped += due.skipped;
        if due.skipped > 0 && cx.now >= self.next_warning {
            self.next_warning = cx.now + WARNING_INTERVAL;
            tracing::warn!(
                ticks_in_all = cx.stats.ticks_skipped,
                "the server fell behind and skipped ticks"
            );
        }
        let left = self.run_ticks(world, due.run, clock, for_calls);
        self.worlds[world].clock.give_back(left);
    }

    /// Gives how many of them there was no time for. The worlds share the time `for_calls`.
    fn run_ticks(
        &mut self,
        world: WorldId,
        mut ticks: u64,
        clock: Clock,
        for_calls: &mut Duration,
    ) -> u64 {
        let interval = self.tick_interval();
        if !for_calls.is_zero() {
            let until = clock() + *for_calls;
            self.run_calls(world, true, clock, until);
            *for_calls = until.saturating_duration_since(clock());
        }
        let until = clock() + interval * CATCH_UP;
        while ticks > 0 {
            if self.worlds[world].sits_out(ticks, &self.cx) {
                ticks = 0;
                break;
            }
            self.worlds[world].tick(&mut self.cx);
            self.settle(world);
            ticks -= 1;
            if clock() >= until {
                break;
            }
        }
        // One round of snapshots follows them all, so that a late server sends no burst.
        self.worlds[world].follow_speed(&mut self.cx);
        self.worlds[world].start_snapshots(&mut self.cx);
        ticks
    }

    /// The worlds share the time until the next tick. Those that get none stay awake for the next turn.
    fn serve_worlds_between_ticks(&mut self, clock: Clock) {
        let (mut until, mut is_late) = (None, false);
        self.for_each_awake(|core, world| {
            if is_late || !core.worlds[world].is_between_ticks() {
                return;
            }
            let until = *until.get_or_insert_with(|| {
                let least = clock() + core.tick_interval() / NEWCOMERS_DIVISOR;
                core.worlds.next_tick().map_or(least, |due| due.max(least))
            });
            core.serve_between_ticks(world, clock);
            is_late = clock() >= until;
        });
    }

    /// Gives the rules their finished tasks, and the slots that come and go, until the next tick.
    fn serve_between_ticks(&mut self, world: WorldId, clock: Clock) {
        let interval = self.tick_interval();
        let hosted = &mut self.worlds[world];
        (hosted.has_ticked, hosted.queue.is_ready) = (false, false);
        let now = self.cx.advance(clock());
        let next_tick = hosted.next_tick();
        let spare = next_tick.unwrap_or(now + interval / CALLS_DIVISOR);
        let until = spare.max(now + interval / NEWCOMERS_DIVISOR);

        self.finish_tasks(world, clock, until);
        // A newcomer that ends its user's earlier session can go on once the rules have heard that.
        loop {
            let unfinished = std::mem::take(&mut self.worlds[world].queue.is_ready);
            if next_tick.is_none() || clock() < spare {
                self.run_calls(world, false, clock, spare);
            }
            self.admit_newcomers(world, clock, until);
            let is_ready = &mut self.worlds[world].queue.is_ready;
            if !*is_ready || clock() >= spare {
                *is_ready |= unfinished;
                return;
            }
        }
    }

    /// A key exchange costs as much as many players' datagrams, so it too waits for spare time.
    fn serve_handshakes(&mut self, has_ticked: bool, clock: Clock) {
        if self.unread_handshakes.is_empty() {
            return;
        }
        let (now, interval) = (self.cx.advance(clock()), self.tick_interval());
        let mut until = (self.worlds.next_tick().into_iter()).fold(now + interval, Instant::min);
        if has_ticked {
            until = until.max(now + interval / NEWCOMERS_DIVISOR);
        }
        while let Some(id) = self.unread_handshakes.pop_first() {
            self.read_handshake(id);
            if clock() >= until {
                break;
            }
        }
    }

    /// Snapshots are encoded here, as the socket takes them and until the next tick is due. Gives
    /// how many datagrams were read meanwhile.
    fn transmit(&mut self, io: &mut impl ServerIo, buffer: &mut Vec<u8>) -> usize {
        // The worlds share one stretch of time, however late each has its turn.
        self.cx.advance(io.now());
        self.for_each_awake(|core, world| {
            if core.worlds[world].has_snapshots_due() {
                core.worlds[world].snapshot_deadline(&core.cx);
            }
        });
        let (now, interval) = (self.cx.now, self.tick_interval());
        let next_tick = (self.worlds.next_tick().into_iter()).fold(now + interval, Instant::min);
        let until = next_tick.max(now + interval / SENDING_DIVISOR);
        let (mut nth, mut unanswered, mut read) = (0, 0, 0);
        loop {
            let (sent, is_done) = self.send_batch(io, buffer);
            if !io.can_send() {
                return read;
            }
            unanswered += sent;
            if unanswered >= SENDS_BETWEEN_READS {
                read += self.read(io, std::mem::take(&mut unanswered));
            }
            while (self.worlds.awake(nth)).is_some_and(|id| !self.worlds[id].has_snapshots_due()) {
                nth += 1;
            }
            match self.worlds.awake(nth) {
                Some(id) => self.worlds[id].continue_snapshots(&mut self.cx),
                None if is_done || self.cx.now >= until => return read,
                None => {}
            }
        }
    }

    /// Gives how many datagrams were sent, and whether those were all.
    fn send_batch(&mut self, io: &mut impl ServerIo, buffer: &mut Vec<u8>) -> (usize, bool) {
        let (mut sent, until) = (0, self.cx.advance(io.now()) + SEND_BATCH_TIME);
        while sent < SEND_BATCH && self.cx.now < until && io.can_send() {
            let now = self.cx.advance(io.now());
            let Some(route) = self.cx.listener.poll_transmit_routed(now, buffer) else {
                return (sent, true);
            };
            io.send(route, buffer);
            sent += 1;
        }
        (sent, false)
    }

    fn poll_timeout(&self) -> Instant {
        if !self.unread_handshakes.is_empty() || self.worlds.awake(0).is_some() {
            return self.cx.now;
        }
        let ticks = self.worlds.next_tick().into_iter();
        (ticks.chain(self.cx.listener.poll_timeout())).fold(self.next_housekeeping, Instant::min)
    }

    fn tick_interval(&self) -> Duration {
        self.cx.config.tick_rate.duration_of(1)
    }
}
