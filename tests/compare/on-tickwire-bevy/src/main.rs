//! The workload on tickwire's Bevy plugin, with its defaults.

use std::f32::consts::TAU;
use std::mem;
use std::net::UdpSocket;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use bevy::prelude::*;
use bevy::time::TimePlugin;
use tickwire::client::{ClientCore, ClientIo, IoRequest};
use tickwire::seal::Entropy;
use tickwire::transport::Carrier;
use tickwire_bevy::BevyGame;
use tickwire_bevy::prelude::*;
use workload::{Arena, Body, Bot, Contender, Input, Route, Sight, count};

#[derive(Clone, Debug, Default, Delta)]
struct Stick(Input);

impl PlayerInput for Stick {}

#[derive(Component, Clone)]
struct Walker(Body);

#[derive(Clone, Debug, Delta)]
struct Sent {
    #[delta(step = 0.01, velocity = velocity)]
    position: [f32; 3],
    #[delta(step = 0.01)]
    velocity: [f32; 3],
    #[delta(angle, step = TAU / 256.0)]
    facing: f32,
    hp: u8,
}

impl WireForm<Walker> for Sent {
    fn from_component(Walker(body): &Walker) -> Self {
        Self {
            position: body.position,
            velocity: body.velocity,
            facing: body.facing,
            hp: body.hp,
        }
    }

    fn to_component(&self) -> Walker {
        Walker(Body {
            position: self.position,
            velocity: self.velocity,
            facing: self.facing,
            hp: self.hp,
        })
    }
}

/// Only the server has it.
#[derive(Component)]
struct Seat {
    nth: usize,
    last_input: Input,
}

fn app(arena: Arena) -> App {
    let step = move |walkers: Query<(&mut Walker, &TickInput<Stick>)>| {
        for (mut walker, stick) in walkers {
            arena.step(&mut walker.0, stick.0);
        }
    };
    let mut app = App::new();
    app.add_plugins((TimePlugin, TickwirePlugin::<Stick>::default()))
        .insert_resource(Time::<Fixed>::from_hz(workload::TICK_HZ.into()))
        .replicate_position_as::<Walker, Sent>(|sent| sent.position)
        .add_systems(FixedUpdate, step);
    app
}

fn referee(seats: Query<(&mut Walker, &mut Seat, &TickInput<Stick>)>, now: Res<CurrentTick>) {
    let mut new_inputs = 0;
    for (mut walker, mut seat, stick) in seats {
        new_inputs += u64::from(mem::replace(&mut seat.last_input, stick.0) != stick.0);
        walker.0.wound(seat.nth, now.tick.0);
    }
    count::tick(new_inputs);
}

type Core = ClientCore<BevyGame<Stick>>;

/// A socket that is polled once a frame, as those of the other clients are.
struct Socket(UdpSocket);

impl ClientIo<BevyGame<Stick>> for Socket {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn receive(&mut self, core: &mut Core) {
        let mut datagram = [0; 1500];
        while let Ok(len) = self.0.recv(&mut datagram) {
            core.handle_datagram(self.now(), &mut datagram[..len]);
        }
    }

    fn send(&mut self, _: &mut Core, datagram: &[u8]) {
        _ = self.0.send(datagram);
    }

    fn carry_out(&mut self, core: &mut Core, request: IoRequest) {
        if let IoRequest::DialGame(_) = request {
            core.handle_game_opened(self.now(), Carrier::UDP);
        }
    }
}

struct Polled {
    app: App,
    core: Core,
    socket: Socket,
    buffer: Vec<u8>,
    updates: u64,
}

impl Bot for Polled {
    fn frame(&mut self, input: Input) -> u64 {
        self.socket.receive(&mut self.core);
        let world = self.app.world_mut();
        world.resource_mut::<FrameInput<Stick>>().set(Stick(input));
        self.app.update();
        self.core.turn(&mut self.socket, &mut self.buffer);
        let stats = &self.app.world().resource::<Connection>().stats;
        let updates = stats.as_ref().map_or(0, |stats| stats.entity_updates);
        updates.saturating_sub(mem::replace(&mut self.updates, updates))
    }

    fn look(&mut self) -> Sight {
        let world = self.app.world_mut();
        world
            .query::<&Walker>()
            .iter(world)
            .map(|it| it.0)
            .collect()
    }
}

struct TickwireBevy;

impl Contender for TickwireBevy {
    type Bot = Polled;

    fn serve(arena: Arena, players: usize) -> ! {
        let seat =
            move |player: On<Add, Player>, mut joins: Local<usize>, mut commands: Commands| {
                let (nth, last_input) = (*joins, Input::default());
                *joins += 1;
                let body = (Walker(arena.spawn(nth)), Seat { nth, last_input });
                commands.spawn((Replicated, ControlledBy(player.entity), body));
            };
        let announce =
            |status: ServerStatus| workload::listening(status.address().expect("a port"));
        let mut app = app(arena);
        app.add_observer(seat)
            .add_systems(OnEnter(ServerState::Running), announce)
            .add_systems(FixedPostUpdate, referee);
        let serve = Serve::on("127.0.0.1:0").configure(move |config| {
            config.capacity = players;
            config.snapshot_rate = workload::STATE_HZ;
            config.world.interest_radius = workload::RADIUS;
            config.world.interest_hysteresis = workload::HYSTERESIS;
        });
        serve.apply(app.world_mut());
        app.finish();
        app.cleanup();
        let mut last = Instant::now();
        loop {
            app.update();
            workload::next_frame(&mut last, Duration::from_secs(1) / workload::TICK_HZ);
        }
    }

    fn connect(arena: Arena, route: Route, _: usize) -> Polled {
        let socket = UdpSocket::bind("127.0.0.1:0").expect("a port");
        socket.connect(route.relay).expect("a route");
        socket.set_nonblocking(true).expect("a socket");
        let (give, take) = mpsc::channel();
        let connect = Connect::to(route.relay).driver::<Stick>(move |builder| {
            let (now, wall) = (Instant::now(), SystemTime::now());
            let (client, core) = builder.build(now, wall, Entropy::from_os()?)?;
            give.send(core).expect("the bot waits for it");
            Ok(client)
        });
        let mut app = app(arena);
        connect.apply(app.world_mut());
        app.finish();
        app.cleanup();
        app.update();
        Polled {
            app,
            core: take.try_recv().expect("valid settings"),
            socket: Socket(socket),
            buffer: Vec::new(),
            updates: 0,
        }
    }
}

fn main() -> ExitCode {
    workload::main::<TickwireBevy>()
}
