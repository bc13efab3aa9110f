use alloc::string::{String, ToString};
use alloc::vec::Vec;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{ComponentKey, ComponentTable, Components};
use crate::{Baseline, BitReader, BitWriter, DecodeError, Delta, Quantized, View};

#[derive(Clone, Debug, Default, Delta, PartialEq)]
struct Body {
    #[delta(step = 0.01)]
    at: [f32; 3],
    #[delta(range = 0..=100)]
    health: u8,
    #[delta(owner_only)]
    gold: u32,
}

struct Keys {
    table: ComponentTable,
    body: ComponentKey<Body>,
    name: ComponentKey<String>,
    /// More than there are field flags.
    counters: Vec<ComponentKey<i32>>,
}

fn keys() -> Keys {
    let mut table = ComponentTable::default();
    Keys {
        body: table.add("Body", Some(|body: &Body| body.at)),
        name: table.add("Name", None),
        counters: (0..40).map(|_| table.add("Counter", None)).collect(),
        table,
    }
}

fn walker(keys: &Keys, x: f32) -> Components {
    let (mut walker, at) = (Components::default(), [x, 0.0, 0.0]);
    let (health, gold) = (50, 7);
    walker.insert(&keys.body, Body { at, health, gold });
    walker.insert(&keys.name, "Ann".to_string());
    walker
}

/// Sends each value against the one before. Gives what arrived, and the bits that it took.
fn send<T: Delta>(values: &[T], view: View, table: Option<&ComponentTable>) -> Vec<(T, usize)> {
    // The spare ones are used again, as a lane's are, and so hold stale components.
    let [mut sent, mut got, mut spare_sent, mut spare_got] = [(); 4].map(|()| Baseline::default());
    let mut quantized = Quantized::default();
    let one = |(nth, value)| {
        let mut bits = BitWriter::new();
        quantized.set(value, view);
        spare_sent.write(&quantized, (nth > 0).then_some((&sent, 1)), &mut bits);
        let reader = &mut BitReader::new(bits.as_bytes()).with_components(table);
        (spare_got.read(view, (nth > 0).then_some((&got, 1)), reader)).unwrap();
        assert_eq!(reader.bit_position(), bits.bit_len());
        assert!(spare_got.matches(&quantized));
        core::mem::swap(&mut sent, &mut spare_sent);
        core::mem::swap(&mut got, &mut spare_got);
        (got.value(), bits.bit_len())
    };
    values.iter().enumerate().map(one).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_series_of_insertions_changes_and_removals_arrives(
        edits in prop::collection::vec(prop::collection::vec((0..44_usize, -2..120_i32), 0..30), 1..20),
    ) {
        let (keys, mut value, mut values) = (keys(), Components::default(), Vec::new());
        for edits in edits {
            for (index, number) in edits {
                // Health over 100 makes the whole value an outlier.
                let body = Body { at: [number as f32; 3], health: number as u8, gold: 1 };
                match keys.counters.get(index) {
                    Some(key) if number % 8 == 0 => _ = value.remove(key),
                    Some(key) => value.insert(key, number),
                    None if number < 10 => _ = value.remove(&keys.body),
                    None => value.insert(&keys.body, body),
                }
            }
            values.push(value.clone());
        }
        // The receiver has a table of its own.
        let table = self::keys().table;
        for (sent, (got, _)) in values.iter().zip(send(&values, View::Owner, Some(&table))) {
            prop_assert_eq!(sent.first_difference(&got, View::Owner), None);
        }
    }

    #[test]
    fn no_bytes_make_a_reader_panic(bytes in prop::collection::vec(any::<u8>(), 0..64)) {
        let keys = keys();
        let (mut base, mut out) = (Baseline::default(), Baseline::default());
        base.write(&Quantized::new(&walker(&keys, 1.0), View::Owner), None, &mut BitWriter::new());
        for base in [None, Some((&base, 1))] {
            let reader = &mut BitReader::new(&bytes).with_components(Some(&keys.table));
            out.read(View::Owner, base, reader).ok();
            prop_assert!(out.value().indexes().is_sorted());
        }
    }
}

#[test]
fn steady_motion_costs_what_it_does_in_a_derived_struct() {
    let keys = keys();
    let walk: Vec<_> = (0..20).map(|x| walker(&keys, x as f32 * 0.3)).collect();
    let bodies = walk.iter().map(|it| it.get(&keys.body).unwrap().clone());
    let plain = send(&bodies.collect::<Vec<_>>(), View::Public, None);
    let assorted = send(&walk, View::Public, Some(&keys.table));
    for (plain, assorted) in plain.iter().zip(&assorted).skip(2) {
        assert_eq!(plain.1, assorted.1);
    }
}

#[test]
fn an_owner_only_field_stays_private() {
    let keys = keys();
    let gold = |view| {
        let sent = send(&[walker(&keys, 0.0)], view, Some(&keys.table));
        sent[0].0.get(&keys.body).unwrap().gold
    };
    assert_eq!([View::Public, View::Owner].map(gold), [0, 7]);
}

#[test]
fn a_component_that_the_table_lacks_is_refused() {
    let bytes = crate::encode(&walker(&keys(), 0.0)).unwrap();
    let refused = crate::decode::<Components>(&bytes).unwrap_err();
    assert_eq!(refused, DecodeError::UnknownVariant);
}

#[test]
fn interpolation_moves_what_both_have_and_shares_the_rest() {
    let keys = keys();
    let (a, mut b) = (walker(&keys, 0.0), walker(&keys, 4.0));
    b.insert(&keys.counters[3], 1);
    let between = Components::interpolate(&a, &b, 0.25);
    assert_eq!(between.position(), Some([1.0, 0.0, 0.0]));
    assert_eq!(between.get(&keys.counters[3]), None);
    let [old, new] = [&a, &between].map(|it| it.get(&keys.name).unwrap());
    assert!(core::ptr::eq(old, new));
}

#[test]
fn differences_and_faults_name_the_component() {
    let keys = keys();
    let (a, mut b) = (walker(&keys, 0.0), walker(&keys, 4.0));
    let difference = |a: &Components, b| a.first_difference(b, View::Owner).unwrap().to_string();
    assert_eq!(difference(&a, &b), "Body.at[0]: 0.0 vs 4.0");
    let mut nameless = a.clone();
    nameless.remove(&keys.name);
    assert_eq!(difference(&nameless, &a), "Name: absent vs present");
    let health = 101;
    b.insert(
        &keys.body,
        Body {
            health,
            ..Body::default()
        },
    );
    assert_eq!(b.check_untrusted().unwrap_err().field(), "Body.health");
    assert!(crate::is_finite(&b));
}
