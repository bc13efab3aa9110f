//! Groups of players whose snapshots are taken on different ticks.
//!
//! Each cohort has its own [`Capture`] and its own queue of events. An event stays in the world's
//! caps until every cohort that has members has captured it, so no client misses one.

use tickwire_game::Game;

use crate::capture::Capture;
use crate::ids::Cohort;
use crate::world::WorldEvent;
use crate::{World, WorldConfig};

pub(crate) struct Cohorts<G: Game> {
    config: WorldConfig,
    limit: usize,
    /// Each is made when its first player joins. There is always a first.
    groups: Vec<Group<G>>,
}

struct Group<G: Game> {
    members: usize,
    /// The events since its last capture.
    waiting: Vec<WorldEvent<G>>,
    capture: Capture<G>,
}

impl<G: Game> Cohorts<G> {
    pub(crate) fn new(config: WorldConfig) -> Self {
        Self {
            groups: vec![Group::new(&config, Cohort(0))],
            limit: 1,
            config,
        }
    }

    pub(crate) fn set_limit(&mut self, limit: u32) {
        self.limit = limit as usize;
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Cohort> + use<G> {
        (0..self.groups.len() as u32).map(Cohort)
    }

    /// Each cohort costs a capture, so another is opened only when the rest are full.
    pub(crate) fn admit(&mut self) -> Cohort {
        let by_size = (0..).zip(&self.groups).map(|(nth, one)| (one.members, nth));
        let (members, mut nth) = by_size.min().unwrap_or_default();
        if members >= self.config.cohort_size && self.groups.len() < self.limit {
            nth = self.groups.len();
            self.groups
                .push(Group::new(&self.config, Cohort(nth as u32)));
        }
        self.groups[nth].members += 1;
        Cohort(nth as u32)
    }

    pub(crate) fn release(&mut self, cohort: Cohort) {
        let group = &mut self.groups[cohort.0 as usize];
        group.members -= 1;
        if group.members == 0 && cohort.0 > 0 {
            group.waiting.clear();
        }
    }

    pub(crate) fn capture(&mut self, cohort: Cohort, world: &mut World<G>) {
        let nth = cohort.0 as usize;
        if nth > 0 && self.groups.get(nth).is_none_or(|group| group.members == 0) {
            return;
        }
        self.hand_out_events(world);
        if nth == 0 {
            world.mailbox.forget_departed();
        }
        let group = &mut self.groups[nth];
        group.capture.take(world, &mut group.waiting);
        let queues = self.groups.iter().map(|group| &group.waiting[..]);
        let longest = queues.max_by_key(|queue| queue.len()).unwrap_or_default();
        world.mailbox.note_capture(world.tick, longest);
    }

    pub(crate) fn captured(&self, cohort: Cohort) -> &Capture<G> {
        &self.groups[cohort.0 as usize].capture
    }

    /// The events that the cohort's next capture would take, oldest first.
    pub(crate) fn uncaptured<'a>(
        &'a self,
        cohort: Cohort,
        world: &'a World<G>,
    ) -> impl Iterator<Item = &'a WorldEvent<G>> {
        let waiting = &self.groups[cohort.0 as usize].waiting;
        waiting.iter().chain(&world.mailbox.events)
    }

    fn hand_out_events(&mut self, world: &mut World<G>) {
        let mailbox = &mut world.mailbox;
        let [first, others @ ..] = &mut self.groups[..] else {
            return;
        };
        for group in others.iter_mut().filter(|group| group.members > 0) {
            group.waiting.extend_from_slice(&mailbox.events);
        }
        first.waiting.append(&mut mailbox.events);
    }
}

impl<G: Game> Group<G> {
    fn new(config: &WorldConfig, cohort: Cohort) -> Self {
        Self {
            members: 0,
            waiting: Vec::new(),
            capture: Capture::new(config, cohort),
        }
    }
}
