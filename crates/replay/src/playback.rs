//! Watching a recording, through the scene that a client draws.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::{
    ConfigError, Game, InputTiming, NetId, Removal, Tick, TickTime, TimedEvent, Update,
};
use tickwire_predict::internal::{Load, handle_recorded, show_recorded};
use tickwire_predict::{Scene, SceneConfig, SceneEvent};
use tickwire_replica::PlayerId;

use crate::reel::Reel;
use crate::{Recording, ReplayError};

/// A frame that would cover more of the game's time than this seeks instead.
const LONGEST_FRAME: Duration = Duration::from_secs(5);
const MAX_SPEED: f32 = 64.0;

/// Plays a [`Recording`] into a [`Scene`], for a game to draw with the code that draws a client's.
/// It runs no rules and no steps, so the game need not be deterministic.
///
/// ```no_run
/// # use std::time::Duration;
/// # use tickwire_replay::*;
/// # fn watch<G: tickwire_game::Game>(game: G) -> Result<(), ReplayError> {
/// let mut playback = Playback::new(Recording::open("match.twr")?, game)?;
/// while !playback.is_finished() {
///     playback.update(Duration::from_millis(16))?;
///     while let Some(event) = playback.poll_event() { /* Play a sound. */ }
///     for drawn in playback.scene().entities() { /* Draw `drawn.state`. */ }
/// }
/// # Ok(()) }
/// ```
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Playback<G: Game> {
    recording: Recording,
    game: Arc<G>,
    reel: Reel<G>,
    scene: Scene<G>,
    time: TickTime,
    speed: f32,
    is_paused: bool,
    /// The entities that the scene has, sorted.
    shown: Vec<NetId>,
    update: Update<G>,
    events: VecDeque<SceneEvent<G::Event>>,
}

impl<G: Game> Playback<G> {
    /// Starts at the first frame, at normal speed, with the whole world in view.
    ///
    /// # Errors
    ///
    /// If the recording is of a game with other types, or its start is damaged.
    pub fn new(mut recording: Recording, game: impl Into<Arc<G>>) -> Result<Self, ReplayError> {
        let game = game.into();
        let mut playback = Self {
            reel: Reel::at(&mut recording, Tick(0), None)?,
            scene: empty_scene(&game, &recording),
            recording,
            game,
            time: TickTime::default(),
            speed: 1.0,
            is_paused: false,
            shown: Vec::new(),
            update: Update::default(),
            events: VecDeque::new(),
        };
        playback.cut();
        Ok(playback)
    }

    /// Moves on by a frame that took `elapsed`. It jumps over a gap, and stops at the end.
    ///
    /// # Errors
    ///
    /// If that part of the recording is damaged. The scene stays, and a seek can go past it.
    pub fn update(&mut self, elapsed: Duration) -> Result<(), ReplayError> {
        let speed = if self.is_paused { 0.0 } else { self.speed };
        let seconds = elapsed.as_secs_f64() * f64::from(speed);
        let mut time = (self.time).offset(seconds * f64::from(self.recording.tick_rate().hz()));
        if seconds > LONGEST_FRAME.as_secs_f64() {
            return self.seek(time.tick());
        }
        while time > self.reel.tick().into() {
            let next = self.reel.tick().next();
            if !self.reel.advance(&mut self.recording)? {
                time = self.reel.tick().into();
            } else if self.reel.tick() == next {
                self.feed(false);
            } else {
                self.cut();
                return Ok(());
            }
        }
        self.show(time);
        Ok(())
    }

    /// Jumps to `tick`, or to the nearest that the recording has. Everything that was drawn is
    /// [removed](SceneEvent::Removed), and the new scene [appears](SceneEvent::Appeared).
    ///
    /// # Errors
    ///
    /// If that part of the recording is damaged. Nothing changes then.
    pub fn seek(&mut self, tick: Tick) -> Result<(), ReplayError> {
        let player = self.following();
        self.reel = Reel::at(&mut self.recording, tick, player)?;
        self.cut();
        Ok(())
    }

    /// Shows what one player saw, or with `None` the whole world. It counts as a [seek](Self::seek).
    ///
    /// A player sees its own entities in the present and others at its render delay, and only the
    /// entities, fields and events that it was sent. While it is not in the world, nothing is drawn.
    ///
    /// # Errors
    ///
    /// As [`seek`](Self::seek).
    pub fn follow(&mut self, player: Option<PlayerId>) -> Result<(), ReplayError> {
        self.reel = Reel::at(&mut self.recording, self.time.tick(), player)?;
        self.cut();
        Ok(())
    }

    /// The player whose view is shown.
    pub fn following(&self) -> Option<PlayerId> {
        self.reel.viewer.as_ref().map(|viewer| viewer.id)
    }

    /// The players who are in the world now, each with its user id.
    pub fn players(&self) -> impl Iterator<Item = (PlayerId, &str)> {
        (self.reel.players.iter()).map(|(id, user_id)| (*id, user_id.as_str()))
    }

    /// What to draw.
    pub fn scene(&self) -> &Scene<G> {
        &self.scene
    }

    /// The next thing that happened. Only the last 65,536 wait.
    pub fn poll_event(&mut self) -> Option<SceneEvent<G::Event>> {
        self.events.pop_front()
    }

    /// The server's time that is being shown.
    pub fn time(&self) -> TickTime {
        self.time
    }

    /// Whether that is the last frame.
    pub fn is_finished(&self) -> bool {
        self.time.tick() >= *self.recording.ticks().end()
    }

    /// Stops the time, or lets it go on.
    pub fn set_paused(&mut self, paused: bool) {
        self.is_paused = paused;
    }

    /// Whether the time is stopped.
    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// Plays at `speed` times the tick rate.
    ///
    /// # Errors
    ///
    /// Unless it is from 0 to 64.
    pub fn set_speed(&mut self, speed: f32) -> Result<(), ConfigError> {
        ConfigError::require((0.0..=MAX_SPEED).contains(&speed), "speed", "from 0 to 64")?;
        self.speed = speed;
        Ok(())
    }

    /// The speed that was last set. It starts as 1.
    pub fn speed(&self) -> f32 {
        self.speed
    }

    /// What is being played.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// Replaces the scene with that of the reel's frame.
    fn cut(&mut self) {
        let mut old = mem::replace(&mut self.scene, empty_scene(&self.game, &self.recording));
        old.finish();
        let notices = std::iter::from_fn(|| old.poll_event());
        (self.events).extend(notices.filter(|event| !matches!(event, SceneEvent::Event(_))));
        self.shown.clear();
        self.feed(true);
        self.show(self.reel.tick().into());
    }

    /// Gives the scene the reel's frame, as a snapshot.
    fn feed(&mut self, is_first: bool) {
        let (tick, update) = (self.reel.tick(), &mut self.update);
        update.snapshot = Some(tick);
        update.entities.extend(self.reel.entities());
        let is_gone = |id: &NetId| (update.entities.binary_search_by_key(id, |it| it.id)).is_err();
        let gone = self.shown.drain(..).filter(is_gone);
        update.removed.extend(gone.map(|id| Removal::new(id, tick)));
        self.shown.extend(update.entities.iter().map(|it| it.id));
        let past = &self.reel.past;
        update.global = (is_first || past.global_tick >= tick).then(|| past.global.clone());
        (self.reel).take_events(|event| update.events.push(TimedEvent::new(tick, event)));
        let taken = handle_recorded(&mut self.scene, update);
        debug_assert!(taken.is_ok(), "its events are moved out after each call");
        self.collect_events();
    }

    fn show(&mut self, time: TickTime) {
        self.time = time;
        show_recorded(&mut self.scene, time);
        self.collect_events();
    }

    fn collect_events(&mut self) {
        (self.events).extend(std::iter::from_fn(|| self.scene.poll_event()));
        (self.events).drain(..self.events.len().saturating_sub(Load::CAP.items));
    }
}

fn empty_scene<G: Game>(game: &Arc<G>, recording: &Recording) -> Scene<G> {
    let mut config = SceneConfig::default();
    config.prediction = false;
    let rate = Some(recording.tick_rate());
    Scene::new(Arc::clone(game), InputTiming::Stamped, rate, config)
}
