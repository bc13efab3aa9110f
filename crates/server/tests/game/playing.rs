use tickwire_server::*;
use tickwire_wire::Message;
use tickwire_wire::proto::*;

use crate::bench::*;
use crate::game::ECHO;

fn echo(seq: u32) -> CommandRequest {
    CommandRequest {
        seq,
        opcode: ECHO,
        payload: vec![seq as u8],
    }
}

#[test]
fn snapshots_go_out_on_every_fourth_tick_with_a_keyframe_first_and_on_request() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    let before = bench.peers[ann].snapshots().len();
    bench.say(ann, ResyncRequest {});
    let snapshots = bench.peers[ann].snapshots();
    assert!(
        snapshots
            .iter()
            .map(|one| one.tick)
            .eq((1..).step_by(4).take(snapshots.len()))
    );
    assert!(snapshots[0].full && snapshots[before].full && !snapshots[before + 1].full);
}

#[test]
fn one_input_is_held_for_a_quarter_of_a_second_however_often_it_is_sent() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    (1..=20).for_each(|tick| bench.peers[ann].send(walk(tick, 1.0)));
    bench.run(SECOND);
    assert_eq!(bench.positions(), [16.0]);
    assert_eq!(bench.peers[ann].snapshots().last().unwrap().ack_tick, 20);
}

#[test]
fn a_late_server_sends_no_burst_of_snapshots() {
    let mut bench = Bench::new(|config| config.snapshot_rate = 60);
    bench.join("ann");
    let before = bench.server.stats();
    bench.now += MOMENT / 2;
    bench.server.handle_timeout(bench.now);
    while bench.server.poll_transmit(bench.now, &mut vec![]).is_some() {}
    let after = bench.server.stats();
    assert_eq!(
        (
            after.tick.since(before.tick),
            after.snapshots_sent - before.snapshots_sent
        ),
        (6, 1)
    );
}

#[test]
fn an_overloaded_server_thins_its_snapshots_evenly_keeps_its_tick_and_recovers() {
    let mut bench = Bench::new(|config| config.snapshot_rate = 60);
    for user in 0..24 {
        let (peer, request) = (
            bench.dial(tickwire_wire::Encoding::Protobuf),
            bench.request(&user.to_string()),
        );
        bench.peers[peer].send(request);
    }
    bench.run(MOMENT);
    let mut second = |send_time| {
        bench.send_time = send_time;
        bench.peers.iter_mut().for_each(|peer| peer.inbox.clear());
        let before = bench.server.stats().tick;
        bench.run(SECOND);
        let counts = || bench.peers.iter().map(|peer| peer.snapshots().len());
        let stats = bench.server.stats();
        assert!((58..=62).contains(&stats.tick.since(before)) && stats.ticks_skipped == 0);
        assert_eq!(stats.players, 24);
        (
            counts().min().unwrap(),
            counts().max().unwrap(),
            stats.snapshots_thinned,
        )
    };
    let (fewest, most, thinned) = second(SECOND / 500);
    assert!(
        fewest >= 15 && most <= fewest + 2 && most < 30 && thinned > 0,
        "{fewest} to {most}"
    );
    let (fewest, _, still_thinned) = second(std::time::Duration::ZERO);
    assert!(fewest >= 58 && still_thinned == thinned, "{fewest}");
}

#[test]
fn an_engine_can_own_the_loop() {
    let mut bench = Bench::new(|config| config.auto_tick = false);
    let ann = bench.join("ann");
    assert!(bench.peers[ann].snapshots().is_empty());
    bench.server.world_mut().spawn(8.0);
    bench.server.tick(bench.now);
    bench.run(MOMENT);
    assert!(matches!(bench.peers[ann].snapshots()[..], [only] if only.entities[1].x == 8.0));
}

#[test]
fn every_command_gets_exactly_one_result() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    let peer = &mut bench.peers[ann];
    peer.inbox.clear();
    peer.link().send_frame(b"\x08\x20\x12\x01\xff").unwrap();
    peer.send(CommandRequest {
        opcode: 0,
        ..echo(1)
    });
    peer.send(CommandRequest {
        payload: vec![],
        ..echo(2)
    });
    bench.say(ann, echo(3));
    let expected = [
        "0 invalid_payload",
        "1 unknown_opcode",
        "2 invalid_payload",
        "push 3",
        "3 ok",
    ];
    assert_eq!(bench.peers[ann].told(), expected);
}

#[test]
fn a_stock_clients_commands_over_the_rate_are_refused() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    (1..=12).for_each(|seq| bench.peers[ann].send(echo(seq)));
    bench.run(SECOND);
    let told = bench.peers[ann].told();
    let count = |ending| told.iter().filter(|words| words.ends_with(ending)).count();
    assert_eq!((count("ok"), count("rate_limited")), (10, 2));
    bench.say(ann, echo(13));
    assert_eq!(bench.peers[ann].told().last().unwrap(), "13 ok");
}

#[test]
fn an_oversized_command_is_refused_undecoded() {
    let mut bench = Bench::new(|config| config.max_command_len = 8);
    let ann = bench.join("ann");
    bench.say(
        ann,
        CommandRequest {
            payload: vec![0; 9],
            ..echo(1)
        },
    );
    assert_eq!(bench.peers[ann].told().last().unwrap(), "1 too_large");
    assert_eq!(
        bench.server.stats().guards[&tickwire_server::Guard::CommandTooLarge],
        1
    );
}

#[test]
fn a_command_just_before_a_goodbye_still_runs() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    bench.peers[ann].send(echo(1));
    bench.say(ann, DisconnectMessage::default());
    assert_eq!(bench.server.stats().commands_run, 1);
}

#[test]
fn a_transfer_is_granted_only_to_a_map_that_is_hosted() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    let mut other = ServerInfo::new("game-2", "127.0.0.1:9001", 10);
    other.maps = vec!["map_02".into()];
    bench.registry.register(&other, bench.now);
    for map in ["", "map_01", "nowhere", "map_02"] {
        assert_eq!(bench.positions().len(), 1);
        bench.say(ann, TransferMapRequest { map_id: map.into() });
    }
    let expected = [
        "transfer false map_id is required",
        "transfer false already on this map",
        "transfer false map is not available",
        "transfer true ",
    ];
    assert_eq!(bench.peers[ann].told()[1..], expected);
    assert_eq!(
        (bench.positions().len(), bench.endings()),
        (0, vec![EndCause::Transferred])
    );
}

#[test]
fn pings_are_answered_and_only_pongs_count_as_life() {
    let mut bench = Bench::new(|_| {});
    let [ann, bob] = ["ann", "bob"].map(|user| bench.join(user));
    bench.peers[bob].answers_pings = false;
    bench.say(ann, PingMessage { timestamp: -5 });
    let mut inbox = bench.peers[ann].inbox.iter();
    assert!(inbox.any(|(_, one)| matches!(one, Message::Pong(pong) if pong.timestamp == -5 && pong.server_time > 1_800_000_000_000)));
    bench.run(29 * SECOND);
    assert_eq!(bench.server.stats().players, 2);
    bench.run(12 * SECOND);
    assert_eq!(bench.endings(), [EndCause::HeartbeatTimeout]);
}

#[test]
fn an_unknown_or_misplaced_type_is_ignored_and_a_malformed_frame_ends_the_session() {
    for body in [&b"\x00\x01"[..], b"\x08\x07\x12\x01\xff", b"\x08\x80\x02"] {
        let mut bench = Bench::new(|_| {});
        let ann = bench.join("ann");
        bench.peers[ann].send(Message::Unknown(77));
        bench.say(ann, SnapshotMessage::default());
        assert!(bench.endings().is_empty());
        bench.peers[ann].link().send_frame(body).unwrap();
        bench.run(MOMENT);
        assert!(matches!(bench.endings()[..], [EndCause::Protocol(_)]));
    }
}

#[test]
fn junk_datagrams_are_counted_and_disturb_nobody() {
    let mut bench = Bench::new(|_| {});
    bench.join("ann");
    for len in 0..1600 {
        let mut junk = vec![0; len];
        bench.entropy.fill(&mut junk);
        bench
            .server
            .handle_datagram(bench.now, ([127, 0, 0, 1], 1).into(), &mut junk);
    }
    bench.run(SECOND);
    let stats = bench.server.stats();
    assert_eq!((stats.transport.drops.total(), stats.players), (1600, 1));
}
