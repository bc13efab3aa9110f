use std::time::Duration;

use tickwire_game::{NetId, SpawnKey, StampedInput, Tick};

use super::arena::{Arena, BACK, Event, HELD, Input, LEFT, Role, Thing, body, realm, shooting};
use crate::internal::Realm;
use crate::{Audience, Outgoing, PlayerId, Reason, WorldConfig, WorldError};

fn with_fighter() -> (Realm<Arena>, PlayerId, NetId) {
    let mut realm = realm(WorldConfig::default());
    let player = realm.join("user", "knight", &Role::Fighter).unwrap();
    let avatar = realm.world().player(player).unwrap().controlled()[0];
    (realm, player, avatar)
}

fn eastward(shots: u8) -> StampedInput<Input> {
    StampedInput::new(
        Tick(0),
        Input {
            stick: [1.0, 0.0],
            ..shooting(shots)
        },
    )
}

fn x(realm: &Realm<Arena>, id: NetId) -> f32 {
    realm.world().entity(id).unwrap().body().position[0]
}

fn outgoing(realm: &mut Realm<Arena>) -> Vec<Outgoing<u32>> {
    std::iter::from_fn(|| realm.poll_outgoing()).collect()
}

#[test]
fn one_input_moves_every_controlled_entity() {
    let (mut realm, player, first) = with_fighter();
    let [second, bystander] = [0.0; 2].map(|x| realm.world_mut().spawn(body(x)));
    realm.world_mut().give_control(player, second).unwrap();
    realm.set_input(player, eastward(0));
    realm.tick();
    assert_eq!(
        [first, second, bystander].map(|id| x(&realm, id)),
        [0.1, 0.1, 0.0]
    );
}

#[test]
fn a_missing_input_repeats_the_held_part_and_a_replaced_one_keeps_its_action() {
    let (mut realm, player, avatar) = with_fighter();
    realm.set_input(player, eastward(1));
    realm.set_input(player, eastward(0));
    realm.tick();
    realm.tick();
    assert_eq!((x(&realm, avatar), realm.stats().entities), (0.2, 2));
}

#[test]
fn a_spawn_is_owned_flies_from_its_first_tick_and_ends_itself() {
    let (mut realm, player, _) = with_fighter();
    realm.set_input(player, StampedInput::new(Tick(1), shooting(1)));
    realm.tick();
    let (world, shot) = (realm.world(), realm.world().spawned_by_steps()[0]);
    assert_eq!(
        (world.owner(shot), world.controller(shot)),
        (Some(player), None)
    );
    assert_eq!(
        world.entity(shot),
        Some(&Thing::Shot {
            position: [1.0, 0.0, 0.0],
            ticks_left: 9
        })
    );
    (0..9).for_each(|_| realm.tick());
    assert_eq!(realm.world().entity(shot), None);
}

#[test]
fn an_inputs_own_spawn_key_numbers_its_spawns() {
    let (mut realm, player, _) = with_fighter();
    let mut input = eastward(3);
    input.spawn_key = SpawnKey::new(u32::MAX - 1);
    realm.set_input(player, input);
    realm.tick();
    let world = realm.world();
    let keys = world
        .spawned_by_steps()
        .iter()
        .map(|id| world.entities.get(*id).unwrap().spawn_key);
    assert!(keys.eq([u32::MAX - 1, u32::MAX, 0].map(SpawnKey::new)));
}

#[test]
fn a_held_players_entities_stay_frozen() {
    let (mut realm, player, avatar) = with_fighter();
    realm.set_input(player, eastward(0));
    realm.tick();
    for connected in [false, false, true] {
        realm.set_connected(player, connected);
        realm.tick();
        assert_eq!(realm.stats().held_players, usize::from(!connected));
    }
    assert_eq!(x(&realm, avatar), 0.1);
    assert_eq!(outgoing(&mut realm), [HELD, BACK].map(Outgoing::Broadcast));
}

#[test]
fn leaving_runs_the_hook_and_then_despawns_only_what_was_controlled() {
    let (mut realm, player, avatar) = with_fighter();
    let turret = realm.world_mut().spawn(body(0.0));
    realm.world_mut().set_owner(turret, Some(player)).unwrap();
    realm.leave(player);
    assert_eq!(outgoing(&mut realm), [Outgoing::Broadcast(LEFT + 1)]);
    let world = realm.world();
    assert_eq!((world.entity(avatar), world.owner(turret)), (None, None));
    assert!(world.entity(turret).is_some());
}

#[test]
fn a_refused_join_leaves_nothing_behind() {
    let mut realm = realm(WorldConfig::default());
    assert_eq!(realm.join("user", "", &Role::Cheat), Err("banned".into()));
    assert_eq!((realm.stats().players, realm.stats().entities), (0, 0));
}

#[test]
fn control_passes_from_one_player_to_another() {
    let (mut realm, first, avatar) = with_fighter();
    let second = realm.join("second", "", &Role::Watcher).unwrap();
    let world = realm.world_mut();
    for _ in 0..2 {
        world.give_control(second, avatar).unwrap();
    }
    assert_eq!(world.player(first).unwrap().controlled(), []);
    assert_eq!(world.player(second).unwrap().controlled(), [avatar]);
    world.despawn(avatar);
    assert_eq!(world.player(second).unwrap().controlled(), []);
}

#[test]
fn commands_and_messages_reach_the_rules() {
    let (mut realm, player, _) = with_fighter();
    assert_eq!(
        [2, 3].map(|points| realm.command(player, points)),
        [Ok(2), Ok(5)]
    );
    assert_eq!(realm.unreliable_command(player, 7), None);
    assert_eq!(outgoing(&mut realm), [Outgoing::PushUnreliable(player, 7)]);
}

#[test]
fn stale_ids_and_players_find_nothing() {
    let (mut realm, gone, dead) = with_fighter();
    realm.leave(gone);
    let newcomer = realm.join("user", "knight", &Role::Watcher).unwrap();
    assert_ne!(newcomer, gone);
    outgoing(&mut realm);
    realm.leave(gone);
    realm.set_connected(gone, false);
    realm.set_input(gone, eastward(0));
    assert_eq!(realm.unreliable_command(gone, 1), None);
    assert_eq!(realm.command(gone, 1), Err(Reason::NotFound.into()));
    assert_eq!(outgoing(&mut realm), []);

    let world = realm.world_mut();
    let alive = world.spawn(body(0.0));
    let of_players = [
        world.give_control(gone, alive),
        world.kick(gone, ""),
        world.set_team(gone, None),
    ];
    assert_eq!(of_players, [Err(WorldError::PlayerGone(gone)); 3]);
    let of_entities = [
        world.give_control(newcomer, dead),
        world.set_priority(dead, 1.0),
        world.release_control(dead),
    ];
    assert_eq!(of_entities, [Err(WorldError::EntityGone(dead)); 3]);
    assert_eq!(world.push(gone, 1), Err(crate::SendError::NoRecipient));
    assert_eq!(world.despawn(dead), None);
    assert_eq!(world.teleport(dead), None);
    assert_eq!(world.as_seen_by(gone, alive), None);
}

#[test]
fn full_queues_refuse_and_count_but_a_kick_still_goes() {
    let mut realm = realm(WorldConfig {
        max_events: 2,
        max_outgoing: 2,
        ..WorldConfig::default()
    });
    let player = realm.join("user", "", &Role::Watcher).unwrap();
    let world = realm.world_mut();
    assert_eq!(
        [1, 2, 3].map(|number| world.push(player, number)),
        [Ok(()), Ok(()), Err(crate::SendError::Full)]
    );
    assert_eq!(
        [(); 3].map(|()| world.emit(Event::Bang, Audience::All)),
        [Ok(()), Ok(()), Err(crate::SendError::Full)]
    );
    assert_eq!([(); 2].map(|()| world.kick(player, "spam")), [Ok(()); 2]);
    assert_eq!(
        (realm.stats().pushes_refused, realm.stats().events_refused),
        (1, 1)
    );
    assert_eq!(
        outgoing(&mut realm)[2..],
        [Outgoing::Kick(player, "spam".into())]
    );

    realm.capture();
    let world = realm.world_mut();
    world.push(player, 4).unwrap();
    world.emit(Event::Bang, Audience::All).unwrap();
}

#[test]
fn a_player_sees_others_at_its_view_time_and_itself_in_the_present() {
    for (rewind, seen) in [(true, 1.0), (false, 5.0)] {
        let (mut realm, player, avatar) = with_fighter();
        if rewind {
            realm = realm.with_history(Duration::from_secs(1));
        }
        let target = realm.world_mut().spawn(body(1.0));
        realm.tick();
        realm.world_mut().body(target).position[0] = 5.0;
        let mut input = eastward(0);
        input.view_time = Some(Tick(1).into());
        realm.set_input(player, input);
        realm.tick();
        assert_eq!(realm.world().as_seen_by(player, target), Some(body(seen)));
        assert_eq!(realm.world().as_seen_by(player, avatar), Some(body(0.1)));
    }
}
