//! The dots of `minimal.rs`, grown: presses, commands, events, interest, logins and a gateway.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tickwire::prelude::*;
use tickwire::seal::{Claims, Entropy, Secrets};
use tickwire::server::{Admission, Gateway, GatewayBuilder, GatewayConfig, MemoryRegistry};

#[derive(Clone, Debug, Default, Delta)]
struct Input {
    #[delta(range = -1.0..=1.0, step = 0.01)]
    direction: [f32; 2],
    dash: Press,
}

#[derive(Clone, Debug, Default, Delta)]
struct Dot {
    #[delta(step = 0.01)]
    position: [f32; 2],
}

#[derive(Clone, Debug, Delta)]
enum Command {
    Say(#[delta(max_len = 80)] String),
    GoHome,
}

#[derive(Clone, Debug, Delta)]
struct Speech {
    dot: NetId,
    text: String,
}

struct Dots;

impl Game for Dots {
    type Input = Input;
    type Entity = Dot;
    type Global = ();
    type Event = Speech;
    type Command = Command;
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, dot: &mut Dot, input: &Input, context: &mut StepContext<'_, Self>) {
        let dash = if input.dash.is_pressed() { 2.0 } else { 0.0 };
        for (position, direction) in dot.position.iter_mut().zip(input.direction) {
            *position += direction * (5.0 * context.dt() + dash);
        }
    }

    fn position(dot: &Dot) -> Option<[f32; 3]> {
        Some([dot.position[0], dot.position[1], 0.0])
    }
}

struct OneDotEach;

impl Rules<Dots> for OneDotEach {
    fn join(&mut self, world: &mut World<Dots>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(player, Dot::default());
        Ok(())
    }

    fn command(
        &mut self,
        world: &mut World<Dots>,
        player: PlayerId,
        command: Command,
    ) -> Result<(), Refusal> {
        let dot = world.player(player).and_then(|it| it.controlled().first());
        let dot = *dot.ok_or("no_dot")?;
        match command {
            Command::Say(text) if text.is_empty() => return Err("nothing_to_say".into()),
            Command::Say(text) => world.emit(Speech { dot, text }, Audience::Seeing(dot))?,
            Command::GoHome => world.teleport(dot).ok_or("no_dot")?.position = [0.0; 2],
        }
        Ok(())
    }
}

/// Handles a frame's events, and returns what was said within earshot.
fn listen(client: &mut Client<Dots>) -> Result<Vec<String>, Box<dyn Error>> {
    let mut heard = Vec::new();
    while let Some(event) = client.poll_event() {
        if let Some(speech) = event.game_event() {
            heard.push(speech.text.clone());
        }
        match event {
            Event::Joined(_) => _ = client.command(&Command::Say("hello".into()))?,
            Event::CommandDone(_, Err(error)) => eprintln!("{error}"),
            Event::Retrying(error) => eprintln!("{error}"),
            Event::ConnectFailed(error) => return Err(error.to_string().into()),
            _ => {}
        }
    }
    Ok(heard)
}

fn server() -> ServerBuilder<Dots> {
    ServerBuilder::new(Dots, OneDotEach).configure(|config| config.world.interest_radius = 20.0)
}

fn host(login: Secrets, join: Secrets) -> Result<(Gateway, Server<Dots>), Box<dyn Error>> {
    let registry = Arc::new(MemoryRegistry::new());
    let server = server()
        .configure(|config| config.admission = Admission::Tokens(join.clone()))
        .registry(registry.clone())
        .bind("127.0.0.1:0")?;
    let gateway = GatewayBuilder::new(registry)
        .config(GatewayConfig::new(login, join))
        .bind("127.0.0.1:0")?;
    Ok((gateway, server))
}

/// What your account service answers once it knows who is asking.
fn log_in(login: &Secrets, user_id: &str) -> String {
    login.sign(&Claims::login(user_id, SystemTime::now()))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut entropy = Entropy::from_os()?;
    let [login, join] = [(); 2].map(|()| Secrets::generate(&mut entropy));
    let (gateway, _server) = host(login.clone(), join)?;

    let token = log_in(&login, "ann");
    let mut client = ClientBuilder::gateway(Dots, gateway.local_addr(), token).connect()?;
    loop {
        client.update();
        if let Some(text) = listen(&mut client)?.first() {
            println!("heard {text:?}");
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(16));
    }
}

#[cfg(test)]
mod tests {
    use tickwire::client::{AuthRequest, Ticket};
    use tickwire::sim::Simulation;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_login_leads_into_the_world() {
        main().unwrap();
    }

    #[test]
    fn a_dot_out_of_range_is_neither_seen_nor_heard() -> Result<(), Box<dyn Error>> {
        let mut sim = Simulation::new(7);
        let server = sim.add_server(server())?;
        let player = || ClientBuilder::direct(Dots, server.address());
        let walker = sim.add_client(player(), Conditions::wifi())?;
        let watcher = sim.add_client(player(), Conditions::wifi())?;
        let (direction, dash) = ([1.0, 0.0], false.into());
        sim.client_mut(walker).set_input(Input { direction, dash });
        sim.run_for(7 * SECOND);

        sim.client_mut(walker)
            .command(&Command::Say("far".into()))?;
        sim.run_for(SECOND);
        assert_eq!(sim.client(watcher).entities().count(), 1);

        sim.client_mut(walker).command(&Command::GoHome)?;
        sim.client_mut(walker)
            .command(&Command::Say("near".into()))?;
        sim.run_for(SECOND);
        assert_eq!(sim.client(watcher).entities().count(), 2);
        assert_eq!(listen(sim.client_mut(watcher))?, ["near"]);
        Ok(())
    }

    #[test]
    fn a_press_dashes_once() -> Result<(), Box<dyn Error>> {
        let mut sim = Simulation::new(7);
        let server = sim.add_server(server())?;
        let player = ClientBuilder::direct(Dots, server.address());
        let player = sim.add_client(player, Conditions::wifi())?;
        sim.run_for(2 * SECOND);

        let (client, direction, space_went_down) = (sim.client_mut(player), [1.0, 0.0], true);
        let dash = Press::from(space_went_down);
        client.set_input(Input { direction, dash });
        sim.run_for(SECOND);
        let (_, dot) = sim.server(server).world().entities().next().unwrap();
        assert!((6.0..7.5).contains(&dot.position[0]), "{dot:?}");
        Ok(())
    }

    #[test]
    fn a_backend_does_without_a_gateway() -> Result<(), Box<dyn Error>> {
        let mut sim = Simulation::new(7);
        let join = Secrets::generate(&mut Entropy::from_os()?);
        let admission = Admission::Tokens(join.clone());
        let server = sim.add_server(server().configure(|config| config.admission = admission))?;
        let address = server.address();
        let server_id = sim.server(server).server_id().to_owned();
        let identity_key = sim.server(server).identity_key();

        let tickets = move |request: AuthRequest| {
            // These two lines belong on your backend, behind its own login.
            let token = join.sign(&request.join_claims("ann", &server_id));
            let ticket = Ticket::new(address.into(), token).with_identity_key(identity_key);
            async { Ok(ticket) }
        };
        let client = ClientBuilder::backend(Dots, tickets);

        let client = sim.add_client(client, Conditions::wifi())?;
        sim.run_for(2 * SECOND);
        let joined = sim.client(client).join_info().ok_or("not in the world")?;
        assert_eq!(joined.user_id, "ann");
        Ok(())
    }

    #[test]
    fn a_real_link_is_changed_in_play() -> Result<(), Box<dyn Error>> {
        let server = server().bind("127.0.0.1:0")?;
        let player = || ClientBuilder::direct(Dots, server.local_addr());
        let slow = Conditions::from_round_trip(SECOND / 2, Duration::ZERO, 0.0);
        assert!(player().connect()?.set_conditions(slow).is_err());

        let mut client = player().conditions(Conditions::lan()).connect()?;
        let mut slowed = None;
        loop {
            assert!(
                client.stats().session_time < 60 * SECOND,
                "nothing was heard"
            );
            client.update();
            match (listen(&mut client)?.is_empty(), slowed) {
                (true, _) => std::thread::sleep(Duration::from_millis(5)),
                (false, None) => {
                    client.set_conditions(slow)?;
                    slowed = Some(std::time::Instant::now());
                    client.command(&Command::Say("again".into()))?;
                }
                (false, Some(since)) => break assert!(since.elapsed() >= SECOND / 2),
            }
        }
        Ok(())
    }
}
