//! A lobby that pairs players off, and a race for each pair, all on one port.

use std::time::Duration;

use tickwire::prelude::*;
use tickwire::seal::Entropy;

#[derive(Clone, Debug, Default, Delta)]
struct Runner {
    #[delta(step = 0.01)]
    distance: f32,
}

/// What everyone in a world sees of it.
#[derive(Clone, Debug, Default, Delta)]
struct Board {
    waiting: Option<PlayerId>,
    winner: Option<PlayerId>,
}

#[derive(Clone, Debug, Delta)]
struct Ready;

struct Sprint;

impl Game for Sprint {
    type Input = bool;
    type Entity = Runner;
    type Global = Board;
    type Event = ();
    type Command = Ready;
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, runner: &mut Runner, runs: &bool, context: &mut StepContext<'_, Self>) {
        if *runs {
            runner.distance += 10.0 * context.dt();
        }
    }

    fn position(runner: &Runner) -> Option<[f32; 3]> {
        Some([runner.distance, 0.0, 0.0])
    }
}

struct Lobby {
    entropy: Entropy,
}

impl Rules<Sprint> for Lobby {
    fn join(&mut self, _: &mut World<Sprint>, _: PlayerId, _: &()) -> Result<(), Refusal> {
        Ok(())
    }

    fn command(
        &mut self,
        world: &mut World<Sprint>,
        player: PlayerId,
        _: Ready,
    ) -> Result<(), Refusal> {
        match world.global_mut().waiting.replace(player) {
            Some(rival) if rival != player => {
                world.global_mut().waiting = None;
                // Nobody else can guess this code, so the match is these two's alone.
                let race = WorldKey::code("track", self.entropy.uuid());
                world.transfer(rival, race.clone())?;
                world.transfer(player, race)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn leave(&mut self, world: &mut World<Sprint>, player: PlayerId) {
        world.global_mut().waiting.take_if(|one| *one == player);
    }
}

#[derive(Default)]
struct Race {
    ends_at: Option<Tick>,
}

impl Rules<Sprint> for Race {
    fn join(&mut self, world: &mut World<Sprint>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(player, Runner::default());
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Sprint>) {
        let finisher = world.entities().find(|(_, runner)| runner.distance >= 10.0);
        if let (None, Some((id, _))) = (self.ends_at, finisher) {
            world.global_mut().winner = world.controller(id);
            self.ends_at = Some(world.tick() + 60);
        }
        if self.ends_at == Some(world.tick()) {
            for player in world.players().map(|(id, _)| id).collect::<Vec<_>>() {
                world.transfer(player, "lobby").ok();
            }
            world.end("race_over");
        }
    }
}

fn server(mut entropy: Entropy) -> ServerBuilder<Sprint> {
    let lobby = WorldFactory::for_map("lobby", move |_| {
        Ok(Lobby {
            entropy: entropy.fork(),
        })
    });
    let races = WorldFactory::for_codes("track", 2, |_| Ok(Race::default()));
    ServerBuilder::on_demand(Sprint).worlds(lobby).worlds(races)
}

/// A player who races once.
#[derive(Debug, Default)]
struct Athlete {
    visited: Vec<String>,
    won: bool,
}

impl Athlete {
    fn frame(&mut self, client: &mut Client<Sprint>) {
        while let Some(event) = client.poll_event() {
            match event {
                // Each world begins with one of these: the place to change the scene.
                Event::Joined(info) => {
                    self.visited.push(info.destination.map_id);
                    if self.visited == ["lobby"] {
                        client.command(&Ready).expect("it is connected");
                    }
                }
                Event::ConnectFailed(error) => panic!("{error}"),
                _ => {}
            }
        }
        let winner = client.global().and_then(|board| board.winner);
        self.won |= winner.is_some() && winner == client.player();
        client.set_input(true);
    }

    fn is_done(&self) -> bool {
        self.visited == ["lobby", "track", "lobby"]
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = server(Entropy::from_os()?).bind("127.0.0.1:0")?;
    let mut players = Vec::new();
    for _ in 0..4 {
        let client = ClientBuilder::direct(Sprint, server.local_addr()).destination("lobby");
        players.push((Athlete::default(), client.connect()?));
    }
    while !players.iter().all(|(athlete, _)| athlete.is_done()) {
        for (athlete, client) in &mut players {
            client.update();
            athlete.frame(client);
        }
        std::thread::sleep(Duration::from_millis(16));
    }
    for (athlete, _) in &players {
        println!("{athlete:?}");
    }
    assert_eq!(server.worlds(), [WorldKey::map("lobby")]);
    Ok(())
}

#[test]
fn six_players_on_phones_run_three_races() -> Result<(), tickwire::sim::SimError> {
    let mut sim = tickwire::sim::Simulation::new(7);
    let host = sim.add_server(server(Entropy::from_seed(7)))?;
    let mut players = Vec::new();
    for _ in 0..6 {
        let client = ClientBuilder::direct(Sprint, host.address()).destination("lobby");
        players.push((
            Athlete::default(),
            sim.add_client(client, Conditions::mobile())?,
        ));
    }
    let all_back = sim.run_until(Duration::from_secs(20), |sim| {
        for (athlete, client) in &mut players {
            athlete.frame(sim.client_mut(*client));
        }
        players.iter().all(|(athlete, _)| athlete.is_done())
    });
    assert!(all_back, "{players:?}");
    assert_eq!(players.iter().filter(|(athlete, _)| athlete.won).count(), 3);
    assert_eq!(sim.server(host).worlds().count(), 1);
    Ok(())
}

#[test]
fn races_run_on_real_sockets() {
    main().unwrap();
}

#[test]
fn only_an_issued_code_starts_a_race() -> Result<(), tickwire::sim::SimError> {
    let races = WorldFactory::for_codes("track", 2, |key| match key.join_code() {
        Some("QX7P") => Ok(Race::default()),
        _ => Err("no_such_code".into()),
    });
    let mut sim = tickwire::sim::Simulation::new(7);
    let host = sim.add_server(ServerBuilder::on_demand(Sprint).worlds(races))?;
    for (code, gets_in) in [("QX7P", true), ("AAAA", false)] {
        let client = ClientBuilder::direct(Sprint, host.address());
        let client = client.destination(WorldKey::code("track", code));
        let client = sim.add_client(client, Conditions::wifi())?;
        sim.run_for(Duration::from_secs(2));
        assert_eq!(sim.client(client).player().is_some(), gets_in, "{code}");
    }
    Ok(())
}
