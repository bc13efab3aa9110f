#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations, missing_docs)]
// A page cannot serve, but the game's code that it shares with a server still has to build.
#![cfg_attr(target_family = "wasm", allow(unused))]

mod client;
mod component;
mod connection;
mod game;
mod input;
mod limits;
mod link;
mod mapping;
mod markers;
mod message;
mod plugin;
mod registry;
mod request;
mod schema;
mod server;
#[cfg(feature = "sim")]
pub mod sim;
mod tick;
mod transform;

/// The library underneath, for its settings, errors and statistics.
pub use tickwire;

pub use self::client::{ClientState, Connect, Connection, DisconnectReason, Disconnected};
pub use self::component::{Replicable, WireForm};
pub use self::connection::{Disconnect, StopServer, is_client, is_server};
pub use self::game::BevyGame;
pub use self::input::{FrameInput, PlayerInput, ReadInput, TickInput};
pub use self::mapping::Mapped;
pub use self::markers::{Controlled, Interpolated, NetworkId, Predicted, Replicated};
pub use self::message::{
    Cancelled, Effect, FromClient, SendError, SendFailed, ToClients, ToServer,
};
pub use self::plugin::{TickwirePlugin, TickwireSystems};
pub use self::registry::TickwireAppExt;
pub use self::request::Reply;
pub use self::schema::SchemaMismatch;
pub use self::server::{
    Away, ControlledBy, Controls, InRoom, Kick, LagCompensation, LocalPlayer, Lookout, OnTeam,
    OwnedBy, Owns, Player, Predict, Priority, Rooms, ServerState, Teleport, Viewpoint, Viewpoints,
    VisibleTo, VisibleToPlayers,
};
#[cfg(not(target_family = "wasm"))]
pub use self::server::{Serve, ServerFailed, ServerStatus};
pub use self::tick::{CurrentTick, replaying};
pub use self::transform::Precision;

/// All that a game needs, for `use tickwire_bevy::prelude::*`. No name clashes with Bevy's prelude.
pub mod prelude {
    #[doc(no_inline)]
    pub use tickwire::{
        // Bevy's prelude has a `Press`, for picking.
        delta::{Delta, Press as InputPress},
        game::Prediction,
        replica::{Refusal, Room, Team, Visibility as Viewers},
        transport::Conditions,
    };

    #[doc(no_inline)]
    pub use crate::{
        Away, Cancelled, ClientState, Connect, Connection, Controlled, ControlledBy, Controls,
        CurrentTick, Disconnect, DisconnectReason, Disconnected, Effect, FrameInput, FromClient,
        InRoom, Interpolated, Kick, LagCompensation, LocalPlayer, Lookout, Mapped, NetworkId,
        OnTeam, OwnedBy, Owns, Player, PlayerInput, Precision, Predict, Predicted, Priority,
        ReadInput, Replicated, Reply, Rooms, SchemaMismatch, SendFailed, ServerState, StopServer,
        Teleport, TickInput, TickwireAppExt, TickwirePlugin, TickwireSystems, ToClients, ToServer,
        Viewpoint, Viewpoints, VisibleTo, VisibleToPlayers, WireForm, is_client, is_server,
        replaying,
    };
    #[cfg(not(target_family = "wasm"))]
    #[doc(no_inline)]
    pub use {
        crate::{Serve, ServerFailed, ServerStatus},
        tickwire::server::Admission,
    };
}
