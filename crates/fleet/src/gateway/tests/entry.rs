use std::sync::Mutex;
use std::task::Poll;

use tickwire_server::{Claim, ClaimError, Directory, Eviction, PartyMap, Presence};
use tickwire_wire::internal::names::MAX_NAME_LEN;

use super::super::entry::MAX_WAITING;
use super::*;
use crate::{AssignError, AssignRequest, Assignment, GatewaySession, RegistryUnavailable};

/// Gives everyone the answer that it holds.
#[derive(Debug)]
struct Roster(Mutex<Poll<Membership>>);

impl Parties for Roster {
    fn membership(&self, _: &str, _: &str) -> Poll<Membership> {
        *self.0.lock().unwrap()
    }
}

/// A registry over a network that is in trouble.
#[derive(Debug)]
struct Remote {
    session: Result<(), RegistryUnavailable>,
    assignment: Poll<Result<Assignment, AssignError>>,
}

impl Directory for Remote {
    fn register(&self, _: &ServerInfo, _: Instant) {}
    fn deregister(&self, _: &str) {}
    fn set_presence(&self, _: &str, _: &str, _: Presence<'_>) {}
    fn release(&self, _: &str, _: &str) {}

    fn claim(&self, _: &Claim<'_>, _: Instant) -> Poll<Result<u64, ClaimError>> {
        Poll::Ready(Err(ClaimError::Unavailable))
    }

    fn hosts_map(&self, _: &str, _: Instant) -> bool {
        false
    }

    fn poll_eviction(&self, _: &str) -> Option<Eviction> {
        None
    }
}

impl Registry for Remote {
    fn close_session(&self, _: &GatewaySession<'_>) {}

    fn open_session(&self, _: &GatewaySession<'_>) -> Result<(), RegistryUnavailable> {
        self.session
    }

    fn assign(&self, _: &AssignRequest<'_>, _: Instant) -> Poll<Result<Assignment, AssignError>> {
        self.assignment.clone()
    }
}

fn remote(
    session: Result<(), RegistryUnavailable>,
    assignment: Poll<Result<Assignment, AssignError>>,
) -> Bench {
    Bench::on(
        Arc::new(Remote {
            session,
            assignment,
        }),
        1,
        |_| {},
    )
}

fn dungeon(answer: Poll<Membership>) -> (Bench, Arc<Roster>) {
    let roster = Arc::new(Roster(Mutex::new(answer)));
    let mut bench = Bench::with(|config| config.parties = Some(roster.clone()));
    let map = bench.server.maps.remove(0);
    (bench.server.party_maps, bench.server.max_parties) = (vec![PartyMap::new(map, 1)], 1);
    bench.registry.register(&bench.server, bench.now);
    (bench, roster)
}

fn party(party_id: &str) -> EnterWorldRequest {
    EnterWorldRequest {
        party_id: party_id.into(),
        ..map("map")
    }
}

#[track_caller]
fn assert_refused(bench: &mut Bench, request: EnterWorldRequest, error: &str) {
    let client = bench.log_in("late");
    assert_eq!(bench.ask(client, request), [entry_refusal(error)]);
    assert!(!bench.is_closed(client));
}

#[test]
fn each_entry_gets_a_new_token_for_the_assigned_server() {
    let mut bench = Bench::new();
    let client = bench.log_in("ada");
    let (response, claims) = bench.enter(client, map("map"));
    assert_eq!(
        (&*response.server_addr, &*response.transport),
        ("127.0.0.1:9000", "kcp")
    );
    assert_eq!(response.server_public_key, [7; 32]);

    let token_id = claims.token_id.clone().unwrap();
    let expected = Claims::join("ada", "game", &token_id, bench.wall);
    assert_eq!(claims, expected.with_world("map", None));
    assert_ne!(
        bench.enter(client, map("map")).1.token_id.unwrap(),
        token_id
    );
}

#[test]
fn a_token_is_bound_to_the_key_that_the_client_gave() {
    let mut bench = Bench::new();
    let client = bench.log_in("ada");
    let request = EnterWorldRequest {
        client_public_key: vec![9; 32],
        ..map("map")
    };
    assert_eq!(bench.enter(client, request).1.client_key, Some([9; 32]));
}

#[test]
fn a_malformed_payload_key_or_id_is_an_invalid_request() {
    let mut bench = Bench::new();
    let client = bench.log_in("ada");
    bench.send_body(client, &[0x08, 3, 0x12, 1, 0xff]);
    bench.send(
        client,
        EnterWorldRequest {
            client_public_key: vec![9; 31],
            ..map("map")
        },
    );
    bench.send(client, map(&"m".repeat(MAX_NAME_LEN + 1)));
    assert_eq!(
        bench.replies(client),
        vec![entry_refusal("invalid enter world request"); 3]
    );
    assert_refused(
        &mut bench,
        map(&"m".repeat(MAX_NAME_LEN)),
        "map is not available",
    );
}

#[test]
fn the_character_comes_from_the_login_token() {
    let mut bench = Bench::new();
    let playing = |id: &str| EnterWorldRequest {
        character_id: id.into(),
        ..map("map")
    };
    assert_refused(&mut bench, playing("knight"), "character_mismatch");

    let (client, mut claims) = (bench.open(), Claims::login("ada", bench.wall));
    claims.character_id = Some("knight".into());
    bench.ask(client, auth_with(&claims));
    assert_eq!(
        bench.ask(client, playing("rogue")),
        [entry_refusal("character_mismatch")]
    );
    for asked in ["", "knight"] {
        assert_eq!(
            bench.enter(client, playing(asked)).1.character_id,
            claims.character_id
        );
    }
}

#[test]
fn a_full_map_has_no_server_available() {
    let mut bench = Bench::new();
    for user in ["ada", "bob"] {
        let client = bench.log_in(user);
        bench.enter(client, map("map"));
    }
    assert_refused(&mut bench, map("map"), "no server available for map");
}

#[test]
fn an_unknown_map_is_not_available() {
    assert_refused(&mut Bench::new(), map("typo"), "map is not available");
}

#[test]
fn a_restarting_server_is_worth_a_retry() {
    let mut bench = Bench::new();
    bench.registry.deregister("game");
    assert_refused(&mut bench, map("map"), "server is starting, retry shortly");
}

#[test]
fn a_party_shares_an_instance_and_the_next_party_finds_all_busy() {
    let (mut bench, _) = dungeon(Poll::Ready(Membership::Member));
    for user in ["ada", "bob"] {
        let client = bench.log_in(user);
        assert_eq!(bench.enter(client, party("p")).1.server_id.unwrap(), "game");
    }
    assert_refused(&mut bench, party("q"), "all servers busy, retry shortly");
}

#[test]
fn the_party_hook_decides_who_enters() {
    for (answer, error) in [
        (Membership::NotMember, "not a member of that party"),
        (Membership::NoSuchParty, "party does not exist"),
        (Membership::Unavailable, "internal error"),
    ] {
        assert_refused(&mut dungeon(Poll::Ready(answer)).0, party("p"), error);
    }
}

#[test]
fn without_a_party_hook_dungeons_are_not_implemented() {
    assert_refused(&mut Bench::new(), party("p"), "not implemented");
}

#[test]
fn a_slow_party_hook_is_waited_for_and_answers_stay_in_order() {
    let (mut bench, roster) = dungeon(Poll::Pending);
    let client = bench.log_in("ada");
    bench.send(client, party("p"));
    bench.send(client, map("typo"));
    bench.wait(SECOND);
    assert_eq!(bench.replies(client), []);

    *roster.0.lock().unwrap() = Poll::Ready(Membership::NotMember);
    bench.wait(SECOND / 50);
    let expected = ["not a member of that party", "map is not available"].map(entry_refusal);
    assert_eq!(bench.replies(client), expected);
}

#[test]
fn a_shutdown_closes_the_idle_and_answers_the_waiting_first() {
    let (mut bench, roster) = dungeon(Poll::Pending);
    let [idle, waiting] = ["ada", "bob"].map(|user| bench.log_in(user));
    bench.send(waiting, party("p"));
    bench.core.shut_down();
    bench.wait(SECOND);
    assert!(bench.is_closed(idle));
    assert!(!bench.is_closed(waiting));
    assert_eq!(bench.open_from(Ipv4Addr::LOCALHOST.into()), None);

    *roster.0.lock().unwrap() = Poll::Ready(Membership::Member);
    bench.wait(SECOND);
    bench.assignment(waiting);
    assert!(bench.is_closed(waiting));
}

#[test]
fn too_many_waiting_requests_are_rate_limited() {
    let (mut bench, _) = dungeon(Poll::Pending);
    let client = bench.log_in("ada");
    for _ in 0..MAX_WAITING {
        assert_eq!(bench.ask(client, party("p")), []);
    }
    assert_eq!(bench.ask(client, party("p")), [refusal("rate limited")]);
}

#[test]
fn an_allocation_that_never_ends_is_answered_at_18_seconds() {
    let mut bench = remote(Ok(()), Poll::Pending);
    let client = bench.log_in("ada");
    bench.send(client, map("map"));
    bench.wait(Duration::from_millis(17_999));
    assert_eq!(bench.replies(client), []);
    bench.wait(Duration::from_millis(1));
    assert_eq!(
        bench.replies(client),
        [entry_refusal("server is starting, retry shortly")]
    );
}

#[test]
fn a_registry_that_fails_to_assign_is_an_internal_error() {
    let mut bench = remote(Ok(()), Poll::Ready(Err(RegistryUnavailable.into())));
    assert_refused(&mut bench, map("map"), "internal error");
}

#[test]
fn a_registry_that_fails_to_store_a_session_refuses_the_login() {
    let mut bench = remote(Err(RegistryUnavailable), Poll::Pending);
    let client = bench.open();
    assert_eq!(
        bench.ask(client, bench.auth("ada")),
        [refusal("session creation failed")]
    );
    let stats = bench.core.stats();
    assert_eq!((stats.sessions, stats.registry_errors), (0, 1));
}
