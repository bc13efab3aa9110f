//! Players of the built-in game who fight among obstacles, on a bad link.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tickwire_client::{Client, ClientBuilder, Protocol};
use tickwire_rpg::content::AbilityId;
use tickwire_rpg::{Cast, Input, Map, Rpg, RpgAdapter, RpgConfig, RpgRules, Wander};
use tickwire_server::ServerBuilder;
use tickwire_sim::{Conditions, Simulation};

const PROTOCOLS: [Protocol; 4] = [
    Protocol::Lane,
    Protocol::Lane,
    Protocol::Lane,
    Protocol::ClassicSealed,
];
const ABILITIES: [AbilityId; 3] = [AbilityId::FROST_BOLT, AbilityId::SNARE, AbilityId::QUAKE];

/// Gives all that can be observed: the datagrams, each frame's scene and events, the server's
/// world, and every figure.
pub(crate) fn play(seed: u64, seconds: u64) -> Vec<String> {
    let game = Arc::new(Rpg::new(Map::obstacles()));
    let adapter = Arc::new(RpgAdapter::new(game.clone()));
    let mut rules = RpgConfig::default();
    (rules.seed, rules.mobs, rules.mob_spread) = (seed, 8, 10.0);
    let server = ServerBuilder::new(game.clone(), RpgRules::new(rules))
        .classic(adapter.clone())
        .configure(|config| {
            config.world = Rpg::world_config();
            // Less than the map, so that entities come and go.
            config.world.interest_radius = 9.0;
        });
    let mut sim = Simulation::new(seed);
    let server = sim.add_server(server).unwrap();

    let link =
        Conditions::from_round_trip(Duration::from_millis(100), Duration::from_millis(15), 0.05);
    let seen = Rc::new(RefCell::new(Sha256::new()));
    for (protocol, number) in PROTOCOLS.into_iter().zip(0..) {
        let builder = ClientBuilder::direct(game.clone(), server.address())
            .classic(adapter.clone())
            .configure(|config| config.protocol = protocol);
        let client = sim.add_client(builder, link).unwrap();
        sim.set_script(client, player(seed + number, Rc::clone(&seen)));
    }

    let mut lines = Vec::new();
    for second in 1..=seconds {
        sim.run_for(Duration::from_secs(1));
        let (wire, seen) = (sim.digest(), seen.borrow().clone().finalize());
        lines.push(format!("{second} s: datagrams {wire:x}"));
        lines.push(format!("{second} s: frames {:x?}", &seen[..8]));
        let world = sim.server(server).world();
        lines.extend(world.entities().map(|it| format!("{second} s: {it:?}")));
    }
    for client in sim.clients() {
        let measured = sim.measurements(client);
        assert!(measured.reconciles > 0, "{client:?} did not play");
        lines.push(format!("{measured:?}"));
        let mut stats = sim.client(client).stats();
        // An `Instant` counts from a moment of the system's own.
        let silence = (stats.link.last_heard.take()).map(|at| sim.instant() - at);
        lines.push(format!("{silence:?} {stats:?}"));
    }
    lines.push(format!("{:?}", sim.server(server).stats()));
    lines.push(sim.html_report("A brawl"));
    lines
}

/// Wanders and fights, and adds what each frame shows to `seen`.
fn player(seed: u64, seen: Rc<RefCell<Sha256>>) -> impl FnMut(Duration, &mut Client<Rpg>) {
    let mut wander = Wander::new(seed, [0.0; 2], 14.0);
    let (mut previous, mut frames) = (Duration::ZERO, 0);
    move |now, client| {
        let mut seen = seen.borrow_mut();
        while let Some(event) = client.poll_event() {
            seen.update(format!("{event:?}"));
        }
        (client.entities()).for_each(|drawn| seen.update(format!("{drawn:?}")));

        let frame = now - std::mem::replace(&mut previous, now);
        let Some(own) = client.controlled().next().and_then(|id| client.entity(id)) else {
            return;
        };
        frames += 1;
        let (strike, strikes_now) = (frames / 20, frames % 20 == 0);
        let other = client.entities().nth(strike % 5).filter(|_| strikes_now);
        let target = other.as_ref().and_then(|other| other.id.net_id());
        let cast = other.map(|other| Cast {
            ability: ABILITIES[strike % ABILITIES.len()],
            target,
            aim: other.state.position(),
        });
        client.set_input(Input {
            attack: target.into(),
            cast: cast.into(),
            ..wander.input(own.position(), frame.as_secs_f32())
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_depends_on_the_seed_alone() {
        let result = play(1, 2);
        assert!(result == play(1, 2));
        assert!(result != play(2, 2));
    }
}
