use std::any::Any;
use std::borrow::Cow;

use derive_where::derive_where;
use tickwire_game::{Game, Request};
use tickwire_wire::{BlobEvent, Reason};

use crate::{PlayerId, TaskResults, World};

/// The part of a game that only the server runs. Only [`join`](Self::join) is required.
///
/// Every method runs on the tick's thread and must not wait. For a database, use [`World::load`],
/// [`World::save`] and [`World::reply_later`].
///
/// # Panics
///
/// A panic in a call for one player or one task costs that call: a join or a command is refused
/// with [`Reason::InternalError`], and a leave counts as a lost save. What the call had already
/// changed stays changed, so check first and change afterwards.
///
/// A panic in [`start`](Self::start), [`tick`](Self::tick) or a step ends the world. Its players
/// are told, and [`leave`](Self::leave) runs for each, on the world as the panic left it.
#[allow(unused_variables)]
pub trait Rules<G: Game>: Any + Send {
    /// Runs once, before any join or tick: the place to fill the world.
    fn start(&mut self, world: &mut World<G>) {}

    /// Runs once when the world ends or its server shuts down, after every player has left: the
    /// place to [store a match's result](World::spawn_task). The server waits for the world's tasks
    /// for its `shutdown_timeout`, so this is also the place to stop one that repeats.
    fn stop(&mut self, world: &mut World<G>) {}

    /// Says whether a user may join, before anything is done for it. A user who is playing here
    /// keeps that slot if this refuses, whereas [`join`](Self::join) runs after it has left. It is
    /// not asked about a player who returns to its slot.
    ///
    /// # Errors
    ///
    /// A refusal is sent to the client, as that of `join` is.
    fn admit(&mut self, world: &World<G>, applicant: &Applicant<'_, G>) -> Result<(), Refusal> {
        Ok(())
    }

    /// A player enters: spawn something for it, or nothing for a spectator. To wait for a database
    /// first, return [`World::load`].
    ///
    /// # Errors
    ///
    /// A refusal is sent to the client, and is final unless it says to
    /// [try again](Refusal::try_again). Nobody hears of the player: the events and pushes that this
    /// call sent are withdrawn, and the entities that it spawned for the player are despawned. A
    /// save of the player is reported lost, and does not run. Its other changes to the world stay.
    fn join(
        &mut self,
        world: &mut World<G>,
        player: PlayerId,
        data: &G::JoinData,
    ) -> Result<(), Refusal>;

    /// A player's connection broke and its slot is held. Its entities stay in the world and
    /// are not stepped.
    fn disconnected(&mut self, world: &mut World<G>, player: PlayerId) {}

    /// A player whose slot was held is back. If it asks for another character or brings other join
    /// data, [`leave`](Self::leave) and [`join`](Self::join) run instead.
    fn reconnected(&mut self, world: &mut World<G>, player: PlayerId) {}

    /// A player is leaving for good: the place to [save](World::save) it. It is no longer connected.
    /// The entities that it still controls when this returns are despawned.
    fn leave(&mut self, world: &mut World<G>, player: PlayerId) {}

    /// Runs a request for a game with an [external simulation](Game::EXTERNAL_SIMULATION), as its
    /// clients do. Each tick has one step, after a restore if the rules have changed the world.
    ///
    /// An engine that owns the server's loop can run them before the tick instead, with
    /// `Server::poll_request`. By default they go to the [inner](Self::inner) rules.
    fn simulate(&mut self, request: &mut Request<G>) {
        match self.inner() {
            Some(inner) => inner.simulate(request),
            None if matches!(request, Request::Reset) => {
                tracing::warn!("nothing runs the game's simulation: write `Rules::simulate`");
            }
            None => {}
        }
    }

    /// Runs once a tick, after every step.
    fn tick(&mut self, world: &mut World<G>) {}

    /// Answers a player's command, at once or with [`World::reply_later`].
    ///
    /// # Errors
    ///
    /// A refusal is the command's outcome. The default refuses with [`Reason::UnknownCommand`].
    fn command(
        &mut self,
        world: &mut World<G>,
        player: PlayerId,
        command: G::Command,
    ) -> Result<G::Reply, Refusal> {
        Err(Reason::UnknownCommand.into())
    }

    /// Takes a command that was sent unreliably and gets no answer.
    ///
    /// By default it goes to [`command`](Self::command), and counts toward the rate limit of
    /// commands. What this method handles itself has the higher limit of unreliable messages.
    fn unreliable_command(&mut self, world: &mut World<G>, player: PlayerId, command: G::Command) {
        world.passed_on = Some(command);
    }

    /// Hears of a [blob](World::send_blob) to or from a player. All of a session's have ended before
    /// [`disconnected`](Self::disconnected) or [`leave`](Self::leave) runs.
    ///
    /// A server takes none from its players until `transport.max_blob_len` is set.
    fn blob(&mut self, world: &mut World<G>, player: PlayerId, event: BlobEvent) {}

    /// Names the types that the rules' loads, late replies and tasks give, so that a recording holds
    /// their results: `results.add::<Option<Character>>()`. Without that it can be watched, but not
    /// verified. By default the [inner](Self::inner) rules are asked.
    fn declare_results(&mut self, results: &mut TaskResults) {
        if let Some(inner) = self.inner() {
            inner.declare_results(results);
        }
    }

    /// The rules that these wrap and pass their calls to, if any, so that the results of their
    /// tasks can reach them.
    fn inner(&mut self) -> Option<&mut dyn Rules<G>> {
        None
    }
}

/// A user who asks to join.
#[derive_where(Debug)]
#[non_exhaustive]
pub struct Applicant<'a, G: Game> {
    /// The account that it logged in with.
    pub user_id: &'a str,
    /// The character that it chose; empty if the game has no such choice.
    pub character_id: &'a str,
    /// What its client sent, or the default in classic mode.
    pub data: &'a G::JoinData,
    /// Whether it is in classic mode rather than on the lane.
    pub classic: bool,
    /// What becomes [`Player::fence`](crate::Player::fence).
    #[doc(hidden)]
    pub fence: u64,
}

impl<'a, G: Game> Applicant<'a, G> {
    /// An applicant on the lane.
    pub fn new(user_id: &'a str, character_id: &'a str, data: &'a G::JoinData) -> Self {
        Self {
            user_id,
            character_id,
            data,
            classic: false,
            fence: 0,
        }
    }
}

/// Why the rules turned down a join or a command: a short code such as `"team_full"`, which the
/// client receives as [`Reason::Custom`].
///
/// Make one from the code with `into` or `?`, or from one of the protocol's own [`Reason`]s.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .reason.as_str())]
pub struct Refusal {
    reason: Reason,
    try_again: bool,
    deferred: bool,
}

impl Refusal {
    /// A final refusal with this code.
    pub fn new(code: impl Into<Cow<'static, str>>) -> Self {
        Reason::Custom(code.into()).into()
    }

    /// Has the client try a refused join again, as it does when a server is full. A command is
    /// never sent twice.
    #[must_use]
    pub fn try_again(mut self) -> Self {
        self.try_again = true;
        self
    }

    /// Whether the client is to stop trying.
    pub fn is_final(&self) -> bool {
        !self.try_again
    }

    pub(crate) fn deferred() -> Self {
        Self {
            deferred: true,
            ..Reason::InternalError.into()
        }
    }

    /// Whether this only says that the answer comes later, from [`World::load`] or
    /// [`World::reply_later`]. Rules that wrap others pass it on as it is.
    pub fn is_deferred(&self) -> bool {
        self.deferred
    }

    /// What the client receives.
    pub fn reason(&self) -> &Reason {
        &self.reason
    }
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            try_again: false,
            deferred: false,
        }
    }
}

impl From<&'static str> for Refusal {
    fn from(code: &'static str) -> Self {
        Self::new(code)
    }
}

impl From<String> for Refusal {
    fn from(code: String) -> Self {
        Self::new(code)
    }
}
