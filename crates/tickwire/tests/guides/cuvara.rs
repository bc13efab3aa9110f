use std::sync::Arc;
use std::time::Duration;

use tickwire::client::{DevAuth, Mode};
use tickwire::prelude::*;
use tickwire::rpg::{Input, Rpg, RpgAdapter, RpgRules};
use tickwire::seal::Secrets;
use tickwire::server::{Admission, Protocol};
use tickwire::sim::{SimError, Simulation};

#[test]
fn a_client_falls_back_to_classic_mode() -> Result<(), SimError> {
    let game = Arc::new(Rpg::new(Default::default()));
    let adapter = Arc::new(RpgAdapter::new(game.clone()));
    let server = ServerBuilder::<Rpg>::new(game.clone(), RpgRules::default())
        .classic(adapter.clone())
        .configure(|config| {
            config.admission = Admission::Tokens(Secrets::development_join());
            config.protocol = Protocol::ClassicSealed; // All that Cuvara's server speaks.
        });
    let mut sim = Simulation::new(7);
    sim.add_server(server)?;

    let login = DevAuth::new("ann"); // Or the token from your account service.
    let client = ClientBuilder::<Rpg>::gateway(game, sim.gateway_address(), login);
    let client = sim.add_client(client.classic(adapter), Conditions::wifi())?;
    sim.client_mut(client).set_input(Input::walk([1.0, 0.0]));
    sim.run_for(Duration::from_secs(5));

    let client = sim.client(client);
    assert_eq!(client.join_info().map(|it| it.mode), Some(Mode::Classic));
    let own = client.entities().find(|drawn| drawn.controlled).unwrap();
    assert!(own.state.position()[0] > 10.0);
    Ok(())
}
