//! What only a registry in Redis has to do. Each node has a registry and a connection of its own.

mod faults;
mod layout;
mod outages;
mod redis_server;
mod relay;
#[cfg(feature = "tls")]
mod tls;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use redis::FromRedisValue;
use tickwire_seal::Entropy;
use tickwire_server::PartyWorld;

use self::redis_server::RedisServer;
use super::exchange::{Exchange, MAX_QUEUED, MAX_REQUESTS};
use super::*;
use crate::registry::tests::*;

const TEST_CLOCK: &str = "local now = tonumber(redis.call('GET', 'clock') or 0) + 1000000";

/// A timeout that a busy machine does not reach.
const PATIENT: Duration = Duration::from_secs(20);

pub(in crate::registry) struct InRedis {
    nodes: RefCell<BTreeMap<String, Arc<RedisRegistry>>>,
    redis: RedisServer,
}

/// A fleet on a Redis that has been up for a while.
pub(in crate::registry) fn in_redis() -> Fleet<InRedis> {
    let mut fleet = Fleet::on(InRedis {
        nodes: RefCell::default(),
        redis: RedisServer::on_a_free_port(),
    });
    fleet.backend.settled("g1");
    fleet.refresh_after(10, &[]);
    fleet
}

fn start(url: String, timeout: Duration) -> Arc<RedisRegistry> {
    let mut config = RedisConfig::new(url);
    config.timeout = timeout;
    Arc::new(RedisRegistry::start(Store::new(&config, TEST_CLOCK).unwrap()).unwrap())
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let give_up = Instant::now() + SECOND * 30;
    while !condition() {
        assert!(Instant::now() < give_up, "waited in vain");
        thread::park_timeout(Duration::from_micros(100));
    }
}

impl InRedis {
    fn node(&self, name: &str) -> Arc<RedisRegistry> {
        let mut nodes = self.nodes.borrow_mut();
        let connect = || start(self.redis.url(), PATIENT);
        Arc::clone(nodes.entry(name.to_owned()).or_insert_with(connect))
    }

    /// As if the node's process had died.
    fn crash(&self, name: &str) {
        self.nodes.borrow_mut().remove(name);
    }

    fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let client = redis::Client::open(self.redis.url()).unwrap();
        let mut connection = client.get_connection().unwrap();
        redis::cmd(words[0])
            .arg(&words[1..])
            .query(&mut connection)
            .unwrap()
    }
}

impl Backend for InRedis {
    fn settled(&self, node: &str) -> Arc<dyn Registry> {
        let registry = self.node(node);
        // A round is over once the next has begun, and one that finds a loss needs one more.
        for _ in 0..3 {
            registry.shared.change(|exchange| {
                (exchange.next_eviction_poll, exchange.next_survey) = (None, None);
            });
            wait_until(|| {
                let exchange = registry.shared.lock();
                exchange.deadline().is_some() && exchange.queue.is_empty()
            });
        }
        registry
    }

    fn advance(&self, span: Duration) {
        self.query::<()>(&["INCRBY", "clock", &span.as_millis().to_string()]);
    }
}

/// Takes the steps that `seed` picks, and gives every answer and eviction.
fn wander(fleet: &mut Fleet<impl Backend>, seed: u64) -> Vec<String> {
    let mut servers = vec![
        server("a", 2, 0),
        server("b", 3, 0),
        on_demand("c", 3, &[]),
        on_demand("d", 3, &[]),
        on_demand("e", 4, &[("p", 0)]),
    ];
    servers[3].maps = vec!["map".into()];
    servers[4].max_parties = 1;
    fleet.register(&servers);
    let mut entropy = Entropy::from_seed(seed);
    let mut pick = |count: usize| entropy.next_u32() as usize % count;
    let (mut log, mut sessions) = (Vec::new(), Vec::new());
    for step in 0..400 {
        let (user, token) = (pick(6).to_string(), step.to_string());
        let (gateway, server) = (["g1", "g2"][pick(2)], &mut servers[pick(5)]);
        match pick(21) {
            0..6 => {
                let party_id = [None, None, Some("p"), Some("q"), Some("r"), Some("s")][pick(6)];
                let request = AssignRequest {
                    party_id,
                    ..AssignRequest::new(&user, "map", &token)
                };
                log.push(format!("{step} {:?}", fleet.request(gateway, &request)));
            }
            6 | 7 => fleet.join(&server.id, &user, &token),
            8 => fleet.note(&server.id, &user, Presence::Held),
            9 | 10 => fleet.note(&server.id, &user, Presence::Gone),
            11 | 12 => {
                fleet.open(gateway, &user, &token);
                sessions.push((gateway, user, token));
            }
            13 if !sessions.is_empty() => {
                let (gateway, user, session) = sessions.remove(pick(sessions.len()));
                fleet.close(gateway, &user, &session);
            }
            19 if !server.party_maps.is_empty() => {
                let worlds = ["p", "q", "r"].map(|party| PartyWorld::new("map", party, pick(3)));
                server.parties = worlds.into_iter().filter(|_| pick(3) == 0).collect();
                fleet.register(std::slice::from_ref(server));
            }
            14 => {
                (server.load, server.identity_key) = (pick(2), Some([pick(2) as u8; 32]));
                fleet.register(std::slice::from_ref(server));
            }
            15..18 => {
                // Often a token that was issued, perhaps to this user.
                let token = (step - pick(12).min(step)).to_string();
                let grant = fleet.claim(&server.id, &user, &token);
                if grant.is_pending() {
                    fleet.release(&server.id, &user);
                }
                log.push(format!("{step} {grant:?}"));
            }
            18 => {
                fleet.note(&server.id, &user, Presence::Gone);
                fleet.release(&server.id, &user);
            }
            _ => fleet.refresh_after(1 + pick(6) as u32, &servers[pick(2)..]),
        }
        for node in ["a", "b", "c", "d", "e", "g1", "g2"] {
            log.extend(
                fleet
                    .orders(node)
                    .iter()
                    .map(|order| format!("{step} {node} evicts {order:?}")),
            );
        }
    }
    log
}

#[test]
#[ignore = "needs redis-server"]
fn a_random_history_gets_the_same_answers_as_in_memory() {
    let (expected, found) = (wander(&mut in_memory(), 1), wander(&mut in_redis(), 1));
    for kind in [
        "Ok(A",
        "Ready(Ok(",
        "Pending",
        "slot: Some",
        "Full",
        "NoFreeInstance",
        "a evicts",
        "g1 evicts",
    ] {
        assert!(expected.iter().any(|line| line.contains(kind)), "{kind}");
    }
    let first_difference = expected
        .iter()
        .zip(&found)
        .find(|(one, other)| one != other);
    assert_eq!((first_difference, found.len()), (None, expected.len()));
}

#[test]
#[ignore = "needs redis-server"]
fn gateways_that_assign_at_once_overbook_nobody() {
    let fleet = in_redis();
    fleet.register(&[server("a", 100, 0), server("b", 50, 0)]);
    let gateways = ["g1", "g2", "g3"].map(|name| fleet.backend.node(name));
    let mut waiting: Vec<_> = (0..600)
        .map(|user| (user.to_string(), &gateways[user % 3]))
        .collect();
    let mut counts = BTreeMap::<_, usize>::new();
    wait_until(|| {
        waiting.retain(|(user, gateway)| {
            let answer = gateway.assign(&AssignRequest::new(user, "map", "t"), Instant::now());
            let answer = answer
                .map(|answer| answer.map_or_else(|error| error.to_string(), |to| to.server_id));
            answer
                .map(|answer| *counts.entry(answer).or_default() += 1)
                .is_pending()
        });
        waiting.is_empty()
    });
    let full = AssignError::Full.to_string();
    assert_eq!(
        counts,
        [("a".into(), 100), ("b".into(), 50), (full, 450)].into()
    );
}

#[test]
#[ignore = "needs redis-server"]
fn of_two_servers_with_one_id_the_newer_gets_the_players_until_it_stops() {
    let fleet = in_redis();
    let [old, new] = [1, 2].map(|key| with_key(server("a", 9, 0), Some([key; 32])));
    let refresh = |node, info| fleet.at(node, |registry| registry.register(info, Instant::now()));
    let assigned = || fleet.request("g1", &AssignRequest::new("1", "map", "t"));
    refresh("old", &old);
    refresh("new", &new);
    refresh("old", &old);
    assert_eq!(assigned(), Ok(Assignment::from(&new)));
    assert!(!fleet.backend.node("old").is_available());

    fleet.at("new", |registry| registry.deregister("a"));
    refresh("old", &old);
    assert_eq!(assigned(), Ok(Assignment::from(&old)));
    assert!(fleet.backend.node("old").is_available());

    refresh("new", &new);
    fleet.at("old", |registry| registry.deregister("a"));
    assert_eq!(assigned(), Ok(Assignment::from(&new)));
}

#[test]
#[ignore = "needs redis-server"]
fn fleets_in_different_namespaces_do_not_meet_and_a_drop_sends_the_last_writes() {
    let redis = RedisServer::on_a_free_port();
    let connect = |namespace: &str| {
        let mut config = RedisConfig::new(redis.url());
        (config.namespace, config.timeout) = (namespace.to_owned(), PATIENT);
        RedisRegistry::connect(&config).unwrap()
    };
    connect("one").register(&server("a", 9, 0), Instant::now());
    let served = ["one", "other"].map(|namespace| {
        let (gateway, mut answer) = (connect(namespace), Poll::Pending);
        wait_until(|| {
            answer = gateway.assign(&AssignRequest::new("1", "map", "t"), Instant::now());
            answer.is_ready()
        });
        answer.map(|answer| answer.is_ok())
    });
    assert_eq!(served, [Poll::Ready(true), Poll::Ready(false)]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_wrong_password_is_an_error_that_does_not_show_it() {
    let redis = RedisServer::on_a_free_port();
    let config = RedisConfig::new(redis.url().replace("redis-password", "hunter2"));
    let error = RedisRegistry::connect(&config).unwrap_err();
    assert!(matches!(error, RedisError::Unusable { .. }));
    assert!(!format!("{error} {error:?} {config:?}").contains("hunter2"));
}

#[test]
fn a_bad_url_or_setting_is_an_error_that_does_not_show_the_password() {
    for url in [
        "",
        "127.0.0.1:6379",
        "http://:hunter2@127.0.0.1",
        "redis://:hunter2@127.0.0.1:x",
    ] {
        let error = Store::new(&RedisConfig::new(url), "").err().unwrap();
        assert!(
            matches!(&error, RedisError::Url(cause) if !cause.contains("hunter2")),
            "{error}"
        );
    }
    let mut config = RedisConfig::new("redis://127.0.0.1");
    config.namespace = "a:v1".into();
    assert!(matches!(
        Store::new(&config, ""),
        Err(RedisError::Config(_))
    ));
}

#[test]
fn a_backlog_of_writes_gives_way_to_the_whole_state() {
    let mut exchange = Exchange::default();
    exchange.connected = true;
    exchange.nodes.register(&server("a", 9, 0));
    for _ in 0..MAX_QUEUED {
        exchange.enqueue(Op::survey());
    }
    assert_eq!(exchange.queue.len(), MAX_QUEUED);
    let op = exchange.nodes.presence("a", "1", Presence::Held);
    exchange.enqueue(op.unwrap());
    let names: Vec<_> = exchange
        .take_ops(Instant::now())
        .iter()
        .map(|op| op.name)
        .collect();
    assert_eq!(
        (&names[..], exchange.queue.len()),
        (&["register", "presence", "register"][..], 0)
    );
}

#[test]
fn requests_are_capped_and_unclaimed_answers_lapse() {
    let (mut exchange, now) = (Exchange::default(), Instant::now());
    exchange.connected = true;
    let ask = |exchange: &mut Exchange, user: usize| {
        exchange.assign(&AssignRequest::new(&user.to_string(), "map", "t"))
    };
    assert!((0..MAX_REQUESTS).all(|user| ask(&mut exchange, user).is_pending()));
    assert_eq!(
        ask(&mut exchange, MAX_REQUESTS),
        Poll::Ready(Err(RegistryUnavailable.into()))
    );
    assert!(ask(&mut exchange, 0).is_pending());

    for op in std::mem::take(&mut exchange.queue) {
        exchange.handle_reply(&op.reply, &["full".to_owned()], now);
    }
    exchange.take_ops(now + SECOND * 5);
    assert!(ask(&mut exchange, MAX_REQUESTS).is_pending());
}

/// Making a store opens no connection.
#[test]
fn a_password_leaves_this_machine_in_the_clear_only_if_that_is_allowed() {
    let refuses = |url: &str, allow_plaintext| {
        let config = RedisConfig {
            allow_plaintext,
            ..RedisConfig::new(url)
        };
        matches!(Store::new(&config, ""), Err(RedisError::Plaintext))
    };
    assert!(refuses("redis://:pw@redis.example", false));
    assert!(!refuses("redis://:pw@redis.example", true));
    for url in [
        "rediss://:pw@redis.example",
        "redis://redis.example",
        "redis://:pw@[::1]",
        "redis://:pw@localhost",
    ] {
        assert!(!refuses(url, false), "{url}");
    }
}
