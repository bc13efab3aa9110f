use std::borrow::Cow;

use tickwire_game::Game;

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
    /// A refusal is sent to the client, which by default asks twice more. Nobody hears of the
    /// player: the events and pushes that this call sent are withdrawn, and the entities that it
    /// spawned for the player are despawned. Its other changes to the world stay.
    fn join(
        &mut self,
        world: &mut World<G>,
        player: PlayerId,
        data: &G::JoinData,
    ) -> Result<(), Refusal>;

    /// A player's connection broke and its place is being held. Its entities stay in the world and
    /// are not stepped.
    fn disconnected(&mut self, world: &mut World<G>, player: PlayerId) {}

    /// A player whose place was held is back.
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
    /// A refusal is the command's outcome. The default refuses with `unknown_opcode`.
    fn command(
        &mut self,
        world: &mut World<G>,
        player: PlayerId,
        command: G::Command,
    ) -> Result<G::Reply, Refusal> {
        Err(Refusal::new("unknown_opcode"))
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
/// client receives.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(Cow<'static, str>);

impl Refusal {
    /// A refusal with this reason.
    pub fn new(reason: impl Into<Cow<'static, str>>) -> Self {
        Self(reason.into())
    }

    /// The reason.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&'static str> for Refusal {
    fn from(reason: &'static str) -> Self {
        Self::new(reason)
    }
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::new(reason)
    }
}
