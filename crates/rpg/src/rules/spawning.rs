//! Where characters appear, and how they come back.

use tickwire_game::NetId;

use super::progress::set_experience;
use super::{Progress, RpgRules, World, actor};
use crate::vector::{finite, larger};
use crate::{Action, Actor, Kind, Rpg};

/// How many random places are tried before giving up on a spread.
const ATTEMPTS: usize = 16;

impl RpgRules {
    pub(super) fn new_player(&mut self, game: &Rpg, progress: Progress) -> Actor {
        let saved = progress
            .position
            .and_then(|position| footing(game, position));
        let position = saved.unwrap_or_else(|| self.place(game, self.config.spawn_spread));
        let mut actor = Actor::new(Kind::Player, position);
        set_experience(&mut actor, progress.experience);
        actor.hp = progress
            .hp
            .map_or(actor.max_hp, |hp| hp.clamp(1, actor.max_hp));
        actor
    }

    /// Brings a player back to life in the same entity, and replaces a mob by a new one.
    pub(super) fn respawn(&mut self, world: &mut World, id: NetId) {
        let Some(dead) = actor(world, id) else {
            return;
        };
        if dead.kind != Kind::Player {
            world.despawn(id);
            return;
        }
        let mut revived = self.new_player(world.game(), Progress::of(dead));
        revived.action_seq = dead.action_seq;
        revived.start(Action::Idle);
        if let Some(entity) = world.teleport(id) {
            *entity = revived.into();
        }
    }

    /// A free place within `spread` of the map's start, or else the start.
    pub(super) fn place(&mut self, game: &Rpg, spread: f32) -> [f32; 3] {
        let centre = game.map().start();
        let mut candidates =
            (0..ATTEMPTS).map(|_| self.random.around([centre[0], centre[1]], spread));
        let free = candidates.find_map(|[x, y]| footing(game, [x, y, centre[2]]));
        free.or_else(|| footing(game, centre)).unwrap_or(centre)
    }
}

/// `position` moved up or down onto the floor, if an actor can stand there.
pub(super) fn footing(game: &Rpg, position @ [x, y, z]: [f32; 3]) -> Option<[f32; 3]> {
    let (map, motor) = (game.map(), game.motor());
    let feet = [
        x,
        y,
        motor.floor_under(map, [x, y, larger(z, map.ground(x, y))]),
    ];
    (finite(position) && map.bounds().contains(x, y) && motor.fits(map, feet)).then_some(feet)
}
