//! Redis is there, but is full, has lost the script, or hears from a node at the wrong time.

use super::relay::Relay;
use super::*;

/// Starts `node` behind a relay.
fn relayed(fleet: &Fleet<InRedis>, node: &str, timeout: Duration) -> (Relay, Arc<RedisRegistry>) {
    let redis = &fleet.backend.redis;
    let relay = Relay::to(redis.address());
    let url = (redis.url()).replace(&redis.address().to_string(), &relay.address.to_string());
    let registry = start(url, timeout);
    let mut nodes = fleet.backend.nodes.borrow_mut();
    nodes.insert(node.to_owned(), Arc::clone(&registry));
    (relay, registry)
}

fn reconnect(relay: &Relay, node: &RedisRegistry) {
    relay.heal();
    wait_until(|| node.is_available());
}

#[test]
#[ignore = "needs redis-server"]
fn a_login_that_timed_out_evicts_nobody_when_it_reaches_redis() {
    let fleet = in_redis();
    fleet.register(&[server("a", 9, 0)]);
    let (relay, gateway) = relayed(&fleet, "g1", SECOND * 2);
    let session = GatewaySession::new("g1", "1", "given-up");
    relay.cut_at("given-up", || gateway.open_session(&session).unwrap());
    wait_until(|| !gateway.is_available());
    gateway.close_session(&session);

    fleet.open("g2", "1", "real");
    fleet.join("a", "1", "playing");
    relay.deliver();
    assert_eq!([fleet.evicted("g2"), fleet.evicted("a")], [[""; 0]; 2]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_batch_of_a_broken_connection_leaves_no_ghost_after_the_next_connection() {
    let fleet = in_redis();
    let (relay, node) = relayed(&fleet, "a", PATIENT);
    fleet.register(&[server("a", 1, 0)]);
    relay.cut_at("ghost", || node.set_presence("a", "ghost", Presence::Held));
    relay.reset();
    wait_until(|| !node.is_available());
    node.set_presence("a", "ghost", Presence::Gone);
    reconnect(&relay, &node);
    fleet.register(&[server("a", 1, 0)]);

    relay.deliver();
    assert_eq!(fleet.assign("1").as_deref(), Ok("a"));
}

#[test]
#[ignore = "needs redis-server"]
fn an_eviction_whose_reply_is_lost_is_sent_again_and_then_no_more() {
    let fleet = in_redis();
    let (relay, node) = relayed(&fleet, "a", SECOND * 2);
    fleet.register(&[server("a", 9, 0)]);
    fleet.open("g1", "1", "first");
    fleet.join("a", "1", "playing");
    relay.cut_at("playing", || fleet.open("g2", "1", "second"));
    wait_until(|| !node.is_available());
    reconnect(&relay, &node);
    assert_eq!(fleet.evicted("a"), ["playing"]);
    assert_eq!(fleet.evicted("a"), [""; 0]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_reservation_whose_reply_is_lost_ends_with_its_session() {
    let fleet = in_redis();
    fleet.register(&[server("a", 1, 0)]);
    let (relay, gateway) = relayed(&fleet, "g1", SECOND * 2);
    fleet.open("g1", "1", "s");
    let request = AssignRequest::new("1", "map", "t");
    relay.cut_at("host:1", || {
        assert!(gateway.assign(&request, Instant::now()).is_pending());
    });
    wait_until(|| !gateway.is_available());
    gateway.close_session(&GatewaySession::new("g1", "1", "s"));
    reconnect(&relay, &gateway);
    fleet.backend.settled("g1");
    assert_eq!(fleet.assign("2").as_deref(), Ok("a"));
}

#[test]
#[ignore = "needs redis-server"]
fn a_flush_of_scripts_is_no_outage() {
    let fleet = in_redis();
    fleet.register(&[server("a", 9, 0)]);
    let gateway = fleet.backend.node("g1");
    let (request, mut answer) = (AssignRequest::new("1", "map", "t"), Poll::Pending);
    fleet.backend.crash("a");
    fleet.backend.query::<()>(&["SCRIPT", "FLUSH"]);
    wait_until(|| {
        answer = gateway.assign(&request, Instant::now());
        answer.is_ready()
    });
    assert_eq!(answer, Poll::Ready(Ok((&server("a", 9, 0)).into())));
}

#[test]
#[ignore = "needs redis-server"]
fn a_full_redis_refuses_logins_until_players_have_left() {
    let fleet = in_redis();
    fleet.register(&[server("a", 999, 0)]);
    let used = || -> u64 {
        let info: String = fleet.backend.query(&["INFO", "memory"]);
        let line = info.lines().find_map(|it| it.strip_prefix("used_memory:"));
        line.unwrap().parse().unwrap()
    };
    let limit = (used() + 2_000_000).to_string();
    let users: Vec<_> = (0..400).map(|user| format!("{user:x<8000}")).collect();
    let [gateway, game] = ["g1", "a"].map(|name| fleet.backend.node(name));
    for user in &users {
        (gateway.open_session(&GatewaySession::new("g1", user, "s"))).unwrap();
        game.set_presence("a", user, Presence::Held);
    }
    fleet.backend.settled("g1");
    fleet.backend.settled("a");
    (fleet.backend).query::<()>(&["CONFIG", "SET", "maxmemory", &limit]);
    wait_until(|| !gateway.is_available());
    let late = GatewaySession::new("g1", "late", "t");
    assert_eq!(gateway.open_session(&late), Err(RegistryUnavailable));

    for user in &users {
        gateway.close_session(&GatewaySession::new("g1", user, "s"));
        game.set_presence("a", user, Presence::Gone);
    }
    // A batch on its way in takes memory too, and could fill Redis once more.
    fleet.backend.settled("g1");
    fleet.backend.settled("a");
    wait_until(|| gateway.is_available());
    fleet.open("g1", "late", "t");
    assert_eq!(fleet.assign("late").as_deref(), Ok("a"));
}

#[test]
#[ignore = "needs redis-server"]
fn a_grant_whose_reply_is_lost_holds_nobody_up() {
    let fleet = in_redis();
    let (relay, node) = relayed(&fleet, "a", SECOND * 2);
    fleet.register(&[server("a", 9, 0), server("b", 9, 0)]);
    assert_eq!(fleet.claim("a", "2", "t"), Poll::Ready(Ok(1)));
    let claim = Claim::new("a", "1", "t", 0);
    fleet
        .backend
        .query::<()>(&["SET", "tickwire:v1:fence", "424242424241"]);
    relay.cut_at("424242424242", || {
        assert!(node.claim(&claim, Instant::now()).is_pending());
    });
    wait_until(|| !node.is_available());
    node.release("a", "1");
    reconnect(&relay, &node);
    fleet.backend.settled("a");
    assert!(matches!(fleet.claim("b", "1", "t"), Poll::Ready(Ok(_))));
    assert_eq!(fleet.claim("b", "2", "t"), Poll::Pending);
}
