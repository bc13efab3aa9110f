//! Asking for memory ahead of its use.
//!
//! With many players, little of one player's state is still cached by its next snapshot. Read one
//! after another, those misses cost more than all the coding; asked for together, they overlap.

const LINE: usize = 64;
/// How many items of a list are fetched before a walk over it. The processor notices a longer one.
pub const FIRST: usize = 8;

/// Has all of `value` brought into the cache.
#[inline]
pub fn whole<T: ?Sized>(value: &T) {
    bytes(std::ptr::from_ref(value).cast(), size_of_val(value));
}

/// Has the first items brought into the cache or, with none, the place of the next.
#[inline]
pub fn first<T>(items: &[T]) {
    let len = size_of::<T>() * items.len().clamp(1, FIRST);
    bytes(items.as_ptr().cast(), len);
}

/// Has `len` bytes from `start` on brought into the cache. Nothing is read, so any address will do.
#[inline]
pub fn bytes(start: *const u8, len: usize) {
    let skew = start.addr() % LINE;
    for line in 0..(skew + len).div_ceil(LINE) {
        branches::prefetch_read_data::<_, 0>(start.wrapping_add(line * LINE));
    }
}
