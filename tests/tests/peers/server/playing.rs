use tickwire_server::*;
use tickwire_wire::Message;
use tickwire_wire::proto::*;

use super::bench::*;
use crate::rail::ECHO;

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
    let before = bench.snapshots(ann).len();
    bench.say(ann, ResyncRequest {});
    let snapshots = bench.snapshots(ann);
    assert!(
        snapshots
            .iter()
            .map(|one| one.tick)
            .eq((5..).step_by(4).take(snapshots.len()))
    );
    let keyframes = [0, before, before + 1].map(|nth| snapshots[nth].full);
    assert_eq!(keyframes, [true, true, false]);
}

#[test]
fn one_input_is_held_for_a_quarter_of_a_second_however_often_it_is_sent() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    (1..=20).for_each(|tick| assert!(bench.peer(ann).send(walk(tick, 1.0))));
    bench.run(SECOND);
    assert_eq!(bench.positions(), [16.0]);
    assert_eq!(bench.snapshots(ann).last().unwrap().ack_tick, 20);
}

#[test]
fn a_late_server_sends_no_burst_of_snapshots() {
    let mut bench = Bench::new(|config| config.snapshot_rate = 60);
    bench.join("ann");
    let before = bench.stats();
    bench.sim.stall_server(bench.id, MOMENT / 2);
    bench.run(MOMENT / 2);
    let after = bench.stats();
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
    let peers: Vec<_> = (0..24).map(|user| bench.join(&user.to_string())).collect();
    let mut second = |send_time| {
        bench.sim.slow_server(bench.id, send_time);
        (peers.iter()).for_each(|peer| bench.peer(*peer).inbox.frames.clear());
        let before = bench.stats().tick;
        bench.run(SECOND);
        let mut counts: Vec<_> = (peers.iter().map(|peer| bench.snapshots(*peer).len())).collect();
        counts.sort_unstable();
        let stats = bench.stats();
        assert!((58..=62).contains(&stats.tick.since(before)));
        assert_eq!((stats.ticks_skipped, stats.players), (0, 24));
        (counts[0], counts[23], stats.snapshots_thinned)
    };
    let (fewest, most, thinned) = second(SECOND / 500);
    assert!((15..28).contains(&fewest), "{fewest}");
    assert!(most <= fewest + 2, "{fewest} to {most}");
    assert!(thinned > 0);
    let (fewest, _, still_thinned) = second(std::time::Duration::ZERO);
    assert!(fewest >= 58, "{fewest}");
    // The rest of the last slow round is given up only at the next capture.
    assert!(still_thinned < thinned + 24);
    assert_eq!(second(std::time::Duration::ZERO).2, still_thinned);
}

#[test]
fn a_round_of_snapshots_goes_on_across_ticks_and_shows_the_tick_of_its_capture() {
    let mut bench = Bench::new(|_| {});
    let peers: Vec<_> = (0..40).map(|user| bench.join(&user.to_string())).collect();
    let clock = bench.server().world_mut().spawn(0.0);
    (bench.server().world_mut().set_classic_name(clock, "clock")).unwrap();
    // A round now takes more than two of its four ticks.
    bench.sim.slow_server(bench.id, SECOND / 1000);
    for _ in 0..200 {
        let world = bench.server().world_mut();
        *world.entity_mut(clock).unwrap() += 1.0;
        bench.run(SECOND / 200);
    }
    let seen = peers.iter().map(|peer| {
        let snapshots = bench.snapshots(*peer);
        let moves = snapshots.iter().filter(|it| !it.full);
        let moves = moves.filter_map(|it| Some((it.tick, it.entities.last()?.x)));
        moves.rev().take(10).collect::<Vec<_>>()
    });
    let mut by_tick = std::collections::BTreeMap::new();
    for (tick, x) in seen.flatten() {
        assert_eq!(*by_tick.entry(tick).or_insert(x), x);
    }
    assert!(by_tick.len() >= 10);
    let stats = bench.stats();
    assert_eq!((stats.snapshots_thinned, stats.ticks_skipped), (0, 0));
}

#[test]
fn an_engine_can_own_the_loop() {
    let mut bench = Bench::new(|config| config.auto_tick = false);
    let ann = bench.join("ann");
    assert!(bench.snapshots(ann).is_empty());
    bench.server().world_mut().spawn(8.0);
    let now = bench.sim.instant();
    bench.server().tick(now);
    bench.run(MOMENT);
    assert!(matches!(&bench.snapshots(ann)[..], [only] if only.entities[1].x == 8.0));
}

#[test]
fn every_command_gets_exactly_one_result() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    let peer = bench.peer(ann);
    peer.inbox.frames.clear();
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
    assert_eq!(bench.told(ann), expected);
}

#[test]
fn a_classic_clients_commands_over_the_rate_are_refused() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    (1..=12).for_each(|seq| assert!(bench.peer(ann).send(echo(seq))));
    bench.run(SECOND);
    let told = bench.told(ann);
    let count = |ending| told.iter().filter(|words| words.ends_with(ending)).count();
    assert_eq!((count("ok"), count("rate_limited")), (10, 2));
    bench.say(ann, echo(13));
    assert_eq!(bench.told(ann).last().unwrap(), "13 ok");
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
    assert_eq!(bench.told(ann).last().unwrap(), "1 too_large");
    assert_eq!(
        bench.stats().guards[&tickwire_server::Guard::CommandTooLarge],
        1
    );
}

#[test]
fn a_command_just_before_a_goodbye_still_runs() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    bench.peer(ann).send(echo(1));
    bench.say(ann, DisconnectMessage::default());
    assert_eq!(bench.stats().commands_run, 1);
}

#[test]
fn a_transfer_is_granted_only_to_a_map_that_is_hosted() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    let mut other = ServerInfo::new("game-2", "127.0.0.1:9001", 10);
    other.maps = vec!["map_02".into()];
    bench.sim.registry().register(&other, bench.sim.instant());
    for map in ["", "map_01", "nowhere", "map_02"] {
        assert_eq!(bench.positions().len(), 1);
        let (map_id, party_id) = (map.into(), String::new());
        bench.say(ann, TransferMapRequest { map_id, party_id });
    }
    let expected = [
        "transfer false map_id is required",
        "transfer false already on this map",
        "transfer false map is not available",
        "transfer true ",
    ];
    assert_eq!(bench.told(ann)[1..], expected);
    assert_eq!(
        (bench.positions().len(), bench.endings()),
        (0, vec![EndCause::Transferred])
    );
}

#[test]
fn pings_are_answered_and_a_client_that_answers_none_is_dropped() {
    let mut bench = Bench::new(|_| {});
    let [ann, bob] = ["ann", "bob"].map(|user| bench.join(user));
    bench.peer(bob).answers_pings = false;
    bench.say(ann, PingMessage { timestamp: -5 });
    let pong = bench.heard(ann).into_iter().find_map(|one| match one {
        Message::Pong(pong) => Some((pong.timestamp, pong.server_time / 1000)),
        _ => None,
    });
    assert_eq!(pong, Some((-5, 1_800_000_000)));
    bench.run(29 * SECOND);
    assert_eq!(bench.stats().players, 2);
    bench.run(12 * SECOND);
    assert_eq!(bench.endings(), [EndCause::HeartbeatTimeout]);
}

#[test]
fn an_unknown_or_misplaced_type_is_ignored_and_a_malformed_frame_ends_the_session() {
    for body in [&b"\x00\x01"[..], b"\x08\x07\x12\x01\xff", b"\x08\x80\x02"] {
        let mut bench = Bench::new(|_| {});
        let ann = bench.join("ann");
        bench.peer(ann).send(Message::Unknown(77));
        bench.say(ann, SnapshotMessage::default());
        assert!(bench.endings().is_empty());
        bench.peer(ann).link().send_frame(body).unwrap();
        bench.run(MOMENT);
        assert!(matches!(bench.endings()[..], [EndCause::Protocol(_)]));
    }
}

#[test]
fn junk_datagrams_are_counted_and_disturb_nobody() {
    let mut bench = Bench::new(|_| {});
    let ann = bench.join("ann");
    for len in 0..1600 {
        let mut junk = vec![0; len];
        bench.entropy.fill(&mut junk);
        (bench.sim).inject(bench.id, bench.sim.client_address(ann), &junk);
        bench.run(SECOND / 5000);
    }
    bench.run(SECOND);
    let stats = bench.stats();
    assert_eq!((stats.transport.drops.total(), stats.players), (1600, 1));
}
