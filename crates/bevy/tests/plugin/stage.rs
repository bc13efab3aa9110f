//! A small game, and a network to play it on.

use std::net::SocketAddr;
use std::time::Duration;

use bevy::ecs::query::QueryFilter;
use bevy::prelude::*;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::{AppId, Network};
use tickwire_bevy::tickwire::predict::SceneStats;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const SPEED: f32 = 5.0;

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Pad {
    #[delta(range = -1.0..=1.0, step = 0.01)]
    pub(crate) run: f32,
    pub(crate) jump: InputPress,
    #[delta(via = Mapped<Option<Entity>>)]
    pub(crate) aim: Option<Entity>,
}

impl PlayerInput for Pad {}

/// What the player holds. A press in it lasts one frame.
#[derive(Resource, Default)]
pub(crate) struct Hands(pub(crate) Pad);

#[derive(Component, Clone, Copy, Debug, Default, Delta, PartialEq)]
pub(crate) struct Health(pub(crate) u32);

#[derive(Component, Clone, Copy, Debug, Default, Delta, PartialEq)]
pub(crate) struct Jumps(pub(crate) u32);

#[derive(Component, Clone, Copy, Debug, Delta, PartialEq)]
pub(crate) struct Target(#[delta(via = Mapped)] pub(crate) Entity);

/// What a test's own systems have seen.
#[derive(Resource, Deref, DerefMut)]
pub(crate) struct Log<T: Send + Sync + 'static>(pub(crate) Vec<T>);

impl<T: Send + Sync> Default for Log<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// Logs each `M` that `Update` reads.
pub(crate) fn record<M: Message + Clone>(app: &mut App) {
    let keep = |mut reader: MessageReader<M>, mut log: ResMut<Log<M>>| {
        log.extend(reader.read().cloned());
    };
    app.init_resource::<Log<M>>().add_systems(Update, keep);
}

pub(crate) fn hold(mut hands: ResMut<Hands>, mut input: ResMut<FrameInput<Pad>>) {
    input.set(hands.0.clone());
    hands.0.jump = false.into();
}

pub(crate) fn walk(walkers: Query<(&mut Transform, &mut Jumps, &TickInput<Pad>)>, time: Res<Time>) {
    for (mut transform, mut jumps, pad) in walkers {
        if pad.run != 0.0 {
            transform.translation.x += pad.run * SPEED * time.delta_secs();
        }
        if pad.jump.is_pressed() {
            jumps.0 += 1;
        }
    }
}

pub(crate) fn app(more: impl FnOnce(&mut App)) -> App {
    let spawn = |player: On<Add, Player>, mut commands: Commands| {
        let control = ControlledBy(player.entity);
        commands.spawn((Replicated, control, Transform::default(), Jumps(0)));
    };
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, TickwirePlugin::<Pad>::default()))
        .replicate_transform(Precision::Hundredth)
        .replicate::<Health>()
        .replicate::<Jumps>()
        .replicate::<Target>()
        .init_resource::<Hands>()
        .add_observer(spawn)
        .add_systems(ReadInput, hold)
        .add_systems(FixedUpdate, walk);
    more(&mut app);
    app
}

/// 100 ms with 2% loss.
pub(crate) fn link() -> Conditions {
    Conditions::from_round_trip(SECOND / 10, Duration::ZERO, 0.02)
}

pub(crate) fn serve() -> Serve {
    Serve::on("127.0.0.1:0")
}

pub(crate) struct Stage {
    pub(crate) net: Network<Pad>,
    pub(crate) server: AppId,
    pub(crate) address: SocketAddr,
    pub(crate) more: fn(&mut App),
}

impl Stage {
    /// `more` adds to the game, on every app.
    pub(crate) fn new(serve: Serve, more: fn(&mut App)) -> Self {
        let mut net = Network::new(7);
        let server = net.add(app(more));
        let address = net.serve(server, serve);
        Self {
            net,
            server,
            address,
            more,
        }
    }

    pub(crate) fn connect(&self) -> Connect {
        Connect::to(self.address).conditions(link())
    }

    pub(crate) fn join(&mut self) -> AppId {
        self.join_as(app(self.more), self.connect())
    }

    /// Adds a client, and waits for its clocks to settle.
    pub(crate) fn join_as(&mut self, mut app: App, connect: Connect) -> AppId {
        // No entity then has the server's index by chance.
        app.world_mut().spawn_batch([(); 100]);
        let client = self.net.add(app);
        self.net.connect(client, connect);
        self.net.run_for(2 * SECOND);
        client
    }

    /// Waits until a change is drawn on every client.
    pub(crate) fn settle(&mut self) {
        self.net.run_for(SECOND * 3 / 4);
    }

    pub(crate) fn world(&mut self, app: AppId) -> &mut World {
        self.net[app].world_mut()
    }

    pub(crate) fn on_server(&mut self) -> &mut World {
        self.world(self.server)
    }

    pub(crate) fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.on_server().spawn((Replicated, bundle)).id()
    }

    pub(crate) fn edit(&mut self, entity: Entity) -> EntityWorldMut<'_> {
        self.on_server().entity_mut(entity)
    }

    pub(crate) fn all<F: QueryFilter>(&mut self, app: AppId) -> Vec<Entity> {
        let world = self.world(app);
        world.query_filtered::<Entity, F>().iter(world).collect()
    }

    /// What `to` calls an entity of `from`.
    pub(crate) fn translate(&mut self, entity: Entity, from: AppId, to: AppId) -> Option<Entity> {
        let id = *self.world(from).get::<NetworkId>(entity)?;
        let world = self.world(to);
        let mut all = world.query::<(Entity, &NetworkId)>();
        all.iter(world).find(|it| *it.1 == id).map(|it| it.0)
    }

    pub(crate) fn copy(&mut self, client: AppId, entity: Entity) -> Option<Entity> {
        self.translate(entity, self.server, client)
    }

    /// A component of a client's copy of a server's entity.
    pub(crate) fn seen<C: Component + Clone>(
        &mut self,
        client: AppId,
        entity: Entity,
    ) -> Option<C> {
        let copy = self.copy(client, entity)?;
        self.world(client).get(copy).cloned()
    }

    /// The server's entity that an app controls.
    pub(crate) fn avatar(&mut self, client: AppId) -> Entity {
        let own = self.all::<With<Controlled>>(client)[0];
        self.translate(own, client, self.server).unwrap()
    }

    pub(crate) fn player(&mut self, client: AppId) -> Entity {
        let avatar = self.avatar(client);
        self.on_server().get::<ControlledBy>(avatar).unwrap().0
    }

    pub(crate) fn pad(&mut self, client: AppId) -> &mut Pad {
        &mut self.world(client).resource_mut::<Hands>().into_inner().0
    }

    pub(crate) fn take<T: Send + Sync + 'static>(&mut self, app: AppId) -> Vec<T> {
        std::mem::take(&mut self.world(app).resource_mut::<Log<T>>().0)
    }

    pub(crate) fn state(&self, app: AppId) -> ClientState {
        *self.net[app].world().resource::<State<ClientState>>().get()
    }

    pub(crate) fn connection(&self, app: AppId) -> &Connection {
        self.net[app].world().resource()
    }

    pub(crate) fn stats(&self, client: AppId) -> SceneStats {
        self.connection(client).stats.clone().unwrap().scene
    }

    /// Has the server move an avatar sideways, which its client cannot have predicted.
    pub(crate) fn shove(&mut self, avatar: Entity) {
        self.edit(avatar)
            .get_mut::<Transform>()
            .unwrap()
            .translation
            .y += 0.1;
    }
}
