//! The gateway, the game server, and the registry between them.

mod registry;

pub use registry::{
    AssignError, AssignRequest, Assignment, Eviction, Hosting, MemoryRegistry, Presence, Registry,
    RegistryUnavailable, ServerInfo,
};
