//! Small questions about a game's values.

use tickwire_delta::internal::latch_bools;
use tickwire_delta::{Delta, View};
use tickwire_game::Game;
use tickwire_game::internal::held_input;

/// Whether two values are equal to the bit.
pub(crate) fn same<T: Delta>(a: &T, b: &T) -> bool {
    a.same_as(b, View::Exact)
}

pub(crate) fn has_actions<G: Game>(input: &G::Input) -> bool {
    !same(input, &held_input::<G>(input))
}

pub(crate) fn flips_a_bool<T: Delta>(before: &T, after: &T) -> bool {
    let mut flipped = before.clone();
    latch_bools(&mut flipped, after, before);
    !same(&flipped, before)
}

/// How far apart two states are. It is 0 if either has no finite position, so that one bad state
/// cannot spoil a running total.
pub(crate) fn distance<G: Game>(a: &G::Entity, b: &G::Entity) -> f32 {
    let (Some(a), Some(b)) = (G::position(a), G::position(b)) else {
        return 0.0;
    };
    let squares = a.iter().zip(b).map(|(a, b)| (a - b) * (a - b));
    Some(squares.sum::<f32>().sqrt())
        .filter(|length| length.is_finite())
        .unwrap_or(0.0)
}

/// How far the move `from` one point `to` another goes along a line, in lengths of that line.
pub(crate) fn share_along([start, end]: [[f32; 3]; 2], [from, to]: [[f32; 3]; 2]) -> Option<f32> {
    let along = |a: [f32; 3], b: [f32; 3]| -> f32 {
        let products = (0..3).map(|axis| (b[axis] - a[axis]) * (end[axis] - start[axis]));
        products.sum()
    };
    Some(along(from, to) / along(start, end)).filter(|share| share.is_finite())
}
