use allocation_counter::measure;
use proptest::prelude::*;
use tickwire_game::{Tick, Update};

use super::arena::{Arena, Role};
use super::faults::{seeded, stir};
use super::link::{Random, lossy};
use super::pair::Pair;
use crate::internal::InputDecoder;
use crate::lane::PacketError;

fn busy_pair(random: &mut Random) -> Pair {
    let mut pair = Pair::new(Role::Fighter);
    pair.set_link(lossy(0.2, 1));
    for _ in 0..20 {
        stir(&mut pair, random);
        pair.step();
    }
    pair
}

#[test]
fn a_rejected_packet_changes_nothing() {
    let random = &mut Random::new(4);
    let mut pair = busy_pair(random);
    let ack = |pair: &mut Pair| {
        let mut ack = Vec::new();
        pair.decoder.write_ack(&mut ack);
        ack
    };
    let mut cut_at_trailer = 0;
    for _ in 0..20 {
        stir(&mut pair, random);
        'packets: for packet in pair.snapshot() {
            ack(&mut pair);
            let before = ack(&mut pair);
            let padded = [&packet[..], &[0]].concat();
            let prefixes = (0..packet.len()).map(|len| &packet[..len]);
            for broken in [&padded[..]].into_iter().chain(prefixes) {
                let mut update = Update::default();
                if pair.decoder.handle_packet(broken, &mut update).is_ok() {
                    // A body that ends on a byte is a whole packet without its trailer.
                    assert!(broken.len() < packet.len() && packet[broken.len()] & 1 == 1);
                    cut_at_trailer += 1;
                    pair.show(&update);
                    continue 'packets;
                }
                assert!(update.entities.is_empty());
                assert!(update.removed.is_empty());
            }
            assert!(!pair.decoder.ack_due());
            assert_eq!(ack(&mut pair), before);
            assert!(pair.deliver(&packet).unwrap().snapshot.is_some());
        }
        pair.exchange();
    }
    assert!(pair.is_converged());
    assert!(cut_at_trailer < 5, "{cut_at_trailer}");
}

#[test]
fn acknowledgements_of_what_was_never_sent_are_refused() {
    let mut pair = Pair::new(Role::Fighter);
    assert_eq!(
        pair.encoder.handle_ack(&[0, 0, 0]),
        Err(PacketError::NeverSent)
    );
    for _ in 0..3 {
        pair.snapshot();
    }
    let the_next = [4, 0, 0].as_slice();
    let before_the_first = [3, 0, 0, 0b100].as_slice();
    let an_oversized_state = [3, 0, 0x80, 1, 0, 0, 0].as_slice();
    for ack in [the_next, before_the_first, an_oversized_state] {
        assert_eq!(pair.encoder.handle_ack(ack), Err(PacketError::NeverSent));
    }
    for len in [2, 12] {
        let outcome = pair.encoder.handle_ack(&vec![1; len]);
        assert!(matches!(outcome, Err(PacketError::Malformed(_))));
    }
    assert_eq!(pair.encoder.stats().packets_acked, 0);
    pair.encoder.handle_ack(&[3, 0, 0, 0b11]).unwrap();
    assert_eq!(pair.encoder.stats().packets_acked, 3);
}

/// Random bytes, or a real packet with a few bits flipped, which gets further into the parser.
fn junk(model: &[u8], random: &mut Random) -> Vec<u8> {
    if random.chance(0.3) {
        let len = random.below(64) as usize;
        let mask = [0xFF, 0x11][random.below(2) as usize];
        return random.bytes(len).iter().map(|byte| byte & mask).collect();
    }
    let mut bytes = model.to_vec();
    for _ in 0..=random.below(3) {
        let reach = [bytes.len(), bytes.len().min(8)][random.below(2) as usize];
        bytes[random.below(reach as u64) as usize] ^= 1 << random.below(8);
    }
    bytes
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn junk_never_panics_or_allocates_out_of_proportion(seed: u64) {
        let random = &mut Random::new(seed);
        let mut pair = busy_pair(random);
        let (mut update, mut inputs) = (Update::default(), InputDecoder::<Arena>::new());
        for _ in 0..20 {
            stir(&mut pair, random);
            let model = pair.snapshot().remove(0);
            for _ in 0..20 {
                let bytes = junk(&model, random);
                let server_tick = Tick(u64::MAX >> random.below(64));
                let cost = measure(|| {
                    let _ = pair.decoder.handle_packet(&bytes, &mut update);
                    let _ = pair.decoder.handle_reliable(&bytes, &mut update);
                    let _ = pair.encoder.handle_ack(&bytes[..bytes.len().min(6)]);
                    let _ = inputs.decode(&bytes, server_tick, drop);
                    pair.decoder.write_ack(&mut Vec::new());
                });
                prop_assert!(cost.bytes_max < 65_536 + 1000 * bytes.len() as u64);
            }
        }
        prop_assert!(pair.decoder.stats().malformed > 100);
    }
}
