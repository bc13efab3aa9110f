use tickwire_game::Tick;

use super::arena::{Event, Role, body, shooting};
use super::interest::within_ten;
use super::link::faulty;
use super::pair::Pair;
use crate::internal::EncodeError;
use crate::{Audience, Team, Visibility};

fn received(pair: &mut Pair) -> Vec<Event> {
    pair.step();
    pair.events.drain(..).map(|(_, event)| event).collect()
}

#[test]
fn events_arrive_once_in_order_with_their_ticks() {
    let mut pair = Pair::new(Role::Watcher);
    pair.set_link(faulty(0.3, 0.3, 1, 5));
    let (mut emitted, mut after_capture) = (Vec::new(), Tick(0));
    for number in 0..3000 {
        pair.world()
            .emit(Event::Numbered(number), Audience::All)
            .unwrap();
        let tick = pair.world().tick().max(after_capture);
        emitted.push((tick, Event::Numbered(number)));
        if number % 7 == 0 {
            pair.realm.tick();
        }
        if number % 1000 < 100 && number % 10 == 0 {
            pair.step();
            after_capture = pair.world().tick().next();
        }
    }
    pair.run(120);
    assert_eq!(pair.events, emitted);
}

#[test]
fn each_audience_gets_only_its_events() {
    let mut pair = within_ten(Role::Fighter);
    let other = pair.realm.join("other", "", &Role::Watcher).unwrap();
    let [near, far, hidden] = [5.0, 50.0, 1.0].map(|x| pair.world().spawn(body(x)));
    pair.world()
        .set_visibility(hidden, Visibility::Never)
        .unwrap();
    for (audience, receives) in [
        (Audience::All, true),
        (Audience::Player(pair.player), true),
        (Audience::Player(other), false),
        (Audience::Seeing(near), true),
        (Audience::Seeing(far), false),
        (Audience::Seeing(hidden), false),
        (Audience::SeeingEither(far, near), true),
        (Audience::SeeingEither(far, hidden), false),
    ] {
        pair.world().emit(Event::Bang, audience).unwrap();
        assert_eq!(
            received(&mut pair).len(),
            usize::from(receives),
            "{audience:?}"
        );
    }
}

#[test]
fn a_team_gets_the_last_event_of_a_lookout_that_only_saw_itself() {
    let mut pair = within_ten(Role::Fighter);
    let player = pair.player;
    pair.world().set_team(player, Some(Team(1))).unwrap();
    for (team, rule, receives) in [
        (Team(1), Visibility::Distance, true),
        (Team(1), Visibility::Never, false),
        (Team(2), Visibility::Distance, false),
    ] {
        let world = pair.world();
        let scout = world.spawn(body(50.0));
        world.set_entity_team(scout, Some(team)).unwrap();
        world.set_lookout(scout, Some(5.0)).unwrap();
        world.set_visibility(scout, rule).unwrap();
        pair.step();
        assert_eq!(pair.sees(scout), receives);

        let world = pair.world();
        world.emit(Event::Bang, Audience::Seeing(scout)).unwrap();
        world.despawn(scout);
        let count = received(&mut pair).len();
        assert_eq!(count, usize::from(receives), "{team:?}, {rule:?}");
    }
}

#[test]
fn an_event_about_a_despawned_entity_names_it_and_not_its_successor() {
    let mut pair = within_ten(Role::Fighter);
    let [near, far] = [5.0, 50.0].map(|x| pair.world().spawn(body(x)));
    pair.step();
    for id in [near, far] {
        pair.world().despawn(id);
        pair.world().spawn(body(1.0));
        pair.world()
            .emit(Event::Hit(id), Audience::Seeing(id))
            .unwrap();
    }
    assert_eq!(received(&mut pair), [Event::Hit(near)]);
    assert!(
        pair.world()
            .emit(Event::Bang, Audience::Seeing(near))
            .is_err()
    );
}

#[test]
fn an_event_is_received_if_its_entity_was_in_range_then_or_is_at_the_snapshot() {
    let mut pair = within_ten(Role::Fighter);
    for (then, later) in [(5.0, 50.0), (50.0, 5.0)] {
        let id = pair.world().spawn(body(then));
        pair.world()
            .emit(Event::Hit(id), Audience::Seeing(id))
            .unwrap();
        pair.world().body(id).position[0] = later;
        assert_eq!(received(&mut pair), [Event::Hit(id)]);
    }
}

#[test]
fn a_steps_effect_goes_to_everyone_but_its_controller() {
    let mut pair = Pair::new(Role::Fighter);
    let rival = pair.realm.join("rival", "", &Role::Fighter).unwrap();
    pair.input(pair.player, shooting(1));
    assert_eq!(received(&mut pair), []);
    pair.input(rival, shooting(1));
    pair.step();
    assert_eq!(pair.events, [(Tick(2), Event::Bang)]);
}

#[test]
fn a_skipped_snapshot_loses_no_event_and_a_repeated_one_doubles_none() {
    let mut pair = Pair::new(Role::Watcher);
    pair.world().emit(Event::Bang, Audience::All).unwrap();
    pair.realm.capture();
    for _ in 0..2 {
        pair.encoder
            .encode_events(pair.realm.captured(), pair.player)
            .unwrap();
    }
    assert_eq!(pair.encoder.poll_packet(), None);
    assert_eq!(received(&mut pair), [Event::Bang]);
}

#[test]
fn reliable_messages_that_nobody_polls_end_in_an_error() {
    let mut pair = Pair::new(Role::Watcher);
    let error = (0..20).find_map(|_| {
        for _ in 0..20_000 {
            pair.world()
                .emit(Event::Numbered(u32::MAX), Audience::All)
                .unwrap();
        }
        pair.realm.capture();
        pair.encoder
            .encode(pair.realm.captured(), pair.player)
            .err()
    });
    assert_eq!(error, Some(EncodeError::Backlog(1 << 20)));
}

#[test]
fn a_player_that_is_not_in_the_capture_is_an_error() {
    let mut pair = Pair::new(Role::Watcher);
    let outcome = pair.encoder.encode(pair.realm.captured(), pair.player);
    assert_eq!(outcome, Err(EncodeError::UnknownPlayer));
}
