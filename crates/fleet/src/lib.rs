#![doc = include_str!("../README.md")]

mod gateway;
mod registry;

pub use gateway::{
    ConnectionKey, GatewayConfig, GatewayCore, GatewayError, GatewayOutput, GatewayStats,
    Membership, Parties,
};
#[cfg(feature = "tokio")]
pub use gateway::{Gateway, GatewayBuilder};
pub use registry::{
    AssignError, AssignRequest, Assignment, GatewaySession, MemoryRegistry, Registry,
    RegistryUnavailable,
};
#[cfg(feature = "redis")]
pub use registry::{RedisConfig, RedisError, RedisRegistry};
