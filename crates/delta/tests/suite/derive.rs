//! The shapes and attributes that the derive takes.

use std::collections::{BTreeSet, VecDeque};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use tickwire_delta::{
    DecodeError, Delta, Fingerprint, Proxy, Quantized, Transform, View, decode, encode,
};

use crate::fixtures::{Chain, Mode};

#[derive(Clone, Debug, Delta, PartialEq)]
struct Player {
    hp: u8,
    #[delta(owner_only, step = 0.5)]
    mana: f32,
    #[delta(skip)]
    cache: Option<&'static str>,
}

const PLAYER: Player = Player {
    hp: 9,
    mana: 1.3,
    cache: Some("local"),
};

#[test]
fn each_view_gets_its_share() {
    let got = |view| Chain::new(view).send(&PLAYER);
    let player = |mana| Player {
        hp: 9,
        mana,
        cache: None,
    };
    assert_eq!(
        [View::Public, View::Owner, View::Exact].map(got),
        [0.0, 1.5, 1.3].map(player)
    );
}

#[test]
fn a_team_gets_its_own_fields_and_not_the_owners() {
    #[derive(Clone, Debug, Default, Delta, PartialEq)]
    struct Orders(u8, #[delta(owner_only)] u8);
    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Unit(#[delta(team_only)] Orders, #[delta(owner_only)] u8);

    let unit = Unit(Orders(1, 2), 3);
    for (view, expected) in [
        (View::Public, Unit(Orders(0, 0), 0)),
        (View::Team, Unit(Orders(1, 0), 0)),
        (View::Owner, unit.clone()),
        (View::Exact, unit.clone()),
    ] {
        assert_eq!(Chain::new(view).send(&unit), expected);
        assert_eq!(tickwire_delta::internal::redact(&unit, view), expected);
        // Equal states have equal bits, so not even a change shows.
        assert_eq!(Quantized::new(&unit, view), Quantized::new(&expected, view));
    }
}

#[test]
fn an_owner_only_change_is_invisible_in_public() {
    let spent = Player {
        mana: 70.0,
        ..PLAYER
    };
    assert_eq!(
        Quantized::new(&PLAYER, View::Public),
        Quantized::new(&spent, View::Public)
    );
    assert_ne!(
        Quantized::new(&PLAYER, View::Owner),
        Quantized::new(&spent, View::Owner)
    );

    let mut chain = Chain::new(View::Public);
    let sizes = [PLAYER, spent].map(|player| (chain.send(&player), chain.bits).1);
    assert_eq!(sizes, [9, 1]);
}

#[test]
fn a_reused_value_forgets_what_is_not_sent() {
    let (mut quantized, mut out) = (Quantized::new(&PLAYER, View::Exact), PLAYER);
    quantized.set(&PLAYER, View::Public);
    quantized.value_into(&mut out);
    assert_eq!(
        out,
        Player {
            hp: 9,
            mana: 0.0,
            cache: None
        }
    );
}

#[test]
fn zero_and_the_ends_of_a_range_survive_any_step() {
    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Sticks(
        #[delta(step = 0.03, range = -1.0..=1.0)] [f32; 3],
        #[delta(step = 0.01_f32, range = -1.0..=1.0)] [f32; 3],
        #[delta(step = 0.7, range = -1.0..=1.0)] [f64; 3],
    );
    let sticks = Sticks([-1.0, 0.0, 1.0], [-1.0, 0.0, 1.0], [-1.0, 0.0, 1.0]);
    assert_eq!(sticks.rounded(), sticks);
}

#[test]
fn generic_types_derive() {
    #[derive(Clone, Debug, Delta, PartialEq)]
    enum Either<'a, L, R: Copy, const N: usize = 2>
    where
        L: PartialEq,
    {
        Left(#[delta(step = 0.5)] [L; N]),
        Right {
            r#type: Box<R>,
            tag: PhantomData<&'a ()>,
        },
    }

    let mut chain = Chain::<Either<f32, char>>::new(View::Public);
    assert_eq!(
        chain.send(&Either::Left([1.1, 2.4])),
        Either::Left([1.0, 2.5])
    );
    let right = Either::Right {
        r#type: Box::new('é'),
        tag: PhantomData,
    };
    assert_eq!(chain.send(&right), right);
}

#[test]
fn an_attribute_may_name_a_constant_of_self() {
    #[derive(Clone, Delta)]
    struct Gauge(#[delta(range = 0..=Self::FULL)] u8);

    impl Gauge {
        const FULL: u8 = 9;
    }

    assert_eq!(Gauge(200).rounded().0, 9);
}

#[test]
fn queues_and_sets_take_the_attributes_of_lists() {
    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Trail {
        #[delta(step = 0.5)]
        points: VecDeque<f32>,
        #[delta(max_len = 2)]
        flags: BTreeSet<u8>,
    }

    let trail = |points: [f32; 2], flags: &[u8]| Trail {
        points: points.into(),
        flags: flags.iter().copied().collect(),
    };
    let mut chain = Chain::new(View::Public);
    assert_eq!(
        chain.send(&trail([1.1, 2.4], &[7])),
        trail([1.0, 2.5], &[7])
    );
    let overfull = trail([2.5, 3.0], &[9, 3, 7]);
    assert_eq!(chain.send(&overfull), overfull);
    assert!(encode(&overfull).is_err());
}

#[test]
fn fields_past_the_32nd_wake_too() {
    macro_rules! wide {
        ($($field:ident)*) => {
            #[derive(Clone, Debug, Default, Delta, PartialEq)]
            struct Wide { $($field: u8,)* flag: bool, text: String, mode: Mode, maybe: Option<u8> }
        };
    }
    wide!(a b c d e f g h i j k l m n o p q r s t u v w x y z aa ab ac ad ae af ag);

    let changes: [fn(&mut Wide); 6] = [
        |v| v.flag = true,
        |v| v.ag = 3,
        |v| v.text.push('x'),
        |v| v.mode = Mode::Casting(1),
        |v| v.maybe = Some(2),
        |v| v.af = 1,
    ];
    let (mut chain, mut value) = (Chain::new(View::Public), Wide::default());
    for change in changes.iter().cycle().take(12) {
        change(&mut value);
        assert_eq!(chain.send(&value), value);
    }
}

#[test]
fn library_types_round_trip() {
    let value = (
        Duration::new(5, 7),
        usize::MAX,
        Arc::<str>::from("name"),
        Transform::default(),
    );
    assert_eq!(decode(&encode(&value).unwrap()), Ok(value));
}

#[test]
fn a_proxy_takes_the_attributes_of_its_field() {
    struct Logarithm;

    impl Proxy for Logarithm {
        type Value = f32;
        type Wire = f32;

        fn to_wire(value: &f32) -> f32 {
            value.log2()
        }

        fn from_wire(wire: f32) -> f32 {
            wire.exp2()
        }
    }

    #[derive(Clone, Delta)]
    struct Zoom(#[delta(via = Logarithm, step = 1.0)] f32);

    assert_eq!(Zoom(900.0).rounded().0, 1024.0);
    assert_eq!(Zoom::interpolate(&Zoom(1.0), &Zoom(16.0), 0.5).0, 4.0);
}

#[test]
fn a_whole_value_must_be_exactly_its_bytes() {
    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Short(#[delta(max_len = 2)] String);

    let bytes = encode(&Short("ab".into())).unwrap();
    assert_eq!(
        decode::<Short>(&bytes[..2]),
        Err(DecodeError::UnexpectedEnd)
    );
    assert_eq!(
        decode::<Short>(&[&bytes[..], &[0]].concat()),
        Err(DecodeError::TrailingData)
    );
    assert_eq!(decode::<Short>(&[3, 0, 0, 0]), Err(DecodeError::TooLong));
    assert_eq!(decode::<Short>(&[0xfd, 3]), Err(DecodeError::InvalidUtf8));
    assert_eq!(decode::<Mode>(&[3]), Err(DecodeError::UnknownVariant));
}

macro_rules! fingerprint {
    ($($fields:tt)*) => {{
        #[derive(Clone, Delta)]
        struct Subject { $($fields)* }
        Fingerprint::of::<Subject>()
    }};
}

#[test]
fn the_fingerprint_ignores_what_is_not_on_the_wire() {
    assert_eq!(
        fingerprint!(a: u8, #[delta(step = 0.5)] b: f32),
        fingerprint!(a: u8, #[delta(skip)] _y: u8, #[delta(step = 1.0 / 2.0, interpolate = step)] b: f32),
    );
}

#[test]
fn the_fingerprint_counts_names_and_an_attribute_keeps_an_old_one() {
    macro_rules! of {
        ($name:ident: $($item:tt)*) => {{
            #[derive(Clone, Delta)]
            $($item)*
            Fingerprint::of::<$name>()
        }};
    }

    let first = of!(Trade: enum Trade { Buy { gold: u8, gems: u8 }, Sell { gold: u8, gems: u8 } });
    for changed in [
        of!(Trade: enum Trade { Sell { gold: u8, gems: u8 }, Buy { gold: u8, gems: u8 } }),
        of!(Trade: enum Trade { Buy { gems: u8, gold: u8 }, Sell { gold: u8, gems: u8 } }),
        of!(Deal: enum Deal { Buy { gold: u8, gems: u8 }, Sell { gold: u8, gems: u8 } }),
    ] {
        assert_ne!(changed, first);
    }
    let renamed = of!(Deal: #[delta(name = "Trade")] enum Deal {
        Buy { gold: u8, #[delta(name = "gems")] jewels: u8 },
        #[delta(name = "Sell")] Pawn { gold: u8, gems: u8 },
    });
    assert_eq!(renamed, first);
    assert_ne!(of!(Gold: struct Gold(u8);), of!(Gems: struct Gems(u8);));
}

#[test]
fn the_fingerprint_changes_with_anything_that_changes_the_bits() {
    let all = [
        fingerprint!(a: u8, b: f32),
        fingerprint!(b: f32, a: u8),
        fingerprint!(a: i8, b: f32),
        fingerprint!(a: u8, b: f32).with_version(1),
        fingerprint!(a: u8, b: f32).and::<()>(),
        fingerprint!(#[delta(range = 0..=9)] a: u8, b: f32),
        fingerprint!(#[delta(angle)] a: u8, b: f32),
        fingerprint!(#[delta(owner_only)] a: u8, b: f32),
        fingerprint!(#[delta(team_only)] a: u8, b: f32),
        fingerprint!(#[delta(predict = hold)] a: u8, b: f32),
        fingerprint!(a: u8, #[delta(step = 0.5)] b: f32),
        fingerprint!(a: u8, #[delta(step = 0.25)] b: f32),
        fingerprint!(a: Option<u8>),
        fingerprint!(a: tickwire_delta::Press<u8>),
        fingerprint!(a: String),
        fingerprint!(#[delta(max_len = 4)] a: String),
        fingerprint!(#[delta(step = 0.1)] a: [f32; 2], #[delta(step = 0.1)] b: [f32; 2]),
        fingerprint!(#[delta(step = 0.1)] a: [f32; 2], #[delta(step = 0.1, velocity = a)] b: [f32; 2]),
    ];
    assert_eq!(std::collections::HashSet::from(all).len(), all.len());
}
