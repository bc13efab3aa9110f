//! The reliable stream.

use tickwire_seal::{Entropy, FrameOpener, FrameSealer, OpenError};
use tickwire_transport::{CloseCause, Dialer, Link, Listener, ListenerConfig, SendError};
use tickwire_wire::proto::{PingMessage, SealedClientHello};
use tickwire_wire::{Encoding, FrameError, MAX_BODY_LEN, Message};

use crate::pair::{MODES, Mode, Pair, RTT, keyed, ms};

const MAX_SEALED: usize = MAX_BODY_LEN - FrameSealer::OVERHEAD;

#[test]
fn frames_around_a_segment_edge_arrive_whole_and_in_order() {
    for (mode, key) in [
        (Mode::Sealed, ""),
        (Mode::Sealed, "key"),
        (Mode::Lane, "key"),
    ] {
        let mut pair = Pair::joined_with(mode, keyed(key));
        let frames = [1, 1095, 1096, 1097, 5000].map(|len| vec![len as u8; len]);
        for frame in &frames {
            pair.client().send_frame(frame).unwrap();
            pair.server().send_frame(frame).unwrap();
            pair.run(ms(1));
        }
        pair.run(RTT);
        assert_eq!(pair.far().inbox.frames, frames);
        assert_eq!(pair.near().inbox.frames, frames);
        assert_eq!(pair.client().stats().resends, 0);
    }
}

#[test]
fn a_frame_over_the_limit_is_refused_and_the_next_arrives() {
    let mut pair = Pair::joined(Mode::Lane);
    let (len, max) = (MAX_SEALED + 1, MAX_SEALED);
    let bytes = vec![7; len];
    assert_eq!(
        pair.server().send_frame(&bytes),
        Err(SendError::TooLarge { len, max })
    );
    assert_eq!(pair.server().send_frame(&[]), Err(SendError::Empty));
    for len in [max - 1, max, 1] {
        pair.server().send_frame(&bytes[..len]).unwrap();
        assert!(pair.run_until(ms(3000), |pair| pair.server().backlog() == 0));
        assert!(pair.near().inbox.frames.pop().unwrap() == bytes[..len]);
    }
}

#[test]
fn a_full_backlog_refuses_and_loses_nothing() {
    let mut config = ListenerConfig::default();
    config.link.send_buffer = 20 * 130;
    let mut pair = Pair::joined_with(Mode::Sealed, config);
    for n in 0..20 {
        pair.client().send_frame(&[n; 100]).unwrap();
    }
    assert_eq!(pair.client().backlog(), 20 * 130);
    assert_eq!(pair.client().send_frame(&[20]), Err(SendError::Full));
    pair.run(RTT);
    // An empty backlog takes a frame larger than its cap.
    pair.client().send_frame(&[20; 5000]).unwrap();
    pair.run(RTT);
    assert!(
        pair.far()
            .inbox
            .frames
            .iter()
            .map(|frame| frame[0])
            .eq(0..=20)
    );
}

#[test]
fn an_idle_reader_closes_the_window_and_later_gets_everything() {
    for mode in MODES {
        let mut config = ListenerConfig::default();
        config.link.receive_buffer = 16_000;
        let mut pair = Pair::joined_with(mode, config);
        pair.near().inbox.paused = true;
        for n in 0..100 {
            pair.server().send_frame(&[n; 970]).unwrap();
        }
        pair.run(ms(15_000));
        let buffered = 100_000 - pair.server().backlog();
        assert!((16_000..17_500).contains(&buffered), "{buffered}");

        pair.near().inbox.paused = false;
        pair.run(ms(2000));
        assert!(
            pair.near()
                .inbox
                .frames
                .iter()
                .map(|frame| frame[0])
                .eq(0..100)
        );
    }
}

#[test]
fn cleartext_on_an_encrypted_link_ends_it_with_that_cause() {
    let mut pair = Pair::new(Mode::Sealed, ListenerConfig::default(), 1);
    pair.run(RTT / 2);
    let key = [0; 32];
    pair.client()
        .seal(FrameSealer::from_key(&key, 0), FrameOpener::from_key(&key));
    pair.run(RTT);
    let cause = CloseCause::FrameRefused(OpenError::NotSealed);
    assert_eq!(pair.client().close_cause(), Some(cause));
}

#[test]
fn a_seal_between_two_frames_of_one_datagram_applies_to_the_second() {
    let mut pair = Pair::joined(Mode::Sealed);
    let key = [9; 32];
    let seal =
        |link: &mut Link| link.seal(FrameSealer::from_key(&key, 0), FrameOpener::from_key(&key));
    pair.near().inbox.paused = true;
    pair.server().send_frame(b"old key").unwrap();
    seal(pair.server());
    pair.server().send_frame(b"new key").unwrap();
    pair.run(RTT);

    let mut frame = Vec::new();
    assert!(pair.client().poll_frame(&mut frame));
    assert_eq!(frame, b"old key");
    seal(pair.client());
    assert!(pair.client().poll_frame(&mut frame));
    assert_eq!(frame, b"new key");
}

#[test]
fn an_unauthenticated_peers_frame_is_limited_to_the_pending_buffer() {
    let too_long = FrameError::TooLong {
        len: 4097,
        limit: 4096,
    };
    for (len, failure) in [(4095, None), (4096, None), (4097, Some(too_long))] {
        let mut pair = Pair::new(Mode::Lane, ListenerConfig::default(), 1);
        pair.run(RTT / 2);
        pair.near().inbox.paused = true;
        pair.far().inbox.paused = true;
        pair.client().send_frame(&vec![1; len]).unwrap();
        pair.run(ms(1000));
        assert_eq!(pair.server().poll_frame(&mut Vec::new()), failure.is_none());
        assert_eq!(
            pair.server().close_cause(),
            failure.map(CloseCause::BadFrameLength)
        );
    }
}

#[test]
fn a_typed_message_is_sent_as_one_frame() {
    let mut pair = Pair::joined(Mode::Lane);
    let no_json = pair
        .client()
        .send_message(Encoding::Json, &SealedClientHello::default());
    assert!(matches!(no_json, Err(SendError::Encode(_))));
    let ping = PingMessage::default();
    pair.client()
        .send_message(Encoding::Protobuf, &ping)
        .unwrap();
    pair.run(RTT);
    let frames = &pair.far().inbox.frames;
    assert_eq!(
        (frames.len(), Message::decode(&frames[0]).unwrap()),
        (1, ping.into())
    );
}

#[test]
fn resends_resume_promptly_after_a_blackout() {
    for mode in MODES {
        let mut pair = Pair::joined(mode);
        pair.network(|path| path.blackout = true);
        pair.server().send_frame(b"patience").unwrap();
        pair.run(ms(4000));
        pair.network(|path| path.blackout = false);
        pair.run(ms(500) + RTT / 2);
        assert_eq!(pair.near().inbox.frames, [b"patience"]);
    }
}

#[test]
fn both_ends_can_move_between_threads() {
    let dialer = Dialer::new(
        std::time::Instant::now(),
        Default::default(),
        Entropy::from_seed(1),
    );
    let listener = Listener::new(Default::default(), Entropy::from_seed(1));
    let moved = std::thread::spawn(move || dialer.is_ok() && listener.is_ok());
    assert!(moved.join().unwrap());
}
