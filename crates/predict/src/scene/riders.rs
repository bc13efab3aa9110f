//! Drawing an entity on its parent.
//!
//! An entity's own timeline gives its state relative to its parent, and that is put on the parent as
//! the parent is drawn. When the parent changes, the entity moves to where another timeline has it,
//! up to a round trip of motion away. So each frame is remembered for the entities to which that can
//! happen, and the gap to it is added to what is drawn and taken away evenly.
//!
//! What must stay true: what is drawn is in world terms, a child is drawn attached only
//! while its parent is in it too, and no gap is closed across a teleport.

use std::mem;

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_game::internal::attachment::{self, Stance};
use tickwire_game::internal::motion;
use tickwire_game::{Game, NetId, TickTime};

use super::Scene;
use super::handover::STRETCH;
use crate::DrawnId;
use crate::moment::Moment;
use crate::track::Track;

/// The entities that have a parent, or may have one in the next frame.
#[derive_where(Default)]
pub(super) struct Riders<E> {
    all: FxHashMap<DrawnId, Rider<E>>,
    /// Counts the frames.
    frame: u64,
    /// Empty between frames.
    due: Vec<DrawnId>,
}

#[derive_where(Default)]
struct Rider<E> {
    /// The last frame that has looked at it.
    frame: u64,
    /// The last frame in which it was predicted, and so could change its parent without notice.
    predicted: u64,
    /// `None` until it has been drawn.
    drawing: Option<Drawing<E>>,
}

/// An entity as one frame drew it.
struct Drawing<E> {
    /// Its state on its own timeline.
    own: E,
    /// That of the frame before, and how many ticks earlier that was.
    earlier: Option<(E, f64)>,
    /// What was drawn, if not `own`.
    placed: Option<E>,
    /// `None` if its parent was missing, and it stayed where it was.
    footing: Option<Footing>,
    teleports: u8,
    gap: Option<Gap<E>>,
}

/// What an entity's place is worked out from. While that stays the same, it moves smoothly.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Footing {
    parent: Option<NetId>,
    is_crossing: bool,
}

/// Where an entity would have been drawn if its footing had not changed, and where that put it.
struct Gap<E> {
    from: E,
    to: E,
    /// Both in ticks.
    length: f64,
    left: f64,
}

/// One frame's work.
struct Pass<'a, E> {
    riders: &'a mut Riders<E>,
    /// The render time of the frame before, and the ticks since.
    before: Option<TickTime>,
    ticks: f64,
}

impl<E> Drawing<E> {
    fn plain(own: E, teleports: u8) -> Self {
        Self {
            own,
            earlier: None,
            placed: None,
            footing: Some(Footing::default()),
            teleports,
            gap: None,
        }
    }

    fn drawn(&self) -> &E {
        self.placed.as_ref().unwrap_or(&self.own)
    }
}

impl<E> Gap<E> {
    fn apply<G: Game<Entity = E>>(&self, state: &mut E) {
        let weight = (self.left / self.length) as f32;
        motion::nudge::<G>(state, &self.to, &self.from, weight);
    }
}

impl<E> Riders<E> {
    /// Whether an entity is drawn elsewhere than its own timeline has it.
    pub(super) fn moves(&self, id: NetId) -> bool {
        (self.drawing(DrawnId::Server(id))).is_some_and(|it| it.placed.is_some())
    }

    fn drawing(&self, id: DrawnId) -> Option<&Drawing<E>> {
        self.all.get(&id)?.drawing.as_ref()
    }
}

impl<G: Game> Scene<G> {
    /// What to draw for an entity whose own timeline has it as `own`, and the parent that it is on.
    pub(super) fn place(&self, id: DrawnId, own: G::Entity) -> Option<(G::Entity, Option<NetId>)> {
        let parent = G::parent(&own);
        match self.riders.drawing(id) {
            Some(drawing) if drawing.placed.is_some() || parent.is_some() => {
                let parent = drawing.footing.and_then(|footing| footing.parent);
                Some((drawing.drawn().clone(), parent))
            }
            // No frame has passed since it appeared.
            _ => {
                let find = |id| Some(Stance::of(self.own_state(self.remote.drawn(id)?).0));
                Some((Stance::of(own).place::<G>(&find)?, parent))
            }
        }
    }

    pub(crate) fn is_placed(&self, id: NetId) -> bool {
        self.riders.moves(id)
    }

    /// Call it before a state with a parent is taken in, while the scene is still the last frame's.
    pub(super) fn watch_rider(&mut self, id: NetId) {
        if !self.riders.all.contains_key(&DrawnId::Server(id)) {
            let own = self.remote.drawn(id).map(|track| self.own_state(track));
            let rider = Rider {
                drawing: own.map(|(own, teleports)| Drawing::plain(own, teleports)),
                ..Rider::default()
            };
            self.riders.all.insert(DrawnId::Server(id), rider);
        }
    }

    /// Does without a frame what one would, so that a scene which is never advanced does not grow.
    pub(super) fn forget_gone_riders(&mut self) {
        let is_gone = |id| self.remote.get(id).or(self.remote.drawn(id)).is_none();
        (self.riders.all).retain(|id, _| !id.net_id().is_some_and(is_gone));
    }

    /// Places the riders. Call it last in a frame, which is `ticks` after render time `before`.
    pub(super) fn advance_riders(&mut self, before: Option<TickTime>, ticks: f64) {
        let mut riders = mem::take(&mut self.riders);
        riders.frame += 1;
        let frame = riders.frame;
        for id in self.predicted_ids() {
            riders.all.entry(DrawnId::Server(id)).or_default().predicted = frame;
        }
        self.watch_boarded(&mut riders);
        let mut due = mem::take(&mut riders.due);
        due.extend(riders.all.keys());
        // The order decides where a cycle is cut, and a hash map's differs between platforms.
        due.sort_unstable();
        let mut pass = Pass {
            riders: &mut riders,
            before,
            ticks,
        };
        for id in due.drain(..).filter_map(DrawnId::net_id) {
            self.follow(&mut pass, id, G::MAX_ANCESTORS);
        }
        for (key, own) in self.predictor.spawns.unconfirmed(self.moment()) {
            let id = DrawnId::Predicted(key);
            let last = (pass.riders.all.get_mut(&id)).and_then(|rider| rider.drawing.take());
            let drawing = self.next_drawing(&mut pass, (own, 0), None, last, G::MAX_ANCESTORS);
            let rider = pass.riders.all.entry(id).or_default();
            (rider.predicted, rider.drawing) = (frame, drawing);
        }
        riders.all.retain(|id, rider| {
            let track = id.net_id().and_then(|id| self.remote.get(id));
            rider.predicted == frame
                || (rider.frame == frame
                    && rider.drawing.as_ref().is_some_and(|it| it.placed.is_some()))
                || track.is_some_and(|track| track.parents(self.render_time()).next().is_some())
        });
        riders.due = due;
        self.riders = riders;
    }

    /// Gives a last drawing to each member that is drawn on a parent before it has been followed. A
    /// replay can do that, and so can a frame of several ticks.
    fn watch_boarded(&mut self, riders: &mut Riders<G::Entity>) {
        let mut boarded = mem::take(&mut self.predictor.set.boarded);
        for boarding in boarded.drain(..) {
            let own = self
                .remote
                .drawn(boarding.id)
                .map(|it| self.own_state(it).0);
            if own.is_some_and(|own| G::parent(&own).is_some()) {
                let drawn = self.blends.apply(boarding.id, boarding.drawn);
                let rider = riders.all.entry(DrawnId::Server(boarding.id)).or_default();
                (rider.drawing).get_or_insert(Drawing::plain(drawn, boarding.teleports));
            }
        }
        self.predictor.set.boarded = boarded;
    }

    /// The entities that this client's own steps move.
    fn predicted_ids(&self) -> impl Iterator<Item = NetId> {
        // Following each member of a large set would cost more than its steps. Any other is followed
        // from the tick on which it boards.
        let members = self.predictor.set.members().iter();
        let riders =
            members.filter(|it| it.controlled || it.predicted().and_then(G::parent).is_some());
        riders.map(|it| it.id).chain(self.predictor.spawns.copies())
    }

    /// Whether an entity's own timeline is its received states at render time.
    fn is_interpolated(&self, track: &Track<G>) -> bool {
        self.config.interpolation
            && self.predicted_course(track).is_none()
            && !self.predictor.spawns.is_handing_over(track.id)
    }

    /// Gives a rider this frame's drawing, unless it has it. Until then it has none, so a cycle
    /// between two timelines ends at an entity that stays where it was.
    fn follow(&self, pass: &mut Pass<'_, G::Entity>, id: NetId, depth: usize) {
        let (frame, all) = (pass.riders.frame, &mut pass.riders.all);
        let rider = all.get_mut(&DrawnId::Server(id));
        let Some(rider) = rider.filter(|rider| rider.frame != frame) else {
            return;
        };
        rider.frame = frame;
        let last = rider.drawing.take();
        let Some(track) = self.remote.drawn(id) else {
            return;
        };
        let as_spawn = || all.remove(&DrawnId::Predicted(track.spawn_key?))?.drawing;
        let own = self.own_state(track);
        // The frame that removes an entity shows where it ended, with no gap left to close.
        let goes_on = self.remote.get(id).is_some() || G::parent(&own.0).is_some();
        let last = last.or_else(as_spawn).filter(|_| goes_on);
        let interpolated = Some(track).filter(|track| self.is_interpolated(track));
        let teleports = own.1;
        let drawing = (self.next_drawing(pass, own, interpolated, last, depth)).or_else(|| {
            // A member can be predicted on a parent that has yet to appear. It waits at render time.
            let own = track.draw(self.moment());
            Some(Drawing {
                placed: Some(self.on_parent(pass, own.clone(), depth)?),
                footing: None,
                ..Drawing::plain(own, teleports)
            })
        });
        if let Some(rider) = pass.riders.all.get_mut(&DrawnId::Server(id)) {
            rider.drawing = drawing;
        }
    }

    fn next_drawing(
        &self,
        pass: &mut Pass<'_, G::Entity>,
        (own, teleports): (G::Entity, u8),
        interpolated: Option<&Track<G>>,
        last: Option<Drawing<G::Entity>>,
        depth: usize,
    ) -> Option<Drawing<G::Entity>> {
        let (moment, parent) = (self.moment(), G::parent(&own));
        let mut placed = None;
        if parent.is_some() {
            placed = self.on_parent(pass, own.clone(), depth);
            if placed.is_none() {
                return last.map(|last| Drawing {
                    placed: Some(last.drawn().clone()),
                    footing: None,
                    ..last
                });
            }
        }
        let crossing = interpolated.and_then(|track| track.crossing(moment));
        let is_crossing = crossing.is_some_and(|crossing| {
            let state = placed.get_or_insert_with(|| own.clone());
            crossing.apply::<G>(state, &|id| self.received(id, moment))
        });
        let footing = Some(Footing {
            parent,
            is_crossing,
        });

        let (mut gap, mut earlier) = (None, None);
        if let Some(last) = last.filter(|last| last.teleports == teleports) {
            gap = if last.footing == footing {
                last.gap.and_then(|gap| {
                    let left = gap.left - pass.ticks;
                    (left > 0.0).then_some(Gap { left, ..gap })
                })
            } else {
                let length = STRETCH * moment.lead();
                Some(Gap {
                    from: self.carry_on(pass, &last, interpolated, depth),
                    to: placed.as_ref().unwrap_or(&own).clone(),
                    length,
                    left: length,
                })
            };
            earlier = Some((last.own, pass.ticks));
        }
        if let Some(gap) = &gap {
            gap.apply::<G>(placed.get_or_insert_with(|| own.clone()));
        }
        Some(Drawing {
            own,
            earlier,
            placed,
            footing,
            teleports,
            gap,
        })
    }

    /// Where an entity would be drawn in this frame, if it went on as in the `last`.
    fn carry_on(
        &self,
        pass: &mut Pass<'_, G::Entity>,
        last: &Drawing<G::Entity>,
        interpolated: Option<&Track<G>>,
        depth: usize,
    ) -> G::Entity {
        let mut state = last.drawn().clone();
        match (last.footing, interpolated) {
            // By its true motion, so there is no gap if all concerned are drawn at render time.
            (Some(_), Some(track)) => {
                let at = |render| {
                    let mut moment = self.moment();
                    moment.times.render = render;
                    let find = |id| self.received(id, moment);
                    find(track.id)?.place::<G>(&find)
                };
                if let Some((from, to)) = at(pass.before).zip(at(self.times.render)) {
                    motion::nudge::<G>(&mut state, &from, &to, 1.0);
                }
            }
            (Some(footing), None) if !footing.is_crossing => {
                let mut own = last.own.clone();
                if let Some((earlier, ticks)) = last.earlier.as_ref().filter(|it| it.1 > 0.0) {
                    let frames = (pass.ticks / ticks).min(2.0) as f32;
                    motion::nudge::<G>(&mut own, earlier, &last.own, frames);
                }
                if let Some(placed) = self.on_parent(pass, own, depth) {
                    state = placed;
                    last.gap.iter().for_each(|gap| gap.apply::<G>(&mut state));
                }
            }
            _ => {}
        }
        state
    }

    /// A state put on its parent as this frame draws that. `None` if it does not.
    fn on_parent(
        &self,
        pass: &mut Pass<'_, G::Entity>,
        mut state: G::Entity,
        depth: usize,
    ) -> Option<G::Entity> {
        let Some(parent) = G::parent(&state) else {
            return Some(state);
        };
        self.follow(pass, parent, depth.checked_sub(1)?);
        match pass.riders.all.get(&DrawnId::Server(parent)) {
            Some(rider) => attachment::set_down::<G>(&mut state, rider.drawing.as_ref()?.drawn()),
            None => {
                let (parent, _) = self.own_state(self.remote.drawn(parent)?);
                attachment::set_down::<G>(&mut state, &parent);
            }
        }
        Some(state)
    }

    /// An entity at a render time, whatever timeline it is drawn on.
    fn received(&self, id: NetId, moment: Moment<'_>) -> Option<Stance<G::Entity>> {
        let track = self.remote.get(id).or_else(|| self.remote.drawn(id))?;
        Some(Stance {
            state: track.as_received(moment),
            crossing: track.crossing(moment),
        })
    }

    /// An entity on its own timeline, and the teleports that this has shown.
    pub(super) fn own_state(&self, track: &Track<G>) -> (G::Entity, u8) {
        let course = self.course_of(track);
        (self.blends.apply(track.id, course.state), course.teleports)
    }
}
