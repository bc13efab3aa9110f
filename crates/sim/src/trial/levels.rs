//! Changes of level and batches of entities, staged so that a client's scene can be judged.

use tickwire_game::{Game, NetId};
use tickwire_replica::{Audience, Visibility, World};

use super::FaultRun;
use super::check::{Level, Pace};
use super::outcome::Verdict;
use super::run::lock;
use crate::ServerId;

/// The entities in a batch, and the beats before it and after.
const BATCH: usize = 40;
const WARM_UP: usize = 4;
const STREAMING: usize = 16;

impl<G: Game> FaultRun<'_, G> {
    /// Now and then, replaces a server's level with a new one.
    pub(super) fn change_levels(&mut self) {
        for nth in 0..self.nodes.len() {
            if self.nodes[nth].is_up(self.sim.now()) && self.dice.chance(0.05) {
                let size = self.dice.pick([1, 2, 3, 8]);
                self.change_level(nth, size);
            }
        }
    }

    /// Leaves every world with only what the game has put there.
    pub(super) fn end_levels(&mut self) {
        (0..self.nodes.len()).for_each(|nth| self.change_level(nth, 0));
    }

    /// Leaves out of the checks the props that the game has despawned, or given to a player.
    pub(super) fn note_lost_props(&mut self) {
        for node in &self.nodes {
            let world = self.sim.server(node.id).world();
            if let Some(level) = lock(&node.records[0].1).levels.back_mut() {
                let is_intact =
                    |id: &NetId| world.entity(*id).is_some() && world.owner(*id).is_none();
                level.props.retain(is_intact);
            }
        }
    }

    /// In one tick: despawns the old props, spawns `size` new ones, sets the global state, and emits
    /// an event about an old prop and one about a new.
    fn change_level(&mut self, nth: usize, size: usize) {
        self.note_lost_props();
        let (node, trial, dice) = (&self.nodes[nth], self.trial, &mut self.dice);
        let world = self.sim.server_mut(node.id).world_mut();
        let levels = &mut lock(&node.records[0].1).levels;
        let old = levels.back().map_or(&[][..], |level| &level.spawned);
        let is_free = |id: &NetId| world.controller(*id).is_none();
        for id in old.iter().copied().filter(is_free).collect::<Vec<_>>() {
            world.despawn(id);
        }
        for id in old {
            // One that a player has taken over is the game's from now on.
            world.set_visibility(*id, Visibility::default()).ok();
        }
        let spawn = |_| {
            let bulky = dice.chance(0.1);
            Some(spawn_prop(world, trial.prop(bulky, dice)?))
        };
        let props: Vec<_> = (0..size).map_while(spawn).collect();
        if props.is_empty() && levels.is_empty() {
            return;
        }
        self.levels += 1;
        let connected = world.players().filter(|(_, player)| player.is_connected());
        let level = Level {
            number: self.levels,
            tick: world.tick().next(),
            audience: connected.map(|(_, one)| one.user_id().to_owned()).collect(),
            subjects: [
                levels.back().and_then(|it| it.props.last().copied()),
                props.last().copied(),
            ],
            spawned: props.clone(),
            props,
        };
        if let Some(global) = trial.global(level.number) {
            *world.global_mut() = global;
        }
        for (number, subject) in level.cues() {
            if let Some(event) = trial.event_about(number, subject) {
                world.emit(event, Audience::All).ok();
            }
        }
        Level::add(levels, level);
    }

    /// With the faults over, has a batch stream in on each server beside an entity that moves. It
    /// takes a second, so only some runs do it.
    pub(super) fn stream_batches(&mut self) -> Verdict {
        if !self.dice.chance(0.25) {
            return Ok(());
        }
        let mut stages: Vec<(ServerId, NetId, Vec<NetId>)> = Vec::new();
        for node in &self.nodes {
            let world = self.sim.server_mut(node.id).world_mut();
            let walker = self.trial.prop(false, &mut self.dice);
            stages.extend(walker.map(|it| (node.id, spawn_urgent(world, it), Vec::new())));
        }
        if stages.is_empty() {
            return Ok(());
        }
        let mut paces: Vec<_> = self
            .users
            .iter()
            .map(|user| Pace::new(user.joins))
            .collect();
        for beat in 0..WARM_UP + STREAMING {
            for (server, walker, batch) in &mut stages {
                let world = self.sim.server_mut(*server).world_mut();
                if let Some(walker) = world.entity_mut(*walker) {
                    *walker = self
                        .trial
                        .prop(false, &mut self.dice)
                        .unwrap_or(walker.clone());
                }
                let size = if beat == WARM_UP { BATCH } else { 0 };
                let props = (0..size).map_while(|_| self.trial.prop(true, &mut self.dice));
                batch.extend(props.map(|prop| spawn_urgent(world, prop)));
            }
            self.beat()?;
            for (user, pace) in self.users.iter().zip(&mut paces) {
                let stage = stages
                    .iter()
                    .find(|it| Some(it.0) == user.sessions.server());
                if let Some((_, walker, batch)) = stage.filter(|_| user.witness.adapter.is_none()) {
                    let client = (self.sim.client(user.client), user.joins);
                    let verdict = pace.check(client, *walker, batch, &mut self.journal.report);
                    verdict.map_err(|breach| breach.of(&user.name))?;
                }
            }
        }
        Ok(())
    }
}

fn spawn_prop<G: Game>(world: &mut World<G>, prop: G::Entity) -> NetId {
    let id = world.spawn(prop);
    world.set_visibility(id, Visibility::Always).ok();
    id
}

/// With the highest priority, a walker need not wait for the game's own entities.
fn spawn_urgent<G: Game>(world: &mut World<G>, prop: G::Entity) -> NetId {
    let id = spawn_prop(world, prop);
    world.set_priority(id, f32::INFINITY).ok();
    id
}
