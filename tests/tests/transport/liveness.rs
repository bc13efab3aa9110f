//! Keepalives, timeouts and measurements.

use tickwire_sim::Direction;
use tickwire_transport::{CloseCause, DropCause, Listener, ListenerConfig};

use crate::pair::{MODES, Mode, Pair, RTT, STATE, keyed, ms};

#[test]
fn an_idle_link_lives_on_a_few_bytes() {
    for mode in MODES {
        let mut pair = Pair::joined(mode);
        pair.run(ms(60_000));
        assert!(pair.is_alive());
        let bytes: usize = pair.sent.iter().map(|sent| sent.bytes.len()).sum();
        assert!(bytes / 60 <= 110, "{mode:?}: {bytes}");
    }
}

#[test]
fn an_idle_link_survives_heavy_loss() {
    for mode in MODES {
        let mut pair = Pair::joined(mode);
        pair.network(|path| path.loss = 0.3);
        pair.run(ms(600_000));
        assert!(pair.is_alive());
    }
}

#[test]
fn silence_ends_both_ends_after_five_seconds() {
    for mode in MODES {
        let mut pair = Pair::joined(mode);
        let heard = pair.client().stats().last_heard.unwrap();
        pair.network(|path| path.blackout = true);
        assert!(pair.run_until(ms(6000), |pair| pair.client().close_cause().is_some()));
        assert_eq!(pair.sim.instant() - heard, ms(5000));
        pair.run(RTT);
        let silent = Some(CloseCause::Silent(ms(5000)));
        assert_eq!(
            (pair.client().close_cause(), pair.far().close_cause),
            (silent, silent)
        );
        assert_eq!(pair.near().dialer.poll_timeout(), None);
    }
}

#[test]
fn a_wrong_transport_key_looks_like_a_dead_port() {
    let mut pair = Pair::new(Mode::Lane, keyed("ours"), 1);
    pair.far().listener =
        Listener::new(keyed("theirs"), tickwire_seal::Entropy::from_seed(1)).unwrap();
    pair.run(ms(5000));
    assert_eq!(
        pair.client().close_cause(),
        Some(CloseCause::NoAnswer(ms(5000)))
    );
    assert_eq!(pair.client().stats().last_heard, None);
    assert!(pair.sent.iter().all(|sent| sent.is_up));
    assert_eq!(pair.drops(DropCause::BadKey), pair.sent.len() as u64);
}

#[test]
fn a_peer_that_is_heard_but_never_reads_stalls_the_link() {
    let mut pair = Pair::joined(Mode::Sealed);
    pair.near().inbox.paused = true;
    for _ in 0..4 {
        pair.server().send_frame(&[0; 100_000]).unwrap();
    }
    pair.run(ms(20_000));
    assert!(pair.is_alive());
    pair.run(ms(1000));
    assert_eq!(
        pair.far().close_cause,
        Some(CloseCause::Stalled(ms(20_000)))
    );
}

#[test]
fn the_round_trip_is_known_from_the_first_exchange() {
    let mut pair = Pair::new(Mode::Lane, ListenerConfig::default(), 1);
    pair.run(RTT);
    assert_eq!(pair.client().stats().rtt, Some(RTT));
    pair.run(RTT / 2);
    assert_eq!(pair.server().stats().rtt, Some(RTT));
}

#[test]
fn the_lane_measures_round_trip_and_loss_each_way_from_its_traffic() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.network(|path| (path.latency, path.jitter) = (ms(50), ms(10)));
    pair.set_loss(Direction::Up, 0.2);
    for _ in 0..600 {
        pair.client().send_unreliable(STATE, b"input").unwrap();
        pair.server().send_unreliable(STATE, b"state").unwrap();
        pair.run(ms(33));
    }
    let stats = pair.client().stats();
    assert!(stats.rtt.unwrap().abs_diff(ms(100)) < ms(8), "{stats:?}");
    assert!((ms(2)..ms(15)).contains(&stats.jitter), "{stats:?}");
    assert!(
        (0.12..0.28).contains(&stats.outbound_loss.unwrap()),
        "{stats:?}"
    );
    assert_eq!(stats.inbound_loss, 0.0);
}

#[test]
fn loss_without_the_lane_is_estimated_from_resends() {
    let mut pair = Pair::joined(Mode::Sealed);
    pair.set_loss(Direction::Down, 0.1);
    for _ in 0..1000 {
        pair.server().send_frame(b"snapshot").unwrap();
        pair.run(ms(16));
    }
    let stats = pair.client().stats();
    assert!((0.04..0.16).contains(&stats.inbound_loss), "{stats:?}");
    assert_eq!(stats.outbound_loss, Some(0.0));
    let sender = pair.server().stats();
    assert!(
        (0.04..0.16).contains(&sender.outbound_loss.unwrap()),
        "{sender:?}"
    );
    // About a hundred snapshots were lost.
    assert!(pair.server().stats().resends >= 50);
}

#[test]
fn traffic_is_counted_as_udp_payload() {
    let mut pair = Pair::new(Mode::Lane, keyed("key"), 1);
    pair.run(ms(900));
    let bytes = |is_up| {
        let sent = pair.sent.iter().filter(|sent| sent.is_up == is_up);
        sent.map(|sent| sent.bytes.len() as u64).sum::<u64>()
    };
    let (up, down) = (bytes(true), bytes(false));
    let (client, server, all) = (
        pair.client().stats(),
        pair.server().stats(),
        pair.far().listener.stats(),
    );
    assert_eq!(
        [client.sent.bytes, server.received.bytes, all.received.bytes],
        [up; 3]
    );
    assert_eq!(
        [client.received.bytes, server.sent.bytes, all.sent.bytes],
        [down; 3]
    );
}
