//! Types that are coded as another type.

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::time::Duration;

use derive_where::derive_where;

use super::attributes::{Attributes, Flags};
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mix, Mode, State, forward_state};
use crate::{DecodeError, Delta};

/// Sends one type as another that has a delta form, for `#[delta(via = ..)]`.
///
/// The field's other attributes apply to [`Wire`](Self::Wire), which also does the interpolating
/// and comparing. A type can be its own proxy:
///
/// ```
/// use tickwire_delta::{Delta, Proxy};
///
/// #[derive(Clone)]
/// struct Point { x: f32, y: f32 }
///
/// impl Proxy for Point {
///     type Value = Self;
///     type Wire = [f32; 2];
///
///     fn to_wire(point: &Self) -> [f32; 2] { [point.x, point.y] }
///     fn from_wire([x, y]: [f32; 2]) -> Self { Self { x, y } }
/// }
///
/// #[derive(Clone, Delta)]
/// struct Unit {
///     #[delta(via = Point, step = 0.5)]
///     at: Point,
/// }
///
/// assert_eq!(Unit { at: Point { x: 1.1, y: 2.4 } }.rounded().at.y, 2.5);
/// ```
pub trait Proxy {
    /// The type of the field.
    type Value;
    /// The type that is sent.
    type Wire: Delta;

    /// Converts for sending.
    fn to_wire(value: &Self::Value) -> Self::Wire;

    /// Converts back. `wire` comes from the network and can be any value of its type.
    fn from_wire(wire: Self::Wire) -> Self::Value;
}

/// The codec made from a [`Proxy`] `X`, under the attributes `A`.
pub type Via<X, A> = Converted<X, <<X as Proxy>::Wire as Delta>::Codec<A>>;

/// Converts by `X`, then codes by `C`.
#[derive_where(Default; C)]
pub struct Converted<X, C>(C, PhantomData<fn() -> X>);

impl<X: Proxy, C: Codec<X::Wire>> Codec<X::Value> for Converted<X, C> {
    #[inline]
    fn quantize(&mut self, value: &X::Value, mode: Mode) -> bool {
        self.0.quantize(&X::to_wire(value), mode)
    }

    #[inline]
    fn create(&self, mode: Mode) -> X::Value {
        X::from_wire(self.0.create(mode))
    }

    #[inline]
    fn mix(out: &mut X::Value, a: &X::Value, b: &X::Value, mix: Mix<'_>) {
        // The way there and back may be lossy, which would pass for a released press.
        match mix {
            Mix::Release if !C::FLAGS.has(Flags::PRESS) => return,
            Mix::Refer(_) if !C::FLAGS.has(Flags::REFERENCE) => return,
            _ => {}
        }
        let mut wire = X::to_wire(out);
        C::mix(&mut wire, &X::to_wire(a), &X::to_wire(b), mix);
        *out = X::from_wire(wire);
    }

    fn difference<F: Finding>(a: &X::Value, b: &X::Value, mode: Mode) -> Option<F> {
        C::difference(&X::to_wire(a), &X::to_wire(b), mode)
    }
}

impl<X: Proxy, C: State> State for Converted<X, C> {
    const SCHEMA: u64 = C::SCHEMA;
    const FLAGS: Flags = C::FLAGS;
    forward_state!();
}

/// The proxy of a type from `core` or glam, which keeps [`Proxy`] off the type itself.
pub struct Builtin<T>(PhantomData<T>);

macro_rules! builtin_proxies {
    ($($value:ty as $wire:ty: $to:expr, $from:expr;)*) => {$(
        impl Proxy for Builtin<$value> {
            type Value = $value;
            type Wire = $wire;

            #[inline]
            fn to_wire(value: &$value) -> $wire {
                $to(*value)
            }

            #[inline]
            fn from_wire(wire: $wire) -> $value {
                $from(wire)
            }
        }

        impl Delta for $value {
            type Codec<A: Attributes> = Via<Builtin<Self>, A>;
        }
    )*};
}
#[cfg(any(feature = "glam", feature = "glam032", feature = "mint"))]
pub(super) use builtin_proxies;

builtin_proxies! {
    usize as u64: |value| value as u64, |wire| usize::try_from(wire).unwrap_or(usize::MAX);
    isize as i64: |value| value as i64,
        |wire: i64| wire.clamp(isize::MIN as i64, isize::MAX as i64) as isize;
    char as u32: u32::from, |wire| char::from_u32(wire).unwrap_or(char::REPLACEMENT_CHARACTER);
    Duration as (u64, u32): |value: Duration| (value.as_secs(), value.subsec_nanos()),
        |(seconds, nanos): (u64, u32)| Duration::new(seconds, nanos.min(999_999_999));
}

/// The codec of `Box`. Its state is boxed too, so that a large, rare variant stays cheap.
#[derive(Default)]
pub struct Boxed<C>(Box<C>);

impl<T: Delta> Delta for Box<T> {
    type Codec<A: Attributes> = Boxed<T::Codec<A>>;
}

impl<T, C: Codec<T>> Codec<Box<T>> for Boxed<C> {
    fn quantize(&mut self, value: &Box<T>, mode: Mode) -> bool {
        self.0.quantize(value, mode)
    }

    fn create(&self, mode: Mode) -> Box<T> {
        Box::new(self.0.create(mode))
    }

    fn restore(&self, out: &mut Box<T>, mode: Mode) {
        self.0.restore(out, mode);
    }

    fn mix(out: &mut Box<T>, a: &Box<T>, b: &Box<T>, mix: Mix<'_>) {
        C::mix(out, a, b, mix);
    }

    fn carry(from: &mut Box<T>, into: &mut Box<T>) {
        C::carry(from, into);
    }

    fn difference<F: Finding>(a: &Box<T>, b: &Box<T>, mode: Mode) -> Option<F> {
        C::difference(a, b, mode)
    }
}

impl<C: State> State for Boxed<C> {
    const SCHEMA: u64 = C::SCHEMA;
    const FLAGS: Flags = C::FLAGS;
    forward_state!();
}
