#![doc = include_str!("../README.md")]

mod body;
mod clock;
mod config;
mod event;
mod fade;
mod input_log;
mod moment;
mod outbox;
mod predictor;
mod remote;
mod report;
mod scene;
mod server;
mod spawns;
mod state;
mod stats;
mod stepper;
mod timeline;
mod track;

pub use config::{SceneConfig, SteeringConfig};
pub use event::{Drawn, DrawnId, SceneEvent};
pub use report::InputReport;
pub use scene::Scene;
pub use server::{History, InputQueue, InputStats};
pub use stats::{Divergence, SceneStats};
