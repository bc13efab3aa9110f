//! Characters, and the statuses that change how they move.
//!
//! All that a step reads is in the [`Actor`], so that a client can roll it back.

use std::f64::consts::TAU;
use std::sync::Arc;

use smallvec::SmallVec;
use tickwire_delta::Delta;
use tickwire_game::{NetId, Tick};

use crate::adapter::Hearsay;
use crate::content::{Content, Effect, StatId, StatusId};
use crate::vector::POSITION_STEP;

/// A player, a mob, or anything else that stands on the ground.
#[derive(Clone, Debug, PartialEq, Delta)]
#[non_exhaustive]
pub struct Actor {
    /// What it is.
    pub kind: Kind,
    /// Its feet.
    #[delta(step = POSITION_STEP)]
    pub position: [f32; 3],
    /// Radians counter-clockwise from +x.
    #[delta(angle, step = TAU / 256.0)]
    pub facing: f32,
    /// What to animate.
    pub action: Action,
    /// Changes each time an action starts, so that a second attack can be told from the first.
    pub action_seq: u32,
    /// Health. At 0 it is dead.
    pub hp: i32,
    /// Full health.
    pub max_hp: i32,
    /// Walking speed in units per second, with its statuses counted in.
    #[delta(interpolate = step)]
    pub speed: f32,
    /// The built-in content fits inline, so that a rollback does not allocate.
    #[delta(max_len = 8)]
    pub(crate) statuses: SmallVec<[Status; 4]>,
    #[delta(owner_only, interpolate = step)]
    pub(crate) private: Private,
}

/// What only an actor's owner needs. It is in the entity so that prediction rolls it back.
#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(crate) struct Private {
    /// Zero on the ground.
    pub(crate) velocity: [f32; 3],
    pub(crate) airborne: bool,
    pub(crate) base_speed: f32,
    #[delta(skip)]
    pub(crate) hearsay: Hearsay,
    pub(crate) timers: Timers,
    #[delta(max_len = 16)]
    pub(crate) stats: SmallVec<[(StatId, i32); 4]>,
}

/// Ticks left. They count down, and so hold on any peer's tick line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Delta)]
pub(crate) struct Timers {
    pub(crate) cast: u32,
    pub(crate) attack: u32,
    /// For showing [`Action::Attacking`].
    pub(crate) swing: u32,
}

/// What an [`Actor`] is. This game makes players and mobs; other servers send the rest.
#[derive(Clone, Debug, PartialEq, Eq, Delta)]
#[non_exhaustive]
pub enum Kind {
    /// A player's character.
    Player,
    /// A hostile creature.
    Mob,
    /// A peaceful character.
    Npc,
    /// Something to pick up.
    Item,
    /// Any other kind, by name.
    Custom(#[delta(max_len = 64)] Arc<str>),
}

/// What an [`Actor`] is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Delta)]
#[non_exhaustive]
pub enum Action {
    /// Standing.
    #[default]
    Idle,
    /// Walking, or trying to.
    Moving,
    /// It has just struck or cast.
    Attacking,
    /// Out of health.
    Dead,
}

/// An effect on an [`Actor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Delta)]
#[non_exhaustive]
pub struct Status {
    /// Which one.
    pub id: StatusId,
    /// How many applications have added up.
    pub stacks: u32,
    /// Who applied it last.
    pub source: Option<NetId>,
    /// 0 for never.
    pub(crate) last_tick: u64,
}

impl Status {
    /// The last tick on which it acts, unless it lasts until removed.
    pub fn expires(&self) -> Option<Tick> {
        (self.last_tick != 0).then_some(Tick(self.last_tick))
    }
}

impl Actor {
    /// A player's speed in units per second, and the one assumed where a server states none.
    pub const DEFAULT_SPEED: f32 = 5.0;

    /// An actor standing at `position` with 100 health and the default speed.
    pub fn new(kind: Kind, position: [f32; 3]) -> Self {
        Self {
            kind,
            position,
            facing: 0.0,
            action: Action::Idle,
            action_seq: 1,
            hp: 100,
            max_hp: 100,
            speed: Self::DEFAULT_SPEED,
            statuses: SmallVec::new(),
            private: Private {
                base_speed: Self::DEFAULT_SPEED,
                ..Private::default()
            },
        }
    }

    /// Whether it is out of health.
    pub fn is_dead(&self) -> bool {
        self.action == Action::Dead
    }

    /// The effects on it.
    pub fn statuses(&self) -> &[Status] {
        &self.statuses
    }

    /// Its velocity while it is in the air. This game's server tells only the owner on the lane.
    pub fn air_velocity(&self) -> Option<[f32; 3]> {
        self.private.airborne.then_some(self.private.velocity)
    }

    /// Ticks until it can cast again. Only the owner knows.
    pub fn cooldown(&self) -> u32 {
        self.private.timers.cast
    }

    /// One of its numbers. This game's server tells only the owner.
    pub fn stat(&self, id: StatId) -> Option<i32> {
        let stat = self.private.stats.iter().find(|(held, _)| *held == id);
        stat.map(|(_, value)| *value)
    }

    /// Sets one of its numbers.
    pub fn set_stat(&mut self, id: StatId, value: i32) {
        let stats = &mut self.private.stats;
        match stats.iter_mut().find(|(held, _)| *held == id) {
            Some((_, held)) => *held = value,
            None => stats.push((id, value)),
        }
    }

    /// Sets the speed that it has without statuses.
    pub fn set_base_speed(&mut self, speed: f32, content: &Content) {
        self.private.base_speed = speed;
        self.update_speed(content);
    }

    pub(crate) fn start(&mut self, action: Action) {
        self.action = action;
        // 0 means "not stated" on the wire.
        self.action_seq = self.action_seq.checked_add(1).unwrap_or(1);
    }

    pub(crate) fn can_move(&self, content: &Content) -> bool {
        self.can_act(content)
            && !self
                .effects(content)
                .any(|(effect, _)| effect == Effect::Root)
    }

    pub(crate) fn can_act(&self, content: &Content) -> bool {
        !self.is_dead()
            && !self
                .effects(content)
                .any(|(effect, _)| effect == Effect::Stun)
    }

    /// Adds a status or renews it, and returns its stacks. `None` if the content lacks it.
    pub(crate) fn afflict(
        &mut self,
        id: StatusId,
        source: Option<NetId>,
        until: Tick,
        content: &Content,
    ) -> Option<u32> {
        let most = content.statuses.get(&id)?.max_stacks.max(1);
        let mut status = Status {
            id,
            stacks: 1,
            source,
            last_tick: until.0,
        };
        match self.statuses.iter_mut().find(|held| held.id == id) {
            Some(held) => {
                status.stacks = held.stacks.saturating_add(1).min(most);
                *held = status;
            }
            None => self.statuses.push(status),
        }
        self.update_speed(content);
        Some(status.stacks)
    }

    /// Drops the statuses that have had their last tick.
    pub(crate) fn expire_statuses(&mut self, tick: Tick, content: &Content) {
        let before = self.speed_permille(content);
        self.statuses
            .retain(|status| status.expires().is_none_or(|last| last > tick));
        // Otherwise the speed is left alone, since another server may set it by rules unknown here.
        if self.speed_permille(content) != before {
            self.update_speed(content);
        }
    }

    pub(crate) fn update_speed(&mut self, content: &Content) {
        self.speed = match self.speed_permille(content) {
            1000 => self.private.base_speed,
            permille => (self.private.base_speed * permille as f32) / 1000.0,
        };
    }

    /// Its speed in thousandths of the base speed.
    pub(crate) fn speed_permille(&self, content: &Content) -> i64 {
        let (mut total, mut strongest_slow) = (1000_i64, 0);
        for (effect, stacks) in self.effects(content) {
            match effect {
                Effect::Speed(each) => {
                    total = total.saturating_add(i64::from(each) * i64::from(stacks))
                }
                Effect::Slow(slow) => strongest_slow = strongest_slow.max(slow.min(1000)),
                Effect::Root | Effect::Stun => {}
            }
        }
        total.clamp(0, 1_000_000) * i64::from(1000 - strongest_slow) / 1000
    }

    fn effects(&self, content: &Content) -> impl Iterator<Item = (Effect, u32)> {
        let known =
            |status: &Status| Some((content.statuses.get(&status.id)?.effect, status.stacks));
        self.statuses.iter().filter_map(known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn haste_stacks_to_its_limit_and_a_slow_halves_the_sum() {
        let (content, mut actor) = (Content::default(), Actor::new(Kind::Player, [0.0; 3]));
        let stacks = [0; 4].map(|_| actor.afflict(StatusId::HASTE, None, Tick(20), &content));
        assert_eq!((stacks, actor.speed), ([1, 2, 3, 3].map(Some), 8.0));
        actor.afflict(StatusId::SLOW, None, Tick(10), &content);
        let speeds = [9, 10, 20].map(|tick| {
            actor.expire_statuses(Tick(tick), &content);
            actor.speed
        });
        assert_eq!(speeds, [4.0, 8.0, 5.0]);
    }

    #[test]
    fn the_action_number_wraps_past_zero() {
        let mut actor = Actor {
            action_seq: u32::MAX,
            ..Actor::new(Kind::Mob, [0.0; 3])
        };
        actor.start(Action::Attacking);
        assert_eq!(actor.action_seq, 1);
    }
}
