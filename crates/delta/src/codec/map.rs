use alloc::collections::BTreeMap;

use super::attributes::{Attributes, Flags, Items, Plain};
use super::context::{Decoder, Encoder, Probe};
use super::list::List;
use super::tuple::Tuple2;
use super::{Codec, Finding, Mix, Mode, State, forward_state};
use crate::fingerprint::schema;
use crate::{DecodeError, Delta};

/// The codec of `BTreeMap`: a list of pairs in key order. Attributes apply to the values.
#[derive(Default)]
pub struct Map<K, V, A>(List<Tuple2<K, V>, A>);

impl<K: Delta + Ord, V: Delta> Delta for BTreeMap<K, V> {
    type Codec<A: Attributes> = Map<K::Codec<Plain>, V::Codec<Items<A>>, A>;
}

impl<K: Ord + Clone, V, KC: Codec<K>, VC: Codec<V>, A: Attributes> Codec<BTreeMap<K, V>>
    for Map<KC, VC, A>
{
    fn quantize(&mut self, map: &BTreeMap<K, V>, mode: Mode) -> bool {
        let len = mode.cut::<A>(map.len());
        let mut fits = len == map.len();
        for (pair, (key, value)) in self.0.resize(len).iter_mut().zip(map) {
            fits &= pair.0.quantize(key, mode) & pair.1.quantize(value, mode);
        }
        fits
    }

    fn create(&self, mode: Mode) -> BTreeMap<K, V> {
        let pairs = self.0.items().iter();
        pairs.map(|pair| pair.create(mode)).collect()
    }

    fn restore(&self, out: &mut BTreeMap<K, V>, mode: Mode) {
        let pairs = self.0.items();
        let same_key = |(pair, key): (&Tuple2<KC, VC>, &K)| pair.0.create(mode) == *key;
        if pairs.len() == out.len() && pairs.iter().zip(out.keys()).all(same_key) {
            for (pair, value) in pairs.iter().zip(out.values_mut()) {
                pair.1.restore(value, mode);
            }
        } else {
            *out = self.create(mode);
        }
    }

    fn mix(out: &mut BTreeMap<K, V>, a: &BTreeMap<K, V>, b: &BTreeMap<K, V>, mix: Mix<'_>) {
        for (key, value) in &mut *out {
            if let (Some(a), Some(b)) = (a.get(key), b.get(key)) {
                VC::mix(value, a, b, mix);
            }
        }
        if matches!(mix, Mix::Refer(_)) && KC::FLAGS.has(Flags::REFERENCE) {
            let rekey = |(old, value): (K, V)| {
                let mut key = old.clone();
                KC::mix(&mut key, &old, &old, mix);
                (key, value)
            };
            *out = core::mem::take(out).into_iter().map(rekey).collect();
        }
    }

    fn difference<F: Finding>(a: &BTreeMap<K, V>, b: &BTreeMap<K, V>, mode: Mode) -> Option<F> {
        if a.len() != b.len() {
            return Some(F::of_lengths(a.len(), b.len()));
        }
        if let Some(found) = F::overlong::<A>(a.len(), mode) {
            return Some(found);
        }
        a.iter().zip(b).enumerate().find_map(|(index, (a, b))| {
            let key = KC::difference::<F>(a.0, b.0, mode).map(|found| found.inside("key"));
            Some(key.or_else(|| VC::difference(a.1, b.1, mode))?.at(index))
        })
    }
}

impl<K: State, V: State, A: Attributes> State for Map<K, V, A> {
    const SCHEMA: u64 = schema("map", &[List::<Tuple2<K, V>, A>::SCHEMA]);
    const FLAGS: Flags = List::<V, A>::FLAGS.and(K::FLAGS.held());
    forward_state!();
}
