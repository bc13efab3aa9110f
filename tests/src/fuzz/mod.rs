//! The bodies and seeds of the fuzz targets. They are here so that plain tests compile and run
//! them; `tests/fuzz` only hands them to libFuzzer.

mod client_core;
mod datagrams;
mod derived;
mod gateway_core;
mod links;
mod maps;
mod messages;
mod recording;
mod replays;
mod script;
mod sealed_frames;
mod server_core;
mod snapshots;
mod tokens;

use std::path::Path;

/// One thing to fuzz.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The name of its binary and of its corpus.
    pub name: &'static str,
    /// Takes any bytes, and panics only on a fault in the product.
    pub run: fn(&[u8]),
    /// Inputs made with the real encoders, from which mutations reach deep.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($name:ident: $run:path, $seeds:path;)*) => {
        /// Every target.
        pub const TARGETS: &[Target] = &[
            $(Target { name: stringify!($name), run: $run, seeds: $seeds },)*
        ];

        #[cfg(test)]
        mod survives_its_seeds_whole_and_damaged {
            $(#[test]
            fn $name() {
                super::tests::exercise(stringify!($name));
            })*
        }
    };
}

targets! {
    frames: messages::frames, messages::frame_seeds;
    json: messages::json, messages::json_seeds;
    tokens: tokens::run, tokens::seeds;
    sealed_frames: sealed_frames::run, sealed_frames::seeds;
    datagrams: datagrams::run, datagrams::seeds;
    kcp: links::kcp, links::kcp_seeds;
    lane_packets: links::lane_packets, links::lane_seeds;
    derived: derived::run, derived::seeds;
    snapshots: snapshots::run, snapshots::seeds;
    maps: maps::run, maps::seeds;
    replays: replays::run, replays::seeds;
    server_core: server_core::run, server_core::seeds;
    gateway_core: gateway_core::run, gateway_core::seeds;
    client_core: client_core::run, client_core::seeds;
}

impl Target {
    /// The target of this name.
    ///
    /// # Panics
    ///
    /// If there is none.
    pub fn named(name: &str) -> Self {
        let found = TARGETS.iter().find(|target| target.name == name);
        *found.expect("no such fuzz target")
    }

    /// Writes the seeds to the target's own directory under `corpus`.
    ///
    /// # Errors
    ///
    /// If a file cannot be written.
    pub fn write_seeds(&self, corpus: &Path) -> std::io::Result<()> {
        let directory = corpus.join(self.name);
        std::fs::create_dir_all(&directory)?;
        let mut seeds = (self.seeds)().into_iter().enumerate();
        seeds
            .try_for_each(|(nth, seed)| std::fs::write(directory.join(format!("seed-{nth}")), seed))
    }
}

#[cfg(test)]
mod tests {
    use tickwire_seal::Entropy;

    use super::*;

    pub(super) fn exercise(name: &str) {
        let (target, mut entropy) = (Target::named(name), Entropy::from_seed(1));
        (target.run)(&[]);
        for mut seed in (target.seeds)() {
            (target.run)(&seed);
            for _ in 0..3 {
                let at = entropy.next_u32() as usize % seed.len();
                seed[at] ^= 1 << (entropy.next_u32() % 8);
                (target.run)(&seed);
            }
        }
    }

    #[test]
    fn every_target_has_a_binary() {
        let manifest = include_str!("../../fuzz/Cargo.toml");
        assert_eq!(manifest.matches("fuzz_targets/").count(), TARGETS.len());
        for Target { name, .. } in TARGETS {
            assert!(manifest.contains(&format!("fuzz_targets/{name}.rs")));
        }
    }
}
