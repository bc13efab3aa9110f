//! Experience and levels, and what is saved of a character.

use tickwire_delta::Delta;

use crate::Actor;
use crate::content::StatId;

/// What a character keeps between sessions. The default is a new character.
#[derive(Clone, Copy, Debug, Default, PartialEq, Delta)]
#[non_exhaustive]
pub struct Progress {
    /// Experience gathered in all, which decides its level.
    pub experience: i32,
    /// Its health; `None` for full.
    pub hp: Option<i32>,
    /// Its feet. `None`, or a place that does not fit the map, puts it at the spawn point.
    pub position: Option<[f32; 3]>,
}

const EXPERIENCE_PER_LEVEL: i32 = 100;
const HIGHEST_LEVEL: i32 = 50;

impl Progress {
    /// The dead come back whole, at the spawn point.
    pub(super) fn of(actor: &Actor) -> Self {
        let alive = !actor.is_dead();
        Self {
            experience: actor.stat(StatId::EXPERIENCE).unwrap_or(0),
            hp: alive.then_some(actor.hp),
            position: alive.then_some(actor.position),
        }
    }
}

/// Sets a player's experience and all that follows from it. Returns the level, if that changed.
pub(super) fn set_experience(actor: &mut Actor, experience: i32) -> Option<i32> {
    let experience = experience.max(0);
    let level = (1 + experience / EXPERIENCE_PER_LEVEL).min(HIGHEST_LEVEL);
    let changed = actor.stat(StatId::LEVEL) != Some(level);
    actor.set_stat(StatId::LEVEL, level);
    actor.set_stat(StatId::EXPERIENCE, experience);
    actor.set_stat(StatId::ATTACK, 8 + 2 * level);
    actor.max_hp = 90 + 10 * level;
    changed.then_some(level)
}
