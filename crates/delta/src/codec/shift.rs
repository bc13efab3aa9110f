//! Changing one number of a value whose type is not known.

use core::cell::Cell;

use super::{Codec, Mix};
use crate::Delta;
use crate::delta::Root;

/// Which number to change, and by how much.
pub struct Shift {
    nth: usize,
    by: f32,
    passed: Cell<usize>,
}

impl Shift {
    /// Counts a number, and gives the amount if it is the one.
    pub(super) fn next_number(&self) -> Option<f32> {
        (self.passed.replace(self.passed.get() + 1) == self.nth).then_some(self.by)
    }
}

/// `value` with `by` added to the `nth` of its numbers that interpolate, if it has that many.
pub fn shift_number<T: Delta>(value: &T, nth: usize, by: f32) -> Option<T> {
    let (mut shifted, passed) = (value.clone(), Cell::new(0));
    let shift = Shift { nth, by, passed };
    Root::<T>::mix(&mut shifted, value, value, Mix::Shift(&shift));
    (shift.passed.get() > nth).then_some(shifted)
}
