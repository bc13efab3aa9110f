//! Runs the game's step functions on the server.
//!
//! A client predicts by calling the same functions, so both ends must step a player's entities, and
//! number their spawns, in the same order.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use derive_where::derive_where;
use tickwire_game::{Game, NetId, SpawnKey, StepContext, StepOutput};

use crate::lives::Start;
use crate::slots::Trim;
use crate::{PlayerId, World};

/// How many times in one tick a spawned entity's own spawns may be stepped in turn. Deeper ones
/// start on the next tick, so that a chain reaction cannot hang the server.
const SPAWN_DEPTH: usize = 8;

#[derive_where(Default)]
pub(crate) struct Movement<G: Game> {
    /// The entities that steps made, oldest first.
    spawned: Vec<NetId>,
    output: StepOutput<G>,
    players: Vec<PlayerId>,
    controlled: Vec<NetId>,
}

impl<G: Game> Movement<G> {
    pub(crate) fn run(&mut self, world: &mut World<G>) {
        world.spawned_by_steps.clear();
        world.lives.forget_old(world.tick, world.tick_rate());
        let mut players = mem::take(&mut self.players);
        let connected = world.players().filter(|(_, player)| player.connected);
        players.extend(connected.map(|(id, _)| id));
        for player in players.drain(..) {
            self.step_player(world, player);
        }
        self.players = players;

        // Each wave steps what the one before it spawned.
        let mut stepped = 0;
        for _ in 0..SPAWN_DEPTH {
            let wave = stepped..self.spawned.len();
            stepped = wave.end;
            for nth in wave {
                self.step_spawned(world, self.spawned[nth]);
            }
        }
        self.spawned.retain(|id| world.entity(*id).is_some());
        self.spawned.trim();
        world.spawned_by_steps.trim();
    }

    fn step_player(&mut self, world: &mut World<G>, player: PlayerId) {
        let Some(state) = world.players.get_mut(&player) else {
            return;
        };
        let first_key = state.advance_input();
        // The client knows its entities only by id, and must number their spawns in the same order.
        self.controlled.clear();
        self.controlled.extend(state.controlled.iter().copied());
        self.controlled.sort_unstable();

        let first_key = first_key.or(SpawnKey::for_step(world.tick, 0));
        let mut keys = (0..).map_while(|nth| first_key?.later(nth));
        for nth in 0..self.controlled.len() {
            let id = self.controlled[nth];
            self.step(world, id, |world, entity, context| {
                if let Some(player) = world.player(player) {
                    world.game.step(entity, &player.input, context);
                }
            });
            self.apply_output(world, id, &mut keys);
        }
    }

    fn step_spawned(&mut self, world: &mut World<G>, id: NetId) {
        if world.controller(id).is_some() {
            return;
        }
        self.step(world, id, |world, entity, context| {
            world.game.step_spawned(entity, context);
        });
        self.apply_output(world, id, &mut std::iter::empty());
        if self.output.despawn {
            world.despawn(id);
        }
    }

    fn step(
        &mut self,
        world: &mut World<G>,
        id: NetId,
        step: impl FnOnce(&World<G>, &mut G::Entity, &mut StepContext<'_, G>),
    ) {
        self.output.clear();
        let Some((slot, mut record)) = world.entities.lend(id) else {
            return;
        };
        let (tick, rate) = (world.tick, world.tick_rate());
        let mut context = StepContext::new(Some(id), tick, rate, world, &mut self.output);
        // The entity goes back even after a panic, so that its player can be saved.
        let state = record.state_mut();
        let outcome = catch_unwind(AssertUnwindSafe(|| step(world, state, &mut context)));
        world.entities.give_back(slot, record);
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    }

    fn apply_output(
        &mut self,
        world: &mut World<G>,
        id: NetId,
        keys: &mut impl Iterator<Item = SpawnKey>,
    ) {
        for entity in self.output.spawned.drain(..) {
            let owner = world.owner(id);
            let access = world.entities.get(id).map(|it| it.access.of_spawn());
            let record = world.entities.insert(entity, world.tick);
            (record.owner, record.access) = (owner, access.unwrap_or_default());
            record.spawn_key = keys.next();
            self.spawned.push(record.id);
            world.spawned_by_steps.push(record.id);
            let spawn = record.id;
            if let Some(owner) = owner.and_then(|owner| world.players.get_mut(&owner)) {
                owner.owned.insert(spawn);
            }
            if let Some((slot, record)) = world.entities.find(spawn) {
                world.lives.starts.push(Start {
                    slot,
                    serial: record.serial,
                    tick: world.tick,
                    parent: id,
                    state: record.state.clone(),
                });
            }
        }
        for event in self.output.effects.drain(..) {
            world.emit_effect(event, id, world.controller(id));
        }
    }
}
