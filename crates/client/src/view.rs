//! The game's side of a client: a scene for each session, and the events in their order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwire_game::{Game, Update, held_input};
use tickwire_predict::{InputReport, Scene, SceneConfig};
use tickwire_replica::classic::ClassicAdapter;

use crate::setup::Setup;
use crate::{ClientStats, Event, JoinInfo, Mode, State};

pub(crate) struct View<G: Game> {
    game: Arc<G>,
    adapter: Option<Arc<dyn ClassicAdapter<G>>>,
    config: SceneConfig,
    state: State,
    session: Option<(JoinInfo, Scene<G>)>,
    joins: u64,
    round_trip: Option<Duration>,
    /// What is held down, which carries over into the next session.
    held: G::Input,
    last_problem: Option<String>,
    events: VecDeque<Event<G>>,
    max_events: usize,
    events_dropped: u64,
}

impl<G: Game> View<G> {
    pub(crate) fn new(game: Arc<G>, setup: &Setup<G>) -> Self {
        Self {
            game,
            adapter: setup.adapter.clone(),
            config: setup.config.scene.clone(),
            state: State::Disconnected,
            session: None,
            joins: 0,
            round_trip: None,
            held: G::Input::default(),
            last_problem: None,
            events: VecDeque::new(),
            max_events: setup.config.max_events,
            events_dropped: 0,
        }
    }

    pub(crate) fn state(&self) -> State {
        self.state
    }

    pub(crate) fn joins(&self) -> u64 {
        self.joins
    }

    pub(crate) fn join_info(&self) -> Option<&JoinInfo> {
        self.session.as_ref().map(|(info, _)| info)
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
        }
    }

    pub(crate) fn set_round_trip(&mut self, round_trip: Option<Duration>) {
        self.round_trip = round_trip;
        if let Some((scene, round_trip)) = self.scene_mut().zip(round_trip) {
            scene.set_round_trip(round_trip);
        }
    }

    pub(crate) fn handle_update(&mut self, arrived: Instant, update: &mut Update<G>) {
        if let Some(scene) = self.scene_mut() {
            scene.handle_update(arrived, update);
        }
    }

    pub(crate) fn handle_report(&mut self, report: InputReport) {
        if let Some(scene) = self.scene_mut() {
            scene.handle_report(report);
        }
    }

    pub(crate) fn handle_event(&mut self, event: Event<G>) {
        if let (Event::Disconnected(_), Some(scene)) = (&event, self.scene_mut()) {
            scene.finish();
        }
        self.collect_scene_events();
        match &event {
            Event::StateChanged(state) => self.state = *state,
            Event::Joined(info) => self.enter(info.clone()),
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
        self.queue(event);
    }

    pub(crate) fn collect_scene_events(&mut self) {
        while let Some(event) = self.scene_mut().and_then(Scene::poll_event) {
            self.queue(Event::Scene(event));
        }
    }

    pub(crate) fn poll_event(&mut self) -> Option<Event<G>> {
        self.events.pop_front()
    }

    /// Adds the game's side to the network side's statistics.
    pub(crate) fn fill_in(&self, stats: &mut ClientStats) {
        stats.state = self.state;
        stats.last_problem.clone_from(&self.last_problem);
        stats.events_dropped = self.events_dropped;
        if let Some((info, scene)) = &self.session {
            stats.mode = Some(info.mode);
            stats.scene.clone_from(scene.stats());
        }
    }

    fn enter(&mut self, info: JoinInfo) {
        let (game, timing) = (Arc::clone(&self.game), info.mode.input_timing());
        let mut scene = Scene::new(game, timing, info.tick_rate, self.config.clone());
        if let Some(adapter) = self.adapter.clone().filter(|_| info.mode == Mode::Classic) {
            scene.set_overlay(move |predicted, received| adapter.overlay(predicted, received));
        }
        scene.set_input(self.held.clone());
        self.session = Some((info, scene));
        self.set_round_trip(self.round_trip);
        self.joins += 1;
        self.last_problem = None;
    }

    fn queue(&mut self, event: Event<G>) {
        if self.events.len() >= self.max_events {
            if self.events_dropped == 0 {
                tracing::warn!("client events are not being polled; dropping the oldest");
            }
            self.events.pop_front();
            self.events_dropped += 1;
        }
        self.events.push_back(event);
    }
}
