//! Derived values, whole and as deltas, and their fingerprints.

use std::fmt::Debug;
use std::time::Duration;

use tickwire::delta::{BitReader, BitWriter, Delta, View};
use tickwire_delta::{Baseline, Fingerprint, Quantized};

use super::Tape;
use super::types::*;

pub(super) fn script(tape: &mut Tape) {
    tape.comment("The types are in tests/tests/sessions/golden/types.rs.");
    tape.comment("`TYPE VIEW TICK` is whole at tick 0, and then a delta from the line before.");
    let fingerprint = tickwire::game::fingerprint::<Yard>();
    tape.fact("Yard fingerprint", &fingerprint.to_be_bytes());

    series(tape, "Integers", &[View::Public, View::Exact], integers);
    series(tape, "Floats", &[View::Public, View::Exact], floats);
    series(
        tape,
        "Body",
        &[View::Public, View::Owner, View::Exact],
        body,
    );
    series(tape, "Containers", &[View::Public], containers);
    series(tape, "Blobs", &[View::Public], blobs);
    series(tape, "Piece", &[View::Public, View::Owner], piece);
}

/// Uneven, so that baselines have several ages.
const TICKS: [u16; 16] = [0, 1, 2, 4, 6, 8, 10, 11, 14, 16, 18, 20, 22, 24, 26, 40];

fn series<T: Delta + Debug>(tape: &mut Tape, name: &str, views: &[View], at: fn(u16) -> T) {
    let fingerprint = Fingerprint::of::<T>().get();
    tape.fact(&format!("{name} fingerprint"), &fingerprint.to_be_bytes());
    for &view in views {
        let (mut sent, mut received) = (Baseline::default(), Baseline::<T>::default());
        let mut last = None;
        for tick in TICKS {
            let age = last.replace(tick).map(|last| u32::from(tick - last));
            let (mut bits, base) = (BitWriter::new(), sent.clone());
            let value = Quantized::new(&at(tick), view);
            sent.write(&value, age.map(|age| (&base, age)), &mut bits);
            let label = format!("{name} {view:?} {tick}");
            tape.carry(&label, [bits.into_bytes()], |bytes| {
                let (mut bits, base) = (BitReader::new(bytes), received.clone());
                let base = age.map(|age| (&base, age));
                received.read(view, base, &mut bits).unwrap();
                bits.finish().unwrap();
                [format!("{:?}", received.value())]
            });
        }
    }
}

fn integers(tick: u16) -> Integers {
    let moving = tick.min(20);
    Integers {
        byte: (moving / 8) as u8 * 100,
        signed: 500 - 37 * i32::from(moving),
        wide: if tick < 14 { 1 << 40 } else { u64::MAX },
        ranged: 9 * moving as i16 - 20,
        turn: moving.wrapping_mul(9000),
    }
}

fn floats(tick: u16) -> Floats {
    let time = f32::from(tick);
    Floats {
        exact: [0.0, -1.5, 1e-9, f32::INFINITY][usize::from(tick / 8).min(3)],
        stepped: f64::from(time * time) * -0.0137,
        ranged: time * 0.31 - 1.4,
        heading: 300.0 + time * 11.3,
    }
}

/// A turning, bouncing flight. It uses no trigonometry, which differs between platforms.
fn body(tick: u16) -> Body {
    let (mut position, mut velocity) = ([10.0, -3.0, 0.5], [6.0, 0.0, 0.0]);
    for step in 0..tick.min(24) {
        velocity = match step {
            ..4 => velocity,
            13 => [-velocity[0], velocity[1], 2.0],
            _ => [velocity[0] - 0.21, velocity[1] + 0.9, velocity[2]],
        };
        position = [0, 1, 2].map(|axis| position[axis] + velocity[axis] / 30.0);
    }
    let turned = f32::from(tick.min(24)) * 0.11;
    let rotation = [0.1, -turned, turned * turned * 0.6, 1.0 - turned];
    let length = rotation.iter().map(|part| part * part).sum::<f32>().sqrt();
    Body {
        position,
        velocity,
        rotation: rotation.map(|part| part / length),
        fuel: 90 - (tick / 5) as u8,
    }
}

fn containers(tick: u16) -> Containers {
    let mut long = [3; 10];
    long[7] = tick.min(10) as u8;
    long[usize::from(tick / 9)] = 200;
    Containers {
        option: (2..14).contains(&tick).then_some(tick / 4 * 300),
        tuple: (tick >= 6, -((tick / 8) as i8)),
        long,
        list: (0..tick % 14).map(|item| item * item + tick / 11).collect(),
        map: (0..(tick / 10) as u8)
            .map(|key| (key * 3, tick > 15))
            .collect(),
        units: vec![(); usize::from(tick / 20)],
    }
}

fn blobs(tick: u16) -> Blobs {
    Blobs {
        text: ["", "tick", "wíre"][usize::from(tick / 8).min(2)].into(),
        bytes: vec![0xab; usize::from(tick / 6)],
        custom: (tick / 10) as u8 + 9,
        letter: if tick < 18 { 'a' } else { 'é' },
        span: Duration::from_millis(u64::from(tick.min(6)) * 400),
    }
}

fn piece(tick: u16) -> Piece {
    match tick {
        ..10 => Piece::Cart {
            x: f32::from(tick) * 0.25,
            ammo: 9 - (tick / 4) as u8,
        },
        10..16 => Piece::Shell(f32::from(tick) * 2.0),
        16..22 => Piece::Sign("stop".into()),
        _ => Piece::Rock,
    }
}
