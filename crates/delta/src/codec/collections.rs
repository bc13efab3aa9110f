//! Collections that are coded as a list or a map.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;

use super::attributes::Attributes;
use super::proxy::{Builtin, Proxy, Via};
use crate::Delta;

impl<T: Delta> Proxy for Builtin<VecDeque<T>> {
    type Value = VecDeque<T>;
    type Wire = Vec<T>;

    fn to_wire(queue: &VecDeque<T>) -> Vec<T> {
        queue.iter().cloned().collect()
    }

    fn from_wire(list: Vec<T>) -> VecDeque<T> {
        list.into()
    }
}

impl<T: Delta> Delta for VecDeque<T> {
    type Codec<A: Attributes> = Via<Builtin<Self>, A>;
}

impl<T: Delta + Ord> Proxy for Builtin<BTreeSet<T>> {
    type Value = BTreeSet<T>;
    type Wire = BTreeMap<T, ()>;

    fn to_wire(set: &BTreeSet<T>) -> BTreeMap<T, ()> {
        set.iter().map(|key| (key.clone(), ())).collect()
    }

    fn from_wire(map: BTreeMap<T, ()>) -> BTreeSet<T> {
        map.into_keys().collect()
    }
}

impl<T: Delta + Ord> Delta for BTreeSet<T> {
    type Codec<A: Attributes> = Via<Builtin<Self>, A>;
}
