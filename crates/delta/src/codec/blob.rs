//! Values that are sent whole when they change: strings, bytes and custom bit formats.

use alloc::string::String;
#[cfg(target_has_atomic = "ptr")]
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::marker::PhantomData;

use derive_where::derive_where;

use super::attributes::{Attributes, Flags, bound_schema};
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mode, State, release_excess};
use crate::fingerprint::schema;
use crate::{BitReader, BitWriter, DecodeError, Delta, EncodeError};

/// A bit format of your own, for `#[delta(with = ..)]`. The value is sent whole when it changes.
///
/// The bits are framed by their length and are themselves the baseline, so a format that is lossy
/// or reads too little cannot disturb other fields. To keep deltas and interpolation, use a
/// [`Proxy`](crate::Proxy).
///
/// ```
/// use std::net::Ipv4Addr;
/// use tickwire_delta::{BitCodec, BitReader, BitWriter, DecodeError, Delta};
///
/// struct Address;
///
/// impl BitCodec for Address {
///     type Value = Option<Ipv4Addr>;
///     const FORMAT: &str = "ipv4 or zero";
///
///     fn write(value: &Self::Value, writer: &mut BitWriter) {
///         writer.write_bits(value.map_or(0, u32::from).into(), 32);
///     }
///
///     fn read(reader: &mut BitReader<'_>) -> Result<Self::Value, DecodeError> {
///         let bits = reader.read_bits(32)? as u32;
///         Ok((bits != 0).then(|| bits.into()))
///     }
/// }
///
/// #[derive(Clone, Delta)]
/// struct Lobby {
///     #[delta(with = Address)]
///     host: Option<Ipv4Addr>,
/// }
/// ```
pub trait BitCodec {
    /// The type that it codes. A value for which nothing is written arrives as the default.
    type Value: Default;

    /// A name for the format, which goes into the fingerprint. Change it when the format changes.
    const FORMAT: &str;

    /// Writes `value`.
    fn write(value: &Self::Value, writer: &mut BitWriter);

    /// Reads a value.
    ///
    /// # Errors
    /// If the input is not one that `write` makes, or the value is one that the game must not be
    /// given, such as NaN. It comes from the network: do not panic.
    fn read(reader: &mut BitReader<'_>) -> Result<Self::Value, DecodeError>;

    /// For a format that is not the game's own: why `value` cannot be sent, or is not `finite`.
    #[doc(hidden)]
    fn fault(_value: &Self::Value, _finite: bool) -> Option<EncodeError> {
        None
    }
}

/// The codec made from a [`BitCodec`] `X`.
#[derive_where(Default)]
pub struct Whole<X, A> {
    bits: BitWriter,
    format: PhantomData<(fn() -> X, A)>,
}

impl<X: BitCodec, A: Attributes> Whole<X, A> {
    fn store(&mut self, value: &X::Value) {
        self.bits.clear();
        X::write(value, &mut self.bits);
    }

    /// What is out of bounds in `value`, which has been stored. Its length is that of its bytes.
    fn fault(&self, value: &X::Value, mode: Mode) -> Option<EncodeError> {
        let overlong = EncodeError::if_overlong(self.bits.byte_len(), mode.max_len::<A>());
        overlong.or_else(|| X::fault(value, mode.needs_finite::<A>()))
    }

    fn decode(&self) -> Result<X::Value, DecodeError> {
        match self.bits.as_bytes() {
            [] => Ok(X::Value::default()),
            bytes => X::read(&mut BitReader::new(bytes)),
        }
    }
}

/// The delta half of [`State`] for a codec that is always at rest.
macro_rules! resend_when_woken {
    () => {
        fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
            if woken {
                self.copy_from(new);
                self.write_whole(out);
            }
            false
        }

        fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
            if woken {
                self.read_whole(input)?;
            }
            Ok(false)
        }
    };
}

impl<X: BitCodec, A: Attributes> Codec<X::Value> for Whole<X, A> {
    fn quantize(&mut self, value: &X::Value, mode: Mode) -> bool {
        self.store(value);
        let fits = self.fault(value, mode).is_none();
        if !fits {
            // Its bits cannot be cut short, so the default takes its place.
            self.bits.clear();
        }
        fits
    }

    fn create(&self, _: Mode) -> X::Value {
        self.decode().unwrap_or_default()
    }

    fn difference<F: Finding>(a: &X::Value, b: &X::Value, mode: Mode) -> Option<F> {
        let [first, second] = [a, b].map(|value| {
            let mut state = Self::default();
            state.store(value);
            state
        });
        let differ = || F::between(first.bits.as_bytes(), second.bits.as_bytes());
        F::fault(|| first.fault(a, mode)).or_else(|| (!first.same(&second)).then(differ))
    }
}

const BIT_LEN_ORDER: u32 = 5;

impl<X: BitCodec, A: Attributes> State for Whole<X, A> {
    const SCHEMA: u64 = schema(
        "custom",
        &[schema(X::FORMAT, &[]), bound_schema(A::MAX_LEN)],
    );
    const FLAGS: Flags = Flags::MAX_LEN
        .and(Flags::NON_FINITE)
        .bound_if(A::MAX_LEN.is_some());

    fn copy_from(&mut self, other: &Self) {
        self.bits.clone_from(&other.bits);
    }

    fn same(&self, other: &Self) -> bool {
        self.bits == other.bits
    }

    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        out.bits
            .write_gamma(self.bits.bit_len() as u64, BIT_LEN_ORDER);
        out.bits.append(&self.bits);
    }

    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        self.bits.clear();
        let mut left = input.bits.read_gamma(BIT_LEN_ORDER)?;
        let max_len = input.shared.mode.max_len::<A>();
        if max_len.is_some_and(|max| left.div_ceil(8) > max as u64) {
            return Err(DecodeError::TooLong);
        }
        while left > 0 {
            let count = left.min(48) as u32;
            self.bits.write_bits(input.bits.read_bits(count)?, count);
            left -= u64::from(count);
        }
        self.decode().map(drop)
    }

    resend_when_woken!();
}

/// The codec of `String` if `TEXT`, and of a `Vec<u8>` marked `#[delta(bytes)]` if not.
#[derive(Default)]
pub struct Blob<A, const TEXT: bool>(Vec<u8>, PhantomData<A>);

/// `#[delta(bytes)]`.
pub type Bytes<A> = Blob<A, false>;

impl Delta for String {
    type Codec<A: Attributes> = Blob<A, true>;
}

#[cfg(target_has_atomic = "ptr")]
impl Delta for Arc<str> {
    type Codec<A: Attributes> = Blob<A, true>;
}

impl<A: Attributes, const TEXT: bool> Blob<A, TEXT> {
    /// Stores as many bytes as the bound allows, in whole characters if they are text.
    #[inline]
    fn store(&mut self, bytes: &[u8], mode: Mode) -> bool {
        let mut len = mode.cut::<A>(bytes.len());
        let continues_character = |byte: &u8| byte & 0xc0 == 0x80;
        while TEXT && bytes.get(len).is_some_and(continues_character) {
            len -= 1;
        }
        self.0.clear();
        self.0.extend_from_slice(&bytes[..len]);
        release_excess(&mut self.0, len);
        len == bytes.len()
    }
}

#[cfg(target_has_atomic = "ptr")]
impl<A: Attributes> Codec<Arc<str>> for Blob<A, true> {
    #[inline]
    fn quantize(&mut self, value: &Arc<str>, mode: Mode) -> bool {
        self.store(value.as_bytes(), mode)
    }

    fn create(&self, _: Mode) -> Arc<str> {
        String::from_utf8_lossy(&self.0).into()
    }

    #[inline]
    fn restore(&self, out: &mut Arc<str>, mode: Mode) {
        if out.as_bytes() != self.0 {
            *out = self.create(mode);
        }
    }

    fn difference<F: Finding>(a: &Arc<str>, b: &Arc<str>, mode: Mode) -> Option<F> {
        F::overlong::<A>(a.len(), mode).or_else(|| (a != b).then(|| F::between(a, b)))
    }
}

impl<A: Attributes> Codec<String> for Blob<A, true> {
    #[inline]
    fn quantize(&mut self, value: &String, mode: Mode) -> bool {
        self.store(value.as_bytes(), mode)
    }

    fn create(&self, _: Mode) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }

    #[inline]
    fn restore(&self, out: &mut String, _: Mode) {
        if out.as_bytes() != self.0 {
            out.clear();
            out.push_str(&String::from_utf8_lossy(&self.0));
        }
    }

    fn difference<F: Finding>(a: &String, b: &String, mode: Mode) -> Option<F> {
        F::overlong::<A>(a.len(), mode).or_else(|| (a != b).then(|| F::between(a, b)))
    }
}

impl<A: Attributes> Codec<Vec<u8>> for Bytes<A> {
    fn quantize(&mut self, value: &Vec<u8>, mode: Mode) -> bool {
        self.store(value, mode)
    }

    fn create(&self, _: Mode) -> Vec<u8> {
        self.0.clone()
    }

    fn restore(&self, out: &mut Vec<u8>, _: Mode) {
        out.clone_from(&self.0);
    }

    fn difference<F: Finding>(a: &Vec<u8>, b: &Vec<u8>, mode: Mode) -> Option<F> {
        match a.iter().zip(b).position(|(a, b)| a != b) {
            Some(index) => Some(F::between(a[index], b[index]).at(index)),
            None if a.len() != b.len() => Some(F::of_lengths(a.len(), b.len())),
            None => F::overlong::<A>(a.len(), mode),
        }
    }
}

impl<A: Attributes, const TEXT: bool> State for Blob<A, TEXT> {
    const SCHEMA: u64 = schema(
        if TEXT { "string" } else { "bytes" },
        &[bound_schema(A::MAX_LEN)],
    );
    const FLAGS: Flags = Flags::MAX_LEN.bound_if(A::MAX_LEN.is_some());

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
        release_excess(&mut self.0, other.0.len());
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        out.write_len::<A>(self.0.len());
        out.bits.write_bytes(&self.0);
    }

    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        let len = input.read_len::<A>()?;
        if len > input.bits.remaining_bits() / 8 {
            return Err(DecodeError::UnexpectedEnd);
        }
        self.0.resize(len, 0);
        release_excess(&mut self.0, len);
        input.bits.read_bytes(&mut self.0)?;
        if TEXT && str::from_utf8(&self.0).is_err() {
            return Err(DecodeError::InvalidUtf8);
        }
        Ok(())
    }

    resend_when_woken!();
}
