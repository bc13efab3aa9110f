use proptest::collection::vec;
use proptest::prelude::*;
use tickwire_delta::internal::{Rebuilder, admit, clamp};
use tickwire_delta::{
    AckedReader, AckedWriter, Baseline, BitReader, BitWriter, Delta, KeyframeReader,
    KeyframeWriter, Quantized, RedundantReader, RedundantWriter, View, decode, encode,
};

use crate::fixtures::{Body, Chain, Everything, VIEWS, degrees_between, run, seeded};

/// For each message, the delays of the copies that arrive: none, one or two.
fn deliveries() -> impl Strategy<Value = Vec<Vec<usize>>> {
    vec(vec(0..4_usize, 0..3), 16)
}

/// The indices of the messages that arrive at step `now`.
fn arrivals(deliveries: &[Vec<usize>], now: usize) -> impl Iterator<Item = usize> {
    (0..=now).rev().flat_map(move |sent| {
        let copies = deliveries[sent]
            .iter()
            .filter(move |delay| sent + **delay == now);
        copies.map(move |_| sent)
    })
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_chain_stays_within_the_declared_precision_in_or_out_of_bounds(run in run(false), age in prop_oneof![0..12_u32, any::<u32>()]) {
        for view in VIEWS {
            let mut chain = Chain::new(view);
            for value in &run {
                assert_eq!(value.first_difference(&chain.send_after(age, value), view), None);
            }
        }
    }

    #[test]
    fn a_reader_rebuilds_the_writers_baseline_from_the_values_that_it_read(run in run(false), age in 1..12_u32) {
        for view in VIEWS {
            let (mut writer, mut reader) = (Rebuilder::default(), Rebuilder::default());
            let (mut sent, mut got) = (Vec::new(), Vec::new());
            let last_three = |values: &[_]| values.len().saturating_sub(3)..;
            for value in &run {
                let (value, mut bits) = (Quantized::new(value, view), BitWriter::new());
                let earlier: Vec<_> = sent[last_three(&sent)].iter().map(|it| (it, age)).collect();
                writer.write(&value, &earlier, &mut bits, None);

                let (mut read, mut input) = (Quantized::default(), BitReader::new(bits.as_bytes()));
                let earlier: Vec<_> = got[last_three(&got)].iter().map(|it| (it, age)).collect();
                reader.read(&mut read, view, &earlier, &mut input).unwrap();
                input.finish().unwrap();
                assert!(read == value);
                sent.push(value);
                got.push(read);
            }
        }
    }

    #[test]
    fn any_value_rounds_once_and_then_arrives_unchanged(run in run(false)) {
        let mut chain = Chain::new(View::Owner);
        let mut reused = (Quantized::default(), Everything::default());
        for value in &run {
            let rounded = value.rounded();
            reused.0.set(&rounded, View::Owner);
            reused.0.value_into(&mut reused.1);
            let bytes = encode(value).or_else(|_| encode(&rounded));
            let whole = decode(&bytes.unwrap()).unwrap();
            for same in [&chain.send(&rounded), &whole, &rounded.rounded(), &reused.1] {
                assert_eq!(rounded.first_difference(same, View::Exact), None);
            }
        }
    }

    #[test]
    fn any_value_passes_as_untrusted_once_clamped(run in run(false)) {
        for clamped in run.iter().map(clamp) {
            let mut admitted = decode::<Everything>(&encode(&clamped).unwrap()).unwrap();
            assert_eq!(admit(&mut admitted), Ok(()));
            assert_eq!(clamped.first_difference(&admitted, View::Exact), None);
        }
    }

    #[test]
    fn acked_messages_are_all_usable_under_loss_duplication_and_reordering(run in run(false), deliveries in deliveries()) {
        let tick = |index: usize| (u32::MAX - 9).wrapping_add(index as u32 * 2);
        let (mut writer, mut reader) = (AckedWriter::new(View::Owner), AckedReader::new(View::Owner));
        let mut messages = Vec::new();
        for (now, value) in run.iter().enumerate() {
            messages.push(writer.write(tick(now), value).unwrap().to_vec());
            for sent in arrivals(&deliveries, now) {
                let got = reader.read(tick(sent), &messages[sent]).unwrap();
                assert_eq!(run[sent].first_difference(got, View::Owner), None);
                writer.acknowledge(tick(sent));
            }
        }
    }

    #[test]
    fn keyframe_messages_are_right_or_discarded(run in run(true), deliveries in deliveries()) {
        let mut writer = KeyframeWriter::new(View::Public, 4);
        let mut reader = KeyframeReader::new(View::Public);
        let (mut messages, mut newest_full) = (Vec::new(), None);
        for (now, value) in run.iter().enumerate() {
            messages.push(writer.write(now as u32, value).unwrap().to_vec());
            for sent in arrivals(&deliveries, now) {
                if sent % 4 == 0 {
                    newest_full = newest_full.max(Some(sent));
                }
                let got = reader.read(sent as u32, &messages[sent]);
                assert_eq!(got.is_ok(), sent % 4 == 0 || newest_full == Some(sent / 4 * 4));
                assert!(got.is_err() || got.is_ok_and(|got| run[sent].same_as(got, View::Public)));
            }
        }
    }

    #[test]
    fn a_redundant_run_decodes_alone(run in run(false)) {
        let (mut writer, mut reader) = (RedundantWriter::default(), RedundantReader::default());
        let mut got = Vec::new();
        for start in [0, run.len() / 2, run.len()] {
            let (mut packet, sent) = (BitWriter::new(), run[start..].to_vec());
            writer.write(&sent, &mut packet);
            reader.read(&mut BitReader::new(packet.as_bytes()), 16, &mut got).unwrap();
            assert_eq!(sent.rounded().first_difference(&got, View::Exact), None);
        }
    }

    #[test]
    fn a_damaged_run_decodes_only_to_values_within_bounds(run in run(false), at: usize, mask: u8) {
        let mut packet = BitWriter::new();
        RedundantWriter::default().write(&run, &mut packet);
        let mut bytes = packet.into_bytes();
        let at = at % bytes.len();
        bytes[at] ^= mask;
        let mut got = Vec::<Everything>::new();
        _ = RedundantReader::default().read(&mut BitReader::new(&bytes), 16, &mut got);
        assert_eq!(encode(&got).err(), None);
    }

    #[test]
    fn damaged_deltas_decode_only_to_values_that_can_be_sent_on(run in run(false), flips in vec(any::<(u16, u8)>(), 16), age in 1..2000_u32) {
        for view in VIEWS {
            let mut held = Baseline::<Everything>::default();
            held.write(&Quantized::new(&run[0], view), None, &mut BitWriter::new());
            for (value, (at, mask)) in run.iter().zip(&flips) {
                let (mut next, mut writer) = (Baseline::default(), BitWriter::new());
                next.write(&Quantized::new(value, view), Some((&held, age)), &mut writer);
                let mut bytes = writer.into_bytes();
                let at = usize::from(*at) % bytes.len();
                bytes[at] ^= mask;
                bytes.extend([*mask; 64]);
                if next.read(view, Some((&held, age)), &mut BitReader::new(&bytes)).is_ok() {
                    let got = next.value();
                    assert_eq!(got.first_difference(&Chain::new(view).send(&got), view), None);
                    held = next;
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(4096))]

    #[test]
    fn arbitrary_bytes_allocate_in_proportion(bytes in vec(prop_oneof![any::<u8>(), Just(0), Just(255)], 0..120)) {
        let used = allocation_counter::measure(|| {
            drop(decode::<Everything>(&bytes));
            drop(decode::<Vec<Vec<()>>>(&bytes));
            drop(decode::<Vec<String>>(&bytes));
        });
        assert!(used.bytes_max <= 1024 + 256 * bytes.len() as u64, "{used:?}");
    }

    #[test]
    fn any_rotation_is_within_half_a_step(rotation in [-1.0..1.0_f32, -1.0..1.0_f32, -1.0..1.0_f32, 0.01..1.0_f32]) {
        let got = Body { rotation, ..Body::default() }.rounded().rotation;
        assert!(degrees_between(rotation, got) <= 0.04);
    }
}
