//! Kept views against a naive rule, which walks every expression for every eye and entity.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use tickwire_game::NetId;

use super::arena::{Arena, Role, Thing, body_at, realm};
use super::faults::seeded;
use super::link::Random;
use crate::interest::{DistanceRule, Interest};
use crate::internal::Realm;
use crate::{
    InterestShape, PlayerId, Room, Team, Viewpoint, Visibility, VisibilityRule, WorldConfig,
};

const STRETCH: f32 = 1.25;
const FIELD: f32 = 24.0;

#[derive(Clone, Debug)]
enum Expression {
    Plain(Visibility),
    Either(Box<[Self; 2]>),
    Both(Box<[Self; 2]>),
}

/// What the test has told the world about an entity.
#[derive(Default)]
struct Unit {
    rule: Option<Expression>,
    exceptions: BTreeMap<PlayerId, Expression>,
    room: Room,
    team: Option<Team>,
    lookout: Option<f32>,
}

#[derive(Default)]
struct Watcher {
    team: Option<Team>,
    rooms: Vec<Room>,
    viewpoints: Vec<Viewpoint>,
    interest: Interest,
    seen: BTreeSet<NetId>,
    has_had_lookouts: bool,
}

#[derive(Clone, Copy)]
struct Eye {
    /// `None` for every room.
    room: Option<Room>,
    at: Option<[f32; 3]>,
    is_everywhere: bool,
    sight: f32,
}

struct Model {
    realm: Realm<Arena>,
    config: WorldConfig,
    units: BTreeMap<NetId, Unit>,
    watchers: BTreeMap<PlayerId, Watcher>,
    /// For each team, what a lookout has had within its radius and has not lost since.
    approached: BTreeMap<(Option<Team>, Option<PlayerId>), BTreeSet<NetId>>,
    random: Random,
}

impl Expression {
    fn rule(&self) -> VisibilityRule {
        match self {
            Self::Plain(visibility) => (*visibility).into(),
            Self::Either(two) => two[0].rule() | two[1].rule(),
            Self::Both(two) => two[0].rule() & two[1].rule(),
        }
    }

    fn holds(&self, plain: &impl Fn(Visibility) -> bool) -> bool {
        match self {
            Self::Plain(visibility) => plain(*visibility),
            Self::Either(two) => two.iter().any(|one| one.holds(plain)),
            Self::Both(two) => two.iter().all(|one| one.holds(plain)),
        }
    }
}

impl Model {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.random.below(from.len() as u64) as usize]
    }

    fn team(&mut self) -> Option<Team> {
        self.pick(&[None, Some(Team(1)), Some(Team(2))])
    }

    fn room(&mut self) -> Room {
        Room(self.pick(&[0, 0, 0, 1, 2]))
    }

    fn point(&mut self) -> [f32; 3] {
        [FIELD, FIELD, 8.0].map(|reach| self.random.within(reach).round())
    }

    fn expression(&mut self, depth: u32) -> Expression {
        use Visibility::{Allies, Always, Distance, Never, Owner, Within};
        if depth > 0 && self.random.chance(0.6) {
            let two = Box::new([self.expression(depth - 1), self.expression(depth - 1)]);
            return self.pick(&[Expression::Either as fn(_) -> _, Expression::Both])(two);
        }
        let team = Visibility::Team(Team(self.pick(&[1, 2])));
        let within = Within(self.pick(&[0.0, 3.0, 7.0, 25.0, -1.0, f32::NAN]));
        let all = [Distance, Distance, within, within, team, Allies, Owner];
        let rare = self.pick(&[Visibility::Room, Always, Never]);
        Expression::Plain(if self.random.chance(0.2) {
            rare
        } else {
            self.pick(&all)
        })
    }

    fn spawn(&mut self) {
        let thing = match self.random.below(20) {
            0 => Thing::Sign(Vec::new()),
            _ => body_at(self.point()),
        };
        let id = self.realm.world_mut().spawn(thing);
        self.units.insert(id, Unit::default());
    }

    fn unit(&mut self) -> NetId {
        self.pick(&self.units.keys().copied().collect::<Vec<_>>())
    }

    fn change_unit(&mut self, player: PlayerId) {
        let (id, expression, room) = (self.unit(), self.expression(2), self.room());
        let (team, point) = (self.team(), self.point());
        let lookout = self.pick(&[
            None,
            Some(2.0),
            Some(6.0),
            Some(10.0),
            Some(10.0),
            Some(30.0),
        ]);
        let is_followed =
            (self.watchers.values()).any(|it| it.viewpoints.contains(&Viewpoint::Entity(id)));
        let (world, unit) = (self.realm.world_mut(), self.units.get_mut(&id).unwrap());
        match (self.random.below(16), world.entity(id).unwrap()) {
            (0..3, _) => {
                world.set_visibility(id, expression.rule()).unwrap();
                unit.rule = Some(expression);
            }
            (3, _) => {
                (world.set_visibility_for(player, id, expression.rule())).unwrap();
                unit.exceptions.insert(player, expression);
            }
            (4, _) => {
                world.clear_visibility_for(player, id).unwrap();
                unit.exceptions.remove(&player);
            }
            (5, _) => unit.room = world.set_room(id, room).map(|()| room).unwrap(),
            (6..8, _) => unit.team = world.set_entity_team(id, team).map(|()| team).unwrap(),
            (8..11, _) => unit.lookout = world.set_lookout(id, lookout).map(|()| lookout).unwrap(),
            (11, _) => world.set_owner(id, team.map(|_| player)).unwrap(),
            (12, _) => world.give_control(player, id).unwrap(),
            (13, Thing::Body(_)) => world.body(id).position = point,
            (14, Thing::Body(_)) => world.body(id).position[0] = f32::NAN,
            _ if is_followed => {}
            _ => {
                world.despawn(id);
                self.units.remove(&id);
                self.spawn();
            }
        }
    }

    fn change_watcher(&mut self, player: PlayerId) {
        let (team, rooms) = (self.team(), [self.room(), self.room()]);
        let viewpoints = [(); 2].map(|()| match self.random.below(12) {
            0 => Viewpoint::Everywhere,
            1..5 => Viewpoint::Point(self.point()),
            _ => Viewpoint::Entity(self.unit()),
        });
        let (world, watcher) = (
            self.realm.world_mut(),
            self.watchers.get_mut(&player).unwrap(),
        );
        let count = self.random.below(3) as usize;
        match self.random.below(3) {
            0 => watcher.team = team,
            1 => watcher.rooms = rooms[..count].to_vec(),
            _ => watcher.viewpoints = viewpoints[..count].to_vec(),
        }
        world.set_team(player, watcher.team).unwrap();
        (world.set_player_rooms(player, watcher.rooms.clone())).unwrap();
        (world.set_viewpoints(player, watcher.viewpoints.clone())).unwrap();
    }

    /// Some captures find nothing changed, some a little, and some a lot.
    fn stir(&mut self) {
        let players: Vec<_> = self.watchers.keys().copied().collect();
        for _ in 0..self.pick(&[0, 0, 1, 1, 20]) {
            let player = self.pick(&players);
            match self.random.chance(0.15) {
                true => self.change_watcher(player),
                false => self.change_unit(player),
            }
        }
        let share = self.pick(&[0.0, 0.02, 0.5]);
        for id in self.units.keys() {
            if self.random.chance(share)
                && let Some(Thing::Body(body)) = self.realm.world_mut().entity_mut(*id)
            {
                body.position = body.position.map(|at| at + self.random.within(2.0).round());
            }
        }
    }

    fn position(&self, id: NetId) -> Option<[f32; 3]> {
        match self.realm.world().entity(id)? {
            Thing::Body(body) => Some(body.position),
            _ => None,
        }
    }

    fn team_of(&self, id: NetId) -> Option<Team> {
        let owner = self.realm.world().owner(id);
        (self.units[&id].team).or(owner.and_then(|owner| self.watchers[&owner].team))
    }

    fn viewpoints(&self, player: PlayerId) -> Vec<Eye> {
        let (watcher, sight) = (&self.watchers[&player], self.config.interest_radius);
        let controlled = self.realm.world().player(player).unwrap().controlled();
        let home = Some(controlled.first().map_or(Room(0), |id| self.units[id].room));
        let eye = |room, at| Eye {
            room,
            at,
            is_everywhere: false,
            sight,
        };
        let found = watcher.viewpoints.iter().map(|viewpoint| match *viewpoint {
            Viewpoint::Entity(id) => eye(Some(self.units[&id].room), self.position(id)),
            Viewpoint::Point(point) => eye(home, Some(point)),
            _ => Eye {
                is_everywhere: true,
                ..eye(None, None)
            },
        });
        let found = found.chain(watcher.viewpoints.is_empty().then(|| eye(home, None)));
        if watcher.rooms.is_empty() {
            return found.collect();
        }
        let in_each = |eye| {
            (watcher.rooms.iter()).map(move |room| Eye {
                room: Some(*room),
                ..eye
            })
        };
        found.flat_map(in_each).collect()
    }

    fn lookouts(&self, player: PlayerId) -> Vec<Eye> {
        let team = self.watchers[&player].team;
        let is_ours = |id: NetId| {
            self.team_of(id) == team
                && (team.is_some() || self.realm.world().owner(id) == Some(player))
        };
        let ours = self.units.iter().filter(|(id, _)| is_ours(**id));
        let eyes = ours.filter_map(|(id, unit)| {
            Some(Eye {
                room: Some(unit.room),
                at: Some(self.position(*id).filter(|at| at[0].is_finite())?),
                is_everywhere: false,
                sight: unit.lookout?,
            })
        });
        eyes.collect()
    }

    /// Whether `player` sees `id` through `eyes`, if every radius is multiplied by `stretch`.
    fn sees(&self, player: PlayerId, id: NetId, eyes: &[Eye], stretch: f32) -> bool {
        let (world, unit) = (self.realm.world(), &self.units[&id]);
        let (team, is_owner) = (self.watchers[&player].team, world.owner(id) == Some(player));
        let axes: &[usize] = match self.config.interest_shape {
            InterestShape::PlanarXz => &[0, 2],
            _ => &[0, 1, 2],
        };
        let holds = |eye: Option<&Eye>, visibility| {
            let eye = eye.filter(|eye| eye.room.is_none_or(|room| room == unit.room));
            let is_within = |radius: f32| match (eye, self.position(id)) {
                (None, _) => false,
                (Some(eye), Some(at)) if !eye.is_everywhere && radius.is_finite() => {
                    let squared =
                        |from: [f32; 3]| axes.iter().map(move |n| (from[*n] - at[*n]).powi(2));
                    (eye.at).is_some_and(|from| {
                        squared(from).sum::<f32>() <= (radius * stretch).powi(2)
                    })
                }
                _ => true,
            };
            match visibility {
                Visibility::Distance if self.config.interest_radius.is_infinite() => eye.is_some(),
                Visibility::Distance => eye.is_some_and(|eye| is_within(eye.sight)),
                Visibility::Within(radius) => radius >= 0.0 && is_within(radius),
                Visibility::Room => eye.is_some(),
                Visibility::Always => true,
                Visibility::Never => false,
                Visibility::Team(named) => team == Some(named),
                Visibility::Allies => is_owner || (team.is_some() && team == self.team_of(id)),
                Visibility::Owner => is_owner,
            }
        };
        let plain = Expression::Plain(Visibility::Distance);
        let rule = (unit.exceptions.get(&player).or(unit.rule.as_ref())).unwrap_or(&plain);
        let mut eyes = eyes.iter().map(Some).chain([None]);
        world.controller(id) == Some(player) || eyes.any(|eye| rule.holds(&|it| holds(eye, it)))
    }

    fn side(&self, player: PlayerId) -> (Option<Team>, Option<PlayerId>) {
        let team = self.watchers[&player].team;
        (team, team.is_none().then_some(player))
    }

    /// Notes what a lookout may have brought into view, whatever the entity's rule.
    fn follow_lookouts(&mut self) {
        let mut approached = BTreeMap::<_, BTreeSet<_>>::new();
        for player in self.watchers.keys().copied() {
            let (eyes, side) = (self.lookouts(player), self.side(player));
            let had = |id| self.approached.get(&side).is_some_and(|it| it.contains(id));
            let is_personal = |id: &NetId| {
                let is_owner = self.realm.world().owner(*id) == Some(player);
                is_owner || self.units[id].exceptions.contains_key(&player)
            };
            let stays = |id| had(id) && self.sees(player, *id, &eyes, STRETCH);
            let near = |id| is_personal(id) || stays(id) || self.sees(player, *id, &eyes, 1.0);
            let near = self.units.keys().filter(|id| !eyes.is_empty() && near(*id));
            approached.entry(side).or_default().extend(near);
        }
        self.approached = approached;
    }

    fn check(&mut self, player: PlayerId) -> Result<(), TestCaseError> {
        let lookouts = self.lookouts(player);
        let eyes = [self.viewpoints(player), lookouts.clone()].concat();
        let (world, index) = (self.realm.world(), &self.realm.captured().index);
        let watcher = self.watchers.get_mut(&player).unwrap();
        prop_assert!((watcher.interest).update(index, player, DistanceRule::Configured));
        prop_assert!((watcher.interest.seen()).is_sorted_by(|a, b| a.slot < b.slot));
        let seen = watcher.interest.seen().iter().map(|seen| {
            let record = world.entities.at(seen.slot).unwrap();
            assert_eq!(record.serial, { seen.serial });
            record.id
        });
        let before = std::mem::replace(&mut watcher.seen, seen.collect());
        watcher.has_had_lookouts |= !lookouts.is_empty();

        let (watcher, approached) = (
            &self.watchers[&player],
            &self.approached[&self.side(player)],
        );
        for id in self.units.keys() {
            let [inner, outer] = [1.0, STRETCH].map(|it| self.sees(player, *id, &eyes, it));
            // A side and each of its members have margins of their own.
            let must = inner || (outer && before.contains(id) && !watcher.has_had_lookouts);
            let may = inner || (outer && (before.contains(id) || approached.contains(id)));
            let is_seen = watcher.seen.contains(id);
            prop_assert!(
                must <= is_seen && is_seen <= may,
                "{player} sees {id}: {is_seen}"
            );

            let (slot, _) = world.entities.find(*id).unwrap();
            let gets_event = watcher
                .interest
                .witnesses(index, &world.sample_with_kin(slot).unwrap());
            let may = is_seen || (outer && before.contains(id));
            prop_assert!(
                is_seen <= gets_event && gets_event <= may,
                "{player} hears of {id}"
            );
        }
        Ok(())
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn kept_views_agree_with_the_naive_rule(
        seed: u64,
        interest_radius in prop::sample::select(vec![0.0, 4.0, 10.0, 10.0, f32::INFINITY]),
        interest_shape in prop::sample::select(vec![InterestShape::Sphere, InterestShape::PlanarXz]),
    ) {
        let config = WorldConfig {
            interest_radius,
            interest_shape,
            interest_hysteresis: STRETCH - 1.0,
            ..WorldConfig::default()
        };
        let mut model = Model {
            realm: realm(config.clone()),
            config,
            units: BTreeMap::new(),
            watchers: BTreeMap::new(),
            approached: BTreeMap::new(),
            random: Random::new(seed),
        };
        (0..60).for_each(|_| model.spawn());
        let players = [(); 4].map(|()| model.realm.join("user", "", &Role::Watcher).unwrap());
        for player in players {
            model.watchers.insert(player, Watcher::default());
            (0..3).for_each(|_| model.change_watcher(player));
        }
        for _ in 0..50 {
            model.stir();
            model.realm.capture();
            model.follow_lookouts();
            for player in players {
                // An encoder skips the captures that its link has no room for.
                if model.random.chance(0.8) {
                    model.check(player)?;
                }
            }
        }
    }
}
