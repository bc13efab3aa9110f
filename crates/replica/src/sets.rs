//! What all predicted sets are chosen from: the entities that can be members, and their inputs.
//!
//! For a game that predicts only a player's own entities, everything here stays empty.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_delta::internal::{has_team_only, redact};
use tickwire_delta::{RedundantWriter, View};
use tickwire_game::internal::MAX_RELAYED;
use tickwire_game::{Game, NetId, Prediction};

use crate::slots::Trim;
use crate::spans::{Span, Spans};
use crate::world::{Entities, Record};
use crate::{PlayerId, Team, World};

/// The entities that [`Game::prediction`] lets others predict.
#[derive(Debug, Default)]
pub(crate) struct Predictable {
    /// Sorted.
    pub(crate) ids: Vec<NetId>,
    pub(crate) chosen: Chosen,
}

/// Each player's set, sorted, as its encoder last chose it. Its clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chosen(Arc<Mutex<FxHashMap<PlayerId, Vec<NetId>>>>);

/// The predictable entities at one capture.
#[derive_where(Default)]
pub(crate) struct Candidates<G: Game> {
    /// By slot.
    pub(crate) all: FxHashMap<u32, Candidate>,
    pub(crate) max_members: usize,
    pub(crate) chosen: Chosen,
    pub(crate) bits: Spans,
    /// The inputs that wait for the ticks after the coming capture. Each player's are in order.
    pub(crate) upcoming: Vec<(PlayerId, G::Input)>,
    run: Vec<G::Input>,
    writer: RedundantWriter<G::Input>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub(crate) id: NetId,
    pub(crate) rule: Prediction,
    /// If it has a controller, the inputs as everyone gets them.
    inputs: Option<Span>,
    /// The same for that player's team, if that gets more.
    allied: Option<(Team, Span)>,
}

impl Predictable {
    /// Takes in the entities that have changed since the last capture.
    pub(crate) fn follow<G: Game>(&mut self, game: &G, entities: &Entities<G>) {
        let is_predictable =
            |record: &&Record<G>| !matches!(game.prediction(&record.state), Prediction::Never);
        (self.ids).retain(|id| entities.get(*id).filter(is_predictable).is_some());
        let known = self.ids.len();
        for slot in entities.changed.as_slice() {
            if let Some(record) = entities.at(*slot).filter(is_predictable)
                && self.ids[..known].binary_search(&record.id).is_err()
            {
                self.ids.push(record.id);
            }
        }
        if self.ids.len() > known {
            self.ids.sort_unstable();
        }
        self.ids.trim();
    }

    pub(crate) fn contains(&self, id: NetId) -> bool {
        self.ids.binary_search(&id).is_ok()
    }

    /// Whether the entity is in the set that `player` was last sent.
    pub(crate) fn is_predicted_by(&self, player: PlayerId, id: NetId) -> bool {
        let has_it = |members: &Vec<NetId>| members.binary_search(&id).is_ok();
        self.contains(id) && self.chosen.lock().get(&player).is_some_and(has_it)
    }
}

impl Chosen {
    pub(crate) fn lock(&self) -> MutexGuard<'_, FxHashMap<PlayerId, Vec<NetId>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Candidate {
    /// Its inputs as a player on `team` gets them.
    pub(crate) fn inputs_for(&self, team: Option<Team>) -> Option<Span> {
        match self.allied {
            Some((own, inputs)) if team == Some(own) => Some(inputs),
            _ => self.inputs,
        }
    }
}

impl<G: Game> Candidates<G> {
    pub(crate) fn new(max_members: usize) -> Self {
        Self {
            max_members,
            ..Self::default()
        }
    }

    /// Call it before the world forgets its changes.
    pub(crate) fn follow(&mut self, world: &mut World<G>) {
        world.predictable.follow(&*world.game, &world.entities);
        if world.predictable.ids.is_empty() && self.all.is_empty() {
            return self.upcoming.clear();
        }
        self.chosen = world.predictable.chosen.clone();
        let is_playing = |player: &PlayerId| world.player(*player).is_some_and(|it| it.connected);
        self.chosen.lock().retain(|player, _| is_playing(player));
        self.upcoming.sort_by_key(|(player, _)| *player);
        self.all.clear();
        self.bits.clear();
        for (slot, record) in
            (world.predictable.ids.iter()).filter_map(|id| world.entities.find(*id))
        {
            let controller = record.owner.filter(|_| record.controlled);
            // An input is its player's secret, whichever team the entity has been put on.
            let team = (controller.filter(|_| has_team_only::<G::Input>()))
                .and_then(|player| world.player(player)?.team);
            let candidate = Candidate {
                id: record.id,
                rule: world.game.prediction(&record.state),
                inputs: controller.map(|player| self.encode(world, player, View::Public)),
                allied: (controller.zip(team))
                    .map(|(player, team)| (team, self.encode(world, player, View::Team))),
            };
            self.all.insert(slot, candidate);
        }
        self.all.trim();
        self.upcoming.clear();
    }

    /// Encodes a player's input of this tick and those that wait, with the fields that `view` has.
    fn encode(&mut self, world: &World<G>, player: PlayerId, view: View) -> Span {
        self.run.clear();
        if let Some(state) = world.player(player).filter(|it| it.connected) {
            let first = self.upcoming.partition_point(|(other, _)| *other < player);
            let later = self.upcoming[first..]
                .iter()
                .take_while(|it| it.0 == player);
            let inputs = std::iter::once(&state.input).chain(later.map(|(_, input)| input));
            (self.run).extend(inputs.take(MAX_RELAYED).map(|input| redact(input, view)));
        }
        self.bits
            .record(|out| _ = self.writer.write(&self.run, out))
    }
}
