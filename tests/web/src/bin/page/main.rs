//! A page that plays as a test tells it to.

#[cfg(target_family = "wasm")]
mod player;

fn main() {
    #[cfg(target_family = "wasm")]
    player::start();
}
