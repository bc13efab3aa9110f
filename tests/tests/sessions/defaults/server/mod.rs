//! What a game server and its clients do with default settings.

mod closing;
mod club;
mod exposure;
mod hosting;
mod kicks;
mod pairs;
mod refusals;
mod saves;
mod slots;
mod slow;
