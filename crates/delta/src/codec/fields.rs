//! What derived structs are built from.
//!
//! A delta starts with a dirty mask of the fields that woke. Most fields never change, so those that
//! have not yet (the *cold* ones) hide behind one bit.

use super::attributes::Flags;
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mix, Mode, State, forward_state};
use crate::{BitReader, BitWriter, DecodeError};

/// Which fields of a struct are moving, and which have ever woken.
///
/// Each field has one bit of a mask; those from the 32nd on share the last.
#[derive(Clone, Copy, Default)]
pub struct Fields {
    /// The fields that a delta codes even if they do not wake.
    pub moving: u32,
    /// The fields likely to wake again. The others share one flag.
    warm: u32,
}

impl Fields {
    /// Writes which of the fields in `all` are `woken`.
    pub fn write_woken(&mut self, woken: u32, all: u32, bits: &mut BitWriter) {
        let cold = all & !self.warm;
        write_flags(woken, self.warm, bits);
        if self.warm != 0 && cold != 0 {
            bits.write_bool(woken & cold != 0);
        }
        if self.warm == 0 || woken & cold != 0 {
            write_flags(woken, cold, bits);
        }
        self.warm |= woken;
    }

    /// Reads what [`write_woken`](Self::write_woken) wrote.
    pub fn read_woken(&mut self, all: u32, bits: &mut BitReader<'_>) -> Result<u32, DecodeError> {
        let cold = all & !self.warm;
        let mut woken = read_flags(self.warm, bits)?;
        if self.warm == 0 || (cold != 0 && bits.read_bool()?) {
            woken |= read_flags(cold, bits)?;
        }
        self.warm |= woken;
        Ok(woken)
    }
}

/// Writes the bits of `flags` that `among` selects, lowest first.
fn write_flags(flags: u32, mut among: u32, bits: &mut BitWriter) {
    let (mut packed, mut count) = (0, 0);
    while among != 0 {
        packed |= u64::from(flags >> among.trailing_zeros() & 1) << count;
        count += 1;
        among &= among - 1;
    }
    bits.put(packed, count);
}

fn read_flags(mut among: u32, bits: &mut BitReader<'_>) -> Result<u32, DecodeError> {
    let (packed, mut count, mut flags) = (bits.peek(), 0, 0);
    while among != 0 {
        flags |= ((packed >> count) as u32 & 1) << among.trailing_zeros();
        count += 1;
        among &= among - 1;
    }
    bits.skip(count)?;
    Ok(flags)
}

/// `#[delta(interpolate = step)]`.
#[derive(Default)]
pub struct Stepped<C>(C);

impl<T, C: Codec<T>> Codec<T> for Stepped<C> {
    #[inline]
    fn quantize(&mut self, value: &T, mode: Mode) -> bool {
        self.0.quantize(value, mode)
    }

    #[inline]
    fn create(&self, mode: Mode) -> T {
        self.0.create(mode)
    }

    #[inline]
    fn restore(&self, out: &mut T, mode: Mode) {
        self.0.restore(out, mode);
    }

    fn mix(out: &mut T, a: &T, b: &T, mix: Mix<'_>) {
        if let Mix::Latch | Mix::Release | Mix::Refer(_) = mix {
            C::mix(out, a, b, mix);
        }
    }

    fn carry(from: &mut T, into: &mut T) {
        C::carry(from, into);
    }

    fn difference<F: Finding>(a: &T, b: &T, mode: Mode) -> Option<F> {
        C::difference(a, b, mode)
    }
}

impl<C: State> State for Stepped<C> {
    const SCHEMA: u64 = C::SCHEMA;
    const FLAGS: Flags = C::FLAGS;
    forward_state!();
}
