//! The server's requests to a simulation that the game owns.
//!
//! The simulation is the authority on motion, and the world a copy of it. So a restore is asked for
//! only when something else has changed the world, and no state is ever rounded.

use std::mem;

use derive_where::derive_where;
use tickwire_delta::{Delta, View};
use tickwire_game::{Change, Game, Member, NetId, Request, Restore, Step, Tick};

use crate::World;
use crate::journal::EngineStep;
use crate::slots::Trim;

#[derive_where(Default)]
pub(crate) struct Engine<G: Game> {
    stage: Stage,
    /// The simulation has been reset, and has answered every request since.
    is_running: bool,
    /// The entities as the simulation has them, in order of id.
    known: Vec<Known<G::Entity>>,
    global_edits: Option<u64>,
    spare: Vec<Known<G::Entity>>,
    restore: Restore<G>,
    /// After an answer, it has what the step asked for.
    pub(crate) step: Step<G>,
}

/// What a tick does next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Begin,
    Restore,
    Step,
    /// The step of this tick has been handed out.
    Answer(Tick),
    End,
}

struct Known<E> {
    id: NetId,
    state: E,
    teleports: u8,
    edits: u64,
}

impl<G: Game> Engine<G> {
    pub(crate) fn has_begun(&self) -> bool {
        self.stage != Stage::Begin
    }

    /// The next request for `tick`.
    pub(crate) fn poll(&mut self, world: &World<G>, tick: Tick) -> Option<Request<G>> {
        loop {
            match self.stage {
                Stage::Begin => {
                    self.stage = Stage::Restore;
                    if !mem::replace(&mut self.is_running, true) {
                        self.known.clear();
                        self.global_edits = None;
                        return Some(Request::Reset);
                    }
                }
                Stage::Restore => {
                    self.stage = Stage::Step;
                    if self.catch_up(world, tick - 1) {
                        return Some(Request::Restore(mem::take(&mut self.restore)));
                    }
                }
                Stage::Step => {
                    self.stage = Stage::Answer(tick);
                    return Some(Request::Step(self.next_step(world, tick)));
                }
                Stage::Answer(_) => (self.stage, self.is_running) = (Stage::End, false),
                Stage::End => return None,
            }
        }
    }

    /// Takes a request back, and writes a step's states into the world.
    pub(crate) fn answer(&mut self, world: &mut World<G>, request: Request<G>) {
        match request {
            Request::Step(step) if self.stage == Stage::Answer(step.tick) => {
                (self.stage, self.step) = (Stage::End, step);
            }
            Request::Restore(restore) => return self.restore = restore,
            Request::Step(_) | Request::Reset => return,
        }
        for member in self.step.members.drain(..) {
            let Ok(nth) = self.known.binary_search_by_key(&member.id, |it| it.id) else {
                continue;
            };
            let known = &mut self.known[nth];
            known.state.clone_from(&member.state);
            // What the rules have written meanwhile stands, and is restored on the next tick.
            if let Some(record) = world.entities.get_mut(member.id)
                && record.edits == known.edits
            {
                *record.state_mut() = member.state;
                known.edits = record.edits;
            }
        }
    }

    /// What an answer holds that the request did not.
    pub(crate) fn news_in(&self, step: &Step<G>) -> EngineStep<G> {
        let is_new = |member: &&Member<G>| {
            let found = self.known.binary_search_by_key(&member.id, |it| it.id);
            found.is_ok_and(|nth| !self.known[nth].state.same_as(&member.state, View::Exact))
        };
        let changed = step.members.iter().filter(is_new);
        EngineStep {
            tick: step.tick,
            members: changed.map(|it| (it.id, it.state.clone())).collect(),
            effects: step.effects.clone(),
            spawned: step.spawned.clone(),
        }
    }

    pub(crate) fn end_tick(&mut self) {
        self.stage = Stage::Begin;
    }

    /// Makes `known` the world's entities. If that changes it, fills `restore` and returns true.
    fn catch_up(&mut self, world: &World<G>, tick: Tick) -> bool {
        self.spare.clear();
        self.spare
            .extend(world.entities.iter().map(|(_, record)| Known {
                id: record.id,
                state: record.state.clone(),
                teleports: record.teleports,
                edits: record.edits,
            }));
        self.spare.sort_unstable_by_key(|it| it.id);
        self.spare.trim();
        mem::swap(&mut self.known, &mut self.spare);
        let change = |new: &Known<G::Entity>| {
            let found = self.spare.binary_search_by_key(&new.id, |it| it.id);
            match found.map(|nth| &self.spare[nth]) {
                Err(_) => Change::Added,
                Ok(old) if old.teleports != new.teleports => Change::Teleported,
                Ok(old) if old.edits == new.edits => Change::Same,
                Ok(old) if old.state.same_as(&new.state, View::Exact) => Change::Same,
                Ok(_) => Change::Differs,
            }
        };
        if self.global_edits.replace(world.global_edits) == Some(world.global_edits)
            && self.known.len() == self.spare.len()
            && self.known.iter().all(|new| change(new) == Change::Same)
        {
            return false;
        }
        self.restore.begin(tick, world.global());
        for new in &self.known {
            self.restore.add(new.id, new.state.clone(), change(new));
        }
        let old = self.spare.iter().map(|it| it.id);
        (self.restore.removed).extend(old.filter(|id| world.entity(*id).is_none()));
        true
    }

    fn next_step(&mut self, world: &World<G>, tick: Tick) -> Step<G> {
        let mut step = mem::take(&mut self.step);
        step.begin(tick, world.tick_rate(), false);
        for known in &self.known {
            let member = step.add(known.id, known.state.clone());
            if let Some(player) = world.controller(known.id).and_then(|id| world.player(id)) {
                member.is_passive = false;
                member.input = player.connected.then(|| player.input.clone());
            }
        }
        step
    }
}
