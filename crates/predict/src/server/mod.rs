//! The server's half: when inputs act, and where entities recently were.

mod history;
mod input_queue;
mod numbered;
mod on_arrival;
mod seen;
mod stamped;

pub use history::History;
pub use input_queue::InputQueue;
