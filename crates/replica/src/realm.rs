//! The order in which a world, its rules and its captures are driven.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use derive_where::derive_where;
use tickwire_game::internal::Rewind;
use tickwire_game::{Game, StampedInput, TickRate};

use crate::capture::Capture;
use crate::cohort::Cohorts;
use crate::ids::Cohort;
use crate::lane::ScratchPool;
use crate::movement::Movement;
use crate::{Outgoing, Player, PlayerId, Refusal, Rules, World, WorldConfig};

/// A [`World`] and its [`Rules`], as a server drives them. It knows nothing of the network.
///
/// Each tick, the server hands in what has arrived, calls [`tick`](Self::tick) and drains
/// [`poll_outgoing`](Self::poll_outgoing). When a snapshot is due, it calls
/// [`capture`](Self::capture) once and then runs each client's encoder. Encoders only read the
/// realm, so they can run on several threads.
#[derive_where(Debug)]
#[derive_where(skip_inner(Debug))]
pub struct Realm<G: Game> {
    world: World<G>,
    rules: Exclusive<Box<dyn Rules<G>>>,
    movement: Movement<G>,
    cohorts: Cohorts<G>,
    pub(crate) scratch: ScratchPool<G>,
    /// Encoders count here, from any thread.
    pub(crate) events_omitted: AtomicU64,
    joins: u64,
}

impl<G: Game> Realm<G> {
    /// A world under these rules, as [`Rules::start`] leaves it.
    pub fn new(
        game: Arc<G>,
        mut rules: Box<dyn Rules<G>>,
        rate: TickRate,
        config: WorldConfig,
    ) -> Self {
        let mut world = World::new(game, rate, &config);
        rules.start(&mut world);
        Self {
            world,
            rules: Exclusive(Mutex::new(rules)),
            movement: Movement::default(),
            cohorts: Cohorts::new(config),
            scratch: ScratchPool::default(),
            events_omitted: AtomicU64::new(0),
            joins: 0,
        }
    }

    /// Keeps a history in `rewind`, for [`World::as_seen_by`].
    pub fn set_rewind(&mut self, rewind: Box<dyn Rewind<G>>) {
        self.world.rewind = Some(rewind);
    }

    /// The world.
    pub fn world(&self) -> &World<G> {
        &self.world
    }

    /// The world, to change it from outside the rules, as an engine that owns the loop does.
    pub fn world_mut(&mut self) -> &mut World<G> {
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
        self.admit(user_id, character_id, data, false)
    }

    /// As [`join`](Self::join), for a player in classic mode, which carries no join data.
    ///
    /// # Errors
    ///
    /// The refusal of [`Rules::join`].
    pub fn join_classic(&mut self, user_id: &str, character_id: &str) -> Result<PlayerId, Refusal> {
        self.admit(
            user_id,
            character_id,
            &tickwire_delta::internal::clamp(&G::JoinData::default()),
            true,
        )
    }

    fn admit(
        &mut self,
        user_id: &str,
        character_id: &str,
        data: &G::JoinData,
        classic: bool,
    ) -> Result<PlayerId, Refusal> {
        self.joins += 1;
        let player = PlayerId(self.joins);
        let cohort = self.cohorts.admit();
        let mut newcomer = Player::new(user_id, character_id, cohort);
        newcomer.classic = classic;
        self.world.players.insert(player, newcomer);
        let (mark, first_serial) = (self.world.mailbox.mark(), self.world.entities.next_serial());
        let outcome = self.rules.get().join(&mut self.world, player, data);
        if outcome.is_err() {
            self.cohorts.release(cohort);
            self.world.mailbox.withdraw(mark);
            // An older entity was only lent to the player.
            self.world
                .remove_player(player, |record| record.serial >= first_serial);
        }
        outcome.map(|()| player)
    }

    /// Notes which mode a player comes back in, for [`Player::is_classic`].
    pub fn set_classic(&mut self, player: PlayerId, classic: bool) {
        if let Ok(player) = self.world.player_mut(player) {
            player.classic = classic;
        }
    }

    /// Starts or ends the hold of a player's slot, and tells the rules if that is a change.
    pub fn set_connected(&mut self, player: PlayerId, connected: bool) {
        if let Ok(state) = self.world.player_mut(player)
            && state.connected != connected
        {
            (state.connected, state.kicked) = (connected, false);
            state.forget_input();
            match connected {
                true => self.rules.get().reconnected(&mut self.world, player),
                false => self.rules.get().disconnected(&mut self.world, player),
            }
        }
    }

    /// Removes a player for good, with the entities that it controls.
    pub fn leave(&mut self, player: PlayerId) {
        if let Some(cohort) = self.cohort_of(player) {
            self.rules.get().leave(&mut self.world, player);
            self.world.remove_player(player, |record| record.controlled);
            self.cohorts.release(cohort);
        }
    }

    /// Runs a player's command.
    ///
    /// # Errors
    ///
    /// The refusal of [`Rules::command`], or `NotFound` if the player has left.
    pub fn command(&mut self, player: PlayerId, command: G::Command) -> Result<G::Reply, Refusal> {
        self.world.player_mut(player)?;
        self.rules.get().command(&mut self.world, player, command)
    }

    /// Hands the rules a player's unreliable command. It comes back if they leave it to
    /// [`command`](Self::command), so that the caller can apply its rate limit first.
    #[must_use]
    pub fn unreliable_command(
        &mut self,
        player: PlayerId,
        command: G::Command,
    ) -> Option<G::Command> {
        self.world.player(player)?;
        let rules = self.rules.get();
        rules.unreliable_command(&mut self.world, player, command);
        self.world.passed_on.take()
    }

    /// Sets a player's input for the coming tick, whatever its stamp.
    ///
    /// A second input before that tick replaces the first and inherits its one-shot actions. With
    /// none, the last input goes on without its actions.
    pub fn set_input(&mut self, player: PlayerId, input: StampedInput<G::Input>) {
        if let Ok(player) = self.world.player_mut(player) {
            player.set_next_input(input);
        }
    }

    /// Simulates the next tick: connected players' entities move, then the entities that steps
    /// have spawned, then [`Rules::tick`] runs.
    pub fn tick(&mut self) {
        self.world.tick = self.world.tick.next();
        self.movement.run(&mut self.world);
        self.rules.get().tick(&mut self.world);
        if let Some(mut rewind) = self.world.rewind.take() {
            rewind.record(self.world.tick, &self.world);
            self.world.rewind = Some(rewind);
        }
    }

    /// The oldest push or kick that the rules have asked for.
    pub fn poll_outgoing(&mut self) -> Option<Outgoing<G::Push>> {
        self.world.mailbox.poll()
    }

    /// Takes the snapshot that encoders read, doing once the work that all clients share. It holds
    /// the events since the previous capture, so every encoder must see every capture.
    pub fn capture(&mut self) {
        for cohort in self.cohorts.all() {
            self.capture_cohort(cohort);
        }
    }

    /// Lets players who join from now on be spread over `count` cohorts, numbered from 0. At first
    /// there is one.
    pub fn set_cohorts(&mut self, count: u32) {
        self.cohorts.set_limit(count);
    }

    /// The cohort of a player.
    pub fn cohort_of(&self, player: PlayerId) -> Option<Cohort> {
        self.world.player(player).map(|player| player.cohort)
    }

    /// As [`capture`](Self::capture), for the players of one cohort. Events are held until every
    /// cohort has been captured, the first included, so take them all in turn.
    pub fn capture_cohort(&mut self, cohort: Cohort) {
        self.cohorts.capture(cohort, &mut self.world);
    }

    /// A key to sort players by before encoding. Neighbours then follow each other, and find the
    /// entities that they share still in the processor's cache.
    pub fn locality(&self, player: PlayerId) -> u64 {
        self.captured(player).index.locality(player)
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
            classic_events_omitted: self.events_omitted.load(Ordering::Relaxed),
        }
    }

    /// The last capture of the player's cohort.
    pub(crate) fn captured(&self, player: PlayerId) -> &Capture<G> {
        self.cohorts
            .captured(self.cohort_of(player).unwrap_or_default())
    }
}

/// Makes a value `Sync` by giving access to it only through `&mut`, so it is never locked.
struct Exclusive<T>(Mutex<T>);

impl<T> Exclusive<T> {
    fn get(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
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
}
