//! Starting and ending sessions. An app is in at most one, and changes it only between ticks.

use std::collections::VecDeque;

use bevy::prelude::*;
use bevy::state::state::FreelyMutableState;

#[cfg(not(target_family = "wasm"))]
use crate::Serve;
use crate::game::Envelope;
use crate::message::JoinValue;
use crate::schema::Schema;
use crate::{ClientState, Connect, DisconnectReason, PlayerInput, ServerState, client, server};

/// A command that leaves the server, or stops trying to reach it. Every replicated entity is
/// despawned. A host stops playing, and goes on serving.
#[derive(Clone, Copy, Debug)]
pub struct Disconnect;

/// A command that stops the server. Its players get the messages that were written before it, and
/// are told. Every [`Player`](crate::Player) and replicated entity is despawned. An `AppExit` does
/// the same.
#[derive(Clone, Copy, Debug)]
pub struct StopServer;

/// A run condition: this app is a running server or a host.
pub fn is_server(state: Res<State<ServerState>>) -> bool {
    *state.get() == ServerState::Running
}

/// A run condition: this app has a player in a game, as a client or as a host.
pub fn is_client(state: Res<State<ClientState>>) -> bool {
    *state.get() == ClientState::Connected
}

enum Order {
    Connect(Connect),
    Disconnect,
    #[cfg(not(target_family = "wasm"))]
    Serve(Serve),
    StopServer,
}

#[derive(Resource, Default)]
pub(crate) struct Orders(VecDeque<Order>);

#[cfg(feature = "sim")]
impl Orders {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

macro_rules! commands {
    ($($command:ty => $order:expr,)*) => {$(
        impl Command for $command {
            type Out = ();

            fn apply(self, world: &mut World) {
                let orders = world.get_resource_mut::<Orders>();
                let mut orders = orders.expect("a session needs a `TickwirePlugin` in the app");
                orders.0.push_back($order(self));
            }
        }
    )*};
}

commands! {
    Connect => Order::Connect,
    Disconnect => |_| Order::Disconnect,
    StopServer => |_| Order::StopServer,
}
#[cfg(not(target_family = "wasm"))]
commands! {
    Serve => Order::Serve,
}

pub(crate) fn carry_out<I: PlayerInput>(world: &mut World) {
    server::watch::<I>(world);
    // Those that a state's systems give meanwhile wait for the next frame, so that this ends.
    for _ in 0..world.resource::<Orders>().0.len() {
        // Every order ends a host's play.
        if !server::ask_host_to_leave::<I>(world) {
            return;
        }
        let Some(order) = world.resource_mut::<Orders>().0.pop_front() else {
            return;
        };
        if !matches!(order, Order::StopServer) {
            client::end::<I>(world, DisconnectReason::Left);
        }
        match order {
            Order::Disconnect => server::stop_playing::<I>(world, DisconnectReason::Left),
            _ => server::stop::<I>(world),
        }
        match order {
            // The last server may still have the port.
            #[cfg(not(target_family = "wasm"))]
            Order::Serve(_) if *world.resource::<State<ServerState>>() != ServerState::Stopped => {
                return world.resource_mut::<Orders>().0.push_front(order);
            }
            #[cfg(not(target_family = "wasm"))]
            Order::Serve(serve) => server::start::<I>(world, serve),
            Order::Connect(connect) => client::start::<I>(world, connect),
            Order::Disconnect | Order::StopServer => {}
        }
    }
}

/// Lets the game's observers save its players.
pub(crate) fn end_on_exit<I: PlayerInput>(world: &mut World) {
    if !world.resource::<Messages<AppExit>>().is_empty() {
        client::end::<I>(world, DisconnectReason::Left);
        server::stop::<I>(world);
    }
}

/// Changes a state at once, so that it never disagrees with the entities in the world.
pub(crate) fn enter<S: FreelyMutableState>(world: &mut World, state: S) {
    if *world.resource::<State<S>>().get() != state {
        world.resource_mut::<NextState<S>>().set(state);
        world.run_schedule(StateTransition);
    }
}

/// # Panics
///
/// If a value's type was not registered.
pub(crate) fn seal_join_data(
    schema: &Schema,
    values: &[(String, JoinValue)],
) -> Result<Vec<Envelope>, tickwire::delta::EncodeError> {
    let seal = |(name, value): &(String, JoinValue)| {
        let mut kinds = schema.join_data.iter().enumerate();
        let sealed = kinds.find_map(|(nth, (_, kind))| (kind.seal)(nth, value));
        sealed.unwrap_or_else(|| panic!("`{name}` needs `App::add_join_data`"))
    };
    values.iter().map(seal).collect()
}
