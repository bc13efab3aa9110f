use tickwire_client::*;
use tickwire_wire::Message;
use tickwire_wire::proto::*;

use super::bench::*;

fn outcomes(bench: &Bench) -> Vec<(CommandId, Result<Vec<u8>, CommandError>)> {
    let done = bench.events.iter().filter_map(|event| match event {
        Event::CommandDone(id, outcome) => Some((*id, outcome.clone())),
        _ => None,
    });
    done.collect()
}

fn result(seq: u32, error: &str) -> CommandResult {
    CommandResult {
        seq,
        ok: error.is_empty(),
        error: error.into(),
        payload: vec![seq as u8],
        ruling: None,
    }
}

fn snapshot(tick: u64, full: bool, id: &str, x: f32) -> SnapshotMessage {
    let entity = EntitySnapshot {
        id: id.into(),
        handle: 1,
        x,
        ..Default::default()
    };
    SnapshotMessage {
        tick,
        full,
        entities: vec![entity],
        ..Default::default()
    }
}

#[test]
fn results_are_matched_by_number_in_any_order() {
    let mut bench = Bench::joined(|_| {});
    let [first, second] = [1, 2].map(|n| bench.client().command(&vec![n]).unwrap());
    for reply in [result(2, "rate_limited"), result(9, ""), result(1, "")] {
        bench.server().send(reply);
    }
    bench.run(SECOND);
    let refused = Err(CommandError::Refused(Reason::RateLimited));
    assert_eq!(outcomes(&bench), [(second, refused), (first, Ok(vec![1]))]);
    assert_eq!(bench.client().stats().unmatched_results, 1);
}

#[test]
fn a_command_that_cannot_be_sent_says_so_at_once() {
    let mut bench = Bench::new(|config| config.max_pending_commands = 2);
    assert_eq!(
        bench.client().command(&vec![]),
        Err(CommandError::NotConnected)
    );
    bench.settle();
    let too_large = bench.client().command(&vec![0; 1 << 20]);
    assert!(matches!(too_large, Err(CommandError::Encode(_))));
    assert_eq!(
        bench.client().command_unreliable(&vec![]),
        Err(CommandError::NeedsLane)
    );
    let sent = [(); 3].map(|()| bench.client().command(&vec![]).err());
    assert_eq!(sent, [None, None, Some(CommandError::Busy)]);
    bench.run(SECOND);
    assert_eq!(bench.count(MsgType::Command), 2);
}

#[test]
fn an_unanswered_command_times_out_once() {
    let mut bench = Bench::joined(|_| {});
    let id = bench.client().command(&vec![]).unwrap();
    bench.run(11 * SECOND);
    bench.server().send(result(1, ""));
    bench.run(SECOND);
    assert_eq!(outcomes(&bench), [(id, Err(CommandError::TimedOut))]);
}

#[test]
fn a_command_in_flight_ends_with_its_session_and_is_not_sent_again() {
    let mut bench = Bench::joined(|_| {});
    let id = bench.client().command(&vec![]).unwrap();
    bench.server().send(disconnect("server_shutdown"));
    bench.run(3 * SECOND);
    assert_eq!(
        outcomes(&bench),
        [(id, Err(CommandError::ConnectionClosed))]
    );
    assert_ne!(bench.client().command(&vec![]).unwrap(), id);
    bench.run(SECOND);
    let numbers = bench
        .heard()
        .into_iter()
        .filter_map(|message| match message {
            Message::Command(command) => Some(command.seq),
            _ => None,
        });
    assert_eq!(numbers.collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn a_keyframe_that_does_not_come_is_asked_for_again_every_two_seconds() {
    let mut bench = Bench::joined(|_| {});
    bench.server().send(snapshot(1, false, "", 1.0));
    for (millis, requests) in [(1900, 1), (200, 2), (2000, 3)] {
        bench.run(SECOND * millis / 1000);
        assert_eq!(bench.count(MsgType::Resync), requests);
    }
    bench.server().send(snapshot(300, true, "bob", 3.0));
    bench.run(4 * SECOND);
    assert_eq!(bench.count(MsgType::Resync), 3);
}

#[test]
fn an_unknown_handle_asks_for_one_keyframe() {
    let mut bench = Bench::joined(|_| {});
    bench.server().send(snapshot(1, false, "", 1.0));
    bench.server().send(snapshot(5, false, "", 2.0));
    bench.run(SECOND);
    assert_eq!(
        (
            bench.count(MsgType::Resync),
            bench.client().entities().count()
        ),
        (1, 0)
    );
    bench.server().send(snapshot(61, true, "bob", 3.0));
    bench.run(SECOND);
    assert_eq!(
        bench
            .client()
            .entities()
            .map(|one| one.state)
            .collect::<Vec<_>>(),
        [3.0]
    );
}

#[test]
fn everything_that_arrived_during_a_stall_is_handled_in_one_update() {
    let mut bench = Bench::joined(|_| {});
    bench.sim.stall_client(bench.id, 41 * SECOND);
    for n in 0..600u16 {
        bench
            .server()
            .send(snapshot(1 + 4 * u64::from(n), true, "bob", n.into()));
        bench.server().send(ServerPush {
            opcode: 100,
            payload: n.to_be_bytes().into(),
        });
        bench.sim.run_for(SECOND / 15);
    }
    bench.run_until(|bench| !bench.events.is_empty());
    let pushes = bench.events.iter().filter_map(|event| match event {
        Event::Push(push) => Some(u16::from_be_bytes([push[0], push[1]])),
        _ => None,
    });
    assert!(pushes.eq(0..600));
    let world = bench.client().scene().unwrap().latest_world();
    assert_eq!(
        world.entities().map(|(_, x)| *x).collect::<Vec<_>>(),
        [599.0]
    );
}

#[test]
fn pushes_that_nobody_collects_end_the_session_as_an_overrun() {
    let mut bench = Bench::joined(|config| config.max_events = 10);
    bench.sim.stall_client(bench.id, 2 * SECOND);
    for _ in 0..11 {
        bench.server().send(ServerPush {
            opcode: 100,
            payload: vec![],
        });
    }
    bench.run(2 * SECOND);
    bench.step();
    assert!(
        bench
            .events
            .iter()
            .any(|one| matches!(one, Event::Disconnected(DisconnectCause::Overrun)))
    );
}

#[test]
fn a_message_of_an_unknown_type_is_ignored() {
    let mut bench = Bench::joined(|_| {});
    bench.server().send(Message::Unknown(77));
    bench.run(SECOND);
    assert_eq!(
        (bench.client().state(), bench.client().stats().frames),
        (State::InWorld, 1)
    );
}

#[test]
fn a_refused_transfer_leaves_the_player_where_it_is() {
    let mut bench = Bench::joined(|_| {});
    let refusal = TransferMapResponse {
        ok: false,
        error: "map is not available".into(),
    };
    bench.answer(MsgType::TransferMap, [refusal.into()]);
    bench.client().transfer("nowhere");
    assert_eq!(bench.client().state(), State::Transferring);
    bench.settle();
    assert!(
        bench
            .events
            .iter()
            .any(|event| matches!(event, Event::TransferRefused(_)))
    );
    assert_eq!(
        bench.client().join_info().unwrap().destination.map_id,
        "map_01"
    );
}

#[test]
fn a_transfer_that_is_granted_or_ignored_needs_no_second_login() {
    for replies in [
        vec![
            TransferMapResponse {
                ok: true,
                ..Default::default()
            }
            .into(),
        ],
        vec![],
    ] {
        let mut bench = Bench::joined(|_| {});
        bench.answer(MsgType::TransferMap, replies);
        bench.client().transfer("map_02");
        bench.settle();
        assert_eq!(
            bench.client().join_info().unwrap().destination.map_id,
            "map_02"
        );
        assert_eq!(bench.count(MsgType::Auth), 1);
    }
}
