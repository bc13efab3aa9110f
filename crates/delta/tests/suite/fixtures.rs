use std::collections::BTreeMap;
use std::f32::consts::TAU;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickwire_delta::{Baseline, BitReader, BitWriter, Delta, Quantized, View};

pub(crate) const VIEWS: [View; 4] = [View::Public, View::Team, View::Owner, View::Exact];

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A writer and a reader, each value coded against the one before.
pub(crate) struct Chain<T: Delta> {
    view: View,
    ends: Option<[Baseline<T>; 2]>,
    /// The size of the last value sent.
    pub(crate) bits: usize,
}

impl<T: Delta> Chain<T> {
    pub(crate) fn new(view: View) -> Self {
        Self {
            view,
            ends: None,
            bits: 0,
        }
    }

    pub(crate) fn send(&mut self, value: &T) -> T {
        self.send_after(1, value)
    }

    /// Also checks that the reader stops where the writer did, with the writer's integers.
    pub(crate) fn send_after(&mut self, age: u32, value: &T) -> T {
        let quantized = Quantized::new(value, self.view);
        let base = |end: usize| self.ends.as_ref().map(|ends| (&ends[end], age));
        let [mut sent, mut got] = [Baseline::default(), Baseline::default()];
        let mut writer = BitWriter::new();
        sent.write(&quantized, base(0), &mut writer);
        self.bits = writer.bit_len();
        writer.write_bits(u64::MAX, 64);

        let mut reader = BitReader::new(writer.as_bytes());
        got.read(self.view, base(1), &mut reader).unwrap();
        assert_eq!(reader.bit_position(), self.bits);
        assert!(sent.matches(&quantized));
        assert!(got.matches(&quantized));
        self.ends.insert([sent, got])[1].value()
    }
}

#[derive(Clone, Debug, Delta, PartialEq)]
pub(crate) struct Body {
    #[delta(step = 0.001, velocity = velocity)]
    pub(crate) position: [f32; 3],
    #[delta(quaternion, step = 0.08_f64.to_radians())]
    pub(crate) rotation: [f32; 4],
    #[delta(step = 0.01)]
    pub(crate) velocity: [f32; 3],
}

impl Default for Body {
    fn default() -> Self {
        Self {
            position: [0.0; 3],
            rotation: [0.0, 0.0, 0.0, 1.0],
            velocity: [0.0; 3],
        }
    }
}

impl Body {
    /// On a circle of radius 10 at 4 m/s, facing along it.
    pub(crate) fn circling(seconds: f32) -> Self {
        let (sin, cos) = (seconds * 0.4).sin_cos();
        Self {
            position: [10.0 * sin, -10.0 * cos, 0.0],
            rotation: about([0.0, 0.0, 1.0], f64::from(seconds) * 0.4),
            velocity: [4.0 * cos, 4.0 * sin, 0.0],
        }
    }
}

pub(crate) fn about([x, y, z]: [f64; 3], radians: f64) -> [f32; 4] {
    let (sin, cos) = (radians / 2.0).sin_cos();
    [x * sin, y * sin, z * sin, cos].map(|part| part as f32)
}

/// The angle between two rotations, worked out apart from the crate.
pub(crate) fn degrees_between(a: [f32; 4], b: [f32; 4]) -> f64 {
    let length = |q: [f64; 4]| q.iter().map(|part| part * part).sum::<f64>().sqrt();
    let [a, b] = [a, b]
        .map(|q| q.map(f64::from))
        .map(|q| q.map(|part| part / length(q)));
    let chord = |sign: f64| length(std::array::from_fn(|i| a[i] - sign * b[i]));
    (4.0 * (chord(1.0).min(chord(-1.0)) / 2.0).asin()).to_degrees()
}

/// One field for each kind of codec.
#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Everything {
    pub(crate) body: Body,
    pub(crate) flag: bool,
    pub(crate) wide: (u64, i64, f64),
    pub(crate) exact: f32,
    #[delta(range = -5..=300)]
    pub(crate) ranged: i16,
    #[delta(step = 0.03, range = -1.0..=1.0)]
    pub(crate) stick: [f32; 2],
    #[delta(angle, step = 0.01)]
    pub(crate) facing: f32,
    #[delta(angle)]
    pub(crate) heading: u16,
    #[delta(max_len = 12)]
    pub(crate) name: String,
    #[delta(bytes)]
    pub(crate) blob: Vec<u8>,
    #[delta(max_len = 20)]
    pub(crate) list: Vec<Option<u8>>,
    #[delta(step = 0.5)]
    pub(crate) map: BTreeMap<u8, f64>,
    pub(crate) mode: Mode,
    #[delta(owner_only)]
    pub(crate) secret: u32,
}

#[derive(Clone, Debug, Default, Delta, PartialEq)]
pub(crate) enum Mode {
    #[default]
    Idle,
    Casting(u8),
    Flying {
        #[delta(step = 0.25)]
        height: f32,
        boost: bool,
    },
}

/// Values within their declared ranges if `valid`, and of any bits if not.
fn everything(valid: bool) -> impl Strategy<Value = Everything> {
    let float = move |limit: f32| match valid {
        true => prop_oneof![Just(0.0), -limit..=limit, -limit / 1e3..limit / 1e3].boxed(),
        false => prop_oneof![prop::num::f32::ANY, -3.0 * limit..3.0 * limit].boxed(),
    };
    let part = move || prop_oneof![float(1.0), Just(0.5), Just(-0.5)];
    let body = (
        [(); 3].map(|()| float(1e5)),
        [part(), part(), part(), part()],
        [(); 3].map(|()| float(1e3)),
    )
        .prop_map(move |(position, mut rotation, velocity)| {
            if valid {
                rotation[3] += f32::from(rotation == [0.0; 4]);
                let length = rotation.iter().map(|part| part * part).sum::<f32>().sqrt();
                rotation = rotation.map(|part| part / length);
            }
            Body {
                position,
                rotation,
                velocity,
            }
        });
    let mode = prop_oneof![
        Just(Mode::Idle),
        any::<u8>().prop_map(Mode::Casting),
        (float(100.0), any::<bool>()).prop_map(|(height, boost)| Mode::Flying { height, boost }),
    ];
    let edge = || prop_oneof![any::<u64>(), 0..3_u64, Just(u64::MAX), Just(1 << 63)];
    let numbers = (
        (edge(), edge(), edge(), any::<u32>()),
        if valid { -5..=300 } else { i16::MIN..=i16::MAX },
        [float(1.0), float(1.0)],
        float(2.0 * TAU),
        any::<(bool, u16, u32)>(),
    );
    let collections = (
        vec(
            prop::sample::select(&['a', 'é', '✓']),
            0..if valid { 5 } else { 9 },
        ),
        vec(any::<u8>(), 0..12),
        vec(prop::option::of(0..3_u8), 0..if valid { 21 } else { 30 }),
        btree_map(0..6_u8, float(1e6).prop_map(f64::from), 0..4),
    );
    (body, mode, numbers, collections).prop_map(|(body, mode, numbers, collections)| {
        let ((a, b, c, d), ranged, stick, facing, (flag, heading, secret)) = numbers;
        let (name, blob, list, map) = collections;
        Everything {
            body,
            flag,
            wide: (a, b as i64, f64::from_bits(c)),
            exact: f32::from_bits(d),
            ranged,
            stick,
            facing,
            heading,
            name: name.into_iter().collect(),
            blob,
            list,
            map,
            mode,
            secret,
        }
    })
}

/// A run in which each field keeps its value half of the time, so that it rests and wakes. Unless
/// `valid`, it goes in and out of bounds.
pub(crate) fn run(valid: bool) -> impl Strategy<Value = Vec<Everything>> {
    let value = prop_oneof![everything(true), everything(valid)];
    vec((value, any::<u32>()), 1..16).prop_map(|steps| {
        let mut run: Vec<Everything> = Vec::new();
        for (mut value, mut keep) in steps {
            if let Some(last) = run.last() {
                macro_rules! keep {
                    ($($($field:ident).+),*) => {$(
                        keep >>= 1;
                        if keep & 1 == 1 {
                            value.$($field).+ = last.$($field).+.clone();
                        }
                    )*};
                }
                keep!(
                    body.position,
                    body.rotation,
                    body.velocity,
                    flag,
                    wide,
                    exact,
                    ranged
                );
                keep!(stick, facing, heading, name, blob, list, map, mode, secret);
            }
            run.push(value);
        }
        run
    })
}
