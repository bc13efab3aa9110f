//! Which earlier states a delta's baseline learns from.
//!
//! A delta is coded against its base, and predicted from how the value came to it: by way of up to
//! two *guides*. No packet names them. Both ends apply this one rule to the states that arrived in
//! time, which the acknowledgements tell exactly. It goes by ticks, so that clients with the same
//! delay choose the same guides and can be sent the same bits.

use arrayvec::ArrayVec;
use tickwire_game::Tick;

pub(super) const GUIDES: usize = 2;

/// A guide is at most this many states before the next, which bounds what a client keeps.
pub(super) const MAX_STRIDE: usize = 3;

/// How many states before a base can be its guides.
pub(super) const CANDIDATES: usize = GUIDES * MAX_STRIDE;

/// A state that lies further before the base than this many times the delta's age is no guide.
const MAX_AGES: u64 = 4;

/// The guides of a delta from the tick `base` to `now`, newest first. They lie about as far apart
/// as those two, so that what is learnt fits the step to come.
///
/// `earlier` is the states that came in time before the base, newest first. It ends with a `None`
/// if there may be more at or before that tick, and if those matter the result is `None` too.
#[inline]
pub(super) fn choose<S>(
    base: Tick,
    now: Tick,
    earlier: impl Iterator<Item = (Tick, Option<S>)>,
) -> Option<ArrayVec<S, GUIDES>> {
    let age = now.0.saturating_sub(base.0).max(1);
    let oldest = base - age.saturating_mul(MAX_AGES);
    let mut guides = ArrayVec::new();
    let (mut from, mut previous) = (base, base);
    let (mut passed, mut fallback) = (0, None);
    for (tick, state) in earlier.take_while(|(tick, _)| *tick >= oldest) {
        let state = state?;
        // A tick that was captured again and again counts once.
        if tick >= previous {
            continue;
        }
        (previous, passed) = (tick, passed + 1);
        if from.0 - tick.0 < age && passed < MAX_STRIDE {
            fallback = Some(state);
            continue;
        }
        guides.push(state);
        if guides.is_full() {
            return Some(guides);
        }
        (from, passed, fallback) = (tick, 0, None);
    }
    guides.extend(fallback);
    Some(guides)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guides(base: u64, now: u64, known: &[u64], unknown: Option<u64>) -> Option<Vec<u64>> {
        let known = known.iter().map(|tick| (Tick(*tick), Some(*tick)));
        let earlier = known.chain(unknown.map(|tick| (Tick(tick), None)));
        choose(Tick(base), Tick(now), earlier).map(|guides| guides.to_vec())
    }

    #[test]
    fn guides_lie_as_far_apart_as_the_delta_is_long() {
        let steady = [96, 92, 88, 84, 80, 76, 72, 68];
        assert_eq!(guides(100, 104, &steady, None), Some(vec![96, 92]));
        assert_eq!(guides(100, 108, &steady, None), Some(vec![92, 84]));
        assert_eq!(guides(100, 140, &steady, None), Some(vec![88, 76]));
        assert_eq!(
            guides(100, 108, &[96, 88, 84, 80], None),
            Some(vec![88, 80])
        );
    }

    #[test]
    fn a_young_entity_has_what_guides_there_are() {
        assert_eq!(guides(100, 108, &[], None), Some(vec![]));
        assert_eq!(guides(100, 108, &[96], None), Some(vec![96]));
        assert_eq!(guides(100, 104, &[100, 96, 96, 10], None), Some(vec![96]));
    }

    #[test]
    fn a_gap_in_the_record_matters_only_if_the_search_reaches_it() {
        assert_eq!(guides(100, 104, &[96], Some(92)), None);
        assert_eq!(guides(100, 104, &[96], Some(80)), Some(vec![96]));
        assert_eq!(guides(100, 104, &[96, 92], Some(88)), Some(vec![96, 92]));
    }
}
