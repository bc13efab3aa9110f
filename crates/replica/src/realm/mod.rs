//! The order in which a world, its rules and its captures are driven.

mod hooks;
mod links;
mod panics;
mod record;
mod rerun;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, Request, StampedInput, Tick, TickRate};

pub use self::panics::{Panic, contain};
pub use self::rerun::{Rerun, Unrepeatable};
use crate::capture::Capture;
use crate::history::History;
use crate::interest::{DistanceRule, Interest};
use crate::journal::Call;
use crate::movement::Movement;
use crate::tasks::Answer;
use crate::world::WorldEvent;
use crate::{Applicant, Outgoing, PlayerId, Reason, Refusal, Rules, World, WorldConfig};

/// How many players ahead of the one whose input is set another is fetched.
const PLAYERS_AHEAD: usize = 4;

/// A [`World`] and its [`Rules`], as a server drives them. It knows nothing of the network.
///
/// Each tick, the server hands in what has arrived, drains [`poll_finished`](Self::poll_finished),
/// calls [`tick`](Self::tick), and drains [`poll_outgoing`](Self::poll_outgoing) and
/// [`poll_task`](Self::poll_task). When a snapshot is due, it calls
/// [`capture`](Self::capture) once and then runs each client's encoder. Encoders read only
/// the [`Capture`], so they can run on several threads, and between later ticks.
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct Realm<G: Game> {
    world: World<G>,
    rules: Box<dyn Rules<G>>,
    movement: Movement<G>,
    capture: Capture<G>,
    joins: u64,
    stored_fence: u64,
    catch_panics: bool,
    panics: u64,
    failed: bool,
}

impl<G: Game> Realm<G> {
    /// A world under these rules, as [`Rules::start`] leaves it.
    pub fn new(
        game: Arc<G>,
        rules: Box<dyn Rules<G>>,
        rate: TickRate,
        config: WorldConfig,
    ) -> Self {
        let world = World::new(game, rate, &config, config.first_id());
        Self::start(world, rules, &config)
    }

    fn start(world: World<G>, rules: Box<dyn Rules<G>>, config: &WorldConfig) -> Self {
        let mut realm = Self {
            world,
            rules,
            catch_panics: config.catch_panics,
            movement: Movement::default(),
            capture: Capture::new(config),
            joins: 0,
            stored_fence: 0,
            panics: 0,
            failed: false,
        };
        realm.guard_world("start", |realm| realm.rules.start(&mut realm.world));
        realm
    }

    /// Has a realm that has not ticked yet keep `span` of its past, for [`World::as_seen_by`].
    #[must_use]
    pub fn with_history(mut self, span: Duration) -> Self {
        let ticks = self.world.tick_rate().ticks_covering(span);
        self.world.history = (ticks > 0).then(|| History::new(ticks));
        self
    }

    /// The world.
    pub fn world(&self) -> &World<G> {
        &self.world
    }

    /// The world, to change it from outside the rules, as an engine that owns the loop does.
    pub fn world_mut(&mut self) -> &mut World<G> {
        self.world.lend();
        &mut self.world
    }

    /// Adds a connected player. `character_id` is empty if there is none.
    ///
    /// # Errors
    ///
    /// The refusal of [`Rules::join`].
    pub fn join(
        &mut self,
        user_id: &str,
        character_id: &str,
        data: &G::JoinData,
    ) -> Result<PlayerId, Refusal> {
        self.join_now(&Applicant::new(user_id, character_id, data))
    }

    /// As [`join`](Self::join), for a player in classic mode, which carries no join data.
    ///
    /// # Errors
    ///
    /// The refusal of [`Rules::join`].
    pub fn join_classic(&mut self, user_id: &str, character_id: &str) -> Result<PlayerId, Refusal> {
        let data = tickwire_delta::internal::clamp(&G::JoinData::default());
        let mut applicant = Applicant::new(user_id, character_id, &data);
        applicant.classic = true;
        self.join_now(&applicant)
    }

    fn join_now(&mut self, applicant: &Applicant<'_, G>) -> Result<PlayerId, Refusal> {
        self.admit(applicant)?;
        match self.enter(applicant) {
            Answer::Now(result) => result,
            Answer::Later(join) => {
                self.abandon(join);
                Err(Reason::Unavailable.into())
            }
        }
    }

    /// Notes which mode a player comes back in, for [`crate::Player::is_classic`].
    pub fn set_classic(&mut self, player: PlayerId, classic: bool) {
        self.world.note_call(|| Call::SetClassic(player, classic));
        if let Ok(player) = self.world.player_mut(player) {
            player.classic = classic;
        }
    }

    /// Starts or ends the hold of a player's slot, and tells the rules if that is a change.
    pub fn set_connected(&mut self, player: PlayerId, connected: bool) {
        self.world
            .note_call(|| Call::SetConnected(player, connected));
        let next_event = self.world.mailbox.next_event;
        if let Ok(state) = self.world.player_mut(player)
            && state.connected != connected
        {
            (state.connected, state.kicked) = (connected, false);
            if connected {
                state.first_event = next_event;
            }
            state.forget_input();
            match connected {
                true => self.guard("reconnected", |realm| {
                    realm.rules.reconnected(&mut realm.world, player);
                }),
                false => self.guard("disconnected", |realm| {
                    realm.rules.disconnected(&mut realm.world, player);
                }),
            };
        }
    }

    /// Runs a player's command.
    ///
    /// # Errors
    ///
    /// The refusal of [`Rules::command`], or `NotFound` if the player has left.
    pub fn command(&mut self, player: PlayerId, command: G::Command) -> Result<G::Reply, Refusal> {
        let answer = self.run_command(player, command).now();
        answer.unwrap_or(Err(Reason::Unavailable.into()))
    }

    /// Hands the rules a player's unreliable command. It comes back if they leave it to
    /// [`command`](Self::command), so that the caller can apply its rate limit first.
    #[must_use]
    pub fn unreliable_command(
        &mut self,
        player: PlayerId,
        command: G::Command,
    ) -> Option<G::Command> {
        self.world
            .note_call(|| Call::Unreliable(player, command.clone()));
        self.world.player(player).filter(|_| !self.failed)?;
        self.guard("unreliable_command", |realm| {
            let rules = &mut realm.rules;
            rules.unreliable_command(&mut realm.world, player, command);
        });
        self.world.passed_on.take()
    }

    /// Sets a player's input for the coming tick, whatever its stamp.
    ///
    /// A second input before that tick replaces the first and inherits its one-shot actions. With
    /// none, the last input goes on without its actions.
    pub fn set_input(&mut self, player: PlayerId, input: StampedInput<G::Input>) {
        if let Some(recording) = self.world.recording_mut() {
            recording.journal.get_mut().write_input(player, &input);
        }
        let players = &mut self.world.players;
        if let Some((nth, _, player)) = players.get_full_mut(&player) {
            player.set_next_input(input);
            // A server mostly sets them in the order in which they joined.
            if let Some((id, later)) = players.get_index(nth + PLAYERS_AHEAD) {
                prefetch::whole(id);
                prefetch::whole(later);
            }
        }
    }

    /// Simulates the next tick: connected players' entities move, then the entities that steps
    /// have spawned, then [`Rules::tick`] runs.
    pub fn tick(&mut self) {
        if !self.is_over() {
            self.world.note_call(|| Call::Tick);
            self.guard_world("tick", Self::run_tick);
        }
    }

    /// The next request for the coming tick, for a caller that runs them in place of
    /// [`Rules::simulate`]. The first uses up the players' inputs.
    pub fn poll_request(&mut self) -> Option<Request<G>> {
        self.world.note_call(|| Call::PollRequest);
        let tick = self.world.tick.next();
        (!self.is_over()).then(|| self.movement.poll_request(&mut self.world, tick))?
    }

    /// Takes back a request that has been run.
    pub fn answer(&mut self, request: Request<G>) {
        if let Request::Step(step) = &request {
            (self.world).note_call(|| Call::Answer(self.movement.engine.news_in(step)));
        }
        self.movement.engine.answer(&mut self.world, request);
    }

    /// Whether a request for the coming tick has been polled.
    pub fn has_begun_tick(&self) -> bool {
        self.movement.engine.has_begun()
    }

    /// Whether the next capture has a use for [`foresee`](Self::foresee).
    pub fn relays_inputs(&self) -> bool {
        !self.world.predictable.ids.is_empty()
    }

    /// Gives the next capture a player's inputs for the ticks that follow it, to pass on.
    pub fn foresee(&mut self, player: PlayerId, inputs: impl Iterator<Item = G::Input>) {
        (self.capture.sets.upcoming).extend(inputs.map(|input| (player, input)));
    }

    /// Asks for the start of each list that a tick walks. A deep call follows the pointers that an
    /// earlier one has fetched.
    pub fn prefetch_tick(&self, is_deep: bool) {
        let world = &self.world;
        world.entities.prefetch(is_deep);
        (world.history.iter()).for_each(|history| history.prefetch(is_deep));
        if !is_deep {
            (world.players.values().take(prefetch::FIRST)).for_each(prefetch::whole);
            self.movement.prefetch();
            prefetch::whole(&*self.rules);
        }
    }

    fn run_tick(&mut self) {
        self.world.tick = self.world.tick.next();
        self.movement.run(&mut self.world, &mut *self.rules);
        self.world.settle_family();
        self.rules.tick(&mut self.world);
        self.world.end_tick();
    }

    /// The oldest push or kick that the rules have asked for.
    pub fn poll_outgoing(&mut self) -> Option<Outgoing<G::Push>> {
        self.world.mailbox.poll()
    }

    /// Takes the snapshot that encoders read, doing once the work that all clients share. It holds
    /// the events since the previous capture, so every encoder must see every capture.
    pub fn capture(&mut self) {
        self.world.note_events();
        self.world.note_call(|| Call::Capture);
        self.guard_world("capture", |realm| realm.capture.take(&mut realm.world));
    }

    /// The last capture. Nothing changes it but the next.
    pub fn captured(&self) -> &Capture<G> {
        &self.capture
    }

    /// Counts for diagnostics.
    pub fn stats(&self) -> WorldStats {
        let world = &self.world;
        WorldStats {
            entities: world.entities.len(),
            players: world.players.len(),
            held_players: world.players().filter(|(_, one)| !one.connected).count(),
            ids_waiting: world.entities.ids_waiting(),
            events_refused: world.mailbox.events_refused,
            pushes_refused: world.mailbox.pushes_refused,
            effects_dropped: world.mailbox.effects_dropped,
            messages_withdrawn: world.mailbox.withdrawn,
            tasks: world.tasks.calls,
            saves: world.tasks.saves.len(),
            saves_retried: world.tasks.saves.retried,
            saves_lost: world.tasks.saves.lost,
            panics: self.panics,
            classic_events_omitted: self.capture.events_omitted.load(Ordering::Relaxed),
        }
    }

    /// The events that a player would get with its next capture, for a session that ends before it.
    pub fn last_events(&mut self, player: PlayerId, onlooker: Onlooker<'_>) -> LastEvents<G> {
        let Onlooker { interest, rule } = onlooker;
        let events = self.guard("position", |realm| {
            let world = &realm.world;
            let gets = interest.gets_now(&realm.capture.index, world, player, rule);
            let events = world.mailbox.events.iter();
            events.filter(|event| gets(event)).cloned().collect()
        });
        LastEvents {
            tick: self.world.tick,
            events: events.unwrap_or_default(),
        }
    }
}

/// What an encoder's client has in view, by which [`Realm::last_events`] judges.
#[derive(Clone, Copy, Debug)]
pub struct Onlooker<'a> {
    pub(crate) interest: &'a Interest,
    pub(crate) rule: DistanceRule,
}

/// The events since the last capture that one player gets.
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct LastEvents<G: Game> {
    pub(crate) tick: Tick,
    pub(crate) events: Vec<WorldEvent<G>>,
}

/// What a [`World`] holds, and what it has had to refuse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorldStats {
    /// Living entities.
    pub entities: usize,
    /// Players, held ones included.
    pub players: usize,
    /// Players whose slot is held.
    pub held_players: usize,
    /// Freed indexes in the queue for reuse.
    pub ids_waiting: usize,
    /// Events refused as invalid or too large, or because their queue was full.
    pub events_refused: u64,
    /// Pushes refused for the same causes.
    pub pushes_refused: u64,
    /// Effects of steps that were not sent for the same causes.
    pub effects_dropped: u64,
    /// Events and pushes taken back because the join that sent them was refused.
    pub messages_withdrawn: u64,
    /// Times that a classic client was not sent an event that has no form in its protocol.
    pub classic_events_omitted: u64,
    /// Loads, late replies and other tasks under way.
    pub tasks: usize,
    /// Saves that are running or waiting their turn.
    pub saves: usize,
    /// Attempts to save that failed, and were to be made again.
    pub saves_retried: u64,
    /// Saves that were given up, counted for each of their players.
    pub saves_lost: u64,
    /// Panics in the game's code that were caught.
    pub panics: u64,
}

#[doc(hidden)]
impl WorldStats {
    /// Adds what another world holds now.
    pub fn add_levels(&mut self, other: &Self) {
        self.entities += other.entities;
        self.players += other.players;
        self.held_players += other.held_players;
        self.ids_waiting += other.ids_waiting;
        self.tasks += other.tasks;
        self.saves += other.saves;
    }

    /// Adds what another world has counted.
    pub fn add_counts(&mut self, other: &Self) {
        // Each field is named, so that a new one cannot be left out of both sums.
        let Self {
            entities: _,
            players: _,
            held_players: _,
            ids_waiting: _,
            tasks: _,
            saves: _,
            events_refused,
            pushes_refused,
            effects_dropped,
            messages_withdrawn,
            classic_events_omitted,
            saves_retried,
            saves_lost,
            panics,
        } = other;
        self.events_refused += events_refused;
        self.pushes_refused += pushes_refused;
        self.effects_dropped += effects_dropped;
        self.messages_withdrawn += messages_withdrawn;
        self.classic_events_omitted += classic_events_omitted;
        self.saves_retried += saves_retried;
        self.saves_lost += saves_lost;
        self.panics += panics;
    }
}
