//! The gateway, the game server, and the registry between them.

#[cfg(feature = "tokio")]
mod background;
mod gateway;
#[cfg(feature = "http")]
mod http;
mod registry;
#[cfg(feature = "tokio")]
mod tcp;

pub use gateway::{
    ConnectionKey, GatewayConfig, GatewayCore, GatewayOutput, GatewayStats, Membership, Parties,
};
#[cfg(feature = "tokio")]
pub use gateway::{Gateway, GatewayError, GatewayHandle, GatewayMonitor};
#[cfg(feature = "http")]
pub use http::{HttpError, HttpHandle, HttpServer, HttpSource, Report, ServedContent};
pub use registry::{
    AssignError, AssignRequest, Assignment, Eviction, Hosting, MemoryRegistry, Presence, Registry,
    RegistryUnavailable, ServerInfo,
};
