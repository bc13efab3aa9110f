#![doc = include_str!("../README.md")]

mod actor;
mod adapter;
pub mod content;
mod entity;
mod game;
mod hash;
mod input;
pub mod map;
mod messages;
mod past;
mod physics;
mod random;
mod rules;
mod vector;
mod wander;

pub use actor::{Action, Actor, Kind, Status};
pub use adapter::RpgAdapter;
pub use entity::{Entity, Projectile};
pub use game::Rpg;
pub use input::{Cast, Input};
pub use map::Map;
pub use messages::{Command, Event, EventKind, Push, Reply};
pub use rules::{AsyncStore, Progress, RpgConfig, RpgRules, Store};
pub use wander::Wander;

/// The arithmetic that the conformance checks compare with protocol 3's. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::physics::*;
}
