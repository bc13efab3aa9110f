//! What only the server decides.
//!
//! After the players' steps, a tick moves the mobs, resolves attacks and casts in the order of the
//! players and then the mobs, lands projectiles, and runs the timers. All chance comes from one
//! seeded generator, so the same inputs give the same game.

mod combat;
mod commands;
mod config;
mod mobs;
mod outcome;
mod progress;
mod projectiles;
mod spawning;
mod store;

use derive_where::derive_where;
use tickwire_game::{NetId, Tick};
use tickwire_replica::{PlayerId, Refusal, Rules, TaskResults};
use tickwire_wire::Reason;

pub use self::config::RpgConfig;
use self::mobs::Mob;
pub use self::progress::Progress;
use self::store::Storage;
pub use self::store::{AsyncStore, Store};
use crate::content::StatusId;
use crate::random::Random;
use crate::{Action, Actor, Command, Entity, Input, Reply, Rpg};

type World = tickwire_replica::World<Rpg>;

/// The server's side of the built-in game: spawning, mobs, combat and chat.
#[derive_where(Debug)]
pub struct RpgRules {
    config: RpgConfig,
    #[derive_where(skip)]
    storage: Option<Box<dyn Storage>>,
    random: Random,
    mobs: Vec<Mob>,
    projectiles: Vec<NetId>,
    timers: Vec<(Tick, Timer)>,
    /// This tick's attacks and casts. Kept for its buffer.
    orders: Vec<(NetId, Input)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timer {
    StatusEnds(NetId, StatusId),
    Respawn(NetId),
}

impl RpgRules {
    /// Rules under which nothing is kept between sessions.
    pub fn new(config: RpgConfig) -> Self {
        Self {
            random: Random::new(config.seed),
            config,
            storage: None,
            mobs: Vec::new(),
            projectiles: Vec::new(),
            timers: Vec::new(),
            orders: Vec::new(),
        }
    }

    fn enter(&mut self, world: &mut World, player: PlayerId, saved: Option<Progress>) {
        let actor = self.new_player(world.game(), saved.unwrap_or_default());
        world.spawn_for(player, actor.into());
    }

    fn run_timers(&mut self, world: &mut World) {
        let now = world.tick();
        while let Some(index) = self.timers.iter().position(|(due, _)| *due <= now) {
            match self.timers.remove(index).1 {
                Timer::StatusEnds(id, status) => outcome::end_status(world, id, status),
                Timer::Respawn(id) => self.respawn(world, id),
            }
        }
    }
}

impl Rules<Rpg> for RpgRules {
    fn join(&mut self, world: &mut World, player: PlayerId, (): &()) -> Result<(), Refusal> {
        let saved = match &mut self.storage {
            Some(storage) => storage.load(world, player)?,
            None => None,
        };
        self.enter(world, player, saved);
        Ok(())
    }

    fn disconnected(&mut self, world: &mut World, player: PlayerId) {
        self.save(world, player);
        let id = character(world, player).map(|(id, _)| id);
        if let Some(actor) = id.and_then(|id| actor_mut(world, id))
            && matches!(actor.action, Action::Moving | Action::Attacking)
        {
            actor.start(Action::Idle);
        }
    }

    fn leave(&mut self, world: &mut World, player: PlayerId) {
        self.save(world, player);
    }

    fn tick(&mut self, world: &mut World) {
        let mut orders = std::mem::take(&mut self.orders);
        let players = world.players().filter(|(_, player)| player.is_connected());
        orders.extend(players.filter_map(|(_, player)| {
            let input = player.input();
            (input.attack.is_pressed() || input.cast.is_pressed())
                .then_some((*player.controlled().first()?, *input))
        }));
        self.move_mobs(world, &mut orders);
        for (id, input) in orders.drain(..) {
            if let Some(&target) = input.attack.get() {
                self.attack(world, id, target);
            }
            if let Some(&cast) = input.cast.get() {
                self.cast(world, id, cast);
            }
        }
        self.orders = orders;
        self.land_projectiles(world);
        self.run_timers(world);
        self.save_periodically(world);
    }

    fn command(
        &mut self,
        world: &mut World,
        player: PlayerId,
        command: Command,
    ) -> Result<Reply, Refusal> {
        match command {
            Command::Say(text) => commands::say(world, player, &text),
            Command::Warp(place) if self.config.allow_warp => commands::warp(world, player, place),
            _ => Err(Reason::UnknownCommand.into()),
        }
    }

    fn declare_results(&mut self, results: &mut TaskResults) {
        results.add::<Option<Progress>>();
    }
}

impl Default for RpgRules {
    fn default() -> Self {
        Self::new(RpgConfig::default())
    }
}

fn character(world: &World, player: PlayerId) -> Option<(NetId, &Actor)> {
    let id = *world.player(player)?.controlled().first()?;
    Some((id, actor(world, id)?))
}

fn actor(world: &World, id: NetId) -> Option<&Actor> {
    world.entity(id).and_then(Entity::actor)
}

fn actor_mut(world: &mut World, id: NetId) -> Option<&mut Actor> {
    world.entity_mut(id).and_then(Entity::actor_mut)
}
