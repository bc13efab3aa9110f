//! Small questions about a game's values.

use tickwire_delta::internal::{has_presses, latch_bools};
use tickwire_delta::{Delta, View};
use tickwire_game::Game;
use tickwire_game::internal::{held_input, merge_actions};

/// Whether two values are equal to the bit.
pub(crate) fn same<T: Delta>(a: &T, b: &T) -> bool {
    a.same_as(b, View::Exact)
}

pub(crate) fn has_actions<G: Game>(input: &G::Input) -> bool {
    !same(input, &held_input::<G>(input))
}

/// Whether an input has an action that would be lost by merging it with another like it: a `Press`,
/// or anything that `Game::take_actions` moves and does not add up.
pub(crate) fn is_press<G: Game>(input: &G::Input) -> bool {
    if has_presses(input) {
        return true;
    }
    let held = held_input::<G>(input);
    if same(input, &held) {
        return false;
    }
    let mut twice = input.clone();
    merge_actions::<G>(input.clone(), &mut twice);
    same(&twice, input) || flips_a_bool(&held, input)
}

pub(crate) fn flips_a_bool<T: Delta>(before: &T, after: &T) -> bool {
    let mut flipped = before.clone();
    latch_bools(&mut flipped, after, before);
    !same(&flipped, before)
}

/// How far apart two states are. It is 0 if either has no finite position, so that one bad state
/// cannot spoil a running total, and if they are relative to different parents.
pub(crate) fn distance<G: Game>(a: &G::Entity, b: &G::Entity) -> f32 {
    if G::parent(a) != G::parent(b) {
        return 0.0;
    }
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
