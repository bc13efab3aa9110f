//! What each failure does to a first connection, and to a reconnection.

use tickwire_client::*;
use tickwire_seal::HandshakeError;
use tickwire_wire::Message;
use tickwire_wire::proto::*;

use super::bench::*;

#[derive(Debug, PartialEq, Clone, Copy)]
enum Then {
    Retry,
    Stop,
}
use ConnectError as E;
use Then::*;

/// A test of whether an error matches a pattern.
macro_rules! is {
    ($($pattern:tt)+) => { |error: &E| matches!(error, $($pattern)+) };
}

/// Checks a first connection and a reconnection under a fault that lasts, and gives the error.
#[track_caller]
fn check(fault: impl Fn(&mut Bench), is: impl Fn(&E) -> bool, first: Then, again: Then) -> E {
    let mut bench = Bench::new(|_| {});
    fault(&mut bench);
    bench.settle();
    let error = bench.failure().clone();
    assert!(is(&error), "{error:?}");
    let count = |is: fn(&&Event<_>) -> bool| bench.events.iter().filter(is).count();
    assert_eq!(count(|one| matches!(one, Event::ConnectFailed(_))), 1);
    let retries = count(|one| matches!(one, Event::Retrying(_)));
    assert_eq!(retries, if first == Retry { 2 } else { 0 }, "{error}");
    assert_eq!(bench.client().state(), State::Disconnected);
    let status = bench.client().stats().to_string();
    assert!(status.contains(&error.to_string()), "{status}");
    bench.run(4 * SECOND);
    assert!(bench.sim.is_idle(bench.id), "{error}");
    // The bench and the client's closure hold it, and so would a future that was not dropped.
    assert_eq!(std::sync::Arc::strong_count(&bench.provider), 2, "{error}");

    let mut bench = Bench::joined(|config| {
        config.keep_gateway = false;
        config.reconnect.attempts = 2;
    });
    bench.sim.break_socket(bench.id);
    fault(&mut bench);
    bench.settle();
    let Some(Event::ReconnectFailed {
        attempts,
        permanent,
        last_error: Some(last),
        ..
    }) = bench.events.last()
    else {
        panic!("{error}: {:?}", bench.events);
    };
    assert!(is(last), "{last:?}");
    let expected = if again == Retry {
        (2, false)
    } else {
        (1, true)
    };
    assert_eq!((*attempts, *permanent), expected, "{error}");
    assert_eq!(bench.client().state(), State::Ended);
    error
}

fn answering(kind: MsgType, reply: impl Into<Message>) -> impl Fn(&mut Bench) {
    let reply = reply.into();
    move |bench| bench.answer(kind, [reply.clone()])
}

fn ignoring(kind: MsgType) -> impl Fn(&mut Bench) {
    move |bench| bench.answer(kind, [])
}

fn with_ticket(change: fn(&mut EnterWorldResponse)) -> impl Fn(&mut Bench) {
    move |bench| bench.alter(ticket(change))
}

fn refused(by: Hop, text: &str) -> impl Fn(&E) -> bool {
    let reason = Reason::from_text(text);
    move |error| matches!(error, E::Refused { hop, error, .. } if (*hop, error) == (by, &reason))
}

fn login_refusal(error: &str) -> AuthResponse {
    AuthResponse {
        error: error.into(),
        ..Default::default()
    }
}

#[test]
fn a_refused_login_is_retried_only_while_reconnecting_and_if_it_may_pass() {
    for (error, reconnecting) in [
        ("invalid token", Stop),
        ("invalid auth request", Stop),
        ("protocol_version_mismatch", Stop),
        ("session creation failed", Retry),
        ("rate limited", Retry),
    ] {
        let fault = answering(MsgType::Auth, login_refusal(error));
        check(fault, refused(Hop::Gateway, error), Stop, reconnecting);
    }
}

#[test]
fn a_refused_entry_is_retried_or_final_by_its_reason() {
    for (error, first, reconnecting) in [
        ("session expired", Stop, Retry),
        ("rate limited", Stop, Retry),
        ("not authenticated", Retry, Retry),
        ("invalid enter world request", Retry, Retry),
        ("map is not available", Stop, Stop),
        ("game not configured", Stop, Stop),
        ("game not routable", Stop, Stop),
        ("invalid map id", Stop, Stop),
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
        let fault = answering(MsgType::EnterWorld, refusal);
        check(fault, refused(Hop::Gateway, error), first, reconnecting);
    }
}

#[test]
fn a_login_reply_in_place_of_an_entry_reply_is_a_refusal() {
    let fault = answering(MsgType::EnterWorld, login_refusal("rate limited"));
    check(fault, refused(Hop::Gateway, "rate limited"), Stop, Retry);
}

#[test]
fn a_refused_join_is_retried_or_final_by_its_reason() {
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
        let fault = answering(MsgType::JoinToken, refusal);
        check(fault, refused(Hop::Game, error), then, then);
    }
}

#[test]
fn an_unknown_version_from_either_hop_is_final() {
    for echo in [1, 4] {
        let login = AuthResponse {
            ok: true,
            protocol_version: echo,
            ..Default::default()
        };
        let is = is!(E::VersionMismatch { version, .. } if *version == echo);
        check(answering(MsgType::Auth, login), is, Stop, Stop);
        let join = |bench: &mut Bench| bench.alter(admission(move |it| it.protocol_version = echo));
        check(join, is, Stop, Stop);
    }
}

#[test]
fn any_transport_but_kcp_is_refused() {
    let is = is!(E::UnsupportedTransport(_));
    check(with_ticket(|it| it.transport.clear()), is, Stop, Stop);
    check(
        with_ticket(|it| it.transport = "tcp".into()),
        is,
        Stop,
        Stop,
    );

    let mut bench = Bench::new(|_| {});
    bench.alter(ticket(|it| it.transport = "KCP ".into()));
    bench.settle();
    assert_eq!(bench.client().state(), State::InWorld);
}

#[test]
fn a_missing_token_or_an_unexpected_frame_is_worth_another_token() {
    let no_token = with_ticket(|it| it.join_token.clear());
    check(no_token, is!(E::BadJoinToken), Retry, Retry);
    let ping = answering(MsgType::JoinToken, PingMessage::default());
    check(ping, is!(E::UnexpectedFrame(11)), Retry, Retry);
}

#[test]
fn a_silent_server_is_told_from_one_that_does_not_answer_the_join() {
    let mute = ignoring(MsgType::JoinToken);
    check(mute, is!(E::JoinTimeout { .. }), Retry, Retry);
    let cut = |bench: &mut Bench| bench.cut_game_hop(true);
    let advice = check(cut, is!(E::NoAnswer { .. }), Retry, Retry).to_string();
    let address = Bench::new(|_| {}).server_id.address().to_string();
    for cause in [&address, "firewall", "transport key"] {
        assert!(advice.contains(cause), "{advice}");
    }
}

#[test]
fn a_silent_server_is_reported_with_the_whole_wait() {
    let mut bench = Bench::new(|_| {});
    bench.cut_game_hop(true);
    bench.settle();
    let E::NoAnswer { waited, .. } = *bench.failure() else {
        panic!("{}", bench.failure());
    };
    let whole = bench.sim.now();
    assert!(waited <= whole && whole - waited < SECOND, "{waited:?}");
    assert!(waited > 15 * SECOND, "{waited:?}");
}

#[test]
fn a_provider_without_a_credential_is_final_and_one_that_fails_or_hangs_is_not() {
    for (error, again) in [
        (AuthError::NoCredential("signed out".into()), Stop),
        (AuthError::Unavailable("503".into()), Retry),
    ] {
        let fail = |bench: &mut Bench| bench.provider.lock().unwrap().error = Some(error.clone());
        check(fail, is!(E::Auth(given) if *given == error), Stop, again);
    }
    let hang = |bench: &mut Bench| bench.provider.lock().unwrap().hangs = true;
    check(hang, is!(E::Auth(AuthError::Unavailable(_))), Stop, Retry);
}

#[test]
fn a_gateway_that_cannot_be_reached_is_retried_unless_its_pin_is_wrong() {
    let ending =
        |end: GatewayEnd| move |it: &mut Bench| it.server().gateway_fault = Some(end.clone());
    let unreachable = ending(GatewayEnd::Unreachable("refused".into()));
    let is = is!(E::Unreachable { hop: Hop::Gateway, cause, .. } if cause == "refused");
    check(unreachable, is, Stop, Retry);
    check(ending(GatewayEnd::Closed), is!(E::Lost { .. }), Stop, Retry);
    let wrong_pin = ending(GatewayEnd::PinMismatch);
    check(wrong_pin, is!(E::PinMismatch(_)), Stop, Stop);
}

#[test]
fn a_bad_address_or_a_failed_lookup_ends_the_attempt() {
    let bad = with_ticket(|it| it.server_addr = "host:+1".into());
    check(bad, is!(E::BadServerAddress(_)), Stop, Retry);
    let unknown = with_ticket(|it| it.server_addr = "nowhere.test:1".into());
    let is = is!(E::Unreachable { hop, .. } if *hop == Hop::Game);
    check(unknown, is, Stop, Retry);
}

#[test]
fn a_gateway_timeout_is_an_error_and_not_a_cancellation() {
    for (kind, seconds) in [(MsgType::Auth, 10), (MsgType::EnterWorld, 20)] {
        let expected = (kind.name(), seconds * SECOND);
        let is = is!(E::GatewayTimeout { request, waited, .. } if (*request, *waited) == expected);
        check(ignoring(kind), is, Stop, Retry);
    }
}

#[test]
fn a_kick_from_the_gateway_while_waiting_is_final() {
    let kicked = answering(MsgType::EnterWorld, kick("duplicate_login"));
    let expected = DisconnectCause::Kicked(Reason::DuplicateLogin);
    check(
        kicked,
        is!(E::Lost { cause, .. } if *cause == expected),
        Stop,
        Stop,
    );
}

#[test]
fn every_failure_to_encrypt_is_worth_another_token_and_never_falls_back_to_cleartext() {
    use HandshakeError::*;
    let hello = |key: u8, error: &str| {
        Some(Message::from(SealedServerHello {
            public_key: vec![key; 32],
            error: error.into(),
            server_signature: vec![1; 64],
            ..Default::default()
        }))
    };
    type Is = fn(&E) -> bool;
    let cases: [(_, Is); 5] = [
        (
            None,
            is!(E::JoinTimeout { awaited, .. } if *awaited == "sealed_server_hello"),
        ),
        (
            Some(SnapshotMessage::default().into()),
            is!(E::ServerDoesNotSeal),
        ),
        (hello(9, "busy"), is!(E::Sealing(Refused(_)))),
        (hello(0, ""), is!(E::Sealing(BadPeerKey))),
        (hello(9, ""), is!(E::Sealing(IdentityRejected))),
    ];
    for (reply, is) in cases {
        let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
        bench.answer(MsgType::SealedClientHello, reply);
        bench.settle();
        assert_eq!(bench.count(MsgType::SealedClientHello), 3);
        assert!(is(bench.failure()), "{:?}", bench.failure());
    }
}
