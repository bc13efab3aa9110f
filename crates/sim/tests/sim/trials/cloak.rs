//! How the yard hides things, and a naive account of who may see them.
//!
//! Each setting is written into the thing as well as the world, so the account reads no rule of the
//! world's.

use tickwire_game::NetId;
use tickwire_replica::{PlayerId, Room, Team, Viewpoint, Visibility, World};
use tickwire_sim::{Dice, Subject};

use super::yard::{REACH, Thing, Yard};

pub(crate) const SIGHT: f32 = 10.0;
/// A little more than the world's hysteresis.
pub(crate) const MARGIN: f32 = 1.101;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cloak {
    kind: Kind,
    /// A player that always sees it, or never.
    exception: Option<(PlayerId, bool)>,
    lookout: Option<f32>,
    /// The run has put it there for everyone to see.
    pub(crate) is_prop: bool,
}

#[derive(Clone, Copy, Debug, Default)]
enum Kind {
    #[default]
    Plain,
    Party,
    Stealthy,
    Tall,
    Banner(Team),
    Private,
}

impl Cloak {
    pub(crate) fn of_prop() -> Self {
        Self {
            is_prop: true,
            ..Self::default()
        }
    }
}

/// Changes something that decides who sees `id`, or what `player` sees.
pub(crate) fn stir(world: &mut World<Yard>, id: NetId, player: PlayerId, dice: &mut Dice) {
    use Visibility::{Allies, Always, Distance, Never, Owner, Within};
    let team = dice.pick([None, Some(Team(1)), Some(Team(1)), Some(Team(2))]);
    let mut cloak = world.entity(id).unwrap().cloak;
    match dice.below(10) {
        0..2 => world.set_team(player, team),
        2 => {
            let camera = Viewpoint::Point([dice.within(-REACH..REACH), REACH, 0.0]);
            let viewpoints = [Viewpoint::Controlled, camera];
            world.set_viewpoints(player, viewpoints.into_iter().take(dice.pick([1, 2])))
        }
        _ if cloak.is_prop => Ok(()),
        3 => world.set_entity_team(id, team),
        4 => world.set_room(id, Room(dice.pick([0, 0, 1]))),
        5 => {
            cloak.lookout = dice.pick([None, Some(6.0), Some(12.0)]);
            world.set_lookout(id, cloak.lookout)
        }
        6 => {
            let is_grant = dice.chance(0.4);
            if let Some((other, _)) = cloak.exception.replace((player, is_grant)) {
                world.clear_visibility_for(other, id).ok();
            }
            world.set_visibility_for(player, id, if is_grant { Always } else { Never })
        }
        _ => {
            let rule;
            (cloak.kind, rule) = match dice.below(6) {
                0 => (Kind::Plain, Distance.into()),
                1 => (Kind::Party, Distance | Allies),
                2 => (Kind::Stealthy, (Allies & Distance) | Within(5.0)),
                3 => (Kind::Tall, Within(16.0).into()),
                4 => (
                    Kind::Banner(Team(2)),
                    Visibility::Team(Team(2)) & Visibility::Room,
                ),
                _ => (Kind::Private, Owner.into()),
            };
            world.set_visibility(id, rule)
        }
    }
    .unwrap();
    let thing = world.entity_mut(id).unwrap();
    (thing.cloak, thing.orders) = (cloak, thing.orders + 1);
}

/// The oracle of the fault runs.
pub(crate) fn may_see(world: &World<Yard>, player: PlayerId, subject: &Subject<Thing>) -> bool {
    subject.state.cloak.is_prop || sees(world, player, subject, MARGIN) != Some(false)
}

/// Whether a player sees a thing if every radius is multiplied by `stretch`. `None` if that depends
/// on where its last body was.
pub(crate) fn sees(
    world: &World<Yard>,
    player: PlayerId,
    subject: &Subject<Thing>,
    stretch: f32,
) -> Option<bool> {
    let (viewer, cloak) = (world.player(player)?, subject.state.cloak);
    if let Some((_, is_grant)) = cloak.exception.filter(|(other, _)| *other == player) {
        return Some(is_grant);
    }
    let body = *viewer.controlled().first()?;
    let cameras = viewer.viewpoints().filter_map(|viewpoint| match viewpoint {
        Viewpoint::Point([x, y, _]) => Some([x, y]),
        _ => Some(world.in_world(body)?.position),
    });
    let cameras = cameras.map(|at| (body, at, SIGHT));
    let lookouts = world.entities().filter_map(|(id, thing)| {
        let radius = thing.cloak.lookout?;
        let is_ours = world.entity_team(id) == viewer.team()
            && (viewer.team().is_some() || world.owner(id) == Some(player));
        is_ours.then_some((id, world.in_world(id)?.position, radius))
    });
    let is_owner = subject.owner == Some(player);
    let is_ally = is_owner || (subject.team.is_some() && subject.team == viewer.team());
    let mut eyes = (cameras.chain(lookouts)).filter(|eye| world.room(eye.0) == Some(subject.room));
    let is_near = eyes.any(|(_, [x, y], sight)| {
        let [own_x, own_y] = subject.state.position;
        let distance = libm::hypotf(x - own_x, y - own_y) / stretch;
        match cloak.kind {
            Kind::Plain | Kind::Party => distance <= sight,
            Kind::Stealthy => distance <= 5.0 || (is_ally && distance <= sight),
            Kind::Tall => distance <= 16.0,
            Kind::Banner(team) => viewer.team() == Some(team),
            Kind::Private => false,
        }
    });
    Some(match cloak.kind {
        Kind::Party => is_near || is_ally,
        Kind::Private => is_owner,
        _ => is_near,
    })
}
