//! Prints the results of simulator runs, for `cargo xtask determinism` to compare between platforms.
//! Numbers are printed in full, so a difference in the last bit shows.

mod brawl;
/// The game of the simulator's own fault runs, which has teams, attachments, sets, blobs and saves.
#[path = "../../../crates/sim/tests/sim/trials"]
#[expect(dead_code, reason = "only the simulator's tests use the rest")]
mod trials {
    mod bank;
    mod cloak;
    pub(crate) mod setup;
    mod yard;
}

use tickwire_sim::FaultRun;

use crate::trials::setup::YardTrial;

const BRAWL_SECONDS: u64 = 20;
/// Between them, these have every feature of the game.
const FAULT_SEEDS: u64 = 6;

#[cfg(target_family = "wasm")]
#[wasm_bindgen::prelude::wasm_bindgen(js_namespace = console)]
extern "C" {
    fn log(line: &str);
    fn error(line: &str);
}

#[cfg(not(target_family = "wasm"))]
fn log(line: &str) {
    println!("{line}");
}

fn main() {
    #[cfg(target_family = "wasm")]
    std::panic::set_hook(Box::new(|panic| error(&panic.to_string())));

    for line in brawl::play(1, BRAWL_SECONDS) {
        log(&line);
    }
    for seed in 0..FAULT_SEEDS {
        let report = FaultRun::check(&YardTrial::for_seed(seed), seed).unwrap();
        log(&format!("fault run {seed}: {report:?}"));
    }
    log("end of the runs");
}
