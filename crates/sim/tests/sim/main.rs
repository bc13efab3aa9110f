//! The simulator, tested with a game of carts on a line.

mod faults;
mod measuring;
mod raw;
mod running;
mod trials;

use std::time::Duration;

use tickwire_client::{ClientBuilder, DevAuth, State};
use tickwire_delta::Delta;
use tickwire_game::{Game, StepContext};
use tickwire_replica::{PlayerId, Refusal, Rules, World};
use tickwire_server::ServerBuilder;
use tickwire_sim::{ClientId, Conditions, ServerId, Simulation};

/// The two ends disagree if their `wind` differs.
#[derive(Default)]
struct Railway {
    wind: f32,
}

#[derive(Clone, Debug, Default, Delta)]
struct Cart {
    #[delta(step = 1.0 / 256.0)]
    x: f32,
    drift: f32,
}

impl Game for Railway {
    type Input = f32;
    type Entity = Cart;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, cart: &mut Cart, speed: &f32, context: &mut StepContext<'_, Self>) {
        cart.x += speed * context.dt();
        cart.drift += self.wind;
    }

    fn position(cart: &Cart) -> Option<[f32; 3]> {
        Some([cart.x, cart.drift, 0.0])
    }
}

struct OneCartEach;

impl Rules<Railway> for OneCartEach {
    fn join(
        &mut self,
        world: &mut World<Railway>,
        player: PlayerId,
        (): &(),
    ) -> Result<(), Refusal> {
        world.spawn_for(player, Cart::default());
        Ok(())
    }
}

fn server() -> ServerBuilder<Railway> {
    ServerBuilder::new(Railway::default(), OneCartEach)
}

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

fn link(round_trip_ms: u64) -> Conditions {
    Conditions::from_round_trip(Duration::from_millis(round_trip_ms), Duration::ZERO, 0.0)
}

/// Two clients that logged in through the gateway and shuttle back and forth, warmed up.
fn two_playing(seed: u64, link: Conditions) -> (Simulation<Railway>, ServerId, [ClientId; 2]) {
    let mut sim = Simulation::new(seed);
    let server = sim.add_server(server()).unwrap();
    let clients = ["first", "second"].map(|user| {
        let builder = ClientBuilder::gateway(
            Railway::default(),
            sim.gateway_address(),
            DevAuth::new(user),
        );
        let client = sim.add_client(builder, link).unwrap();
        sim.set_script(client, |time, client| {
            client.set_input(if time.as_secs() % 8 < 4 { 5.0 } else { -5.0 })
        });
        client
    });
    assert!(sim.run_until(seconds(20.0), all_in_world));
    sim.run_for(seconds(3.0));
    sim.reset_measurements();
    (sim, server, clients)
}

fn all_in_world(sim: &mut Simulation<Railway>) -> bool {
    sim.clients()
        .all(|client| sim.client(client).state() == State::InWorld)
}
