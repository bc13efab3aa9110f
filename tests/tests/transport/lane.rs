//! The switch to the lane, and what travels on it.

use tickwire_sim::Fate;
use tickwire_transport::internal::MAX_UNRELIABLE;
use tickwire_transport::{Channel, DropCause, ListenerConfig, SendError};

use crate::pair::{MODES, Mode, Pair, RTT, STATE, keyed, ms};

/// A bare KCP push, written by hand.
fn push(conv: u32, number: u32, payload: &[u8]) -> Vec<u8> {
    let words = [conv, 0x0080_0051, 0, number, 0, payload.len() as u32];
    [words.map(u32::to_le_bytes).as_flattened(), payload].concat()
}

fn is_lane_packet(datagram: &[u8]) -> bool {
    datagram[4] >> 6 == 0b10
}

fn join_despite(mode: Mode, faults: &[(usize, Fate)]) {
    let mut pair = Pair::new(mode, ListenerConfig::default(), 1);
    pair.faults = faults.to_vec();
    assert!(pair.join(), "{mode:?} {faults:?}");
    pair.run(ms(2000));
    pair.client().send_frame(b"up").unwrap();
    pair.server().send_frame(b"down").unwrap();
    pair.run(ms(1000));
    assert_eq!(pair.far().inbox.frames, [b"up"], "{faults:?}");
    assert_eq!(pair.near().inbox.frames, [b"down"], "{faults:?}");
    assert_eq!(
        [pair.client().lane_is_up(), pair.server().lane_is_up()],
        [mode == Mode::Lane; 2]
    );
    assert_eq!(pair.far().listener.stats().accepted, 1, "{faults:?}");
}

#[test]
fn a_join_survives_any_two_of_its_datagrams_being_lost_doubled_or_late() {
    let faults = [
        Fate::Drop,
        Fate::Duplicate,
        Fate::Delay(ms(70)),
        Fate::Delay(ms(1500)),
    ];
    let each: Vec<_> = (0..10)
        .flat_map(|index| faults.map(|fault| (index, fault)))
        .collect();
    for mode in MODES {
        for (at, first) in each.iter().enumerate() {
            // A second fault on the same datagram is ignored, which gives the single cases.
            for second in &each[at..] {
                join_despite(mode, &[*first, *second]);
            }
        }
    }
}

#[test]
fn a_clean_join_takes_seven_datagrams_and_switches_after_the_hello() {
    let mut pair = Pair::new(Mode::Lane, ListenerConfig::default(), 1);
    pair.run(ms(500));
    let on_lane: Vec<_> = pair
        .sent
        .iter()
        .map(|sent| is_lane_packet(&sent.bytes))
        .collect();
    assert_eq!(on_lane, [false, false, false, false, true, true, true]);
}

#[test]
fn a_lost_server_hello_is_resent_bare() {
    let mut pair = Pair::new(Mode::Lane, ListenerConfig::default(), 1);
    pair.faults = vec![(3, Fate::Drop)];
    pair.run(RTT * 2);
    assert_eq!(
        pair.server().send_unreliable(STATE, b"early"),
        Err(SendError::NoLane)
    );
    assert!(pair.join());
    let hellos = pair
        .sent
        .iter()
        .filter(|sent| !sent.is_up && sent.bytes.len() > 128);
    assert_eq!(
        hellos.filter(|sent| !is_lane_packet(&sent.bytes)).count(),
        2
    );
}

#[test]
fn a_link_without_a_lane_refuses_unreliable_messages() {
    let mut pair = Pair::joined(Mode::Sealed);
    assert_eq!(
        pair.client().send_unreliable(STATE, b"x"),
        Err(SendError::NoLane)
    );
}

#[test]
fn messages_and_segments_share_a_packet_at_the_stated_cost() {
    let mut pair = Pair::joined(Mode::Lane);
    let last = Channel::new(Channel::COUNT - 1).unwrap();
    let messages = [
        (STATE, vec![1; 127]),
        (last, vec![2; 128]),
        (STATE, vec![]),
        (last, vec![3; 300]),
    ];
    for with_frame in [false, true] {
        for (channel, message) in &messages {
            pair.client().send_unreliable(*channel, message).unwrap();
        }
        let mut expected = 23 + (2 + 127) + (3 + 128) + 2 + (1 + 300);
        if with_frame {
            pair.client().send_frame(b"chat").unwrap();
            expected += 2 + 1 + 24 + 4 + 26 + 4;
        }
        let packet = pair.intercept();
        assert_eq!(packet.len(), expected);
        pair.inject(pair.home(), &packet);
        pair.run(ms(1));
        assert_eq!(std::mem::take(&mut pair.far().inbox.unreliable), messages);
    }
    assert_eq!(pair.far().inbox.frames, [b"chat"]);
}

#[test]
fn the_largest_message_fits_a_keyed_datagram_and_one_more_byte_is_refused() {
    let mut pair = Pair::joined_with(Mode::Lane, keyed("key"));
    let (len, max) = (MAX_UNRELIABLE + 1, MAX_UNRELIABLE);
    let bytes = vec![5; len];
    assert_eq!(
        pair.server().send_unreliable(STATE, &bytes),
        Err(SendError::TooLarge { len, max })
    );
    for len in [max - 1, max, 1] {
        pair.client().send_unreliable(STATE, &bytes[..len]).unwrap();
        pair.server().send_unreliable(STATE, &bytes[..len]).unwrap();
        pair.run(ms(300));
        assert_eq!(pair.near().inbox.unreliable.pop().unwrap().1.len(), len);
    }
    assert_eq!(pair.sent.len(), 6);
}

#[test]
fn every_split_of_a_packet_between_two_messages_arrives() {
    let mut pair = Pair::joined_with(Mode::Lane, keyed("key"));
    for first in [0, 127, 128, 600] {
        for second in 1140 - first..=(1160 - first).min(MAX_UNRELIABLE) {
            let messages = [first, second].map(|len| (STATE, vec![9; len]));
            for (channel, message) in &messages {
                pair.server().send_unreliable(*channel, message).unwrap();
            }
            pair.run(ms(100));
            assert_eq!(std::mem::take(&mut pair.near().inbox.unreliable), messages);
        }
    }
}

#[test]
fn echoes_add_no_packets_and_under_two_bytes_to_each() {
    let mut pair = Pair::joined(Mode::Lane);
    for _ in 0..150 {
        pair.server().send_unreliable(STATE, &[0; 600]).unwrap();
        for _ in 0..2 {
            pair.client().send_unreliable(STATE, &[0; 20]).unwrap();
            pair.run(ms(33));
        }
    }
    let down: Vec<_> = pair.sent.iter().filter(|sent| !sent.is_up).collect();
    assert_eq!((down.len(), pair.sent.len()), (150, 450));
    assert!(down.iter().map(|sent| sent.bytes.len()).sum::<usize>() < 150 * (600 + 24 + 2));
}

#[test]
fn message_queues_are_capped_both_ways() {
    let mut config = ListenerConfig::default();
    config.link.unreliable_buffer = 4 * 1004;
    let mut pair = Pair::joined_with(Mode::Lane, config);
    pair.near().inbox.paused = true;
    for batch in [0..4, 4..8] {
        batch.for_each(|n| pair.server().send_unreliable(STATE, &[n; 1000]).unwrap());
        assert_eq!(
            pair.server().send_unreliable(STATE, b""),
            Err(SendError::Full)
        );
        pair.run(RTT);
    }
    pair.near().inbox.paused = false;
    pair.run(ms(1));
    assert!(
        pair.near()
            .inbox
            .unreliable
            .iter()
            .map(|(_, message)| message[0])
            .eq(4..8)
    );
    assert_eq!(pair.client().stats().drops.get(DropCause::Unread), 4);
}

#[test]
fn a_packet_with_any_bit_flipped_is_dropped_and_the_true_one_opens_once() {
    let mut pair = Pair::joined(Mode::Lane);
    pair.client().send_unreliable(STATE, b"fire").unwrap();
    let packet = pair.intercept();
    for bit in 0..packet.len() * 8 {
        let mut altered = packet.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        pair.inject(pair.home(), &altered);
    }
    assert_eq!(
        pair.far().listener.stats().drops.total(),
        packet.len() as u64 * 8
    );
    let replays = pair.drops(DropCause::Replayed);
    pair.inject(pair.home(), &packet);
    pair.inject(pair.home(), &packet);
    pair.run(ms(1));
    assert_eq!(pair.far().inbox.unreliable, [(STATE, b"fire".to_vec())]);
    assert_eq!(pair.drops(DropCause::Replayed), replays + 1);
}

#[test]
fn bare_datagrams_cannot_disturb_a_live_lane() {
    let mut pair = Pair::new(Mode::Lane, ListenerConfig::default(), 1);
    assert!(pair.join());
    let conv = u32::from_le_bytes(*pair.sent[0].bytes.first_chunk().unwrap());
    // More than the datagram rate allows, which forgeries must not use up.
    for number in 0..2000 {
        pair.inject(pair.home(), &push(conv, number, b"junk"));
        pair.inject_down(&push(conv, number, b"junk"));
    }
    pair.inject(pair.home(), &push(conv + 1, 0, &[0, 0, 0, 1, b'!']));
    assert_eq!(pair.drops(DropCause::BareOnLane), 2000);
    assert_eq!(pair.far().listener.stats().links, 2);

    pair.client().send_frame(b"up").unwrap();
    pair.server().send_frame(b"down").unwrap();
    pair.run(RTT);
    assert_eq!(pair.far().inbox.frames, [b"up"]);
    assert_eq!(pair.near().inbox.frames, [b"down"]);
    pair.run(ms(20_000));
    assert!(pair.is_alive());
    assert_eq!(pair.far().listener.stats().links, 1);
}
