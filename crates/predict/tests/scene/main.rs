//! The scene and the server's half, tested through the public API on virtual time.

mod feed;
mod game;
mod history;
mod input_queue;
mod interpolation;
mod lifecycle;
mod pair;
mod prediction;
mod robustness;
mod steering;
