//! Links on many paths, with no game on top. `tests/tests/sessions/capacity` has whole sessions.

mod bed;

use std::sync::Arc;

use tickwire_wire::Encoding;
use tickwire_wire::proto::PingMessage;

use self::bed::{Bed, ms, path};
use crate::{Carrier, Conditions, Transport};

/// A player with blobs under way that outlast the test.
fn downloading(path: Conditions, seed: u64) -> Bed {
    let mut bed = Bed::playing(path, seed, true);
    let bytes: Arc<[u8]> = vec![7; 1 << 20].into();
    for number in 0..16 {
        bed.server(0).send_blob(number, "", bytes.clone()).unwrap();
    }
    bed
}

#[test]
fn a_backlog_fills_most_of_any_path_and_builds_no_queue() {
    for (round_trip, bandwidth, queue) in [
        (10, 250_000, 300),
        (100, 250_000, 10),
        (300, 250_000, 2000),
        (100, 30_000, 2000),
        (30, 1_000_000, 100),
    ] {
        let mut bed = downloading(path(round_trip, bandwidth, queue), 1);
        bed.run(ms(3000));
        let mut seen = bed.run(ms(5000));
        let share = seen.reliable as f64 / 5.0 / bandwidth as f64;
        seen.round_trips.sort();
        let median = seen.round_trips[seen.round_trips.len() / 2];
        let case = format!("{share:.2} of {bandwidth} at {round_trip} ms, {median:?}");
        assert!(share > 0.7 && median < ms(round_trip + 50), "{case}");
    }
}

#[test]
fn a_long_queue_drains_whenever_the_capacity_falls() {
    for (round_trip, phase) in [30, 100, 200]
        .into_iter()
        .flat_map(|it| [(it, 0), (it, 600), (it, 1200)])
    {
        let mut bed = downloading(path(round_trip, 250_000, 3000), 1);
        bed.run(ms(3000 + phase));
        bed.set_path(path(round_trip, 62_500, 3000));
        bed.run(ms(2500));
        let seen = bed.run(ms(4000));
        let case = format!(
            "{round_trip} ms, {phase}: {:?} {}",
            seen.slowest(),
            seen.reliable
        );
        assert!(seen.slowest() < ms(round_trip + 120), "{case}");
        assert!(seen.reliable > 4 * 62_500 * 6 / 10, "{case}");
    }
}

#[test]
fn a_transfer_starts_with_what_the_path_has_delivered() {
    for seed in 1..=4 {
        let mut narrow = path(60, 10_000, 5000);
        narrow.jitter = ms(25);
        let slowest = downloading(narrow, seed).run(ms(8000)).slowest();
        assert!(slowest < ms(2000), "seed {seed}: {slowest:?}");
    }
}

#[test]
fn a_deep_queue_that_drains_is_not_taken_for_a_longer_route() {
    for seed in 1..=8 {
        let mut narrow = path(60, 10_000, 5000);
        narrow.jitter = ms(25);
        let mut bed = Bed::playing(narrow, seed, true);
        // The first snapshots of such a scene take seconds to pass.
        bed.players[0].scene = 8000;
        bed.run(ms(10_000));
        let slowest = bed.run(ms(12_000)).slowest();
        assert!(slowest < ms(600), "seed {seed}: {slowest:?}");
    }
}

#[test]
fn a_page_with_slow_frames_fills_the_path_both_ways_and_builds_no_queue() {
    let carriers = [
        Carrier::datagrams(Transport::WebTransport, 1200),
        Carrier::stream(Transport::WebSocket),
    ];
    for (carrier, is_upload) in carriers
        .into_iter()
        .flat_map(|it| [(it, true), (it, false)])
    {
        for (round_trip, bandwidth, frame) in
            [(4, 250_000, 100), (60, 250_000, 60), (100, 30_000, 100)]
        {
            let mut bed = Bed::new(path(round_trip, bandwidth, 2000), 1);
            bed.carrier = carrier;
            bed.join(true);
            bed.frame_work = ms(frame);
            bed.run(ms(1000));
            let sender = if is_upload {
                bed.client(0)
            } else {
                bed.server(0)
            };
            sender.send_blob(0, "", vec![7; 4 << 20].into()).unwrap();
            bed.run(ms(4000));
            let seen = bed.run(ms(6000));
            let (share, slowest) = (
                seen.reliable as f64 / 6.0 / bandwidth as f64,
                seen.slowest(),
            );
            let case =
                format!("{share:.2} of {bandwidth}, {slowest:?}, up: {is_upload}, {carrier:?}");
            assert!(
                share > 0.6 && slowest < ms(round_trip + 5 * frame),
                "{case}"
            );
        }
    }
}

#[test]
fn a_longer_route_is_not_taken_for_a_queue() {
    let mut bed = downloading(path(100, 250_000, 2000), 1);
    bed.run(ms(3000));
    bed.set_path(path(300, 250_000, 2000));
    bed.run(ms(3000));
    assert!(bed.run(ms(2000)).reliable > 2 * 250_000 * 7 / 10);
}

#[test]
fn state_that_keeps_to_its_budget_builds_no_queue() {
    let mut bed = Bed::playing(path(60, 10_000, 5000), 1, true);
    bed.players[0].scene = 1400;
    bed.run(ms(6000));
    let seen = bed.run(ms(6000));
    assert!(seen.snapshots > 80 && seen.state > 6 * 8000, "{seen:?}");
    assert!(seen.slowest() < ms(300), "{seen:?}");
}

#[test]
fn heavy_random_loss_does_not_shrink_snapshots() {
    for seed in 1..4 {
        let mut radio = path(60, 10_000_000, 100);
        let mut bed = Bed::playing(radio, seed, true);
        bed.players[0].scene = 4000;
        bed.run(ms(2000));
        radio.loss = 0.3;
        bed.set_path(radio);
        let state = bed.run(ms(20_000)).state;
        // Of the 70% that can arrive.
        assert!(state > 20 * 15 * 4000 * 6 / 10, "seed {seed}: {state}");
    }
}

#[test]
fn bare_kcp_is_paced_too() {
    let jittery = Conditions::from_round_trip(ms(60), ms(2), 0.0);
    for path in [path(100, 60_000, 30), path(100, 60_000, 2000), jittery] {
        let mut bed = Bed::playing(path, 1, false);
        let before = bed.server(0).stats().sent.bytes;
        bed.server(0).send_frame(&[1; 100_000]).unwrap();
        assert_eq!(bed.run(ms(2500)).reliable, 100_000, "{path:?}");
        let sent = bed.server(0).stats().sent.bytes - before;
        assert!(sent < 125_000, "{sent} on {path:?}");
    }
}

#[test]
fn bare_kcp_gets_through_a_path_that_drops_large_datagrams() {
    for (seed, largest) in (1..=12).zip([512, 600, 1000].into_iter().cycle()) {
        let mut narrow = path(20 * seed, 500_000, 100);
        (narrow.max_datagram, narrow.loss) = (Some(largest), (seed % 2) as f64 * 0.03);
        let mut bed = Bed::playing(narrow, seed, false);
        bed.server(0).send_frame(&[1; 100_000]).unwrap();
        bed.client(0).send_frame(&[1; 50_000]).unwrap();
        assert_eq!(bed.run(ms(15_000)).reliable, 150_000, "seed {seed}");
    }
}

#[test]
fn a_link_never_outgrows_the_size_that_its_transport_gives() {
    for (largest, on_lane) in [(512, true), (1024, true), (1024, false), (1150, true)] {
        let mut narrow = path(40, 500_000, 1000);
        narrow.max_datagram = Some(largest);
        let mut bed = Bed::new(narrow, 1);
        bed.carrier = Carrier::datagrams(Transport::WebTransport, largest);
        bed.join(on_lane);
        bed.players[0].scene = 3000;
        bed.server(0).send_frame(&[1; 100_000]).unwrap();
        bed.client(0).send_frame(&[1; 50_000]).unwrap();
        assert_eq!(bed.run(ms(4000)).reliable, 1 + 150_000);
        for stats in [bed.server(0).stats(), bed.client(0).stats()] {
            assert_eq!(
                (stats.resends, stats.outbound_loss),
                (0, Some(0.0)),
                "{largest}"
            );
        }
    }
}

#[test]
fn frames_catch_up_soon_after_an_outage() {
    for (on_lane, outage) in [true, false]
        .into_iter()
        .flat_map(|it| [(it, 1000), (it, 4400)])
    {
        let mut link = path(60, 1_000_000, 100);
        let mut bed = Bed::playing(link, 1, on_lane);
        link.blackout = true;
        bed.set_path(link);
        for _ in 0..outage / 10 {
            bed.server(0).send_frame(&[1; 30]).unwrap();
            bed.run(ms(10));
        }
        link.blackout = false;
        bed.set_path(link);
        let arrived = bed.run(ms(650)).reliable as u64;
        assert_eq!(arrived, outage * 3, "{outage} ms, on the lane: {on_lane}");
    }
}

#[test]
fn no_hole_outlasts_a_steady_stream_of_frames() {
    for (seed, on_lane) in (1..=12).flat_map(|it| [(it, true), (it, false)]) {
        // Late datagrams cause needless resends, whose answers are ambiguous.
        let mut link = Conditions::from_round_trip(ms(60), ms(10), 0.1);
        (link.reordering, link.reorder_delay) = (0.1, ms(300));
        let mut bed = Bed::playing(link, seed, on_lane);
        let mut arrived = 0;
        for sent in 1..=1000 {
            bed.server(0).send_frame(&[1; 30]).unwrap();
            arrived += bed.run(ms(25)).reliable / 30;
            assert!(sent - arrived < 100, "seed {seed}, on the lane: {on_lane}");
        }
    }
}

#[test]
fn a_ping_overtakes_the_frames_that_wait() {
    for on_lane in [true, false] {
        let mut bed = Bed::playing(path(60, 30_000, 100), 1, on_lane);
        for _ in 0..100 {
            bed.server(0).send_frame(&[1; 5000]).unwrap();
        }
        let ping = PingMessage { timestamp: 1 };
        (bed.server(0).send_message_ahead(Encoding::Json, &ping)).unwrap();
        assert_ne!(bed.run(ms(1500)).reliable % 5000, 0);
    }
}

#[test]
fn a_join_on_a_narrow_path_soon_notices_its_queue() {
    let mut bed = Bed::new(path(60, 10_000, 10_000), 1);
    bed.join(true);
    bed.players[0].scene = 8000;
    bed.run(ms(1500));
    assert!(bed.server(0).stats().send_rate < 10_000);
}
