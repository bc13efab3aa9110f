//! `#[delta(serde)]`: any serde type as a field.
//!
//! Postcard writes no names, and the fingerprint cannot see inside such a type. So each value
//! carries a hash of the names and number types in it, and a build that reads the same bytes as
//! something else refuses them.

use alloc::string::String;
use alloc::vec;
use core::marker::PhantomData;

use postcard::ser_flavors::{Flavor, Size};
use serde::de::DeserializeOwned;
use serde::ser::{self, Serialize};

use crate::fingerprint::schema;
use crate::{BitCodec, BitReader, BitWriter, DecodeError, EncodeError};

/// `#[delta(serde)]`: the value in postcard's format.
pub struct Serde<T>(PhantomData<T>);

impl<T: Serialize + DeserializeOwned + Default> BitCodec for Serde<T> {
    type Value = T;
    const FORMAT: &str = "postcard";

    fn write(value: &T, writer: &mut BitWriter) {
        writer.write_bits(Contents::of(value).shape(), SHAPE_BITS);
        if postcard::serialize_with_flavor(value, Sink(writer)).is_err() {
            writer.clear();
        }
    }

    fn read(reader: &mut BitReader<'_>) -> Result<T, DecodeError> {
        let shape = reader.read_bits(SHAPE_BITS)?;
        let mut bytes = vec![0; reader.remaining_bits() / 8];
        reader.read_bytes(&mut bytes)?;
        match postcard::take_from_bytes(&bytes) {
            Ok((value, [])) if Contents::of(&value).shape() == shape => Ok(value),
            _ => Err(DecodeError::Invalid),
        }
    }

    fn fault(value: &T, finite: bool) -> Option<EncodeError> {
        if postcard::serialize_with_flavor(value, Size::default()).is_err() {
            let field = String::new();
            return Some(EncodeError::Unserializable { field });
        }
        (finite && Contents::of(value).has_non_finite).then(EncodeError::not_finite)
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

const SHAPE_BITS: u32 = 32;

/// What a value holds, as its `Serialize` tells it.
#[derive(Default)]
struct Contents {
    /// A sum of hashes, so that the order in which a `HashMap` is visited does not count.
    names: u64,
    has_non_finite: bool,
}

impl Contents {
    fn of<T: Serialize>(value: &T) -> Self {
        let mut contents = Self::default();
        // A value that fails here fails in postcard too, which reports it.
        _ = value.serialize(Inspector::new(&mut contents));
        contents
    }

    fn note(&mut self, name: &str, position: u32) {
        // The position goes first. FNV mixes its last bytes so little that a swap could keep the sum.
        let part = schema("part", &[position.into(), schema(name, &[])]);
        self.names = self.names.wrapping_add(part);
    }

    fn shape(&self) -> u64 {
        self.names >> (64 - SHAPE_BITS)
    }
}

/// A serializer that writes nothing, and fills in [`Contents`].
struct Inspector<'a> {
    contents: &'a mut Contents,
    /// How many parts of a compound have been seen.
    position: u32,
}

impl<'a> Inspector<'a> {
    fn new(contents: &'a mut Contents) -> Self {
        let position = 0;
        Self { contents, position }
    }
}

type Checked<T = ()> = Result<T, core::fmt::Error>;

/// Methods that note their own name, that go on to the value inside, or that begin a compound.
macro_rules! methods {
    ($($name:ident($($argument:ty),*);)*) => {$(
        fn $name(self, $(_: $argument),*) -> Checked {
            self.contents.note(stringify!($name), 0);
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
    (variant $($name:ident -> $kind:ident;)*) => {$(
        type $kind = Self;

        fn $name(self, _: &str, index: u32, variant: &str, _: usize) -> Checked<Self> {
            self.contents.note(variant, index);
            Ok(self)
        }
    )*};
}

impl ser::Serializer for Inspector<'_> {
    type Ok = ();
    type Error = core::fmt::Error;

    methods! {
        serialize_bool(bool); serialize_char(char); serialize_str(&str); serialize_bytes(&[u8]);
        serialize_i8(i8); serialize_i16(i16); serialize_i32(i32); serialize_i64(i64);
        serialize_u8(u8); serialize_u16(u16); serialize_u32(u32); serialize_u64(u64);
        serialize_i128(i128); serialize_u128(u128); serialize_none(); serialize_unit();
        serialize_unit_struct(&str);
    }
    methods! { inner serialize_some(); serialize_newtype_struct(&str); }
    methods! {
        compound serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_struct(&str, usize) -> SerializeStruct;
        serialize_tuple_struct(&str, usize) -> SerializeTupleStruct;
    }
    methods! {
        variant serialize_tuple_variant -> SerializeTupleVariant;
        serialize_struct_variant -> SerializeStructVariant;
    }

    fn serialize_unit_variant(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
    ) -> Checked {
        self.serialize_newtype_variant(name, index, variant, &())
    }

    fn serialize_newtype_variant<T>(self, _: &str, index: u32, variant: &str, value: &T) -> Checked
    where
        T: Serialize + ?Sized,
    {
        self.contents.note(variant, index);
        value.serialize(self)
    }

    fn serialize_f32(self, value: f32) -> Checked {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Checked {
        self.contents.has_non_finite |= !value.is_finite();
        Ok(())
    }

    fn collect_str<T: core::fmt::Display + ?Sized>(self, _: &T) -> Checked {
        self.serialize_str("")
    }

    /// As postcard answers, so that a type shows the same fields to both.
    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compounds {
    ($($kind:ident: $($part:ident($($key:ident)?)),*;)*) => {$(
        impl ser::$kind for Inspector<'_> {
            type Ok = ();
            type Error = core::fmt::Error;

            $(fn $part<T: Serialize + ?Sized>(&mut self, $($key: &str,)? value: &T) -> Checked {
                $(self.contents.note($key, self.position);)?
                self.position = self.position.wrapping_add(1);
                value.serialize(Inspector::new(self.contents))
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
    SerializeStruct: serialize_field(name);
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeStructVariant: serialize_field(name);
}
