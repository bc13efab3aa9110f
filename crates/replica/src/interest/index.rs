//! The world at one capture, sorted by how each entity can be seen.
//!
//! An entity is in the grid if distance decides, and otherwise in a short list that every query
//! reads. Ranges are squared distances in interest radii, so no square root is taken.

use std::hint::select_unpredictable;

use tickwire_game::Game;

use super::grid::Grid;
use super::visibility::{EntitySample, Eye, Visibility, VisibilityState};
use crate::{InterestShape, Player, PlayerId, Team, World, WorldConfig};

/// In place of a range: just outside the radius, where only what was in view stays in view.
pub(super) const IN_MARGIN: f32 = 2.0;
/// In place of a range: beyond the margin.
pub(super) const OUT_OF_RANGE: f32 = 3.0;

/// Where everything was at a capture, indexed for the question of who sees what.
#[derive(Debug, Default)]
pub(crate) struct InterestIndex {
    radius: f32,
    outer_radius: f32,
    shape: InterestShape,
    /// By slot.
    pub(super) samples: Vec<Option<EntitySample>>,
    /// The entities that are seen by distance.
    pub(super) grid: Grid,
    /// The entities that are seen from any distance, by all or by a team.
    pub(super) from_anywhere: Vec<u32>,
    /// The entities that their owners see from any distance, sorted.
    by_owner: Vec<(PlayerId, u32)>,
    /// Sorted by player.
    viewers: Vec<Viewer>,
}

/// Which variant of the distance test to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DistanceRule {
    /// The configured shape, with hysteresis.
    Configured,
    /// As a stock server has it: on the ground plane, without hysteresis.
    Stock,
}

/// One player's point of view.
#[derive(Clone, Copy, Debug)]
pub(super) struct Viewer {
    pub(super) player: PlayerId,
    pub(super) first_event: u64,
    team: Option<Team>,
    pub(super) eye: Eye,
    pub(super) planar: bool,
    inner_squared: f32,
    outer_squared: f32,
}

impl InterestIndex {
    pub(crate) fn new(config: &WorldConfig) -> Self {
        let radius = config.interest_radius;
        let outer_radius = radius * (1.0 + config.interest_hysteresis);
        Self {
            radius,
            outer_radius,
            shape: config.interest_shape,
            grid: Grid::new(outer_radius),
            ..Self::default()
        }
    }

    pub(crate) fn rebuild<G: Game>(&mut self, world: &World<G>) {
        self.samples.clear();
        self.grid.clear();
        self.from_anywhere.clear();
        self.by_owner.clear();
        for (slot, record) in world.entities.iter() {
            let sample = record.sample(slot);
            self.insert(slot, &sample.state);
            let len = self.samples.len().max(slot as usize + 1);
            self.samples.resize(len, None);
            self.samples[slot as usize] = Some(sample);
        }
        self.grid.sort();
        self.by_owner.sort_unstable();

        self.viewers.clear();
        for (player, state) in world.players() {
            let viewer = self.viewer_at(player, state, state.eye);
            self.viewers.push(viewer);
        }
    }

    pub(super) fn viewer_at<G: Game>(
        &self,
        player: PlayerId,
        state: &Player<G>,
        eye: Eye,
    ) -> Viewer {
        let eye = match eye {
            _ if self.radius.is_infinite() => Eye::Everywhere,
            Eye::At(at) => Eye::At(self.ground_first(at)),
            other => other,
        };
        Viewer {
            player,
            first_event: state.first_event,
            team: state.team,
            eye,
            planar: self.shape != InterestShape::Sphere,
            inner_squared: self.radius * self.radius,
            outer_squared: self.outer_radius * self.outer_radius,
        }
    }

    fn insert(&mut self, slot: u32, state: &VisibilityState) {
        if let Some(owner) = state.owner
            && (state.controlled || state.visibility == Visibility::Owner)
        {
            self.by_owner.push((owner, slot));
        }
        match (state.visibility, state.position) {
            (Visibility::Never | Visibility::Owner, _) => {}
            (Visibility::Distance, Some(_)) if self.radius.is_infinite() => {}
            (Visibility::Distance, Some(at)) => self.grid.insert(slot, self.ground_first(at)),
            _ => self.from_anywhere.push(slot),
        }
    }

    /// Orders viewers so that those near each other mostly come together.
    pub(crate) fn locality(&self, player: PlayerId) -> u64 {
        let [x, y, _] = match self
            .viewer(player, DistanceRule::Configured)
            .map(|one| one.eye)
        {
            Some(Eye::At(at)) => at.map(|axis| axis / self.radius),
            _ => [0.0; 3],
        };
        // Strips two radii wide, each walked along y. Flipping the sign bit sorts negatives first.
        let rising = |axis: f32| u64::from((axis as i32).cast_unsigned() ^ 1 << 31);
        rising(x / 2.0) << 32 | rising(y * 8.0)
    }

    pub(super) fn viewer(&self, player: PlayerId, rule: DistanceRule) -> Option<Viewer> {
        let nth = self.viewers.binary_search_by_key(&player, |one| one.player);
        Some(self.viewers[nth.ok()?].under(rule))
    }

    pub(super) fn by_owner(&self, player: PlayerId) -> impl Iterator<Item = u32> {
        let start = self.by_owner.partition_point(|(owner, _)| *owner < player);
        let rest = self.by_owner[start..].iter();
        rest.map_while(move |(owner, slot)| (*owner == player).then_some(*slot))
    }

    /// The distance of an entity as [`Viewer::range`] gives it, if the viewer sees it.
    pub(super) fn if_visible(
        &self,
        viewer: &Viewer,
        state: &VisibilityState,
        was_seen: impl FnOnce() -> bool,
    ) -> Option<f32> {
        let owned = state.owner == Some(viewer.player);
        let seen = match (state.visibility, state.position) {
            _ if owned && state.controlled => true,
            (Visibility::Distance, Some(at)) => {
                return viewer.range(self.ground_first(at), was_seen);
            }
            (Visibility::Distance | Visibility::Always, _) => true,
            (Visibility::Never, _) => false,
            (Visibility::Team(team), _) => viewer.team == Some(team),
            (Visibility::Owner, _) => owned,
        };
        seen.then_some(0.0)
    }

    /// Reorders the axes so that height comes last.
    fn ground_first(&self, [x, y, z]: [f32; 3]) -> [f32; 3] {
        match self.shape {
            InterestShape::PlanarXz => [x, z, y],
            _ => [x, y, z],
        }
    }
}

impl Viewer {
    pub(super) fn under(mut self, rule: DistanceRule) -> Self {
        if rule == DistanceRule::Stock {
            self.planar = true;
            self.outer_squared = self.inner_squared;
        }
        self
    }

    /// The squared distance to a point in interest radii, if the point is in view.
    fn range(&self, at: [f32; 3], was_seen: impl FnOnce() -> bool) -> Option<f32> {
        let range = self.rough_range(at);
        (range <= 1.0 || (range == IN_MARGIN && was_seen())).then_some(range.min(1.0))
    }

    /// As [`Self::range`], or [`IN_MARGIN`], or [`OUT_OF_RANGE`].
    #[inline]
    pub(super) fn rough_range(&self, at: [f32; 3]) -> f32 {
        let eye = match self.eye {
            Eye::At(eye) => eye,
            Eye::Everywhere => return 0.0,
            Eye::Nowhere => return OUT_OF_RANGE,
        };
        let [dx, dy, dz] = [eye[0] - at[0], eye[1] - at[1], eye[2] - at[2]];
        let squared = dx * dx + dy * dy + if self.planar { 0.0 } else { dz * dz };
        let beyond = select_unpredictable(squared <= self.outer_squared, IN_MARGIN, OUT_OF_RANGE);
        let within = (squared / self.inner_squared).min(1.0);
        select_unpredictable(squared <= self.inner_squared, within, beyond)
    }
}
