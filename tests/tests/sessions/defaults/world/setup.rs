//! What is refused before play begins.

use std::sync::Arc;

use tickwire::client::{ConnectError, Reason};
use tickwire::prelude::*;
use tickwire::rpg::content::Content;
use tickwire::rpg::{Map, Rpg, RpgAdapter, RpgRules};
use tickwire::sim::Simulation;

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
        let reason = events(&mut sim, client)
            .into_iter()
            .find_map(|event| match event {
                Event::ConnectFailed(ConnectError::Refused { error, .. }) => Some(error),
                _ => None,
            });
        assert_eq!(reason, refused.then_some(Reason::DataMismatch));
    }
}
