//! Servers, clients and hosts together, through the public API.

mod access;
mod entities;
mod input;
mod limits;
mod meddling;
mod messages;
mod pace;
mod prediction;
mod registration;
mod replication;
mod requests;
mod resources;
mod sessions;
mod stage;
