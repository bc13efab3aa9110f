use tickwire_delta::{
    AckedReader, AckedWriter, BitReader, BitWriter, DecodeError, KeyframeReader, KeyframeWriter,
    RedundantReader, RedundantWriter, StreamError, View,
};

fn is_full(message: Result<&[u8], StreamError>) -> bool {
    message.unwrap()[0] & 0x80 != 0
}

#[test]
fn full_states_come_first_and_then_at_the_tick_rate_up_to_60() {
    for (rate, expected) in [(50, [0, 50, 100]), (128, [0, 60, 120])] {
        let mut writer = KeyframeWriter::new(View::Public, rate);
        let full: Vec<_> = (0..130)
            .filter(|tick| is_full(writer.write(*tick, tick)))
            .collect();
        assert_eq!(full, expected);
    }
}

#[test]
fn a_wrapped_keyframe_id_does_not_match() {
    let mut writer = KeyframeWriter::new(View::Public, 60);
    let mut reader = KeyframeReader::<u32>::new(View::Public);
    let first = writer.write(0, &0_u32).unwrap().to_vec();
    reader.read(0, &first).unwrap();
    for tick in 1..=128 {
        writer.observer_joined();
        assert!(is_full(writer.write(tick, &tick)));
    }
    let delta = writer.write(129, &129).unwrap();
    assert_eq!(delta[0], first[0] & 0x7f);
    assert_eq!(reader.read(129, delta), Err(StreamError::MissingBaseline));
}

#[test]
fn a_reset_keyframe_stream_starts_its_ticks_anew() {
    let mut writer = KeyframeWriter::new(View::Public, 60);
    let mut reader = KeyframeReader::<u32>::new(View::Public);
    reader.read(10, writer.write(10, &1_u32).unwrap()).unwrap();
    let in_flight = writer.write(11, &2).unwrap().to_vec();
    assert_eq!(writer.write(9, &70), Err(StreamError::StaleTick));

    writer.reset();
    reader.reset();
    assert_eq!(reader.read(9, writer.write(9, &70).unwrap()), Ok(&70));
    assert_eq!(
        reader.read(11, &in_flight),
        Err(StreamError::MissingBaseline)
    );
    assert_eq!(reader.read(10, writer.write(10, &71).unwrap()), Ok(&71));
}

#[test]
fn an_acked_stream_goes_whole_once_its_baseline_is_too_old() {
    let mut writer = AckedWriter::new(View::Public);
    writer.write(0, &5_u32).unwrap();
    writer.acknowledge(0);
    let mut fresh = AckedReader::<u32>::new(View::Public);
    assert_eq!(
        fresh.read(63, writer.write(63, &6).unwrap()),
        Err(StreamError::MissingBaseline)
    );
    assert_eq!(fresh.read(64, writer.write(64, &7).unwrap()), Ok(&7));
}

#[test]
fn an_acknowledgement_of_a_tick_never_sent_is_ignored() {
    let mut writer = AckedWriter::new(View::Public);
    writer.write(1, &5_u32).unwrap();
    writer.acknowledge(2);
    let mut fresh = AckedReader::<u32>::new(View::Public);
    assert_eq!(fresh.read(3, writer.write(3, &6).unwrap()), Ok(&6));
    assert_eq!(writer.write(3, &7), Err(StreamError::StaleTick));
}

#[test]
fn a_redundant_run_over_its_bound_is_refused() {
    let mut packet = BitWriter::new();
    RedundantWriter::default().write(&[1_u8, 2, 3], &mut packet);
    let (mut reader, mut got) = (RedundantReader::<u8>::default(), Vec::new());
    assert_eq!(
        reader.read(&mut BitReader::new(packet.as_bytes()), 3, &mut got),
        Ok(())
    );
    assert_eq!(
        reader.read(&mut BitReader::new(packet.as_bytes()), 2, &mut got),
        Err(DecodeError::TooLong)
    );
    assert!(got.is_empty());
}
