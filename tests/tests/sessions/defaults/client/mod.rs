//! What a client delivers to its game, and whom it trusts.

mod backlog;
mod field;
mod scene;
mod settings;
mod trust;
