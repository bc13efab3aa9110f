//! The frame format, and a peer that holds the keys but not the rules.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tickwire_seal::{ClientHandshake, Secrets, ServerHandshake, ServerIdentity, Trust};

use super::frame::{PingId, Pong};
use super::*;

/// The client's keys and the server's.
pub(super) fn keys() -> [(PacketSealer, PacketOpener); 2] {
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
fn receive(payload: &[u8], rtt: &mut RttEstimator) -> (Lane, Result<(), DropCause>) {
    let [mut sender, mut lane] =
        keys().map(|(sealer, opener)| Lane::new(ConnectionId(1), sealer, opener));
    let mut packet = Vec::new();
    sender.packets.seal(&mut packet, |out| out.extend(payload));
    let received = lane
        .receive(Instant::now(), &mut packet, rtt, || Ok(()))
        .map(|received| _ = lane.keep(received.messages, 2048));
    (lane, received)
}

#[test]
fn each_frame_has_its_documented_bytes() {
    let payload = [
        &[0x43, 0x5f, 0x62, 0x10, 0x01, 0x33][..],
        &[
            0x21, 1, 0, 0, 0, 0, 0, 0, 0, 0x22, 2, 0, 0, 0, 0, 0, 0, 0, 0x23,
        ],
        &[0x81, 2, 7, 7, 0x9f, 0x81, 0x02],
        &[8; 0x102],
        &[0x20, 9],
    ];
    let ping = |id, urgent| Frame::Ping {
        id: PingId(id),
        urgent,
    };
    let expected = [
        ping(3, false),
        ping(15, true),
        Frame::Pong(Pong {
            id: PingId(2),
            held: 0x110,
            loss: 0x33,
        }),
        Frame::Challenge(1),
        Frame::Response(2),
        Frame::Close,
        Frame::Message(Channel(1), &[7, 7]),
        Frame::Message(Channel(31), &[8; 0x102]),
        Frame::Segments(&[9]),
    ];
    assert!(frames(&payload.concat()).eq(expected.map(Ok)));
    assert!(frames(&[0x05, 6]).eq([Ok(Frame::Message(Channel(5), &[6]))]));
}

#[test]
fn a_packet_with_a_bad_frame_delivers_none_of_its_messages() {
    for tail in [
        &[0x24][..],
        &[0x70],
        &[0xa0],
        &[0x21, 0],
        &[0x60, 0],
        &[0x80, 2, 0],
        &[0x80, 0x80],
    ] {
        let (lane, received) = receive(
            &[&[0x80, 1, 7], tail].concat(),
            &mut RttEstimator::default(),
        );
        assert_eq!(
            (received, lane.has_unread()),
            (Err(DropCause::Malformed), false)
        );
    }
}

#[test]
fn a_pong_for_no_ping_measures_nothing() {
    let mut rtt = RttEstimator::default();
    let (lane, received) = receive(&[0x60, 0, 0, 255], &mut rtt);
    assert_eq!(
        (received, rtt.smoothed(), lane.outbound_loss()),
        (Ok(()), None, None)
    );
}

#[test]
fn the_time_that_a_pong_was_held_is_not_round_trip() {
    let (now, mut echo) = (Instant::now(), Echo::default());
    for (id, held, sample) in [(0, 1000, Some(18)), (1, 2000, None)] {
        echo.probe = true;
        echo.write(now, 0.0, &mut Vec::new());
        let pong = Pong {
            id: PingId(id),
            held,
            loss: 0,
        };
        let measured = echo.on_pong(now + Duration::from_millis(50), pong);
        assert_eq!(measured, sample.map(Duration::from_millis));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_payload_is_taken_or_refused_whole(
        payload in prop::collection::vec(prop_oneof![0..4u8, 0x20..0x24u8, 0x80..0x82u8, any::<u8>()], 1..60),
    ) {
        let (mut lane, received) = receive(&payload, &mut RttEstimator::default());
        let mut read = Vec::new();
        while lane.read(&mut read).is_some() {
            prop_assert!(received.is_ok());
            prop_assert!(read.len() < payload.len());
        }
        prop_assert_eq!(lane.is_up(), received.is_ok());
    }
}
