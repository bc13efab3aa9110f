//! A scene fed by hand: one frame a tick, and a snapshot on every fourth.

use std::sync::Arc;
use std::time::Instant;

use tickwire_game::{EntityUpdate, InputTiming, NetId, Tick, TickRate, Update};
use tickwire_predict::{Scene, SceneConfig, SceneEvent};

use crate::game::{Thing, Yard};

pub(crate) const A: NetId = NetId::new(1, 0);
pub(crate) const B: NetId = NetId::new(2, 0);

pub(crate) struct Feed {
    pub(crate) scene: Scene<Yard>,
    /// Goes out with the next snapshot.
    pub(crate) update: Update<Yard>,
    /// The tick of the next snapshot.
    pub(crate) tick: Tick,
    start: Instant,
}

impl Feed {
    pub(crate) fn new() -> Self {
        let (rate, config) = (Some(TickRate::default()), SceneConfig::default());
        let mut feed = Self {
            scene: Scene::new(Arc::new(Yard), InputTiming::Stamped, rate, config),
            update: Update::default(),
            tick: Tick(0),
            start: Instant::now(),
        };
        feed.wait(10);
        feed
    }

    /// Lists an entity in the next snapshot.
    pub(crate) fn list(&mut self, id: NetId, state: Thing) -> &mut EntityUpdate<Thing> {
        self.update
            .entities
            .push(EntityUpdate::new(id, self.tick, state));
        self.update.entities.last_mut().unwrap()
    }

    /// Delivers the next snapshot, and calls `look` after each of the four frames that follow.
    pub(crate) fn deliver(&mut self, look: impl FnMut(&Scene<Yard>)) {
        self.update.snapshot = Some(self.tick);
        self.scene
            .handle_update(self.instant(self.tick), &mut self.update)
            .unwrap();
        self.lose(look);
    }

    /// The same, but the snapshot never arrives.
    pub(crate) fn lose(&mut self, mut look: impl FnMut(&Scene<Yard>)) {
        self.update.clear();
        for _ in 0..4 {
            self.scene.advance(self.instant(self.tick));
            while self.scene.poll_input().is_some() {}
            look(&self.scene);
            self.tick = self.tick.next();
        }
    }

    pub(crate) fn wait(&mut self, snapshots: usize) {
        (0..snapshots).for_each(|_| self.deliver(|_| ()));
    }

    /// Moves `A` at one unit in ten ticks, so that its position is a tenth of the tick.
    pub(crate) fn walk(&mut self) -> &mut EntityUpdate<Thing> {
        self.list(A, Thing::at(self.tick.0 as f32 / 10.0))
    }

    pub(crate) fn events(&mut self) -> Vec<SceneEvent<u32>> {
        std::iter::from_fn(|| self.scene.poll_event()).collect()
    }

    pub(crate) fn instant(&self, tick: Tick) -> Instant {
        self.start + TickRate::default().duration_of(tick.0)
    }
}

pub(crate) fn x_of(scene: &Scene<Yard>, id: NetId) -> Option<f32> {
    scene.entity(id).map(|thing| thing.position[0])
}
