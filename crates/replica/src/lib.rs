#![doc = include_str!("../README.md")]

mod capture;
pub mod classic;
mod cohort;
mod config;
mod ids;
mod interest;
pub mod lane;
mod movement;
mod player;
mod realm;
mod rules;
#[cfg(test)]
mod tests;
mod world;

pub use cohort::Cohort;
pub use config::{InterestShape, WorldConfig};
pub use interest::Visibility;
pub use player::{Player, PlayerId, Team, Viewpoint};
pub use realm::{Realm, RealmStats};
pub use rules::{Refusal, Rules};
pub use tickwire_wire::Reason;
pub use world::{Audience, Outgoing, SendError, World};
