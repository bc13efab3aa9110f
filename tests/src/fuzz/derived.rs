//! Derived decoders: whole values, chains of deltas, and the three kinds of stream.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwire_delta::{
    AckedReader, AckedWriter, Baseline, BitReader, BitWriter, Delta, KeyframeReader,
    KeyframeWriter, Quantized, RedundantReader, RedundantWriter, View,
};

use super::script::{Script, steps};

/// One variant for each family of codecs, so that a fault in one field does not hide the rest.
#[derive(Clone, Debug, Delta)]
enum Value {
    Body {
        #[delta(step = 0.001, velocity = velocity)]
        position: [f32; 3],
        #[delta(step = 0.01)]
        velocity: [f32; 3],
        #[delta(quaternion, step = 0.002)]
        rotation: [f32; 4],
    },
    Numbers {
        wide: (u64, i64, f64, f32),
        #[delta(range = -5..=300)]
        ranged: i16,
        #[delta(step = 0.03, range = -1.0..=1.0)]
        stick: [f32; 2],
        #[delta(angle, step = 0.01)]
        facing: f32,
        #[delta(angle)]
        heading: u16,
        #[delta(owner_only)]
        secret: u32,
        #[delta(team_only)]
        orders: u8,
    },
    Text {
        #[delta(max_len = 12)]
        name: String,
        #[delta(bytes)]
        blob: Vec<u8>,
        others: (char, Duration, usize, bool),
    },
    Lists {
        #[delta(max_len = 40)]
        list: Vec<Option<u8>>,
        #[delta(step = 0.5)]
        map: BTreeMap<u8, f64>,
        nested: Vec<Vec<()>>,
        boxed: Option<Box<[i8; 10]>>,
    },
}

const VIEWS: [View; 4] = [View::Public, View::Team, View::Owner, View::Exact];

const WHOLE: u8 = 0;
const CHAIN: u8 = 1;
const ACKED: u8 = 2;
const KEYFRAME: u8 = 3;
const REDUNDANT: u8 = 4;

pub(super) fn run(input: &[u8]) {
    let view = VIEWS[usize::from(input.first().map_or(0, |first| first / 5 % 4))];
    let (mut chain, mut relay) = (None::<Baseline<Value>>, None);
    let (mut acked, mut keyframes) = (None, KeyframeReader::<Value>::new(view));
    for (operation, argument, bytes) in steps(input) {
        let (reader, tick) = (&mut BitReader::new(bytes), u32::from(argument));
        match operation % 5 {
            WHOLE => {
                if let Ok(value) = tickwire_delta::decode::<Value>(bytes) {
                    pass_on(&value, View::Owner, 1, &mut None);
                }
            }
            CHAIN => {
                let (mut next, age) = (Baseline::default(), tick * tick);
                if next
                    .read(view, chain.as_ref().map(|base| (base, age)), reader)
                    .is_ok()
                {
                    let value = next.value();
                    let last = chain
                        .replace(next)
                        .map_or_else(|| value.clone(), |last| last.value());
                    Value::interpolate(&last, &value, 0.5).first_difference(&value, view);
                    pass_on(&value, view, age, &mut relay);
                }
            }
            ACKED => drop(
                acked
                    .get_or_insert_with(|| AckedReader::<Value>::new(view))
                    .read(tick, bytes),
            ),
            KEYFRAME => drop(keyframes.read(tick, bytes)),
            REDUNDANT.. => {
                let mut run = Vec::new();
                let read = RedundantReader::<Value>::default().read(reader, 16, &mut run);
                assert!(run.len() <= if read.is_ok() { 16 } else { 0 });
            }
        }
    }
}

/// Whatever a peer can make us decode, we can send on, and its receiver gets what we wrote.
fn pass_on(value: &Value, view: View, age: u32, ends: &mut Option<[Baseline<Value>; 2]>) {
    let base = |end: usize| ends.as_ref().map(|ends| (&ends[end], age));
    let (quantized, mut bits) = (Quantized::new(value, view), BitWriter::new());
    let [mut sent, mut got] = [Baseline::default(), Baseline::default()];
    sent.write(&quantized, base(0), &mut bits);
    let mut reader = BitReader::new(bits.as_bytes());
    got.read(view, base(1), &mut reader).unwrap();
    assert!(reader.finish().is_ok());
    assert!(got.matches(&quantized));
    *ends = Some([sent, got]);
}

fn sample(variant: u8, step: u8) -> Value {
    let t = f32::from(step);
    match variant {
        0 => Value::Body {
            position: [t * 1.5, t * t, -3.0],
            velocity: [1.5, 2.0 * t, 0.0],
            rotation: [0.0, (t * 0.4).sin(), 0.0, (t * 0.4).cos()],
        },
        1 => Value::Numbers {
            wide: (u64::MAX - u64::from(step), i64::MIN, t.into(), t),
            ranged: 300 - i16::from(step),
            stick: [1.0, t / 8.0],
            facing: t * 2.0,
            heading: u16::from(step) << 13,
            secret: step.into(),
            orders: step,
        },
        2 => Value::Text {
            name: "é".repeat(step.into()),
            blob: vec![step; 3],
            others: ('✓', Duration::from_millis(step.into()), 7, step > 2),
        },
        _ => Value::Lists {
            list: (0..step + 8).map(|item| item.checked_sub(step)).collect(),
            map: (0..step).map(|key| (key, t.into())).collect(),
            nested: vec![vec![(); step.into()]; 2],
            boxed: (step > 1).then(|| Box::new([step as i8; 10])),
        },
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (variant, nth) in (0..4).flat_map(|variant| (0..4).map(move |nth| (variant, nth))) {
        let (view, values) = (
            VIEWS[usize::from(nth)],
            [0, 1, 2, 3, 3].map(|step| sample(variant, step)),
        );
        let (mut acked, mut keyframes) = (AckedWriter::new(view), KeyframeWriter::new(view, 30));
        let (mut chain, mut streams, mut base) = (Script::default(), Script::default(), None);
        for (tick, value) in (0..).zip(&values) {
            let (mut next, mut bits) = (Baseline::default(), BitWriter::new());
            next.write(
                &Quantized::new(value, view),
                base.as_ref().map(|base| (base, 1)),
                &mut bits,
            );
            base = Some(next);
            chain.step(CHAIN + 5 * nth, 1, bits.as_bytes());
            streams.step(
                ACKED + 5 * nth,
                tick,
                acked.write(tick.into(), value).unwrap(),
            );
            streams.step(KEYFRAME, tick, keyframes.write(tick.into(), value).unwrap());
            acked.acknowledge(tick.into());
        }
        let mut run = BitWriter::new();
        RedundantWriter::default().write(&values, &mut run);
        streams.step(REDUNDANT, 0, run.as_bytes());
        streams.step(WHOLE, 0, tickwire_delta::encode(&values[3]).unwrap());
        seeds.extend([chain.0, streams.0]);
    }
    seeds
}
