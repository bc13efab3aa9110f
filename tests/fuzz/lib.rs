//! Hands the targets in `tickwire_tests::fuzz` to libFuzzer.

use std::path::Path;

pub use libfuzzer_sys;
pub use tickwire_tests::fuzz::Target;

/// Makes the binary fuzz the target of its own name.
#[macro_export]
macro_rules! target {
    () => {
        const NAME: &str = env!("CARGO_BIN_NAME");

        $crate::libfuzzer_sys::fuzz_target!(init: $crate::seed(NAME), |input: &[u8]| {
            ($crate::Target::named(NAME).run)(input)
        });
    };
}

/// Puts a target's seeds where `cargo fuzz` looks for its corpus.
pub fn seed(name: &str) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    Target::named(name).write_seeds(&corpus).unwrap();
}
