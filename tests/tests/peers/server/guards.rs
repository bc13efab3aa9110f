//! What a client that breaks the rules achieves, and the counter that shows it.

use tickwire_delta::BitWriter;
use tickwire_game::{StampedInput, Tick, TickTime};
use tickwire_replica::internal::{InputEncoder, LaneDecoder};
use tickwire_replica::lane::InputConfig;
use tickwire_seal::{Claims, ClientHandshake, FrameSealer, Secrets, ServerHello, Trust};
use tickwire_server::{EndCause, Guard, Protocol};
use tickwire_sim::{ClientId, Direction, Fate};
use tickwire_transport::Channel;
use tickwire_wire::Encoding::Protobuf;
use tickwire_wire::internal::lane::channel;
use tickwire_wire::proto::*;
use tickwire_wire::{Message, Payload};

use super::bench::*;
use super::bound_tokens::on_lane;
use crate::rail::Rail;

fn tripped(bench: &Bench) -> Vec<(Guard, u64)> {
    bench
        .stats()
        .guards
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .collect()
}

fn send(bench: &mut Bench, peer: ClientId, channel: u8, message: &[u8]) {
    let (link, channel) = (bench.peer(peer).link(), Channel::new(channel).unwrap());
    link.send_unreliable(channel, message).unwrap();
}

fn send_input(bench: &mut Bench, peer: ClientId, input: StampedInput<f32>) {
    let (mut encoder, mut packet) = (
        InputEncoder::<Rail>::new(InputConfig::default()),
        Vec::new(),
    );
    encoder.push(input).unwrap();
    encoder.write(&mut packet);
    send(bench, peer, channel::INPUT, &packet);
}

fn now(bench: &Bench) -> Tick {
    bench.sim.server(bench.id).world().tick()
}

#[test]
fn each_kind_of_bad_token_has_its_own_counter() {
    type Forge = fn(Claims) -> String;
    let cases: [(Guard, Forge); 6] = [
        (Guard::TokenMalformed, |_| "not.a.token".to_owned()),
        (Guard::TokenAlgorithm, |claims| {
            // {"alg":"none","typ":"JWT"}
            let token = secrets().sign(&claims);
            format!(
                "eyJhbGciOiJub25lIiwidHlwIjoiSldUIn0.{}.",
                token.split('.').nth(1).unwrap()
            )
        }),
        (Guard::TokenSignature, |claims| {
            Secrets::development_join().sign(&claims)
        }),
        (Guard::TokenExpired, |mut claims| {
            claims.expires_at = claims.issued_at.unwrap() - 6;
            secrets().sign(&claims)
        }),
        (Guard::TokenNotYetValid, |mut claims| {
            claims.issued_at = Some(claims.expires_at);
            secrets().sign(&claims)
        }),
        (Guard::TokenWrongServer, |mut claims| {
            claims.server_id = Some("game-2".to_owned());
            secrets().sign(&claims)
        }),
    ];
    for (guard, forge) in cases {
        let mut bench = Bench::new(|_| {});
        let token = forge(bench.claims("ann"));
        let request = JoinTokenRequest {
            token,
            ..Default::default()
        };
        assert!(!bench.open(Protobuf, request).1.ok);
        assert_eq!(
            (tripped(&bench), bench.positions()),
            (vec![(guard, 1)], vec![])
        );
    }
}

#[test]
fn a_reused_token_does_not_disturb_its_first_user() {
    let mut bench = Bench::new(|_| {});
    let request = bench.request("ann");
    let answers = [(); 2].map(|()| bench.open(Protobuf, request.clone()).1.ok);
    assert_eq!((answers, bench.endings()), ([true, false], vec![]));
    assert_eq!(tripped(&bench), [(Guard::TokenReused, 1)]);
}

#[test]
fn a_low_order_key_gets_no_session() {
    let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
    let ann = bench.join("ann");
    let public_key = [&[1][..], &[0; 31]].concat();
    bench.say(ann, SealedClientHello { public_key });
    assert_eq!(bench.endings(), [EndCause::NotSealed]);
    assert_eq!(tripped(&bench), [(Guard::HandshakeKey, 1)]);
}

/// Exchanges hellos, checks the server's identity and binding, and leaves the link in the clear.
fn greet_by_hand(bench: &mut Bench, peer: ClientId, claims: &Claims) -> FrameSealer {
    let key = ClientHandshake::new(&mut bench.entropy);
    let public_key = key.public_key().into();
    bench.say(peer, SealedClientHello { public_key });
    let Message::SealedServerHello(hello) = &bench.heard(peer)[1] else {
        panic!("no hello: {:?}", bench.heard(peer));
    };
    let (identity, secrets) = (bench.server().identity_key(), secrets());
    let mut trust = Trust::new(&identity);
    (trust.require_identity, trust.join_secrets) = (true, Some(&secrets));
    let hello = ServerHello {
        public_key: &hello.public_key,
        binding: &hello.binding,
        signature: &hello.server_signature,
        error: &hello.error,
    };
    let token_id = claims.token_id.as_ref().unwrap();
    key.finish(token_id, &hello, &trust).unwrap().0.sealer
}

#[test]
fn a_bad_frame_on_a_sealed_session_ends_it_without_effect() {
    fn sealed(sealer: &mut FrameSealer, body: &[u8]) -> Vec<u8> {
        let mut frame = Vec::new();
        sealer.seal(body, &mut frame).unwrap();
        frame
    }
    /// Given the next command in the clear, and the first as it was sent.
    type Attack = fn(&mut FrameSealer, &[u8], Vec<u8>) -> Vec<u8>;
    let cases: [(Guard, Attack); 4] = [
        (Guard::FrameCleartext, |_, body, _| body.to_vec()),
        (Guard::FrameReplayed, |_, _, first| first),
        (Guard::FrameTampered, |sealer, body, _| {
            let mut frame = sealed(sealer, body);
            frame[12] ^= 1;
            frame
        }),
        (Guard::FrameFarAhead, |sealer, body, _| {
            (0..1025)
                .map(|_| sealed(sealer, body))
                .fold(Vec::new(), |_, last| last)
        }),
    ];
    let mut command = Vec::new();
    let request = CommandRequest {
        seq: 1,
        opcode: crate::rail::ECHO,
        payload: vec![1],
    };
    request.encode_body(Protobuf, &mut command).unwrap();

    for (guard, attack) in cases {
        let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
        let claims = bench.claims("ann");
        let (ann, _) = bench.open(Protobuf, super::bench::request(&claims));
        let mut sealer = greet_by_hand(&mut bench, ann, &claims);
        let first = sealed(&mut sealer, &command);
        for frame in [first.clone(), attack(&mut sealer, &command, first)] {
            bench.peer(ann).link().send_frame(&frame).unwrap();
            bench.run(MOMENT);
        }
        assert_eq!((bench.stats().commands_run, bench.endings().len()), (1, 1));
        assert_eq!(tripped(&bench), [(guard, 1)]);
    }
}

#[test]
fn an_unauthenticated_peers_long_frame_is_refused_from_its_prefix() {
    for (len, expected) in [
        (4095, vec![]),
        (4096, vec![]),
        (4097, vec![(Guard::FrameLength, 1)]),
    ] {
        let mut bench = Bench::new(|_| {});
        let peer = bench.dial(Protobuf);
        bench.peer(peer).link().send_frame(&vec![0; len]).unwrap();
        bench.run(MOMENT);
        assert_eq!(tripped(&bench), expected);
    }
}

#[test]
fn a_join_that_falls_silent_is_counted_and_leaves_nothing() {
    let mut bench = Bench::new(|config| config.handshake_timeout = 8 * SECOND);
    let peer = bench.dial(Protobuf);
    bench.peer(peer).link().send_frame(&[0; 2000]).unwrap();
    // Only the first of the frame's two datagrams arrives.
    (bench.sim).set_filter(|datagram| {
        if datagram.number == 0 {
            Fate::Pass
        } else {
            Fate::Drop
        }
    });
    bench.run(6 * SECOND);
    let stats = bench.stats();
    assert_eq!(
        (stats.refusals["link_ended"], stats.transport.links),
        (1, 0)
    );
}

#[test]
fn a_classic_join_from_a_forged_address_draws_at_most_three_times_its_bytes() {
    let mut bench = Bench::new(|_| {});
    for x in 0..200 {
        bench.server().world_mut().spawn(x as f32);
    }
    let (request, ann) = (bench.request("ann"), bench.dial(Protobuf));
    bench.cut(ann, Direction::Down, true);
    bench.peer(ann).send(request);
    for _ in 0..50 {
        bench.run(MOMENT);
        let traffic = bench.stats().transport;
        assert!(traffic.sent.bytes <= 3 * traffic.received.bytes);
        bench.cut(ann, Direction::Up, true);
    }
    let stats = bench.stats();
    assert_eq!((stats.joins, stats.transport.amplification_limited), (1, 1));
}

#[test]
fn an_acknowledgement_of_a_packet_never_sent_is_refused() {
    let [(mut old, talker), (mut young, ann)] = [on_lane(), on_lane()];
    old.run(2 * SECOND);
    let (mut decoder, mut ack) = (LaneDecoder::<Rail>::new(), Vec::new());
    for (channel, packet) in old.peer(talker).inbox.unreliable.drain(..) {
        assert_eq!(channel.number(), channel::STATE);
        decoder
            .handle_packet(&packet, &mut Default::default())
            .unwrap();
    }
    decoder.write_ack(&mut ack);
    for (bench, peer) in [(&mut old, talker), (&mut young, ann)] {
        send(bench, peer, channel::ACK, &ack);
        bench.run(MOMENT);
    }
    assert_eq!(tripped(&old), []);
    assert_eq!(tripped(&young), [(Guard::AckNeverSent, 1)]);
}

#[test]
fn an_input_that_is_not_finite_never_reaches_the_game_in_either_mode() {
    for bad in [f32::NAN, f32::INFINITY] {
        let (mut lane, ann) = on_lane();
        let input = StampedInput::new(now(&lane) + 3, bad);
        send_input(&mut lane, ann, input);
        lane.run(MOMENT);

        let mut classic = Bench::new(|_| {});
        let ann = classic.join("ann");
        classic.say(ann, walk(1, bad));
        for bench in [lane, classic] {
            assert_eq!(bench.positions(), [0.0]);
            assert_eq!(tripped(&bench), [(Guard::InputNotFinite, 1)]);
        }
    }
}

#[test]
fn a_packet_of_too_many_inputs_is_refused_whole() {
    let (mut bench, ann) = on_lane();
    let mut packet = BitWriter::new();
    tickwire_delta::RedundantWriter::default().write(&[1.0_f32; 65], &mut packet);
    send(&mut bench, ann, channel::INPUT, packet.as_bytes());
    bench.run(MOMENT);
    assert_eq!(bench.positions(), [0.0]);
    assert_eq!(tripped(&bench), [(Guard::InputMalformed, 1)]);
}

#[test]
fn inputs_sent_fast_or_far_ahead_move_a_player_no_faster() {
    let (mut bench, ann) = on_lane();
    let start = now(&bench);
    for ahead in (1..=300).flat_map(|ahead| [ahead; 2]) {
        send_input(&mut bench, ann, StampedInput::new(start + ahead, 1.0));
    }
    bench.run(SECOND / 2);
    let ticks = now(&bench).0 - start.0;
    assert!((ticks - 1..=ticks).contains(&(bench.positions()[0] as u64)));

    // Those of a second and a half were kept, and the last is then held for a quarter of a second.
    bench.run(5 * SECOND);
    assert!(bench.positions()[0] <= 106.0);
    let player = bench.server().player_of("ann").unwrap();
    let dropped = bench.server().player_stats(player).unwrap().input.dropped;
    assert!((418..=420).contains(&dropped), "{dropped}");
}

#[test]
fn a_view_from_too_long_ago_is_rewound_only_to_the_cap() {
    let (mut bench, ann) = on_lane();
    let player = bench.server().player_of("ann").unwrap();
    let clock = bench.server().world_mut().spawn(0.0);
    for (age, expected) in [(20, vec![]), (90, vec![(Guard::RewindTooLong, 1)])] {
        let due = now(&bench) + 100;
        while now(&bench) < due {
            let next = now(&bench).next();
            *bench.server().world_mut().entity_mut(clock).unwrap() = next.0 as f32;
            if next + 5 == due {
                let mut input = StampedInput::new(due, 0.0);
                input.view_time = Some(TickTime::from(due - age));
                send_input(&mut bench, ann, input);
            }
            bench.run(SECOND / 100);
        }
        let seen = bench.server().world().as_seen_by(player, clock).unwrap();
        assert_eq!(due.0 - seen as u64, age.min(60));
        assert_eq!(tripped(&bench), expected);
    }
}

#[test]
fn unreliable_messages_are_limited_by_their_rate() {
    let (mut bench, ann) = on_lane();
    (0..250).for_each(|_| {
        send(
            &mut bench,
            ann,
            channel::MESSAGE,
            &tickwire_delta::encode(&1_u8).unwrap(),
        )
    });
    bench.run(MOMENT);
    assert_eq!(tripped(&bench), [(Guard::MessageRate, 10)]);
}
