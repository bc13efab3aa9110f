#![doc = include_str!("../README.md")]

mod blend;
mod clock;
mod config;
mod delay;
mod event;
mod event_queue;
mod hold;
mod input_log;
mod latch;
mod moment;
mod outbox;
mod pace;
mod predictor;
mod presses;
mod remote;
mod report;
mod scene;
mod server;
mod set;
mod smoother;
mod spawns;
mod state;
mod stats;
mod stepper;
mod timeline;
mod timing;
mod track;

pub use config::SceneConfig;
pub use delay::InputDelay;
pub use event::{Drawn, DrawnId, SceneEvent};
pub use latch::InputLatch;
pub use presses::DroppedPress;
pub use report::InputReport;
pub use scene::{Scene, Unpolled};
pub use server::{History, InputQueue};
pub use stats::{Divergence, InputStats, SceneStats};

/// What tickwire's other crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    use tickwire_game::{Game, NetId, SpawnKey, Tick, TickTime, Update};
    use web_time::Instant;

    pub use crate::event_queue::{EventQueue, Load};
    pub use crate::hold::LONGEST_FRAME;
    pub use crate::presses::PressRun;
    use crate::{DroppedPress, InputQueue, Scene, SceneEvent, Unpolled};

    /// Has what the queue's next `take` reads brought into the cache.
    #[inline]
    pub fn prefetch_input<G: Game>(queue: &InputQueue<G>) {
        queue.prefetch();
    }

    /// An entity between two of its received states, which is what a server's rewind should find,
    /// and the same with a wrong guess fading out. `None` if it is not between two, or if
    /// attachment has a part in where it is drawn.
    pub fn at_render_time<G: Game>(scene: &Scene<G>, id: NetId) -> Option<(G::Entity, G::Entity)> {
        scene.at_render_time(id)
    }

    /// Whether attachment has an entity drawn elsewhere than its own timeline has it.
    pub fn is_placed<G: Game>(scene: &Scene<G>, id: NetId) -> bool {
        scene.is_placed(id)
    }

    /// The entity whose step made a predicted spawn.
    pub fn parent_of<G: Game>(scene: &Scene<G>, key: SpawnKey) -> Option<NetId> {
        scene.parent_of(key)
    }

    /// Whether an input is a copy that the queue would make nothing of.
    pub fn is_known_input<G: Game>(
        queue: &InputQueue<G>,
        input: &tickwire_game::StampedInput<G::Input>,
    ) -> bool {
        queue.knows(input)
    }

    /// The inputs that wait for the ticks after `tick`, up to the first that is missing.
    pub fn upcoming_inputs<G: Game>(
        queue: &InputQueue<G>,
        tick: Tick,
    ) -> impl Iterator<Item = G::Input> {
        queue.upcoming(tick)
    }

    /// Notes that on `tick` the client was still holding its newest input.
    pub fn confirm_held<G: Game>(queue: &mut InputQueue<G>, tick: Tick) {
        queue.confirm_held(tick);
    }

    /// Keeps the queue's limits as long as they are while the world runs at `speed`.
    pub fn set_queue_speed<G: Game>(queue: &mut InputQueue<G>, speed: f64) {
        queue.set_speed(speed);
    }

    /// Presses that the client has to be told of, reliably.
    pub fn poll_dropped_presses<G: Game>(queue: &mut InputQueue<G>) -> Option<PressRun> {
        queue.poll_dropped()
    }

    /// The press in an input that has no scene to go to, if there is one.
    pub fn unplayed_press<G: Game>(input: G::Input) -> Option<DroppedPress<G::Input>> {
        tickwire_delta::internal::has_presses(&input).then_some(DroppedPress { input, tick: None })
    }

    /// Takes in the server's word that it has dropped these presses.
    pub fn handle_dropped_presses<G: Game>(scene: &mut Scene<G>, run: PressRun) {
        scene.handle_dropped_presses(run);
    }

    /// Takes in the server's word that its world now runs at `speed`.
    pub fn handle_speed<G: Game>(scene: &mut Scene<G>, arrived: Instant, speed: f64) {
        scene.handle_speed(arrived, speed);
    }

    /// Gives a scene that has no connection a snapshot from a recording.
    ///
    /// # Errors
    ///
    /// As [`Scene::handle_update`].
    pub fn handle_recorded<G: Game>(
        scene: &mut Scene<G>,
        update: &mut Update<G>,
    ) -> Result<(), Unpolled> {
        scene.handle_recorded(update)
    }

    /// Has such a scene draw `time`, in place of [`Scene::advance`].
    pub fn show_recorded<G: Game>(scene: &mut Scene<G>, time: TickTime) {
        scene.show_recorded(time);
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
