//! Worlds that servers start for parties.

use super::*;

for_each_registry![
    a_party_goes_where_most_room_is_left_and_its_members_follow,
    room_that_a_party_is_promised_goes_to_nobody_else,
    a_server_takes_no_more_parties_than_it_wants,
    a_party_stays_together_between_a_token_and_its_servers_next_word,
    a_draining_server_keeps_the_parties_that_play_on_it,
    a_listed_world_gets_its_party_though_none_is_started_on_demand,
    a_party_that_cannot_get_in_moves_as_one,
    a_party_that_moves_leaves_no_member_behind,
    a_party_does_not_move_while_a_member_is_being_loaded,
    a_party_whose_server_is_silent_starts_again_elsewhere,
];

fn enter(fleet: &Fleet<impl Backend>, user: &str, party: &str) -> Result<String, AssignError> {
    fleet.ask(user, "map", Some(party))
}

fn a_party_goes_where_most_room_is_left_and_its_members_follow(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[on_demand("a", 3, &[]), on_demand("b", 4, &[])]);
    let firsts = ["p", "q", "r"].map(|party| enter(fleet, party, party).unwrap());
    assert_eq!(firsts, ["b", "a", "b"]);
    assert_eq!(enter(fleet, "s", "s"), Err(AssignError::NoFreeInstance));
    let seconds = [("1", "p"), ("2", "q"), ("3", "r")];
    assert_eq!(
        seconds.map(|(user, party)| enter(fleet, user, party).unwrap()),
        firsts
    );
    assert_eq!(enter(fleet, "4", "p"), Err(AssignError::Full));
    assert_eq!(
        enter(fleet, "5", "q").unwrap(),
        "a",
        "there is room to spare"
    );

    assert_eq!(fleet.assign("6"), Err(AssignError::UnknownMap));
    assert_eq!(
        fleet.ask("6", "typo", Some("p")),
        Err(AssignError::UnknownMap)
    );
    assert!(!fleet.hosts("map"));
}

fn room_that_a_party_is_promised_goes_to_nobody_else(fleet: &mut Fleet<impl Backend>) {
    let with_lobby = |parties| {
        let mut server = on_demand("a", 3, parties);
        server.maps = vec!["map".into()];
        [server]
    };
    fleet.register(&with_lobby(&[("p", 1)]));
    assert!(fleet.assign("1").is_ok());
    assert_eq!(fleet.assign("2"), Err(AssignError::Full));
    fleet.register(&with_lobby(&[("p", 0)]));
    assert!(
        enter(fleet, "3", "q").is_ok(),
        "an empty world is kept no room"
    );
    assert_eq!(fleet.assign("2"), Err(AssignError::Full));
    fleet.refresh_after(36, &with_lobby(&[]));
    assert!(
        ["4", "5", "6"]
            .iter()
            .all(|user| fleet.assign(user).is_ok())
    );
}

fn a_server_takes_no_more_parties_than_it_wants(fleet: &mut Fleet<impl Backend>) {
    let mut server = on_demand("a", 99, &[("p", 2), ("over", 0)]);
    server.max_parties = 2;
    fleet.register(&[server]);
    assert!(enter(fleet, "1", "q").is_ok());
    assert_eq!(enter(fleet, "2", "r"), Err(AssignError::NoFreeInstance));
    assert!(enter(fleet, "2", "q").is_ok());
}

fn a_party_stays_together_between_a_token_and_its_servers_next_word(
    fleet: &mut Fleet<impl Backend>,
) {
    fleet.register(&[on_demand("a", 2, &[])]);
    enter(fleet, "1", "p").unwrap();
    fleet.join("a", "1", "unused");
    fleet.register(&[on_demand("b", 9, &[])]);
    assert_eq!(enter(fleet, "2", "p").unwrap(), "a");

    // A client may leave the gateway, and so its reservation, before it joins.
    fleet.open("g1", "3", "s");
    assert_eq!(enter(fleet, "3", "q").unwrap(), "b");
    fleet.close("g1", "3", "s");
    fleet.refresh_after(1, &[on_demand("b", 9, &[]), on_demand("c", 99, &[])]);
    assert_eq!(enter(fleet, "4", "q").unwrap(), "b");
}

fn a_draining_server_keeps_the_parties_that_play_on_it(fleet: &mut Fleet<impl Backend>) {
    let draining = on_demand("a", 0, &[("p", 1), ("over", 0)]);
    fleet.register(&[draining, on_demand("b", 9, &[])]);
    let servers = ["p", "over", "new"].map(|party| enter(fleet, party, party).unwrap());
    assert_eq!(servers, ["a", "b", "b"]);
    fleet.register(&[ServerInfo::new("a", "host:1", 0)]);
    assert_eq!(enter(fleet, "1", "p").unwrap(), "b", "it is shutting down");
}

fn a_listed_world_gets_its_party_though_none_is_started_on_demand(fleet: &mut Fleet<impl Backend>) {
    let mut own = on_demand("own", 9, &[("p", 0)]);
    own.party_maps.clear();
    fleet.register(&[own]);
    assert_eq!(
        [(); 2].map(|()| enter(fleet, "1", "p").unwrap()),
        ["own"; 2]
    );
    assert_eq!(enter(fleet, "2", "q"), Err(AssignError::NotRunning));
}

fn a_party_that_cannot_get_in_moves_as_one(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[on_demand("a", 99, &[]), on_demand("b", 9, &[])]);
    let tries = ["1", "2", "1", "2", "1"].map(|user| enter(fleet, user, "p").unwrap());
    assert_eq!(tries, ["a", "a", "a", "b", "b"]);
    fleet.join("b", "1", "unused");
    assert_eq!([(); 3].map(|()| enter(fleet, "2", "p").unwrap()), ["b"; 3]);
}

/// Leaves `1` on its way to `a` for the second time. The next failure moves the party.
fn fail_on_a(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[on_demand("a", 99, &[]), on_demand("b", 9, &[])]);
    let tries = ["1", "2", "1"].map(|user| enter(fleet, user, "p").unwrap());
    assert_eq!(tries, ["a"; 3]);
}

fn a_party_that_moves_leaves_no_member_behind(fleet: &mut Fleet<impl Backend>) {
    fail_on_a(fleet);
    assert_eq!(enter(fleet, "2", "p").unwrap(), "b");
    let refused = Poll::Ready(Err(ClaimError::Unavailable));
    assert_eq!(fleet.claim("a", "1", "unused"), refused);
    assert_eq!(enter(fleet, "1", "p").unwrap(), "b");
    assert!(matches!(
        fleet.claim("b", "1", "unused"),
        Poll::Ready(Ok(_))
    ));
}

fn a_party_does_not_move_while_a_member_is_being_loaded(fleet: &mut Fleet<impl Backend>) {
    fail_on_a(fleet);
    assert!(matches!(
        fleet.claim("a", "1", "unused"),
        Poll::Ready(Ok(_))
    ));
    assert_eq!(enter(fleet, "2", "p").unwrap(), "a");
    fleet.release("a", "1");
    assert_eq!(enter(fleet, "1", "p").unwrap(), "b", "the load failed");
}

fn a_party_whose_server_is_silent_starts_again_elsewhere(fleet: &mut Fleet<impl Backend>) {
    let servers = [on_demand("a", 9, &[("p", 1)]), on_demand("b", 9, &[])];
    fleet.register(&servers);
    fleet.refresh_after(60, &servers[1..]);
    let waits = Err(RegistryUnavailable.into());
    assert_eq!(enter(fleet, "1", "p"), waits, "it may have been an outage");
    fleet.refresh_after(3, &servers[1..]);
    assert_eq!(enter(fleet, "2", "p").unwrap(), "b");
    fleet.join("b", "2", "unused");
    fleet.register(&servers[..1]);
    assert_eq!(enter(fleet, "3", "p").unwrap(), "b");
}
