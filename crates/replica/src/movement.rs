//! Runs the game's step functions on the server.
//!
//! A client predicts by calling the same functions, so both ends must step the entities that it
//! predicts, and number their spawns, in the same order: controlled ones by id, then the rest by id.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use derive_where::derive_where;
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, NetId, Request, SpawnKey, StepContext, StepOutput, Tick};

use crate::engine::Engine;
use crate::lives::Start;
use crate::slots::Trim;
use crate::{PlayerId, Rules, World};

/// How many times in one tick a spawned entity's own spawns may be stepped in turn. Deeper ones
/// start on the next tick, so that a chain reaction cannot hang the server.
const SPAWN_DEPTH: usize = 8;

#[derive_where(Default)]
pub(crate) struct Movement<G: Game> {
    /// The entities that steps made, oldest first.
    spawned: Vec<NetId>,
    output: StepOutput<G>,
    /// The connected players, sorted.
    players: Vec<Mover>,
    /// Their entities, each with its player's place in that list.
    controlled: Vec<(NetId, usize)>,
    pub(crate) engine: Engine<G>,
}

/// A player during one tick.
struct Mover {
    player: PlayerId,
    first_key: Option<SpawnKey>,
    spawns: usize,
}

impl<G: Game> Movement<G> {
    pub(crate) fn run(&mut self, world: &mut World<G>, rules: &mut dyn Rules<G>) {
        world.spawned_by_steps.clear();
        world.lives.forget_old(world.tick, world.tick_rate());
        world.predictable.follow(&*world.game, &world.entities);
        if G::EXTERNAL_SIMULATION {
            self.run_engine(world, rules);
        } else {
            self.advance_inputs(world, world.tick);
            self.step_controlled(world);
            for nth in 0..world.predictable.ids.len() {
                self.step_spawned(world, world.predictable.ids[nth]);
            }
        }

        // Each wave steps what the one before it spawned.
        let mut stepped = 0;
        for _ in 0..SPAWN_DEPTH {
            let wave = stepped..self.spawned.len();
            stepped = wave.end;
            for nth in wave {
                if !world.predictable.contains(self.spawned[nth]) {
                    self.step_spawned(world, self.spawned[nth]);
                }
            }
        }
        self.spawned.retain(|id| world.entity(*id).is_some());
        self.spawned.trim();
        world.spawned_by_steps.trim();
    }

    pub(crate) fn prefetch(&self) {
        prefetch::first(&self.players);
        prefetch::first(&self.controlled);
    }

    /// The next request to an external simulation, for `tick`.
    pub(crate) fn poll_request(&mut self, world: &mut World<G>, tick: Tick) -> Option<Request<G>> {
        if !G::EXTERNAL_SIMULATION {
            return None;
        }
        if !self.engine.has_begun() {
            self.advance_inputs(world, tick);
        }
        self.engine.poll(world, tick)
    }

    fn run_engine(&mut self, world: &mut World<G>, rules: &mut dyn Rules<G>) {
        while let Some(mut request) = self.poll_request(world, world.tick) {
            rules.simulate(&mut request);
            self.engine.answer(world, request);
        }
        self.engine.end_tick();
        let mut step = mem::take(&mut self.engine.step);
        self.output.clear();
        for (id, entity) in step.spawned.drain(..) {
            // Without its maker, it is not known who may see it.
            if world.entity(id).is_some() {
                let find = |player| self.players.binary_search_by_key(&player, |it| it.player);
                let mover = world.controller(id).and_then(|player| find(player).ok());
                self.output.spawned.push(entity);
                self.apply_output(world, id, mover);
            }
        }
        for (id, event) in step.effects.drain(..) {
            world.emit_effect(event, id, world.controller(id));
        }
        self.engine.step = step;
    }

    /// Moves each connected player on to its input for `tick`, and lists the entities that it moves.
    fn advance_inputs(&mut self, world: &mut World<G>, tick: Tick) {
        self.players.clear();
        self.controlled.clear();
        for (&player, state) in world.players.iter_mut().filter(|(_, it)| it.connected) {
            let (first, mover) = (self.controlled.len(), self.players.len());
            (self.controlled).extend(state.controlled.iter().map(|id| (*id, mover)));
            self.controlled[first..].sort_unstable();
            self.players.push(Mover {
                player,
                first_key: state.advance_input().or(SpawnKey::for_step(tick, 0)),
                spawns: 0,
            });
        }
        // The order between players matters only to a client that predicts several.
        if !world.predictable.ids.is_empty() {
            self.controlled.sort_unstable();
        }
    }

    fn step_controlled(&mut self, world: &mut World<G>) {
        for nth in 0..self.controlled.len() {
            let (id, mover) = self.controlled[nth];
            let player = self.players[mover].player;
            self.step(world, id, |world, entity, context| {
                if let Some(player) = world.player(player) {
                    world.game.step(entity, &player.input, context);
                }
            });
            self.apply_output(world, id, Some(mover));
        }
    }

    fn step_spawned(&mut self, world: &mut World<G>, id: NetId) {
        if world.controller(id).is_some() {
            return;
        }
        self.step(world, id, |world, entity, context| {
            world.game.step_spawned(entity, context);
        });
        self.apply_output(world, id, None);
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

    /// `mover` is the place of the player whose input moved the entity.
    fn apply_output(&mut self, world: &mut World<G>, id: NetId, mover: Option<usize>) {
        for entity in self.output.spawned.drain(..) {
            let owner = world.owner(id);
            let access = world.entities.get(id).map(|it| it.access.of_spawn());
            let record = world.entities.insert(entity, world.tick);
            (record.owner, record.access) = (owner, access.unwrap_or_default());
            record.spawn_key = mover.and_then(|nth| self.players[nth].next_key());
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

impl Mover {
    fn next_key(&mut self) -> Option<SpawnKey> {
        self.spawns += 1;
        self.first_key?.later(self.spawns - 1)
    }
}
