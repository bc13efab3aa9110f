#![doc = include_str!("../README.md")]

#[cfg(feature = "tokio")]
mod background;
mod game;
mod gateway;
#[cfg(feature = "http")]
mod http;
mod registry;
#[cfg(feature = "tokio")]
mod tcp;

#[cfg(feature = "tokio")]
pub use game::Server;
pub use game::{
    Admission, EndCause, Guard, PlayerStats, ServerBuilder, ServerConfig, ServerCore, ServerEvent,
    ServerStats, SetupError, TickTimes,
};
pub use gateway::{
    ConnectionKey, GatewayConfig, GatewayCore, GatewayOutput, GatewayStats, Membership, Parties,
};
#[cfg(feature = "tokio")]
pub use gateway::{Gateway, GatewayBuilder, GatewayError};
#[cfg(feature = "http")]
pub use http::{HttpServer, HttpSource, Report, ServedContent};
pub use registry::{
    AssignError, AssignRequest, Assignment, Eviction, GatewaySession, Hosting, MemoryRegistry,
    Presence, Registry, RegistryUnavailable, ServerInfo,
};
#[cfg(feature = "redis")]
pub use registry::{RedisConfig, RedisError, RedisRegistry};
