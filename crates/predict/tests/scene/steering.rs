use tickwire_client::Protocol;
use tickwire_game::InputTiming::{OnArrival, Stamped};
use tickwire_game::{Tick, TickRate};
use tickwire_sim::{Direction, Fate};

use crate::game::{Input, circle, start_stop};
use crate::pair::{BOTH, ME, Pair, Setup, span};

/// The mean clock error in ticks, once settled.
fn settled_error(pair: &mut Pair) -> f64 {
    pair.play(20.0, circle);
    (0..50)
        .map(|_| pair.play(0.1, circle).clock_error_ticks)
        .sum::<f64>()
        / 50.0
}

/// Zeroes the tick rate in the reply to the join, which an old server does not state.
fn hide_tick_rate(pair: &mut Pair) {
    pair.sim.set_filter(|datagram| {
        if let Some(at) = datagram.bytes.windows(4).position(|it| it == b"ann\x20") {
            datagram.bytes[at + 4] = 0;
        }
        Fate::Pass
    });
    pair.play(0.0, circle);
    pair.sim.set_filter(|_| Fate::Pass);
    assert_eq!(pair.client().join_info().unwrap().tick_rate, None);
}

#[test]
fn skewed_clocks_settle_at_no_offset() {
    for (timing, skew) in BOTH
        .into_iter()
        .flat_map(|t| [0.92, 1.02, 1.103].map(|s| (t, s)))
    {
        let mut pair = Pair::new(Setup {
            skew,
            ..Setup::near(timing)
        });
        assert!(settled_error(&mut pair).abs() < 0.1);
        let stats = pair.play(5.0, circle);
        assert!((stats.measured_tick_rate * skew - 60.0).abs() < 0.05);
        assert!(
            stats.mean_correction() < 0.0011,
            "{timing:?} {skew}: {stats:?}"
        );
    }
}

#[test]
fn acknowledgements_overrule_a_wrong_round_trip() {
    let mut pair = Pair::new(Setup::near(OnArrival));
    // The transport's own acknowledgements come late, and so its round trip is too long.
    const KCP_ACK: u8 = 82;
    pair.sim
        .set_filter(|datagram| match (datagram.direction, datagram.bytes[4]) {
            (Direction::Down, KCP_ACK) if datagram.bytes.len() == 24 => Fate::Delay(span(0.04)),
            _ => Fate::Pass,
        });
    pair.play(3.0, circle);
    let rtt = pair.client().stats().link.rtt.unwrap();
    assert!(rtt > span(0.04), "{rtt:?}");
    let correction = pair.play(20.0, circle).mean_correction();
    assert!(correction < 0.0011, "{correction}");
}

#[test]
fn without_redundancy_loss_causes_corrections() {
    let [with, without] = [8, 1].map(|redundancy| {
        let setup = Setup {
            loss: 0.05,
            ..Setup::far(Stamped)
        };
        let mut pair = Pair::with(setup, |client, _| client.input.redundancy = redundancy);
        pair.play(3.0, circle);
        pair.play(30.0, circle).corrections
    });
    assert!(without >= 25, "{without}");
    assert!(with * 5 <= without, "{with} and {without}");
}

#[test]
fn a_rare_lost_packet_is_waited_for() {
    let mut pair = Pair::new(Setup {
        jitter: 0.0,
        loss: 0.02,
        ..Setup::far(Stamped)
    });
    pair.client()
        .configure_scene(|config| config.cover_lost_inputs = true);
    pair.play(5.0, circle);
    // About 36 packets are lost, and two in a row still make an input late.
    let corrections = pair.play(60.0, circle).corrections;
    assert!(corrections <= 3, "{corrections}");
}

/// A pair that covers lost inputs, on a link that has lost nothing in its first `seconds`.
fn covered(seconds: f64, script: fn(f64) -> Input) -> Pair {
    let setup = Setup {
        jitter: 0.0,
        ..Setup::far(Stamped)
    };
    let mut pair = Pair::with(setup, |client, _| client.scene.cover_lost_inputs = true);
    pair.play(seconds, script);
    pair
}

/// Loses the client's next `count` datagrams.
fn lose_next(pair: &mut Pair, mut count: u32) {
    pair.sim.set_filter(move |datagram| {
        if datagram.direction == Direction::Down || count == 0 {
            return Fate::Pass;
        }
        count -= 1;
        Fate::Drop
    });
}

#[test]
fn the_first_loss_is_waited_for_until_the_link_has_proved_clean() {
    let [young, proved] = [4.0, 12.0].map(|seconds| {
        let mut pair = covered(seconds, circle);
        lose_next(&mut pair, 1);
        pair.play(1.0, circle).corrections
    });
    assert_eq!((young, proved), (0, 1));
}

#[test]
fn a_change_of_keys_survives_two_lost_packets_in_a_row() {
    // The keys change at each whole second, and the losses start at every moment around that.
    for nth in 0..10 {
        let mut pair = covered(0.0, start_stop);
        pair.play(2.96 + 0.01 * f64::from(nth) - pair.now(), start_stop);
        lose_next(&mut pair, 2);
        assert_eq!(pair.play(0.5, start_stop).corrections, 0, "{nth}");
    }
}

#[test]
fn an_input_that_always_changes_takes_no_more_packets_than_one_that_never_does() {
    let [turning, still] = [circle, |_| Input::default()].map(|script: fn(_) -> _| {
        let mut pair = covered(3.0, script);
        let before = pair.client().stats().link.sent.datagrams;
        pair.play(3.0, script);
        pair.client().stats().link.sent.datagrams - before
    });
    assert!(turning <= still + 1, "{turning} and {still}");
}

#[test]
fn the_input_buffer_grows_with_loss_and_shrinks_after() {
    let mut pair = Pair::warm(Setup::near(Stamped), circle);
    let [clean, lossy, clean_again] = [0.0, 0.1, 0.0].map(|loss| {
        pair.setup.loss = loss;
        pair.play(12.0, circle);
        let before = pair.inputs();
        pair.play(3.0, circle);
        let inputs = pair.inputs().since(&before);
        inputs.wait_ticks_sum / inputs.used as f64
    });
    assert!(clean < 2.0, "{clean}");
    assert!(lossy > 3.0, "{lossy}");
    assert!(clean_again < 2.0, "{clean_again}");
}

#[test]
fn corrections_end_within_a_second_of_a_stall() {
    let mut pair = Pair::warm(Setup::far(Stamped), circle);
    pair.sim.stall_client(pair.client, span(2.0));
    assert_eq!(pair.play(3.0, circle).clock_jumps, 1);
    assert_eq!(pair.play(10.0, circle).corrections, 0);
}

#[test]
fn ten_frames_a_second_build_no_backlog() {
    for timing in BOTH {
        let mut pair = Pair::warm(
            Setup {
                frame: 0.1,
                ..Setup::far(timing)
            },
            circle,
        );
        let stats = pair.play(30.0, circle);
        let ahead = pair.scene().tick().unwrap().since(pair.tick());
        assert!((2..=13).contains(&ahead), "{timing:?}: {ahead}");
        assert_eq!(stats.clock_jumps, 0);
        assert!(stats.mean_correction() < 0.005, "{timing:?}: {stats:?}");
    }
}

#[test]
fn a_new_route_is_followed() {
    let routes = [(0.02, 0.06), (0.06, 0.02), (0.02, 0.2), (0.2, 0.02)];
    for (timing, (from, to)) in BOTH.into_iter().flat_map(|t| routes.map(|r| (t, r))) {
        let mut pair = Pair::new(Setup {
            latency: from,
            ..Setup::near(timing)
        });
        pair.play(20.0, circle);
        pair.setup.latency = to;
        pair.play(4.0, circle);
        let stats = pair.play(20.0, circle);
        let bound = if timing == Stamped { 0.0 } else { 0.002 };
        assert!(
            stats.mean_correction() <= bound,
            "{timing:?} {from} to {to}: {stats:?}"
        );
    }
}

#[test]
fn a_shorter_route_is_not_taken_for_a_faster_clock() {
    // How the gain is split up depends on where between two snapshots the route changes.
    for phase in [0.0, 0.02, 0.04] {
        let mut pair = Pair::new(Setup {
            latency: 0.2,
            ..Setup::near(OnArrival)
        });
        let before = pair.play(20.0 + phase, circle).measured_tick_rate;
        pair.setup.latency = 0.02;
        let after = pair.play(4.0, circle).measured_tick_rate;
        assert!((after - before).abs() < 0.1, "{before} to {after}");
    }
}

#[test]
fn a_spell_of_very_late_inputs_does_not_leave_the_clock_too_early_for_good() {
    let mut pair = Pair::warm(Setup::near(Stamped), circle);
    pair.setup.latency = 0.7;
    pair.play(4.0, circle);
    pair.setup.latency = 0.01;
    pair.play(3.0, circle);
    let before = pair.inputs();
    pair.play(1.0, circle);
    let inputs = pair.inputs().since(&before);
    assert!(inputs.used > 50, "{inputs:?}");
    assert_eq!(inputs.dropped, 0);
}

#[test]
fn play_goes_on_after_the_server_drops_two_seconds() {
    for timing in BOTH {
        let mut pair = Pair::warm(Setup::near(timing), circle);
        pair.sim.stall_server(pair.server, span(2.0));
        pair.play(5.0, circle);
        let before = pair.inputs();
        let stats = pair.play(5.0, circle);
        assert!(stats.mean_correction() < 0.002, "{timing:?}: {stats:?}");
        assert_eq!(pair.inputs().since(&before).dropped, 0);
        assert!((0..5).contains(&pair.scene().tick().unwrap().since(pair.tick())));
    }
}

#[test]
fn a_server_stall_before_the_rate_is_known_is_not_taken_for_a_slow_clock() {
    for (at, advertised) in [0.1, 0.2, 0.4, 0.7, 1.0]
        .into_iter()
        .flat_map(|at| [(at, true), (at, false)])
    {
        let mut pair = Pair::new(Setup::near(OnArrival));
        if !advertised {
            hide_tick_rate(&mut pair);
        }
        pair.play(at, circle);
        pair.sim.stall_server(pair.server, span(0.4));
        pair.play(3.0, circle);
        let stats = pair.play(5.0, circle);
        assert!(
            stats.mean_correction() < 0.002,
            "{at} {advertised}: {stats:?}"
        );
        assert!(
            (stats.measured_tick_rate - 59.6).abs() < 0.1,
            "{at} {advertised}: {stats:?}"
        );
    }
}

#[test]
fn an_old_server_is_followed_without_its_rate_or_applied_ticks() {
    for hz in [15, 30, 60] {
        let rate = TickRate::new(hz).unwrap();
        let mut pair = Pair::with(Setup::near(OnArrival), |client, server| {
            (client.protocol, server.tick_rate) = (Protocol::Version2Unsealed, rate);
        });
        hide_tick_rate(&mut pair);
        pair.play(5.0, start_stop);
        let stats = pair.play(20.0, start_stop);
        assert_eq!(pair.scene().tick_rate(), rate);
        assert!(stats.max_correction <= 5.01 * rate.dt(), "{hz}: {stats:?}");
    }
}

#[test]
fn a_rate_far_from_the_advertised_one_is_followed() {
    let stats = Pair::new(Setup {
        skew: 1.4,
        ..Setup::near(Stamped)
    })
    .play(3.0, circle);
    assert!((stats.measured_tick_rate * 1.4 - 60.0).abs() < 0.3);
}

#[test]
fn ticks_near_a_wrap_play_the_same() {
    for timing in BOTH {
        let ends = [1000, (1 << 16) - 100, (1 << 32) - 100, 1 << 60].map(|first_tick| {
            let mut pair = Pair::with(Setup::far(timing), |_, server| {
                server.world.start_tick = Tick(first_tick / 4 * 4)
            });
            pair.play(5.0, circle);
            pair.scene().entity(ME).unwrap()
        });
        assert!(ends.iter().all(|end| *end == ends[0]), "{ends:?}");
    }
}
