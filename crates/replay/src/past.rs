//! The recorded world at the frame that was read last, and for a while before it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

use tickwire_game::internal::motion::{self, Sample};
use tickwire_game::{Game, NetId, Tick, TickTime};
use tickwire_replica::internal::journal::Terms;

use crate::format::Changes;

pub(crate) struct Past<G: Game> {
    /// The ticks of the first frame that was read, and of the last.
    ticks: Option<(Tick, Tick)>,
    /// How many ticks it reaches back.
    span: u64,
    pub(crate) global: G::Global,
    /// The last frame that had the global state.
    pub(crate) global_tick: Tick,
    lives: BTreeMap<NetId, Life<G::Entity>>,
    /// Those of them that have ended, oldest first.
    ended: VecDeque<(Tick, NetId)>,
}

pub(crate) struct Life<E> {
    pub(crate) terms: Terms,
    born: Tick,
    /// The first tick without it.
    ended: Option<Tick>,
    /// One for each tick that changed it.
    older: VecDeque<Sample<E>>,
    newest: Sample<E>,
}

impl<G: Game> Past<G> {
    pub(crate) fn new(span: u64) -> Self {
        Self {
            ticks: None,
            span,
            global: G::Global::default(),
            global_tick: Tick(0),
            lives: BTreeMap::new(),
            ended: VecDeque::new(),
        }
    }

    /// That of the last frame.
    pub(crate) fn tick(&self) -> Option<Tick> {
        self.ticks.map(|(_, last)| last)
    }

    /// The nearest time to `time` that is on record.
    pub(crate) fn nearest(&self, time: TickTime) -> TickTime {
        let (first, last) = self.ticks.unwrap_or_default();
        match time.tick() {
            tick if tick >= last => last.into(),
            tick if tick < first.max(last - self.span) => first.max(last - self.span).into(),
            _ => time,
        }
    }

    pub(crate) fn apply(&mut self, mut changes: Changes<G>) {
        let tick = changes.tick;
        self.ticks = Some((self.ticks.map_or(tick, |(first, _)| first), tick));
        if let Some(global) = changes.global {
            (self.global, self.global_tick) = (global, tick);
        }
        if changes.is_whole {
            let listed: BTreeSet<_> = changes.entities.iter().map(|(id, ..)| *id).collect();
            (changes.gone).extend(self.lives.keys().filter(|id| !listed.contains(id)));
        }
        for id in changes.gone {
            if let Some(life) = self.lives.get_mut(&id).filter(|it| it.ended.is_none()) {
                life.ended = Some(tick);
                self.ended.push_back((tick, id));
            }
        }
        let oldest = tick - self.span;
        for (id, terms, state) in changes.entities {
            let teleports = terms.teleports;
            let sample = Sample {
                tick,
                state,
                teleports,
            };
            match self.lives.get_mut(&id) {
                Some(life) => life.change(terms, sample, oldest),
                None => _ = self.lives.insert(id, Life::new(terms, sample)),
            }
        }
        while let Some(&(_, id)) = self.ended.front().filter(|(end, _)| *end <= oldest) {
            self.lives.remove(&id);
            self.ended.pop_front();
        }
    }

    /// It may have ended.
    pub(crate) fn life(&self, id: NetId) -> Option<&Life<G::Entity>> {
        self.lives.get(&id)
    }

    /// In order of id. Some may have ended.
    pub(crate) fn lives(&self) -> impl ExactSizeIterator<Item = (NetId, &Life<G::Entity>)> {
        self.lives.iter().map(|(id, life)| (*id, life))
    }

    /// An entity at `time`, as it is drawn from its states on two ticks.
    pub(crate) fn between(
        &self,
        id: NetId,
        (from, to): (Tick, Tick),
        time: TickTime,
    ) -> Option<Sample<G::Entity>> {
        let life = self.life(id).filter(|life| life.lasts(time.tick()))?;
        let mut sample = life.at(from.max(life.born))?;
        if let Some(after) = life.at(to).filter(|_| Some(to) <= self.tick()) {
            sample.state = motion::between::<G>(&sample, &after, time);
        }
        Some(sample)
    }
}

impl<E: Clone> Life<E> {
    fn new(terms: Terms, sample: Sample<E>) -> Self {
        Self {
            terms,
            born: sample.tick,
            ended: None,
            older: VecDeque::new(),
            newest: sample,
        }
    }

    /// Its state at the last frame.
    pub(crate) fn present(&self) -> Option<&E> {
        self.ended.is_none().then_some(&self.newest.state)
    }

    fn lasts(&self, tick: Tick) -> bool {
        self.born <= tick && self.ended.is_none_or(|end| tick < end)
    }

    /// The oldest state on record stands in for any before it.
    fn at(&self, tick: Tick) -> Option<Sample<E>> {
        let passed = self.older.partition_point(|sample| sample.tick <= tick);
        let older = self.older.get(passed.saturating_sub(1));
        let sample = older
            .filter(|_| tick < self.newest.tick)
            .unwrap_or(&self.newest);
        self.lasts(tick).then(|| Sample {
            tick,
            ..sample.clone()
        })
    }

    fn change(&mut self, terms: Terms, sample: Sample<E>, oldest: Tick) {
        self.terms = terms;
        let previous = mem::replace(&mut self.newest, sample);
        if previous.tick < self.newest.tick && oldest < self.newest.tick {
            self.older.push_back(previous);
        }
        while self.older.get(1).is_some_and(|next| next.tick <= oldest) {
            self.older.pop_front();
        }
    }
}
