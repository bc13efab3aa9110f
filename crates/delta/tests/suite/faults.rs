//! Faults that delta serializers are prone to.

use tickwire_delta::{
    Baseline, BitCodec, BitReader, BitWriter, DecodeError, Delta, KeyframeReader, KeyframeWriter,
    Quantized, StreamError, View, encode,
};

use crate::fixtures::{Body, Chain, about, degrees_between};

#[test]
fn writing_an_unchanged_bool_neither_inverts_nor_misaligns() {
    let mut chain = Chain::new(View::Public);
    for flags in [
        (true, false),
        (true, false),
        (true, true),
        (true, true),
        (false, true),
    ] {
        assert_eq!(chain.send(&flags), flags);
    }
}

#[test]
fn error_does_not_build_up_along_a_chain() {
    let mut chain = Chain::new(View::Public);
    for tick in 0..10_000 {
        // Under one step a tick, which flooring each change would lose entirely.
        let x = tick as f32 * 0.0007;
        let got = chain
            .send(&Body {
                position: [x, -x, 0.0],
                ..Body::default()
            })
            .position;
        assert!((got[0] - x).abs() < 0.000_501);
        assert!((got[1] + x).abs() < 0.000_501);
    }
}

#[test]
fn an_unchanged_vector_takes_one_bit() {
    let mut chain = Chain::new(View::Public);
    chain.send(&[1.5_f32, 2.5, 3.5]);
    chain.send(&[1.5, 2.5, 3.5]);
    assert_eq!(chain.bits, 1);
}

#[test]
fn a_slow_turn_from_identity_holds_its_bound() {
    for (degrees, axis) in [
        (0.1_f64, [0.0, 0.0, 1.0]),
        (0.01, [0.0, 1.0, 0.0]),
        (0.1, [0.6, -0.64, 0.48]),
    ] {
        let mut chain = Chain::new(View::Public);
        for tick in 0..10_000 {
            let rotation = about(axis, (degrees * f64::from(tick)).to_radians());
            let got = chain
                .send(&Body {
                    rotation,
                    ..Body::default()
                })
                .rotation;
            assert!(degrees_between(rotation, got) <= 0.04, "tick {tick}");
        }
    }
}

#[test]
fn a_quaternion_drops_its_largest_component() {
    #[derive(Clone, Delta)]
    struct Turn(#[delta(quaternion, step = 0.001)] [f32; 4]);

    for largest in 0..4 {
        for sign in [1.0, -1.0] {
            let mut rotation = [0.49, -0.49, 0.49, -0.49];
            rotation[largest] = 0.53 * sign;
            assert_eq!(
                usize::from(encode(&Turn(rotation)).unwrap()[0] & 3),
                largest
            );
        }
    }
}

#[test]
fn a_rejected_delta_leaves_the_reader_ready_for_the_next() {
    let mut writer = KeyframeWriter::new(View::Public, 3);
    let message = |tick| writer.write(tick, &(tick * 1000)).unwrap().to_vec();
    let messages: Vec<_> = (0..6).map(message).collect();
    let mut reader = KeyframeReader::<u32>::new(View::Public);
    assert_eq!(
        reader.read(1, &messages[1]),
        Err(StreamError::MissingBaseline)
    );
    assert_eq!(reader.read(3, &messages[3]), Ok(&3000));
    assert_eq!(
        reader.read(4, &messages[4][..2]),
        Err(DecodeError::UnexpectedEnd.into())
    );
    assert_eq!(
        reader.read(6, &messages[3][..2]),
        Err(DecodeError::UnexpectedEnd.into())
    );
    assert_eq!(reader.read(5, &messages[5]), Ok(&5000));
}

/// Keeps only the hundreds.
struct Hundreds;

impl BitCodec for Hundreds {
    type Value = u32;
    const FORMAT: &str = "hundreds";

    fn write(value: &u32, writer: &mut BitWriter) {
        writer.write_varint((value / 100).into());
    }

    fn read(reader: &mut BitReader<'_>) -> Result<u32, DecodeError> {
        Ok((reader.read_varint()? as u32).wrapping_mul(100))
    }
}

#[derive(Clone, Debug, Delta, PartialEq)]
struct Lossy(
    #[delta(with = Hundreds)] u32,
    #[delta(step = 10.0)] f32,
    u32,
);

#[test]
fn a_lossy_full_form_leaves_both_ends_the_same_baseline() {
    let (mut sent, mut got) = (Baseline::default(), Baseline::<Lossy>::default());
    let mut writer = BitWriter::new();
    sent.write(
        &Quantized::new(&Lossy(1234, 56.0, 7), View::Public),
        None,
        &mut writer,
    );
    got.read(View::Public, None, &mut BitReader::new(writer.as_bytes()))
        .unwrap();
    assert_eq!(
        [sent.value(), got.value()],
        [Lossy(1200, 60.0, 7), Lossy(1200, 60.0, 7)]
    );
}

#[test]
fn a_custom_codec_belongs_to_its_field_and_needs_no_registration() {
    let mut chain = Chain::new(View::Public);
    assert_eq!(chain.send(&Lossy(199, 0.0, 199)), Lossy(100, 0.0, 199));
    assert_eq!(chain.send(&Lossy(250, 0.0, 250)), Lossy(200, 0.0, 250));
}
