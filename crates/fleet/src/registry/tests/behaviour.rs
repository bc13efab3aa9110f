use super::*;

for_each_registry![
    a_rush_fills_the_least_loaded_first_and_overbooks_none,
    an_assignment_has_the_address_and_the_identity_key,
    asking_again_or_joining_takes_no_second_slot,
    an_unused_slot_is_freed_by_time_or_by_the_session_closing,
    a_player_returns_to_their_entity_while_it_is_held,
    a_held_slot_is_kept_for_its_user_alone,
    a_server_silent_for_five_seconds_gets_nobody_until_it_is_back,
    a_server_that_wants_no_more_players_keeps_only_its_own,
    a_restarted_server_starts_empty,
    a_map_whose_server_is_down_differs_from_an_unknown_one,
    a_second_login_evicts_the_session_the_connection_and_the_unused_token,
    a_replaced_session_gets_no_slot,
    a_login_after_a_crash_leaves_the_entity_to_be_taken_over,
    nobody_plays_on_two_servers,
    any_text_is_a_name,
    a_user_who_did_not_get_in_is_sent_elsewhere,
    a_server_that_admits_nobody_is_tried_once_in_ten_seconds_until_it_does,
];

fn a_rush_fills_the_least_loaded_first_and_overbooks_none(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 3, 2), server("b", 3, 0)]);
    let servers = ["1", "2", "3", "4"].map(|user| fleet.assign(user).unwrap());
    assert_eq!(servers, ["b", "b", "a", "b"]);
    assert_eq!(fleet.assign("5"), Err(AssignError::Full));
}

fn an_assignment_has_the_address_and_the_identity_key(fleet: &mut Fleet<impl Backend>) {
    for identity_key in [None, Some([7; 32])] {
        let info = with_key(server("a", 9, 0), identity_key);
        fleet.register(std::slice::from_ref(&info));
        let request = AssignRequest::new("1", "map", "t");
        assert_eq!(fleet.request("g1", &request), Ok(Assignment::from(&info)));
    }
}

fn asking_again_or_joining_takes_no_second_slot(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 2, 0)]);
    assert!(fleet.assign("1").is_ok());
    assert!(fleet.assign("1").is_ok());
    fleet.join("a", "1", "t");
    assert!(fleet.assign("1").is_ok());
    assert!(fleet.assign("2").is_ok());
    assert_eq!(fleet.assign("3"), Err(AssignError::Full));
    assert!(fleet.assign("1").is_ok());
    fleet.note("a", "1", Presence::Held);
    assert_eq!(fleet.assign("3"), Err(AssignError::Full));
}

fn an_unused_slot_is_freed_by_time_or_by_the_session_closing(fleet: &mut Fleet<impl Backend>) {
    let servers = [server("a", 1, 0)];
    fleet.register(&servers);
    fleet.assign("1").unwrap();
    fleet.refresh_after(35, &servers);
    assert_eq!(fleet.assign("2"), Err(AssignError::Full));
    fleet.refresh_after(1, &servers);
    fleet.open("g1", "2", "s");
    fleet.assign("2").unwrap();
    fleet.close("g1", "2", "s");
    assert!(fleet.assign("3").is_ok());
}

fn a_player_returns_to_their_entity_while_it_is_held(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 9, 0), server("b", 9, 8)]);
    fleet.note("b", "1", Presence::Held);
    assert_eq!(fleet.assign("1").unwrap(), "b");
    fleet.note("b", "1", Presence::Gone);
    assert_eq!(fleet.assign("1").unwrap(), "a");
}

fn a_held_slot_is_kept_for_its_user_alone(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 2, 0)]);
    fleet.note("a", "1", Presence::Held);
    assert_eq!(fleet.assign("2").unwrap(), "a");
    fleet.join("a", "2", "t");
    fleet.note("a", "2", Presence::Held);
    assert_eq!(fleet.assign("3"), Err(AssignError::Full));
    assert_eq!(fleet.assign("2").unwrap(), "a");

    fleet.register(&[server("a", 0, 2), server("b", 9, 0)]);
    assert_eq!(fleet.assign("2").unwrap(), "a", "a drain keeps its own");
}

fn a_server_silent_for_five_seconds_gets_nobody_until_it_is_back(fleet: &mut Fleet<impl Backend>) {
    let servers = [server("a", 9, 0), server("b", 9, 5)];
    fleet.register(&servers);
    fleet.join("a", "1", "t");
    fleet.refresh_after(4, &servers[1..]);
    assert_eq!(fleet.assign("1").unwrap(), "a");
    fleet.refresh_after(1, &servers[1..]);
    assert_eq!(["1", "2"].map(|user| fleet.assign(user).unwrap()), ["b"; 2]);
    fleet.register(&servers);
    assert_eq!(["1", "3"].map(|user| fleet.assign(user).unwrap()), ["a"; 2]);
}

fn a_server_that_wants_no_more_players_keeps_only_its_own(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 0, 1), server("b", 9, 5)]);
    fleet.join("a", "1", "t");
    assert_eq!(
        ["1", "2"].map(|user| fleet.assign(user).unwrap()),
        ["a", "b"]
    );
}

fn a_restarted_server_starts_empty(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 1, 0)]);
    fleet.join("a", "1", "t");
    let restarted = with_key(server("a", 1, 0), Some([1; 32]));
    fleet.refresh_after(1, &[restarted]);
    assert!(fleet.assign("2").is_ok());
}

fn a_map_whose_server_is_down_differs_from_an_unknown_one(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 1, 0), server("b", 1, 0)]);
    fleet.at("a", |registry| registry.deregister("a"));
    assert!(fleet.hosts("map"));
    assert!(!fleet.hosts("typo"));
    assert_eq!(fleet.assign("1").unwrap(), "b");
    fleet.refresh_after(5, &[]);
    assert!(!fleet.hosts("map"));
    assert_eq!(fleet.assign("1"), Err(AssignError::NotRunning));
    assert_eq!(fleet.ask("1", "typo", None), Err(AssignError::UnknownMap));
}

fn a_second_login_evicts_the_session_the_connection_and_the_unused_token(
    fleet: &mut Fleet<impl Backend>,
) {
    fleet.register(&[server("a", 9, 0)]);
    fleet.open("g1", "1", "old");
    fleet.join("a", "1", "used");
    fleet.assign("1").unwrap();
    fleet.open("g2", "1", "new");
    assert_eq!(fleet.evicted("g1"), ["old"]);
    assert_eq!(fleet.evicted("a"), ["used", "unused"]);

    fleet.close("g1", "1", "old");
    fleet.open("g1", "1", "newer");
    assert_eq!(fleet.evicted("g2"), ["new"]);
}

fn a_replaced_session_gets_no_slot(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 9, 0)]);
    fleet.open("g1", "1", "old");
    fleet.open("g2", "1", "new");
    let from = |session| AssignRequest {
        session_id: Some(session),
        ..AssignRequest::new("1", "map", "t")
    };
    assert_eq!(
        fleet.request("g1", &from("old")),
        Err(AssignError::Superseded)
    );
    assert!(fleet.request("g2", &from("new")).is_ok());
}

fn a_login_after_a_crash_leaves_the_entity_to_be_taken_over(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 9, 0)]);
    fleet.open("g1", "1", "old");
    fleet.join("a", "1", "first");
    fleet.close("g1", "1", "old");
    fleet.open("g1", "1", "new");
    fleet.join("a", "1", "second");
    assert!(fleet.evicted("a").is_empty());
    assert!(fleet.evicted("g1").is_empty());
}

fn nobody_plays_on_two_servers(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 9, 0), server("b", 9, 0)]);
    fleet.join("a", "1", "first");
    fleet.join("b", "1", "second");
    assert_eq!(fleet.evicted("a"), ["first"]);
    assert!(fleet.evicted("b").is_empty());
}

fn any_text_is_a_name(fleet: &mut Fleet<impl Backend>) {
    let odd = "seat:a:\"*\r\n\0]]é";
    fleet.register(&[server("a", 9, 0), {
        let mut server = server(odd, 9, 0);
        server.maps = vec![odd.into()];
        server
    }]);
    fleet.open("g1", odd, odd);
    assert_eq!(fleet.ask(odd, odd, None).unwrap(), odd);
    fleet.join(odd, odd, odd);
    fleet.open("g2", odd, "new");
    let eviction = fleet.at(odd, |registry| registry.poll_eviction(odd));
    assert_eq!(eviction, Some(Eviction::new(odd, odd)));
    assert_eq!(fleet.evicted("g1"), [odd]);
}

fn a_user_who_did_not_get_in_is_sent_elsewhere(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 9, 0), server("b", 9, 3), server("c", 9, 5)]);
    let tries = [(); 5].map(|()| fleet.assign("1").unwrap());
    assert_eq!(tries, ["a", "b", "c", "a", "b"]);
    assert_eq!(fleet.assign("2").unwrap(), "a", "one user proves nothing");
}

fn a_server_that_admits_nobody_is_tried_once_in_ten_seconds_until_it_does(
    fleet: &mut Fleet<impl Backend>,
) {
    let servers = [server("a", 99, 0), server("b", 20, 9)];
    fleet.register(&servers);
    for user in ["1", "2", "3"] {
        assert_eq!([(); 2].map(|()| fleet.assign(user).unwrap()), ["a", "b"]);
    }
    fleet.refresh_after(9, &servers);
    assert_eq!(fleet.assign("4").unwrap(), "b");
    fleet.refresh_after(1, &servers);
    assert_eq!(
        ["5", "6"].map(|user| fleet.assign(user).unwrap()),
        ["a", "b"]
    );

    fleet.register(&[server("b", 0, 9)]);
    assert_eq!(fleet.assign("7").unwrap(), "a", "it is better than none");
    fleet.register(&servers);
    fleet.join("a", "7", "unused");
    assert_eq!(["8", "9"].map(|user| fleet.assign(user).unwrap()), ["a"; 2]);
}
