//! Finding, moving and releasing presses at any depth.

use std::collections::BTreeMap;

use tickwire_delta::internal::{carry_presses, has_presses, without_presses};
use tickwire_delta::{Delta, Press, encode};

#[derive(Clone, Debug, Default, Delta, PartialEq)]
struct Hand {
    aim: u8,
    fire: Press<u8>,
}

#[derive(Clone, Debug, Default, Delta, PartialEq)]
enum Stance {
    #[default]
    Idle,
    Armed(Hand),
}

fn hand(aim: u8, fire: Option<u8>) -> Hand {
    let fire = fire.into();
    Hand { aim, fire }
}

/// Checks a container, which `wrap` puts a hand in. `keeps_aim` if only the press changes places.
#[track_caller]
fn check<T: Delta + PartialEq + std::fmt::Debug>(keeps_aim: bool, wrap: impl Fn(Hand) -> T) {
    let (mut older, mut newer) = (wrap(hand(1, Some(5))), wrap(hand(2, Some(6))));
    assert!(has_presses(&older));
    assert_eq!(without_presses(&older), wrap(hand(1, None)));
    assert!(!has_presses(&wrap(hand(1, None))));

    carry_presses(&mut older, &mut newer);
    let aims = if keeps_aim { [1, 2] } else { [2, 1] };
    assert_eq!(newer, wrap(hand(aims[1], Some(5))));
    assert_eq!(older, wrap(hand(aims[0], Some(6))));

    carry_presses(&mut wrap(hand(3, None)), &mut newer);
    assert_eq!(newer, wrap(hand(aims[1], Some(5))));
}

#[test]
fn a_press_is_found_carried_and_released_in_any_container() {
    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Marked(#[delta(owner_only, interpolate = step)] Hand);

    check(true, |hand| hand);
    check(true, |hand| [Hand::default(), hand]);
    check(true, |hand| (true, hand));
    check(true, Some);
    check(true, Box::new);
    check(true, Stance::Armed);
    check(true, Marked);
    check(false, |hand| vec![hand]);
    check(false, |hand| std::collections::VecDeque::from([hand]));
    check(false, |hand| BTreeMap::from([(1_u8, hand)]));
}

#[test]
fn a_press_takes_its_variant_along() {
    let pressed = (Stance::Armed(hand(1, Some(5))), Some(hand(1, Some(6))));
    let (mut from, mut into) = (pressed.clone(), (Stance::Idle, None));
    carry_presses(&mut from, &mut into);
    assert_eq!(into, pressed);
    assert!(!has_presses(&from));
}

#[test]
fn a_press_takes_one_bit() {
    assert_eq!(encode(&[Press::from(true); 8]), Ok(vec![0xff]));
}
