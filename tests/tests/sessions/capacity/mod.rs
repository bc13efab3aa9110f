//! Links that know their capacity: what congestion control promises, and large transfers.
//!
//! The tests of `figures` print what they measure, for `--nocapture`.

mod blobs;
mod depot;
mod figures;
mod messages;
mod websocket;
