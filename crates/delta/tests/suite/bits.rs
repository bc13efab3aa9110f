use proptest::collection::vec;
use proptest::prelude::*;
use tickwire_delta::{BitReader, BitWriter, DecodeError};

use crate::fixtures::seeded;

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn every_code_reads_back_at_any_offset(items in vec((any::<u64>(), 0..64_u32, 0..=64_u32), 0..20)) {
        let items = items.iter().map(|&(value, shift, count)| (value >> shift, count));
        let mut writer = BitWriter::new();
        for (value, count) in items.clone() {
            writer.write_bits(value, count);
            writer.write_gamma(value, count);
            writer.write_varint(value);
            writer.write_signed(!value as i64);
            writer.write_ranged(value as i64, i64::MIN..=i64::MAX);
            writer.write_bytes(&value.to_le_bytes());
        }
        let mut reader = BitReader::new(writer.as_bytes());
        for (value, count) in items {
            let mask = u64::MAX.checked_shr(64 - count).unwrap_or(0);
            assert_eq!(reader.read_bits(count), Ok(value & mask));
            assert_eq!(reader.read_gamma(count), Ok(value));
            assert_eq!(reader.read_varint(), Ok(value));
            assert_eq!(reader.read_signed(), Ok(!value as i64));
            assert_eq!(reader.read_ranged(i64::MIN..=i64::MAX), Ok(value as i64));
            let mut bytes = [0; 8];
            reader.read_bytes(&mut bytes).unwrap();
            assert_eq!(bytes, value.to_le_bytes());
        }
        assert_eq!(reader.finish(), Ok(()));
    }

    #[test]
    fn truncating_and_appending_equal_writing_afresh(head in vec(any::<bool>(), 0..150), tail in vec(any::<bool>(), 0..150)) {
        let write = |bits: &[bool]| {
            let mut writer = BitWriter::new();
            bits.iter().for_each(|bit| writer.write_bool(*bit));
            writer
        };
        let mut writer = write(&head);
        writer.write_bits(u64::MAX, 64);
        writer.truncate(head.len());
        assert_eq!(writer, write(&head));
        writer.append(&write(&tail));
        assert_eq!(writer, write(&[head, tail].concat()));
    }
}

#[test]
fn the_largest_value_fits_the_smallest_order() {
    let mut writer = BitWriter::new();
    writer.write_gamma(u64::MAX, 0);
    assert_eq!(
        BitReader::new(writer.as_bytes()).read_gamma(0),
        Ok(u64::MAX)
    );
}

#[test]
fn each_malformed_code_gives_its_own_error() {
    assert_eq!(
        BitReader::new(&[0; 4]).read_gamma(0),
        Err(DecodeError::UnexpectedEnd)
    );
    assert_eq!(
        BitReader::new(&[0; 40]).read_gamma(0),
        Err(DecodeError::OutOfRange)
    );
    assert_eq!(
        BitReader::new(&[7]).read_ranged(0..=5),
        Err(DecodeError::OutOfRange)
    );
    let mut reader = BitReader::new(&[0x81]);
    reader.read_bool().unwrap();
    assert_eq!(reader.finish(), Err(DecodeError::TrailingData));
}
