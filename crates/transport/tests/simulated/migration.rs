//! A client whose address changes.

use std::net::SocketAddr;

use tickwire_transport::{CloseCause, DropCause};

use crate::pair::{Fault, HOME, Mode, Pair, RTT, STATE, address, ms};

const AWAY: SocketAddr = address(2, 5000);

fn address_of(pair: &Pair) -> SocketAddr {
    pair.listener.address(pair.id()).unwrap()
}

#[test]
fn a_lane_follows_its_client_whichever_datagram_is_lost() {
    for lost in 0..12 {
        let mut pair = Pair::joined(Mode::Lane);
        pair.faults = vec![(lost, Fault::Lost)];
        pair.client_address = AWAY;
        let frames: Vec<_> = (0..20).map(|n| vec![n]).collect();
        for frame in &frames {
            pair.client().send_frame(frame).unwrap();
            pair.server().send_frame(frame).unwrap();
            pair.run(ms(33));
        }
        pair.run(ms(500));
        assert_eq!(
            (address_of(&pair), pair.listener.stats().migrations),
            (AWAY, 1)
        );
        assert_eq!(pair.server_inbox().frames, frames);
        assert_eq!(pair.client_inbox().frames, frames);
    }
}

#[test]
fn an_idle_client_is_followed_too() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.client_address = address(1, 4001);
    pair.run(ms(10_000));
    assert!(pair.is_alive());
    assert_eq!(address_of(&pair), pair.client_address);
}

#[test]
fn without_the_lane_a_new_address_ends_the_link() {
    let mut pair = Pair::joined(Mode::Sealed);
    pair.client_address = AWAY;
    pair.run(ms(5000));
    assert_eq!(pair.server_end, Some(CloseCause::Silent(ms(5000))));
}

#[test]
fn a_packet_replayed_from_a_third_address_moves_nothing_and_gets_nothing() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.client().send_unreliable(STATE, b"input").unwrap();
    let packet = pair.intercept();
    pair.inject(HOME, &packet);
    pair.inject(AWAY, &packet);
    pair.run(ms(2000));
    assert_eq!(
        (address_of(&pair), pair.drops(DropCause::Replayed)),
        (HOME, 1)
    );
    assert!(pair.sent.iter().all(|sent| sent.address == HOME));
}

#[test]
fn an_address_that_does_not_answer_gets_only_small_challenges() {
    let mut pair = Pair::joined(Mode::Lane);
    let mut raced = 0;
    for _ in 0..50 {
        pair.client().send_unreliable(STATE, b"").unwrap();
        let packet = pair.intercept();
        raced += packet.len();
        pair.inject(AWAY, &packet);
        pair.server().send_unreliable(STATE, &[0; 1000]).unwrap();
        pair.run(ms(60));
    }
    let away = pair.sent.iter().filter(|sent| sent.address == AWAY);
    assert!((1..2 * raced).contains(&away.map(|sent| sent.bytes.len()).sum()));
    assert_eq!(
        (address_of(&pair), pair.client_inbox().messages.len()),
        (HOME, 50)
    );
}

#[test]
fn an_answer_counts_only_from_the_challenged_address() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.client().send_unreliable(STATE, b"input").unwrap();
    let packet = pair.intercept();
    pair.inject(AWAY, &packet);
    let mut challenge = Vec::new();
    assert_eq!(
        pair.listener.poll_transmit(pair.now, &mut challenge),
        Some(AWAY)
    );
    pair.dialer.handle_datagram(pair.now, &mut challenge);
    pair.run(RTT);
    assert!(pair.sent.iter().any(|sent| sent.is_up));
    assert_eq!(address_of(&pair), HOME);
}
