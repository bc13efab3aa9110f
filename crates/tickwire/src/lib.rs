#![doc = include_str!("../README.md")]
//!
//! # A whole game
//!
#![cfg_attr(all(feature = "client", feature = "server"), doc = "```no_run")]
#![cfg_attr(not(all(feature = "client", feature = "server")), doc = "```ignore")]
#![doc = include_str!("../examples/minimal.rs")]
//! ```

#[cfg(feature = "client")]
pub use tickwire_client as client;
pub use tickwire_delta as delta;
pub use tickwire_game as game;
pub use tickwire_predict as predict;
pub use tickwire_replica as replica;
#[cfg(feature = "rpg")]
pub use tickwire_rpg as rpg;
pub use tickwire_seal as seal;
#[cfg(feature = "sim")]
pub use tickwire_sim as sim;
pub use tickwire_transport as transport;
pub use tickwire_wire as wire;

/// The game server and, with the `fleet` feature, the gateway and the registry.
#[cfg(feature = "server")]
pub mod server {
    #[cfg(feature = "fleet")]
    pub use tickwire_fleet::*;
    pub use tickwire_server::*;
}

/// What most games need, for `use tickwire::prelude::*`.
pub mod prelude {
    #[cfg(feature = "client")]
    pub use tickwire_client::{Client, ClientBuilder, Event};
    pub use tickwire_delta::{Delta, Press};
    pub use tickwire_game::{Game, NetId, StepContext, Tick, TickRate};
    pub use tickwire_predict::{Drawn, DrawnId, SceneEvent};
    pub use tickwire_replica::{Audience, PlayerId, Refusal, Rules, World};
    #[cfg(feature = "server")]
    pub use tickwire_server::{Server, ServerBuilder};
    pub use tickwire_transport::Conditions;
}
