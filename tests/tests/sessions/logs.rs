//! What whole sessions leave in logs and in `Debug` output.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use tickwire::client::DevAuth;
use tickwire::prelude::*;
use tickwire::rpg::{Rpg, RpgAdapter};
use tickwire::seal::{DatagramKey, Secrets};
use tickwire::server::{Admission, GatewayConfig};
use tickwire::sim::Simulation;
use tracing::Dispatch;

use crate::ferry::{FERRY, Harbour, Role, Thing};
use crate::support::*;

/// Starts a line of its own, and clears the screen.
const HOSTILE: &str = "x\nFORGED \u{1b}[2J";

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Plays in both modes and ends badly, and gives the `Debug` output of everything involved.
fn play() -> String {
    let [login, join, wrong] =
        ["hush-1", "hush-2", "hush-3"].map(|text| Secrets::parse(text).unwrap());
    let (mut sim, key) = (Simulation::new(3), DatagramKey::parse("hush-4").ok());
    let gateway = GatewayConfig::new(login.clone(), join.clone());
    let server = rpg_server("map_01").configure(|config| {
        config.admission = Admission::Tokens(join);
        config.transport.datagram_key = key.clone();
    });
    let mut shown = format!("{gateway:?} {server:?}");
    sim.restart_gateway(gateway).unwrap();
    let server = sim.add_server(server).unwrap();

    for (nth, secrets) in [login.clone(), login, wrong].into_iter().enumerate() {
        let auth = DevAuth::with_secrets(format!("{HOSTILE}{nth}"), secrets);
        shown += &format!("{auth:?}");
        let client = ClientBuilder::gateway(Rpg::default(), sim.gateway_address(), auth)
            .classic(Arc::new(RpgAdapter::new(Arc::default())))
            .configure(|config| config.transport.datagram_key = key.clone())
            .configure(classic_if(nth > 0));
        shown += &format!("{client:?}");
        sim.add_client(client, link(0.0)).unwrap();
    }
    for _ in 0..20 {
        sim.run_for(SECOND / 20);
        shown += &format!("{:?} {:?}", sim.gateway(), sim.server(server));
    }
    let world = sim.server_mut(server).world_mut();
    let players: Vec<_> = world.players().map(|(player, _)| player).collect();
    assert_eq!(
        players
            .iter()
            .filter(|player| world.kick(**player, HOSTILE).is_ok())
            .count(),
        2
    );
    sim.run_for(SECOND);
    for client in sim.clients() {
        let (events, client) = (events(&mut sim, client), sim.client(client));
        shown += &format!("{events:?} {client:?} {}", client.stats());
    }
    shown
}

/// What is logged, at every level, while `run` runs.
pub(crate) fn logged(run: impl FnOnce()) -> String {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_writer(move || writer.clone());
    // With only one subscriber alive, another test's thread could switch a call site off for good.
    let _second = Dispatch::new(tracing::subscriber::NoSubscriber::new());
    tracing::subscriber::with_default(subscriber.finish(), run);
    String::from_utf8(log.0.lock().unwrap().clone()).unwrap()
}

#[test]
fn no_secret_or_token_shows_and_a_peers_text_stays_text() {
    let mut shown = String::new();
    let log = logged(|| shown = play());
    for text in [shown, log] {
        assert!(text.contains(r"x\nFORGED"), "{text}");
        // Every token starts with `eyJ`. Either could also be shown as a list of bytes.
        for secret in [
            "hush",
            "104, 117, 115, 104",
            "eyJ",
            "101, 121, 74",
            "\nFORGED",
            "\u{1b}[2J",
        ] {
            assert!(!text.contains(secret), "{secret:?} in {text}");
        }
    }
}

#[test]
fn a_correction_is_logged_with_the_field_that_differed() {
    let log = logged(|| {
        let mut sim = Simulation::new(3);
        let server = sim
            .add_server(ServerBuilder::new(FERRY, Harbour::default()))
            .unwrap();
        let ann = ClientBuilder::direct(FERRY, server.address());
        let ann = sim.add_client(ann.join_data(Role::Sailor("ann".into())), link(0.0));
        await_world(&mut sim, ann.unwrap(), 2 * SECOND);
        sim.run_for(SECOND);
        for (_, thing) in sim.server_mut(server).world_mut().entities_mut() {
            if let Thing::Sailor { flares, .. } = thing {
                *flares = 0;
            }
        }
        sim.run_for(SECOND);
    });
    let mut corrections = log
        .lines()
        .filter(|line| line.contains("corrected a prediction"));
    assert!(corrections.any(|line| line.contains("flares")), "{log}");
}

#[test]
fn the_log_says_why_a_player_lacks_entities() {
    let log = logged(|| {
        let mut sim = Simulation::new(3);
        let server = ServerBuilder::new(FERRY, Harbour::default());
        let server = server
            .configure(|all| (all.world.interest_radius, all.lane_snapshots.budget) = (100.0, 1));
        let server = sim.add_server(server).unwrap();
        for x in [1.0, 2.0, 3.0] {
            sim.server_mut(server).world_mut().spawn(Thing::Wall { x });
        }
        for role in [Role::Spectator, Role::Sailor("ann".into())] {
            let client = ClientBuilder::direct(FERRY, server.address()).join_data(role);
            sim.add_client(client, link(0.0)).unwrap();
        }
        sim.run_for(SECOND);
    });
    for cause in ["has no viewpoint", "entities wait for a later snapshot"] {
        assert!(log.contains(cause), "{cause:?} is not in {log}");
    }
}
