//! Delta forms for types that clone without allocating.

use std::marker::PhantomData;
use std::sync::Arc;

use arrayvec::ArrayVec;
use tickwire_delta::{Delta, Proxy};

pub(crate) struct AsVec<T, const N: usize>(PhantomData<T>);

impl<T: Delta, const N: usize> Proxy for AsVec<T, N> {
    type Value = ArrayVec<T, N>;
    type Wire = Vec<T>;

    fn to_wire(list: &Self::Value) -> Vec<T> {
        list.to_vec()
    }

    fn from_wire(list: Vec<T>) -> Self::Value {
        list.into_iter().take(N).collect()
    }
}

pub(crate) struct AsString;

impl Proxy for AsString {
    type Value = Arc<str>;
    type Wire = String;

    fn to_wire(text: &Arc<str>) -> String {
        text.to_string()
    }

    fn from_wire(text: String) -> Arc<str> {
        text.into()
    }
}
