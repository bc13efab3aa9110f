//! Browsers and the server. The tests of `pages` need a browser: `cargo xtask ci web` runs them.

mod browser;
mod cost;
mod door;
mod guide;
mod pages;
mod relay;
mod stand_in;
mod support;
