//! The game's side of a client: a scene for each session, and the events in their order.
//!
//! It learns everything from the inbox, in order, so its state always agrees with the events that
//! the game can poll, however far the network side has moved on.

use std::sync::Arc;

use tickwire_game::internal::held_input;
use tickwire_game::{Game, Update};
use tickwire_predict::internal::{self, EventQueue, Load};
use tickwire_predict::{Scene, SceneConfig};
use web_time::Instant;

use crate::inbox::Unpolled;
use crate::setup::{Decoding, Setup};
use crate::{ClientStats, Event, JoinInfo, State};

pub(crate) struct Frontend<G: Game> {
    decoding: Decoding,
    config: SceneConfig,
    pub(crate) state: State,
    pub(crate) session: Option<(JoinInfo, Scene<G>)>,
    /// It lags the network side's count until the next update, which tells stale inputs apart.
    pub(crate) joins: u64,
    /// What is held down, which carries over into the next session.
    held: G::Input,
    last_problem: Option<String>,
    events: EventQueue<Event<G>>,
    cap: Load,
    unpolled: Arc<Unpolled>,
    notices_dropped: u64,
    /// How many of the events are news of blobs.
    pub(crate) unpolled_blobs: usize,
}

impl<G: Game> Frontend<G> {
    pub(crate) fn new(setup: &Setup<G>, unpolled: Arc<Unpolled>) -> Self {
        Self {
            decoding: setup.decoding,
            config: setup.config.scene.clone(),
            state: State::Disconnected,
            session: None,
            joins: 0,
            held: G::Input::default(),
            last_problem: None,
            events: EventQueue::default(),
            cap: setup.config.event_cap(),
            unpolled,
            notices_dropped: 0,
            unpolled_blobs: 0,
        }
    }

    pub(crate) fn scene(&self) -> Option<&Scene<G>> {
        self.session.as_ref().map(|(_, scene)| scene)
    }

    pub(crate) fn scene_mut(&mut self) -> Option<&mut Scene<G>> {
        self.session.as_mut().map(|(_, scene)| scene)
    }

    pub(crate) fn configure(&mut self, change: impl FnOnce(&mut SceneConfig)) {
        change(&mut self.config);
        if let Some((_, scene)) = &mut self.session {
            scene.config_mut().clone_from(&self.config);
        }
    }

    pub(crate) fn set_input(&mut self, input: G::Input) {
        self.held = held_input::<G>(&input);
        if let Some(scene) = self.scene_mut() {
            scene.set_input(input);
        } else if let Some(press) = internal::unplayed_press::<G>(input) {
            self.events.push_notice(Event::PressDropped(press));
        }
    }

    pub(crate) fn handle_update(&mut self, arrived: Instant, update: &mut Update<G>) {
        if let Some((_, scene)) = &mut self.session {
            if self.decoding == Decoding::Own {
                (update.entities).retain(|one| one.controlled || scene.latest(one.id).is_some());
                update.ends.clear();
                update.set.clear();
            }
            let taken = scene.handle_update(arrived, update);
            debug_assert!(
                taken.is_ok(),
                "the scene's events are moved out after each call"
            );
            self.collect_scene_events();
        }
    }

    pub(crate) fn handle_join(&mut self, info: JoinInfo, mut scene: Scene<G>) {
        scene.config_mut().clone_from(&self.config);
        scene.set_input(self.held.clone());
        self.events.push_message(Event::Joined(info.clone()), 0);
        self.session = Some((info, scene));
        self.joins += 1;
        self.last_problem = None;
    }

    pub(crate) fn handle_event(&mut self, event: Event<G>, len: usize) {
        // Whatever the scene has to say comes before this event.
        if let (Event::Disconnected(_), Some(scene)) = (&event, self.scene_mut()) {
            scene.finish();
        }
        self.collect_scene_events();
        match &event {
            Event::Blob(_) => self.unpolled_blobs += 1,
            Event::StateChanged(state) => self.state = *state,
            Event::Disconnected(cause) => {
                self.session = None;
                self.last_problem = Some(cause.to_string());
            }
            Event::Retrying(error)
            | Event::ConnectFailed(error)
            | Event::Reconnecting {
                last_error: Some(error),
                ..
            }
            | Event::ReconnectFailed {
                last_error: Some(error),
                ..
            } => self.last_problem = Some(error.to_string()),
            _ => {}
        }
        self.events.push_message(event, len);
    }

    pub(crate) fn collect_scene_events(&mut self) {
        if let Some((_, scene)) = &mut self.session {
            internal::move_events(scene, &mut self.events, Event::Scene);
            while let Some(press) = scene.poll_dropped_press() {
                self.events.push_message(Event::PressDropped(press), 0);
            }
        }
    }

    /// Makes room among the notices that earlier frames left unpolled.
    pub(crate) fn thin_notices(&mut self) {
        self.notices_dropped += self.events.thin(self.cap);
    }

    /// Tells the network side how much waits on this one.
    pub(crate) fn publish_backlog(&self) {
        (self.unpolled).set(self.events.messages());
    }

    pub(crate) fn poll_event(&mut self) -> Option<Event<G>> {
        let event = self.events.pop();
        self.unpolled_blobs -= usize::from(matches!(event, Some(Event::Blob(_))));
        self.publish_backlog();
        event
    }

    /// Adds the game's side to the network side's statistics.
    pub(crate) fn fill_in(&self, stats: &mut ClientStats) {
        stats.state = self.state;
        stats.last_problem.clone_from(&self.last_problem);
        stats.events_dropped += self.notices_dropped;
        if let Some((info, scene)) = &self.session {
            stats.mode = Some(info.mode);
            stats.scene.clone_from(scene.stats());
        }
    }
}
