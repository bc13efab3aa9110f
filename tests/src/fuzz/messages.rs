//! Framing, envelopes, and messages in both encodings.

use tickwire_wire::proto::*;
use tickwire_wire::{Encoding, Envelope, FrameDecoder, Message};

use super::recording;
use crate::rig::{Heard, Terms};

const LIMIT: usize = 2000;

/// However a stream is cut up, it gives the frames that a plain reading of it gives.
pub(super) fn frames(input: &[u8]) {
    let Some((&cut, stream)) = input.split_first() else {
        return;
    };
    let (mut decoder, mut unread) = (FrameDecoder::new(), stream);
    decoder.set_limit(LIMIT);
    for piece in stream.chunks(usize::from(cut) + 1) {
        decoder.push(piece);
        loop {
            let stated = unread
                .first_chunk()
                .map(|at| u32::from_be_bytes(*at) as usize);
            match decoder.next_frame() {
                Ok(Some(body)) => {
                    assert_eq!(stated, Some(body.len()));
                    assert_eq!(body, &unread[4..][..body.len()]);
                    unread = &unread[4 + body.len()..];
                    message(body);
                }
                Ok(None) => break,
                Err(_) => return assert!(!(1..=LIMIT).contains(&stated.unwrap())),
            }
        }
        assert!(decoder.buffered() < LIMIT + 4);
    }
}

pub(super) fn json(input: &[u8]) {
    message(&[b"{", input].concat());
}

/// What decodes is written the same way ever after, and a refusal is one line of text.
fn message(body: &[u8]) {
    let encode = |message: &Message, encoding| {
        let mut body = Vec::new();
        message.encode(encoding, &mut body).map(|()| body)
    };
    let envelope = Envelope::parse(body).or_else(|_| Envelope::parse_from_client(body));
    match envelope.and_then(|envelope| envelope.decode()) {
        Ok(message) => {
            let encoding = Encoding::sniff(body).unwrap_or_default();
            let written = encode(&message, encoding).unwrap();
            let again = Message::decode(&written).unwrap();
            assert_eq!(encode(&again, encoding), Ok(written));
            if let Ok(json) = encode(&message, Encoding::Json) {
                Message::decode(&json).unwrap();
            }
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    }
}

pub(super) fn frame_seeds() -> Vec<Vec<u8>> {
    let stream = |messages: &[Message]| {
        let mut stream = vec![6];
        for message in messages {
            message
                .encode_frame(Encoding::Protobuf, &mut stream)
                .unwrap();
        }
        stream
    };
    samples().chunks(2).map(stream).collect()
}

pub(super) fn json_seeds() -> Vec<Vec<u8>> {
    let body = |message: &Message| {
        let mut body = Vec::new();
        message.encode(Encoding::Json, &mut body).ok()?;
        Some(body.split_off(1))
    };
    samples().iter().filter_map(body).collect()
}

/// What clients and gateways send, and what a real server sent in both modes.
pub(super) fn samples() -> Vec<Message> {
    let text = |text: &str| text.to_owned();
    let mut samples: Vec<Message> = vec![
        AuthRequest {
            token: text("a.b.c"),
            protocol_version: 3,
        }
        .into(),
        AuthResponse {
            ok: true,
            user_id: text("é\n"),
            error: text("e"),
            protocol_version: 3,
        }
        .into(),
        EnterWorldRequest {
            map_id: text("map_01"),
            party_id: text("party"),
            character_id: text("mage"),
            client_public_key: vec![9; 32],
        }
        .into(),
        EnterWorldResponse {
            server_public_key: vec![1; 32],
            ..Default::default()
        }
        .into(),
        JoinTokenRequest {
            lane_offer: Some(LaneOffer::default()),
            ..Default::default()
        }
        .into(),
        InputMessage {
            tick: 9,
            move_x: 0.25,
            aim_y: -1e9,
            jump: true,
            ..Default::default()
        }
        .into(),
        ResyncRequest {}.into(),
        PingMessage { timestamp: -1 }.into(),
        PongMessage {
            timestamp: 1,
            server_time: 2,
        }
        .into(),
        CommandRequest {
            seq: 1,
            opcode: 10,
            payload: b"\n\x02hi".into(),
        }
        .into(),
        TransferMapRequest {
            map_id: text("cave"),
            party_id: text(""),
        }
        .into(),
        TransferMapResponse {
            ok: true,
            error: text("e"),
        }
        .into(),
        SealedClientHello {
            public_key: vec![9; 32],
        }
        .into(),
        JoinConfirm {
            join_data: vec![1],
            ..Default::default()
        }
        .into(),
        KickMessage {
            reason: text("duplicate_login"),
            ruling: None,
            transfer: None,
        }
        .into(),
        DisconnectMessage {
            reason: text("server_shutdown"),
        }
        .into(),
    ];
    for terms in [Terms::STOCK, Terms::LANE] {
        for heard in recording::play(terms, Encoding::Protobuf).down {
            if let Heard::Frame(body) = heard {
                samples.push(Message::decode(&body).unwrap());
            }
        }
    }
    samples
}
