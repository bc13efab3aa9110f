//! Values that need no baseline. Each is in the delta format's exact view, or is made of such values.

use tickwire_delta::internal::{read_exact, write_exact};
use tickwire_delta::{BitReader, BitWriter, Delta};

use super::{Malformed, require};

/// `How` only keeps the implementation for every [`Delta`] type apart from the others.
pub(super) trait Field<How>: Sized {
    fn put(&self, out: &mut BitWriter);
    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed>;
}

pub(super) enum Exact {}
pub(super) enum Composed {}

impl<T: Delta> Field<Exact> for T {
    fn put(&self, out: &mut BitWriter) {
        write_exact(self, out);
    }

    fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
        Ok(read_exact(input)?)
    }
}

/// A struct, as its fields in this order.
macro_rules! fields {
    ($name:ident $(<$game:ident>)? { $($field:ident),* $(,)? }) => {
        impl$(<$game: tickwire_game::Game>)? Field<Composed> for $name$(<$game>)? {
            fn put(&self, out: &mut BitWriter) {
                $(Field::put(&self.$field, out);)*
            }

            fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
                Ok(Self { $($field: Field::get(input)?),* })
            }
        }
    };
}

/// An enum, as a tag and then the variant's fields. `else` gives the tag of a variant with none that
/// stands in for any that is not listed.
macro_rules! variants {
    ($name:ident $(<$game:ident>)? {
        $($tag:literal => $variant:ident $(($($field:ident),*))?,)*
    } $(else $other:literal)?) => {
        impl$(<$game: tickwire_game::Game>)? Field<Composed> for $name$(<$game>)? {
            fn put(&self, out: &mut BitWriter) {
                match self {
                    $(Self::$variant $(($($field),*))? => {
                        out.write_gamma($tag, 1);
                        $($(Field::put($field, out);)*)?
                    })*
                    $(_ => out.write_gamma($other, 1),)?
                }
            }

            fn get(input: &mut BitReader<'_>) -> Result<Self, Malformed> {
                match input.read_gamma(1)? {
                    $($tag => {
                        $($(let $field = Field::get(input)?;)*)?
                        Ok(Self::$variant $(($($field),*))?)
                    })*
                    _ => Err(Malformed::Other("a tag is unknown")),
                }
            }
        }
    };
}

pub(super) use {fields, variants};

pub(super) fn put_bytes(bytes: &[u8], out: &mut BitWriter) {
    out.write_varint(bytes.len() as u64);
    // On a byte's boundary, the compressor finds what repeats in them.
    out.align();
    out.write_bytes(bytes);
}

pub(super) fn get_bytes(input: &mut BitReader<'_>) -> Result<Vec<u8>, Malformed> {
    let len = input.read_varint()?;
    input.read_bits((input.remaining_bits() % 8) as u32)?;
    let fits = len <= (input.remaining_bits() / 8) as u64;
    require(fits, "a length is past the end of its chunk")?;
    let mut bytes = vec![0; len as usize];
    input.read_bytes(&mut bytes)?;
    Ok(bytes)
}

/// Reads how many of something follow.
pub(super) fn get_count(input: &mut BitReader<'_>, most: usize) -> Result<usize, Malformed> {
    let count = input.read_gamma(0)?;
    require(count <= most as u64, "a list is over its limit")?;
    Ok(count as usize)
}
