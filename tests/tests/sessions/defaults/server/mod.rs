//! What a game server and its clients do with default settings.

mod club;
mod exposure;
mod hosting;
mod pairs;
mod refusals;
mod slots;
