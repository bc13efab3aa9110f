use std::borrow::Cow;

use tickwire_game::Game;
use tickwire_wire::Reason;

use crate::{PlayerId, World};

/// The part of a game that only the server runs. Only [`join`](Self::join) is required.
#[allow(unused_variables)]
pub trait Rules<G: Game>: Send {
    /// Runs once, before any join or tick: the place to fill the world.
    fn start(&mut self, world: &mut World<G>) {}

    /// A player asks to enter: spawn something for it, or nothing for a spectator.
    ///
    /// # Errors
    ///
    /// A refusal is sent to the client, and is final unless it says to
    /// [try again](Refusal::try_again). Nobody hears of the player: the events and pushes that this
    /// call sent are withdrawn, and the entities that it spawned for the player are despawned. Its
    /// other changes to the world stay.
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

    /// A player is leaving for good: the place to save it. The entities that it still controls
    /// when this returns are despawned.
    fn leave(&mut self, world: &mut World<G>, player: PlayerId) {}

    /// Runs once a tick, after every [`Game::step`] and [`Game::step_spawned`].
    fn tick(&mut self, world: &mut World<G>) {}

    /// Answers a player's command.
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

    /// What the client receives.
    pub fn reason(&self) -> &Reason {
        &self.reason
    }
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        let try_again = false;
        Self { reason, try_again }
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
