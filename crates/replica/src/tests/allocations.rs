use std::collections::VecDeque;

use allocation_counter::measure;
use tickwire_game::{StampedInput, Tick, Update};

use super::arena::{Arena, Event, Input, Role, Thing, body_at, realm, shooting};
use super::link::Random;
use crate::internal::{InputDecoder, InputEncoder, LaneDecoder, LaneEncoder, Realm};
use crate::lane::{InputConfig, LaneConfig};
use crate::{Audience, PlayerId, WorldConfig};

/// Both ends of a session that loses every seventh packet, with no allocation of its own.
struct Session {
    realm: Realm<Arena>,
    player: PlayerId,
    encoder: LaneEncoder<Arena>,
    decoder: LaneDecoder<Arena>,
    inputs: (InputEncoder<Arena>, InputDecoder<Arena>),
    update: Update<Arena>,
    acks_in_flight: VecDeque<Vec<u8>>,
    random: Random,
}

impl Session {
    fn new(bodies: usize, budget: usize) -> Self {
        let mut realm = realm(WorldConfig {
            interest_radius: 50.0,
            ..WorldConfig::default()
        });
        let player = realm.join("user", "", &Role::Fighter).unwrap();
        for nth in 0..bodies {
            realm
                .world_mut()
                .spawn(body_at([nth as f32 / 10.0, 0.0, 0.0]));
        }
        Self {
            realm,
            player,
            encoder: LaneEncoder::new(LaneConfig {
                budget,
                ..LaneConfig::default()
            }),
            decoder: LaneDecoder::new(),
            inputs: (
                InputEncoder::new(InputConfig::default()),
                InputDecoder::new(),
            ),
            update: Update::default(),
            acks_in_flight: (0..3).map(|_| Vec::with_capacity(256)).collect(),
            random: Random::new(1),
        }
    }

    fn run(&mut self, snapshots: usize, shots: u8) {
        for _ in 0..snapshots {
            let tick = self.realm.world().tick().next();
            let mut buffer = self.acks_in_flight.pop_front().unwrap();
            self.encoder.handle_ack(&buffer).unwrap();
            self.send_input(tick, shooting(shots), &mut buffer);

            self.send_snapshot();
            while let Some(packet) = self.encoder.poll_packet() {
                if !tick.0.is_multiple_of(7) {
                    self.decoder
                        .handle_packet(packet, &mut self.update)
                        .unwrap();
                }
            }
            while let Some(message) = self.encoder.poll_reliable() {
                self.decoder
                    .handle_reliable(message, &mut self.update)
                    .unwrap();
            }
            buffer.clear();
            self.decoder.write_ack(&mut buffer);
            self.acks_in_flight.push_back(buffer);
        }
    }

    fn send_snapshot(&mut self) {
        let world = self.realm.world_mut();
        for (_, thing) in world.entities_mut() {
            if let Thing::Body(body) = thing {
                body.position[1] = self.random.within(1.0);
            }
        }
        world.global_mut().score += 1;
        world.emit(Event::Numbered(7), Audience::All).unwrap();
        self.realm.tick();
        self.realm.capture();
        self.encoder
            .encode(self.realm.captured(), self.player)
            .unwrap();
    }

    fn send_input(&mut self, tick: Tick, input: Input, buffer: &mut Vec<u8>) {
        let (encoder, decoder) = &mut self.inputs;
        encoder.push(StampedInput::new(tick, input)).unwrap();
        encoder.acknowledge(tick - 8);
        buffer.clear();
        encoder.write(buffer);
        let accept = |input: StampedInput<Input>| {
            if input.tick == tick {
                self.realm.set_input(self.player, input);
            }
        };
        decoder.decode(buffer, tick, accept).unwrap();
    }
}

#[test]
fn a_warm_session_allocates_nothing() {
    for budget in [8192, 200] {
        let mut session = Session::new(100, budget);
        session.run(200, 0);
        assert_eq!(
            measure(|| session.run(300, 0)).count_total,
            0,
            "budget {budget}"
        );
        assert_eq!(session.decoder.stats().in_view, 101);
    }
}

#[test]
fn steady_spawning_and_despawning_allocates_nothing() {
    let mut session = Session::new(5, 8192);
    session.run(2000, 1);
    assert_eq!(measure(|| session.run(500, 1)).count_total, 0);
}

#[test]
fn an_encoder_with_50_in_view_stays_small_even_if_acknowledgements_stop() {
    for (silence, limit) in [(0, 16_000), (1000, 70_000)] {
        let mut session = Session::new(49, 8192);
        session.run(50, 0);
        for _ in 0..silence {
            session.send_snapshot();
            while session.encoder.poll_reliable().is_some() {}
        }
        let held = -measure(|| drop(session.encoder)).bytes_current;
        assert!((1..limit).contains(&held), "{held} bytes");
    }
}
