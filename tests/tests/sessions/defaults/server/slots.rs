use std::time::Duration;

use tickwire::client::{Event, JoinInfo, Reason, Slot, State};
use tickwire::sim::{ClientId, ServerId, Simulation};

use super::club::*;
use crate::support::*;

fn after_outage(sim: &mut Simulation<Club>, id: ClientId, outage: Duration) -> JoinInfo {
    sim.set_blackout(id, true);
    sim.run_for(outage);
    sim.set_blackout(id, false);
    outcome(sim, id).unwrap()
}

fn teams(sim: &Simulation<Club>, server: ServerId) -> Vec<u8> {
    let entities = sim.server(server).world().entities();
    entities.map(|(_, team)| *team).collect()
}

#[test]
fn a_held_slot_is_not_given_away_when_the_server_fills() {
    let (mut sim, server) = start(server().configure(|config| config.capacity = 1));
    let ann = join(&mut sim, client(server, "ann"));
    sim.set_blackout(ann, true);
    sim.run_for(7 * SECOND);
    assert_eq!(refusal(&mut sim, client(server, "bob")), Reason::ServerFull);
    assert!(after_outage(&mut sim, ann, SECOND).reconnected);
}

#[test]
fn a_client_that_is_back_before_the_hold_ends_has_its_slot() {
    // The server notices after 5 s, and then holds the slot.
    for (hold, seconds) in [(30, 6), (30, 33), (35, 38), (40, 43), (45, 48), (50, 53)] {
        let (mut sim, server) = start(server().configure(|it| it.reconnect_hold = hold * SECOND));
        let ann = join(&mut sim, client(server, "ann"));
        let info = after_outage(&mut sim, ann, seconds * SECOND);
        assert_eq!(*sim.server(server).world().global(), 1, "{seconds} s");
        assert_eq!(info.slot, Slot::Resumed);
        assert!(info.reconnected);
    }
}

#[test]
fn a_client_that_is_back_after_the_hold_is_told_that_it_starts_anew() {
    let (mut sim, server) = start(server());
    let ann = join(&mut sim, client(server, "ann"));
    let info = after_outage(&mut sim, ann, 45 * SECOND);
    assert!(!info.reconnected);
    assert_eq!(info.slot, Slot::New);
}

#[test]
fn a_client_that_finds_a_restarted_server_is_told_that_it_starts_anew() {
    let (mut sim, id) = start(server());
    let ann = join(&mut sim, client(id, "ann"));
    sim.restart_server(id, server()).unwrap();
    let info = outcome(&mut sim, ann).unwrap();
    assert!(!info.reconnected);
    assert_eq!(info.slot, Slot::New);
}

#[test]
fn a_client_keeps_trying_for_as_long_as_its_slot_is_held() {
    let (mut sim, server) =
        start(server().configure(|config| config.reconnect_hold = 300 * SECOND));
    let ann = join(&mut sim, client(server, "ann"));
    assert!(after_outage(&mut sim, ann, 280 * SECOND).reconnected);
}

#[test]
fn protocol_3_alone_cannot_say_whether_the_slot_is_the_old_one() {
    let (mut sim, server) = start(server());
    let ann = client(server, "ann").configure(classic_if(true));
    let ann = join(&mut sim, ann);
    let info = after_outage(&mut sim, ann, 45 * SECOND);
    assert!(!info.reconnected);
    assert_eq!(info.slot, Slot::Unknown);
}

#[test]
fn a_restarted_client_resumes_its_slot_only_with_the_same_join_data() {
    let (mut sim, server) = start(server());
    let of_team = |team| client(server, "ann").join_data(Wish::Team(team));
    let ann = join(&mut sim, of_team(1));
    for (team, joins) in [(1, 1), (2, 2)] {
        sim.restart_client(ann, of_team(team)).unwrap();
        let info = outcome(&mut sim, ann).unwrap();
        assert_eq!(teams(&sim, server), [team]);
        assert_eq!(*sim.server(server).world().global(), joins);
        assert_eq!(info.slot, [Slot::Resumed, Slot::New][joins as usize - 1]);
    }
}

#[test]
fn join_data_that_was_set_for_the_next_join_does_not_cost_the_slot_in_an_outage() {
    let (mut sim, server) = start(server());
    let ann = join(&mut sim, client(server, "ann").join_data(Wish::Team(1)));
    sim.client_mut(ann).set_join_data(&Wish::Team(2)).unwrap();
    assert!(after_outage(&mut sim, ann, 7 * SECOND).reconnected);
    assert_eq!(teams(&sim, server), [1]);
}

#[test]
fn a_second_direct_join_takes_over_the_slot_of_a_client_that_still_plays() {
    let (mut sim, server) = start(server());
    let first = join(&mut sim, client(server, "ann"));
    let second = sim.add_client(client(server, "ann"), link(0.0)).unwrap();
    sim.run_for(5 * SECOND);
    let states = events(&mut sim, second).into_iter();
    let states = states.filter_map(|event| match event {
        Event::StateChanged(state) => Some(state),
        _ => None,
    });
    assert_eq!(Vec::from_iter(states), [State::Joining, State::InWorld]);
    assert_eq!(sim.client(first).state(), State::Ended);
    let joins = *sim.server(server).world().global();
    assert_eq!(joins, 1);
}
