//! The workload on bevy_replicon over renet's netcode transport.

use std::collections::VecDeque;
use std::net::UdpSocket;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::TimePlugin;
use bevy_replicon::prelude::*;
use bevy_replicon::server::server_tick::ServerTick;
use bevy_replicon::server::visibility::client_visibility::ClientVisibility;
use bevy_replicon::server::visibility::filters_mask::FilterBit;
use bevy_replicon::server::visibility::registry::FilterRegistry;
use bevy_replicon::shared::replication::registry::ReplicationRegistry;
use bevy_replicon_renet::netcode::{
    ClientAuthentication, ConnectToken, NetcodeClientTransport, NetcodeServerTransport,
    ServerAuthentication, ServerConfig,
};
use bevy_replicon_renet::renet::ConnectionConfig;
use bevy_replicon_renet::{
    RenetChannelsExt, RenetClient, RenetSend, RenetServer, RepliconRenetClientPlugin,
    RepliconRenetServerPlugin,
};
use serde::{Deserialize, Serialize};
use workload::{Arena, Body, Bot, Contender, Input, Interest, Packed, Route, Sight, count};

const PROTOCOL: u64 = 1;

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

/// The last three inputs, so that a lost packet loses none.
#[derive(Message, Clone, Copy, Default, Serialize, Deserialize)]
struct Inputs {
    newest: u8,
    recent: [Input; 3],
}

/// On a client's entity.
#[derive(Component)]
struct Seat {
    nth: usize,
    player: Entity,
    newest: u8,
    queue: VecDeque<Input>,
    input: Input,
}

#[derive(Resource)]
struct Realm {
    arena: Arena,
    interest: Interest,
    in_range: FilterBit,
    /// Each client and its player, in join order.
    seats: Vec<(Entity, Entity)>,
    tick: u64,
}

fn protocol(app: &mut App) -> ConnectionConfig {
    app.replicate_as::<Player, Packed>()
        .add_client_message::<Inputs>(Channel::Unreliable);
    let channels = app.world().resource::<RepliconChannels>();
    ConnectionConfig {
        server_channels_config: channels.server_configs(),
        client_channels_config: channels.client_configs(),
        ..default()
    }
}

/// Everything is visible until it is hidden, so a newcomer and the others are hidden both ways.
fn seat(
    joined: On<Add, AuthorizedClient>,
    mut commands: Commands,
    mut realm: ResMut<Realm>,
    mut views: Query<&mut ClientVisibility>,
) -> Result {
    let (client, nth) = (joined.entity, realm.seats.len());
    let body = realm.arena.spawn(nth);
    let player = commands.spawn((Replicated, Player(body))).id();
    commands.entity(client).insert(Seat {
        nth,
        player,
        newest: 0,
        queue: VecDeque::new(),
        input: default(),
    });
    for &(other_client, other) in &realm.seats {
        views.get_mut(client)?.set(other, realm.in_range, false);
        views
            .get_mut(other_client)?
            .set(player, realm.in_range, false);
    }
    realm.seats.push((client, player));
    Ok(())
}

fn queue_inputs(mut messages: MessageReader<FromClient<Inputs>>, mut seats: Query<&mut Seat>) {
    for inputs in messages.read() {
        let client = inputs.client_id.entity();
        if let Some(mut seat) = client.and_then(|client| seats.get_mut(client).ok()) {
            let unseen = (inputs.newest.wrapping_sub(seat.newest) as usize).min(3);
            seat.newest = inputs.newest;
            seat.queue.extend(&inputs.recent[3 - unseen..]);
        }
    }
}

fn tick(
    mut realm: ResMut<Realm>,
    mut seats: Query<&mut Seat>,
    mut players: Query<&mut Player>,
) -> Result {
    realm.tick += 1;
    let mut new_inputs = 0;
    for mut seat in &mut seats {
        let input = seat.queue.pop_front().unwrap_or(seat.input);
        new_inputs += u64::from(input != seat.input);
        seat.input = input;
        let mut player = players.get_mut(seat.player)?;
        let mut body = player.0;
        realm.arena.step(&mut body, input);
        body.wound(seat.nth, realm.tick);
        player.set_if_neq(Player(body));
    }
    count::tick(new_inputs);
    Ok(())
}

fn is_state_tick(realm: Res<Realm>) -> bool {
    let interval = workload::TICK_HZ / workload::STATE_HZ;
    realm.tick.is_multiple_of(interval.into())
}

fn replicate(
    realm: ResMut<Realm>,
    mut server_tick: ResMut<ServerTick>,
    players: Query<&Player>,
    mut views: Query<&mut ClientVisibility>,
) {
    let realm = realm.into_inner();
    let seated = players.iter_many(realm.seats.iter().map(|seat| seat.1));
    let positions = Vec::from_iter(seated.map(|player| player.0.position));
    realm.interest.update(&positions, |change| {
        if let Ok(mut view) = views.get_mut(realm.seats[change.viewer].0) {
            view.set(realm.seats[change.other].1, realm.in_range, change.visible);
        }
    });
    server_tick.increment();
}

fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().expect("a clock")
}

struct Client(App, Inputs);

impl Bot for Client {
    fn frame(&mut self, input: Input) -> u64 {
        let Self(app, inputs) = self;
        inputs.newest = inputs.newest.wrapping_add(1);
        inputs.recent = [inputs.recent[1], inputs.recent[2], input];
        app.world_mut().write_message(*inputs);
        app.update();
        count::take_decoded()
    }

    fn look(&mut self) -> Sight {
        let world = self.0.world_mut();
        let mut players = world.query::<&Player>();
        players.iter(world).map(|player| player.0).collect()
    }
}

struct Replicon;

impl Contender for Replicon {
    type Bot = Client;

    fn serve(arena: Arena, players: usize) -> ! {
        let by_hand = ServerPlugin {
            tick_schedule: None,
            ..default()
        };
        let replicon = RepliconPlugins.build().set(by_hand);
        let replicon = replicon.disable::<ClientPlugin>();
        let replicon = replicon.disable::<ClientMessagePlugin>();
        let mut app = App::new();
        app.add_plugins((TimePlugin, StatesPlugin, replicon));
        app.add_plugins(RepliconRenetServerPlugin);
        let connection = protocol(&mut app);

        let socket = UdpSocket::bind("127.0.0.1:0").expect("a port");
        let address = socket.local_addr().expect("an address");
        let config = ServerConfig {
            current_time: unix_time(),
            max_clients: players,
            protocol_id: PROTOCOL,
            public_addresses: vec![address],
            authentication: ServerAuthentication::Secure {
                private_key: workload::KEY,
            },
        };
        let world = app.world_mut();
        let in_range = world.resource_scope(|world, mut filters: Mut<FilterRegistry>| {
            world.resource_scope(|world, mut registry: Mut<ReplicationRegistry>| {
                filters.register_scope::<Entity>(world, &mut registry, ScopeLifetime::WhileVisible)
            })
        });
        app.insert_resource(RenetServer::new(connection))
            .insert_resource(NetcodeServerTransport::new(config, socket).expect("a socket"))
            .insert_resource(Time::<Fixed>::from_hz(workload::TICK_HZ.into()))
            .insert_resource(Realm {
                arena,
                interest: Interest::new(arena),
                in_range,
                seats: Vec::new(),
                tick: 0,
            })
            .add_observer(seat)
            .add_systems(PreUpdate, queue_inputs.after(ServerSystems::Receive))
            .add_systems(FixedUpdate, (tick, replicate.run_if(is_state_tick)).chain());
        // Renet would send every client an acknowledgement on every frame.
        app.configure_sets(PostUpdate, RenetSend.run_if(resource_changed::<ServerTick>));
        app.finish();
        app.cleanup();
        workload::listening(address);
        let mut last = Instant::now();
        loop {
            app.update();
            workload::next_frame(&mut last, Duration::from_secs(1) / workload::TICK_HZ);
        }
    }

    fn connect(_: Arena, route: Route, nth: usize) -> Client {
        let replicon = RepliconPlugins.build().disable::<ServerPlugin>();
        let replicon = replicon.disable::<ServerMessagePlugin>();
        let mut app = App::new();
        app.add_plugins((TimePlugin, StatesPlugin, replicon));
        app.add_plugins(RepliconRenetClientPlugin);
        let connection = protocol(&mut app);

        let (now, id, key) = (unix_time(), nth as u64 + 1, &workload::KEY);
        // A client dials the first address, and the server looks for its own.
        let hosts = vec![route.relay, route.server];
        let token = ConnectToken::generate(now, PROTOCOL, 300, id, 15, hosts, None, key);
        let login = ClientAuthentication::Secure {
            connect_token: token.expect("a token"),
        };
        let socket = UdpSocket::bind("127.0.0.1:0").expect("a port");
        app.insert_resource(RenetClient::new(connection))
            .insert_resource(NetcodeClientTransport::new(now, login, socket).expect("a socket"));
        app.finish();
        app.cleanup();
        Client(app, default())
    }
}

fn main() -> ExitCode {
    workload::main::<Replicon>()
}
