//! Recipes for visibility, with a radius of 10. `docs/guides/fog-of-war.md` quotes some.

use tickwire::prelude::*;
use tickwire::replica::{Room, Team, Viewpoint, Visibility, WorldError};

use super::game::*;
use super::sight::{assert_shown, within_ten};

type MyGame = Marks;
type Done = Result<(), WorldError>;

const RED: Team = Team(1);
const BLUE: Team = Team(2);

fn enlist(world: &mut World<MyGame>, unit: NetId, team: Team, sight: f32) -> Done {
    world.set_entity_team(unit, Some(team))?;
    world.set_lookout(unit, Some(sight))
}

fn join_party(world: &mut World<MyGame>, player: PlayerId, hero: NetId, party: Team) -> Done {
    world.set_team(player, Some(party))?;
    world.set_visibility(hero, Visibility::Distance | Visibility::Allies)
}

fn enter_dungeon(world: &mut World<MyGame>, heroes: &[NetId], boss: NetId, room: Room) -> Done {
    for &id in heroes.iter().chain([&boss]) {
        world.set_room(id, room)?;
    }
    world.set_visibility(boss, Visibility::Room)
}

fn sneak(world: &mut World<MyGame>, rogue: NetId) -> Done {
    use Visibility::{Allies, Distance, Within};
    world.set_visibility(rogue, (Allies & Distance) | Within(2.0))
}

fn detect(world: &mut World<MyGame>, hunter: PlayerId, rogue: NetId) -> Done {
    world.set_visibility_for(hunter, rogue, Visibility::Distance)
}

/// Marks along a line, numbered from 1.
fn line<const N: usize>(game: &mut Match, places: [f32; N]) -> [NetId; N] {
    std::array::from_fn(|nth| {
        game.world()
            .spawn(mark(nth as i32 + 1, [places[nth], 0.0, 0.0]))
    })
}

#[test]
fn in_the_fog_of_war_a_player_sees_what_its_teams_units_see() -> Done {
    for mode in MODES {
        let mut game = within_ten(mode);
        let [tower, scout, raider, _camp] = line(&mut game, [0.0, 100.0, 25.0, 34.0]);
        let player = game.player;
        enlist(game.world(), tower, RED, 30.0)?;
        enlist(game.world(), scout, RED, 5.0)?;
        enlist(game.world(), raider, BLUE, 10.0)?;
        game.world().set_team(player, Some(RED))?;
        assert_shown(&mut game, &[1, 2, 3]);
        game.world().despawn(tower);
        assert_shown(&mut game, &[2]);
        game.world().set_team(player, Some(BLUE))?;
        assert_shown(&mut game, &[3, 4]);
    }
    Ok(())
}

#[test]
fn a_party_is_seen_from_anywhere() -> Done {
    for mode in MODES {
        let mut game = within_ten(mode);
        let ([hero, friend], player) = (line(&mut game, [0.0, 500.0]), game.player);
        let world = game.world();
        world.give_control(player, hero)?;
        world.set_owner(friend, Some(player))?;
        join_party(world, player, friend, RED)?;
        // The world has one player, so the friend is nobody's.
        world.set_owner(friend, None)?;
        world.set_entity_team(friend, Some(RED))?;
        world.set_room(friend, Room(7))?;
        assert_shown(&mut game, &[1, 2]);
        join_party(game.world(), player, hero, BLUE)?;
        assert_shown(&mut game, &[1]);
    }
    Ok(())
}

#[test]
fn a_dungeon_and_the_world_outside_do_not_see_each_other() -> Done {
    for mode in MODES {
        let mut game = within_ten(mode);
        let ([hero, _villager, boss], player) = (line(&mut game, [0.0, 1.0, 90.0]), game.player);
        game.world().give_control(player, hero)?;
        enter_dungeon(game.world(), &[hero], boss, Room(1))?;
        assert_shown(&mut game, &[1, 3]);
        game.world().set_player_rooms(player, [Room(0), Room(1)])?;
        assert_shown(&mut game, &[1, 2, 3]);
        game.world().set_player_rooms(player, [])?;
        game.world().set_room(hero, Room(0))?;
        assert_shown(&mut game, &[1, 2]);
    }
    Ok(())
}

#[test]
fn a_rogue_is_seen_by_its_team_from_close_by_and_once_detected() -> Done {
    for mode in MODES {
        let mut game = within_ten(mode);
        let ([rogue], player) = (line(&mut game, [0.0]), game.player);
        let stand_at = |game: &mut Match, x| {
            (game.world()).set_viewpoint(player, Viewpoint::Point([x, 0.0, 0.0]))
        };
        game.world().set_entity_team(rogue, Some(RED))?;
        sneak(game.world(), rogue)?;
        for (team, x, shown) in [
            (BLUE, 1.5, &[1][..]),
            (BLUE, 5.0, &[]),
            (RED, 5.0, &[1]),
            (RED, 20.0, &[]),
        ] {
            game.world().set_team(player, Some(team))?;
            stand_at(&mut game, x)?;
            assert_shown(&mut game, shown);
        }
        game.world().set_team(player, Some(BLUE))?;
        stand_at(&mut game, 5.0)?;
        detect(game.world(), player, rogue)?;
        assert_shown(&mut game, &[1]);
        game.world().clear_visibility_for(player, rogue)?;
        assert_shown(&mut game, &[]);
    }
    Ok(())
}
