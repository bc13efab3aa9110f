//! `#[delta(serde)]`: any serde type as a field.

use alloc::string::String;
use alloc::vec;
use core::marker::PhantomData;

use postcard::ser_flavors::{Flavor, Size};
use serde::de::DeserializeOwned;
use serde::ser::{self, Serialize};

use crate::{BitCodec, BitReader, BitWriter, DecodeError, EncodeError};

/// `#[delta(serde)]`: the value in postcard's format.
pub struct Serde<T>(PhantomData<T>);

impl<T: Serialize + DeserializeOwned + Default> BitCodec for Serde<T> {
    type Value = T;
    const FORMAT: &str = "postcard";

    fn write(value: &T, writer: &mut BitWriter) {
        if postcard::serialize_with_flavor(value, Sink(writer)).is_err() {
            writer.clear();
        }
    }

    fn read(reader: &mut BitReader<'_>) -> Result<T, DecodeError> {
        let mut bytes = vec![0; reader.remaining_bits() / 8];
        reader.read_bytes(&mut bytes)?;
        match postcard::take_from_bytes(&bytes) {
            Ok((value, [])) => Ok(value),
            _ => Err(DecodeError::Invalid),
        }
    }

    fn fault(value: &T, finite: bool) -> Option<EncodeError> {
        if postcard::serialize_with_flavor(value, Size::default()).is_err() {
            let field = String::new();
            return Some(EncodeError::Unserializable { field });
        }
        (finite && value.serialize(Finite).is_err()).then(EncodeError::not_finite)
    }
}

struct Sink<'a>(&'a mut BitWriter);

impl Flavor for Sink<'_> {
    type Output = ();

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.write_bytes(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// A serializer that writes nothing, and fails at a float that is not finite.
struct Finite;

type Checked<T = ()> = Result<T, core::fmt::Error>;

/// Methods that pass, that go on to the value inside, or that begin a compound.
macro_rules! methods {
    ($($name:ident($($argument:ty),*);)*) => {$(
        fn $name(self, $(_: $argument),*) -> Checked {
            Ok(())
        }
    )*};
    (inner $($name:ident($($argument:ty),*);)*) => {$(
        fn $name<T: Serialize + ?Sized>(self, $(_: $argument,)* value: &T) -> Checked {
            value.serialize(self)
        }
    )*};
    (compound $($name:ident($($argument:ty),*) -> $kind:ident;)*) => {$(
        type $kind = Self;

        fn $name(self, $(_: $argument),*) -> Checked<Self> {
            Ok(self)
        }
    )*};
}

impl ser::Serializer for Finite {
    type Ok = ();
    type Error = core::fmt::Error;

    methods! {
        serialize_bool(bool); serialize_char(char); serialize_str(&str); serialize_bytes(&[u8]);
        serialize_i8(i8); serialize_i16(i16); serialize_i32(i32); serialize_i64(i64);
        serialize_u8(u8); serialize_u16(u16); serialize_u32(u32); serialize_u64(u64);
        serialize_i128(i128); serialize_u128(u128); serialize_none(); serialize_unit();
        serialize_unit_struct(&str); serialize_unit_variant(&str, u32, &str);
    }
    methods! {
        inner serialize_some(); serialize_newtype_struct(&str);
        serialize_newtype_variant(&str, u32, &str);
    }
    methods! {
        compound serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_struct(&str, usize) -> SerializeStruct;
        serialize_tuple_struct(&str, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(&str, u32, &str, usize) -> SerializeTupleVariant;
        serialize_struct_variant(&str, u32, &str, usize) -> SerializeStructVariant;
    }

    fn serialize_f32(self, value: f32) -> Checked {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Checked {
        value.is_finite().then_some(()).ok_or(core::fmt::Error)
    }

    fn collect_str<T: core::fmt::Display + ?Sized>(self, _: &T) -> Checked {
        Ok(())
    }

    /// As postcard answers, so that a type shows the same fields to both.
    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compounds {
    ($($kind:ident: $($part:ident($($key:ty)?)),*;)*) => {$(
        impl ser::$kind for Finite {
            type Ok = ();
            type Error = core::fmt::Error;

            $(fn $part<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Checked {
                value.serialize(Self)
            })*

            fn end(self) -> Checked {
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element();
    SerializeMap: serialize_key(), serialize_value();
    SerializeTuple: serialize_element();
    SerializeStruct: serialize_field(&str);
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeStructVariant: serialize_field(&str);
}
