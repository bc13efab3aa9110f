//! A client whose address changes.

use std::net::SocketAddr;

use tickwire_sim::Fate;
use tickwire_transport::{CloseCause, DropCause};

use crate::pair::{Mode, Pair, RTT, STATE, ms};

/// An address on the client's link at which nobody listens.
fn away(pair: &Pair) -> SocketAddr {
    (pair.home().ip(), 5000).into()
}

fn address_of(pair: &mut Pair) -> SocketAddr {
    let server = pair.far();
    let address = server.listener.address(server.link_id().unwrap()).unwrap();
    address.socket_addr().unwrap()
}

#[test]
fn a_lane_follows_its_client_whichever_datagram_is_lost() {
    for lost in 0..12 {
        let mut pair = Pair::joined(Mode::Lane);
        pair.faults = vec![(lost, Fate::Drop)];
        pair.sim.change_address(pair.id);
        let frames: Vec<_> = (0..20).map(|n| vec![n]).collect();
        for frame in &frames {
            pair.client().send_frame(frame).unwrap();
            pair.server().send_frame(frame).unwrap();
            pair.run(ms(33));
        }
        pair.run(ms(500));
        assert_eq!(
            (
                address_of(&mut pair),
                pair.far().listener.stats().migrations
            ),
            (pair.home(), 1)
        );
        assert_eq!(pair.far().inbox.frames, frames);
        assert_eq!(pair.near().inbox.frames, frames);
    }
}

#[test]
fn an_idle_client_is_followed_too() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.sim.change_address(pair.id);
    pair.run(ms(10_000));
    assert!(pair.is_alive());
    assert_eq!(address_of(&mut pair), pair.home());
}

#[test]
fn without_the_lane_a_new_address_ends_the_link() {
    let mut pair = Pair::joined(Mode::Sealed);
    pair.sim.change_address(pair.id);
    pair.run(ms(5000));
    assert_eq!(pair.far().close_cause, Some(CloseCause::Silent(ms(5000))));
}

#[test]
fn a_packet_replayed_from_a_third_address_moves_nothing_and_gets_nothing() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.client().send_unreliable(STATE, b"input").unwrap();
    let packet = pair.intercept();
    pair.inject(pair.home(), &packet);
    pair.inject(away(&pair), &packet);
    pair.run(ms(2000));
    assert_eq!(
        (address_of(&mut pair), pair.drops(DropCause::Replayed)),
        (pair.home(), 1)
    );
    assert!(pair.sent.iter().all(|sent| sent.address == pair.home()));
}

#[test]
fn an_address_that_does_not_answer_gets_only_small_challenges() {
    let mut pair = Pair::joined(Mode::Lane);
    let mut raced = 0;
    for _ in 0..50 {
        pair.client().send_unreliable(STATE, b"").unwrap();
        let packet = pair.intercept();
        raced += packet.len();
        pair.inject(away(&pair), &packet);
        pair.server().send_unreliable(STATE, &[0; 1000]).unwrap();
        pair.run(ms(60));
    }
    let away = pair.sent.iter().filter(|sent| sent.address == away(&pair));
    assert!((1..2 * raced).contains(&away.map(|sent| sent.bytes.len()).sum()));
    assert_eq!(
        (address_of(&mut pair), pair.near().inbox.unreliable.len()),
        (pair.home(), 50)
    );
}

#[test]
fn an_answer_counts_only_from_the_challenged_address() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.client().send_unreliable(STATE, b"input").unwrap();
    let packet = pair.intercept();
    pair.inject(away(&pair), &packet);
    let (now, mut challenge) = (pair.sim.instant(), Vec::new());
    assert_eq!(
        pair.far().listener.poll_transmit(now, &mut challenge),
        Some(away(&pair))
    );
    pair.inject_down(&challenge);
    pair.run(RTT);
    assert!(pair.sent.iter().any(|sent| sent.is_up));
    assert_eq!(address_of(&mut pair), pair.home());
}
