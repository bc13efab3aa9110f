//! The network side of a client: one state machine over both hops, with no I/O of its own.
//!
//! It is idle, connecting, playing, or paused between two attempts to reconnect. `connect` has the
//! way in, `ending` the ways out, and `io` what a driver calls.
//!
//! What must stay true: it does one thing at a time, each attempt ends in exactly one of `Joined`
//! and a failure, and each `Joined` in exactly one `Disconnected`.

mod blobs;
mod connect;
mod ending;
mod io;

use std::collections::VecDeque;
use std::task::Waker;

use tickwire_game::{Game, NetId, StampedInput};
use tickwire_seal::Entropy;
use tickwire_transport::{Dialer, Link};
use tickwire_wire::Reason;
use web_time::{Instant, SystemTime};

use self::connect::Attempt;
use crate::auth::Authorization;
use crate::gateway::GatewayHop;
use crate::inbox::Inbox;
use crate::play::{Exit, Play};
use crate::policy::Recovery;
use crate::replication::Sink;
use crate::setup::{GameData, Setup};
use crate::{
    ClientStats, CommandError, CommandId, Destination, DisconnectCause, Event, IoRequest, State,
};

pub(crate) struct Session<G: Game> {
    pub(crate) inbox: Inbox<G>,
    pub(crate) waker: Option<Waker>,
    /// The game has dropped its end.
    pub(crate) abandoned: bool,
    /// What is to replace the provider that is at work: another, or none. The core takes it.
    pub(crate) next_authorization: Option<Option<Authorization>>,
    setup: Setup<G>,
    entropy: Entropy,
    /// The latest time that either side has given.
    now: Instant,
    /// One moment on both clocks.
    wall_anchor: (Instant, SystemTime),
    state: State,
    phase: Phase<G>,
    destination: Destination,
    recovery: Option<Recovery>,
    /// The gateway has kicked this client, so logging in again would evict the newer login.
    evicted: bool,
    gateway: Option<GatewayHop>,
    /// The link in use, or the last one while its goodbye is being delivered.
    dialer: Option<Dialer>,
    requests: VecDeque<IoRequest>,
    /// The counts of the present session, and when it began.
    stats: ClientStats,
    joined: Instant,
    joins: u64,
    commands_issued: u64,
    blobs_issued: u64,
    buffer: Vec<u8>,
}

enum Phase<G: Game> {
    Idle,
    Connecting(Box<Attempt<G>>),
    Playing(Box<Play<G>>),
    /// Between two attempts to reconnect.
    Paused(Instant),
}

impl<G: Game> Session<G> {
    pub(crate) fn new(
        setup: Setup<G>,
        inbox: Inbox<G>,
        now: Instant,
        wall: SystemTime,
        entropy: Entropy,
    ) -> Self {
        Self {
            inbox,
            waker: None,
            abandoned: false,
            next_authorization: None,
            setup,
            entropy,
            now,
            wall_anchor: (now, wall),
            state: State::Disconnected,
            phase: Phase::Idle,
            destination: Destination::default(),
            recovery: None,
            evicted: false,
            gateway: None,
            dialer: None,
            requests: VecDeque::new(),
            stats: ClientStats::default(),
            joined: now,
            joins: 0,
            commands_issued: 0,
            blobs_issued: 0,
            buffer: Vec::new(),
        }
    }

    pub(crate) fn set_time(&mut self, now: Instant) {
        self.now = self.now.max(now);
    }

    pub(crate) fn set_wall_clock(&mut self, now: Instant, wall: SystemTime) {
        self.wall_anchor = (now, wall);
    }

    pub(crate) fn set_join_data(&mut self, data: Vec<u8>) {
        self.setup.join_data = data;
    }

    pub(crate) fn set_game_for(&mut self, map_id: String, game: GameData<G>) {
        self.setup.games.insert(map_id, game);
    }

    pub(crate) fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Drops whatever is going on, and goes to `destination`.
    pub(crate) fn connect(&mut self, destination: Destination) {
        self.stop(DisconnectCause::Transferred);
        self.destination = destination;
        self.evicted = false;
        self.start_attempt();
    }

    pub(crate) fn reconnect(&mut self) {
        self.connect(self.destination.clone());
    }

    pub(crate) fn transfer(&mut self, destination: Destination) {
        // The request names no character, and a Cuvara server knows only shared maps.
        let same_player = destination.character_id == self.destination.character_id;
        let shared_maps = destination.party_id.is_none() && self.destination.party_id.is_none();
        let deadline = self.now + self.setup.config.connect.timeout;
        let asked = self.playing().is_some_and(|(play, link)| {
            let understood = same_player && (shared_maps || play.terms.is_some());
            understood && play.request_transfer(link, &destination, deadline)
        });
        if asked {
            self.set_state(State::Transferring);
        } else {
            self.connect(destination);
        }
    }

    pub(crate) fn disconnect(&mut self) {
        let busy = !matches!(self.phase, Phase::Idle);
        self.stop(DisconnectCause::Left);
        self.leave_gateway();
        if busy {
            self.set_state(State::Ended);
        }
    }

    pub(crate) fn send_command(&mut self, command: &G::Command) -> Result<CommandId, CommandError> {
        let (Phase::Playing(play), Some(dialer)) = (&mut self.phase, &mut self.dialer) else {
            return Err(CommandError::NotConnected);
        };
        let id = CommandId(self.commands_issued);
        play.send_command(dialer.link_mut(), id, command, &self.setup.config, self.now)?;
        self.commands_issued += 1;
        Ok(id)
    }

    pub(crate) fn send_message(&mut self, message: &G::Command) -> Result<(), CommandError> {
        let now = self.now;
        let (play, link) = self.playing().ok_or(CommandError::NotConnected)?;
        play.send_message(link, message, now)
    }

    /// Sends inputs that were made for the session of the `join`th join, if that is still on.
    pub(crate) fn send_inputs(&mut self, join: u64, inputs: &mut Vec<StampedInput<G::Input>>) {
        let is_current = join == self.joins;
        let Some((play, link)) = self.playing().filter(|_| is_current) else {
            return inputs.clear();
        };
        match play.replication.send_inputs(link, inputs) {
            Ok(unsent) => self.stats.inputs_unsent += unsent,
            Err(cause) => self.lose_session(cause),
        }
    }

    pub(crate) fn note_frame(&mut self, now: Instant) {
        if let Some((play, _)) = self.playing() {
            play.stand_in.note_frame(now);
        }
    }

    pub(crate) fn classic_name(&self, id: NetId) -> Option<&str> {
        self.play()?.replication.classic_name(id)
    }

    pub(crate) fn link(&self) -> Option<&Link> {
        self.dialer.as_ref().map(Dialer::link)
    }

    /// The network side's share of the statistics.
    pub(crate) fn stats(&self) -> ClientStats {
        let mut stats = self.stats.clone();
        stats.session_time = self.now.duration_since(self.joined);
        stats.joins = self.joins;
        if let Some(play) = self.play() {
            stats.pending_commands = play.commands.len();
            stats.link = self.link().map(Link::stats).unwrap_or_default();
            play.replication.fill_in(&mut stats);
        }
        stats
    }

    /// Lets the present phase act on what has arrived and on the time.
    fn advance(&mut self) {
        if matches!(self.phase, Phase::Paused(until) if until <= self.now) {
            self.start_attempt();
        }
        self.advance_attempt();
        self.advance_play();
    }

    fn advance_play(&mut self) {
        let wall = self.wall();
        let (Phase::Playing(play), Some(dialer)) = (&mut self.phase, &mut self.dialer) else {
            return;
        };
        let mut sink = Sink {
            inbox: &mut self.inbox,
            stats: &mut self.stats,
            now: self.now,
        };
        match play.advance(dialer.link_mut(), &mut self.buffer, wall, &mut sink) {
            Err(Exit::Ended(cause)) => self.lose_session(cause),
            Err(Exit::Transfer(destination)) => self.connect(destination),
            // Logging in again would evict whoever has evicted this client.
            Err(Exit::Sent(_)) if self.evicted => {
                self.lose_session(DisconnectCause::Kicked(Reason::DuplicateLogin));
            }
            Err(Exit::Sent(world)) => {
                self.connect(self.destination.in_world(&world));
                self.recovery = Some(Recovery::of_transfer(self.setup.config.reconnect, self.now));
            }
            Ok(()) if !play.is_transferring() => self.set_state(State::InWorld),
            Ok(()) => {}
        }
    }

    fn play(&self) -> Option<&Play<G>> {
        match &self.phase {
            Phase::Playing(play) => Some(play),
            _ => None,
        }
    }

    fn playing(&mut self) -> Option<(&mut Play<G>, &mut Link)> {
        match (&mut self.phase, &mut self.dialer) {
            (Phase::Playing(play), Some(dialer)) => Some((play, dialer.link_mut())),
            _ => None,
        }
    }

    fn wall(&self) -> SystemTime {
        let (then, wall) = self.wall_anchor;
        wall + self.now.saturating_duration_since(then)
    }

    fn set_state(&mut self, state: State) {
        if std::mem::replace(&mut self.state, state) != state {
            tracing::debug!(?state, "the client changed state");
            self.inbox.push_event(Event::StateChanged(state));
        }
    }
}
