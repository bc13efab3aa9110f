use tickwire_server::{Eviction, Presence};

use super::*;

/// The reply to a client that states `version`, and whether it was then closed.
fn stating(protocol_version: u32, minimum: u32) -> (Vec<Message>, bool) {
    let mut bench = Bench::with(|config| config.min_protocol_version = minimum);
    let client = bench.open();
    let replies = bench.ask(
        client,
        AuthRequest {
            protocol_version,
            ..bench.auth("ada")
        },
    );
    (replies, bench.is_closed(client))
}

fn admitted(echo: u32) -> (Vec<Message>, bool) {
    (vec![welcome("ada", echo)], false)
}

fn mismatch() -> (Vec<Message>, bool) {
    (vec![refusal("protocol_version_mismatch")], true)
}

fn eviction_frames() -> [(Encoding, Message); 2] {
    let reason = || "duplicate_login".to_owned();
    [
        KickMessage {
            reason: reason(),
            ruling: None,
            transfer: None,
        }
        .into(),
        DisconnectMessage { reason: reason() }.into(),
    ]
    .map(|message| (Encoding::Json, message))
}

#[test]
fn an_unversioned_client_is_admitted_only_without_a_minimum() {
    assert_eq!([stating(0, 0), stating(0, 2)], [admitted(3), mismatch()]);
}

#[test]
fn unversioned_logins_are_counted() {
    let mut bench = Bench::new();
    let client = bench.log_in("ada");
    bench.send(
        client,
        AuthRequest {
            protocol_version: 0,
            ..bench.auth("ada")
        },
    );
    let stats = bench.core.stats();
    assert_eq!((stats.logins, stats.unversioned_logins), (2, 1));
}

#[test]
fn version_1_is_refused() {
    assert_eq!(stating(1, 0), mismatch());
}

#[test]
fn version_2_is_echoed_unless_the_minimum_is_3() {
    assert_eq!([stating(2, 2), stating(2, 3)], [admitted(2), mismatch()]);
}

#[test]
fn version_3_is_admitted() {
    assert_eq!(stating(3, 3), admitted(3));
}

#[test]
fn a_future_version_is_refused_before_its_token_is_read() {
    let mut bench = Bench::new();
    let client = bench.open();
    let replies = bench.ask(
        client,
        AuthRequest {
            token: "junk".into(),
            protocol_version: 4,
        },
    );
    assert_eq!((replies, bench.is_closed(client)), mismatch());
}

#[test]
fn a_malformed_auth_is_an_invalid_request() {
    let mut bench = Bench::new();
    let client = bench.open();
    bench.send_body(client, br#"{"type":1,"payload":{"token":7}}"#);
    assert_eq!(bench.replies(client), [refusal("invalid auth request")]);
    assert!(!bench.is_closed(client));
}

#[test]
fn a_refused_token_leaves_the_connection_open_for_another() {
    let mut bench = Bench::new();
    let client = bench.open();
    let expired = auth_with(&Claims::login("ada", bench.wall - SECOND * 3606)).token;
    let foreign = Secrets::development_join().sign(&Claims::login("ada", bench.wall));
    for token in [expired, foreign, String::new()] {
        let request = AuthRequest {
            token,
            protocol_version: 2,
        };
        assert_eq!(bench.ask(client, request), [refusal("invalid token")]);
    }
    assert_eq!(bench.core.stats().invalid_tokens, 3);
    assert_eq!(bench.ask(client, bench.auth("ada")), [welcome("ada", 3)]);
}

#[test]
fn a_join_token_is_no_login_even_under_a_shared_secret() {
    let mut bench = Bench::with(|config| config.join_secrets = Secrets::development_login());
    let client = bench.open();
    let join = auth_with(&Claims::join("ada", "game", "id", bench.wall));
    assert_eq!(bench.ask(client, join), [refusal("invalid token")]);
    bench.log_in("ada");
}

#[test]
fn before_auth_all_but_heartbeats_is_not_authenticated() {
    let mut bench = Bench::new();
    let client = bench.open();
    assert_eq!(
        bench.ask(client, map("map")),
        [entry_refusal("not authenticated")]
    );
    assert_eq!(
        bench.ask(client, Message::Unknown(77)),
        [refusal("not authenticated")]
    );
    assert_eq!(bench.ask(client, PongMessage::default()), []);
    let pong = PongMessage {
        timestamp: -5,
        server_time: 1_000_000_000,
    };
    assert_eq!(
        bench.ask(client, PingMessage { timestamp: -5 }),
        [pong.into()]
    );
}

#[test]
fn after_auth_stray_frames_are_ignored() {
    let mut bench = Bench::new();
    let client = bench.log_in("ada");
    assert_eq!(bench.ask(client, Message::Unknown(77)), []);
    assert_eq!(bench.ask(client, InputMessage::default()), []);
    assert!(!bench.is_closed(client));
}

#[test]
fn replies_keep_the_encoding_of_the_first_frame() {
    for [first, second] in [
        [Encoding::Json, Encoding::Protobuf],
        [Encoding::Protobuf, Encoding::Json],
    ] {
        let mut bench = Bench::new();
        let client = bench.open();
        bench.send_as(client, first, bench.auth("ada"));
        bench.send_as(client, second, map("map"));
        bench.wait(SECOND * 10);
        let encodings: Vec<_> = bench.frames(client).iter().map(|frame| frame.0).collect();
        assert_eq!(encodings, [first; 3]);
    }
}

#[test]
fn an_idle_session_expires_until_the_next_auth() {
    let mut bench = Bench::with(|config| config.session_lifetime = SECOND * 5);
    let client = bench.log_in("ada");
    bench.wait(SECOND * 4);
    bench.send(client, PongMessage::default());
    bench.wait(SECOND * 4);
    bench.enter(client, map("map"));
    bench.wait(SECOND * 5);
    assert_eq!(
        bench.ask(client, map("map")),
        [entry_refusal("session expired")]
    );
    assert_eq!(
        bench.ask(client, ResyncRequest {}),
        [refusal("session expired")]
    );
    assert_eq!(bench.ask(client, bench.auth("ada")), [welcome("ada", 3)]);
    bench.enter(client, map("map"));
}

#[test]
fn a_second_login_evicts_the_first_from_both_hops() {
    let mut bench = Bench::new();
    let first = bench.log_in("ada");
    let token_id = bench.enter(first, map("map")).1.token_id.unwrap();
    bench.registry.set_presence(
        "game",
        "ada",
        Presence::Live {
            token_id: &token_id,
        },
    );

    let second = bench.log_in("ada");
    assert_eq!(bench.frames(first), eviction_frames());
    assert!(bench.is_closed(first));
    assert_eq!(
        bench.registry.poll_eviction("game"),
        Some(Eviction::new("ada", token_id))
    );

    bench.core.handle_closed(first);
    bench.log_in("ada");
    assert!(bench.is_closed(second));
    assert_eq!(bench.core.stats().evictions, 2);
}

#[test]
fn a_login_at_another_gateway_evicts_too() {
    let mut one = Bench::new();
    let mut other = Bench::on(Arc::clone(&one.registry), 2, |_| {});
    let first = one.log_in("ada");
    other.log_in("ada");
    one.wait(SECOND / 4);
    assert_eq!(one.frames(first), eviction_frames());
}

#[test]
fn repeating_auth_evicts_nothing_and_changing_user_frees_the_first() {
    let mut bench = Bench::new();
    let client = bench.log_in("ada");
    bench.enter(client, map("map"));
    assert_eq!(bench.ask(client, bench.auth("ada")), [welcome("ada", 3)]);
    assert_eq!(bench.ask(client, bench.auth("bob")), [welcome("bob", 3)]);
    bench.log_in("ada");
    assert_eq!(bench.enter(client, map("map")).1.user_id, "bob");
    assert_eq!(bench.registry.poll_eviction("game"), None);
}

#[test]
fn a_goodbye_a_close_or_a_stopped_gateway_ends_the_session() {
    let mut bench = Bench::new();
    let mut stopped = Bench::on(Arc::clone(&bench.registry), 2, |_| {});
    let [polite, crashed] = ["ada", "bob"].map(|user| bench.log_in(user));
    stopped.log_in("cy");

    assert_eq!(bench.ask(polite, DisconnectMessage::default()), []);
    assert!(bench.is_closed(polite));
    bench.core.handle_closed(crashed);
    drop(stopped);
    assert_eq!(bench.core.poll_timeout(), None);

    for user in ["ada", "bob", "cy"] {
        bench
            .registry
            .set_presence("game", user, Presence::Live { token_id: "old" });
        bench.log_in(user);
    }
    assert_eq!(bench.registry.poll_eviction("game"), None);
}
