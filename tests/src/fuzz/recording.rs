//! A short fight on a real server, as one client saw it. Seeds are cut from it.

use std::sync::Arc;

use tickwire_game::{NetId, StampedInput, TickTime, Update};
use tickwire_replica::internal::{ClassicDecoder, InputEncoder, LaneDecoder};
use tickwire_replica::lane::InputConfig;
use tickwire_rpg::content::AbilityId;
use tickwire_rpg::{Cast, Command, Input, Rpg, RpgAdapter};
use tickwire_wire::internal::lane::{self, channel};
use tickwire_wire::proto::{CommandRequest, DisconnectMessage};
use tickwire_wire::{Encoding, Message, Payload};

use crate::rig::{Heard, Rig, TICK, Terms};

pub(super) const USER: &str = "a";
/// Ticks from one of the client's turns to the next.
pub(super) const TURN: u8 = 4;

pub(super) struct Recording {
    /// What the client sent after its join, turn by turn.
    pub(super) up: Vec<Vec<Heard>>,
    /// What it received, its join included.
    pub(super) down: Vec<Heard>,
}

pub(super) fn adapter() -> Arc<RpgAdapter> {
    Arc::new(RpgAdapter::new(Arc::default()))
}

pub(super) fn play(terms: Terms, encoding: Encoding) -> Recording {
    let mut rig = Rig::new(|config, _| {
        if encoding == Encoding::Json {
            config.protocol = tickwire_server::Protocol::ClassicUnsealed;
        }
    });
    let (other, own) = (rig.join("b", terms), rig.join(USER, terms));
    let mut player = Player::new(USER, terms.offers_lane, encoding);
    let (mut up, mut down) = (Vec::new(), Vec::new());
    for turn in 0..10 {
        rig.sim.suspend(TICK * TURN.into());
        rig.exchange();
        for heard in rig.take_heard(own) {
            player.read(&heard);
            down.push(heard);
        }
        let sent = player.act(
            turn,
            TickTime::new(rig.sim.server(rig.server).world().tick(), 0.5),
        );
        sent.iter().for_each(|message| rig.send(own, message));
        up.push(sent);
        if turn == 7 {
            rig.sim.raw_client(other).send(DisconnectMessage::default());
        }
        rig.exchange();
    }
    Recording { up, down }
}

/// An honest client's codecs.
pub(super) struct Player {
    lane: Option<(LaneDecoder<Rpg>, InputEncoder<Rpg>)>,
    classic: ClassicDecoder<Rpg>,
    encoding: Encoding,
    others: Vec<NetId>,
}

impl Player {
    pub(super) fn new(user_id: &str, on_lane: bool, encoding: Encoding) -> Self {
        Self {
            lane: on_lane.then(|| {
                (
                    LaneDecoder::new(),
                    InputEncoder::new(InputConfig::default()),
                )
            }),
            classic: ClassicDecoder::new(adapter(), user_id),
            encoding,
            others: Vec::new(),
        }
    }

    /// Panics on anything that would end a real client's session.
    pub(super) fn read(&mut self, heard: &Heard) {
        let mut update = Update::default();
        match (heard, &mut self.lane) {
            (Heard::Unreliable(channel::STATE, packet), Some((decoder, _))) => {
                decoder.handle_packet(packet, &mut update).unwrap();
            }
            (Heard::Frame(body), lane) => match (Message::decode(body).unwrap(), lane) {
                (Message::Snapshot(_), _) => {
                    self.classic.decode(body, &mut update).unwrap();
                }
                (Message::LaneData(data), Some((decoder, _))) => {
                    decoder.handle_reliable(&data.payload, &mut update).unwrap();
                }
                _ => {}
            },
            _ => {}
        }
        let others = update.entities.iter().filter(|entity| !entity.controlled);
        self.others.extend(others.map(|entity| entity.id));
    }

    fn act(&mut self, turn: u32, now: TickTime) -> Vec<Heard> {
        let target = self.others.get(turn as usize).copied();
        let input = Input {
            direction: [0.6, turn as f32 / -20.0],
            jump: (turn == 2).into(),
            attack: target.into(),
            cast: Some(Cast {
                ability: AbilityId(turn % 4 + 1),
                target,
                aim: [1.0, 0.5, 0.0],
            })
            .into(),
        };
        let mut input = StampedInput::new(now.tick() + 2, input);
        input.view_time = Some(now);
        let command = match turn {
            1 => Some(Command::Say("hello".into())),
            5 => Some(Command::Warp([3.0, -2.0])),
            _ => None,
        };

        let mut sent = Vec::new();
        let command = if let Some((decoder, inputs)) = &mut self.lane {
            let (mut ack, mut packet) = (Vec::new(), Vec::new());
            decoder.write_ack(&mut ack);
            inputs.push(input).unwrap();
            inputs.write(&mut packet);
            sent.push(Heard::Unreliable(channel::ACK, ack));
            sent.push(Heard::Unreliable(channel::INPUT, packet));
            command.map(|command| (lane::OPCODE, tickwire_delta::encode(&command).unwrap()))
        } else {
            sent.push(self.frame(&self.classic.write_input(&input)));
            command.and_then(|command| self.classic.write_command(&command))
        };
        if let Some((opcode, payload)) = command {
            sent.push(Heard::Unreliable(channel::MESSAGE, payload.clone()));
            sent.push(self.frame(&CommandRequest {
                seq: turn,
                opcode,
                payload,
            }));
        }
        sent
    }

    fn frame(&self, message: &impl Payload) -> Heard {
        let mut body = Vec::new();
        message.encode_body(self.encoding, &mut body).unwrap();
        Heard::Frame(body)
    }
}

/// The lane, and classic mode in each encoding.
pub(super) const MODES: [(Terms, Encoding); 3] = [
    (Terms::LANE, Encoding::Protobuf),
    (Terms::STOCK, Encoding::Protobuf),
    (Terms::STOCK, Encoding::Json),
];
