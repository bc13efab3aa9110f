#![doc = include_str!("../README.md")]

mod backend;
mod error;
mod frames;
mod gateway;
mod host;
mod measure;
mod network;
mod player;
mod raw;
mod report;
mod simulation;
mod trial;

pub use backend::{Store, StoreConditions, sleep};
pub use error::SimError;
pub use frames::Frames;
pub use measure::{Measurements, Misprediction};
pub use network::{ClientId, Datagram, Direction, Fate, ServerId, spend};
pub use raw::{Inbox, RawClient, RawServer};
pub use report::player_report;
pub use simulation::Simulation;
pub use tickwire_transport::Conditions;
pub use trial::{
    Dice, Fault, FaultConfig, FaultReport, FaultRun, Invariant, Oracle, Subject, Trial, Violation,
};
