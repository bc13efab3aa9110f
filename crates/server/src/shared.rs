//! What a server's driver and its handle share.
//!
//! The core is behind one lock, which a slow tick holds for long. So what the handle only reads is
//! copied out to a [`Board`], whose lock is never held while game code runs.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tickwire_game::{Game, Tick};
use tickwire_replica::PlayerId;
use tickwire_transport::{Arrival, Route};
use web_time::{Instant, SystemTime};

use crate::driver::Napper;
use crate::event::Events;
use crate::spawner::Spawner;
use crate::{PlayerStats, ServerCore, ServerEvent, ServerIo, ServerStats, Unsaved};

/// How often the figures are copied to the board.
const POST_INTERVAL: Duration = Duration::from_millis(100);
/// The same for each player's figures, which cost far more, while nobody has asked for any.
const UNWATCHED_INTERVAL: Duration = Duration::from_secs(1);
/// How long whoever waits for a shutdown's saves sleeps between two looks.
const SAVE_POLL: Duration = Duration::from_millis(5);

pub(crate) struct Shared<G: Game> {
    /// Held while waiting for `state`. A mutex is not fair, and without this a driver that is behind
    /// would take it again and again before anyone else.
    turnstile: Mutex<()>,
    state: Mutex<State<G>>,
    board: Mutex<Board>,
}

pub(crate) struct State<G: Game> {
    pub(crate) core: ServerCore<G>,
    pub(crate) socket_errors: u64,
    pub(crate) refused_connections: tickwire_transport::Drops,
    pub(crate) waker: Option<Waker>,
    pub(crate) napper: Option<Napper>,
    /// The work since the last tick began.
    pub(crate) load: Duration,
    spawner: Spawner,
    next_post: Instant,
    next_full_post: Instant,
}

struct Board {
    running: bool,
    events: Events,
    events_dropped: u64,
    stats: ServerStats,
    players: IndexMap<PlayerId, PlayerStats, FxBuildHasher>,
    /// Somebody has asked for a player's figures.
    is_watched: bool,
}

impl<G: Game> Shared<G> {
    pub(crate) fn new(core: ServerCore<G>, spawner: Spawner, capacity: usize) -> Self {
        Self {
            turnstile: Mutex::new(()),
            board: Mutex::new(Board {
                running: true,
                events: Events::new(capacity),
                events_dropped: 0,
                stats: core.stats(),
                players: IndexMap::default(),
                is_watched: false,
            }),
            state: Mutex::new(State {
                core,
                socket_errors: 0,
                refused_connections: Default::default(),
                waker: None,
                napper: None,
                load: Duration::ZERO,
                spawner,
                next_post: Instant::now(),
                next_full_post: Instant::now(),
            }),
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State<G>> {
        let _first_in_line = lock(&self.turnstile);
        lock(&self.state)
    }

    /// Changes the core from outside the driver.
    pub(crate) fn act(&self, action: impl FnOnce(&mut State<G>)) {
        let mut state = self.lock();
        action(&mut state);
        state.next_post = Instant::now();
        self.hand_out(&mut state);
        let (waker, napper) = (state.waker.clone(), state.napper.as_ref());
        let thread = napper.map(|it| it.thread.clone());
        // The driver would otherwise wake only to wait for the lock.
        drop(state);
        waker.into_iter().for_each(Waker::wake);
        thread.inspect(|thread| thread.unpark());
    }

    /// Spawns the core's new tasks, and posts its events and figures.
    pub(crate) fn hand_out(&self, state: &mut State<G>) {
        while let Some(task) = state.core.poll_task() {
            state.spawner.spawn(task);
        }
        let (first, now) = (state.core.poll_event(), Instant::now());
        // Whoever sees an event finds it in the figures too.
        let is_due = now >= state.next_post;
        if is_due {
            state.next_post = now + POST_INTERVAL;
        } else if first.is_none() {
            return;
        }
        let stats = state.stats();
        let board = &mut *lock(&self.board);
        board.stats = stats;
        if is_due && (board.is_watched || now >= state.next_full_post) {
            state.next_full_post = now + UNWATCHED_INTERVAL;
            board.players.clear();
            (state.core.players()).for_each(|player| board.post(&state.core, player));
        }
        let mut next = first;
        while let Some(event) = next {
            if let ServerEvent::Joined { player, .. } | ServerEvent::Ended { player, .. } = event {
                board.post(&state.core, player);
            }
            board.events_dropped += board.events.push(event);
            next = state.core.poll_event();
        }
    }

    /// Shuts the core down, and waits for its saves. It needs no driver, which may be gone, or be
    /// waiting for this very thread.
    pub(crate) fn close(&self) -> Result<(), Unsaved> {
        self.act(|state| state.core.shut_down());
        let result = loop {
            if let Some(result) = self.lock().core.shutdown_result() {
                break result;
            }
            std::thread::sleep(SAVE_POLL);
            self.act(|state| _ = state.core.turn(&mut NoSocket, &mut Vec::new()));
        };
        let state = self.lock();
        // Whoever reads the figures next finds the lost saves in them, even while a turn is taken.
        let (stats, recorder) = (state.stats(), state.core.recorder().cloned());
        lock(&self.board).stats = stats;
        drop(state);
        recorder.inspect(|recorder| _ = recorder.flush());
        result
    }

    pub(crate) fn stop_running(&self) {
        lock(&self.board).running = false;
    }

    pub(crate) fn is_running(&self) -> bool {
        lock(&self.board).running
    }

    pub(crate) fn poll_event(&self) -> Option<ServerEvent> {
        lock(&self.board).events.pop()
    }

    pub(crate) fn stats(&self) -> ServerStats {
        if let Ok(state) = self.state.try_lock() {
            // Posted too, so that no later reading is older than this one.
            let stats = state.stats();
            lock(&self.board).stats = stats;
        }
        let board = lock(&self.board);
        ServerStats {
            events_dropped: board.stats.events_dropped + board.events_dropped,
            ..board.stats.clone()
        }
    }

    pub(crate) fn player_stats(&self, player: PlayerId) -> Option<PlayerStats> {
        let state = self.state.try_lock();
        let board = &mut *lock(&self.board);
        board.is_watched = true;
        if let Ok(state) = &state {
            board.post(&state.core, player);
        }
        board.players.get(&player).cloned()
    }
}

impl Board {
    fn post<G: Game>(&mut self, core: &ServerCore<G>, player: PlayerId) {
        match core.player_stats(player) {
            Some(stats) => self.players.insert(player, stats),
            None => self.players.swap_remove(&player),
        };
    }
}

impl<G: Game> State<G> {
    pub(crate) fn tick(&mut self) {
        let (tick, now) = (self.core.world().tick(), Instant::now());
        self.read_for_tick();
        self.core.tick_by(&Instant::now);
        self.book(tick, now);
    }

    /// Adds the time from `since` to the load, which starts anew if the world has passed `tick`.
    pub(crate) fn book(&mut self, tick: Tick, since: Instant) {
        if self.core.world().tick() != tick {
            self.core.record_tick_time(std::mem::take(&mut self.load));
        }
        self.load += since.elapsed();
    }

    fn stats(&self) -> ServerStats {
        ServerStats {
            socket_errors: self.socket_errors,
            refused_connections: self.refused_connections,
            ..self.core.stats()
        }
    }
}

/// Leaves all datagrams to the driver.
struct NoSocket;

impl ServerIo for NoSocket {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn receive(&mut self, _: &mut Vec<u8>) -> Option<Arrival> {
        None
    }

    fn can_send(&mut self) -> bool {
        false
    }

    fn send(&mut self, _: Route, _: &[u8]) {}
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
