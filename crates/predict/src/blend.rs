//! Moving an entity from one timeline to another without a jump.
//!
//! An entity is drawn at the predicted time or at render time, a round trip or more apart. When it
//! changes sides, the distance between the two is added to what is drawn and taken away evenly, so
//! that it runs faster or slower for a while. A correction is different: it is short, and goes with
//! the [`Smoother`](crate::smoother::Smoother).
//!
//! What must stay true: an entity that is waiting for its timeline to reach it does not go back to
//! meet it, and a blend never spans a teleport.

use derive_where::derive_where;
use rustc_hash::FxHashMap;
use tickwire_game::internal::motion;
use tickwire_game::{Game, NetId};

/// After this many times its length, a blend stops waiting for a timeline that only creeps.
const PATIENCE: f64 = 4.0;

/// The entities that are between two timelines.
#[derive_where(Default)]
pub(crate) struct Blends<G: Game>(FxHashMap<NetId, Blend<G::Entity>>);

/// An entity on the timeline that it is moving to.
pub(crate) struct Course<E> {
    /// How that timeline draws it in this frame.
    pub(crate) state: E,
    /// The teleports that it has drawn.
    pub(crate) teleports: u8,
    /// Where it is known to go later.
    pub(crate) heading: Option<[f32; 3]>,
}

struct Blend<E> {
    /// What was drawn at the change, and what the new timeline had then.
    from: E,
    to: E,
    teleports: u8,
    /// How much of their difference is left.
    weight: f32,
    /// In ticks.
    length: f64,
    age: f64,
    /// Where the new timeline had it in the last frame.
    last: Option<[f32; 3]>,
}

impl<G: Game> Blends<G> {
    /// Leads an entity from the state in which it is `drawn` onto `course`, over about `ticks`.
    pub(crate) fn start(
        &mut self,
        id: NetId,
        drawn: G::Entity,
        course: Course<G::Entity>,
        ticks: f64,
    ) {
        let blend = Blend {
            last: G::position(&course.state),
            from: drawn,
            to: course.state,
            teleports: course.teleports,
            weight: 1.0,
            length: ticks.max(f64::EPSILON),
            age: 0.0,
        };
        self.0.insert(id, blend);
    }

    pub(crate) fn stop(&mut self, id: NetId) {
        self.0.remove(&id);
    }

    /// Moves every blend on by `ticks`. `course_of` gives nothing for an entity that is gone.
    pub(crate) fn advance(
        &mut self,
        ticks: f64,
        course_of: impl Fn(NetId) -> Option<Course<G::Entity>>,
    ) {
        self.0.retain(|id, blend| {
            let Some(course) = course_of(*id).filter(|it| it.teleports == blend.teleports) else {
                return false;
            };
            let here = G::position(&course.state);
            let last = std::mem::replace(&mut blend.last, here);
            let closes =
                |from, to| Self::share_closed(blend, from, to).filter(|share| *share > 0.0);
            let closed = closes(last, here).or(closes(here, course.heading).map(|_| 0.0));
            let limit = closed.filter(|_| blend.age < PATIENCE * blend.length);
            blend.weight -= ((ticks / blend.length) as f32).min(limit.unwrap_or(1.0));
            blend.age += ticks;
            blend.weight > 0.0
        });
    }

    /// What to draw for an entity, given its state on its own timeline.
    pub(crate) fn apply(&self, id: NetId, mut state: G::Entity) -> G::Entity {
        if let Some(blend) = self.0.get(&id) {
            motion::nudge::<G>(&mut state, &blend.to, &blend.from, blend.weight);
        }
        state
    }

    /// The share of a blend's distance that a move from `a` to `b` makes up.
    fn share_closed(
        blend: &Blend<G::Entity>,
        a: Option<[f32; 3]>,
        b: Option<[f32; 3]>,
    ) -> Option<f32> {
        let (from, to) = (G::position(&blend.from)?, G::position(&blend.to)?);
        crate::state::share_along([to, from], [a?, b?])
    }
}
