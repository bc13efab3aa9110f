//! What each failure does to a first connection, and to a reconnection.

use tickwire_client::*;
use tickwire_wire::Message;
use tickwire_wire::proto::*;

use crate::bench::*;

#[derive(Debug, PartialEq, Clone, Copy)]
enum Then {
    Retry,
    Stop,
}
use Then::*;

/// Checks both loops under a fault that lasts, and that the error says `named`.
#[track_caller]
fn check(fault: impl Fn(&mut Bench), named: &str, first: Then, reconnecting: Then) {
    let mut bench = Bench::new(|_| {});
    fault(&mut bench);
    bench.settle();
    let failures: Vec<_> = (bench.events.iter())
        .filter_map(|event| match event {
            Event::ConnectFailed(error) => Some(error.to_string()),
            _ => None,
        })
        .collect();
    assert!(
        matches!(&failures[..], [error] if error.contains(named)),
        "{named}: {failures:?}"
    );
    let retries = bench
        .events
        .iter()
        .filter(|one| matches!(one, Event::Retrying(_)));
    assert_eq!(
        retries.count(),
        if first == Retry { 2 } else { 0 },
        "{named}"
    );
    assert_eq!(bench.client.state(), State::Disconnected);
    assert!(bench.client.stats().to_string().contains(named));
    bench.run(4 * SECOND);
    assert!(bench.holds_nothing_open(), "{named}");

    let mut bench = Bench::joined(|config| {
        config.keep_gateway = false;
        config.reconnect.attempts = 2;
    });
    bench.core.handle_game_failed(bench.now, &"unplugged");
    fault(&mut bench);
    bench.settle();
    let Some(Event::ReconnectFailed {
        attempts,
        permanent,
        last_error,
        ..
    }) = bench.events.last()
    else {
        panic!("{named}: {:?}", bench.events);
    };
    assert!(last_error.as_ref().unwrap().to_string().contains(named));
    let expected = if reconnecting == Retry {
        (2, false)
    } else {
        (1, true)
    };
    assert_eq!((*attempts, *permanent), expected, "{named}");
    assert_eq!(bench.client.state(), State::Ended);
}

fn answering(kind: MsgType, reply: impl Into<Message>) -> impl Fn(&mut Bench) {
    let reply = reply.into();
    move |bench| bench.answer(kind, [reply.clone()])
}

fn login_refusal(error: &str) -> AuthResponse {
    AuthResponse {
        error: error.into(),
        ..Default::default()
    }
}

#[test]
fn refusals_of_the_login() {
    for (error, reconnecting) in [
        ("invalid token", Stop),
        ("invalid auth request", Stop),
        ("protocol_version_mismatch", Stop),
        ("session creation failed", Retry),
        ("rate limited", Retry),
    ] {
        check(
            answering(MsgType::Auth, login_refusal(error)),
            error,
            Stop,
            reconnecting,
        );
    }
}

#[test]
fn refusals_of_entry() {
    for (error, first, reconnecting) in [
        ("session expired", Stop, Retry),
        ("rate limited", Stop, Retry),
        ("not authenticated", Retry, Retry),
        ("invalid enter world request", Retry, Retry),
        ("map is not available", Stop, Stop),
        ("server is starting, retry shortly", Retry, Retry),
        ("all servers busy, retry shortly", Retry, Retry),
        ("no server available for map", Stop, Retry),
        ("not a member of that party", Stop, Stop),
        ("party does not exist", Stop, Stop),
        ("character_mismatch", Stop, Stop),
        ("server_transport_unsupported", Stop, Stop),
        ("not implemented", Retry, Retry),
        ("internal error", Retry, Retry),
        ("something new", Retry, Retry),
    ] {
        let refusal = EnterWorldResponse {
            error: error.into(),
            ..Default::default()
        };
        check(
            answering(MsgType::EnterWorld, refusal),
            error,
            first,
            reconnecting,
        );
    }
}

#[test]
fn a_login_reply_in_place_of_an_entry_reply_is_a_refusal() {
    check(
        answering(MsgType::EnterWorld, login_refusal("rate limited")),
        "rate limited",
        Stop,
        Retry,
    );
}

#[test]
fn refusals_of_the_join() {
    for (error, then) in [
        ("Invalid or expired token", Retry),
        ("Token is for a different server", Retry),
        ("Token already used", Retry),
        ("Server is full", Retry),
        ("Expected JoinToken message", Retry),
        ("Malformed JoinToken message", Retry),
        ("protocol_version_mismatch", Stop),
        ("encoding_cannot_seal", Stop),
        ("character does not belong to this account", Stop),
        ("lane_schema_mismatch", Stop),
    ] {
        let refusal = JoinTokenResponse {
            error: error.into(),
            ..Default::default()
        };
        check(answering(MsgType::JoinToken, refusal), error, then, then);
    }
}

#[test]
fn an_unknown_version_from_either_hop_is_final() {
    for echo in [1, 4] {
        let named = "protocol_version_mismatch";
        check(answering(MsgType::Auth, logged_in(echo)), named, Stop, Stop);
        check(
            answering(MsgType::JoinToken, admitted(echo)),
            named,
            Stop,
            Stop,
        );
    }
}

#[test]
fn any_transport_but_kcp_is_refused_by_name() {
    for transport in ["", "tcp"] {
        let reply = EnterWorldResponse {
            transport: transport.into(),
            ..assigned("t")
        };
        check(
            answering(MsgType::EnterWorld, reply),
            "unsupported_gameplay_transport",
            Stop,
            Stop,
        );
    }
}

#[test]
fn a_missing_token_or_an_unexpected_frame_is_worth_another_token() {
    let reply = EnterWorldResponse {
        join_token: String::new(),
        ..assigned("t")
    };
    check(
        answering(MsgType::EnterWorld, reply),
        "token is missing",
        Retry,
        Retry,
    );
    check(
        answering(MsgType::JoinToken, PingMessage::default()),
        "message type 11",
        Retry,
        Retry,
    );
}

#[test]
fn a_silent_server_is_told_from_one_that_does_not_answer_the_join() {
    check(
        |bench| bench.server_is_dead = true,
        "gw.test:9000",
        Retry,
        Retry,
    );
    check(
        |bench| bench.server_is_dead = true,
        "firewall",
        Retry,
        Retry,
    );
    check(
        |bench| bench.server_is_dead = true,
        "transport key",
        Retry,
        Retry,
    );
    check(
        |bench| bench.answer(MsgType::JoinToken, []),
        "is reachable",
        Retry,
        Retry,
    );
}

#[test]
fn a_provider_without_a_credential_is_final_and_one_that_fails_or_hangs_is_not() {
    let failing = |error: AuthError| {
        move |bench: &mut Bench| bench.provider.lock().unwrap().error = Some(error.clone())
    };
    check(
        failing(AuthError::NoCredential("signed out".into())),
        "signed out",
        Stop,
        Stop,
    );
    check(
        failing(AuthError::Unavailable("503".into())),
        "503",
        Stop,
        Retry,
    );
    check(
        |bench| bench.provider.lock().unwrap().hangs = true,
        "no token within 10s",
        Stop,
        Retry,
    );
}

#[test]
fn a_gateway_that_cannot_be_reached_is_retried_unless_its_pin_is_wrong() {
    let failing =
        |end: GatewayEnd| move |bench: &mut Bench| bench.gateway_fault = Some(end.clone());
    check(
        failing(GatewayEnd::Unreachable("refused".into())),
        "gw.test:8000: refused",
        Stop,
        Retry,
    );
    check(failing(GatewayEnd::Closed), "closed", Stop, Retry);
    check(failing(GatewayEnd::PinMismatch), "pinned", Stop, Stop);
}

#[test]
fn a_bad_address_or_a_failed_lookup_ends_the_attempt() {
    let reply = EnterWorldResponse {
        server_addr: "host:+1".into(),
        ..assigned("t")
    };
    check(
        answering(MsgType::EnterWorld, reply),
        "host:+1",
        Stop,
        Retry,
    );
    check(
        |bench| bench.socket_fault = Some("no such host"),
        "no such host",
        Stop,
        Retry,
    );
}

#[test]
fn a_gateway_timeout_is_an_error_and_not_a_cancellation() {
    check(
        |bench| bench.answer(MsgType::Auth, []),
        "`auth` within 10s",
        Stop,
        Retry,
    );
    check(
        |bench| bench.answer(MsgType::EnterWorld, []),
        "`enter_world` within 20s",
        Stop,
        Retry,
    );
}

#[test]
fn a_kick_from_the_gateway_while_waiting_is_final() {
    check(
        answering(MsgType::EnterWorld, kick("duplicate_login")),
        "duplicate_login",
        Stop,
        Stop,
    );
}

#[test]
fn every_sealing_failure_is_worth_another_token_and_never_falls_back_to_cleartext() {
    let hello = |public_key: Vec<u8>, error: &str| -> Vec<Message> {
        let (error, server_signature) = (error.into(), vec![1; 64]);
        vec![
            SealedServerHello {
                public_key,
                error,
                server_signature,
                ..Default::default()
            }
            .into(),
        ]
    };
    for (replies, named) in [
        (vec![], "no `sealed_server_hello`"),
        (vec![SnapshotMessage::default().into()], "does not seal"),
        (hello(vec![9; 32], "busy"), "busy"),
        (hello(vec![0; 32], ""), "low order"),
        (hello(vec![9; 32], ""), "signature does not match"),
    ] {
        let mut bench = Bench::new(|config| config.sealed = true);
        bench.answer(MsgType::SealedClientHello, replies);
        bench.settle();
        assert_eq!(bench.count(MsgType::SealedClientHello), 3);
        let failure = bench.events.last().unwrap();
        assert!(
            matches!(failure, Event::ConnectFailed(error) if error.to_string().contains(named)),
            "{failure:?}"
        );
    }
}
