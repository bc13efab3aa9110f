//! Keeps the tutorial's client a small download.

use std::io::Read;

use anyhow::{Result, ensure};
use flate2::Compression;
use flate2::read::GzEncoder;

use crate::process::target_dir;
use crate::wasm;

const LIMIT: usize = 300_000;

/// Builds the client as the tutorial does, and weighs its WebAssembly as a web server would send it.
pub(crate) fn check() -> Result<()> {
    let build = "--locked --package dots --bin player --profile page";
    let module = std::fs::read(wasm::bundle(".", build, &target_dir().join("dots"))?)?;
    let mut gzip = GzEncoder::new(&module[..], Compression::default());
    let size = gzip.read_to_end(&mut Vec::new())?;
    println!(
        "The tutorial's client is {} bytes, and {size} gzipped.",
        module.len()
    );
    ensure!(size <= LIMIT, "that is over the limit of {LIMIT}");
    Ok(())
}
