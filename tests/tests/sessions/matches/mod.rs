//! Many worlds on one server.

mod churn;
mod cost;
mod ending;
mod game;
mod kicks;
mod moving;
mod placement;
mod slow;
mod starting;
