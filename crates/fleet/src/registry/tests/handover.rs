//! One user's slots, one after another.

use super::*;

for_each_registry![
    the_next_slot_waits_until_the_last_is_saved,
    a_holder_that_falls_silent_is_waited_for_five_seconds,
    after_an_outage_a_holder_gets_three_seconds_to_return,
    a_holder_that_stopped_or_restarted_is_not_waited_for,
    a_number_is_above_every_earlier_one_and_what_was_asked_for,
    a_claim_that_is_given_up_holds_nobody_up,
    a_join_that_was_abandoned_evicts_nobody,
    a_server_that_makes_no_claims_is_waited_for_too,
    a_server_that_waits_to_tell_of_a_kick_hears_that_its_user_has_moved_on,
    a_slot_that_was_given_up_for_dead_evicts_nobody_when_it_is_resumed,
];

const WAIT: Grant = Poll::Pending;

fn granted(fence: u64) -> Grant {
    Poll::Ready(Ok(fence))
}

/// User 1 plays on `a` in slot 1.
fn in_play(fleet: &mut Fleet<impl Backend>) -> [ServerInfo; 2] {
    let servers = [server("a", 9, 0), server("b", 9, 0)];
    fleet.register(&servers);
    assert_eq!(fleet.claim("a", "1", "first"), granted(1));
    fleet.join("a", "1", "first");
    servers
}

fn the_next_slot_waits_until_the_last_is_saved(fleet: &mut Fleet<impl Backend>) {
    let servers = in_play(fleet);
    fleet.note("a", "1", Presence::Held);
    assert_eq!([(); 2].map(|()| fleet.claim("b", "1", "next")), [WAIT; 2]);
    assert_eq!(fleet.orders("a"), [Eviction::of_slot("1", 1)]);
    fleet.note("a", "1", Presence::Gone);
    for _ in 0..3 {
        fleet.refresh_after(4, &servers);
        assert_eq!(fleet.claim("b", "1", "next"), WAIT);
    }
    fleet.release("a", "1");
    for _ in 0..2 {
        assert_eq!(fleet.claim("b", "1", "next"), granted(2));
    }
}

fn a_holder_that_falls_silent_is_waited_for_five_seconds(fleet: &mut Fleet<impl Backend>) {
    let servers = in_play(fleet);
    fleet.refresh_after(4, &servers[1..]);
    assert_eq!(fleet.claim("b", "1", "next"), WAIT);
    fleet.refresh_after(1, &servers[1..]);
    assert_eq!(fleet.claim("b", "1", "next"), granted(2));
    fleet.release("b", "1");

    // It wakes with a slot that is out of date, to which nobody may be sent back.
    fleet.register(&[server("a", 9, 1)]);
    assert_eq!(fleet.orders("a"), [Eviction::of_slot("1", 1)]);
    assert_eq!(fleet.assign("1").unwrap(), "b");
}

fn after_an_outage_a_holder_gets_three_seconds_to_return(fleet: &mut Fleet<impl Backend>) {
    let servers = in_play(fleet);
    fleet.refresh_after(60, &[]);
    assert_eq!(fleet.claim("b", "1", "next"), WAIT);
    for seconds in [0, 2] {
        fleet.refresh_after(seconds, &servers[1..]);
        assert_eq!(fleet.claim("b", "1", "next"), WAIT);
    }
    fleet.refresh_after(1, &servers[1..]);
    assert_eq!(fleet.claim("b", "1", "next"), granted(2));
}

fn a_holder_that_stopped_or_restarted_is_not_waited_for(fleet: &mut Fleet<impl Backend>) {
    in_play(fleet);
    fleet.register(&[with_key(server("a", 9, 0), Some([1; 32]))]);
    assert_eq!(fleet.claim("b", "1", "next"), granted(2));
    fleet.at("b", |registry| registry.deregister("b"));
    assert_eq!(fleet.claim("a", "1", "last"), granted(3));
    let unavailable = Poll::Ready(Err(ClaimError::Unavailable));
    assert_eq!(fleet.claim("b", "2", "t"), unavailable);
}

fn a_number_is_above_every_earlier_one_and_what_was_asked_for(fleet: &mut Fleet<impl Backend>) {
    in_play(fleet);
    let (date, huge) = (1_800_000_000_000_001, (1 << 60) + 1);
    for (server, at_least, fence) in [
        ("a", date, date),
        ("b", 99, date + 1),
        ("a", huge, huge),
        ("b", date, huge + 1),
        ("a", u64::MAX, MAX_FENCE_FLOOR),
        ("b", u64::MAX, MAX_FENCE_FLOOR + 1),
    ] {
        let claim = Claim::new(server, "2", "t", at_least);
        assert_eq!(fleet.grant(&claim), granted(fence));
        fleet.release(server, "2");
    }
}

fn a_claim_that_is_given_up_holds_nobody_up(fleet: &mut Fleet<impl Backend>) {
    in_play(fleet);
    assert_eq!(fleet.claim("b", "1", "next"), WAIT);
    fleet.release("b", "1");
    fleet.note("a", "1", Presence::Gone);
    fleet.release("a", "1");
    fleet.backend.settled("b");
    assert_eq!(fleet.claim("a", "1", "last"), granted(2));
}

fn a_join_that_was_abandoned_evicts_nobody(fleet: &mut Fleet<impl Backend>) {
    let servers = [server("a", 9, 0), server("b", 9, 0)];
    fleet.register(&servers);
    let enter = |token| fleet.request("g1", &AssignRequest::new("1", "map", token));
    fleet.open("g1", "1", "s");
    assert_eq!(enter("abandoned").unwrap().server_id, "a");
    fleet.close("g1", "1", "s");
    assert_eq!(enter("used").unwrap().server_id, "b");
    assert_eq!(fleet.claim("b", "1", "used"), granted(1));
    fleet.join("b", "1", "used");

    fleet.refresh_after(10, &servers);
    let superseded = Poll::Ready(Err(ClaimError::Superseded));
    assert_eq!(fleet.claim("a", "1", "abandoned"), superseded);
    assert_eq!(fleet.orders("b"), []);
    assert_eq!(fleet.claim("a", "1", "from another issuer"), WAIT);
    assert_eq!(fleet.orders("b"), [Eviction::of_slot("1", 1)]);
}

/// A fleet has such servers while it is being upgraded.
fn a_server_that_makes_no_claims_is_waited_for_too(fleet: &mut Fleet<impl Backend>) {
    fleet.register(&[server("a", 9, 0), server("b", 9, 0)]);
    fleet.join("a", "1", "first");
    assert_eq!(fleet.claim("b", "1", "next"), WAIT);
    assert_eq!(fleet.evicted("a"), ["first"]);
    fleet.note("a", "1", Presence::Held);
    assert_eq!(fleet.claim("b", "1", "next"), WAIT);
    fleet.note("a", "1", Presence::Gone);
    assert_eq!(fleet.claim("b", "1", "next"), granted(1));
}

fn a_slot_that_was_given_up_for_dead_evicts_nobody_when_it_is_resumed(
    fleet: &mut Fleet<impl Backend>,
) {
    let servers = in_play(fleet);
    for seconds in [4, 1] {
        fleet.refresh_after(seconds, &servers[1..]);
    }
    assert_eq!(fleet.claim("b", "1", "next"), granted(2));
    fleet.join("b", "1", "next");

    // It wakes, and reads a reconnection from long ago before it hears of its eviction.
    fleet.refresh_after(1, &servers);
    fleet.join("a", "1", "abandoned");
    assert_eq!(fleet.orders("b"), []);
    assert!(fleet.orders("a").contains(&Eviction::of_slot("1", 1)));
}

fn a_server_that_waits_to_tell_of_a_kick_hears_that_its_user_has_moved_on(
    fleet: &mut Fleet<impl Backend>,
) {
    in_play(fleet);
    fleet.release("a", "1");
    fleet.note("a", "1", Presence::Held);
    assert_eq!(fleet.orders("a"), []);
    assert_eq!(fleet.claim("b", "1", "next"), WAIT);
    assert_eq!(fleet.orders("a"), [Eviction::of_slot("1", 0)]);
    fleet.note("a", "1", Presence::Gone);
    assert_eq!(fleet.claim("b", "1", "next"), granted(2));

    // It was only the acknowledgement that was lost.
    fleet.note("a", "1", Presence::Held);
    assert_eq!(fleet.orders("a"), [Eviction::of_slot("1", 0)]);
}
