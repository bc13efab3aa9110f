//! Going from one server to another.

use std::sync::Arc;
use std::task::Poll;

use tickwire::client::{AuthRequest, Destination, Reason, Security, Ticket};
use tickwire::prelude::*;
use tickwire::rpg::{Rpg, RpgConfig, RpgRules};
use tickwire::seal::Secrets;
use tickwire::server::{GatewayConfig, Membership, Parties};
use tickwire::sim::Simulation;

use crate::support::*;

#[test]
fn a_transfer_moves_the_player_and_a_refused_one_does_not() {
    for lane in [true, false] {
        let mut sim = Simulation::new(1);
        let servers = ["map_01", "map_02"].map(|map| sim.add_server(rpg_server(map)).unwrap());
        let players =
            |sim: &Simulation<Rpg>| servers.map(|one| sim.server(one).stats().world.players);
        let ann = sim
            .add_client(rpg_client(&sim, "ann", lane), link(0.02))
            .unwrap();
        await_world(&mut sim, ann, 3 * SECOND);
        for (map, expected) in [("nowhere", [1, 0]), ("map_02", [0, 1]), ("map_01", [1, 0])] {
            sim.client_mut(ann).transfer(map);
            sim.run_for(3 * SECOND);
            assert_eq!(players(&sim), expected, "{map}");
        }
        assert_eq!(sim.gateway().unwrap().stats().logins, 1);
    }
}

/// Users are in the party that their first letter names.
#[derive(Debug)]
struct ByInitial;

impl Parties for ByInitial {
    fn membership(&self, party_id: &str, user_id: &str) -> Poll<Membership> {
        Poll::Ready(if user_id.starts_with(party_id) {
            Membership::Member
        } else {
            Membership::NotMember
        })
    }
}

#[test]
fn a_party_shares_one_instance_and_a_non_member_is_kept_out() {
    let mut sim = Simulation::new(1);
    let mut gateway = GatewayConfig::default();
    gateway.parties = Some(Arc::new(ByInitial));
    sim.restart_gateway(gateway).unwrap();
    for id in ["one", "two"] {
        let crypt =
            WorldFactory::for_parties("crypt", 4, |_| Ok(RpgRules::new(RpgConfig::default())));
        let instance = rpg_server(id).worlds(crypt);
        sim.add_server(instance).unwrap();
    }
    let [ann, amy, bob, eve] =
        [("ann", "a"), ("amy", "a"), ("bob", "b"), ("eve", "a")].map(|(user, party)| {
            let crypt = Destination::map("crypt")
                .with_party(party)
                .with_character("mage");
            sim.add_client(rpg_client(&sim, user, true).destination(crypt), link(0.0))
                .unwrap()
        });
    sim.run_for(3 * SECOND);
    let [ann, amy, bob] = [ann, amy, bob].map(|client| sim.client(client).join_info().unwrap());
    assert_eq!(ann.server, amy.server);
    assert_ne!(ann.server, bob.server);
    assert_eq!(ann.character_id.as_deref(), Some("mage"));
    assert_eq!(first_refusal(&mut sim, eve), Some(Reason::NotAPartyMember));
}

#[test]
fn a_games_own_backend_can_stand_in_for_the_gateway() {
    let mut sim = Simulation::new(1);
    sim.stop_gateway();
    let server = sim.add_server(rpg_server("map_01")).unwrap();
    let identity_key = sim.server(server).identity_key();
    let backend = move |request: AuthRequest| async move {
        let claims = request.join_claims("ann", "server-of-map_01");
        let token = Secrets::development_join().sign(&claims);
        Ok(Ticket::new(server.address().into(), token).with_identity_key(identity_key))
    };
    let ann = sim
        .add_client(ClientBuilder::backend(Rpg::default(), backend), link(0.0))
        .unwrap();
    await_world(&mut sim, ann, 2 * SECOND);
    let info = sim.client(ann).join_info().unwrap();
    assert_eq!((&*info.user_id, info.security), ("ann", Security::Checked));
}
