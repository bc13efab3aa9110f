//! The code of docs/guides/browser.md.

use std::error::Error;
use std::path::Path;

use tickwire::prelude::*;
use tickwire::server::WebConfig;
use tickwire::transport::{TlsServer, Transport};
use tickwire_web_tests::{Keeper, Yard};

use crate::stand_in::websocket;

fn web(folder: &Path) -> Result<WebConfig, Box<dyn Error>> {
    let (chain, key) = (folder.join("fullchain.pem"), folder.join("privkey.pem"));
    let mut web = WebConfig::default();
    web.origins = vec!["https://game.example".to_owned()];
    web.tls = Some(TlsServer::from_files(chain, key)?);
    Ok(web)
}

fn notice<G: Game>(client: &Client<G>) -> Option<&'static str> {
    let has_fallen_back = client.join_info()?.transport == Transport::WebSocket;
    has_fallen_back.then_some("UDP is blocked here, so play may stutter")
}

#[test]
fn on_a_websocket_the_player_is_told() {
    let (mut sim, mut link) = (tickwire::sim::Simulation::new(1), Conditions::mobile());
    let server = sim.add_server(ServerBuilder::new(Yard, Keeper { carts: 1 }));
    let client = ClientBuilder::direct(Yard, server.unwrap().address());
    link.websocket = true;
    let client = sim.add_client(client, link).unwrap();
    sim.run_for(std::time::Duration::from_secs(3));
    assert!(notice(sim.client(client)).is_some());
}

#[tokio::test]
async fn a_deployed_server_takes_its_own_site() {
    let folder = tempfile::tempdir().unwrap();
    let made = rcgen::generate_simple_self_signed(["game.example".to_owned()]).unwrap();
    std::fs::write(folder.path().join("fullchain.pem"), made.cert.pem()).unwrap();
    let key = made.signing_key.serialize_pem();
    std::fs::write(folder.path().join("privkey.pem"), key).unwrap();
    let server = crate::support::yard(web(folder.path()).unwrap());
    let server = server.bind("127.0.0.1:0").unwrap();
    let page = websocket(server.local_addr(), "https://game.example").await;
    assert!(page.unwrap().1.hashes.is_empty());
}
