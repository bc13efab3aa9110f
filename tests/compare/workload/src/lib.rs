//! The game that every library carries, and the process around it.

mod bots;
pub mod count;
mod game;
mod interest;
mod process;
mod relay;
pub mod report;
mod server;

pub use bots::{Bot, Sight};
pub use game::{Arena, Body, Input, Packed, Wanderer};
pub use interest::{Change, Interest};
pub use process::{Contender, main, next_frame};
pub use relay::Route;
pub use server::listening;

/// The server steps the game this many times a second.
pub const TICK_HZ: u32 = 60;
/// It sends states this many times a second.
pub const STATE_HZ: u32 = 15;
/// A bot has this many frames a second, and a new input on each.
pub const INPUT_HZ: u32 = 30;

/// Another player comes into view at this distance, in metres.
pub const RADIUS: f32 = 30.0;
/// It leaves view this much further out, as a fraction of the radius.
pub const HYSTERESIS: f32 = 0.1;
/// How many others a player sees on average.
pub const IN_VIEW: f32 = 50.0;

/// Both ends' secret, in place of a login service.
pub const KEY: [u8; 32] = [7; 32];
