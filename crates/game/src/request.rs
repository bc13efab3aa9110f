//! What a game that owns its simulation is asked to do. Clients and servers ask in the same terms.

use derive_where::derive_where;

use crate::{Game, NetId, Tick, TickRate};

/// One piece of work for the simulation of a game with [`Game::EXTERNAL_SIMULATION`].
///
/// Its *members* are a client's predicted set, or all of a server's entities. A request borrows
/// nothing, so it can be moved to wherever the simulation runs.
#[derive_where(Debug)]
pub enum Request<G: Game> {
    /// Forget every member, and every saved tick. It comes first, and again after a reconnection, a
    /// jump of the clock, a request that got no answer, or the loss of every member. The next restore
    /// adds all members anew.
    Reset,
    /// Put the members into these states.
    Restore(Restore<G>),
    /// Simulate one tick, and write the members' new states into the request.
    Step(Step<G>),
}

/// The members as they were at the end of one tick. Only a restore adds or removes any.
///
/// A client goes back to a tick that it has stepped or restored since the last reset, and never to
/// one before its last restore. A server restores the present, after its rules have changed it.
#[derive_where(Debug, Default)]
#[non_exhaustive]
pub struct Restore<G: Game> {
    /// The tick. The next step is of the one after.
    pub tick: Tick,
    /// The newest global state. A change of it always brings a restore.
    pub global: G::Global,
    /// Every member, in order of id.
    pub members: Vec<Restored<G::Entity>>,
    /// Those that are members no longer. Remove them first, since one may also be added again.
    pub removed: Vec<NetId>,
}

/// One member in a [`Restore`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Restored<E> {
    /// Which entity.
    pub id: NetId,
    /// Its state. On a client it has the declared precision, unless the player controls it.
    pub state: E,
    /// How that compares with what the simulation made of the same tick.
    pub change: Change,
}

/// How a restored state compares with the simulation's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// They agree. A simulation that is at that tick, or keeps a copy of it, can leave the member
    /// alone, and asleep.
    Same,
    /// They differ.
    Differs,
    /// The simulation does not have it.
    Added,
    /// The rules have teleported it, so its contacts no longer hold.
    Teleported,
}

/// One tick to simulate.
#[derive_where(Debug, Default)]
#[non_exhaustive]
pub struct Step<G: Game> {
    /// The tick.
    pub tick: Tick,
    /// Ticks per second.
    pub rate: TickRate,
    /// Whether this follows a client's rollback. Never true on the server.
    pub is_replay: bool,
    /// The members in order of id, which is the same order on every peer.
    pub members: Vec<Member<G>>,
    #[doc(hidden)]
    pub effects: Vec<(NetId, G::Event)>,
    #[doc(hidden)]
    pub spawned: Vec<(NetId, G::Entity)>,
}

/// One member in a [`Step`].
#[derive_where(Debug)]
#[non_exhaustive]
pub struct Member<G: Game> {
    /// Which entity.
    pub id: NetId,
    /// Its state before the tick. Replace it with that after the tick, and do not round it.
    pub state: G::Entity,
    /// What its player does on this tick. `None` if it has no player, or that one is disconnected.
    pub input: Option<G::Input>,
    /// 0 unless the input is a client's guess about another player. Then it is the ticks since the
    /// last input that is known.
    pub input_age: u32,
    /// It has no player at all.
    #[doc(hidden)]
    pub is_passive: bool,
}

impl<G: Game> Step<G> {
    /// As [`StepContext::effect`](crate::StepContext::effect), for the member `id`. Call it in a
    /// replay too: the player is told of each effect once.
    pub fn effect(&mut self, id: NetId, event: G::Event) {
        self.effects.push((id, event));
    }

    /// As [`StepContext::spawn`](crate::StepContext::spawn), for the member `id`.
    pub fn spawn(&mut self, id: NetId, entity: G::Entity) {
        self.spawned.push((id, entity));
    }

    /// Empties it for another tick, keeping its buffers.
    #[doc(hidden)]
    pub fn begin(&mut self, tick: Tick, rate: TickRate, is_replay: bool) {
        (self.tick, self.rate, self.is_replay) = (tick, rate, is_replay);
        self.members.clear();
        self.effects.clear();
        self.spawned.clear();
    }

    /// Adds a member that has no player.
    #[doc(hidden)]
    pub fn add(&mut self, id: NetId, state: G::Entity) -> &mut Member<G> {
        let nth = self.members.len();
        self.members.push(Member {
            id,
            state,
            input: None,
            input_age: 0,
            is_passive: true,
        });
        &mut self.members[nth]
    }
}

impl<G: Game> Restore<G> {
    /// Empties it for another tick, keeping its buffers.
    #[doc(hidden)]
    pub fn begin(&mut self, tick: Tick, global: &G::Global) {
        self.tick = tick;
        self.global.clone_from(global);
        self.members.clear();
        self.removed.clear();
    }

    #[doc(hidden)]
    pub fn add(&mut self, id: NetId, state: G::Entity, change: Change) {
        self.members.push(Restored { id, state, change });
    }
}
