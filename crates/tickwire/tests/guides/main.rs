//! The code of the README and of `docs/guides`. A test in `xtask` holds each page to its module.

mod complaint;
mod cuvara;
mod dots;
#[expect(dead_code, reason = "it needs a Redis and a gateway to run")]
mod fleet;
mod fog_of_war;
mod one_crate;
mod physics;
mod readme;
mod saving;
mod shooter;
mod testing;
