//! The numbering and the limits of blobs.

use crate::{BlobError, BlobId};

/// The most blobs under way in one direction.
pub const MAX_BLOBS: usize = 64;
/// The most bytes in them, unless there is only one.
pub const MAX_BYTES: usize = 64 << 20;
/// The most bytes in a name.
pub const MAX_NAME: usize = 255;

/// The id of a blob, from the number that its sender gave it.
pub fn id(number: u64, is_incoming: bool) -> BlobId {
    BlobId {
        number,
        is_incoming,
    }
}

/// The number that a blob's sender gave it.
pub fn number(id: BlobId) -> u64 {
    id.number
}

/// Checks a new blob against the lengths of those that are under way.
///
/// # Errors
///
/// If its name is too long, or there is no room for it.
pub fn admit(
    name: &str,
    len: usize,
    under_way: impl Iterator<Item = usize>,
) -> Result<(), BlobError> {
    let (count, bytes) = under_way.fold((0, len), |(count, sum), len| {
        (count + 1, sum.saturating_add(len))
    });
    if name.len() > MAX_NAME {
        Err(BlobError::NameTooLong)
    } else if count >= MAX_BLOBS || (count > 0 && bytes > MAX_BYTES) {
        Err(BlobError::Full)
    } else {
        Ok(())
    }
}
