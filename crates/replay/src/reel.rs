//! A recording read tick by tick, as the whole world or through one player's eyes.
//!
//! A player sees its own entities in the present, and the others at the view time of its input. So the
//! reel keeps as much of the past as a server can rewind.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tickwire_delta::View;
use tickwire_delta::internal::redact;
use tickwire_game::{EntityUpdate, Game, NetId, StampedInput, Tick, TickTime};
use tickwire_replica::internal::journal::{Basis, Entry, Hearers, Observation, Terms, Told};
use tickwire_replica::{PlayerId, Team};

use crate::format::{Item, ViewChange};
use crate::past::Past;
use crate::recording::Reader;
use crate::{Recording, ReplayError};

/// Kept beyond the longest rewind, for the snapshot that it starts from.
const SPARE: Duration = Duration::from_millis(500);
/// The most events that wait for the viewer. The oldest make room.
const MAX_EVENTS: usize = 1 << 20;

pub(crate) struct Reel<G: Game> {
    reader: Reader<G>,
    span: u64,
    pub(crate) past: Past<G>,
    /// Each one's user.
    pub(crate) players: BTreeMap<PlayerId, String>,
    pub(crate) viewer: Option<Viewer<G>>,
    /// Those that have not been taken, oldest first.
    events: VecDeque<Told<G>>,
}

pub(crate) struct Viewer<G: Game> {
    pub(crate) id: PlayerId,
    team: Option<Team>,
    /// The ticks by which it draws others behind, as of its last input that said.
    lag: f64,
    /// For each entity, the captures at which it entered the view and left it, oldest first.
    stays: BTreeMap<NetId, Vec<(Tick, Option<Tick>)>>,
    /// Its input for the last frame.
    pub(crate) input: Option<StampedInput<G::Input>>,
    /// What the rules asked `as_seen_by` about, for that frame.
    pub(crate) rewinds: BTreeMap<NetId, Basis>,
}

impl<G: Game> Reel<G> {
    /// A reel at the first frame from `tick` on, or else at the last.
    pub(crate) fn at(
        recording: &mut Recording,
        tick: Tick,
        viewer: Option<PlayerId>,
    ) -> Result<Self, ReplayError> {
        let setup = &recording.header.setup;
        let span = viewer.map_or(0, |_| setup.rate.ticks_covering(setup.max_rewind + SPARE));
        let mut reel = Self {
            // A tick's inputs and events come before a key of that tick.
            reader: recording.read_from(tick - span - 1)?,
            span,
            past: Past::new(span),
            players: BTreeMap::new(),
            viewer: viewer.map(Viewer::new),
            events: VecDeque::new(),
        };
        while reel.past.tick().is_none_or(|now| now < tick) {
            reel.take_events(|_| {});
            if !reel.advance(recording)? {
                break;
            }
        }
        Ok(reel)
    }

    /// That of the last frame.
    pub(crate) fn tick(&self) -> Tick {
        self.past.tick().unwrap_or_default()
    }

    /// Reads up to the next tick's frame, which after a gap is a later one. `false` at the end.
    pub(crate) fn advance(&mut self, recording: &mut Recording) -> Result<bool, ReplayError> {
        if let Some(viewer) = &mut self.viewer {
            viewer.input = None;
            viewer.rewinds.clear();
        }
        let before = self.past.tick();
        while let Some(item) = self.reader.next(recording)? {
            self.handle(item);
            if self.past.tick() > before {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn handle(&mut self, item: Item<G>) {
        let oldest = self.tick() - self.span;
        match item {
            Item::Key { after_gap } => {
                self.players.clear();
                if after_gap {
                    self.past = Past::new(self.span);
                    self.events.clear();
                }
            }
            Item::Joined(player, user_id, _) => _ = self.players.insert(player, user_id),
            Item::Left(player) => _ = self.players.remove(&player),
            Item::Frame(changes) => self.past.apply(changes),
            Item::Entry(Entry::Event(told)) => {
                self.events
                    .drain(..self.events.len().saturating_sub(MAX_EVENTS - 1));
                self.events.push_back(told);
            }
            Item::Input(player, input) => {
                if let Some(viewer) = self.viewer_if(player) {
                    let lag = input.view_time.map(|time| -time.since(input.tick));
                    (viewer.lag, viewer.input) = (lag.unwrap_or(viewer.lag), Some(input));
                }
            }
            Item::View(change) => {
                if let Some(viewer) = self.viewer_if(change.player) {
                    viewer.handle_view(change, oldest);
                }
            }
            Item::Entry(Entry::Observed(Observation::Rewind(player, id, basis))) => {
                if let Some(viewer) = self.viewer_if(player) {
                    viewer.rewinds.insert(id, basis);
                }
            }
            Item::Entry(_) => {}
        }
    }

    fn viewer_if(&mut self, player: PlayerId) -> Option<&mut Viewer<G>> {
        self.viewer.as_mut().filter(|viewer| viewer.id == player)
    }

    /// The time at which entities that are not the viewer's own are drawn.
    pub(crate) fn view_time(&self) -> TickTime {
        let lag = self.viewer.as_ref().map_or(0.0, |viewer| viewer.lag);
        self.past.nearest(TickTime::from(self.tick()).offset(-lag))
    }

    /// What is drawn at the last frame, in order of id.
    pub(crate) fn entities(&self) -> impl Iterator<Item = EntityUpdate<G::Entity>> {
        let (now, time) = (self.tick(), self.view_time());
        let is_away = |viewer: &Viewer<G>| !self.players.contains_key(&viewer.id);
        let is_dark = self.viewer.as_ref().is_some_and(is_away);
        let lives = self.past.lives().filter(move |_| !is_dark);
        lives.filter_map(move |(id, life)| {
            let Some(viewer) = &self.viewer else {
                let mut update = EntityUpdate::new(id, now, life.present()?.clone());
                update.teleports = life.terms.teleports;
                return Some(update);
            };
            let controlled = viewer.controls(life.terms);
            let time = if controlled { now.into() } else { time };
            (controlled || viewer.sees(id, time.tick())).then_some(())?;
            let sample = (self.past).between(id, (time.tick(), time.tick().next()), time)?;
            let state = redact(&sample.state, viewer.view_of(life.terms));
            let mut update = EntityUpdate::new(id, now, state);
            (update.teleports, update.controlled) = (sample.teleports, controlled);
            Some(update)
        })
    }

    /// Hands `take` the events that the viewer gets by the last frame.
    pub(crate) fn take_events(&mut self, mut take: impl FnMut(G::Event)) {
        let (now, seen) = (self.tick(), self.view_time().tick());
        let Some(viewer) = &self.viewer else {
            return self.events.drain(..).for_each(|told| take(told.event));
        };
        let is_in_world = self.players.contains_key(&viewer.id);
        self.events.retain(|told| {
            let is_own = matches!(told.hearers, Hearers::Seeing(_, Some(by)) if by == viewer.id);
            // No event is dated beyond the next tick.
            let is_due = is_own || told.tick <= seen || told.tick > now.next();
            if is_due && is_in_world && (is_own || viewer.hears(told)) {
                take(told.event.clone());
            }
            !is_due
        });
    }

    /// The events of the last frame, whoever they were for. Call it before they are taken.
    pub(crate) fn last_events(&self) -> impl Iterator<Item = &Told<G>> {
        self.events.iter().filter(|told| told.tick == self.tick())
    }
}

impl<G: Game> Viewer<G> {
    fn new(id: PlayerId) -> Self {
        Self {
            id,
            team: None,
            lag: 0.0,
            stays: BTreeMap::new(),
            input: None,
            rewinds: BTreeMap::new(),
        }
    }

    pub(crate) fn controls(&self, terms: Terms) -> bool {
        terms.controlled && terms.owner == Some(self.id)
    }

    /// Which of an entity's fields it gets.
    pub(crate) fn view_of(&self, terms: Terms) -> View {
        if terms.owner == Some(self.id) {
            View::Owner
        } else if self.team.is_some() && self.team == terms.team {
            View::Team
        } else {
            View::Public
        }
    }

    pub(crate) fn sees(&self, id: NetId, tick: Tick) -> bool {
        let mut stays = self.stays.get(&id).into_iter().flatten();
        stays.any(|&(entered, left)| entered <= tick && left.is_none_or(|left| tick < left))
    }

    fn hears(&self, told: &Told<G>) -> bool {
        // An entity that the event ended leaves the view with the capture that brings the event.
        let saw = |id| {
            let mut stays = self.stays.get(id).into_iter().flatten();
            stays.any(|(_, left)| left.is_none_or(|left| told.tick <= left))
        };
        match &told.hearers {
            Hearers::All => true,
            Hearers::Player(player) => *player == self.id,
            Hearers::Seeing(ids, _) => ids.iter().any(saw),
        }
    }

    fn handle_view(&mut self, mut change: ViewChange, oldest: Tick) {
        self.team = change.team;
        change.entered.sort_unstable();
        let left = change.left.unwrap_or_else(|| {
            let is_missing = |id: &NetId| change.entered.binary_search(id).is_err();
            self.stays.keys().copied().filter(is_missing).collect()
        });
        for id in left {
            if let Some((_, left)) = self.stays.get_mut(&id).and_then(|it| it.last_mut()) {
                left.get_or_insert(change.tick);
            }
        }
        for id in change.entered {
            let stays = self.stays.entry(id).or_default();
            if stays.last().is_none_or(|(_, left)| left.is_some()) {
                stays.push((change.tick, None));
            }
        }
        self.stays.retain(|_, stays| {
            stays.retain(|(_, left)| left.is_none_or(|left| left >= oldest));
            !stays.is_empty()
        });
    }
}
