//! Plain protocol 3 clients on their way in.

use tickwire_seal::{ClientHandshake, Secrets};
use tickwire_server::*;
use tickwire_sim::Direction;
use tickwire_transport::CloseCause;
use tickwire_wire::Encoding::{self, Json, Protobuf};
use tickwire_wire::Message;
use tickwire_wire::proto::*;

use super::bench::*;
use crate::rail::{ECHO, Rail};

#[test]
fn a_stated_version_is_admitted_or_refused_and_the_reply_names_the_one_in_use() {
    let refused = (false, 3);
    for (stated, minimum, expected) in [
        (0, 0, (true, 3)),
        (0, 2, refused),
        (1, 0, refused),
        (2, 0, (true, 2)),
        (2, 3, refused),
        (3, 3, (true, 3)),
        (4, 0, refused),
    ] {
        let mut bench = Bench::new(|config| config.min_protocol_version = minimum);
        let request = JoinTokenRequest {
            protocol_version: stated,
            ..bench.request("ann")
        };
        let (_, reply) = bench.open(Protobuf, request);
        assert_eq!(
            (reply.ok, reply.protocol_version),
            expected,
            "{stated} {minimum}"
        );
        assert_eq!(
            reply.error,
            if reply.ok {
                ""
            } else {
                "protocol_version_mismatch"
            }
        );
        assert_eq!(reply.tick_rate, if reply.ok { 60 } else { 0 });
    }
}

#[test]
fn each_admitted_version_is_sent_only_what_it_knows() {
    for (stated, masks, v3) in [(0, false, false), (2, true, false), (3, true, true)] {
        let mut bench = Bench::new(|_| {});
        let request = JoinTokenRequest {
            protocol_version: stated,
            ..bench.request("ann")
        };
        let (ann, _) = bench.open(Protobuf, request);
        bench.peer(ann).send(walk(1, 1.0));
        bench.say(
            ann,
            CommandRequest {
                seq: 1,
                opcode: ECHO,
                payload: vec![5],
            },
        );

        let snapshots = bench.snapshots(ann);
        let mut entries = snapshots.iter().flat_map(|snapshot| &snapshot.entities);
        assert_eq!(
            entries.clone().any(|entry| entry.changed_fields != 0),
            masks,
            "{stated}"
        );
        assert_eq!(entries.any(|entry| entry.z != 0.0), v3, "{stated}");
        assert_eq!(
            snapshots.last().unwrap().ack_applied_tick != 0,
            v3,
            "{stated}"
        );
        let expected: &[_] = if v3 {
            &["push 200", "push 5", "1 ok"]
        } else {
            &["1 unknown_opcode"]
        };
        assert_eq!(bench.told(ann), expected);
        assert_eq!(bench.stats().unversioned_joins, u64::from(stated == 0));
    }
}

#[test]
fn each_bad_join_is_refused_by_name_and_counted() {
    let mut bench = Bench::new(|config| config.capacity = 1);
    let used = bench.request("ann");
    let claims = bench.claims("bob");
    let changed = |change: fn(&mut tickwire_seal::Claims)| {
        let mut claims = claims.clone();
        change(&mut claims);
        request(&claims)
    };
    let forged = JoinTokenRequest {
        token: Secrets::parse("other").unwrap().sign(&claims),
        ..request(&claims)
    };
    let banned = bench.request("banned");
    assert_eq!(bench.open(Protobuf, banned).1.error, "banned");
    assert!(bench.open(Protobuf, used.clone()).1.ok);
    let cases: [(Message, _); 9] = [
        (PingMessage::default().into(), "Expected JoinToken message"),
        (
            JoinTokenRequest {
                protocol_version: 9,
                ..forged.clone()
            }
            .into(),
            "protocol_version_mismatch",
        ),
        (forged.into(), "Invalid or expired token"),
        (
            changed(|claims| claims.expires_at = 1).into(),
            "Invalid or expired token",
        ),
        (
            changed(|claims| claims.server_id = None).into(),
            "Token is for a different server",
        ),
        (
            changed(|claims| claims.token_id = None).into(),
            "Token already used",
        ),
        (used.into(), "Token already used"),
        (request(&claims).into(), "Server is full"),
        (request(&claims).into(), "Token already used"),
    ];
    for (first, error) in cases {
        let (peer, reply) = bench.open(Protobuf, first);
        assert_eq!(
            (reply.ok, &*reply.error, reply.protocol_version),
            (false, error, 3)
        );
        assert_eq!(bench.heard(peer).len(), 1);
    }
    let stats = bench.stats();
    assert_eq!(
        (
            stats.refusals["Token already used"],
            stats.refusals.values().sum::<u64>()
        ),
        (3, 10)
    );
    assert_eq!((stats.players, stats.transport.links), (1, 1));
}

#[test]
fn a_malformed_join_is_refused_and_a_malformed_envelope_gets_no_reply() {
    let mut bench = Bench::new(|_| {});
    let [payload, envelope] = [&b"\x08\x05\x12\x01\xff"[..], b"\xff\xff\xff"].map(|body| {
        let peer = bench.dial(Protobuf);
        bench.peer(peer).link().send_frame(body).unwrap();
        peer
    });
    bench.run(MOMENT);
    let reply = &bench.heard(payload)[0];
    assert!(
        matches!(reply, Message::JoinTokenResp(reply) if reply.error == "Malformed JoinToken message")
    );
    assert!(bench.heard(envelope).is_empty());
    assert_eq!(bench.stats().refusals["malformed_frame"], 1);
}

#[test]
fn a_join_whose_version_field_was_damaged_is_refused() {
    let mut bench = Bench::new(|_| {});
    let token = Secrets::parse("previous")
        .unwrap()
        .sign(&bench.claims("ann"));
    let request = JoinTokenRequest {
        token,
        protocol_version: 3,
        lane_offer: None,
    };
    let mut body = Vec::new();
    Message::from(request).encode(Protobuf, &mut body).unwrap();
    // The version's tag becomes that of an unknown field.
    *body.iter_mut().nth_back(1).unwrap() ^= 0x08;
    let peer = bench.dial(Protobuf);
    bench.peer(peer).link().send_frame(&body).unwrap();
    bench.run(MOMENT);
    assert!(matches!(&bench.heard(peer)[0], Message::JoinTokenResp(reply) if !reply.ok));
}

#[test]
fn a_token_signed_with_the_previous_secret_is_still_good() {
    let mut bench = Bench::new(|_| {});
    let claims = bench.claims("ann");
    let token = Secrets::parse("previous").unwrap().sign(&claims);
    assert!(
        bench
            .open(
                Protobuf,
                JoinTokenRequest {
                    token,
                    ..request(&claims)
                }
            )
            .1
            .ok
    );
}

#[test]
fn a_refusal_is_sent_again_until_it_is_acknowledged() {
    let mut bench = Bench::new(|config| config.capacity = 1);
    bench.join("ann");
    let (bob, request) = (bench.dial(Protobuf), bench.request("bob"));
    bench.cut(bob, Direction::Down, true);
    bench.say(bob, request);
    bench.cut(bob, Direction::Down, false);
    bench.run(SECOND);
    assert!(
        matches!(&bench.heard(bob)[0], Message::JoinTokenResp(reply) if reply.error == "Server is full")
    );
}

#[test]
fn json_is_served_only_when_sealing_is_off() {
    let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
    let request = bench.request("ann");
    assert_eq!(
        bench.open(Json, request.clone()).1.error,
        "encoding_cannot_seal"
    );

    let mut bench = Bench::new(|_| {});
    let (ann, _) = bench.open(Json, request);
    for frame in &bench.peer(ann).inbox.frames {
        assert_eq!(Encoding::sniff(frame).unwrap(), Json);
    }
    assert_eq!(bench.snapshots(ann)[0].entities[0].id, "ann");
    bench.peer(ann).encoding = Protobuf;
    bench.say(ann, walk(1, 1.0));
    let last = bench.peer(ann).inbox.frames.last().unwrap();
    assert_eq!(Encoding::sniff(last).unwrap(), Protobuf);
}

#[test]
fn nothing_is_sent_between_the_reply_and_the_hello_and_nothing_is_lost() {
    let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
    let claims = bench.claims("ann");
    let (ann, reply) = bench.open(Protobuf, request(&claims));
    assert_eq!((reply.lane_answer, bench.heard(ann).len()), (None, 1));
    bench.peer(ann).greet();
    bench.run(MOMENT);
    assert_eq!(bench.told(ann), ["push 200"]);
    assert!(bench.snapshots(ann)[0].full);
}

#[test]
fn a_client_that_does_not_seal_is_kicked_in_the_clear() {
    let low_order = SealedClientHello {
        public_key: vec![0; 32],
    };
    for next in [
        Some(walk(1, 1.0).into()),
        Some(Message::from(low_order)),
        None,
    ] {
        let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
        let ann = bench.join("ann");
        match next {
            Some(message) => bench.say(ann, message),
            None => bench.run(5 * SECOND),
        }
        assert_eq!(bench.told(ann), ["kick no_sealed_session"]);
        assert_eq!(bench.endings(), [EndCause::NotSealed]);
    }
}

#[test]
fn cleartext_after_sealing_ends_the_session_for_that_cause() {
    // A snapshot is due before the listener can report the link's end.
    let mut bench =
        Bench::new(|config| (config.protocol, config.snapshot_rate) = (Protocol::Lane, 60));
    let ann = bench.join("ann");
    let public_key = ClientHandshake::new(&mut bench.entropy).public_key().into();
    bench.cut(ann, Direction::Down, true);
    bench.peer(ann).send(SealedClientHello { public_key });
    bench.sim.suspend(MOMENT / 10);
    bench.say(ann, walk(1, 1.0));
    let endings = bench.endings();
    assert!(
        matches!(endings[..], [EndCause::Link(CloseCause::FrameRefused(_))]),
        "{endings:?}"
    );
    assert_eq!(bench.positions(), [0.0]);
}

#[test]
fn another_lane_version_gets_classic_mode_or_is_told_which_side_to_update() {
    for (version, why) in [
        (None, "lane_not_offered"),
        (Some(1), "lane_version_older_update_the_client"),
        (Some(99), "lane_version_mismatch"),
    ] {
        let lane_offer = version.map(|version| LaneOffer {
            versions: vec![version],
            ..LaneOffer::default()
        });
        let reply = |mut bench: Bench| {
            let request = JoinTokenRequest {
                lane_offer: lane_offer.clone(),
                ..bench.request("ann")
            };
            bench.open(Protobuf, request).1
        };
        assert_eq!(reply(Bench::of(ServerBuilder::new(Rail, Rail))).error, why);
        let classic = reply(Bench::new(|config| config.protocol = Protocol::Lane));
        assert!(classic.ok);
        let declined = classic.lane_answer.map(|answer| answer.declined);
        assert_eq!(declined.as_deref(), version.map(|_| why));
    }
}
