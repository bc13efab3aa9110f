use std::sync::Arc;
use std::time::Duration;

use tickwire::client::{
    ClientConfig, ConnectError, DevAuth, DisconnectCause, Protocol, Reason, State,
};
use tickwire::prelude::*;
use tickwire::rpg::{Rpg, RpgAdapter, RpgConfig, RpgRules};
use tickwire::seal::Secrets;
use tickwire::server::Admission;
use tickwire::sim::{ClientId, Conditions, Simulation};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn link(loss: f64) -> Conditions {
    Conditions::from_round_trip(SECOND / 10, SECOND / 100, loss)
}

pub(crate) fn events<G: Game>(sim: &mut Simulation<G>, client: ClientId) -> Vec<Event<G>> {
    std::iter::from_fn(|| sim.client_mut(client).poll_event()).collect()
}

pub(crate) fn endings<G: Game>(events: &[Event<G>]) -> Vec<DisconnectCause> {
    let causes = events.iter().filter_map(|event| match event {
        Event::Disconnected(cause) => Some(cause.clone()),
        _ => None,
    });
    causes.collect()
}

pub(crate) fn classic_if(classic: bool) -> impl FnOnce(&mut ClientConfig) {
    move |config| {
        if classic {
            config.protocol = Protocol::ClassicSealed;
        }
    }
}

/// The first reason that a client was given for a refusal, among the events that wait for it.
pub(crate) fn first_refusal<G: Game>(sim: &mut Simulation<G>, client: ClientId) -> Option<Reason> {
    events(sim, client)
        .into_iter()
        .find_map(|event| match event {
            Event::Retrying(ConnectError::Refused { error, .. })
            | Event::ConnectFailed(ConnectError::Refused { error, .. }) => Some(error),
            _ => None,
        })
}

/// Runs until the client is in the world and has its first snapshot.
#[track_caller]
pub(crate) fn await_world<G: Game>(sim: &mut Simulation<G>, client: ClientId, limit: Duration) {
    let playing = |sim: &mut Simulation<G>| {
        let client = sim.client(client);
        client.state() == State::InWorld && client.entities().next().is_some()
    };
    assert!(
        sim.run_until(limit, playing),
        "{}",
        sim.client(client).stats()
    );
}

pub(crate) fn rpg_server(map: &str) -> ServerBuilder<Rpg> {
    let (game, mut rules) = (Arc::new(Rpg::default()), RpgConfig::default());
    rules.mobs = 0;
    ServerBuilder::new(Arc::clone(&game), RpgRules::new(rules))
        .classic(Arc::new(RpgAdapter::new(game)))
        .configure(|config| {
            config.admission = Admission::Tokens(Secrets::development_join());
            config.server_id = format!("server-of-{map}");
            config.map_id = map.to_owned();
        })
}

pub(crate) fn rpg_client(sim: &Simulation<Rpg>, user: &str, lane: bool) -> ClientBuilder<Rpg> {
    let game = Arc::new(Rpg::default());
    ClientBuilder::gateway(Arc::clone(&game), sim.gateway_address(), DevAuth::new(user))
        .classic(Arc::new(RpgAdapter::new(game)))
        .configure(classic_if(!lane))
}
