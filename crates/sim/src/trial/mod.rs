//! A game put through a seeded mix of faults, and held to what must always be true.

mod check;
mod config;
mod dice;
mod levels;
mod mix;
mod outcome;
mod rewinds;
mod run;
mod servers;
mod user;

use std::any::Any;
use std::sync::Arc;

use tickwire_client::{Client, ClientBuilder, Event};
use tickwire_game::{Game, NetId, Request};
use tickwire_replica::classic::ClassicAdapter;
use tickwire_replica::{PlayerId, Room, Team, World};
use tickwire_server::ServerBuilder;

pub(crate) use self::check::Applied;
pub use self::config::{Fault, FaultConfig};
pub use self::dice::Dice;
pub use self::outcome::{FaultReport, Invariant, Violation};
pub use self::run::FaultRun;

/// Whether a player may be told of an entity. See [`Trial::oracle`].
pub type Oracle<G> = fn(&World<G>, PlayerId, &Subject<<G as Game>::Entity>) -> bool;

/// An entity as it is, or as it was when it was despawned or an event was emitted about it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subject<E> {
    /// Its id, which may find nothing any more.
    pub id: NetId,
    /// Its state in world terms, with skipped fields.
    pub state: E,
    /// Its owner.
    pub owner: Option<PlayerId>,
    /// Its team.
    pub team: Option<Team>,
    /// Its room.
    pub room: Room,
}

impl<E: Clone> Subject<E> {
    /// An entity as it is.
    pub fn of<G: Game<Entity = E>>(world: &World<G>, id: NetId) -> Option<Self> {
        Some(Self {
            id,
            state: world.in_world(id).or_else(|| world.entity(id).cloned())?,
            owner: world.owner(id),
            team: world.entity_team(id),
            room: world.room(id)?,
        })
    }
}

/// How a [`FaultRun`] sets up and plays one game.
///
/// Two methods are enough to check states, sessions and convergence. To check that messages arrive
/// once and in order, also say how to put a number into them and how to read it back.
///
/// Take all randomness from the `dice`, so that a seed can be run again. A panic in the game's
/// code ends the run as a [`Violation`], so its rules can make assertions of their own.
#[allow(unused_variables)]
pub trait Trial<G: Game> {
    /// A server, at the start and after each restart. The run sets its inspector, and if there are
    /// [several](FaultConfig::servers), gives some another map.
    fn server(&self, dice: &mut Dice) -> ServerBuilder<G>;

    /// What a player does next. Each is asked a few times a second.
    fn input(&self, client: &Client<G>, dice: &mut Dice) -> G::Input;

    /// Puts `number` into a `Press` of an input, and says whether it did. With
    /// [`press_in`](Self::press_in), this has presses checked.
    fn press(&self, number: u32, input: &mut G::Input) -> bool {
        false
    }

    /// The number that [`press`](Self::press) put into an input.
    fn press_in(&self, input: &G::Input) -> Option<u32> {
        None
    }

    /// Finishes a client that is set to log in at the gateway, with join data or settings.
    fn client(&self, client: ClientBuilder<G>, dice: &mut Dice) -> ClientBuilder<G> {
        client
    }

    /// What runs one client's requests, for a game with an
    /// [external simulation](Game::EXTERNAL_SIMULATION). The server's go to its rules.
    #[allow(clippy::type_complexity)]
    fn simulation(&self) -> Box<dyn FnMut(&mut Request<G>)> {
        Box::new(|_| panic!("a game with an external simulation needs `Trial::simulation`"))
    }

    /// With an adapter, about half the clients play in classic mode.
    fn adapter(&self) -> Option<Arc<dyn ClassicAdapter<G>>> {
        None
    }

    /// Spawns, despawns, attaches or changes something, for [`Fault::Churn`].
    fn churn(&self, world: &mut World<G>, dice: &mut Dice) {}

    /// Whether a player must see an entity, or must not; `None` if either is right, as at the edge
    /// of its view. The default suits a game in which everyone sees everything. The run adds what
    /// follows from attachment, here and to the [oracle](Self::oracle).
    fn sees(&self, world: &World<G>, player: PlayerId, id: NetId) -> Option<bool> {
        Some(true)
    }

    /// The game's own account of who may see what, for [`Invariant::Secrecy`]. Without one, only
    /// owner-only and team-only fields are checked.
    ///
    /// It is asked about every player and entity on every tick. It has to allow the margin of
    /// hysteresis and the run's [props](Self::prop), and need not know that a controller always sees.
    /// With [`event`](Self::event), the run also emits events for those who see an entity.
    fn oracle(&self) -> Option<Oracle<G>> {
        None
    }

    /// The ids of the items in a value that the rules have saved in the [`Store`](crate::Store), if
    /// players can trade them. Each may be saved only once.
    fn items(&self, saved: &dyn Any) -> Vec<u64> {
        Vec::new()
    }

    /// A command to send, reliably or not. A client's numbers rise.
    fn command(&self, number: u32, dice: &mut Dice) -> Option<G::Command> {
        None
    }

    /// A push that carries `number`.
    fn push(&self, number: u32, dice: &mut Dice) -> Option<G::Push> {
        None
    }

    /// A game event that carries `number`.
    fn event(&self, number: u32, dice: &mut Dice) -> Option<G::Event> {
        None
    }

    /// An entity that stays as it is, and differs from the last. A `bulky` one takes 500 bytes or more.
    ///
    /// With it and [`event_about`](Self::event_about), the run stages changes of level that everyone
    /// sees, and checks their [coherence](Invariant::Coherence).
    fn prop(&self, bulky: bool, dice: &mut Dice) -> Option<G::Entity> {
        None
    }

    /// A game event that carries `number`, and has `subject` in a field.
    fn event_about(&self, number: u32, subject: Option<NetId>) -> Option<G::Event> {
        None
    }

    /// The global state of the level with this number.
    fn global(&self, level: u32) -> Option<G::Global> {
        None
    }

    /// The number in a [push](Self::push), an [event](Self::event) or the reply to a
    /// [command](Self::command) that a client has received. `None` for anything else.
    fn number_in(&self, event: &Event<G>) -> Option<u32> {
        None
    }
}
