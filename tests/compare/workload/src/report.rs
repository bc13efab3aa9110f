//! What a contender's processes tell the runner, each as a line of JSON. Counts only ever grow.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A server's first line.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Listening {
    pub port: u16,
}

/// A server's answer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ServerCounts {
    /// User and kernel time of the whole process.
    pub cpu: Duration,
    pub ticks: u64,
    /// Inputs that took effect.
    pub inputs: u64,
}

/// One bot's part of the bots' answer, which is a list.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct BotCounts {
    pub frames: u64,
    /// Entity states that it decoded.
    pub updates: u64,
    /// How often it has counted the bodies in its world.
    pub looks: u64,
    /// The sum of those counts.
    pub bodies: u64,
    /// The same for the bodies that were moving.
    pub moving: u64,
    pub down: Traffic,
    pub up: Traffic,
}

/// UDP datagrams in one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub packets: u64,
    /// Of payload, without the IP and UDP headers.
    pub bytes: u64,
}
