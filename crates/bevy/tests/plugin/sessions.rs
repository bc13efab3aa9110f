//! Joining, being refused, leaving, and starting again.

use std::net::UdpSocket;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use bevy::ecs::resource::IsResource;
use bevy::ecs::system::RunSystemOnce;
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use tickwire_bevy::BevyGame;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::{AppId, Network};
use tickwire_bevy::tickwire::client::{ClientCore, ClientIo, IoRequest, Reason};
use tickwire_bevy::tickwire::game::TickRate;
use tickwire_bevy::tickwire::seal::Entropy;
use tickwire_bevy::tickwire::transport::Carrier;

use crate::stage::*;

/// What an app has, of entities and of resources.
fn contents(stage: &mut Stage, app: AppId) -> [usize; 2] {
    let entities = stage.all::<Without<IsResource>>(app).len();
    let world = stage.world(app);
    // Bevy adds it at a state's first change.
    let bevys = usize::from(world.contains_resource::<PreviousState<ClientState>>());
    [entities, world.iter_resources().count() - bevys]
}

fn reason(stage: &Stage, app: AppId) -> DisconnectReason {
    assert_eq!(stage.state(app), ClientState::Disconnected);
    stage.connection(app).reason.clone().unwrap()
}

#[test]
fn a_client_leaves_and_joins_again_with_nothing_left_behind() {
    let mut stage = Stage::new(serve(), record::<Disconnected>);
    let parent = stage.spawn(Health(1));
    stage.spawn(ChildOf(parent));
    let client = stage.net.add(app(record::<Disconnected>));
    stage.settle();
    let before = [stage.server, client].map(|app| contents(&mut stage, app));
    for _ in 0..3 {
        stage.net.connect(client, stage.connect());
        stage.net.run_for(SECOND / 20);
        assert_eq!(stage.state(client), ClientState::Connecting);
        stage.net.run_for(2 * SECOND);
        assert_eq!(stage.state(client), ClientState::Connected);
        assert_eq!(stage.all::<With<Replicated>>(client).len(), 3);
        Disconnect.apply(stage.world(client));
        stage.settle();
        assert!(matches!(
            stage.take(client)[..],
            [Disconnected(DisconnectReason::Left)]
        ));
        assert_eq!(
            [stage.server, client].map(|app| contents(&mut stage, app)),
            before
        );
    }
}

#[test]
fn a_host_stops_and_starts_with_nothing_left_behind_and_only_a_client_that_asked_waits_for_it() {
    let mut stage = Stage::new(serve(), |app| {
        let level = |mut commands: Commands| _ = commands.spawn((Replicated, Health(1)));
        let save = |player: On<Remove, Player>,
                    controls: Query<&Controls>,
                    jumps: Query<&Jumps>,
                    mut log: ResMut<Log<Jumps>>| {
            log.extend(jumps.iter_many(controls.get(player.entity).unwrap().iter()));
        };
        app.init_resource::<Log<Jumps>>()
            .add_observer(save)
            .add_systems(OnEnter(ServerState::Running), level);
    });
    let host = stage.server;
    StopServer.apply(stage.on_server());
    stage.settle();
    let before = contents(&mut stage, host);
    stage.net.serve(host, serve().playing());
    let patient = (stage.connect()).configure(|config| config.reconnect.on_server_shutdown = true);
    let (client, plain) = (stage.join_as(app(stage.more), patient), stage.join());
    assert_eq!(stage.state(host), ClientState::Connected);

    StopServer.apply(stage.on_server());
    stage.net.run_for(SECOND);
    assert_eq!(contents(&mut stage, host), before);
    assert_eq!(
        *stage.on_server().resource::<State<ServerState>>(),
        ServerState::Stopped
    );
    assert_eq!(stage.take::<Jumps>(host).len(), 3);
    assert_eq!(stage.state(client), ClientState::Reconnecting);
    assert_eq!(stage.state(plain), ClientState::Disconnected);
    for app in [client, plain] {
        let reason = &stage.connection(app).reason;
        assert!(matches!(reason, Some(DisconnectReason::ServerStopped)));
    }
    assert_eq!(stage.all::<With<NetworkId>>(client), []);

    stage.net.serve(host, serve().playing());
    stage.net.run_for(10 * SECOND);
    assert_eq!(stage.state(client), ClientState::Connected);
    assert_eq!(stage.all::<With<Replicated>>(client).len(), 3);
}

#[test]
fn a_player_whose_link_breaks_is_away_and_comes_back_to_its_entity() {
    let mut stage = Stage::new(serve(), |_| {});
    let client = stage.join();
    let (server, avatar, player) = (stage.server, stage.avatar(client), stage.player(client));
    let link = stage.net.client_id(client).unwrap();
    stage.net.simulation().set_blackout(link, true);
    let is_away = |net: &mut Network<Pad>| net[server].world().get::<Away>(player).is_some();
    assert!(stage.net.run_until(20 * SECOND, is_away));
    stage.settle();
    assert!(!stage.edit(avatar).contains::<TickInput<Pad>>());
    stage.net.simulation().set_blackout(link, false);
    assert!(stage.net.run_until(20 * SECOND, |net| !is_away(net)));
    stage.settle();
    assert_eq!(
        (stage.avatar(client), stage.player(client)),
        (avatar, player)
    );
    assert_eq!(stage.all::<With<Replicated>>(client).len(), 1);
}

#[test]
fn a_kick_has_its_reason_and_an_observer_can_keep_the_players_entity() {
    let mut stage = Stage::new(serve().playing(), |app| {
        app.add_observer(|player: On<Remove, Player>, mut commands: Commands| {
            commands.entity(player.entity).try_remove::<Controls>();
        });
    });
    let apps = [stage.server, stage.join()];
    let [host, guest] = apps.map(|app| stage.player(app));
    for player in [host, guest] {
        stage.edit(player).insert(Kick("rude".to_owned()));
    }
    stage.settle();
    for app in apps {
        let DisconnectReason::Kicked(reason) = reason(&stage, app) else {
            panic!("not kicked");
        };
        assert_eq!(reason, Reason::Custom("rude".into()));
    }
    assert_eq!(
        stage.all::<Or<(With<Player>, With<Controlled>)>>(stage.server),
        []
    );
    let late = stage.join();
    assert_eq!(stage.all::<With<Interpolated>>(late).len(), 2);

    let player = stage.player(late);
    stage.edit(player).despawn();
    stage.settle();
    assert!(matches!(reason(&stage, late), DisconnectReason::Kicked(_)));
}

#[test]
fn join_data_reaches_the_players_entity_and_can_be_refused() {
    #[derive(Component, Clone, Debug, Default, Delta, PartialEq)]
    struct Nickname(#[delta(max_len = 8)] String);
    let name = |name: &str| Nickname(name.to_owned());
    let game: fn(&mut App) = |app| _ = app.add_join_data::<Nickname>();
    let picky = serve().admit(|_, name: &Nickname| match name.0.is_empty() {
        true => Err("no_name".into()),
        false => Ok(()),
    });
    let mut stage = Stage::new(picky.playing().with(name("host")), game);
    let ann = stage.join_as(app(game), stage.connect().with(name("ann")));
    for (app, expected) in [(stage.server, "host"), (ann, "ann")] {
        let player = stage.player(app);
        assert_eq!(stage.edit(player).get(), Some(&name(expected)));
    }
    let nameless = stage.join();
    let refusal = Reason::Custom("no_name".into());
    assert!(matches!(reason(&stage, nameless), DisconnectReason::Refused(it) if it == refusal));
    let wordy = stage.join_as(app(game), stage.connect().with(name("bartholomew")));
    assert!(matches!(reason(&stage, wordy), DisconnectReason::Setup(_)));
}

mod newer {
    use super::*;

    #[derive(Component, Clone, Debug, Delta)]
    pub(super) struct Mana(u32);
}

#[derive(Component, Clone, Debug, Delta, PartialEq)]
struct Mana(u8);

#[derive(Component, Clone, Debug, Delta, PartialEq)]
struct Armour(u8);

#[derive(Clone, Debug, Delta)]
struct Buy;

#[test]
fn another_schema_is_refused_by_name_and_another_order_is_not() {
    use SchemaMismatch::{Differs, OnlyOnClient, OnlyOnServer};
    let mut stage = Stage::new(serve(), |app| {
        _ = app.replicate::<Mana>().replicate::<Armour>()
    });
    let cases: [(fn(&mut App), _); 4] = [
        (
            |app| _ = app.replicate::<Armour>(),
            OnlyOnServer("Mana".into()),
        ),
        (
            |app| _ = app.replicate::<newer::Mana>().replicate::<Armour>(),
            Differs("Mana".into()),
        ),
        (
            |app| {
                _ = app
                    .replicate::<Mana>()
                    .replicate::<Armour>()
                    .add_client_message::<Buy>()
            },
            OnlyOnClient("Buy".into()),
        ),
        (
            |app| _ = app.replicate::<Mana>(),
            OnlyOnServer("Armour".into()),
        ),
    ];
    for (game, expected) in cases {
        let client = stage.join_as(app(game), stage.connect());
        let DisconnectReason::Schema(mismatch) = reason(&stage, client) else {
            panic!("not refused for its schema");
        };
        assert_eq!(mismatch, expected);
    }
    assert_eq!(stage.all::<With<Player>>(stage.server), []);

    let mage = stage.spawn((Mana(1), Armour(2)));
    let reversed = app(|app| {
        _ = app
            .replicate::<Armour>()
            .replicate::<Mana>()
            .replicate::<Mana>()
    });
    let client = stage.join_as(reversed, stage.connect());
    assert_eq!(stage.seen(client, mage), Some(Mana(1)));
    assert_eq!(stage.seen(client, mage), Some(Armour(2)));
}

#[test]
fn another_version_is_refused() {
    let mut stage = Stage::new(serve(), |_| {});
    let mut newer = App::new();
    newer.add_plugins((
        MinimalPlugins,
        TickwirePlugin::<Pad>::default().with_version(2),
    ));
    let client = stage.join_as(newer, stage.connect());
    assert!(matches!(reason(&stage, client), DisconnectReason::Version));
}

/// Runs apps on the real clock until `done` holds.
fn run_until(apps: &mut [App], mut done: impl FnMut(&mut [App]) -> bool) {
    let started = Instant::now();
    while !done(apps) {
        assert!(started.elapsed() < 60 * SECOND);
        apps.iter_mut().for_each(App::update);
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn address(app: &mut App) -> Option<std::net::SocketAddr> {
    (app.world_mut()
        .run_system_once(|status: ServerStatus| status.address()))
    .unwrap()
}

#[test]
fn a_host_and_a_client_play_on_real_sockets_and_the_host_restarts_on_its_port() {
    let mut apps = [app(|_| {}), app(|_| {})];
    // These are below the ephemeral ports, so no other socket is given this one during a restart.
    let mut ports = (10_000..30_000).skip(std::process::id() as usize % 19_000);
    let bound = ports.find_map(|port| {
        let serve = Serve::on(format!("127.0.0.1:{port}"));
        serve.playing().apply(apps[0].world_mut());
        apps[0].update();
        address(&mut apps[0])
    });
    let bound = bound.unwrap();
    for _ in 0..2 {
        Connect::to(bound).apply(apps[1].world_mut());
        apps.iter_mut()
            .for_each(|app| app.world_mut().resource_mut::<Hands>().0.run = 1.0);
        apps[1].update();
        run_until(&mut apps, |apps| {
            apps.iter_mut().all(|app| {
                let mut all = app.world_mut().query::<&Transform>();
                all.iter(app.world())
                    .filter(|it| it.translation.x > 1.0)
                    .count()
                    == 2
            })
        });
        Serve::on(bound).playing().apply(apps[0].world_mut());
        apps[0].update();
        run_until(&mut apps, |apps| address(&mut apps[0]) == Some(bound));
    }
}

/// A game's own driver, on a socket that is connected to the server.
struct OwnSocket(UdpSocket);

impl ClientIo<BevyGame<Pad>> for OwnSocket {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn receive(&mut self, core: &mut ClientCore<BevyGame<Pad>>) {
        let mut datagram = [0; 2048];
        while let Ok(len) = self.0.recv(&mut datagram) {
            core.handle_datagram(self.now(), &mut datagram[..len]);
        }
    }

    fn send(&mut self, _: &mut ClientCore<BevyGame<Pad>>, datagram: &[u8]) {
        // A full buffer is one more way to lose a datagram.
        self.0.send(datagram).ok();
    }

    fn carry_out(&mut self, core: &mut ClientCore<BevyGame<Pad>>, request: IoRequest) {
        if let IoRequest::DialGame(_) = request {
            core.handle_game_opened(self.now(), Carrier::UDP);
        }
    }
}

#[test]
fn a_client_with_a_driver_of_its_own_sends_input_and_draws_others() {
    let mut apps = [app(|_| {}), app(|_| {})];
    serve().playing().apply(apps[0].world_mut());
    apps[0].update();
    let bound = address(&mut apps[0]).unwrap();
    let mut socket = OwnSocket(UdpSocket::bind("127.0.0.1:0").unwrap());
    socket.0.connect(bound).unwrap();
    socket.0.set_nonblocking(true).unwrap();

    let (give, take) = mpsc::channel();
    let connect = Connect::to(bound).driver::<Pad>(move |builder| {
        let (now, wall) = (Instant::now(), SystemTime::now());
        let (client, core) = builder.build(now, wall, Entropy::from_seed(7))?;
        give.send(core).unwrap();
        Ok(client)
    });
    connect.apply(apps[1].world_mut());
    apps[1].update();
    let (mut core, mut buffer) = (take.try_recv().unwrap(), Vec::new());

    for app in &mut apps {
        app.world_mut().resource_mut::<Hands>().0.run = 1.0;
    }
    // Each end sees the other's walker move.
    run_until(&mut apps, |apps| {
        core.turn(&mut socket, &mut buffer);
        apps.iter_mut().all(|app| {
            let world = app.world_mut();
            let mut others = world.query_filtered::<&Transform, Without<Controlled>>();
            others.iter(world).any(|it| it.translation.x > 1.0)
        })
    });
}

#[test]
fn a_taken_port_a_bad_address_and_another_input_are_typed_failures() {
    let mut other = App::new();
    other.add_plugins((
        MinimalPlugins,
        TickwirePlugin::<()>::default(),
        record::<Disconnected>,
    ));
    let mut apps = [app(|_| {}), app(record::<ServerFailed>), other];
    serve().apply(apps[0].world_mut());
    apps[0].update();
    let bound = address(&mut apps[0]).unwrap();
    Serve::on(bound).apply(apps[1].world_mut());
    Connect::to("no port").apply(apps[2].world_mut());
    Connect::to(bound).apply(apps[2].world_mut());
    run_until(&mut apps, |apps| {
        apps[2].world().resource::<Log<Disconnected>>().len() == 2
    });
    assert_eq!(apps[1].world().resource::<Log<ServerFailed>>().len(), 1);
    assert!(matches!(
        &apps[2].world().resource::<Log<Disconnected>>()[..],
        [
            Disconnected(DisconnectReason::Setup(_)),
            Disconnected(DisconnectReason::Schema(SchemaMismatch::Differs(name))),
        ] if name == "()"
    ));
}

#[test]
fn exiting_the_app_lets_the_game_save_its_players() {
    let mut host = app(|app| {
        let save = |_: On<Remove, Player>, mut log: ResMut<Log<()>>| log.push(());
        app.init_resource::<Log<()>>().add_observer(save);
    });
    serve().playing().apply(host.world_mut());
    host.update();
    host.world_mut().write_message(AppExit::Success);
    host.update();
    assert_eq!(host.world().resource::<Log<()>>().len(), 1);
}

#[test]
#[should_panic(expected = "needs a `TickwirePlugin`")]
fn a_session_without_the_plugin_is_a_clear_error() {
    serve().apply(App::new().world_mut());
}

#[test]
#[should_panic(expected = "only one `TickwirePlugin`")]
fn a_second_plugin_is_a_clear_error() {
    _ = app(|app| _ = app.add_plugins(TickwirePlugin::<()>::default()));
}

#[test]
#[should_panic(expected = "needs a `TickwirePlugin<()>`")]
fn a_network_refuses_an_app_with_another_input() {
    Network::<()>::new(1).add(app(|_| {}));
}

#[test]
#[should_panic(expected = "before `Serve` or `Connect`")]
fn registering_a_type_during_a_session_is_a_clear_error() {
    let mut stage = Stage::new(serve(), |_| {});
    stage.net[stage.server].replicate::<Mana>();
}

#[test]
fn a_states_plugin_may_come_before_or_after() {
    let plugin = TickwirePlugin::<()>::default;
    let mut apps = [(); 2].map(|()| App::new());
    apps[0].add_plugins((MinimalPlugins, StatesPlugin, plugin()));
    apps[1].add_plugins((plugin(), MinimalPlugins, StatesPlugin));
    for mut app in apps {
        let count = |mut log: ResMut<Log<()>>| log.push(());
        app.init_resource::<Log<()>>()
            .add_systems(StateTransition, count);
        app.finish();
        app.update();
        // At startup, and in the frame.
        assert_eq!(app.world().resource::<Log<()>>().len(), 2);
        serve().apply(app.world_mut());
        app.update();
        assert_eq!(
            *app.world().resource::<State<ServerState>>(),
            ServerState::Running
        );
    }
}

#[test]
fn what_observers_spawn_while_a_session_ends_is_not_left_behind() {
    let mut stage = Stage::new(serve(), |app| {
        app.add_observer(|_: On<Remove, Health>, mut commands: Commands| {
            commands.spawn((Replicated, Jumps(0)));
        });
    });
    stage.spawn(Health(1));
    let apps = [stage.server, stage.join()];
    StopServer.apply(stage.on_server());
    stage.settle();
    assert_eq!(
        apps.map(|app| stage.all::<With<Replicated>>(app).len()),
        [0, 0]
    );
}

#[test]
fn a_stopped_server_leaves_its_rate_and_an_entity_that_the_game_keeps_as_they_were() {
    let slow = serve().configure(|config| config.tick_rate = TickRate::new(20).unwrap());
    let mut stage = Stage::new(slow.playing(), |app| {
        app.add_observer(
            |player: On<Remove, Player>, all: Query<&Controls>, mut commands: Commands| {
                commands
                    .entity(all.get(player.entity).unwrap()[0])
                    .remove::<(Replicated, ControlledBy)>();
            },
        );
    });
    stage.settle();
    StopServer.apply(stage.on_server());
    stage.settle();
    type Bare = (With<Jumps>, Without<NetworkId>, Without<TickInput<Pad>>);
    assert_eq!(stage.all::<Bare>(stage.server).len(), 1);
    assert_eq!(
        stage.on_server().resource::<Time<Fixed>>().timestep(),
        SECOND / 64
    );
}

#[test]
fn a_seed_repeats_a_run() {
    let [one, other] = [(); 2].map(|()| {
        let mut stage = Stage::new(serve().playing(), |_| {});
        let client = stage.join();
        let avatar = stage.avatar(client);
        stage.pad(client).run = 1.0;
        stage.shove(avatar);
        stage.settle();
        (
            stage.seen::<Transform>(client, avatar),
            format!("{:?}", stage.stats(client)),
        )
    });
    assert_eq!(one, other);
}
