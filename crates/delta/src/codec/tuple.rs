use super::attributes::{Attributes, Flags};
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mix, Mode, State};
use crate::fingerprint::schema;
use crate::{DecodeError, Delta};

macro_rules! tuples {
    ($($name:ident($($index:tt: $item:ident $codec:ident),*);)*) => {$(
        /// The codec of a tuple. Once it is woken, each item has a wake flag.
        #[derive(Default)]
        pub struct $name<$($codec),*>($(pub(super) $codec),*);

        impl<$($item: Delta),*> Delta for ($($item,)*) {
            type Codec<A: Attributes> = $name<$($item::Codec<A>),*>;
        }

        impl<$($item, $codec: Codec<$item>),*> Codec<($($item,)*)> for $name<$($codec),*> {
            #[inline]
            fn quantize(&mut self, value: &($($item,)*), mode: Mode) -> bool {
                $(self.$index.quantize(&value.$index, mode))&*
            }

            #[inline]
            fn create(&self, mode: Mode) -> ($($item,)*) {
                ($(self.$index.create(mode),)*)
            }

            #[inline]
            fn restore(&self, out: &mut ($($item,)*), mode: Mode) {
                $(self.$index.restore(&mut out.$index, mode);)*
            }

            fn mix(out: &mut ($($item,)*), a: &($($item,)*), b: &($($item,)*), mix: Mix<'_>) {
                $($codec::mix(&mut out.$index, &a.$index, &b.$index, mix);)*
            }

            fn carry(from: &mut ($($item,)*), into: &mut ($($item,)*)) {
                $($codec::carry(&mut from.$index, &mut into.$index);)*
            }

            fn difference<F: Finding>(a: &($($item,)*), b: &($($item,)*), mode: Mode) -> Option<F> {
                $(if let Some(found) = $codec::difference::<F>(&a.$index, &b.$index, mode) {
                    return Some(found.inside($index));
                })*
                None
            }
        }

        impl<$($codec: State),*> State for $name<$($codec),*> {
            const SCHEMA: u64 = schema("tuple", &[$($codec::SCHEMA),*]);
            const FLAGS: Flags = Flags::NONE$(.and($codec::FLAGS))*.without(Flags::AXES);

            #[inline]
            fn copy_from(&mut self, other: &Self) {
                $(self.$index.copy_from(&other.$index);)*
            }

            #[inline]
            fn forget(&mut self) {
                $(self.$index.forget();)*
            }

            #[inline]
            fn same(&self, other: &Self) -> bool {
                $(self.$index.same(&other.$index))&&*
            }

            #[inline]
            fn wakes(&self, new: &Self) -> bool {
                $(self.$index.wakes(&new.$index))||*
            }

            fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
                $(self.$index.write_whole(out);)*
            }

            fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
                $(self.$index.read_whole(input)?;)*
                Ok(())
            }

            fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
                let mut moving = false;
                $(
                    let wakes = woken && self.$index.wakes(&new.$index);
                    if woken {
                        out.bits.write_bool(wakes);
                    }
                    moving |= self.$index.write(&new.$index, wakes, out);
                )*
                moving
            }

            fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
                let mut moving = false;
                $(
                    let wakes = woken && input.bits.read_bool()?;
                    moving |= self.$index.read(wakes, input)?;
                )*
                Ok(moving)
            }
        }
    )*};
}

tuples! {
    Tuple2(0: T0 C0, 1: T1 C1);
    Tuple3(0: T0 C0, 1: T1 C1, 2: T2 C2);
    Tuple4(0: T0 C0, 1: T1 C1, 2: T2 C2, 3: T3 C3);
}
