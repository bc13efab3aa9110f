use core::fmt;

use crate::Delta;
use crate::codec::State;
use crate::delta::Root;

/// A hash of how types go on the wire, for peers to compare before they talk.
///
/// It covers the names and order of fields and variants, the names of types, steps, ranges, bounds,
/// prediction and which fields are owner-only. It leaves out module paths, skipped fields and
/// interpolation. To rename something and still talk to older builds, mark it
/// `#[delta(name = "old_name")]`. It detects mistakes, and is not a cryptographic hash.
///
/// ```
/// use tickwire_delta::Fingerprint;
///
/// const SCHEMA: Fingerprint = Fingerprint::of::<[f32; 2]>().and::<String>().with_version(3);
/// assert_ne!(SCHEMA, Fingerprint::of::<[f32; 3]>().and::<String>().with_version(3));
/// ```
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// The fingerprint of one type.
    pub const fn of<T: Delta>() -> Self {
        Self(Root::<T>::SCHEMA)
    }

    /// Adds another type. Order matters.
    #[must_use]
    pub const fn and<T: Delta>(self) -> Self {
        Self(schema("and", &[self.0, Root::<T>::SCHEMA]))
    }

    /// Adds a version number, for changes of meaning that leave the types as they were.
    #[must_use]
    pub const fn with_version(self, version: u64) -> Self {
        Self(schema("version", &[self.0, version]))
    }

    /// The hash as a number.
    pub const fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// FNV-1a of `kind`, then of each part as eight little-endian bytes.
pub const fn schema(kind: &str, parts: &[u64]) -> u64 {
    let mut hash = absorb(0xcbf2_9ce4_8422_2325, kind.as_bytes());
    let mut index = 0;
    while index < parts.len() {
        hash = absorb(hash, &parts[index].to_le_bytes());
        index += 1;
    }
    hash
}

/// The hash of a type, variant or field called `name`.
pub const fn named(name: &str, layout: u64) -> u64 {
    schema("named", &[schema(name, &[]), layout])
}

const fn absorb(mut hash: u64, mut bytes: &[u8]) -> u64 {
    while let [byte, rest @ ..] = bytes {
        hash = (hash ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
        bytes = rest;
    }
    hash
}
