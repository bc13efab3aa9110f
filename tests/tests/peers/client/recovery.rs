//! Which endings are followed by a reconnection, and how it goes.

use tickwire_client::*;
use tickwire_wire::proto::*;
use tickwire_wire::{Encoding, Message};

use super::bench::*;

/// Gives the one reported cause, and the first pause if the client set out to reconnect.
fn end_with(bench: &mut Bench, fault: impl FnOnce(&mut Bench)) -> (DisconnectCause, Option<f32>) {
    fault(bench);
    let ended = |event: &Event<_>| matches!(event, Event::Disconnected(_));
    bench.run_until(|bench| bench.events.iter().any(ended));
    bench.cut_game_hop(false);
    bench.run(5 * SECOND);
    let (mut causes, mut pause) = (Vec::new(), None);
    for event in &bench.events {
        match event {
            Event::Disconnected(cause) => causes.push(cause.clone()),
            Event::Reconnecting {
                attempt: 1,
                pause: first,
                ..
            } => pause = Some(first.as_secs_f32()),
            _ => {}
        }
    }
    assert_eq!(causes.len(), 1, "{:?}", bench.events);
    let back = bench.client().join_info().is_some();
    assert_eq!(back, pause.is_some(), "{:?}", bench.events);
    assert_eq!(bench.client().state() == State::Ended, !back);
    assert_eq!(bench.sim.is_idle(bench.id), !back);
    (causes.remove(0), pause)
}

fn sending(messages: impl IntoIterator<Item = Message>) -> impl FnOnce(&mut Bench) {
    |bench| {
        messages
            .into_iter()
            .for_each(|message| assert!(bench.server().send(message)))
    }
}

#[test]
fn silence_reconnects_at_once() {
    let (cause, pause) = end_with(&mut Bench::joined(|_| {}), |bench| bench.cut_game_hop(true));
    assert!(matches!(cause, DisconnectCause::Link(_)), "{cause:?}");
    assert!(pause.unwrap() < 0.5);
}

#[test]
fn a_server_that_answers_no_pings_is_given_up() {
    let mut bench = Bench::joined(|_| {});
    let joined = bench.sim.now();
    let (cause, pause) = end_with(&mut bench, |bench| bench.answer(MsgType::Ping, []));
    assert_eq!(cause, DisconnectCause::HeartbeatTimeout);
    assert!(pause.unwrap() < 0.5);
    assert!((30..=41).contains(&(bench.sim.now() - 5 * SECOND - joined).as_secs()));
}

#[test]
fn a_broken_socket_reconnects_at_once() {
    let unplug = |bench: &mut Bench| bench.sim.break_socket(bench.id);
    let (cause, pause) = end_with(&mut Bench::joined(|_| {}), unplug);
    assert!(matches!(cause, DisconnectCause::Socket(_)), "{cause:?}");
    assert!(pause.unwrap() < 0.5);
}

#[test]
fn a_demand_for_sealing_turns_it_on_and_reconnects() {
    let mut bench = Bench::joined(|_| {});
    let (_, pause) = end_with(&mut bench, sending([kick("no_sealed_session")]));
    assert!(pause.unwrap() < 0.5);
    assert_eq!(
        bench.client().join_info().unwrap().security,
        Security::Checked
    );
}

#[test]
fn a_shutdown_reconnects_after_a_pause() {
    let (_, pause) = end_with(
        &mut Bench::joined(|_| {}),
        sending([disconnect("server_shutdown")]),
    );
    assert!((1.0..1.5).contains(&pause.unwrap()));
}

#[test]
fn each_kind_of_reconnection_has_its_switch() {
    let mut bench = Bench::joined(|config| config.reconnect.on_server_shutdown = false);
    assert_eq!(
        end_with(&mut bench, sending([disconnect("server_shutdown")])).1,
        None
    );
    let mut bench = Bench::joined(|config| config.reconnect.on_connection_loss = false);
    assert_eq!(
        end_with(&mut bench, |bench| bench.cut_game_hop(true)).1,
        None
    );
    let mut bench = Bench::joined(|config| config.reconnect.on_connection_loss = false);
    assert_eq!(
        end_with(&mut bench, sending([kick("no_sealed_session")])).1,
        None
    );
}

#[test]
fn any_other_kick_or_disconnect_is_final_and_reported_once() {
    use DisconnectCause::{Kicked, ServerDisconnect};
    for (messages, cause) in [
        (
            vec![kick("duplicate_login"), disconnect("duplicate_login")],
            Kicked(Reason::DuplicateLogin),
        ),
        (
            vec![kick("server_shutdown")],
            Kicked(Reason::ServerShutdown),
        ),
        (
            vec![disconnect("banned")],
            ServerDisconnect(Reason::Custom("banned".into())),
        ),
    ] {
        assert_eq!(
            end_with(&mut Bench::joined(|_| {}), sending(messages)),
            (cause, None)
        );
    }
}

#[test]
fn a_protocol_error_is_final() {
    for body in [
        &b"not a frame"[..],
        b"\x08\x08\x12\x01\xff",
        b"{\"type\":11,\"payload\":5}",
    ] {
        let (cause, pause) = end_with(&mut Bench::joined(|_| {}), |bench| {
            bench.server().link().unwrap().send_frame(body).unwrap()
        });
        assert!(matches!(cause, DisconnectCause::Protocol(_)), "{cause:?}");
        assert_eq!(pause, None);
    }
}

#[test]
fn leaving_says_goodbye_on_both_hops_even_if_the_first_datagrams_are_lost() {
    let mut bench = Bench::joined(|_| {});
    let ending = end_with(&mut bench, |bench| {
        bench.cut_game_hop(true);
        bench.client().disconnect();
        bench.run(SECOND / 2);
    });
    assert_eq!(ending, (DisconnectCause::Left, None));
    assert_eq!(bench.count(MsgType::Disconnect), 2);
}

#[test]
fn losing_the_gateway_leaves_play_alone_and_does_not_redial() {
    let mut bench = Bench::joined(|_| {});
    bench.server().close_gateway();
    bench.run(45 * SECOND);
    assert!(matches!(
        bench.events[..],
        [Event::GatewayClosed(DisconnectCause::PeerClosed)]
    ));
    assert_eq!(
        (bench.client().state(), bench.count(MsgType::Auth)),
        (State::InWorld, 1)
    );
}

#[test]
fn after_a_kick_from_the_gateway_there_is_no_reconnection() {
    let mut bench = Bench::joined(|_| {});
    let mut body = Vec::new();
    (kick("duplicate_login").encode(Encoding::Json, &mut body)).unwrap();
    bench.server().send_as_gateway(&body);
    assert_eq!(
        end_with(&mut bench, |bench| bench.cut_game_hop(true)).1,
        None
    );
}

#[test]
fn a_reconnection_uses_the_open_gateway_connection_unless_that_has_gone_bad() {
    for (mut mute, dials) in [(false, 1), (true, 2)] {
        let mut bench = Bench::joined(|_| {});
        bench
            .server()
            .set_script(move |message, replies| match message {
                Message::Auth(_) => mute = false,
                _ if mute => replies.clear(),
                _ => {}
            });
        end_with(&mut bench, |bench| bench.cut_game_hop(true));
        assert_eq!(bench.count(MsgType::Auth), dials);
        assert_eq!(bench.provider.lock().unwrap().calls, dials);
    }
}

#[test]
fn a_lapsed_gateway_session_logs_in_again_within_the_attempt() {
    let mut bench = Bench::joined(|_| {});
    let mut lapsed = Some(EnterWorldResponse {
        error: "session expired".into(),
        ..Default::default()
    });
    bench.server().set_script(move |message, replies| {
        if let Some(refusal) = lapsed.take_if(|_| matches!(message, Message::EnterWorld(_))) {
            *replies = vec![refusal.into()];
        }
    });
    bench.client().connect("map_02");
    bench.settle();
    assert_eq!(
        (bench.client().state(), bench.count(MsgType::Auth)),
        (State::InWorld, 2)
    );
}

#[test]
fn while_reconnecting_a_join_that_hears_nothing_is_given_up_after_two_seconds() {
    let mut bench = Bench::joined(|_| {});
    bench.cut_game_hop(true);
    bench.run(8 * SECOND);
    let waited = bench.events.iter().find_map(|event| match event {
        Event::Retrying(ConnectError::NoAnswer { waited, .. }) => Some(*waited),
        _ => None,
    });
    assert_eq!(waited, Some(2 * SECOND));
}

#[test]
fn a_reconnection_gives_up_within_its_budget_and_says_so_once() {
    let mut bench = Bench::joined(|config| config.keep_gateway = false);
    bench.server().gateway_fault = Some(GatewayEnd::Unreachable("refused".into()));
    bench.sim.break_socket(bench.id);
    bench.run(90 * SECOND);
    let failures: Vec<_> = (bench.events.iter())
        .filter_map(|event| match event {
            Event::ReconnectFailed {
                elapsed, permanent, ..
            } => Some((elapsed.as_secs(), *permanent)),
            _ => None,
        })
        .collect();
    assert!(matches!(failures[..], [(51..=60, false)]), "{failures:?}");
}
