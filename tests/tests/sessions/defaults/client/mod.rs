//! What a client delivers to its game, and whom it trusts.

mod backlog;
mod field;
mod picture;
mod settings;
mod trust;
