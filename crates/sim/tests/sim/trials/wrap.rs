//! Counters and clocks that cross 2^16, 2^31 and 2^32 in mid-play.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tickwire_client::{ClientBuilder, Event};
use tickwire_game::NetId;
use tickwire_replica::Audience;
use tickwire_server::ServerBuilder;
use tickwire_sim::{ClientId, Conditions, FaultConfig, FaultRun, ServerId, Simulation, Trial};

use super::setup::{EDGES, YardTrial};
use super::yard::{Body, Letter, Steering, Thing, Yard};
use crate::seconds;

const BEAT: Duration = Duration::from_millis(250);
const DAY: Duration = Duration::from_secs(86_400);
/// The paint of an entity that lies idle across the wrap, before and after it wakes.
const IDLE: i32 = 1000;
const AWAKE: i32 = 1001;

/// One client in each mode, on a lossy link, whose sessions outlast a day of silence.
struct Play {
    sim: Simulation<Yard>,
    server: ServerId,
    clients: [ClientId; 2],
    idle: NetId,
}

impl Play {
    fn new(trial: YardTrial, server: ServerBuilder<Yard>) -> Self {
        let mut sim = Simulation::new(3);
        let server = server.classic(Arc::new(Yard)).configure(|config| {
            // Short enough for generations to rise, and long enough for a shot's end to arrive.
            config.world.id_reuse_delay = 3 * BEAT;
            config.heartbeat.timeout = DAY;
            let link = &mut config.transport.link;
            (link.silence_timeout, link.stall_timeout) = (DAY, DAY);
        });
        let server = sim.add_server(server).unwrap();
        let clients = [true, false].map(|lane| {
            let client = ClientBuilder::direct(Yard, server.address()).classic(Arc::new(Yard));
            let client = trial.plain_client(client).configure(|config| {
                if !lane {
                    config.protocol = tickwire_client::Protocol::ClassicSealed;
                }
                config.heartbeat.timeout = DAY;
                let link = &mut config.transport.link;
                (link.silence_timeout, link.stall_timeout) = (DAY, DAY);
            });
            let client = sim.add_client(client, Conditions::mobile()).unwrap();
            let frames = tickwire_sim::Frames::per_second(30);
            sim.set_frames(client, frames).map(|()| client).unwrap()
        });
        let idle = sim.server_mut(server).world_mut().spawn(Thing::from(Body {
            paint: IDLE,
            ..Body::default()
        }));
        sim.run_for(seconds(1.0));
        Self {
            sim,
            server,
            clients,
            idle,
        }
    }

    /// Plays for 6 s, and returns everything that the clients drew and were told, without ids.
    fn transcript(&mut self) -> Vec<String> {
        let (sim, mut lines, mut told) = (&mut self.sim, Vec::new(), 0);
        for beat in 0..24 {
            let busy = beat < 18;
            let world = sim.server_mut(self.server).world_mut();
            if busy {
                world.emit((beat, None), Audience::All).unwrap();
                let position = [beat as f32, 1.0];
                world.spawn(Thing::from(Body {
                    position,
                    ..Body::default()
                }));
            } else {
                world.entity_mut(self.idle).unwrap().paint = AWAKE;
            }
            for client in self.clients {
                let client = sim.client_mut(client);
                let (direction, padding) = ([if beat % 4 < 2 { 1.0 } else { -1.0 }, 0.0], vec![]);
                client.set_input(Steering {
                    direction,
                    fire: busy,
                    ..Steering::default()
                });
                if busy {
                    let number = beat * 7 + 1;
                    client.command(&Letter { number, padding }).unwrap();
                }
                let first = lines.len();
                lines.extend(client.entities().map(|drawn| format!("{:?}", drawn.state)));
                lines[first..].sort_unstable();
                while let Some(event) = client.poll_event() {
                    assert!(!matches!(event, Event::Disconnected(_)), "{event:?}");
                    let number = YardTrial::default().number_in(&event);
                    told += number.iter().count();
                    lines.extend(number.map(|number| number.to_string()));
                }
            }
            sim.run_for(BEAT);
        }
        assert_eq!(told, 2 * 2 * 18, "an event or a reply is missing");
        for client in self.clients {
            let mut drawn = sim.client(client).entities();
            assert!(drawn.any(|entity| entity.state.paint == AWAKE));
        }
        lines
    }
}

#[test]
fn ticks_packets_and_ids_play_across_an_edge_as_from_zero() {
    let zero = YardTrial::default();
    let expected = Play::new(zero, zero.plain_server()).transcript();
    for edge in EDGES {
        let trial = YardTrial {
            attaches: false,
            edge: Some(edge),
            hides: false,
            shares: false,
        };
        let old_generations = trial.plain_server().configure(|config| {
            config.world.first_id = NetId::new(0, (edge - 2) as u32);
        });
        for server in [trial.plain_server(), old_generations] {
            let mut play = Play::new(trial, server);
            let tick = |play: &Play| play.sim.server(play.server).world().tick().0;
            assert!(tick(&play) < edge);
            assert_eq!(play.transcript(), expected, "at {edge}");
            assert!(tick(&play) > edge);
        }
    }
}

#[test]
fn a_session_plays_on_when_its_age_in_milliseconds_crosses_an_edge() {
    for edge in EDGES {
        let trial = YardTrial::default();
        let mut play = Play::new(trial, trial.plain_server());
        // Sleep is the quick way to grow old. The link has to be heard from once a day.
        let just_under = Duration::from_millis(edge - 3000);
        while let Some(rest) = just_under.checked_sub(play.sim.now()) {
            play.sim.suspend(rest.min(DAY / 8));
            play.sim.run_for(seconds(0.5));
            for client in play.clients {
                let stats = play.sim.client(client).stats();
                assert!(stats.mode.is_some(), "{:?}: {stats}", play.sim.now());
            }
        }
        play.transcript();
    }
}

#[test]
fn tokens_work_when_the_date_in_seconds_crosses_an_edge() {
    for edge in [1 << 31, 1 << 32] {
        let mut config = FaultConfig::default();
        config.date = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(edge - 1));
        let trial = YardTrial::default();
        let mut run = FaultRun::new(&trial, edge, config);
        run.run_for(seconds(3.0)).unwrap();
        run.finish().unwrap();
    }
}
