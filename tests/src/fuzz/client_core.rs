//! A whole client, prediction included, whose gateway and server have the keys and say anything.

use std::time::Duration;

use tickwire_client::{ClientBuilder, DevAuth};
use tickwire_rpg::content::AbilityId;
use tickwire_rpg::{Cast, Command, Input, Rpg};
use tickwire_seal::Claims;
use tickwire_sim::{ClientId, Conditions, Frames, ServerId, Simulation};
use tickwire_transport::Channel;
use tickwire_wire::proto::{AuthResponse, EnterWorldResponse};
use tickwire_wire::{Encoding, Message, Payload};

use super::recording::{self, MODES, TURN, adapter};
use super::script::{Script, steps};
use crate::rig::{Heard, TICK, secrets, wall};

const GATEWAY: u8 = 0;
const REPLY: u8 = 1;
const FRAME: u8 = 2;
const UNRELIABLE: u8 = 3;
const WAIT: u8 = 4;
const PLAY: u8 = 5;
const GATEWAY_END: u8 = 6;
const LEAVE: u8 = 7;

/// On the first step: the client does not seal.
const UNSEALED: u8 = 0x80;
const FRAME_TIME: Duration = Duration::from_millis(1);

pub(super) fn run(input: &[u8]) {
    play(input);
}

fn play(input: &[u8]) -> Ends {
    let mut ends = Ends::new(input.first().is_none_or(|first| first & UNSEALED == 0));
    for (operation, argument, bytes) in steps(input) {
        ends.step(operation % 8, argument, bytes);
        ends.sim.run_for(FRAME_TIME);
        let client = ends.sim.client_mut(ends.client);
        while client.poll_event().is_some() {}
        client.entities().for_each(drop);
        let status = client.stats().to_string();
        assert!(!status.contains(char::is_control), "{status:?}");
    }
    ends
}

struct Ends {
    sim: Simulation<Rpg>,
    client: ClientId,
    server: ServerId,
}

impl Ends {
    fn new(sealed: bool) -> Self {
        let mut sim = Simulation::starting_on(wall(), 1);
        let server = sim.add_raw_server(Default::default()).unwrap();
        // The input says everything but the hello, for which it would need the keys.
        sim.raw_server(server).set_script(|_, replies| {
            replies.retain(|reply| matches!(reply, Message::SealedServerHello(_)));
        });
        let client = ClientBuilder::gateway(Rpg::default(), server.address(), DevAuth::new("a"))
            .classic(adapter())
            .configure(|config| {
                if !sealed {
                    config.protocol = tickwire_client::Protocol::ClassicUnsealed;
                }
            });
        let client = sim.add_client(client, Conditions::default()).unwrap();
        (sim.set_frames(client, Frames::repeating([FRAME_TIME]))).unwrap();
        sim.run_for(TICK);
        Self {
            sim,
            client,
            server,
        }
    }

    fn step(&mut self, operation: u8, argument: u8, bytes: &[u8]) {
        let server = self.sim.raw_server(self.server);
        match operation {
            GATEWAY => server.send_as_gateway(bytes),
            // Sent as a message, so that it gets the one field that a script cannot know.
            REPLY => _ = Message::decode(bytes).map(|reply| server.send(reply)),
            FRAME => _ = server.link().map(|link| link.send_frame(bytes)),
            UNRELIABLE => {
                let channel = Channel::new(argument % 8).unwrap();
                _ = server
                    .link()
                    .map(|link| link.send_unreliable(channel, bytes));
            }
            WAIT => self.sim.suspend(TICK * argument.into()),
            PLAY => {
                let client = self.sim.client_mut(self.client);
                let target = client.controlled().next();
                let ability = AbilityId(u32::from(argument % 5));
                client.set_input(Input {
                    cast: Some(Cast {
                        ability,
                        target,
                        aim: [4.0, 0.0, 0.0],
                    })
                    .into(),
                    ..Input::walk([1.0, 0.0])
                });
                client.command(&Command::Say("hello".into())).ok();
            }
            GATEWAY_END => server.close_gateway(),
            LEAVE.. => self.sim.client_mut(self.client).transfer("cave"),
        }
    }
}

fn body(message: &impl Payload) -> Vec<u8> {
    let mut body = Vec::new();
    message.encode_body(Encoding::Protobuf, &mut body).unwrap();
    body
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let logged_in = AuthResponse {
        ok: true,
        protocol_version: 3,
        ..Default::default()
    };
    let ticket = EnterWorldResponse {
        server_addr: Ends::new(true).server.address().to_string(),
        join_token: secrets().sign(&Claims::join("a", "game-1", "id", wall())),
        transport: "kcp".into(),
        ..Default::default()
    };
    let seed = |(terms, encoding)| {
        let mut script = Script::default();
        let flags = if encoding == Encoding::Json {
            UNSEALED
        } else {
            0
        };
        script
            .step(GATEWAY | flags, 0, body(&logged_in))
            .step(GATEWAY, 0, body(&ticket));
        for (nth, heard) in (0..).zip(recording::play(terms, encoding).down) {
            let is_snapshot = match heard {
                Heard::Unreliable(channel, bytes) => {
                    script.step(UNRELIABLE, channel, bytes);
                    channel == tickwire_wire::internal::lane::channel::STATE
                }
                Heard::Frame(bytes) => {
                    let message = Message::decode(&bytes).unwrap();
                    match message {
                        Message::SealedServerHello(_) => continue,
                        Message::JoinTokenResp(_) => script.step(REPLY, 0, bytes),
                        _ => script.step(FRAME, 0, bytes),
                    };
                    matches!(message, Message::Snapshot(_))
                }
            };
            if is_snapshot {
                script.step(PLAY, nth, []).step(WAIT, TURN, []);
            }
        }
        script.0
    };
    MODES.map(seed).into()
}

#[test]
fn the_seeds_get_into_the_world_and_draw_it() {
    for seed in seeds() {
        let ends = play(&seed);
        let client = ends.sim.client(ends.client);
        let stats = client.stats();
        assert!(stats.snapshots >= 9, "{stats}");
        assert_eq!(stats.undecodable, 0);
        assert!(client.entities().count() >= 3, "{stats}");
    }
}
