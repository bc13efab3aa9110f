//! Typed access to the fields of a case, and comparison.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub(crate) trait Fields {
    /// The field `key`, which has to be present.
    fn field<T: FromVector>(&self, key: &str) -> Result<T>;
    /// The field `key`, or zero if it is absent.
    fn field_or_default<T: FromVector + Default>(&self, key: &str) -> Result<T>;
}

/// A value as vector files spell it: bytes in hex, floats as numbers or as `"0x…"` bit patterns.
pub(crate) trait FromVector: Sized {
    fn from_vector(value: &Value) -> Result<Self>;
}

pub(crate) fn same<T: PartialEq<U> + Debug, U: Debug>(actual: T, expected: U) -> Result<()> {
    ensure!(actual == expected, "got {actual:?}, expected {expected:?}");
    Ok(())
}

impl Fields for Value {
    fn field<T: FromVector>(&self, key: &str) -> Result<T> {
        let value = self.get(key).with_context(|| format!("no field `{key}`"))?;
        T::from_vector(value).with_context(|| format!("field `{key}`"))
    }

    fn field_or_default<T: FromVector + Default>(&self, key: &str) -> Result<T> {
        self.get(key)
            .map_or_else(|| Ok(T::default()), |_| self.field(key))
    }
}

macro_rules! as_serde_does {
    ($($scalar:ty),*) => {$(
        impl FromVector for $scalar {
            fn from_vector(value: &Value) -> Result<Self> {
                Ok(serde_json::from_value(value.clone())?)
            }
        }
    )*};
}

as_serde_does!(bool, i32, i64, u32, u64, usize, String);

impl FromVector for f32 {
    fn from_vector(value: &Value) -> Result<Self> {
        match value.as_str().and_then(|text| text.strip_prefix("0x")) {
            Some(bits) => Ok(Self::from_bits(u32::from_str_radix(bits, 16)?)),
            None => Ok(value.as_f64().context("not a float")? as Self),
        }
    }
}

impl FromVector for Vec<u8> {
    fn from_vector(value: &Value) -> Result<Self> {
        Ok(hex::decode(value.as_str().context("not hex text")?)?)
    }
}

impl<const N: usize> FromVector for [u8; N] {
    fn from_vector(value: &Value) -> Result<Self> {
        Ok(Vec::<u8>::from_vector(value)?.as_slice().try_into()?)
    }
}

impl<T: FromVector> FromVector for Vec<T> {
    fn from_vector(value: &Value) -> Result<Self> {
        value
            .as_array()
            .context("not a list")?
            .iter()
            .map(T::from_vector)
            .collect()
    }
}

impl<T: FromVector> FromVector for Option<T> {
    fn from_vector(value: &Value) -> Result<Self> {
        (!value.is_null())
            .then(|| T::from_vector(value))
            .transpose()
    }
}
