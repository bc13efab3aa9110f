//! What is refused before play begins.

use std::sync::Arc;

use tickwire::client::Reason;
use tickwire::delta::View;
use tickwire::prelude::*;
use tickwire::replica::classic::{ClassicAdapter, EntityRecord, InputRecord};
use tickwire::rpg::content::Content;
use tickwire::rpg::{Map, Rpg, RpgAdapter, RpgRules};
use tickwire::server::ServerConfig;
use tickwire::sim::{SimError, Simulation};
use tickwire::{client, server};

use crate::ferry::{FERRY, Ferry, Harbour, Input, Thing};
use crate::support::*;

#[test]
fn a_client_of_the_built_in_game_with_another_map_or_other_content_is_refused() {
    let mut no_abilities = Content::default();
    no_abilities.abilities.clear();
    let yard = || Rpg::new(Map::obstacles());
    for (game, refused) in [
        (yard(), false),
        (Rpg::default(), true),
        (yard().with_content(no_abilities), true),
    ] {
        let (mut sim, hosted, game) = (Simulation::new(3), Arc::new(yard()), Arc::new(game));
        let server = ServerBuilder::new(Arc::clone(&hosted), RpgRules::default());
        let server = server.classic(Arc::new(RpgAdapter::new(hosted)));
        let server = sim.add_server(server).unwrap();
        let client = ClientBuilder::direct(Arc::clone(&game), server.address());
        let client = client.classic(Arc::new(RpgAdapter::new(game)));
        let client = sim.add_client(client, link(0.0)).unwrap();
        sim.run_for(2 * SECOND);
        let reason = first_refusal(&mut sim, client);
        assert_eq!(reason, refused.then_some(Reason::DataMismatch));
    }
}

fn refused_setting<T>(outcome: Result<T, SimError>) -> Option<String> {
    match outcome.err()? {
        SimError::Server(server::SetupError::Config(error))
        | SimError::Client(client::SetupError::Config(error)) => Some(error.setting().to_owned()),
        other => panic!("{other}"),
    }
}

#[test]
fn a_setting_of_the_world_that_makes_no_sense_is_named() {
    type Change = fn(&mut ServerConfig);
    let changes: [(&str, Change); 5] = [
        ("world.interest_radius", |all| {
            all.world.interest_radius = f32::NAN
        }),
        ("world.interest_radius", |all| {
            all.world.interest_radius = -1.0
        }),
        ("world.interest_hysteresis", |all| {
            all.world.interest_hysteresis = 5.0
        }),
        ("world.max_events", |all| all.world.max_events = 0),
        ("lane_snapshots.max_packet", |all| {
            all.lane_snapshots.max_packet = 50
        }),
    ];
    for (setting, change) in changes {
        let server = ServerBuilder::new(FERRY, Harbour::default()).configure(change);
        let outcome = Simulation::new(1).add_server(server);
        assert_eq!(refused_setting(outcome).as_deref(), Some(setting));
    }
}

/// The value is whether it agrees to do without the weather and the roles.
struct Adapter(bool);

impl ClassicAdapter<Ferry> for Adapter {
    fn omits_global_and_join_data(&self) -> bool {
        self.0
    }

    fn write_entity(&self, _: &Thing, _: View, _: &mut EntityRecord) -> bool {
        false
    }

    fn read_entity(&self, _: &EntityRecord) -> Option<Thing> {
        None
    }

    fn write_input(&self, _: &Input) -> InputRecord {
        InputRecord::default()
    }

    fn read_input(&self, _: &InputRecord, held: &Input) -> Input {
        held.clone()
    }
}

#[test]
fn classic_mode_leaves_out_global_state_and_join_data_only_by_consent() {
    for (consents, refused) in [(false, Some("classic")), (true, None)] {
        let (mut sim, adapter) = (Simulation::new(1), Arc::new(Adapter(consents)));
        let server = ServerBuilder::new(FERRY, Harbour::default()).classic(adapter.clone());
        assert_eq!(refused_setting(sim.add_server(server)).as_deref(), refused);
        let client = ClientBuilder::direct(FERRY, "127.0.0.1:9000").classic(adapter);
        assert_eq!(
            refused_setting(sim.add_client(client, link(0.0))).as_deref(),
            refused
        );
    }
}
