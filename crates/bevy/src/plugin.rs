//! Where the plugin's work goes in Bevy's schedules.

use std::marker::PhantomData;
use std::mem;

use bevy::app::{FixedMainScheduleOrder, MainScheduleOrder};
use bevy::ecs::schedule::ScheduleLabel;
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::TimeSystems;
use derive_where::derive_where;

use crate::connection::{self, Orders};
use crate::registry::Registry;
use crate::{
    ClientState, Connection, CurrentTick, Disconnected, FrameInput, PlayerInput, ReadInput,
    SendFailed, ServerState, client, server,
};

/// Makes an app a server, a client or a host of a game whose input is `I`. It does nothing until
/// it is told to [`Serve`](crate::Serve) or [`Connect`](crate::Connect).
///
/// The app also needs `DefaultPlugins` or `MinimalPlugins`.
#[derive_where(Debug, Default)]
pub struct TickwirePlugin<I> {
    version: u64,
    input: PhantomData<fn() -> I>,
}

impl<I> TickwirePlugin<I> {
    /// Refuses a peer that has another number. Change it when the rules or the map change and the
    /// types do not, or an old client will mispredict.
    #[must_use]
    pub fn with_version(self, version: u64) -> Self {
        Self { version, ..self }
    }
}

/// The plugin's systems, to order yours by.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TickwireSystems {
    /// In `PreUpdate`: starts and ends sessions.
    Connect,
    /// In `PostUpdate`, before transforms are propagated. After it, components have the values to
    /// draw on a host too, so follow an entity with the camera here.
    Draw,
    /// In `PostUpdate`: sends what has been written as [`ToServer`](crate::ToServer).
    Send,
}

/// The first and last parts of `FixedMain`.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
enum Edge {
    Begin,
    End,
}

impl<I: PlayerInput> Plugin for TickwirePlugin<I> {
    fn build(&self, app: &mut App) {
        let is_first = !app.world().contains_resource::<Orders>();
        assert!(is_first, "an app can have only one `TickwirePlugin`");
        add_states(app);
        let mut registry = app.world_mut().get_resource_or_init::<Registry>();
        registry.version = self.version;
        registry.add_hierarchy();

        app.init_resource::<Orders>()
            .init_resource::<Connection>()
            .init_resource::<CurrentTick>()
            .init_resource::<FrameInput<I>>()
            .init_non_send::<client::Client<I>>()
            .init_non_send::<server::Server<I>>()
            .add_message::<Disconnected>()
            .add_message::<SendFailed>()
            .init_schedule(ReadInput);
        #[cfg(not(target_family = "wasm"))]
        app.add_message::<crate::ServerFailed>();

        use RunFixedMainLoopSystems::{BeforeFixedMainLoop, FixedMainLoop};
        let frame = (read_input::<I>, client::run_frame::<I>).chain();
        let draw = TickwireSystems::Draw.before(TransformSystems::Propagate);
        let limit_speed = server::limit_speed
            .run_if(crate::is_server)
            .before(TimeSystems);
        let connect = connection::carry_out::<I>.in_set(TickwireSystems::Connect);
        let send = (client::send::<I>, server::send_as_host::<I>).chain();
        // A client's ticks follow the server's clock, and not Bevy's.
        let own_clock = not(in_state(ClientState::Connected)).or_else(crate::is_server);
        app.configure_sets(RunFixedMainLoop, FixedMainLoop.run_if(own_clock))
            .configure_sets(PostUpdate, draw)
            .add_systems(First, (server::undraw, limit_speed))
            .add_systems(PreUpdate, connect)
            .add_systems(
                RunFixedMainLoop,
                frame.after(BeforeFixedMainLoop).before(FixedMainLoop),
            )
            .add_systems(Edge::Begin, server::begin_tick::<I>)
            .add_systems(Edge::End, server::end_tick::<I>)
            .add_systems(PostUpdate, server::draw.in_set(TickwireSystems::Draw))
            .add_systems(PostUpdate, send.in_set(TickwireSystems::Send))
            .add_systems(
                Last,
                (client::sweep::<I>, connection::end_on_exit::<I>).chain(),
            );

        let mut order = app.world_mut().resource_mut::<FixedMainScheduleOrder>();
        order.labels.insert(0, Edge::Begin.intern());
        order.labels.push(Edge::End.intern());
    }

    fn finish(&self, app: &mut App) {
        // Each `StatesPlugin` has put its schedule in.
        let mut order = app.world_mut().resource_mut::<MainScheduleOrder>();
        order.labels.dedup();
        order.startup_labels.dedup();
    }
}

/// `MinimalPlugins` has no `StatesPlugin`, and a second one panics. So it is added through another
/// `App`, which leaves the game free to add its own before or after.
fn add_states(app: &mut App) {
    if app.is_plugin_added::<StatesPlugin>() {
        app.init_state::<ClientState>().init_state::<ServerState>();
        return;
    }
    let mut other = App::empty();
    mem::swap(app.world_mut(), other.world_mut());
    (other.add_plugins(StatesPlugin))
        .init_state::<ClientState>()
        .init_state::<ServerState>();
    mem::swap(app.world_mut(), other.world_mut());
}

fn read_input<I: PlayerInput>(world: &mut World) {
    world.run_schedule(ReadInput);
    server::begin_frame::<I>(world);
}
