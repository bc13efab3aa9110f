#![doc = include_str!("../README.md")]

mod capture;
pub mod classic;
mod config;
mod engine;
mod history;
mod ids;
mod interest;
mod journal;
mod key;
pub mod lane;
mod lives;
mod movement;
mod outlook;
mod player;
mod realm;
mod rules;
mod sets;
mod shown;
mod slots;
mod spans;
mod standalone;
mod tasks;
#[cfg(test)]
mod tests;
mod version;
mod world;

pub use config::{InterestShape, WorldConfig};
pub use ids::{PlayerId, Room, Team};
pub use interest::{Visibility, VisibilityRule};
pub use journal::TaskResults;
pub use key::WorldKey;
pub use outlook::Viewpoint;
pub use player::Player;
pub use realm::{Panic, WorldStats};
pub use rules::{Applicant, Refusal, Rules};
pub use standalone::{Reliability, Replica, Replicator};
pub use tasks::{Fence, SaveKey, Task, TaskError};
pub use tickwire_wire::{BlobError, BlobEvent, BlobId, Reason};
pub use world::{Audience, Outgoing, SendError, World, WorldError};

/// What tickwire's client and server are built from. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::capture::Capture;
    pub use crate::classic::decoder::{ClassicDecoder, Decoded};
    pub use crate::classic::encoder::ClassicEncoder;
    pub use crate::classic::error::ClassicError;
    pub use crate::interest::Interest;
    pub use crate::lane::error::EncodeError;
    pub use crate::lane::input::{InputDecoder, InputEncoder};
    pub use crate::lane::receive::{DecoderStats, LaneDecoder};
    pub use crate::lane::send::{EncoderStats, LaneEncoder};
    pub use crate::realm::{LastEvents, Onlooker, Realm, contain};
    pub use crate::tasks::{Answer, Finished, TaskId};
    pub use crate::world::BlobOrder;

    /// What a world tells a recorder, and how it is run again from that.
    pub mod journal {
        pub use crate::journal::{
            Application, Basis, Bracket, Call, Edit, EngineStep, Entry, Frame, Framed, Hearers,
            Journal, LinkSample, Observation, PlayerView, Setup, TaskResult, Terms, Told,
        };
        pub use crate::realm::{Rerun, Unrepeatable};
    }
}
