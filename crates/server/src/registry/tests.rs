use super::*;

const SECOND: Duration = Duration::from_secs(1);

struct Fleet {
    registry: MemoryRegistry,
    now: Instant,
}

fn server(id: &str, capacity: usize, load: usize) -> ServerInfo {
    ServerInfo {
        maps: vec!["map".into()],
        load,
        ..ServerInfo::new(id, "host:1", capacity)
    }
}

fn instance(id: &str, hosting: Hosting) -> ServerInfo {
    ServerInfo {
        hosting,
        ..server(id, 2, 0)
    }
}

impl Fleet {
    fn of(servers: &[ServerInfo]) -> Self {
        let mut fleet = Self {
            registry: MemoryRegistry::new(),
            now: Instant::now(),
        };
        fleet.refresh_after(0, servers);
        fleet
    }

    fn refresh_after(&mut self, seconds: u32, servers: &[ServerInfo]) {
        self.now += SECOND * seconds;
        for server in servers {
            self.registry.register(server, self.now);
        }
    }

    fn ask(&self, user: &str, map: &str, party_id: Option<&str>) -> Result<String, AssignError> {
        let request = AssignRequest {
            party_id,
            ..AssignRequest::new(user, map, "unused")
        };
        let Poll::Ready(result) = self.registry.assign(&request, self.now) else {
            panic!("deferred")
        };
        result.map(|assignment| assignment.server_id)
    }

    fn assign(&self, user: &str) -> Result<String, AssignError> {
        self.ask(user, "map", None)
    }

    fn join(&self, server: &str, user: &str, token_id: &str) {
        self.registry
            .set_presence(server, user, Presence::Live { token_id });
    }

    fn evicted(&self, node: &str) -> Vec<String> {
        std::iter::from_fn(|| Some(self.registry.poll_eviction(node)?.token_id)).collect()
    }
}

#[test]
fn a_rush_fills_the_least_loaded_first_and_overbooks_none() {
    let fleet = Fleet::of(&[server("a", 3, 2), server("b", 3, 0)]);
    let servers = ["1", "2", "3", "4"].map(|user| fleet.assign(user).unwrap());
    assert_eq!(servers, ["b", "b", "a", "b"]);
    assert_eq!(fleet.assign("5"), Err(AssignError::Full));
}

#[test]
fn asking_again_or_joining_takes_no_second_slot() {
    let fleet = Fleet::of(&[server("a", 2, 0)]);
    assert!(fleet.assign("1").is_ok() && fleet.assign("1").is_ok());
    fleet.join("a", "1", "t");
    assert!(fleet.assign("1").is_ok() && fleet.assign("2").is_ok());
    assert_eq!(fleet.assign("3"), Err(AssignError::Full));
    assert!(fleet.assign("1").is_ok());
}

#[test]
fn an_unused_slot_is_freed_by_time_or_by_the_session_closing() {
    let servers = [server("a", 1, 0)];
    let mut fleet = Fleet::of(&servers);
    fleet.assign("1").unwrap();
    fleet.refresh_after(35, &servers);
    assert_eq!(fleet.assign("2"), Err(AssignError::Full));
    fleet.refresh_after(1, &servers);
    fleet
        .registry
        .open_session(&GatewaySession::new("gateway", "2", "s"))
        .unwrap();
    fleet.assign("2").unwrap();
    fleet
        .registry
        .close_session(&GatewaySession::new("g", "2", "s"));
    assert!(fleet.assign("3").is_ok());
}

#[test]
fn a_player_returns_to_their_entity_while_it_is_held() {
    let fleet = Fleet::of(&[server("a", 9, 0), server("b", 9, 8)]);
    fleet.registry.set_presence("b", "1", Presence::Held);
    assert_eq!(fleet.assign("1").unwrap(), "b");
    fleet.registry.set_presence("b", "1", Presence::Gone);
    assert_eq!(fleet.assign("1").unwrap(), "a");
}

#[test]
fn a_restarted_server_starts_empty() {
    let mut fleet = Fleet::of(&[server("a", 1, 0)]);
    fleet.join("a", "1", "t");
    fleet.refresh_after(
        1,
        &[ServerInfo {
            identity_key: Some([1; 32]),
            ..server("a", 1, 0)
        }],
    );
    assert!(fleet.assign("2").is_ok());
}

#[test]
fn a_map_whose_server_is_down_differs_from_an_unknown_one() {
    let mut fleet = Fleet::of(&[server("a", 1, 0), server("b", 1, 0)]);
    fleet.registry.deregister("a");
    assert!(fleet.registry.hosts_map("map", fleet.now));
    fleet.refresh_after(5, &[]);
    assert!(!fleet.registry.hosts_map("map", fleet.now));
    assert_eq!(fleet.assign("1"), Err(AssignError::NotRunning));
    assert_eq!(fleet.ask("1", "typo", None), Err(AssignError::UnknownMap));
}

#[test]
fn a_party_keeps_one_instance_until_it_has_left() {
    let fleet = Fleet::of(&[
        instance("any", Hosting::AnyParty),
        instance("own", Hosting::Party("p".into())),
    ]);
    let enter = |user, party| fleet.ask(user, "map", Some(party));
    assert_eq!(fleet.assign("0"), Err(AssignError::UnknownMap));
    assert_eq!(enter("1", "p").unwrap(), "own");
    assert_eq!(
        [enter("2", "q").unwrap(), enter("3", "q").unwrap()],
        ["any"; 2]
    );
    assert_eq!(enter("4", "q"), Err(AssignError::Full));
    for user in ["2", "3"] {
        assert_eq!(enter("5", "r"), Err(AssignError::NoFreeInstance));
        fleet.join("any", user, "t");
        fleet.registry.set_presence("any", user, Presence::Gone);
    }
    assert_eq!(enter("5", "r").unwrap(), "any");
}

#[test]
fn a_second_login_evicts_the_session_the_connection_and_the_unused_token() {
    let fleet = Fleet::of(&[server("a", 9, 0)]);
    fleet
        .registry
        .open_session(&GatewaySession::new("g1", "1", "old"))
        .unwrap();
    fleet.join("a", "1", "used");
    fleet.assign("1").unwrap();
    fleet
        .registry
        .open_session(&GatewaySession::new("g2", "1", "new"))
        .unwrap();
    assert_eq!(fleet.evicted("g1"), ["old"]);
    assert_eq!(fleet.evicted("a"), ["used", "unused"]);

    fleet
        .registry
        .close_session(&GatewaySession::new("g", "1", "old"));
    fleet
        .registry
        .open_session(&GatewaySession::new("g1", "1", "newer"))
        .unwrap();
    assert_eq!(fleet.evicted("g2"), ["new"]);
}

#[test]
fn a_login_after_a_crash_leaves_the_entity_to_be_taken_over() {
    let fleet = Fleet::of(&[server("a", 9, 0)]);
    fleet
        .registry
        .open_session(&GatewaySession::new("g", "1", "old"))
        .unwrap();
    fleet.join("a", "1", "first");
    fleet
        .registry
        .close_session(&GatewaySession::new("g", "1", "old"));
    fleet
        .registry
        .open_session(&GatewaySession::new("g", "1", "new"))
        .unwrap();
    fleet.join("a", "1", "second");
    assert!(fleet.evicted("a").is_empty() && fleet.evicted("g").is_empty());
}

#[test]
fn nobody_plays_on_two_servers() {
    let fleet = Fleet::of(&[server("a", 9, 0), server("b", 9, 0)]);
    fleet.join("a", "1", "first");
    fleet.join("b", "1", "second");
    assert_eq!(fleet.evicted("a"), ["first"]);
    assert!(fleet.evicted("b").is_empty());
}
