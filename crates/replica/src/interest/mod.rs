//! Interest management: which entities and events each player is sent.
//!
//! A capture brings one [`InterestIndex`] up to date with what has changed, and each player's
//! [`Interest`] keeps its view by it. An entity enters a view at the radius and leaves it beyond a
//! wider one (hysteresis). Entities and events are judged by the same test, so an event never reveals
//! an entity that the player could not see.

mod catalog;
mod family;
mod grid;
mod index;
mod joint;
mod lookouts;
mod observer;
mod sample;
mod space;
mod view;
mod visibility;

use std::cell::Cell;
use std::sync::Arc;

use smallvec::SmallVec;
use tickwire_delta::internal::has_team_only;
use tickwire_delta::{Delta, View};
use tickwire_game::Game;
use tickwire_game::internal::prefetch;

use self::catalog::Label;
use self::family::FamilyView;
pub(crate) use self::family::Link;
pub(crate) use self::index::{InterestIndex, Viewer};
use self::joint::JointView;
pub(crate) use self::observer::{Eye, Spot};
use self::observer::{Observer, Sight};
pub(crate) use self::sample::{Access, EntitySample, Kin, Recipients};
pub(crate) use self::space::DistanceRule;
use self::space::Nearness;
pub(crate) use self::view::Seen;
use self::view::contains;
pub(crate) use self::visibility::MAX_RADIUS;
pub use self::visibility::{Visibility, VisibilityRule};
use crate::realm::{Onlooker, Realm};
use crate::world::WorldEvent;
use crate::{PlayerId, Team, World};

/// What one player sees, and saw at the look before.
#[derive(Debug, Default)]
pub struct Interest {
    stance: Option<Stance>,
    eyes: SmallVec<[Eye; 1]>,
    own: Sight,
    /// The whole view, from the first time that the player's side has a lookout.
    joint: Option<Box<JointView>>,
    /// What is left of either, while anything is attached.
    family: Option<Box<FamilyView>>,
    /// A journal has been shown the view as it is.
    pub(crate) is_recorded: Cell<bool>,
}

/// Besides its eyes and the catalog, all that a player's own search depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stance {
    viewer: Viewer,
    rule: DistanceRule,
    /// When its side's lookouts last changed.
    lookouts: Option<u64>,
}

impl Interest {
    /// Does what an encoder does to know a player's view, and returns how many entities are in it.
    pub fn look<G: Game>(&mut self, realm: &Realm<G>, player: PlayerId) -> usize {
        self.update(&realm.captured().index, player, DistanceRule::Configured);
        self.seen().len()
    }

    /// What that has found.
    pub fn onlooker(&self) -> Onlooker<'_> {
        Onlooker {
            interest: self,
            rule: DistanceRule::Configured,
        }
    }

    /// Looks at a new capture. `false`, with nothing in view, if the player is not in it.
    pub(crate) fn update(
        &mut self,
        index: &InterestIndex,
        player: PlayerId,
        rule: DistanceRule,
    ) -> bool {
        let Some((viewer, eyes)) = index.viewer(player) else {
            *self = Self::default();
            return false;
        };
        let side = index.side(viewer);
        let stance = Stance {
            viewer,
            rule,
            lookouts: side.map(|side| side.lookouts.changed),
        };
        let mut has_moved = self.stance.replace(stance) != Some(stance);
        if self.eyes[..] != *eyes {
            let is_blind = |eyes: &[Eye]| eyes.iter().all(|eye| eye.spot == Spot::Nowhere);
            if is_blind(eyes)
                && (self.eyes.is_empty() || !is_blind(&self.eyes))
                && index.radius().is_finite()
            {
                tracing::debug!(%player, "the player has no viewpoint, so nothing is in its range");
            }
            self.eyes.clear();
            self.eyes.reserve_exact(eyes.len());
            self.eyes.extend_from_slice(eyes);
            has_moved = true;
        }
        let had_family = self.family.is_some();
        self.family.take_if(|it| it.is_idle(&index.links));
        if !index.links.is_empty() && self.family.is_none() {
            self.family = Some(Box::new(FamilyView::new(self.seen())));
        }
        if side.is_some() && self.joint.is_none() {
            self.joint = Some(Box::new(JointView::new(&self.own.view.seen)));
        }
        let observer = observer(index, viewer, eyes, rule);
        let searched = (self.own).refresh(&observer, has_moved, |search| index.with_marks(search));
        if let Some(joint) = &mut self.joint {
            let personal = index.catalog.shelf(Label::Player(player));
            let own = (&self.own.view.seen[..], personal, searched);
            joint.update(own, side.map(|side| &side.seen));
        }
        if let Some(mut family) = self.family.take() {
            let is_new = match &self.joint {
                Some(joint) => !Arc::ptr_eq(&joint.seen, &joint.before),
                None => self.own.view.has_changed(),
            };
            family.update((self.seen(), is_new), &index.links, player);
            self.family = Some(family);
        }
        let is_plain = !had_family && self.family.is_none() && self.joint.is_none();
        *self.is_recorded.get_mut() &= is_plain && !self.own.view.has_changed();
        true
    }

    pub(crate) fn prefetch(&self) {
        prefetch::whole(&*self.own.view.seen);
    }

    /// The entities in view, by rising slot.
    #[inline]
    pub(crate) fn seen(&self) -> &[Seen] {
        match (&self.family, &self.joint) {
            (Some(family), _) => &family.seen,
            (None, Some(joint)) => &joint.seen,
            (None, None) => &self.own.view.seen,
        }
    }

    /// Where each attached entity is in [`seen`](Self::seen), with where each of its ancestors is.
    #[inline]
    pub(crate) fn ancestry(&self) -> &[(u32, u32)] {
        self.family.as_ref().map_or(&[], |family| &family.ancestry)
    }

    /// The player's team at the last look.
    #[inline]
    pub(crate) fn team(&self) -> Option<Team> {
        self.stance?.viewer.team
    }

    /// Which of an entity's fields the player gets, short of [`View::Exact`].
    pub(crate) fn view_of<E: Delta>(&self, sample: &EntitySample) -> View {
        match self
            .stance
            .map(|it| sample.view_for(it.viewer.player, it.viewer.team))
        {
            Some(View::Team) if !has_team_only::<E>() => View::Public,
            view => view.unwrap_or(View::Public),
        }
    }

    /// Whether the entity with this serial is in view.
    pub(crate) fn sees(&self, slot: u32, serial: u64) -> bool {
        contains(self.seen(), Seen { slot, serial })
    }

    /// An entity's squared distance in interest radii, at most 1. It is 0 where distance does not count.
    pub(crate) fn range(&self, index: &InterestIndex, slot: u32) -> f32 {
        let both = self.observer(index).zip(index.catalog.get(slot));
        both.map_or(0.0, |(observer, sample)| observer.range(sample))
    }

    /// An entity's squared distance from the nearest viewpoint, also in a world with no radius.
    pub(crate) fn distance(&self, index: &InterestIndex, slot: u32) -> f32 {
        let both = self.observer(index).zip(index.catalog.get(slot));
        both.map_or(0.0, |(observer, sample)| observer.distance(sample))
    }

    /// Whether the player gets one of the capture's events.
    pub(crate) fn gets<G: Game>(&self, index: &InterestIndex, event: &WorldEvent<G>) -> bool {
        (self.stance).is_some_and(|it| it.viewer.gets(event, |then| self.witnesses(index, then)))
    }

    /// Whether the player sees what happened to an entity since the look before, when it was as `then`.
    pub(crate) fn witnesses(&self, index: &InterestIndex, then: &EntitySample) -> bool {
        let passes = |one: &EntitySample| {
            self.sees(one.slot, one.serial)
                || self.observer(index).is_some_and(|observer| {
                    let now = index.catalog.get(one.slot);
                    saw(&observer, one, now, || self.had(one))
                })
        };
        self.sees(then.slot, then.serial)
            || (self.stance).is_some_and(|it| then.is_seen_with_kin(it.viewer.player, &passes))
    }

    /// As [`gets`](Self::gets) for events that no capture has taken, judged by the world as it is.
    /// Lookouts count where the last capture had them.
    pub(crate) fn gets_now<G: Game>(
        &self,
        index: &InterestIndex,
        world: &World<G>,
        player: PlayerId,
        rule: DistanceRule,
    ) -> impl Fn(&WorldEvent<G>) -> bool {
        let mut eyes = Vec::new();
        let viewer = world.player(player).map(|state| {
            let mut outlook = state.outlook.clone();
            outlook.look(&state.controlled, &world.entities, |_| false, &mut eyes);
            state.viewer(player)
        });
        move |event| {
            viewer.is_some_and(|viewer| {
                let observer = observer(index, viewer, &eyes, rule);
                let passes = |one: &EntitySample| {
                    let now = world.entities.sample(one.slot);
                    saw(&observer, one, now.as_ref(), || {
                        self.sees(one.slot, one.serial)
                    })
                };
                viewer.gets(event, |then| {
                    let now = world.sample_with_kin(then.slot);
                    let now = now.iter().filter(|now| now.serial == then.serial);
                    (now.chain([then])).any(|sample| sample.is_seen_with_kin(player, &passes))
                })
            })
        }
    }

    /// Whether an entity was in view at the look before the last.
    fn had(&self, &EntitySample { slot, serial, .. }: &EntitySample) -> bool {
        match (&self.family, &self.joint) {
            (Some(family), _) => family.had(Seen { slot, serial }),
            (None, Some(joint)) => contains(&joint.before, Seen { slot, serial }),
            (None, None) => self.own.view.had(Seen { slot, serial }),
        }
    }

    fn observer<'a>(&'a self, index: &'a InterestIndex) -> Option<Observer<'a>> {
        (self.stance).map(|it| observer(index, it.viewer, &self.eyes, it.rule))
    }
}

impl Viewer {
    fn gets<G: Game>(self, event: &WorldEvent<G>, sees: impl Fn(&EntitySample) -> bool) -> bool {
        self.first_event <= event.serial
            && match &event.recipients {
                Recipients::All => true,
                Recipients::Player(player) => *player == self.player,
                Recipients::Seeing {
                    samples, except, ..
                } => *except != Some(self.player) && samples.iter().flatten().any(sees),
            }
    }
}

fn observer<'a>(
    index: &'a InterestIndex,
    viewer: Viewer,
    eyes: &'a [Eye],
    rule: DistanceRule,
) -> Observer<'a> {
    Observer {
        catalog: &index.catalog,
        metric: index.catalog.metric.under(rule),
        player: Some(viewer.player),
        team: viewer.team,
        eyes,
        lookouts: index.side(viewer).map(|side| &side.lookouts),
    }
}

/// Whether an entity was in view when it was as `then`. `now` is its slot's occupant, and `had` says
/// whether it was in view before.
fn saw(
    observer: &Observer<'_>,
    then: &EntitySample,
    now: Option<&EntitySample>,
    had: impl Fn() -> bool,
) -> bool {
    // An entity is visible between its spawn and the call that hides it, but to nobody.
    let counts = || now.is_none_or(|now| now.serial != then.serial || now.has_terms_of(then));
    match observer.past_nearness(then) {
        Nearness::IN => counts() || had(),
        Nearness::MARGIN => had(),
        _ => false,
    }
}
