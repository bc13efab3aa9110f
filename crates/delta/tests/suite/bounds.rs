//! Values outside their declared bounds: as state, as messages, and from a peer that may cheat.

use std::collections::BTreeMap;

use tickwire_delta::{
    AckedReader, AckedWriter, BitReader, BitWriter, DecodeError, Delta, EncodeError,
    KeyframeReader, KeyframeWriter, RedundantReader, RedundantWriter, View, check_lengths, encode,
    is_finite,
};

use crate::fixtures::{Body, Chain, Everything, VIEWS};

type Spoil = fn(&mut Everything);

/// Each way to break a bound, and the field that it breaks.
const OUTLIERS: [(&str, Spoil); 13] = [
    ("ranged", |v| v.ranged = 301),
    ("stick[1]", |v| v.stick[1] = -1.02),
    ("stick[0]", |v| v.stick[0] = f32::NAN),
    ("body.position[2]", |v| v.body.position[2] = -1e30),
    ("body.velocity[0]", |v| v.body.velocity[0] = f32::INFINITY),
    ("body.rotation", |v| v.body.rotation = [0.0; 4]),
    ("body.rotation", |v| v.body.rotation = [0.0, 2.0, 0.0, 0.0]),
    ("body.rotation", |v| v.body.rotation[0] = f32::NAN),
    ("facing", |v| v.facing = f32::NAN),
    ("facing", |v| v.facing = 1e20),
    ("name", |v| v.name = "ééééé✓".into()),
    ("list", |v| v.list = vec![None; 21]),
    ("map[0]", |v| v.map = [(1, 1e300)].into()),
];

fn moving(tick: u8) -> Everything {
    Everything {
        body: Body::circling(f32::from(tick) / 30.0),
        secret: 7,
        ..Everything::default()
    }
}

#[test]
fn state_out_of_bounds_arrives_to_the_bit_and_is_cheap_again_afterwards() {
    for (view, (field, spoil)) in VIEWS
        .into_iter()
        .flat_map(|view| OUTLIERS.map(|o| (view, o)))
    {
        let (mut chain, mut clean) = (Chain::new(view), Chain::new(view));
        for tick in 0..12 {
            let mut value = moving(tick);
            if matches!(tick, 0 | 3..6) {
                spoil(&mut value);
                let got = chain.send(&value);
                value.secret *= u32::from(matches!(view, View::Owner | View::Exact));
                assert_eq!(value.first_difference(&got, View::Exact), None, "{field}");
            } else {
                assert_eq!(value.first_difference(&chain.send(&value), view), None);
            }
            if tick >= 6 {
                clean.send(&moving(tick));
            }
        }
        assert_eq!(chain.bits, clean.bits, "{field}");
    }
}

#[test]
fn an_outlier_that_stays_as_it_is_takes_one_bit() {
    let mut value = moving(0);
    value.ranged = 999;
    let mut chain = Chain::new(View::Public);
    chain.send(&value);
    chain.send(&value);
    assert_eq!(chain.bits, 1);
}

#[test]
fn an_owner_only_outlier_does_not_show_in_public() {
    #[derive(Clone, Delta)]
    struct Hand(#[delta(owner_only, range = 0..=9)] u8);

    let mut chain = Chain::new(View::Public);
    chain.send(&Hand(1));
    chain.send(&Hand(200));
    assert_eq!(chain.bits, 1);
}

#[test]
fn a_message_out_of_bounds_is_refused_and_the_field_is_named() {
    for (field, spoil) in OUTLIERS {
        let mut value = moving(0);
        spoil(&mut value);
        assert_eq!(encode(&value).unwrap_err().field(), field);
        assert_eq!(encode(&value.rounded()).err(), None);
    }
}

#[test]
fn a_refusal_says_what_the_value_is_and_what_it_may_be() {
    #[derive(Clone, Delta)]
    enum Order {
        Pay(#[delta(range = 0..=100)] u8),
        Send(#[delta(bytes, max_len = 2)] Vec<u8>),
        Count(#[delta(max_len = 1, owner_only)] BTreeMap<u8, ()>),
    }

    let text = |order| encode(&vec![Some(order)]).unwrap_err().to_string();
    assert_eq!(text(Order::Pay(250)), "`[0].Pay.0` is 250, outside 0..=100");
    assert_eq!(
        text(Order::Send(vec![0; 3])),
        "`[0].Send.0` has length 3, over its `max_len` of 2"
    );
    assert_eq!(
        text(Order::Count([(1, ()), (2, ())].into())),
        "`[0].Count.0` has length 2, over its `max_len` of 1"
    );
}

#[test]
fn what_rounds_or_wraps_into_bounds_is_no_outlier() {
    let mut value = moving(0);
    (value.stick, value.facing) = ([1.0001, -1.01], 7.0);
    value.body.rotation = [0.0, 0.0, 0.0, 1.005];
    assert_eq!(encode(&value).err(), None);
    let got = Chain::new(View::Public).send(&value);
    assert_eq!(got.stick, [1.0, -1.0]);
    assert_eq!(got.body.rotation, [0.0, 0.0, 0.0, 1.0]);
}

#[test]
fn a_run_of_inputs_is_clamped_and_the_writer_says_so() {
    let (mut writer, mut packet, mut got) = (RedundantWriter::default(), BitWriter::new(), vec![]);
    let mut run = [moving(0), moving(1)];
    assert!(writer.write(&run, &mut BitWriter::new()));
    (run[1].stick, run[1].name) = ([f32::NAN, -7.0], "ééééé✓".into());
    assert!(!writer.write(&run, &mut packet));

    let mut reader = RedundantReader::<Everything>::default();
    let bits = &mut BitReader::new(packet.as_bytes());
    reader.read(bits, 2, &mut got).unwrap();
    assert_eq!(got[1].stick, [0.0, -1.0]);
    assert_eq!(got[1].name, "ééééé");
}

#[test]
fn an_untrusted_value_is_finite_and_short_unless_its_type_asks_otherwise() {
    #[derive(Clone, Default, Delta)]
    struct Form {
        weights: Vec<Option<f64>>,
        #[delta(quaternion)]
        turn: [f32; 4],
        text: String,
        #[delta(non_finite, max_len = 2000)]
        anything: Vec<f32>,
    }

    let check = |change: fn(&mut Form)| {
        let mut form = Form::default();
        change(&mut form);
        assert_eq!(encode(&form).err(), None);
        form.check_untrusted().err().map(|e| e.field().to_owned())
    };
    assert_eq!(check(|f| f.anything = vec![f32::NAN; 2000]), None);
    assert_eq!(check(|f| f.text = "a".repeat(1024)), None);
    assert_eq!(check(|f| f.text = "a".repeat(1025)).unwrap(), "text");
    assert_eq!(check(|f| f.weights = vec![None; 1025]).unwrap(), "weights");
    assert_eq!(check(|f| f.turn[1] = f32::NAN).unwrap(), "turn");
    let infinite = check(|f| f.weights = vec![None, Some(f64::INFINITY)]);
    assert_eq!(infinite.unwrap(), "weights[1]");
    assert_eq!(f32::NAN.check_untrusted().unwrap_err().field(), "value");
}

#[test]
fn an_untrusted_reader_stops_a_list_that_grows_a_little_in_each_delta() {
    let mut acked = AckedWriter::new(View::Owner);
    let mut keyframes = KeyframeWriter::new(View::Owner, 30);
    let mut acked_reader = AckedReader::<Vec<u8>>::new(View::Owner).untrusted();
    let mut keyframe_reader = KeyframeReader::<Vec<u8>>::new(View::Owner).untrusted();
    for tick in 0..=65 {
        let list = vec![0; 16 * tick as usize];
        let expected = match tick {
            65 => Err(DecodeError::TooLong.into()),
            _ => Ok(&list),
        };
        let message = acked.write(tick, &list).unwrap();
        assert!(message.len() < 32);
        assert_eq!(acked_reader.read(tick, message), expected);
        acked.acknowledge(tick);
        let message = keyframes.write(tick, &list).unwrap();
        assert_eq!(keyframe_reader.read(tick, message), expected);
    }
}

#[test]
fn lengths_and_finiteness_can_be_checked_alone() {
    let mut value = moving(0);
    value.ranged = 999;
    assert_eq!(check_lengths(&value), Ok(()));
    assert!(is_finite(&value));
    (value.exact, value.list) = (f32::NAN, vec![None; 21]);
    let overlong = check_lengths(&value);
    assert!(matches!(
        overlong,
        Err(EncodeError::TooLong { len: 21, .. })
    ));
    assert!(!is_finite(&value));
}
