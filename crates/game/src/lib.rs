#![doc = include_str!("../README.md")]

mod attachment;
mod game;
mod id;
mod input;
mod motion;
mod prefetch;
mod request;
mod set;
mod speed;
mod step;
mod tick;
mod update;

pub use attachment::AttachError;
pub use game::{Data, Game, fingerprint};
pub use id::{NetId, SpawnKey, holds_ids, map_ids};
pub use input::{InputTiming, StampedInput};
pub use request::{Change, Member, Request, Restore, Restored, Step};
pub use set::Prediction;
pub use step::{StepContext, StepOutput, WorldView};
pub use tick::{Tick, TickRate, TickTime};
pub use tickwire_config::ConfigError;
pub use update::{EntityUpdate, Removal, TimedEvent, Update};

/// What the other tickwire crates share. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::game::{agreed_hash, check_owners, fingerprint_at};
    pub use crate::id::encode_naming;
    pub use crate::input::{InputAck, held_input, merge_actions};
    pub use crate::set::{MAX_MEMBERS, MAX_RELAYED, SetUpdate};
    pub use crate::speed::Speed;
    pub use crate::update::{Birth, Completes};

    /// States that are relative to another entity's.
    pub mod attachment {
        pub use crate::attachment::{
            Crossing, Stance, check_parent, in_world, set_down, with_parent,
        };
    }

    /// Where an entity is between its known states.
    pub mod motion {
        pub use crate::motion::{MAX_EXTRAPOLATION, Sample, between, beyond, interpolate, nudge};
    }

    /// Asking for memory ahead of its use.
    pub mod prefetch {
        pub use crate::prefetch::{FIRST, bytes, first, whole};
    }
}
