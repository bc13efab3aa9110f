//! A simulation that keeps its own world and a copy of each tick, and holds the requests to what
//! their documentation promises.

use std::collections::{BTreeMap, VecDeque};

use tickwire::game::{Change, Request, Restore, Step};
use tickwire::prelude::*;

use super::rink::{Disc, Rink, Stick};

type Discs = BTreeMap<NetId, Disc>;

/// How much of each log is kept.
const KEPT: usize = 4096;

#[derive(Default)]
pub(super) struct Engine {
    discs: Discs,
    /// The ticks since the last restore. The last is the present.
    saved: Vec<(Tick, Discs)>,
    pub(super) resets: usize,
    pub(super) restores: VecDeque<Restoration>,
    pub(super) inputs: VecDeque<Used>,
}

pub(super) struct Restoration {
    pub(super) tick: Tick,
    pub(super) members: Vec<(NetId, Disc, Change)>,
    pub(super) removed: Vec<NetId>,
}

/// An input that a step gave.
#[derive(Debug)]
pub(super) struct Used {
    pub(super) id: NetId,
    pub(super) stick: Stick,
    pub(super) age: u32,
}

impl Engine {
    pub(super) fn run<const EXTERNAL: bool>(&mut self, request: &mut Request<Rink<EXTERNAL>>) {
        assert!(EXTERNAL);
        match request {
            Request::Reset => {
                self.discs.clear();
                self.saved.clear();
                self.resets += 1;
            }
            Request::Restore(restore) => self.restore(restore),
            Request::Step(step) => self.step(step),
        }
    }

    fn restore<const EXTERNAL: bool>(&mut self, restore: &Restore<Rink<EXTERNAL>>) {
        assert!(self.resets > 0, "a reset comes first");
        if !self.saved.is_empty() {
            let saved = self.saved.drain(..).find(|(tick, _)| *tick == restore.tick);
            self.discs = saved.expect("a restore is of a tick that was saved").1;
        }
        for id in &restore.removed {
            assert!(self.discs.remove(id).is_some(), "{id} was no member");
        }
        for member in &restore.members {
            let old = self.discs.get(&member.id);
            assert_eq!(old.is_none(), member.change == Change::Added, "{member:?}");
            if let (Some(old), Change::Same) = (old, member.change) {
                let gap = (old.at[0] - member.state.at[0]).abs();
                assert!(gap < 0.0011, "{old:?} is not {member:?}");
            }
            self.discs.insert(member.id, member.state.clone());
        }
        assert!(
            self.discs
                .keys()
                .eq(restore.members.iter().map(|it| &it.id))
        );
        self.saved.push((restore.tick, self.discs.clone()));
        let members = restore.members.iter();
        log(
            &mut self.restores,
            Restoration {
                tick: restore.tick,
                members: members
                    .map(|it| (it.id, it.state.clone(), it.change))
                    .collect(),
                removed: restore.removed.clone(),
            },
        );
    }

    fn step<const EXTERNAL: bool>(&mut self, step: &mut Step<Rink<EXTERNAL>>) {
        assert_eq!(
            self.saved.last().map(|(tick, _)| tick.next()),
            Some(step.tick)
        );
        assert!(step.members.is_sorted_by_key(|it| it.id));
        let (dt, mut sounds) = (step.rate.dt(), Vec::new());
        for member in &step.members {
            if let Some(stick) = member.input.clone() {
                let disc = self.discs.get_mut(&member.id).unwrap();
                sounds.extend(disc.walk(&stick, dt).map(|sound| (member.id, sound)));
                let (id, age) = (member.id, member.input_age);
                log(&mut self.inputs, Used { id, stick, age });
            }
        }
        let others = self.discs.clone();
        for member in &mut step.members {
            let disc = self.discs.get_mut(&member.id).unwrap();
            if !disc.is_player {
                sounds.extend(
                    disc.slide(others.values(), dt)
                        .map(|sound| (member.id, sound)),
                );
            }
            member.state = disc.clone();
        }
        sounds
            .into_iter()
            .for_each(|(id, sound)| step.effect(id, sound));
        self.saved.drain(..self.saved.len().saturating_sub(256));
        self.saved.push((step.tick, self.discs.clone()));
    }
}

fn log<T>(log: &mut VecDeque<T>, entry: T) {
    log.drain(..log.len().saturating_sub(KEPT));
    log.push_back(entry);
}
