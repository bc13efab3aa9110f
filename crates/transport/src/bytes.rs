//! Helpers for the buffers that hold queued data.

use std::collections::VecDeque;
use std::ops::Range;

/// Capacity that an emptied queue keeps, so that steady traffic allocates nothing.
const KEPT_CAPACITY: usize = 32 * 1024;

/// Part of a ring, in the two pieces that it may lie in.
pub(crate) fn slices(ring: &VecDeque<u8>, range: Range<usize>) -> [&[u8]; 2] {
    let (front, back) = ring.as_slices();
    let split = front.len();
    [
        &front[range.start.min(split)..range.end.min(split)],
        &back[range.start.saturating_sub(split)..range.end.saturating_sub(split)],
    ]
}

/// Appends part of a ring to `out`.
pub(crate) fn copy_range(ring: &VecDeque<u8>, range: Range<usize>, out: &mut Vec<u8>) {
    for part in slices(ring, range) {
        out.extend_from_slice(part);
    }
}

/// Moves the first `len` bytes of a ring to the end of `out`.
pub(crate) fn take_front(ring: &mut VecDeque<u8>, len: usize, out: &mut Vec<u8>) {
    copy_range(ring, 0..len, out);
    ring.drain(..len);
    release_excess(ring);
}

/// Gives back the memory of a burst once it has nearly passed.
pub(crate) fn release_excess(ring: &mut VecDeque<u8>) {
    if ring.capacity() > KEPT_CAPACITY && ring.len() < KEPT_CAPACITY / 8 {
        ring.shrink_to(KEPT_CAPACITY);
    }
}

/// Empties a scratch buffer for its next use.
pub(crate) fn recycle(scratch: &mut Vec<u8>) {
    scratch.clear();
    scratch.shrink_to(KEPT_CAPACITY);
}
