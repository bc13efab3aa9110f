//! The workload on tickwire, with its defaults.

use std::f64::consts::TAU;
use std::net::UdpSocket;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};
use std::{mem, thread};

use tickwire::client::{ClientCore, ClientIo, IoRequest};
use tickwire::prelude::*;
use tickwire::seal::Entropy;
use tickwire::transport::Carrier;
use workload::{Arena, Body, Bot, Contender, Input, Route, Sight, count};

#[derive(Clone, Debug, Default, Delta)]
struct Player {
    #[delta(step = 0.01, velocity = velocity)]
    position: [f32; 3],
    #[delta(step = 0.01)]
    velocity: [f32; 3],
    #[delta(angle, step = TAU / 256.0)]
    facing: f32,
    hp: u8,
}

impl Player {
    fn new(body: Body) -> Self {
        Self {
            position: body.position,
            velocity: body.velocity,
            facing: body.facing,
            hp: body.hp,
        }
    }

    fn body(&self) -> Body {
        Body {
            position: self.position,
            velocity: self.velocity,
            facing: self.facing,
            hp: self.hp,
        }
    }

    fn change(&mut self, change: impl FnOnce(&mut Body)) {
        let mut body = self.body();
        change(&mut body);
        *self = Self::new(body);
    }
}

struct Wander(Arena);

impl Game for Wander {
    type Input = Input;
    type Entity = Player;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, player: &mut Player, input: &Input, _: &mut StepContext<'_, Self>) {
        player.change(|body| self.0.step(body, *input));
    }

    fn position(player: &Player) -> Option<[f32; 3]> {
        Some(player.position)
    }
}

/// Each player's last input, in join order.
#[derive(Default)]
struct Referee(Vec<Input>);

impl Rules<Wander> for Referee {
    fn join(&mut self, world: &mut World<Wander>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        let body = world.game().0.spawn(self.0.len());
        world.spawn_for(player, Player::new(body));
        self.0.push(Input::default());
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Wander>) {
        let mut new_inputs = 0;
        for ((_, player), last) in world.players().zip(&mut self.0) {
            new_inputs += u64::from(mem::replace(last, *player.input()) != *last);
        }
        count::tick(new_inputs);
        let tick = world.tick().0;
        for (nth, (_, player)) in world.entities_mut().enumerate() {
            player.change(|body| body.wound(nth, tick));
        }
    }
}

/// A socket that is polled once a frame, as those of the Bevy clients are.
struct Socket(UdpSocket);

impl ClientIo<Wander> for Socket {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn receive(&mut self, core: &mut ClientCore<Wander>) {
        let mut datagram = [0; 1500];
        while let Ok(len) = self.0.recv(&mut datagram) {
            core.handle_datagram(self.now(), &mut datagram[..len]);
        }
    }

    fn send(&mut self, _: &mut ClientCore<Wander>, datagram: &[u8]) {
        _ = self.0.send(datagram);
    }

    fn carry_out(&mut self, core: &mut ClientCore<Wander>, request: IoRequest) {
        if let IoRequest::DialGame(_) = request {
            core.handle_game_opened(self.now(), Carrier::UDP);
        }
    }
}

struct Polled {
    client: Client<Wander>,
    core: ClientCore<Wander>,
    socket: Socket,
    buffer: Vec<u8>,
    updates: u64,
}

impl Bot for Polled {
    fn frame(&mut self, input: Input) -> u64 {
        self.socket.receive(&mut self.core);
        self.client.set_input(input);
        self.client.update_at(Instant::now());
        while self.client.poll_event().is_some() {}
        self.core.turn(&mut self.socket, &mut self.buffer);
        let updates = self.client.stats().entity_updates;
        updates.saturating_sub(mem::replace(&mut self.updates, updates))
    }

    fn look(&mut self) -> Sight {
        let drawn = self.client.entities();
        drawn.map(|player| player.state.body()).collect()
    }
}

struct Tickwire;

impl Contender for Tickwire {
    type Bot = Polled;

    fn serve(arena: Arena, players: usize) -> ! {
        let builder = ServerBuilder::new(Wander(arena), Referee::default()).configure(|config| {
            config.capacity = players;
            config.snapshot_rate = workload::STATE_HZ;
            config.world.interest_radius = workload::RADIUS;
            config.world.interest_hysteresis = workload::HYSTERESIS;
        });
        let server = builder.bind("127.0.0.1:0").expect("a port");
        workload::listening(server.local_addr());
        loop {
            while server.poll_event().is_some() {}
            thread::sleep(Duration::from_secs(1));
        }
    }

    fn connect(arena: Arena, route: Route, _: usize) -> Polled {
        let socket = UdpSocket::bind("127.0.0.1:0").expect("a port");
        socket.connect(route.relay).expect("a route");
        socket.set_nonblocking(true).expect("a socket");
        let entropy = Entropy::from_os().expect("randomness");
        let builder = ClientBuilder::direct(Wander(arena), route.relay);
        let built = builder.build(Instant::now(), SystemTime::now(), entropy);
        let (client, core) = built.expect("valid settings");
        Polled {
            client,
            core,
            socket: Socket(socket),
            buffer: Vec::new(),
            updates: 0,
        }
    }
}

fn main() -> ExitCode {
    workload::main::<Tickwire>()
}
