//! Interest, with a radius of 10.

use tickwire::prelude::*;
use tickwire::replica::{Team, Viewpoint, Visibility};

use super::game::*;
use crate::support::link;

const NEAR: i32 = 1;
const FAR: i32 = 2;
const UNPLACED: i32 = 3;
const BEACON: i32 = 4;
const AVATAR: i32 = 5;

pub(super) fn within_ten(mode: Mode) -> Match {
    Match::with(mode, link(0.02), |config| {
        config.world.interest_radius = 10.0;
    })
}

/// A world with one mark of each kind.
fn furnished(mode: Mode) -> Match {
    let mut game = within_ten(mode);
    let world = game.world();
    world.spawn(mark(NEAR, [1.0, 0.0, 0.0]));
    world.spawn(mark(FAR, [100.0, 0.0, 0.0]));
    world.spawn(unplaced(UNPLACED));
    let beacon = world.spawn(mark(BEACON, [200.0, 0.0, 0.0]));
    world.set_visibility(beacon, Visibility::Always).unwrap();
    game
}

/// Checks which marks the client draws, and that it gets the events of those alone.
#[track_caller]
pub(super) fn assert_shown(game: &mut Match, expected: &[i32]) {
    assert_eq!(game.drawn(), expected);
    let world = game.world();
    let mut marks: Vec<_> = world.entities().map(|(id, one)| (id, one.number)).collect();
    marks.sort_by_key(|(_, number)| *number);
    for (id, number) in marks {
        let news = News::Number(number);
        world.emit(news, Audience::Seeing(id)).unwrap();
    }
    let expected: Vec<_> = expected.iter().copied().map(News::Number).collect();
    assert_eq!(game.heard(), expected);
}

#[test]
fn a_spectator_sees_only_what_is_visible_from_everywhere() {
    for mode in MODES {
        assert_shown(&mut furnished(mode), &[UNPLACED, BEACON]);
    }
}

#[test]
fn an_avatar_without_a_position_sees_only_what_is_visible_from_everywhere() {
    for mode in MODES {
        for nowhere in [None, Some([f32::NAN; 3]), Some([0.0, f32::INFINITY, 0.0])] {
            let mut game = furnished(mode);
            let player = game.player;
            let avatar = game.world().spawn_for(player, mark(AVATAR, [0.0; 3]));
            assert_shown(&mut game, &[NEAR, UNPLACED, BEACON, AVATAR]);
            game.world().entity_mut(avatar).unwrap().at = nowhere;
            assert_shown(&mut game, &[UNPLACED, BEACON, AVATAR]);
        }
    }
}

#[test]
fn a_player_sees_from_the_first_of_its_entities_that_has_a_position() {
    let mut game = furnished(Mode::Lane);
    let player = game.player;
    game.world().spawn_for(player, unplaced(AVATAR));
    game.world().spawn_for(player, mark(6, [95.0, 0.0, 0.0]));
    assert_shown(&mut game, &[FAR, UNPLACED, BEACON, AVATAR, 6]);
}

#[test]
fn a_view_of_the_whole_world_is_granted_and_taken_back_by_a_call() {
    for mode in MODES {
        let mut game = furnished(mode);
        let player = game.player;
        game.world()
            .set_viewpoint(player, Viewpoint::Everywhere)
            .unwrap();
        assert_shown(&mut game, &[NEAR, FAR, UNPLACED, BEACON]);
        game.world()
            .set_viewpoint(player, Viewpoint::Controlled)
            .unwrap();
        assert_shown(&mut game, &[UNPLACED, BEACON]);
    }
}

#[test]
fn without_a_radius_a_spectator_sees_everything() {
    for mode in MODES {
        let mut game = Match::new(mode);
        game.world().spawn(mark(FAR, [1e6, 0.0, 0.0]));
        assert_shown(&mut game, &[FAR]);
    }
}

#[test]
fn both_modes_count_height_and_keep_what_is_within_the_margin() {
    for mode in MODES {
        let mut game = within_ten(mode);
        let (player, origin) = (game.player, Viewpoint::Point([0.0; 3]));
        game.world().set_viewpoint(player, origin).unwrap();
        let id = game.world().spawn(mark(1, [0.0; 3]));
        for (at, shown) in [
            ([0.0, 0.0, 50.0], &[][..]),
            ([0.0, 0.0, 9.0], &[1]),
            ([10.5, 0.0, 0.0], &[1]),
            ([11.5, 0.0, 0.0], &[]),
        ] {
            game.world().entity_mut(id).unwrap().at = Some(at);
            assert_shown(&mut game, shown);
        }
    }
}

#[test]
fn an_owner_only_field_reaches_only_its_owner_even_if_the_adapter_copies_it() {
    for mode in MODES {
        let mut game = Match::new(mode);
        let (player, mut hoard) = (game.player, mark(1, [0.1234567; 3]));
        hoard.secret = 42;
        let id = game.world().spawn(hoard.clone());
        for (owner, secret) in [(None, 0), (Some(player), 42), (None, 0)] {
            game.world().set_owner(id, owner).unwrap();
            game.drawn();
            let shown = game
                .sim
                .client(game.client)
                .entities()
                .next()
                .unwrap()
                .state;
            assert_eq!((shown.secret, shown.at), (secret, hoard.at), "{mode:?}");
        }
    }
}

#[test]
fn a_team_only_field_follows_the_teams_of_the_player_and_of_an_entity_at_rest() {
    let [red, blue] = [1, 2].map(|number| Some(Team(number)));
    for mode in MODES {
        let mut game = Match::new(mode);
        let (player, mut unit) = (game.player, mark(1, [0.0; 3]));
        (unit.secret, unit.plan) = (42, 7);
        let id = game.world().spawn(unit);
        let (mut ours, mut its) = (None, None);
        for (team, unit_team, plan) in [
            (None, None, 0),
            (None, red, 0),
            (red, red, 7),
            (blue, red, 0),
            (blue, blue, 7),
            (blue, red, 0),
            (red, red, 7),
            (red, None, 0),
        ] {
            // Only the one that changes is touched, so the other cannot cover for it.
            if std::mem::replace(&mut ours, team) != team {
                game.world().set_team(player, team).unwrap();
            }
            if std::mem::replace(&mut its, unit_team) != unit_team {
                game.world().set_entity_team(id, unit_team).unwrap();
            }
            game.drawn();
            let shown = game.sim.client(game.client).entities().next().unwrap();
            assert_eq!(
                (shown.state.secret, shown.state.plan),
                (0, plan),
                "{mode:?} {team:?} {unit_team:?}"
            );
        }
    }
}

#[test]
fn an_entity_that_is_hidden_tells_of_itself_only_to_those_who_saw_it() {
    for mode in MODES {
        let mut game = Match::new(mode);
        let seen = game.world().spawn(mark(1, [0.0; 3]));
        game.drawn();
        let world = game.world();
        let unseen = world.spawn(mark(2, [0.0; 3]));
        for (number, id) in [(1, seen), (2, unseen)] {
            world
                .emit(News::Number(number), Audience::Seeing(id))
                .unwrap();
            world.set_visibility(id, Visibility::Never).unwrap();
        }
        assert_eq!(game.heard(), [News::Number(1)], "{mode:?}");
    }
}
