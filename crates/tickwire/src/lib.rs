#![doc = include_str!("../README.md")]

/// What most games need, for `use tickwire::prelude::*`. This is a whole game:
///
#[cfg_attr(all(feature = "client", feature = "server"), doc = "```no_run")]
#[cfg_attr(not(all(feature = "client", feature = "server")), doc = "```ignore")]
#[doc = include_str!("../examples/minimal.rs")]
/// ```
pub mod prelude {
    #[cfg(feature = "client-core")]
    #[doc(no_inline)]
    pub use crate::client::{Client, ClientBuilder, Event};
    #[cfg(all(feature = "server", not(target_family = "wasm")))]
    #[doc(no_inline)]
    pub use crate::server::{Server, ServerBuilder, WorldFactory};
    #[doc(no_inline)]
    pub use crate::{
        delta::{Delta, Press},
        game::{Game, NetId, StepContext, Tick, TickRate},
        predict::{Drawn, DrawnId, SceneEvent},
        replica::{Audience, BlobEvent, PlayerId, Refusal, Rules, TaskError, World, WorldKey},
        transport::Conditions,
    };
}

/// Say what crosses the network, and how precisely. Start with the derive macro `Delta`.
pub mod delta {
    // The derive expands to paths in here.
    #[doc(hidden)]
    pub use tickwire_delta::internal;
    pub use tickwire_delta::{
        BitCodec, BitReader, BitWriter, ComponentKey, ComponentTable, Components, DecodeError,
        Delta, Difference, EncodeError, Press, Proxy, SizeReport, Transform, View, check_lengths,
        decode, encode, is_finite,
    };
}

/// Write what both ends run. Start with `Game`.
pub mod game {
    pub use tickwire_game::{
        AttachError, Change, ConfigError, Data, Game, Member, NetId, Prediction, Request, Restore,
        Restored, SpawnKey, Step, StepContext, Tick, TickRate, TickTime, TimedEvent, fingerprint,
        holds_ids, map_ids,
    };
}

/// Write what only the server runs. Start with `Rules` and `World`.
pub mod replica {
    pub use tickwire_replica::{
        Applicant, Audience, BlobError, BlobEvent, BlobId, Fence, InterestShape, Panic, Player,
        PlayerId, Reason, Refusal, Room, Rules, SaveKey, SendError, Task, TaskError, TaskResults,
        Team, Viewpoint, Visibility, VisibilityRule, World, WorldConfig, WorldError, WorldKey,
        WorldStats, classic,
    };

    /// The settings of replication between tickwire peers.
    pub mod lane {
        pub use tickwire_replica::lane::{InputConfig, LaneConfig};
    }
}

/// Play. Start with `ClientBuilder`.
#[cfg(feature = "client-core")]
pub mod client {
    pub use tickwire_client::{
        AuthError, AuthProvider, AuthRequest, BlobError, BlobEvent, BlobId, Client, ClientBuilder,
        ClientConfig, ClientCore, ClientIo, ClientStats, CommandError, CommandId, ConnectError,
        Destination, DevAuth, DisconnectCause, Event, GatewayEnd, Health, Hop, IoRequest, JoinInfo,
        Mode, Motion, Protocol, Reason, Security, SetupError, Slot, Smoothness, State, Ticket,
        TicketProvider,
    };
    #[cfg(feature = "content")]
    pub use tickwire_client::{Content, ContentClient, ContentConfig, ContentError};
}

/// What a client draws, and the settings of prediction and interpolation.
pub mod predict {
    pub use tickwire_predict::{
        Divergence, Drawn, DrawnId, DroppedPress, InputDelay, InputLatch, InputStats, Scene,
        SceneConfig, SceneEvent, SceneStats,
    };
}

/// Host. Start with `ServerBuilder`, and with `GatewayBuilder` for logins.
#[cfg(all(feature = "server", not(target_family = "wasm")))]
pub mod server {
    #[cfg(feature = "fleet")]
    pub use tickwire_fleet::{
        Gateway, GatewayBuilder, GatewayConfig, GatewayError, GatewayStats, Membership,
        MemoryRegistry, Parties, Registry,
    };
    #[cfg(feature = "redis")]
    pub use tickwire_fleet::{RedisConfig, RedisError, RedisRegistry};
    pub use tickwire_server::{
        Admission, EndCause, Guard, NextTurn, PlayerStats, Protocol, Server, ServerBuilder,
        ServerConfig, ServerCore, ServerEvent, ServerIo, ServerStats, SetupError, Unsaved,
        WorldFactory,
    };
    #[cfg(feature = "http")]
    pub use tickwire_server::{HttpServer, HttpSource, Report, ServedContent};
    #[cfg(feature = "web")]
    pub use tickwire_transport::WebConfig;
}

/// Record a match, run it again, and watch it. Start with `Recorder`.
#[cfg(feature = "replay")]
pub mod replay {
    pub use tickwire_replay::{
        Mismatch, Obstacle, Playback, RecordedPlayer, Recorder, RecorderConfig, RecorderStats,
        Recording, ReplayError, Verdict,
    };
}

/// Secrets, and the tokens that they sign. Start with `Secrets`.
pub mod seal {
    pub use tickwire_seal::{Claims, DatagramKey, Entropy, SecretError, Secrets, TokenError};
}

/// Addresses, TLS, limits, and simulated network conditions.
pub mod transport {
    #[cfg(all(
        any(feature = "client", feature = "server"),
        not(target_family = "wasm")
    ))]
    pub use tickwire_transport::DatagramSocket;
    pub use tickwire_transport::{
        Address, Arrival, Carrier, CloseCause, Conditions, DialerConfig, DropCause, Endpoint,
        LinkConfig, ListenerConfig, Rate, Route, Standing, Transport,
    };
    #[cfg(all(feature = "tls", not(target_family = "wasm")))]
    pub use tickwire_transport::{TlsClient, TlsError, TlsServer};
}

/// Test on a virtual network and clock. Start with `Simulation`.
#[cfg(all(feature = "sim", not(target_family = "wasm")))]
pub mod sim {
    pub use tickwire_sim::{
        ClientId, Conditions, Datagram, Dice, Direction, Fate, Fault, FaultConfig, FaultReport,
        FaultRun, Frames, Invariant, Measurements, Misprediction, Oracle, ServerId, SimError,
        Simulation, Store, StoreConditions, Subject, Trial, Violation, player_report, sleep, spend,
    };
}

/// The built-in game, which is protocol 3's. Start with `Rpg`.
#[cfg(feature = "rpg")]
pub mod rpg {
    pub use tickwire_rpg::{
        Action, Actor, AsyncStore, Cast, Command, Entity, Event, EventKind, Input, Kind, Map,
        Progress, Projectile, Push, Reply, Rpg, RpgAdapter, RpgConfig, RpgRules, Status, Store,
        Wander, content, map,
    };
}
