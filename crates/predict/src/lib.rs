#![doc = include_str!("../README.md")]

mod blend;
mod clock;
mod config;
mod event;
mod event_queue;
mod hold;
mod input_log;
mod latch;
mod moment;
mod outbox;
mod predicted;
mod predictor;
mod remote;
mod report;
mod scene;
mod server;
mod smoother;
mod spawns;
mod state;
mod stats;
mod stepper;
mod timeline;
mod timing;
mod track;

pub use config::SceneConfig;
pub use event::{Drawn, DrawnId, SceneEvent};
pub use report::InputReport;
pub use scene::{Scene, Unpolled};
pub use server::{History, InputQueue};
pub use stats::{Divergence, InputStats, SceneStats};

/// What tickwire's other crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    use tickwire_game::{Game, NetId, SpawnKey};

    pub use crate::event_queue::{EventQueue, Load};
    use crate::{InputQueue, Scene, SceneEvent};

    /// Has what the queue's next `take` reads brought into the cache.
    #[inline]
    pub fn prefetch_input<G: Game>(queue: &InputQueue<G>) {
        queue.prefetch();
    }

    /// An entity between two of its received states, which is what a server's rewind should find,
    /// and the same with a wrong guess fading out. `None` if it is not between two.
    pub fn at_render_time<G: Game>(scene: &Scene<G>, id: NetId) -> Option<(G::Entity, G::Entity)> {
        scene.at_render_time(id)
    }

    /// The entity whose step made a predicted spawn.
    pub fn parent_of<G: Game>(scene: &Scene<G>, key: SpawnKey) -> Option<NetId> {
        scene.parent_of(key)
    }

    /// Moves the events that are ready into a queue that outlives the scene.
    pub fn move_events<G: Game, T>(
        scene: &mut Scene<G>,
        queue: &mut EventQueue<T>,
        wrap: impl Fn(SceneEvent<G::Event>) -> T,
    ) {
        scene.events.move_to(queue, wrap);
    }
}
