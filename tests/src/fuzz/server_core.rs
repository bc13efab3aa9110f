//! A game server whose clients hold valid tokens and keys, and do anything in any order.

use std::time::Duration;

use tickwire_game::Game;
use tickwire_rpg::Rpg;
use tickwire_seal::Entropy;
use tickwire_server::ServerEvent;
use tickwire_sim::{Conditions, Direction};
use tickwire_transport::Dialer;
use tickwire_wire::Encoding;

use super::messages::samples;
use super::recording::{self, MODES, Player, TURN};
use super::script::{Script, steps};
use crate::rig::{Heard, Rig, TICK, Terms};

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
        config.capacity = 3;
        if !sealed {
            config.protocol = tickwire_server::Protocol::ClassicUnsealed;
        }
        config.reconnect_hold = Duration::from_secs(2);
    });
    let bystander = rig.join("bystander", Terms::LANE);
    // The rules hear of a join at the next tick.
    rig.sim.run_for(TICK);
    let (peers, mut deaf) = ([rig.dial(), rig.dial()], [false; 2]);
    let mut entropy = Entropy::from_seed(2);
    let mut reader = Player::new("bystander", sealed, Encoding::Protobuf);

    for (operation, argument, bytes) in steps(input) {
        let nth = usize::from(operation & SECOND != 0);
        let (id, now) = (peers[nth], rig.sim.instant());
        // Only the lane withstands datagrams from its own address.
        let [home, victim] =
            [id, if sealed { bystander } else { id }].map(|id| rig.sim.client_address(id));
        let peer = rig.sim.raw_client(id);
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
                let user = format!("{initial}{}", String::from_utf8_lossy(bytes));
                rig.present(id, &user, terms);
            }
            GREET => peer.greet(),
            CONFIRM => peer.confirm(bytes.into()),
            FRAME => drop(peer.link().send_frame(bytes)),
            UNRELIABLE => rig.send(id, &Heard::Unreliable(argument, bytes.into())),
            DATAGRAM => rig.sim.inject(rig.server, home, bytes),
            SPOOF => rig.sim.inject(rig.server, victim, bytes),
            MOVE => rig.sim.change_address(id),
            DEAFEN => {
                let mut link = Conditions::default();
                deaf[nth] ^= true;
                link.blackout = deaf[nth];
                rig.sim.set_one_way(id, Direction::Down, link).unwrap();
            }
            REDIAL => peer.dialer = Dialer::new(now, Default::default(), entropy.fork()).unwrap(),
            WAIT | 11.. => rig.sim.suspend(TICK * u32::from(argument % 128)),
        }
        rig.exchange();
        (rig.take_heard(bystander).iter()).for_each(|heard| reader.read(heard));
        peers.iter().for_each(|peer| drop(rig.take_heard(*peer)));
    }

    let server = rig.sim.server_mut(rig.server);
    let player = server.player_of("bystander").unwrap();
    assert!(server.player_stats(player).is_some());
    let positions = server
        .world()
        .entities()
        .filter_map(|(_, entity)| Rpg::position(entity));
    assert!(positions.flatten().all(f32::is_finite));

    server.shut_down();
    let mut open = Vec::new();
    while let Some(event) = server.poll_event() {
        match event {
            ServerEvent::Joined { player, .. } => open.push(player),
            ServerEvent::Ended { player, .. } => {
                open.remove(open.iter().position(|one| *one == player).unwrap());
            }
            ServerEvent::SaveLost { .. } | ServerEvent::Panicked(_) => panic!("{event:?}"),
        }
    }
    assert_eq!((open.len(), server.stats().world.players), (0, 0));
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
        let initial = b"\x01\0\0\0\x51\0\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\x06\0\0\0\0\0\0\x02\x08\x05";
        joined
            .step(MOVE, 1, [])
            .step(SPOOF, 0, initial)
            .step(SECOND | DATAGRAM, 0, initial);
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
