use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

/// One document and its hash, in a directory.
#[derive(Debug, Clone)]
pub(super) struct Cache(pub(super) PathBuf);

pub(super) const BODY: &str = "content.json";
pub(super) const HASH: &str = "content.hash";

impl Cache {
    pub(super) fn load(&self) -> Option<(String, Vec<u8>)> {
        let hash = fs::read_to_string(self.0.join(HASH))
            .ok()
            .filter(|hash| !hash.is_empty())?;
        Some((hash, fs::read(self.0.join(BODY)).ok()?))
    }

    /// The hash goes first and returns last, so a crash cannot pair it with another body.
    pub(super) fn store(&self, hash: &str, body: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        self.write(HASH, b"")?;
        self.write(BODY, body)?;
        self.write(HASH, hash.as_bytes())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = File::create(self.0.join(name))?;
        file.write_all(bytes)?;
        file.sync_data()
    }
}
