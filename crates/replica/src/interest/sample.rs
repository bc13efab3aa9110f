//! What the world records about who may see an entity or receive an event.

use std::sync::Arc;

use tickwire_delta::View;
use tickwire_game::NetId;

use super::Viewer;
use super::visibility::{Reach, Relation, VisibilityRule};
use crate::{PlayerId, Room, Team};

/// What the rules have said about who sees an entity, and whom it sees for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Access {
    pub(crate) room: Room,
    /// The team that it was put on, or else its owner's.
    pub(crate) team: Option<Team>,
    /// It was put on its team, so that does not follow its owner.
    pub(crate) keeps_team: bool,
    /// How far it sees for its side.
    pub(crate) lookout: Option<f32>,
    /// `None` for plain distance. Samples share them.
    rules: Option<Arc<Rules>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Rules {
    general: VisibilityRule,
    /// Sorted by player.
    exceptions: Vec<(PlayerId, VisibilityRule)>,
}

/// An entity as it was at one moment: all that decides who sees it.
#[derive(Clone, Debug)]
pub(crate) struct EntitySample {
    pub(crate) slot: u32,
    pub(crate) serial: u64,
    pub(crate) position: Option<[f32; 3]>,
    pub(crate) owner: Option<PlayerId>,
    pub(crate) controlled: bool,
    pub(crate) access: Access,
    /// Set only in the sample of an event or an end. The catalog has links instead.
    pub(crate) kin: Option<Box<Kin>>,
}

/// What an entity was attached to, and who rode on it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kin {
    pub(crate) parent: Option<EntitySample>,
    /// The controllers of its descendants.
    pub(crate) riders: Vec<PlayerId>,
}

/// An [`Audience`](crate::Audience), with its entities as they were when the event happened.
#[derive(Clone, Debug)]
pub(crate) enum Recipients {
    All,
    Player(PlayerId),
    Seeing {
        samples: [Option<EntitySample>; 2],
        except: Option<PlayerId>,
        /// The entity whose step reported it.
        effect_of: Option<NetId>,
    },
}

impl Recipients {
    pub(crate) fn effect_of(&self) -> Option<NetId> {
        match self {
            Self::Seeing { effect_of, .. } => *effect_of,
            Self::All | Self::Player(_) => None,
        }
    }
}

/// Those who share lookouts: a team, or one player that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Team(Team),
    Player(PlayerId),
}

impl Side {
    pub(super) fn of(player: PlayerId, team: Option<Team>) -> Self {
        team.map_or(Self::Player(player), Self::Team)
    }

    pub(super) fn team(self) -> Option<Team> {
        match self {
            Self::Team(team) => Some(team),
            Self::Player(_) => None,
        }
    }
}

impl Access {
    /// That of an entity that this one's step spawns.
    pub(crate) fn of_spawn(&self) -> Self {
        Self {
            room: self.room,
            team: self.team,
            keeps_team: self.keeps_team,
            ..Self::default()
        }
    }

    /// Notes that its owner, if any, is on `team`.
    pub(crate) fn follow_owner(&mut self, team: Option<Team>) {
        if !self.keeps_team {
            self.team = team;
        }
    }

    pub(crate) fn set_rule(&mut self, rule: VisibilityRule) {
        // Rules that set the same on every tick should cost no copy.
        let is_same = match &self.rules {
            Some(rules) => rules.general == rule,
            None => rule == VisibilityRule::default(),
        };
        if !is_same {
            self.edit(|rules| rules.general = rule);
        }
    }

    /// `is_here` says which players have not left, so that the exceptions of others can go.
    pub(crate) fn set_exception(
        &mut self,
        player: PlayerId,
        rule: Option<VisibilityRule>,
        is_here: impl Fn(PlayerId) -> bool,
    ) {
        if (self.rules.as_ref()).and_then(|rules| rules.exception(player)) == rule.as_ref() {
            return;
        }
        self.edit(|Rules { exceptions, .. }| {
            if exceptions.len() == exceptions.capacity() {
                exceptions.retain(|(other, _)| is_here(*other));
            }
            let first = exceptions.partition_point(|(other, _)| *other < player);
            let end = exceptions.partition_point(|(other, _)| *other <= player);
            exceptions.splice(first..end, rule.map(|rule| (player, rule)));
        });
    }

    fn edit(&mut self, change: impl FnOnce(&mut Rules)) {
        change(Arc::make_mut(self.rules.get_or_insert_default()));
        self.rules.take_if(|rules| **rules == Rules::default());
    }

    /// Whether it sees for `viewer`, at least as far as `radius`.
    pub(crate) fn covers(&self, owner: Option<PlayerId>, viewer: Viewer, radius: f32) -> bool {
        self.lookout >= Some(radius)
            && self.side(owner) == Some(Side::of(viewer.player, viewer.team))
    }

    /// Whom it sees for, if it is a lookout.
    pub(super) fn side(&self, owner: Option<PlayerId>) -> Option<Side> {
        self.lookout?;
        self.team.map(Side::Team).or(owner.map(Side::Player))
    }
}

impl Rules {
    fn exception(&self, player: PlayerId) -> Option<&VisibilityRule> {
        let found = self.exceptions.binary_search_by_key(&player, |one| one.0);
        Some(&self.exceptions[found.ok()?].1)
    }
}

impl EntitySample {
    /// Whether the two differ in nothing but where they are.
    #[inline]
    pub(super) fn has_terms_of(&self, other: &Self) -> bool {
        let terms = |it: &Self| {
            let Access {
                room,
                team,
                lookout,
                ..
            } = it.access;
            (it.serial, it.owner, it.controlled, room, team, lookout)
        };
        terms(self) == terms(other)
            && match (&self.access.rules, &other.access.rules) {
                (Some(a), Some(b)) => Arc::ptr_eq(a, b) || a == b,
                (a, b) => a.is_none() && b.is_none(),
            }
    }

    /// Whether `player` saw it, if `passes` judges an entity by its own rule.
    pub(super) fn is_seen_with_kin(
        &self,
        player: PlayerId,
        passes: &impl Fn(&Self) -> bool,
    ) -> bool {
        let Some(kin) = &self.kin else {
            return passes(self);
        };
        let is_controlled = self.controlled && self.owner == Some(player);
        let parent = kin.parent.as_ref().filter(|_| !is_controlled);
        kin.riders.contains(&player)
            || (passes(self) && parent.is_none_or(|it| it.is_seen_with_kin(player, passes)))
    }

    /// Which of its fields a player gets, short of [`View::Exact`].
    pub(crate) fn view_for(&self, player: PlayerId, team: Option<Team>) -> View {
        match self.relation(Some(player), team) {
            Relation::Stranger => View::Public,
            Relation::Ally => View::Team,
            Relation::Owner => View::Owner,
        }
    }

    /// How far a player sees it or, without one, any member of `team` who is not [singled
    /// out](Self::singled_out).
    pub(super) fn reach(&self, player: Option<PlayerId>, team: Option<Team>) -> Reach {
        let relation = self.relation(player, team);
        match &self.access.rules {
            _ if self.controlled && relation == Relation::Owner => Reach::ALWAYS,
            None => Reach::DISTANCE,
            Some(rules) => {
                let exception = player.and_then(|player| rules.exception(player));
                exception.unwrap_or(&rules.general).reach(team, relation)
            }
        }
    }

    /// The teams that may see it further than other players do. One may come twice.
    pub(super) fn favoured_teams(&self) -> impl Iterator<Item = Team> {
        let rules = self.access.rules.iter();
        rules.flat_map(|rules| rules.general.teams().chain(self.access.team))
    }

    /// The players for whom it is not enough to know their team. One may come twice.
    pub(super) fn singled_out(&self) -> impl Iterator<Item = PlayerId> {
        let controller = self.owner.filter(|_| self.controlled);
        self.personal_rules().map(|one| one.0).chain(controller)
    }

    /// Those of them for whom its position may matter.
    pub(super) fn singled_out_by_distance(&self) -> impl Iterator<Item = PlayerId> {
        let measuring = self.personal_rules().filter(|(_, rule)| rule.measures());
        measuring.map(|(player, _)| player)
    }

    #[inline]
    pub(super) fn has_rules(&self) -> bool {
        self.access.rules.is_some()
    }

    fn personal_rules(&self) -> impl Iterator<Item = (PlayerId, &VisibilityRule)> {
        self.access.rules.iter().flat_map(|rules| {
            let owner = self.owner.filter(|_| rules.general.favours_owner());
            let exceptions = rules.exceptions.iter().map(|one| (one.0, &one.1));
            exceptions.chain(owner.map(|owner| (owner, &rules.general)))
        })
    }

    fn relation(&self, player: Option<PlayerId>, team: Option<Team>) -> Relation {
        if player.is_some() && self.owner == player {
            Relation::Owner
        } else if team.is_some() && self.access.team == team {
            Relation::Ally
        } else {
            Relation::Stranger
        }
    }
}
