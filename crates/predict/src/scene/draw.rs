//! What a scene shows.

use tickwire_game::{Game, NetId, SpawnKey, Tick, TickRate, TickTime, WorldView};

use super::Scene;
use crate::moment::Moment;
use crate::track::Track;
use crate::{Drawn, DrawnId};

impl<G: Game> Scene<G> {
    /// Everything to draw in this frame.
    pub fn entities(&self) -> impl Iterator<Item = Drawn<G::Entity>> {
        let visible = self.remote.tracks().filter(|track| track.visible);
        let named = visible.filter_map(|track| {
            let (state, parent) = self.draw(track)?;
            Some(Drawn {
                id: DrawnId::Server(track.id),
                state,
                parent,
                controlled: track.controlled,
                spawn_key: track.spawn_key,
            })
        });
        let spawns = self.predictor.spawns.unconfirmed(self.moment());
        named.chain(spawns.filter_map(|(key, own)| {
            let id = DrawnId::Predicted(key);
            let (state, parent) = self.place(id, own)?;
            Some(Drawn {
                id,
                state,
                parent,
                controlled: false,
                spawn_key: Some(key),
            })
        }))
    }

    /// One entity as it is drawn in this frame. It is still found in the frame that reports its
    /// removal, so that an event can be shown where it ended.
    pub fn entity(&self, id: NetId) -> Option<G::Entity> {
        Some(self.draw(self.remote.drawn(id)?)?.0)
    }

    /// The entities that this client's input moves, in order of id.
    pub fn controlled(&self) -> impl Iterator<Item = NetId> {
        let members = self.predictor.set.members().iter();
        members.filter(|it| it.controlled).map(|it| it.id)
    }

    /// A member of the predicted set at the end of [`Self::tick`], not smoothed. A child is relative
    /// to its parent.
    pub fn predicted(&self, id: NetId) -> Option<&G::Entity> {
        self.predictor.set.member(id)?.predicted()
    }

    /// The newest state that the server has sent of an entity that it has not removed. A child is
    /// relative to its parent, which may still be on its way.
    pub fn latest(&self, id: NetId) -> Option<&G::Entity> {
        self.remote.entity(id)
    }

    /// The newest states of all entities, whether or not render time has reached them.
    pub fn latest_world(&self) -> &dyn WorldView<G> {
        &self.remote
    }

    /// The global state that belongs to this frame's scene. [`Self::latest_world`] has the newest.
    pub fn global(&self) -> &G::Global {
        &self.timeline.global
    }

    /// Whether entities in view are still missing from the scene, because there are too many new
    /// ones for the budget. It is never set in classic mode, whose snapshots do not say.
    pub fn is_streaming(&self) -> bool {
        self.timeline.is_streaming()
    }

    /// The server time at which other entities are drawn. While interpolation is on it never goes
    /// back. `None` until a frame has followed the first snapshot.
    pub fn render_time(&self) -> Option<TickTime> {
        if self.config.interpolation {
            self.times.render
        } else {
            self.newest_snapshot.map(TickTime::from)
        }
    }

    /// The newest predicted tick. `None` until a frame has followed the first snapshot.
    pub fn tick(&self) -> Option<Tick> {
        self.predictor.set.tick()
    }

    /// The server's tick rate, as advertised or as estimated so far.
    pub fn tick_rate(&self) -> TickRate {
        self.times.rate
    }

    pub(crate) fn at_render_time(&self, id: NetId) -> Option<(G::Entity, G::Entity)> {
        let is_plain = !self.predictor.spawns.is_handing_over(id) && self.config.interpolation;
        let track = self.remote.get(id).filter(|it| it.visible && is_plain)?;
        let is_alone = track.parents(self.times.render).next().is_none() && !self.riders.moves(id);
        let known = track.known(self.moment()).filter(|_| is_alone)?;
        Some((known, track.draw(self.moment())))
    }

    pub(crate) fn parent_of(&self, key: SpawnKey) -> Option<NetId> {
        self.predictor.spawns.parent_of(key)
    }

    fn draw(&self, track: &Track<G>) -> Option<(G::Entity, Option<NetId>)> {
        self.place(DrawnId::Server(track.id), self.own_state(track).0)
    }

    pub(super) fn moment(&self) -> Moment<'_> {
        Moment {
            times: self.times,
            config: &self.config,
        }
    }
}
