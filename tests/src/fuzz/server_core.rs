//! A game server whose clients hold valid tokens and keys, and do anything in any order.

use std::time::Duration;

use tickwire_game::Game;
use tickwire_rpg::Rpg;
use tickwire_server::ServerEvent;
use tickwire_wire::Encoding;

use super::messages::samples;
use super::recording::{self, MODES, Player, TURN};
use super::script::{Script, steps};
use crate::rig::{Heard, Rig, TICK, Terms, address};

const PRESENT: u8 = 0;
const GREET: u8 = 1;
const CONFIRM: u8 = 2;
const FRAME: u8 = 3;
const UNRELIABLE: u8 = 4;
const WAIT: u8 = 5;
const DATAGRAM: u8 = 6;
const SPOOF: u8 = 7;
const MOVE: u8 = 8;
const DEAFEN: u8 = 9;
const REDIAL: u8 = 10;

/// Bits of an operation: the second peer does it; on the first step, the server does not seal.
const SECOND: u8 = 0x10;
const UNSEALED: u8 = 0x80;

/// Bits of the argument of [`PRESENT`].
const LANE: u8 = 1;
const BOUND: u8 = 2;
const JSON: u8 = 4;
const OTHER_USER: u8 = 8;
const VERSION_2: u8 = 16;

/// A bystander plays on and can decode what it is sent, the world stays finite, and every session that began ends once.
pub(super) fn run(input: &[u8]) {
    let sealed = input.first().is_none_or(|first| first & UNSEALED == 0);
    let mut rig = Rig::new(|config, _| {
        (config.sealed, config.capacity) = (sealed, 3);
        config.reconnect_hold = Duration::from_secs(2);
    });
    let bystander = rig.join("bystander", Terms::LANE);
    let peers = [rig.dial(), rig.dial()];
    let mut reader = Player::new("bystander", sealed, Encoding::Protobuf);

    for (operation, argument, bytes) in steps(input) {
        let index = peers[usize::from(operation & SECOND != 0)];
        // Only the lane withstands datagrams from its own address.
        let victim = rig.peers[if sealed { bystander } else { index }].address;
        let peer = &mut rig.peers[index];
        match operation % 16 {
            PRESENT => {
                let has = |bit| argument & bit != 0;
                peer.encoding = if has(JSON) {
                    Encoding::Json
                } else {
                    Encoding::Protobuf
                };
                let terms = Terms {
                    offers_lane: has(LANE),
                    bound: has(BOUND),
                    version: 3 - u32::from(has(VERSION_2)),
                };
                let initial = if has(OTHER_USER) { "o" } else { "a" };
                peer.present(
                    &format!("{initial}{}", String::from_utf8_lossy(bytes)),
                    terms,
                );
            }
            GREET => peer.greet(),
            CONFIRM => peer.confirm(bytes.into()),
            FRAME => drop(peer.link().send_frame(bytes)),
            UNRELIABLE => peer.send_unreliable(argument, bytes),
            DATAGRAM => rig
                .server
                .handle_datagram(rig.now, peer.address, &mut bytes.to_vec()),
            SPOOF => rig
                .server
                .handle_datagram(rig.now, victim, &mut bytes.to_vec()),
            MOVE => peer.address = address(100 + index as u8, argument.into()),
            DEAFEN => peer.deaf ^= true,
            REDIAL => rig.redial(index),
            WAIT | 11.. => rig.now += TICK * u32::from(argument % 128),
        }
        rig.exchange();
        rig.peers[bystander]
            .heard
            .iter()
            .for_each(|heard| reader.read(heard));
        rig.peers.iter_mut().for_each(|peer| peer.heard.clear());
    }

    let player = rig.server.player_of("bystander").unwrap();
    assert!(rig.server.player_stats(player).is_some());
    let positions = rig
        .server
        .world()
        .entities()
        .filter_map(|(_, entity)| Rpg::position(entity));
    assert!(positions.flatten().all(f32::is_finite));

    rig.server.shut_down();
    let mut open = Vec::new();
    while let Some(event) = rig.server.poll_event() {
        match event {
            ServerEvent::Joined { player, .. } => open.push(player),
            ServerEvent::Ended { player, .. } => {
                open.remove(open.iter().position(|one| *one == player).unwrap());
            }
        }
    }
    assert_eq!((open.len(), rig.server.stats().world.players), (0, 0));
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (terms, encoding) in MODES {
        let mut joined = Script::default();
        for (peer, user) in [(SECOND, OTHER_USER), (0, 0)] {
            match (terms.offers_lane, encoding) {
                (true, _) => joined
                    .step(peer | PRESENT, user | LANE | BOUND, [])
                    .step(peer | GREET, 0, [])
                    .step(peer | CONFIRM, 0, []),
                (_, Encoding::Protobuf) => {
                    joined
                        .step(peer | PRESENT, user, [])
                        .step(peer | GREET, 0, [])
                }
                _ => joined.step(peer | PRESENT | UNSEALED, user | JSON, []),
            };
        }

        let mut fight = joined.clone();
        for turn in recording::play(terms, encoding).up {
            fight.step(WAIT, TURN, []);
            for sent in turn {
                match sent {
                    Heard::Frame(body) => fight.step(FRAME, 0, body),
                    Heard::Unreliable(channel, bytes) => fight.step(UNRELIABLE, channel, bytes),
                };
            }
        }
        let mut talk = joined.clone();
        for message in &samples()[4..16] {
            let mut body = Vec::new();
            message.encode(encoding, &mut body).ok();
            talk.step(FRAME, 0, body);
        }
        let opener = b"\x01\0\0\0\x51\0\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\x06\0\0\0\0\0\0\x02\x08\x05";
        joined
            .step(MOVE, 1, [])
            .step(SPOOF, 0, opener)
            .step(SECOND | DATAGRAM, 0, opener);
        joined
            .step(DEAFEN, 0, [])
            .step(WAIT, 127, [])
            .step(WAIT, 127, [])
            .step(WAIT, 127, []);
        joined
            .step(REDIAL, 0, [])
            .step(PRESENT, VERSION_2, [b'u'; 500])
            .step(GREET, 0, [])
            .step(WAIT, 7, []);
        seeds.extend([fight.0, talk.0, joined.0]);
    }
    seeds
}
