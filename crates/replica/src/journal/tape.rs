//! A world's end of a journal. One that is neither recorded nor run again has none.

use std::cell::RefCell;
use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};
use tickwire_game::{Game, NetId};

use super::{Basis, Call, Edit, Entry, Frame, Hearers, Journal, Observation, TaskResults, Told};
use crate::interest::{EntitySample, Recipients};
use crate::world::Mailbox;
use crate::{PlayerId, SendError, World};

pub(crate) enum Tape<G: Game> {
    Recording(Recording<G>),
    Playing(Playing),
}

pub(crate) struct Recording<G: Game> {
    /// A rewind is written through a shared reference to the world.
    pub(crate) journal: RefCell<Box<dyn Journal<G>>>,
    pub(crate) results: TaskResults,
    pub(crate) has_warned: bool,
    /// The game's code is running, in a call of the realm.
    pub(crate) in_game_code: bool,
    /// The world's host has borrowed it since the last call.
    is_lent: bool,
    /// What the host has had a mutable reference to, since the last edit.
    written: Vec<NetId>,
    wrote_global: bool,
    /// The serial of the first event that has not been written.
    next_event: u64,
    /// The events and pushes of this call so far.
    sends: u64,
}

/// What was observed in the call that is being run again.
pub(crate) struct Playing {
    pub(crate) results: TaskResults,
    rewinds: FxHashMap<(PlayerId, NetId), Basis>,
    full: FxHashSet<u64>,
    sends: u64,
    /// Those of the last frame.
    pub(crate) touched: Vec<u32>,
}

impl<G: Game> Recording<G> {
    pub(crate) fn new(journal: Box<dyn Journal<G>>, results: TaskResults) -> Self {
        Self {
            journal: RefCell::new(journal),
            results,
            has_warned: false,
            in_game_code: false,
            is_lent: false,
            written: Vec::new(),
            wrote_global: false,
            next_event: 0,
            sends: 0,
        }
    }

    pub(crate) fn write(&self, entry: &Entry<G>) {
        self.journal.borrow_mut().write(entry);
    }
}

impl Playing {
    pub(crate) fn new(results: TaskResults) -> Self {
        Self {
            results,
            rewinds: FxHashMap::default(),
            full: FxHashSet::default(),
            sends: 0,
            touched: Vec::new(),
        }
    }

    pub(crate) fn begin_call(&mut self, observed: &[Observation]) {
        self.rewinds.clear();
        self.full.clear();
        self.sends = 0;
        for observation in observed {
            match *observation {
                Observation::Rewind(player, id, basis) => {
                    _ = self.rewinds.insert((player, id), basis)
                }
                Observation::Full(nth) => _ = self.full.insert(nth),
            }
        }
    }
}

impl<G: Game> World<G> {
    #[inline]
    pub(crate) fn recording(&self) -> Option<&Recording<G>> {
        match self.tape.as_deref()? {
            Tape::Recording(recording) => Some(recording),
            Tape::Playing(_) => None,
        }
    }

    #[inline]
    pub(crate) fn recording_mut(&mut self) -> Option<&mut Recording<G>> {
        match self.tape.as_deref_mut()? {
            Tape::Recording(recording) => Some(recording),
            Tape::Playing(_) => None,
        }
    }

    #[inline]
    fn lent(&mut self) -> Option<&mut Recording<G>> {
        self.recording_mut().filter(|it| it.is_lent)
    }

    /// Has what follows, up to the next call, written as the host's edits.
    pub(crate) fn lend(&mut self) {
        self.note_events();
        if let Some(recording) = self.recording_mut() {
            recording.is_lent = true;
        }
    }

    /// Writes what the host has left unwritten.
    pub(crate) fn take_back(&mut self) {
        if self.lent().is_some() {
            self.note_writes();
            self.note_events();
            self.lent().into_iter().for_each(|it| it.is_lent = false);
        }
    }

    /// Writes a call of the realm that is about to run.
    #[inline]
    pub(crate) fn note_call(&mut self, call: impl FnOnce() -> Call<G>) {
        if self.recording().is_some() {
            self.take_back();
            self.write_call(call());
        }
    }

    /// Writes a change that is about to be made, if it is the host's.
    #[inline]
    pub(crate) fn note_edit(&mut self, edit: impl FnOnce() -> Edit<G>) {
        if self.lent().is_some() {
            self.note_writes();
            self.write_call(Call::Edit(edit()));
        }
    }

    /// Notes that an entity is about to be borrowed mutably.
    #[inline]
    pub(crate) fn note_borrow(&mut self, id: NetId) {
        if let Some(recording) = self.lent() {
            recording.written.push(id);
        }
    }

    /// The same for all of them.
    pub(crate) fn note_borrow_of_all(&mut self) {
        if let Some(Tape::Recording(recording)) = self.tape.as_deref_mut()
            && recording.is_lent
        {
            recording.written.clear();
            (recording.written).extend(self.entities.iter().map(|(_, record)| record.id));
        }
    }

    /// The same for the global state.
    #[inline]
    pub(crate) fn note_borrow_of_global(&mut self) {
        if let Some(recording) = self.lent() {
            recording.wrote_global = true;
        }
    }

    fn note_writes(&mut self) {
        let Some(recording) = self.lent() else {
            return;
        };
        let mut written = mem::take(&mut recording.written);
        if mem::take(&mut recording.wrote_global) {
            self.write_call(Call::Edit(Edit::Global(self.global().clone())));
        }
        written.sort_unstable();
        written.dedup();
        for id in written {
            if let Some(state) = self.entity(id) {
                self.write_call(Call::Edit(Edit::Entity(id, state.clone())));
            }
        }
    }

    fn write_call(&mut self, call: Call<G>) {
        if let Some(recording) = self.recording_mut() {
            recording.sends = 0;
            recording.write(&Entry::Call(call));
        }
    }

    /// Writes the events that have been emitted, and can no longer be withdrawn.
    pub(crate) fn note_events(&mut self) {
        let Some(recording) = self.recording() else {
            return;
        };
        let events = &self.mailbox.events;
        let first = events.partition_point(|it| it.serial < recording.next_event);
        for event in &events[first..] {
            let hearers = match &event.recipients {
                Recipients::All => Hearers::All,
                Recipients::Player(player) => Hearers::Player(*player),
                Recipients::Seeing {
                    samples, except, ..
                } => {
                    let ids = samples.iter().flatten().filter_map(|it| self.id_of(it));
                    Hearers::Seeing(ids.collect(), *except)
                }
            };
            recording.write(&Entry::Event(Told {
                tick: event.tick,
                event: event.event.clone(),
                hearers,
                is_replayed: !recording.is_lent,
            }));
        }
        let next = self.mailbox.next_event;
        self.recording_mut()
            .into_iter()
            .for_each(|it| it.next_event = next);
    }

    fn id_of(&self, sample: &EntitySample) -> Option<NetId> {
        let living = self.entities.at(sample.slot);
        let living = living.filter(|record| record.serial == sample.serial);
        let ended = || {
            Some(
                self.lives
                    .ends
                    .newest(|end| end.sample.serial == sample.serial)?
                    .id,
            )
        };
        living.map(|record| record.id).or_else(ended)
    }

    /// Hands on the frame of a tick that is ending.
    pub(crate) fn note_frame(&mut self) {
        if let Some(Tape::Playing(playing)) = self.tape.as_deref_mut() {
            playing.touched.clear();
            playing.touched.extend(self.entities.touched());
        }
        self.note_events();
        if let Some(recording) = self.recording() {
            let (world, touched) = (&*self, self.entities.touched());
            (recording.journal.borrow_mut()).write_frame(Frame { world, touched });
        }
    }

    /// What a rewind goes by. It depends on which snapshots have arrived, so a world that is run
    /// again has it from the recording.
    #[inline]
    pub(crate) fn observe_rewind(
        &self,
        (player, id): (PlayerId, NetId),
        find: impl FnOnce() -> Basis,
    ) -> Basis {
        if let Some(Tape::Playing(playing)) = self.tape.as_deref() {
            let recorded = playing.rewinds.get(&(player, id));
            return recorded.copied().unwrap_or(Basis::Ticks);
        }
        let basis = find();
        if let Some(recording) = self.recording().filter(|it| it.in_game_code) {
            recording.write(&Entry::Observed(Observation::Rewind(player, id, basis)));
        }
        basis
    }

    /// Queues an event or a push. Whether there is room depends on the links, so a world that is run
    /// again has that from the recording.
    #[inline]
    pub(crate) fn observe_send(
        &mut self,
        send: impl FnOnce(&mut Mailbox<G>) -> Result<(), SendError>,
    ) -> Result<(), SendError> {
        if let Some(Tape::Playing(playing)) = self.tape.as_deref_mut() {
            playing.sends += 1;
            if playing.full.contains(&(playing.sends - 1)) {
                return Err(SendError::Full);
            }
        }
        let outcome = send(&mut self.mailbox);
        if let Some(recording) = self.recording_mut().filter(|it| !it.is_lent) {
            if outcome == Err(SendError::Full) {
                recording.write(&Entry::Observed(Observation::Full(recording.sends)));
            }
            recording.sends += 1;
        }
        outcome
    }
}
