//! Whether projectiles hit. Their flight is predicted, and their hits never are.

use tickwire_game::{NetId, TickTime};

use super::combat::{announce_cast, feet_near};
use super::outcome::announce;
use super::{RpgRules, World};
use crate::vector::{length_squared, sub};
use crate::{Entity, Event, EventKind, Projectile};

impl RpgRules {
    /// Tests the stretch that each projectile flew on this tick, and removes those that are done.
    pub(super) fn land_projectiles(&mut self, world: &mut World) {
        let mut projectiles = std::mem::take(&mut self.projectiles);
        let mut older = projectiles.len();
        projectiles.extend(world.spawned_by_steps());
        projectiles.retain(|&id| {
            let is_new = older == 0;
            older = older.saturating_sub(1);
            self.land(world, id, is_new)
        });
        self.projectiles = projectiles;
    }

    /// Returns whether it flies on.
    fn land(&mut self, world: &mut World, id: NetId, is_new: bool) -> bool {
        let Some(Entity::Projectile(projectile)) = world.entity(id) else {
            return false;
        };
        let projectile @ Projectile {
            caster, ability, ..
        } = projectile.clone();
        // Only the first stretch is rewound: from then on, targets can see it coming.
        let time = if is_new {
            announce_cast(world, caster, ability);
            self.view_time(world, caster)
        } else {
            world.tick().into()
        };

        let victim = self.first_in_the_way(world, &projectile, time);
        if let (Some(victim), Some(ability_id)) = (victim, ability) {
            let hit = Event::new(EventKind::ProjectileHit, caster, Some(victim));
            announce(world, Event { ability, ..hit });
            self.apply_ability(world, caster, ability_id, victim);
        }
        let flying = victim.is_none() && projectile.range > 0.0;
        if !flying {
            world.despawn(id);
        }
        flying
    }

    fn first_in_the_way(
        &self,
        world: &World,
        projectile: &Projectile,
        time: TickTime,
    ) -> Option<NetId> {
        let capsule = world.game().motor().capsule;
        let (from, to) = (projectile.previous, projectile.position);
        let reach = length_squared(sub(to, from)).sqrt()
            + projectile.radius
            + capsule.radius
            + capsule.height;
        let actors = world
            .entities()
            .filter(|(_, entity)| entity.actor().is_some());
        let hits = actors.filter_map(|(id, _)| {
            let feet = feet_near(world, id, time, from, reach)?;
            self.enemy(world, projectile.caster, id)?;
            Some((id, capsule.hit(feet, from, to, projectile.radius)?))
        });
        hits.min_by(|(_, a), (_, b)| a.total_cmp(b))
            .map(|(id, _)| id)
    }
}
