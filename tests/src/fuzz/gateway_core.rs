//! A gateway whose clients hold valid login tokens, and do anything in any order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwire_fleet::{GatewayConfig, GatewayCore, GatewayOutput, MemoryRegistry};
use tickwire_seal::{Claims, Entropy, Secrets};
use tickwire_server::{Directory, ServerInfo};
use tickwire_wire::internal::write_frame;
use tickwire_wire::proto::{AuthRequest, EnterWorldRequest};
use tickwire_wire::{Encoding, FrameDecoder, Message};

use super::messages::samples;
use super::script::{Script, steps};
use crate::rig::{address, wall};

const OPEN: u8 = 0;
const LOG_IN: u8 = 1;
const FRAME: u8 = 2;
const BYTES: u8 = 3;
const HANG_UP: u8 = 4;
const WAIT: u8 = 5;

/// Replies are whole frames, and only a connection that logged in is given a join token.
pub(super) fn run(input: &[u8]) {
    let (registry, start) = (Arc::new(MemoryRegistry::new()), Instant::now());
    let mut server = ServerInfo::new("game-1", "192.0.2.1:9000", 2);
    server.maps.push("map_01".into());
    let mut config = GatewayConfig::default();
    config.login_secrets = Secrets::parse("a secret that signs no seed").unwrap();
    let secrets = config.login_secrets.clone();
    let mut gateway =
        GatewayCore::simulated(config, registry.clone(), Entropy::from_seed(1)).unwrap();
    let (mut now, mut connections, mut logged_in) = (start, [None; 4], Vec::new());

    for (operation, argument, bytes) in steps(input) {
        let (slot, mut stream) = (&mut connections[usize::from(argument % 4)], Vec::new());
        match operation % 6 {
            OPEN => {
                slot.take().inspect(|old| gateway.handle_closed(*old));
                *slot = gateway.handle_open(address(argument / 4, 0).ip(), now);
            }
            LOG_IN => {
                let token = secrets.sign(&Claims::login(String::from_utf8_lossy(bytes), wall()));
                let request = AuthRequest {
                    token,
                    protocol_version: u32::from(argument / 4 % 5),
                };
                Message::from(request)
                    .encode_frame(Encoding::Protobuf, &mut stream)
                    .unwrap();
                logged_in.extend(*slot);
            }
            FRAME => drop(write_frame(bytes, &mut stream)),
            BYTES => stream.extend(bytes),
            HANG_UP => slot.iter().for_each(|key| gateway.handle_closed(*key)),
            WAIT.. => now += Duration::from_millis(u64::from(argument).pow(2)),
        }
        registry.register(&server, now);
        if let Some(connection) = *slot {
            gateway.handle_bytes(connection, &stream, now, wall() + (now - start));
        }
        gateway.handle_timeout(now, wall() + (now - start));
        while let Some(output) = gateway.poll_output() {
            if let GatewayOutput::Send {
                connection, bytes, ..
            } = output
            {
                let mut frames = FrameDecoder::new();
                frames.push(bytes);
                while let Some(body) = frames.next_frame().unwrap() {
                    if let Message::EnterWorldResp(reply) = Message::decode(body).unwrap() {
                        assert!(reply.join_token.is_empty() || logged_in.contains(&connection));
                    }
                }
                assert_eq!(frames.buffered(), 0);
            }
        }
    }
    connections
        .into_iter()
        .flatten()
        .for_each(|key| gateway.handle_closed(key));
    assert_eq!(
        (gateway.stats().connections, gateway.stats().sessions),
        (0, 0)
    );
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let enter = EnterWorldRequest {
        map_id: "map_01".into(),
        ..Default::default()
    };
    let messages = [&[enter.into()], &samples()[..16]].concat();
    let seed = |encoding| {
        let mut script = Script::default();
        for (slot, user) in (12..).zip(["a", "b", "a", "c"]) {
            script.step(OPEN, slot, []).step(LOG_IN, slot, user);
            for message in messages.iter().take(if slot == 15 { 17 } else { 1 }) {
                let mut body = Vec::new();
                message.encode(encoding, &mut body).ok();
                script.step(FRAME, slot, body);
            }
        }
        script
            .step(BYTES, 1, [0, 0, 1])
            .step(WAIT, 120, [])
            .step(HANG_UP, 2, []);
        script.0
    };
    vec![seed(Encoding::Protobuf), seed(Encoding::Json)]
}
