//! The workload on lightyear, over its UDP and netcode layers, with its own inputs and clock sync.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use bevy::ecs::entity::MapEntities;
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::TimePlugin;
use bevy_replicon::server::server_tick::ServerTick;
use lightyear::netcode::ConnectToken;
use lightyear::prelude::client::input::InputSystems;
use lightyear::prelude::client::{ClientPlugins, NetcodeClient};
use lightyear::prelude::input::InputConfig;
use lightyear::prelude::input::native::{ActionState, InputMarker, InputPlugin};
use lightyear::prelude::server::{NetcodeServer, ServerPlugins, ServerUdpIo, Start};
use lightyear::prelude::{
    AppComponentExt, Authentication, Client, Connect, Connected, Controlled, ControlledBy, LinkOf,
    LocalAddr, MessageSystems, NetworkTarget, Replicate, ReplicationMetadata, ReplicationReceiver,
    ReplicationSender, UdpIo, VisibilityExt, server,
};
use lightyear::transport::plugin::TransportSystems;
use lightyear_sync::ping::plugin::PingSystems;
use serde::{Deserialize, Serialize};
use workload::{Arena, Body, Bot, Contender, Input, Interest, Packed, Route, Sight, count};

const TICK: Duration = period(workload::TICK_HZ);
const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

const fn period(hz: u32) -> Duration {
    Duration::from_nanos(1_000_000_000 / hz as u64)
}

/// One component for the whole state, since the server visits each for every client.
#[derive(Component, Clone, PartialEq)]
struct Player(Body);

impl From<Player> for Packed {
    fn from(player: Player) -> Self {
        player.0.into()
    }
}

impl From<Packed> for Player {
    fn from(packed: Packed) -> Self {
        count::decoded();
        Self(packed.into())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
struct Stick(Input);

impl MapEntities for Stick {
    fn map_entities<M: EntityMapper>(&mut self, _: &mut M) {}
}

/// On a player's entity.
#[derive(Component)]
struct Seat {
    nth: usize,
    last: Stick,
}

#[derive(Resource)]
struct Realm {
    arena: Arena,
    interest: Interest,
    /// Each client and its player, in join order.
    seats: Vec<(Entity, Entity)>,
    tick: u64,
}

fn protocol(app: &mut App) {
    let config = InputConfig::<Stick> {
        send_interval: period(workload::INPUT_HZ),
        packet_redundancy: 3,
        ..default()
    };
    app.add_plugins(InputPlugin { config });
    app.component::<Player>().replicate_as::<Packed>();
}

fn admit(linked: On<Add, LinkOf>, mut commands: Commands) {
    commands.entity(linked.entity).insert(ReplicationSender);
}

/// Everything is visible until it is hidden, so a newcomer and the others are hidden both ways.
fn seat(joined: Query<Entity, Added<Connected>>, mut commands: Commands, mut realm: ResMut<Realm>) {
    for client in &joined {
        let (nth, last) = (realm.seats.len(), Stick::default());
        let player = commands.spawn((
            Player(realm.arena.spawn(nth)),
            Seat { nth, last },
            ActionState(last),
            Replicate::to_clients(NetworkTarget::All),
            ControlledBy {
                owner: client,
                lifetime: default(),
            },
        ));
        let player = player.id();
        for &(other_client, other) in &realm.seats {
            commands.lose_visibility(other, client);
            commands.lose_visibility(player, other_client);
        }
        realm.seats.push((client, player));
    }
}

fn tick(
    mut realm: ResMut<Realm>,
    mut players: Query<(&mut Player, &mut Seat, &ActionState<Stick>)>,
) {
    realm.tick += 1;
    let mut new_inputs = 0;
    for (mut player, mut seat, &ActionState(stick)) in &mut players {
        new_inputs += u64::from(stick != seat.last);
        seat.last = stick;
        let mut body = player.0;
        realm.arena.step(&mut body, stick.0);
        body.wound(seat.nth, realm.tick);
        player.set_if_neq(Player(body));
    }
    count::tick(new_inputs);
}

fn is_state_tick(realm: Res<Realm>) -> bool {
    let interval = workload::TICK_HZ / workload::STATE_HZ;
    realm.tick.is_multiple_of(interval.into())
}

fn look_around(realm: ResMut<Realm>, players: Query<&Player>, mut commands: Commands) {
    let realm = realm.into_inner();
    let seated = players.iter_many(realm.seats.iter().map(|seat| seat.1));
    let positions = Vec::from_iter(seated.map(|player| player.0.position));
    realm.interest.update(&positions, |change| {
        let (client, other) = (realm.seats[change.viewer].0, realm.seats[change.other].1);
        if change.visible {
            commands.gain_visibility(other, client);
        } else {
            commands.lose_visibility(other, client);
        }
    });
}

/// The input of a client's present frame.
#[derive(Resource, Default)]
struct Held(Stick);

fn take_control(own: On<Add, Controlled>, mut commands: Commands) {
    let marker = InputMarker::<Stick>::default();
    commands.entity(own.entity).insert(marker);
}

fn write_input(held: Res<Held>, mut own: Query<&mut ActionState<Stick>, With<InputMarker<Stick>>>) {
    own.iter_mut().for_each(|mut action| action.0 = held.0);
}

struct Peer(App);

impl Bot for Peer {
    fn frame(&mut self, input: Input) -> u64 {
        self.0.world_mut().resource_mut::<Held>().0 = Stick(input);
        self.0.update();
        count::take_decoded()
    }

    fn look(&mut self) -> Sight {
        let world = self.0.world_mut();
        let mut players = world.query::<&Player>();
        players.iter(world).map(|player| player.0).collect()
    }
}

struct Lightyear;

impl Contender for Lightyear {
    type Bot = Peer;

    fn serve(arena: Arena, players: usize) -> ! {
        let mut app = App::new();
        let tick_duration = TICK;
        app.add_plugins((TaskPoolPlugin::default(), TimePlugin, StatesPlugin));
        app.add_plugins(ServerPlugins { tick_duration });
        protocol(&mut app);
        app.insert_resource(ReplicationMetadata::new(period(workload::STATE_HZ)))
            .insert_resource(Realm {
                arena,
                interest: Interest::new(arena),
                seats: Vec::new(),
                tick: 0,
            })
            .add_observer(admit)
            .add_systems(
                FixedUpdate,
                (seat, tick, look_around.run_if(is_state_tick)).chain(),
            );
        // Pings and pongs then share the packets of the states. A pong says how long it was held.
        let sending = (
            PingSystems::Send,
            MessageSystems::Send,
            TransportSystems::Send,
        );
        app.configure_sets(PostUpdate, sending.run_if(resource_changed::<ServerTick>));
        app.finish();
        app.cleanup();

        let config = server::NetcodeConfig::default()
            .with_key(workload::KEY)
            .with_max_clients(players)
            .with_client_timeout_secs(15);
        let (netcode, udp) = (NetcodeServer::new(config), ServerUdpIo::default());
        let world = app.world_mut();
        let entity = world.spawn((netcode, udp, LocalAddr(ANY_PORT))).id();
        world.trigger(Start { entity });
        app.update();
        let address = app.world().get::<LocalAddr>(entity).expect("an address");
        workload::listening(address.0);
        let mut last = Instant::now();
        loop {
            app.update();
            workload::next_frame(&mut last, TICK);
        }
    }

    fn connect(_: Arena, route: Route, nth: usize) -> Peer {
        let mut app = App::new();
        let tick_duration = TICK;
        app.add_plugins((TaskPoolPlugin::default(), TimePlugin, StatesPlugin));
        app.add_plugins(ClientPlugins { tick_duration });
        protocol(&mut app);
        app.init_resource::<Held>()
            .add_observer(take_control)
            .add_systems(
                FixedPreUpdate,
                write_input.in_set(InputSystems::WriteClientInputs),
            );
        app.finish();
        app.cleanup();

        let token = ConnectToken::build(route.relay, 0, nth as u64 + 1, workload::KEY)
            .timeout_seconds(15)
            .internal_addresses(route.server)
            .and_then(|token| token.generate());
        let login = Authentication::Token(token.expect("a token"));
        let netcode = NetcodeClient::new(login, default()).expect("a client");
        let link = (UdpIo::default(), LocalAddr(ANY_PORT), netcode);
        let world = app.world_mut();
        let entity = world.spawn((Client, ReplicationReceiver, link)).id();
        world.trigger(Connect { entity });
        Peer(app)
    }
}

fn main() -> ExitCode {
    workload::main::<Lightyear>()
}
