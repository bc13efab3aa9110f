//! What a client draws in each frame, and what it had been told by then.

use std::collections::{BTreeSet, VecDeque};
use std::mem::{Discriminant, discriminant};

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_client::Client;
use tickwire_game::internal::attachment::in_world;
use tickwire_game::{EntityUpdate, Game, NetId, SpawnKey, Tick, TickTime, Update};
use tickwire_predict::{DrawnId, Scene, internal};

pub(super) type Point = [f32; 3];

/// Rewinds are compared on one tick in this many, which keeps the check cheap.
const SAMPLING: u64 = 5;
/// How many ticks behind render time an entity's states are kept.
const KEPT_TICKS: u64 = 256;
/// Of more updates than this in one frame, the client may have merged some.
const MANY_UPDATES: usize = 200;

/// A client's frames that have not been checked yet.
#[derive_where(Default)]
pub(crate) struct Film<G: Game> {
    pub(super) frames: Vec<Frame<G::Entity>>,
    /// The news for the frame in progress.
    news: News<G::Entity>,
    /// What the last frame drew, and whether the client controlled it.
    drawn: Vec<(NetId, bool)>,
}

pub(super) struct Frame<E> {
    pub(super) news: News<E>,
    pub(super) render: TickTime,
    pub(super) predicted: Tick,
    /// Those that have a position.
    pub(super) figures: Vec<Figure>,
    /// Where `Client::entity` has those that this frame no longer draws, unless attachment moves them.
    pub(super) removed: Vec<(NetId, Point)>,
}

#[derive_where(Default)]
pub(super) struct News<E> {
    updates: usize,
    snapshots: Vec<Tick>,
    states: Vec<(NetId, State<E>)>,
    /// Those whose states came over the reliable stream.
    oversized: Vec<NetId>,
    removals: Vec<NetId>,
    members: Vec<NetId>,
    pub(super) births: Vec<Birth>,
}

#[derive(Clone, Copy)]
pub(super) struct Birth {
    pub(super) id: NetId,
    pub(super) tick: Tick,
    pub(super) at: Option<Point>,
    /// The server's key, and the index of the entity whose step it was.
    pub(super) origin: Option<(SpawnKey, u32)>,
}

#[derive_where(Clone, Copy)]
pub(super) struct State<E> {
    pub(super) tick: Tick,
    /// Relative to `on`, if it has that parent.
    pub(super) at: Option<Point>,
    pub(super) on: Option<NetId>,
    pub(super) teleports: u8,
    pub(super) resting: bool,
    pub(super) controlled: bool,
    /// It is the one in which the entity was despawned.
    pub(super) is_last: bool,
    pub(super) kind: Discriminant<E>,
}

pub(super) struct Figure {
    pub(super) id: DrawnId,
    pub(super) at: Point,
    pub(super) controlled: bool,
    pub(super) key: Option<SpawnKey>,
    /// For a predicted spawn, the entity that made it.
    pub(super) parent: Option<NetId>,
    /// Where render time has it, without and with smoothing, if that is between two states. It is
    /// noted in sampled frames, and around control.
    pub(super) interpolated: Option<(Point, Point)>,
    pub(super) ride: Option<Ride>,
}

/// How a figure is drawn on its parent.
pub(super) struct Ride {
    pub(super) on: NetId,
    /// Its parent can be found, and neither of the two is drawn in relative terms.
    pub(super) is_whole: bool,
    /// Where its newest state puts it on the parent as drawn.
    pub(super) place: Option<Point>,
}

/// What a client has been told of recent entities.
#[derive_where(Default)]
pub(super) struct Knowledge<E> {
    entities: FxHashMap<NetId, Dossier<E>>,
    newest: Tick,
    /// The ticks of the recent snapshots.
    pub(super) snapshots: BTreeSet<Tick>,
    /// The newest snapshot when the client last had to pass over an older one.
    pub(super) overtaken: Option<Tick>,
}

#[derive_where(Default)]
pub(super) struct Dossier<E> {
    pub(super) states: VecDeque<State<E>>,
    /// Set if it came with the first state.
    pub(super) birth: Option<Birth>,
    pub(super) was_oversized: bool,
    /// It has been in the predicted set, and so drawn ahead of render time.
    pub(super) was_member: bool,
    /// It left the view and came back.
    pub(super) has_returned: bool,
    pub(super) is_gone: bool,
    /// One of its states has named a parent.
    pub(super) has_ridden: bool,
    /// It has had two places or parents, has been controlled, or has been drawn without its parent.
    pub(super) has_stirred: bool,
    was_drawn: bool,
}

pub(super) fn is_sampled(view: TickTime) -> bool {
    view.tick().0.is_multiple_of(SAMPLING)
}

pub(super) fn distance(a: Point, b: Point) -> f32 {
    (0..3)
        .map(|axis| (a[axis] - b[axis]) * (a[axis] - b[axis]))
        .sum::<f32>()
        .sqrt()
}

/// What rounding can make of arithmetic on points of this size.
pub(super) fn slack(points: &[Point]) -> f32 {
    let largest = points
        .as_flattened()
        .iter()
        .fold(1.0, |most, axis| axis.abs().max(most));
    largest * 1e-4
}

impl<G: Game> Film<G> {
    pub(crate) fn add(&mut self, update: &Update<G>) {
        let news = &mut self.news;
        news.updates += 1;
        news.snapshots.extend(update.snapshot);
        let state = |one: &EntityUpdate<G::Entity>, is_last| State {
            tick: one.tick,
            at: G::position(&one.state),
            on: G::parent(&one.state),
            teleports: one.teleports,
            resting: one.resting,
            controlled: one.controlled,
            is_last,
            kind: discriminant(&one.state),
        };
        let (ends, entities) = (update.ends.iter(), update.entities.iter());
        news.states
            .extend(ends.clone().map(|one| (one.id, state(one, true))));
        news.states
            .extend(entities.clone().map(|one| (one.id, state(one, false))));
        news.removals
            .extend(update.removed.iter().map(|removal| removal.id));
        (news.members).extend(update.set.members.iter().map(|(id, _)| *id));
        if update.snapshot.is_none() {
            news.oversized.extend(entities.clone().map(|one| one.id));
        }
        for birth in &update.births {
            let mut reported = ends.clone().chain(entities.clone());
            news.births
                .extend(reported.find(|one| one.id == birth.id).map(|one| Birth {
                    id: birth.id,
                    tick: birth.tick,
                    at: G::position(&birth.state).filter(|_| G::parent(&birth.state).is_none()),
                    origin: one.spawn_key.zip(birth.parent),
                }));
        }
    }

    pub(crate) fn shoot(&mut self, client: &Client<G>) {
        let scene = client.scene();
        let times = scene.and_then(|scene| scene.render_time().zip(scene.tick()));
        let Some((scene, (render, predicted))) = scene.zip(times) else {
            if scene.is_none() {
                self.news = News::default();
            }
            return self.drawn.clear();
        };
        let figures: Vec<_> = self.figures(scene, render).collect();
        let named = |one: &Figure| Some((one.id.net_id()?, one.controlled));
        let before = std::mem::replace(&mut self.drawn, figures.iter().filter_map(named).collect());
        let removed = before.into_iter().filter_map(|(id, _)| {
            self.drawn
                .iter()
                .all(|(other, _)| *other != id)
                .then_some(())?;
            let last = scene.entity(id).filter(|_| !internal::is_placed(scene, id));
            Some((id, G::position(&last?)?))
        });
        self.frames.push(Frame {
            removed: removed.collect(),
            news: std::mem::take(&mut self.news),
            render,
            predicted,
            figures,
        });
    }

    /// The film that goes on from this one, which keeps only its frames.
    pub(crate) fn sequel(&mut self) -> Self {
        Self {
            frames: Vec::new(),
            news: std::mem::take(&mut self.news),
            drawn: std::mem::take(&mut self.drawn),
        }
    }

    fn figures(&self, scene: &Scene<G>, render: TickTime) -> impl Iterator<Item = Figure> {
        scene.entities().filter_map(move |one| {
            let wanted = |id: &NetId| {
                is_sampled(render) || one.controlled || self.drawn.contains(&(*id, true))
            };
            let interpolated = one.id.net_id().filter(wanted).and_then(|id| {
                let (plain, smoothed) = internal::at_render_time(scene, id)?;
                G::position(&plain).zip(G::position(&smoothed))
            });
            Some(Figure {
                id: one.id,
                at: G::position(&one.state)?,
                controlled: one.controlled,
                key: one.spawn_key,
                parent: one
                    .spawn_key
                    .and_then(|key| internal::parent_of(scene, key)),
                interpolated,
                ride: one.parent.or(G::parent(&one.state)).map(|on| {
                    let parent = scene.entity(on).filter(|it| G::parent(it).is_none());
                    let latest = one.id.net_id().and_then(|id| scene.latest(id));
                    let place = latest.and_then(|it| in_world::<G>(it, |_| parent.as_ref()));
                    Ride {
                        on,
                        is_whole: parent.is_some() && G::parent(&one.state).is_none(),
                        place: place.as_ref().and_then(G::position),
                    }
                }),
            })
        })
    }
}

impl<E> Frame<E> {
    pub(super) fn figure(&self, id: NetId) -> Option<&Figure> {
        self.figures
            .iter()
            .find(|one| one.id == DrawnId::Server(id))
    }
}

impl<E> Knowledge<E> {
    /// Takes in a frame's news, and leaves in it only the starts that are not repeats.
    pub(super) fn learn(&mut self, frame: &mut Frame<E>) {
        (frame.news.births).retain(|birth| !self.entities.contains_key(&birth.id));
        let news = &frame.news;
        for tick in &news.snapshots {
            self.overtaken = (*tick < self.newest)
                .then_some(self.newest)
                .or(self.overtaken);
            self.newest = self.newest.max(*tick);
        }
        if news.updates >= MANY_UPDATES {
            self.overtaken = Some(self.newest);
        }
        let oldest = frame.render.tick() - KEPT_TICKS;
        self.snapshots.extend(&news.snapshots);
        self.snapshots = self.snapshots.split_off(&oldest);
        for (id, state) in &news.states {
            let dossier = self.entities.entry(*id).or_insert_with(|| Dossier {
                birth: news.births.iter().find(|birth| birth.id == *id).copied(),
                ..Dossier::default()
            });
            dossier.has_returned |=
                dossier.is_gone || (news.removals.contains(id) && !state.is_last);
            dossier.was_oversized |= news.oversized.contains(id);
            dossier.has_ridden |= state.on.is_some();
            dossier.has_stirred |= state.controlled
                || (dossier.states.back()).is_some_and(|it| (it.at, it.on) != (state.at, state.on));
            let states = &mut dossier.states;
            states.retain(|old| old.tick != state.tick);
            states.push_back(*state);
            while states.get(1).is_some_and(|next| next.tick < oldest) {
                states.pop_front();
            }
        }
        for id in &news.members {
            self.entities.entry(*id).or_default().was_member = true;
        }
        let ends = news.states.iter().filter(|(_, state)| state.is_last);
        for id in news.removals.iter().chain(ends.map(|(id, _)| id)) {
            self.entities.entry(*id).or_default().is_gone = true;
        }
        for figure in &frame.figures {
            if let Some(dossier) = figure.id.net_id().and_then(|id| self.entities.get_mut(&id)) {
                dossier.has_stirred |= dossier.was_drawn && figure.ride.is_none();
                dossier.was_drawn = true;
            }
        }
        if is_sampled(frame.render) {
            let is_recent =
                |it: &Dossier<E>| it.states.back().is_some_and(|last| last.tick >= oldest);
            (self.entities)
                .retain(|id, it| is_recent(it) || frame.figure(*id).is_some() || !it.is_gone);
        }
    }

    pub(super) fn of(&self, id: NetId) -> Option<&Dossier<E>> {
        self.entities.get(&id)
    }
}

impl<E> Dossier<E> {
    /// The states on either side of `time`.
    pub(super) fn around(&self, time: TickTime) -> Option<(State<E>, State<E>)> {
        let passed = self.states.partition_point(|one| one.tick <= time.tick());
        Some((
            *self.states.get(passed.checked_sub(1)?)?,
            *self.states.get(passed)?,
        ))
    }

    /// Whether it has jumped since before `time`, as far as is known.
    pub(super) fn jumps_after(&self, time: TickTime) -> bool {
        let passed = self.states.partition_point(|one| one.tick < time.tick());
        let mut counts = self
            .states
            .range(passed.saturating_sub(1)..)
            .map(|one| one.teleports);
        let first = counts.next();
        counts.any(|count| Some(count) != first)
    }
}
