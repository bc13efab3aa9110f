//! Events that wait for the game to poll them.
//!
//! A queue holds two kinds. *Messages* came from the server and are never dropped: the queue only
//! says how much of them it holds, so that its owner can stop taking more. *Notices* are the
//! scene's own. When too many pile up, effects are dropped, and so is each pair of notices that
//! cancel out, such as an entity's `Appeared` and its `Removed`. A game that polls late therefore
//! still ends up knowing exactly what is drawn, and one that never polls uses bounded memory.

use std::collections::VecDeque;
use std::ops::{Add, AddAssign, SubAssign};

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_delta::{BitWriter, Delta};
use tickwire_game::{NetId, SpawnKey};

use crate::SceneEvent;

/// An amount of events, or a cap on one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// How many there are.
    pub items: usize,
    /// The size of their encodings.
    pub bytes: usize,
}

impl Load {
    /// The default for how much may wait.
    pub const CAP: Self = Self {
        items: 1 << 16,
        bytes: 16 << 20,
    };

    /// One event of this size.
    pub fn one(bytes: usize) -> Self {
        Self { items: 1, bytes }
    }

    /// Whether either measure is over that of `cap`.
    pub fn exceeds(self, cap: Self) -> bool {
        self.items > cap.items || self.bytes > cap.bytes
    }
}

impl Add for Load {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.items += other.items;
        self.bytes += other.bytes;
    }
}

impl SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.items -= other.items;
        self.bytes -= other.bytes;
    }
}

/// Events of type `T`, oldest first.
#[derive(Debug)]
#[derive_where(Default)]
pub struct EventQueue<T> {
    entries: VecDeque<Entry<T>>,
    messages: Load,
    notices: Load,
    /// The notices that the last thinning had to keep.
    kept: usize,
    scratch: BitWriter,
}

#[derive(Debug)]
struct Entry<T> {
    event: T,
    role: Role,
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Message,
    /// A notice that nothing later depends on.
    Passing,
    Begins(Subject),
    Ends(Subject),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Subject {
    Entity(NetId),
    Control(NetId),
    Spawn(SpawnKey),
}

impl<T> EventQueue<T> {
    /// Adds something that must not be dropped, whose encoding takes `bytes`.
    pub fn push_message(&mut self, event: T, bytes: usize) {
        self.push(event, Role::Message, bytes);
    }

    /// Adds something that may be thinned out if it is not polled.
    pub fn push_notice(&mut self, event: T) {
        self.push(event, Role::Passing, 0);
    }

    /// Takes the oldest event.
    pub fn pop(&mut self) -> Option<T> {
        self.pop_entry().map(|entry| entry.event)
    }

    /// The messages that wait.
    pub fn messages(&self) -> Load {
        self.messages
    }

    /// If the notices are over `cap`, drops those that a game can do without. Returns how many.
    pub fn thin(&mut self, cap: Load) -> u64 {
        // A large world can need more notices than the cap. Waiting for twice as many as were kept
        // makes the cost of a pass constant for each notice.
        self.kept = self.kept.min(self.notices.items);
        let items = cap.items.max(2 * self.kept);
        if !self.notices.exceeds(Load { items, ..cap }) {
            return 0;
        }
        let mut begun = FxHashMap::default();
        for index in 0..self.entries.len() {
            match self.entries[index].role {
                Role::Begins(subject) => drop(begun.insert(subject, index)),
                Role::Ends(subject) => {
                    if let Some(beginning) = begun.remove(&subject) {
                        self.entries[beginning].role = Role::Passing;
                        self.entries[index].role = Role::Passing;
                    }
                }
                Role::Message | Role::Passing => {}
            }
        }
        self.entries.retain(|entry| entry.role != Role::Passing);
        self.kept = self.entries.len() - self.messages.items;
        let before = std::mem::take(&mut self.notices).items;
        self.notices.items = self.kept;
        let dropped = (before - self.kept) as u64;
        tracing::debug!(dropped, "thinned the notices that were not polled");
        dropped
    }

    pub(crate) fn move_to<U>(&mut self, other: &mut EventQueue<U>, wrap: impl Fn(T) -> U) {
        while let Some(Entry { event, role, bytes }) = self.pop_entry() {
            other.push(wrap(event), role, bytes);
        }
    }

    /// The size of an event's encoding, which stands for the memory that it holds.
    pub(crate) fn weigh(&mut self, event: &impl Delta) -> usize {
        self.scratch.clear();
        tickwire_delta::internal::encode_any(event, &mut self.scratch);
        self.scratch.byte_len()
    }

    fn push(&mut self, event: T, role: Role, bytes: usize) {
        *self.load_of(role) += Load::one(bytes);
        self.entries.push_back(Entry { event, role, bytes });
    }

    fn pop_entry(&mut self) -> Option<Entry<T>> {
        let entry = self.entries.pop_front()?;
        *self.load_of(entry.role) -= Load::one(entry.bytes);
        Some(entry)
    }

    fn load_of(&mut self, role: Role) -> &mut Load {
        match role {
            Role::Message => &mut self.messages,
            Role::Passing | Role::Begins(_) | Role::Ends(_) => &mut self.notices,
        }
    }
}

impl<E: Delta> EventQueue<SceneEvent<E>> {
    pub(crate) fn notify(&mut self, event: SceneEvent<E>) {
        use SceneEvent as S;
        let (role, bytes) = match &event {
            S::Appeared(id) => (Role::Begins(Subject::Entity(*id)), 0),
            S::Removed(id) => (Role::Ends(Subject::Entity(*id)), 0),
            S::ControlGained(id) => (Role::Begins(Subject::Control(*id)), 0),
            S::ControlLost(id) => (Role::Ends(Subject::Control(*id)), 0),
            S::SpawnPredicted(key) => (Role::Begins(Subject::Spawn(*key)), 0),
            S::SpawnConfirmed { key, .. } | S::SpawnExpired(key) => {
                (Role::Ends(Subject::Spawn(*key)), 0)
            }
            S::Effect(timed) | S::EffectCancelled(timed) => {
                (Role::Passing, self.weigh(&timed.event))
            }
            S::Event(timed) => (Role::Message, self.weigh(&timed.event)),
        };
        self.push(event, role, bytes);
    }
}

/// A scene's own queue.
pub(crate) type SceneEvents<G> = EventQueue<SceneEvent<<G as tickwire_game::Game>::Event>>;
