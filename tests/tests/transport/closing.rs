//! Saying goodbye.

use tickwire_sim::Fate;
use tickwire_transport::{CloseCause, SendError};

use crate::pair::{MODES, Mode, Pair, RTT, STATE, ms};

#[test]
fn a_last_frame_is_resent_until_acknowledged() {
    for mode in MODES {
        let mut pair = Pair::joined(mode);
        pair.faults = (0..3).map(|index| (index, Fate::Drop)).collect();
        pair.server().send_frame(b"kick").unwrap();
        pair.server().close();
        assert_eq!(pair.server().send_frame(b"more"), Err(SendError::Closed));
        pair.run(ms(1000));
        assert_eq!(pair.near().inbox.frames, [b"kick"]);
        assert_eq!(pair.far().close_cause, Some(CloseCause::Closed));
        assert_eq!(pair.far().listener.stats().links, 0);
    }
}

#[test]
fn the_reader_of_a_last_frame_acknowledges_it_before_ending() {
    for mode in MODES {
        let mut pair = Pair::joined(mode);
        pair.client().send_frame(b"goodbye").unwrap();
        pair.client().close();
        let goodbye = pair.intercept();
        pair.inject(pair.home(), &goodbye);
        pair.server().close();
        pair.run(RTT);
        assert_eq!(pair.far().inbox.frames, [b"goodbye"]);
        let closed = Some(CloseCause::Closed);
        assert_eq!(
            (pair.client().close_cause(), pair.far().close_cause),
            (closed, closed)
        );
    }
}

#[test]
fn closing_towards_a_dead_peer_gives_up_in_time() {
    for mode in MODES {
        let mut pair = Pair::joined(mode);
        pair.network(|path| path.blackout = true);
        pair.server().send_frame(b"kick").unwrap();
        pair.server().close();
        pair.run(ms(2999));
        assert_eq!(pair.far().close_cause, None);
        pair.run(ms(1));
        assert_eq!(pair.far().close_cause, Some(CloseCause::CloseTimedOut));
    }
}

#[test]
fn a_lane_peer_learns_of_the_close_after_its_last_frame() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.near().inbox.paused = true;
    pair.server().send_frame(b"kick").unwrap();
    pair.server().close();
    pair.run(RTT * 2);
    assert_eq!(pair.client().close_cause(), None);
    assert!(pair.client().poll_frame(&mut Vec::new()));
    assert_eq!(pair.client().close_cause(), Some(CloseCause::PeerClosed));
}

#[test]
fn messages_queued_before_a_close_still_leave() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.client().send_unreliable(STATE, b"last input").unwrap();
    pair.client().close();
    pair.run(RTT);
    assert_eq!(pair.far().inbox.unreliable.len(), 1);
    assert_eq!(pair.far().close_cause, Some(CloseCause::PeerClosed));
}
