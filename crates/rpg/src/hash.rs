//! The hash by which a client and a server find that they have the same map and content.

use sha2::{Digest, Sha256};

/// Hashes values to the same number on every platform: widths and byte order are fixed, and each
/// list is delimited, so that no two different sequences of values give the same bytes.
#[derive(Default)]
pub(crate) struct DataHash(Sha256);

impl DataHash {
    pub(crate) fn integer(&mut self, value: impl Into<i64>) -> &mut Self {
        self.0.update(value.into().to_le_bytes());
        self
    }

    pub(crate) fn numbers(&mut self, values: &[f32]) -> &mut Self {
        self.integer(values.len() as i64);
        for value in values {
            // Adding zero turns -0 into 0, which a file may spell either way.
            self.0.update((value + 0.0).to_le_bytes());
        }
        self
    }

    pub(crate) fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        add: impl Fn(&mut Self, T),
    ) {
        for item in items {
            add(self.integer(true), item);
        }
        self.integer(false);
    }

    pub(crate) fn finish(self) -> u64 {
        let digest = self.0.finalize();
        u64::from_le_bytes(std::array::from_fn(|nth| digest[nth]))
    }
}
