//! The rules that say who sees an entity, and how they combine.
//!
//! However a rule is written, it is kept as a table: for each kind of player, how far the entity can
//! be seen. `|` takes the further of two entries and `&` the nearer, so judging never walks a tree.

use std::ops::{BitAnd, BitOr};

use crate::Team;

/// Who sees an entity. Its controller always does.
///
/// Combine them with `|` for either and `&` for both:
///
/// ```
/// use tickwire_replica::Visibility::{Allies, Distance, Within};
///
/// // Its own side sees it as usual, and everyone else from two metres.
/// let stealth = (Allies & Distance) | Within(2.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Visibility {
    /// Players who have it in range of a viewpoint or a lookout in its room. If it has no position,
    /// all who look into that room.
    #[default]
    Distance,
    /// As [`Distance`](Self::Distance), with this radius in place of the viewpoint's or the
    /// lookout's. It may be smaller or larger. If it is negative or NaN, nobody.
    Within(f32),
    /// Players who look into its room, from any distance.
    Room,
    /// Everyone, from any distance and any room.
    Always,
    /// Nobody.
    Never,
    /// This team, from any distance and any room.
    Team(Team),
    /// Its owner and [its own team](crate::World::entity_team), from any distance and any room.
    Allies,
    /// Its owner, from any distance and any room.
    Owner,
}

/// One [`Visibility`], or several that are combined with `|` and `&`.
#[derive(Clone, Debug, PartialEq)]
pub struct VisibilityRule {
    /// For players on none of the teams below. No entry of theirs is nearer.
    others: Row,
    /// Sorted by team.
    teams: Vec<(Team, Row)>,
}

/// By [`Relation`]. No entry is nearer than the one before it.
type Row = [Reach; 3];

/// What a player is to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    Stranger,
    Ally,
    Owner,
}

/// How far an entity can be seen: as far as the eye sees, kept between two bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reach {
    least: f32,
    most: f32,
    any_room: bool,
}

/// What it takes to be within a [`Reach`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Nobody,
    Near,
    Room,
    World,
}

/// The largest radius whose square, with a margin, is still finite.
pub(crate) const MAX_RADIUS: f32 = 1e18;

impl Reach {
    const NEVER: Self = Self::between(-1.0, -1.0);
    pub(super) const DISTANCE: Self = Self::between(-1.0, f32::INFINITY);
    const ROOM: Self = Self::between(f32::INFINITY, f32::INFINITY);
    pub(super) const ALWAYS: Self = Self {
        any_room: true,
        ..Self::ROOM
    };

    const fn between(least: f32, most: f32) -> Self {
        Self {
            least,
            most,
            any_room: false,
        }
    }

    /// The radius for an eye that sees as far as `sight`.
    #[inline]
    pub(super) fn radius(self, sight: f32) -> f32 {
        let capped = if sight < self.most { sight } else { self.most };
        if capped > self.least {
            capped
        } else {
            self.least
        }
    }

    pub(super) fn scope(self) -> Scope {
        match self {
            _ if self.any_room => Scope::World,
            _ if self.least == f32::INFINITY => Scope::Room,
            _ if self.most >= 0.0 => Scope::Near,
            _ => Scope::Nobody,
        }
    }

    /// What it comes to if eyes see without limit.
    pub(super) fn at_most(self) -> Self {
        Self {
            least: self.most,
            ..self
        }
    }

    /// What it comes to if distance does not count.
    pub(super) fn unmeasured(self) -> Self {
        match self.scope() {
            Scope::Near => Self::ROOM,
            _ => self,
        }
    }

    /// Up to half as far again, and one of few values: each bound has one bit of mantissa.
    pub(super) fn rounded_up(self) -> Self {
        const DROPPED: u32 = (1 << 22) - 1;
        let round = |bound: f32| f32::from_bits((bound.to_bits() + DROPPED) & !DROPPED);
        Self::between(round(self.least), round(self.most))
    }

    pub(super) fn either(self, other: Self) -> Self {
        Self {
            least: self.least.max(other.least),
            most: self.most.max(other.most),
            any_room: self.any_room || other.any_room,
        }
    }

    fn both(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.min(other.most),
            any_room: self.any_room && other.any_room,
        }
    }
}

impl VisibilityRule {
    pub(super) fn reach(&self, team: Option<Team>, relation: Relation) -> Reach {
        team.map_or(&self.others, |team| self.row(team))[relation as usize]
    }

    /// The teams that it names.
    pub(super) fn teams(&self) -> impl Iterator<Item = Team> {
        self.teams.iter().map(|(team, _)| *team)
    }

    /// Whether an owner may see further than other players.
    pub(super) fn favours_owner(&self) -> bool {
        self.rows().any(|[stranger, _, owner]| stranger != owner)
    }

    /// Whether the entity's position may matter.
    pub(super) fn measures(&self) -> bool {
        (self.rows().flatten()).any(|reach| reach.scope() == Scope::Near)
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        let teams = self.teams.iter().map(|(_, row)| row);
        teams.chain([&self.others])
    }

    fn row(&self, team: Team) -> &Row {
        let found = self.teams.binary_search_by_key(&team, |(team, _)| *team);
        found.map_or(&self.others, |nth| &self.teams[nth].1)
    }

    fn combine(&self, other: &Self, entry: fn(Reach, Reach) -> Reach) -> Self {
        let row = |a: &Row, b: &Row| std::array::from_fn(|nth| entry(a[nth], b[nth]));
        let of_team = |team| (team, row(self.row(team), other.row(team)));
        let mut teams: Vec<(Team, Row)> = self.teams().chain(other.teams()).map(of_team).collect();
        teams.sort_unstable_by_key(|(team, _)| *team);
        teams.dedup_by_key(|(team, _)| *team);
        Self {
            others: row(&self.others, &other.others),
            teams,
        }
    }
}

impl Default for VisibilityRule {
    fn default() -> Self {
        Visibility::Distance.into()
    }
}

impl From<Visibility> for VisibilityRule {
    fn from(visibility: Visibility) -> Self {
        let (never, always, mut teams) = (Reach::NEVER, Reach::ALWAYS, Vec::new());
        let others = match visibility {
            Visibility::Distance => [Reach::DISTANCE; 3],
            Visibility::Within(radius @ 0.0..=MAX_RADIUS) => [Reach::between(radius, radius); 3],
            Visibility::Within(MAX_RADIUS..) | Visibility::Room => [Reach::ROOM; 3],
            Visibility::Within(_) | Visibility::Never => [never; 3],
            Visibility::Always => [always; 3],
            Visibility::Allies => [never, always, always],
            Visibility::Owner => [never, never, always],
            Visibility::Team(team) => {
                teams.push((team, [always; 3]));
                [never; 3]
            }
        };
        Self { others, teams }
    }
}

macro_rules! operators {
    ($($left:ty),+) => {$(
        impl<R: Into<VisibilityRule>> BitOr<R> for $left {
            type Output = VisibilityRule;

            fn bitor(self, other: R) -> VisibilityRule {
                VisibilityRule::from(self).combine(&other.into(), Reach::either)
            }
        }

        impl<R: Into<VisibilityRule>> BitAnd<R> for $left {
            type Output = VisibilityRule;

            fn bitand(self, other: R) -> VisibilityRule {
                VisibilityRule::from(self).combine(&other.into(), Reach::both)
            }
        }
    )+};
}

operators!(Visibility, VisibilityRule);
