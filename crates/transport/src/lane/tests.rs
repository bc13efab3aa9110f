//! The frame format, and a peer that holds the keys but not the rules.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tickwire_seal::{ClientHandshake, Secrets, ServerHandshake, ServerIdentity, Trust};

use super::fragments::Piece;
use super::*;

/// The client's keys and the server's.
pub(crate) fn keys() -> [(PacketSealer, PacketOpener); 2] {
    let client = ClientHandshake::from_private_key(&[1; 32]);
    let (secrets, identity) = (
        Secrets::parse("s").unwrap(),
        ServerIdentity::from_seed(&[3; 32]),
    );
    let (server, reply) = ServerHandshake::from_private_key(&[2; 32])
        .accept("id", &client.public_key(), &secrets, &identity)
        .unwrap();
    let (client, _) = client
        .finish("id", &reply.hello(), &Trust::default())
        .unwrap();
    [client, server].map(|session| session.lane.derive(b""))
}

/// Seals `payload` as it is, and gives it to a new lane.
fn receive(payload: &[u8]) -> (Lane, Result<(), DropCause>) {
    let [mut sender, mut lane] =
        keys().map(|(sealer, opener)| Lane::new(ConnectionId(1), sealer, opener));
    let mut packet = Vec::new();
    sender.packets.seal(&mut packet, |out| out.extend(payload));
    let received = lane
        .receive(Instant::now(), &mut packet, || Ok(()))
        .map(|received| _ = lane.keep(received.messages, 2048));
    (lane, received)
}

#[test]
fn each_frame_has_its_documented_bytes() {
    let payload = [
        &[
            0x24, 0x25, 0x41, 0x02, 0x61, 0x00, 0x62, 0xff, 0xff, 0xff, 0x05, 0x80,
        ][..],
        &[
            0x21, 1, 0, 0, 0, 0, 0, 0, 0, 0x22, 2, 0, 0, 0, 0, 0, 0, 0, 0x23,
        ],
        &[0x81, 2, 7, 7, 0x9f, 0x81, 0x02],
        &[8; 0x102],
        &[0x20, 9],
    ];
    let ack = |largest, held, octets, missing| {
        Frame::Ack(Ack {
            largest,
            held,
            octets,
            missing,
        })
    };
    let expected = [
        Frame::Ping(Ping::Plain),
        Frame::Ping(Ping::Urgent),
        ack(0x102, Some(Duration::from_micros(3 * 128)), 1, 0),
        ack(0x1fff, None, 2, 0x8005),
        Frame::Challenge(1),
        Frame::Response(2),
        Frame::Close,
        Frame::Message(Channel(1), &[7, 7]),
        Frame::Message(Channel(31), &[8; 0x102]),
        Frame::Segments(Flow::Frames, &[9]),
    ];
    assert!(frames(&payload.concat()).eq(expected.map(Ok)));
    let piece = |index, is_last| {
        Frame::Piece(Piece {
            index,
            is_last,
            bytes: &[6],
        })
    };
    for (kind, frame) in [
        (0x05, Frame::Message(Channel(5), &[6])),
        (0x26, Frame::Segments(Flow::Bulk, &[6])),
        (0x27, Frame::Padding),
        (0x29, piece(1, false)),
        (0x2e, piece(2, true)),
    ] {
        assert!(frames(&[kind, 6]).eq([Ok(frame)]));
    }
}

#[test]
fn a_packet_with_a_bad_frame_delivers_none_of_its_messages() {
    for tail in [
        &[0x30][..],
        &[0x51, 0, 0, 0],
        &[0x62, 0, 0, 0, 1],
        &[0xa0],
        &[0x21, 0],
        &[0x60, 0],
        &[0x80, 2, 0],
        &[0x80, 0x80],
    ] {
        let (lane, received) = receive(&[&[0x80, 1, 7], tail].concat());
        assert_eq!(
            (received, lane.has_unread()),
            (Err(DropCause::Malformed), false)
        );
    }
}

#[test]
fn an_acknowledgement_names_the_missing_until_they_come_and_waits_unless_asked() {
    let (now, mut receipts) = (Instant::now(), Receipts::default());
    let after = |millis| now + Duration::from_millis(millis);
    for number in [1, 2, 5] {
        receipts.record(now, number);
    }
    let ack = receipts.take(after(7)).unwrap();
    assert_eq!((ack.largest, ack.missing), (5, 0b10011));
    assert_eq!(ack.held, Some(Duration::from_millis(7)));

    receipts.record(after(10), 3);
    assert_eq!(receipts.take(after(20)), None);
    receipts.asked = Some(Ping::Plain);
    assert_eq!(receipts.take(after(20)).unwrap().missing, 0b10001);
    assert_eq!(receipts.take(after(900)), None);

    receipts.record(after(900), 9000);
    let ack = receipts.take(after(900)).unwrap();
    assert_eq!((ack.octets, ack.missing), (16, u128::MAX));
    assert_eq!(ack.largest_below(9500), Some(9000));
    assert_eq!(ack.largest_below(800), None);
}

#[test]
fn pieces_join_in_any_order_and_never_across_frames() {
    let mut fragments = Fragments::default();
    let mut receive = |number, index, is_last, bytes: &[u8]| {
        fragments.receive(
            number,
            Piece {
                index,
                is_last,
                bytes,
            },
        )
    };
    assert_eq!(receive(12, 2, true, b"c"), None);
    assert_eq!(receive(14, 1, true, b"y"), None);
    assert_eq!(receive(10, 0, false, b"a"), None);
    assert_eq!(receive(0, 3, true, b"?"), None);
    assert_eq!(receive(11, 1, false, b"b").unwrap(), b"abc");
    assert_eq!(receive(13, 0, false, b"x").unwrap(), b"xy");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_payload_is_taken_or_refused_whole(
        payload in prop::collection::vec(prop_oneof![0..4u8, 0x20..0x30u8, 0x60..0x62u8, 0x80..0x82u8, any::<u8>()], 1..60),
    ) {
        let (mut lane, received) = receive(&payload);
        let mut read = Vec::new();
        while lane.read(&mut read).is_some() {
            prop_assert!(received.is_ok());
            prop_assert!(read.len() < payload.len());
        }
        prop_assert_eq!(lane.is_up(), received.is_ok());
    }
}
