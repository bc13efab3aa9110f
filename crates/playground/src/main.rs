#![doc = include_str!("../README.md")]

#[cfg(not(target_family = "wasm"))]
mod bots;
#[cfg(not(target_family = "wasm"))]
mod desktop;
// A page has no use for the parts that only the rules and the bots call.
#[cfg_attr(target_family = "wasm", expect(dead_code, unused_imports))]
mod game;
#[cfg(target_family = "wasm")]
mod page;
mod window;

#[cfg(not(target_family = "wasm"))]
fn main() -> anyhow::Result<()> {
    desktop::main()
}

/// A page calls `page::play` instead, once macroquad's script can reach the module's memory.
#[cfg(target_family = "wasm")]
fn main() {}
