//! The types behind the golden files. Between them they use every part of the value format.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwire::delta::{BitCodec, BitReader, BitWriter, DecodeError};
use tickwire::prelude::*;

#[derive(Clone, Debug, Delta)]
pub(super) struct Integers {
    pub(super) byte: u8,
    pub(super) signed: i32,
    pub(super) wide: u64,
    #[delta(range = -5..=100, predict = hold)]
    pub(super) ranged: i16,
    #[delta(angle)]
    pub(super) turn: u16,
}

#[derive(Clone, Debug, Delta)]
pub(super) struct Floats {
    pub(super) exact: f32,
    #[delta(step = 0.001, predict = linear)]
    pub(super) stepped: f64,
    #[delta(range = -1.0..=2.5, step = 0.2)]
    pub(super) ranged: f32,
    #[delta(angle = 0.0..360.0, step = 0.7)]
    pub(super) heading: f32,
}

#[derive(Clone, Debug, Delta)]
pub(super) struct Body {
    #[delta(step = 0.001, velocity = velocity)]
    pub(super) position: [f32; 3],
    #[delta(step = 0.01)]
    pub(super) velocity: [f32; 3],
    #[delta(quaternion, step = 0.002)]
    pub(super) rotation: [f32; 4],
    #[delta(owner_only)]
    pub(super) fuel: u8,
}

#[derive(Clone, Debug, Delta)]
pub(super) struct Containers {
    pub(super) option: Option<u16>,
    pub(super) tuple: (bool, i8),
    pub(super) long: [u8; 10],
    #[delta(max_len = 12)]
    pub(super) list: Vec<u16>,
    pub(super) map: BTreeMap<u8, bool>,
    pub(super) units: Vec<()>,
}

#[derive(Clone, Debug, Delta)]
pub(super) struct Blobs {
    #[delta(max_len = 16)]
    pub(super) text: String,
    #[delta(bytes)]
    pub(super) bytes: Vec<u8>,
    #[delta(with = Nibble)]
    pub(super) custom: u8,
    pub(super) letter: char,
    pub(super) span: Duration,
}

/// The low four bits.
struct Nibble;

impl BitCodec for Nibble {
    type Value = u8;
    const FORMAT: &str = "nibble";

    fn write(value: &u8, writer: &mut BitWriter) {
        writer.write_bits((*value).into(), 4);
    }

    fn read(reader: &mut BitReader<'_>) -> Result<u8, DecodeError> {
        Ok(reader.read_bits(4)? as u8)
    }
}

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Stick {
    #[delta(range = -1.0..=1.0, step = 0.25)]
    pub(super) push: f32,
    pub(super) fire: bool,
}

#[derive(Clone, Debug, Delta)]
pub(super) enum Piece {
    Cart {
        #[delta(step = 0.01)]
        x: f32,
        #[delta(owner_only)]
        ammo: u8,
    },
    Shell(#[delta(step = 0.5)] f32),
    Sign(String),
    Rock,
}

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Board {
    pub(super) round: u16,
    pub(super) notice: String,
}

pub(super) struct Yard;

impl Game for Yard {
    type Input = Stick;
    type Entity = Piece;
    type Global = Board;
    type Event = NetId;
    type Command = String;
    type Reply = bool;
    type Push = i32;
    type JoinData = u8;

    const VERSION: u32 = 7;

    fn step(&self, piece: &mut Piece, stick: &Stick, context: &mut StepContext<'_, Self>) {
        if let Piece::Cart { x, ammo } = piece {
            *x += stick.push * 0.1;
            if stick.fire {
                *ammo -= 1;
                context.spawn(Piece::Shell(*x));
            }
        }
    }

    fn take_actions(from: &mut Stick, into: &mut Stick) {
        into.fire |= std::mem::take(&mut from.fire);
    }

    fn position(piece: &Piece) -> Option<[f32; 3]> {
        match piece {
            Piece::Shell(x) => Some([*x, 0.0, 0.0]),
            _ => None,
        }
    }
}
