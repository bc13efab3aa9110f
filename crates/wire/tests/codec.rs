//! Both encodings, on good and bad input.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickwire_wire::proto::*;
use tickwire_wire::{DecodeError, EncodeError, Encoding, Envelope, MAX_BODY_LEN, Message, Payload};

const BOTH: [Encoding; 2] = [Encoding::Protobuf, Encoding::Json];

fn encoded(message: impl Into<Message>, encoding: Encoding) -> Vec<u8> {
    let mut body = Vec::new();
    message.into().encode(encoding, &mut body).unwrap();
    body
}

fn json(message: impl Into<Message>) -> String {
    String::from_utf8(encoded(message, Encoding::Json)).unwrap()
}

fn entity() -> EntitySnapshot {
    EntitySnapshot {
        id: "e\"{".into(),
        type_name: "boss".into(),
        r#type: 0,
        handle: 0,
        x: 0.1,
        y: -2.0,
        z: 3.0,
        hp: -4,
        max_hp: 5,
        speed: Some(6.0),
        facing_brad: 7,
        action: 8,
        action_seq: 9,
        changed_fields: 10,
        vel_x: 11.0,
        vel_y: 12.0,
        vel_z: 13.0,
        owner: 14,
        owner_id: "o".into(),
        spawn_seq: 15,
        stats: vec![
            StatValue {
                stat_id: 1,
                value: 0,
            },
            StatValue {
                stat_id: 2,
                value: -1,
            },
        ],
        stats_removed: vec![3, 4],
        statuses: vec![StatusEffect {
            effect_id: 5,
            stacks: 6,
            expires_tick: 7,
            source: 8,
        }],
        statuses_removed: vec![9],
    }
}

/// Every Cuvara message that has both forms, with every field set.
#[rustfmt::skip]
fn cuvara_messages() -> Vec<Message> {
    let text = String::from;
    let event = GameEvent {
        r#type: 1, source: 2, target: 3, amount: -4, ability_id: 5, flags: 6, effect_id: 7,
        source_id: text("s"), target_id: text("t"),
    };
    vec![
        AuthRequest { token: text("t"), protocol_version: 3 }.into(),
        AuthResponse { ok: true, user_id: text("é\n"), error: text("e"), protocol_version: 2 }.into(),
        EnterWorldRequest {
            map_id: text("m"), party_id: text("p"), character_id: text("c"), client_public_key: vec![],
        }.into(),
        EnterWorldResponse {
            server_addr: text("a"), join_token: text("j"), transport: text("k"), error: text("e"),
            server_public_key: vec![0xfb; 32],
        }.into(),
        JoinTokenRequest { token: text("t"), protocol_version: 3, lane_offer: None }.into(),
        JoinTokenResponse {
            ok: true, user_id: text("u"), error: text("e"), tick_rate: 60, protocol_version: 3,
            character_id: text("c"), lane_answer: None,
        }.into(),
        InputMessage {
            tick: u64::MAX, move_x: 1.0, move_y: 2.0, attack_target_id: text("a"), ability_id: 3,
            ability_target_id: text("b"), aim_x: 4.0, aim_y: 5.0, aim_z: 6.0, render_tick: 7,
            jump: true, spawn_seq: 8, render_alpha: 0.5,
        }.into(),
        SnapshotMessage {
            tick: 1, ack_tick: 2, full: true, entities: vec![entity(), entity()],
            removed: vec![text("r")], events: vec![event], ack_applied_tick: 3,
        }.into(),
        DisconnectMessage { reason: text("r") }.into(),
        ResyncRequest {}.into(),
        PingMessage { timestamp: i64::MIN }.into(),
        PongMessage { timestamp: 1, server_time: 2 }.into(),
        TransferMapRequest { map_id: text("m"), party_id: text("") }.into(),
        TransferMapResponse { ok: true, error: text("e") }.into(),
        KickMessage { reason: text("r"), ruling: None, transfer: None }.into(),
        CommandRequest { seq: 1, opcode: 2, payload: vec![3] }.into(),
        CommandResult { seq: 1, ok: true, error: text("e"), payload: vec![2, 3], ruling: None }.into(),
        ServerPush { opcode: 1, payload: vec![0] }.into(),
        Message::Unknown(200),
    ]
}

#[test]
fn every_cuvara_field_survives_both_encodings() {
    for message in cuvara_messages() {
        for encoding in BOTH {
            let body = encoded(message.clone(), encoding);
            assert_eq!(Encoding::sniff(&body), Some(encoding));
            assert_eq!(Message::decode(&body).as_ref(), Ok(&message));
        }
    }
}

#[test]
fn extensions_exist_only_in_protobuf() {
    let offer = LaneOffer::new(3, 4, 5);
    let join = JoinTokenRequest {
        lane_offer: Some(offer.clone()),
        ..Default::default()
    };
    assert_eq!(json(join.clone()), json(JoinTokenRequest::default()));

    let confirm = JoinConfirm {
        offer: Some(offer),
        ..Default::default()
    };
    for message in [Message::from(join), confirm.clone().into()] {
        assert_eq!(
            Message::decode(&encoded(message.clone(), Encoding::Protobuf)),
            Ok(message)
        );
    }
    let refused = confirm.encode_body(Encoding::Json, &mut Vec::new());
    assert_eq!(refused, Err(EncodeError::NoJsonForm(MsgType::JoinConfirm)));
    assert_eq!(
        Message::decode(br#"{"type":100}"#),
        Ok(Message::Unknown(100))
    );
}

#[test]
fn json_is_read_in_any_order_with_gaps_nulls_and_unknown_keys() {
    for body in [
        r#"{"type":8}"#,
        r#"{"type":8,"payload":null}"#,
        r#"{ "payload": {"entities": null, "new": [{"a": 1}]}, "more": 1, "type": 8 } "#,
    ] {
        assert_eq!(
            Message::decode(body.as_bytes()),
            Ok(SnapshotMessage::default().into())
        );
    }
}

#[test]
fn json_writes_what_is_not_a_number_as_zero() {
    let input = InputMessage {
        move_x: f32::NAN,
        move_y: f32::INFINITY,
        ..Default::default()
    };
    assert_eq!(
        json(input),
        r#"{"type":7,"payload":{"tick":0,"move_x":0,"move_y":0}}"#
    );
}

#[test]
fn json_reads_a_handle_but_never_writes_one() {
    let snapshot = SnapshotMessage {
        entities: vec![EntitySnapshot {
            handle: 4,
            ..Default::default()
        }],
        ..Default::default()
    };
    assert!(!json(snapshot.clone()).contains("handle"));
    let body = br#"{"type":8,"payload":{"entities":[{"handle":4}]}}"#;
    assert_eq!(Message::decode(body), Ok(snapshot.into()));
}

#[test]
fn a_bad_payload_names_its_type() {
    for (body, expected) in [
        (&b"\x08\x07\x12\x01\xff"[..], MsgType::Input),
        (br#"{"type":7,"payload":{"tick":1.0}}"#, MsgType::Input),
        (br#"{"type":7,"payload":{"tick":"1"}}"#, MsgType::Input),
        (
            br#"{"type":7,"payload":{"ability_id":4294967296}}"#,
            MsgType::Input,
        ),
        (br#"{"type":7,"payload":{"move_x":1e39}}"#, MsgType::Input),
        (br#"{"type":7,"payload":[1]}"#, MsgType::Input),
        (
            br#"{"type":32,"payload":{"payload":"*"}}"#,
            MsgType::Command,
        ),
        (br#"{"type":16,"payload":{}}"#, MsgType::SealedClientHello),
    ] {
        let error = Message::decode(body).unwrap_err();
        assert!(
            matches!(error, DecodeError::Payload { kind, .. } if kind == expected),
            "{error}"
        );
    }
}

#[test]
fn a_bad_envelope_has_no_type() {
    for body in [
        &b"\x08\x00"[..],
        b"\x08\x07\x12\x02\x08",
        b"\x08\x81\x80\x80\x80\x10",
        br#"{"type":7}x"#,
        br#" {"type":7}"#,
    ] {
        assert!(
            matches!(Message::decode(body), Err(DecodeError::Envelope(_))),
            "{body:?}"
        );
    }
}

#[test]
fn deep_nesting_does_not_exhaust_the_stack() {
    let groups = [&b"\x08\x0a"[..], &vec![0x1b; 500_000]].concat();
    let arrays = [&br#"{"type":8,"payload":{"x":"#[..], &vec![b'['; 500_000]].concat();
    assert!(Message::decode(&groups).is_err());
    assert!(Message::decode(&arrays).is_err());
}

#[test]
fn servers_and_clients_differ_on_field_order_and_high_types() {
    let (reordered, high) = (b"\x12\x00\x08\x0a", b"\x08\x80\x02");
    assert!(Envelope::parse(reordered).is_err());
    assert!(Envelope::parse_from_client(reordered).is_ok());
    assert!(Envelope::parse(high).is_ok());
    assert!(Envelope::parse_from_client(high).is_err());
}

#[test]
fn a_payload_is_not_read_as_another_type() {
    let body = encoded(PingMessage { timestamp: 1 }, Encoding::Protobuf);
    assert!(PongMessage::decode_payload(&Envelope::parse(&body).unwrap()).is_err());
}

#[test]
fn an_oversized_frame_writes_nothing() {
    let mut out = vec![1];
    let message = Message::from(LaneData {
        payload: vec![0; MAX_BODY_LEN],
    });
    assert!(message.encode_frame(Encoding::Protobuf, &mut out).is_err());
    assert_eq!(out, [1]);
}

#[test]
fn protobuf_is_written_and_its_envelope_read_without_allocating() {
    let snapshot = SnapshotMessage {
        entities: vec![entity(); 50],
        ..Default::default()
    };
    let mut body = Vec::with_capacity(16_384);
    let allocations = allocation_counter::measure(|| {
        snapshot.encode_body(Encoding::Protobuf, &mut body).unwrap();
        assert!(body.ends_with(Envelope::parse(&body).unwrap().payload()));
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn tokens_stay_out_of_debug_output() {
    let token = || "secret".to_owned();
    let shown = format!(
        "{:?}",
        (
            AuthRequest {
                token: token(),
                ..Default::default()
            },
            EnterWorldResponse {
                join_token: token(),
                ..Default::default()
            },
            JoinTokenRequest {
                token: token(),
                ..Default::default()
            },
        )
    );
    assert!(!shown.contains("secret"), "{shown}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn json_floats_keep_every_bit(bits: u32) {
        let move_x = f32::from_bits(bits);
        prop_assume!(move_x.is_finite());
        let body = json(InputMessage { move_x, ..Default::default() });
        let input = InputMessage::decode_payload(&Envelope::parse(body.as_bytes())?)?;
        prop_assert_eq!(input.move_x.to_bits(), bits);
    }

    #[test]
    fn whatever_damaged_bytes_decode_to_encodes_stably(
        message in prop::sample::select(cuvara_messages()),
        encoding in prop::sample::select(&BOTH),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut body = encoded(message, encoding);
        for (place, byte) in damage {
            *place.get_mut(&mut body) = byte;
        }
        if let Ok(message) = Message::decode(&body) {
            let once = encoded(message, Encoding::Protobuf);
            prop_assert_eq!(&encoded(Message::decode(&once)?, Encoding::Protobuf), &once);
        }
    }
}

#[test]
fn a_session_reads_a_kick_in_either_encoding_and_leaves_a_snapshot_alone() {
    for encoding in BOTH {
        let read = |body: Vec<u8>| Envelope::parse(&body).unwrap().decode_for_session();
        let kick = KickMessage {
            reason: "duplicate_login".into(),
            ..KickMessage::default()
        };
        assert_eq!(read(encoded(kick.clone(), encoding)), Ok(kick.into()));
        let snapshot = encoded(SnapshotMessage::default(), encoding);
        let number = SnapshotMessage::KIND.number();
        assert_eq!(read(snapshot), Ok(Message::Unknown(number)));
    }
}
