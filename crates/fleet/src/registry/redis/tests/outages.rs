use super::*;

const UNAVAILABLE: Result<Assignment, AssignError> =
    Err(AssignError::Unavailable(RegistryUnavailable));

/// User 1 plays on the fuller server, 2 has an entity held there, and 3's party fills the third.
fn in_play() -> (Fleet<InRedis>, [ServerInfo; 3]) {
    let fleet = in_redis();
    let servers = [
        server("a", 9, 0),
        server("b", 9, 5),
        on_demand("c", 2, &[("p", 1)]),
    ];
    fleet.register(&servers);
    fleet.open("g1", "1", "first");
    assert_eq!(
        fleet.grant(&Claim::new("b", "1", "playing", 70)),
        Poll::Ready(Ok(70))
    );
    fleet.join("b", "1", "playing");
    fleet.note("b", "2", Presence::Held);
    fleet.ask("3", "map", Some("p")).unwrap();
    fleet.join("c", "3", "t");
    fleet.register(&servers);
    (fleet, servers)
}

fn assert_nothing_is_lost(fleet: &Fleet<InRedis>) {
    for node in ["a", "b", "c", "g1", "g2"] {
        assert_eq!(fleet.evicted(node), [""; 0]);
    }
    assert!(fleet.hosts("map"));
    assert_eq!(
        ["2", "4"].map(|user| fleet.assign(user).unwrap()),
        ["b", "a"]
    );
    assert_eq!(
        fleet.ask("5", "map", Some("q")),
        Err(AssignError::NoFreeInstance)
    );
    assert_eq!(fleet.ask("6", "map", Some("p")).unwrap(), "c");
    fleet.open("g2", "1", "second");
    assert_eq!(
        [fleet.evicted("g1"), fleet.evicted("b")],
        [["first"], ["playing"]]
    );
}

#[test]
#[ignore = "needs redis-server"]
fn an_outage_refuses_logins_and_an_empty_redis_is_refilled() {
    let (mut fleet, _) = in_play();
    fleet.join("b", "4", "leaving");
    fleet.backend.redis.kill();
    let nodes: Vec<_> = fleet.backend.nodes.borrow().values().cloned().collect();
    wait_until(|| nodes.iter().all(|node| !node.is_available()));

    let gateway = fleet.backend.node("g1");
    let session = GatewaySession::new("g1", "7", "s");
    assert_eq!(gateway.open_session(&session), Err(RegistryUnavailable));
    let request = AssignRequest::new("1", "map", "t");
    assert_eq!(
        gateway.assign(&request, Instant::now()),
        Poll::Ready(UNAVAILABLE)
    );
    assert!(!gateway.hosts_map("map", Instant::now()));
    fleet
        .backend
        .node("b")
        .set_presence("b", "4", Presence::Gone);

    fleet.backend.redis.restart_empty();
    wait_until(|| nodes.iter().all(|node| node.is_available()));
    assert_nothing_is_lost(&fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn a_redis_flushed_under_open_connections_is_refilled() {
    let (fleet, servers) = in_play();
    fleet.backend.query::<()>(&["FLUSHALL"]);
    fleet.register(&servers);
    assert_nothing_is_lost(&fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn what_changed_during_a_partition_is_corrected() {
    let (fleet, _) = in_play();
    fleet.join("b", "4", "leaving");
    let server = fleet.backend.node("b");
    // A write that was lost with the connection.
    server
        .shared
        .lock()
        .nodes
        .presence("b", "4", Presence::Gone);
    fleet
        .backend
        .query::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);
    let live = || {
        fleet
            .backend
            .query::<Vec<String>>(&["HKEYS", "tickwire:v1:live:b"])
    };
    wait_until(|| live() == ["1"]);
}

#[test]
#[ignore = "needs redis-server"]
fn an_empty_redis_calls_no_map_unknown_until_servers_have_had_time_to_return() {
    let mut fleet = in_redis();
    fleet.backend.query::<()>(&["FLUSHALL"]);
    assert_eq!(fleet.assign("1"), Err(AssignError::NotRunning));
    fleet.refresh_after(9, &[]);
    assert_eq!(fleet.assign("1"), Err(AssignError::NotRunning));
    fleet.refresh_after(1, &[]);
    assert_eq!(fleet.assign("1"), Err(AssignError::UnknownMap));
}

#[test]
#[ignore = "needs redis-server"]
fn a_duplicate_login_made_before_the_refill_still_evicts_the_older() {
    let (mut fleet, servers) = in_play();
    // The older nodes notice nothing until the newer login has gone through.
    let older = ["g1", "b"].map(|name| fleet.backend.node(name));
    let stalled = older.each_ref().map(|node| node.shared.lock());
    fleet.backend.query::<()>(&["FLUSHALL"]);
    fleet.refresh_after(60, &servers[..1]);
    fleet.refresh_after(3, &servers[..1]);
    fleet.open("g2", "1", "second");
    assert!(
        fleet
            .grant(&Claim::new("a", "1", "rejoined", 80))
            .is_ready()
    );
    fleet.join("a", "1", "rejoined");
    drop(stalled);
    fleet.register(&servers);
    assert_eq!(fleet.evicted("g1"), ["first"]);
    let orders = [Eviction::of_slot("1", 70), Eviction::new("1", "playing")];
    assert_eq!(fleet.orders("b"), orders);
    assert!(fleet.evicted("g2").is_empty());
    assert!(fleet.evicted("a").is_empty());
}

#[test]
#[ignore = "needs redis-server"]
fn a_redis_that_hangs_blocks_no_call_and_counts_as_an_outage() {
    let fleet = in_redis();
    let mut config = RedisConfig::new(fleet.backend.redis.url());
    // The first connection has to be made within it too.
    config.timeout = SECOND * 4;
    let registry = RedisRegistry::connect(&config).unwrap();
    fleet.backend.crash("g1");
    fleet.backend.query::<()>(&["CLIENT", "PAUSE", "600000"]);

    let request = AssignRequest::new("1", "map", "t");
    let mut answer = registry.assign(&request, Instant::now());
    assert!(answer.is_pending());
    wait_until(|| {
        registry.register(&server("a", 9, 0), Instant::now());
        answer = registry.assign(&request, Instant::now());
        answer.is_ready()
    });
    assert_eq!(
        (answer, registry.is_available()),
        (Poll::Ready(UNAVAILABLE), false)
    );
}

#[test]
#[ignore = "needs redis-server"]
fn a_read_only_redis_counts_as_an_outage() {
    let fleet = in_redis();
    let gateway = fleet.backend.node("g1");
    let require_replicas = |count| {
        fleet
            .backend
            .query::<()>(&["CONFIG", "SET", "min-replicas-to-write", count])
    };
    require_replicas("1");
    wait_until(|| !gateway.is_available());
    let config = RedisConfig::new(fleet.backend.redis.url());
    assert!(RedisRegistry::connect(&config).is_err());
    require_replicas("0");
    wait_until(|| gateway.is_available());
}

#[test]
#[ignore = "needs redis-server"]
fn nodes_that_died_leave_nothing_behind() {
    let (mut fleet, _) = in_play();
    fleet.assign("4").unwrap();
    fleet.open("g2", "1", "second");
    for node in ["a", "b", "c", "g1", "g2"] {
        fleet.backend.crash(node);
    }
    fleet.refresh_after(300, &[]);
    let is_lasting = |key: &String| {
        ["born", "fence", "known-shared", "known-instance"]
            .iter()
            .any(|name| key.ends_with(name))
    };
    wait_until(|| {
        fleet.backend.settled("newcomer");
        fleet
            .backend
            .query::<usize>(&["ZCARD", "tickwire:v1:nodes"])
            == 0
    });
    let mut keys: Vec<String> = fleet.backend.query(&["KEYS", "tickwire:*"]);
    let expires = |key: &str| fleet.backend.query::<i64>(&["PTTL", key]) != -1;
    keys.retain(|key| !(is_lasting(key) || key.contains(":tickets:") && expires(key)));
    assert_eq!(keys, [""; 0]);
}

#[test]
#[ignore = "needs redis-server"]
fn an_empty_redis_grants_nothing_until_claims_and_numbers_have_had_time_to_return() {
    let (mut fleet, servers) = in_play();
    assert_eq!(fleet.claim("b", "gone", "t"), Poll::Ready(Ok(71)));
    fleet.release("b", "gone");
    let holder = fleet.backend.node("b");
    let stalled = holder.shared.lock();
    fleet.backend.query::<()>(&["FLUSHALL"]);
    fleet.register(&servers[..1]);
    fleet.refresh_after(2, &servers[..1]);
    assert_eq!(fleet.claim("a", "1", "next"), Poll::Pending);

    drop(stalled);
    fleet.register(&servers);
    fleet.refresh_after(1, &servers);
    assert_eq!(fleet.claim("a", "1", "next"), Poll::Pending);
    assert_eq!(fleet.orders("b"), [Eviction::of_slot("1", 70)]);
    fleet.note("b", "1", Presence::Gone);
    fleet.release("b", "1");
    assert_eq!(fleet.claim("a", "1", "next"), Poll::Ready(Ok(72)));
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_that_returns_too_late_to_an_empty_redis_gives_its_slot_up() {
    let (mut fleet, servers) = in_play();
    let holder = fleet.backend.node("b");
    holder.set_presence("b", "1", Presence::Held);
    fleet.backend.settled("b");
    let stalled = holder.shared.lock();
    fleet.backend.query::<()>(&["FLUSHALL"]);
    fleet.register(&servers[..1]);
    fleet.refresh_after(3, &servers[..1]);
    let later = Claim::new("a", "1", "next", 80);
    assert_eq!(fleet.grant(&later), Poll::Ready(Ok(80)));

    drop(stalled);
    fleet.register(&servers);
    assert_eq!(fleet.orders("b"), [Eviction::of_slot("1", 70)]);
    assert_eq!(fleet.orders("a"), []);
}

#[test]
#[ignore = "needs redis-server"]
fn in_an_outage_a_grant_stands_and_a_new_claim_is_refused() {
    let (mut fleet, _) = in_play();
    let (node, now) = (fleet.backend.node("b"), Instant::now());
    fleet.backend.redis.kill();
    wait_until(|| !node.is_available());
    assert_eq!(
        ["1", "new"].map(|user| node.claim(&Claim::new("b", user, "t", 0), now)),
        [Ok(70), Err(ClaimError::Unavailable)].map(Poll::Ready)
    );
}

#[test]
#[ignore = "needs redis-server"]
fn an_empty_redis_places_no_party_until_its_world_has_had_time_to_return() {
    let (fleet, servers) = in_play();
    let home = fleet.backend.node("c");
    let stalled = home.shared.lock();
    fleet.backend.query::<()>(&["FLUSHALL"]);
    fleet.register(&[on_demand("d", 9, &[])]);
    let request = AssignRequest {
        party_id: Some("p"),
        ..AssignRequest::new("6", "map", "t")
    };
    assert_eq!(fleet.request("g1", &request), UNAVAILABLE);
    fleet.backend.settled("g1");
    drop(stalled);
    fleet.register(&servers);
    assert_eq!(fleet.request("g1", &request).unwrap().server_id, "c");
}
