use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tickwire_game::{Game, NetId, Tick};

use crate::interest::Subject;
use crate::{PlayerId, RealmConfig, World};

/// Who receives an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// Every connected player.
    All,
    /// One player.
    Player(PlayerId),
    /// Those who see an entity. It may have been despawned since the last snapshot.
    Seeing(NetId),
    /// Those who see at least one of two entities, such as an attacker and its target.
    SeeingEither(NetId, NetId),
}

/// Something that the rules asked the server to do.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outgoing<P> {
    /// Send a push reliably.
    Push(PlayerId, P),
    /// Send a push that may be lost.
    PushUnreliable(PlayerId, P),
    /// Send a push reliably to every connected player.
    Broadcast(P),
    /// End a player's session for this reason.
    Kick(PlayerId, String),
}

/// Events and pushes. Each returns `false`, and sends nothing, if its recipient is gone or its
/// queue is at the cap set in [`RealmConfig`].
impl<G: Game> World<G> {
    /// Reports something that happened on this tick. Each player in the audience receives it once,
    /// in order, with the tick. A player whose place is being held does not.
    pub fn emit(&mut self, event: G::Event, audience: Audience) -> bool {
        let subjects = match audience {
            Audience::All => return self.mailbox.emit(self.tick, event, Hearers::All),
            Audience::Player(player) => {
                return self.players.contains_key(&player)
                    && self.mailbox.emit(self.tick, event, Hearers::Player(player));
            }
            Audience::Seeing(id) => [self.subject(id), None],
            Audience::SeeingEither(first, second) => [self.subject(first), self.subject(second)],
        };
        let except = None;
        let hearers = Hearers::Seeing { subjects, except };
        subjects.iter().any(Option::is_some) && self.mailbox.emit(self.tick, event, hearers)
    }

    /// Sends a player a message that arrives once, in order.
    pub fn push(&mut self, player: PlayerId, push: G::Push) -> bool {
        self.is_connected(player) && self.mailbox.post(Outgoing::Push(player, push))
    }

    /// Sends a player a message that may be lost, and that never holds up another.
    pub fn push_unreliable(&mut self, player: PlayerId, push: G::Push) -> bool {
        self.is_connected(player) && self.mailbox.post(Outgoing::PushUnreliable(player, push))
    }

    /// Sends every connected player a message that arrives once, in order.
    pub fn broadcast(&mut self, push: G::Push) -> bool {
        self.mailbox.post(Outgoing::Broadcast(push))
    }

    /// Ends a player's session, telling it why. A full queue does not stop a kick, but a player
    /// can be kicked only once.
    pub fn kick(&mut self, player: PlayerId, reason: impl Into<String>) -> bool {
        let Some(kicked) = self.players.get_mut(&player).filter(|found| !found.kicked) else {
            return false;
        };
        kicked.kicked = true;
        let kick = Outgoing::Kick(player, reason.into());
        self.mailbox.outgoing.push_back(kick);
        true
    }

    /// Sends a step's effect to those who see the entity, but not to the player that predicted it.
    pub(crate) fn emit_effect(&mut self, event: G::Event, id: NetId, except: Option<PlayerId>) {
        let subjects = [self.subject(id), None];
        let hearers = Hearers::Seeing { subjects, except };
        self.mailbox.emit(self.tick, event, hearers);
    }

    pub(super) fn subject(&self, id: NetId) -> Option<Subject> {
        let Some((slot, record)) = self.entities.find(id) else {
            return self.mailbox.departed.get(&id).copied();
        };
        Some(Subject::new(slot, record.serial, record.presence()))
    }

    fn is_connected(&self, player: PlayerId) -> bool {
        self.player(player).is_some_and(|player| player.connected)
    }
}

/// An event that waits for a capture, or is in one.
pub(crate) struct WorldEvent<G: Game> {
    pub(crate) tick: Tick,
    pub(crate) event: G::Event,
    pub(crate) hearers: Hearers,
}

impl<G: Game> Clone for WorldEvent<G> {
    fn clone(&self) -> Self {
        Self {
            event: self.event.clone(),
            ..*self
        }
    }
}

/// An [`Audience`], with its entities as they were when the event happened.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Hearers {
    All,
    Player(PlayerId),
    Seeing {
        subjects: [Option<Subject>; 2],
        except: Option<PlayerId>,
    },
}

/// What the world has to tell, until a capture or the server takes it.
pub(crate) struct Mailbox<G: Game> {
    pub(crate) events: Vec<WorldEvent<G>>,
    /// Earlier events that still wait for some cohort's capture, and count toward the cap.
    pub(crate) events_held: usize,
    pub(crate) outgoing: VecDeque<Outgoing<G::Push>>,
    /// Entities despawned since the last capture, about which events can still be emitted.
    departed: FxHashMap<NetId, Subject>,
    max_events: usize,
    max_outgoing: usize,
    pub(crate) events_refused: u64,
    pub(crate) pushes_refused: u64,
}

impl<G: Game> Mailbox<G> {
    pub(super) fn new(config: &RealmConfig) -> Self {
        Self {
            events: Vec::new(),
            events_held: 0,
            outgoing: VecDeque::new(),
            departed: FxHashMap::default(),
            max_events: config.max_events,
            max_outgoing: config.max_outgoing,
            events_refused: 0,
            pushes_refused: 0,
        }
    }

    pub(crate) fn forget_departed(&mut self) {
        self.departed.clear();
    }

    pub(super) fn note_departure(&mut self, id: NetId, subject: Subject) {
        if self.departed.len() < self.max_events {
            self.departed.insert(id, subject);
        }
    }

    fn emit(&mut self, tick: Tick, event: G::Event, hearers: Hearers) -> bool {
        if self.events_held + self.events.len() >= self.max_events {
            self.events_refused += 1;
            return false;
        }
        self.events.push(WorldEvent {
            tick,
            event,
            hearers,
        });
        true
    }

    fn post(&mut self, outgoing: Outgoing<G::Push>) -> bool {
        if self.outgoing.len() >= self.max_outgoing {
            self.pushes_refused += 1;
            return false;
        }
        self.outgoing.push_back(outgoing);
        true
    }
}
