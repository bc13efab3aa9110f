//! Each way in which the `kcp` crate can be upset, and that a stream is not.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const CONV: u32 = 7;
const MSS: usize = MTU - HEADER_LEN;

struct End {
    stream: Stream,
    rtt: RttEstimator,
    now: Instant,
    read: Vec<u8>,
}

impl End {
    fn new() -> Self {
        Self::starting_at(Instant::now(), 0)
    }

    fn starting_at(now: Instant, start: u32) -> Self {
        Self {
            stream: Stream::starting_at(now, CONV, start, start),
            rtt: RttEstimator::default(),
            now,
            read: Vec::new(),
        }
    }

    /// An end with `count` full segments in flight since time zero.
    fn with_flights(count: usize) -> Self {
        let mut end = Self::new();
        end.stream.write(&vec![1; count * MSS]);
        assert_eq!(end.output().len(), count);
        end
    }

    fn input(&mut self, datagram: &[u8]) -> Result<(), Malformed> {
        let deliver = |bytes: &[u8]| self.read.extend(bytes);
        self.stream.input(self.now, datagram, |_| {}, deliver)
    }

    fn output(&mut self) -> Vec<Vec<u8>> {
        self.stream.advance(self.now, &self.rtt);
        let permit = Permit {
            packets: 0..1,
            segment_len: MTU,
        };
        let next = || {
            let mut datagram = Vec::new();
            self.stream
                .output(self.now, MTU, Some(&permit), &mut datagram);
            Some(datagram).filter(|datagram| !datagram.is_empty())
        };
        let datagrams = std::iter::from_fn(next).collect();
        self.stream.advance(self.now, &self.rtt);
        datagrams
    }

    fn said(&mut self) -> Vec<(Command, u32)> {
        let datagrams = self.output();
        let all = datagrams
            .iter()
            .flat_map(|datagram| segments(datagram).flatten());
        all.map(|segment| (segment.header.command, segment.header.number))
            .collect()
    }

    fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
    }
}

fn segment(
    command: Command,
    number: u32,
    payload: &[u8],
    change: impl FnOnce(&mut Header),
) -> Vec<u8> {
    let mut header = Header {
        conv: CONV,
        command,
        fragment: 0,
        window: WINDOW,
        timestamp: 0,
        number,
        una: 0,
    };
    change(&mut header);
    [&header.encode(payload.len()), payload].concat()
}

fn push(number: u32, payload: &[u8]) -> Vec<u8> {
    segment(Command::Push, number, payload, |_| {})
}

fn ack(number: u32, timestamp: u32) -> Vec<u8> {
    segment(Command::Ack, number, &[], |header| {
        header.timestamp = timestamp
    })
}

fn tell(window: u16, una: u32) -> Vec<u8> {
    segment(Command::TellWindow, 0, &[], |header| {
        (header.window, header.una) = (window, una)
    })
}

/// Passes `bytes` each way in 10 ms steps, losing every seventh datagram.
fn converse(ends: &mut [End; 2], bytes: &[u8]) {
    let (mut count, limit) = (0, ends[0].now + Duration::from_secs(60));
    ends.iter_mut().for_each(|end| end.stream.write(bytes));
    while ends.iter().any(|end| end.stream.backlog() > 0) {
        for from in 0..2 {
            for datagram in ends[from].output() {
                assert!(datagram.len() <= MTU);
                count += 1;
                if count % 7 != 0 {
                    ends[1 - from].input(&datagram).unwrap();
                }
            }
        }
        ends.iter_mut().for_each(|end| end.wait(10));
        assert!(ends[0].now < limit);
        assert!(!ends[0].stream.is_exhausted());
    }
    assert!(
        ends.iter_mut()
            .all(|end| std::mem::take(&mut end.read) == bytes)
    );
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8).collect()
}

#[test]
fn one_write_of_more_than_127_segments_arrives_intact() {
    let now = Instant::now();
    converse(
        &mut [0, 0].map(|start| End::starting_at(now, start)),
        &pattern(300 * MSS),
    );
}

#[test]
fn numbers_and_timestamps_wrap() {
    let now = Instant::now();
    for edge in [1 << 16, 1 << 31, 0u32] {
        let start = edge.wrapping_sub(15);
        converse(
            &mut [start; 2].map(|start| End::starting_at(now, start)),
            &pattern(60 * MSS),
        );
    }
}

#[test]
fn a_stream_outlives_its_clock_and_its_engines_numbers() {
    let mut ends = [Instant::now(); 2].map(|now| End::starting_at(now, 0));
    // Each wait stops just short of a multiple of 2^29 ms, which is then crossed in mid-transfer.
    let start = ends[0].now;
    for lap in [1, 2, 4, 8, 16] {
        let now = start + Duration::from_millis((lap << 29) - 20);
        for end in &mut ends {
            end.now = now;
            end.stream.engine = end.stream.take_engine(now);
            end.stream.engine.as_mut().unwrap().wear_to((1 << 29) - 20);
        }
        converse(&mut ends, &pattern(200 * MSS));
    }
}

#[test]
fn a_peer_that_always_leaves_a_hole_exhausts_the_stream() {
    let mut end = End::new();
    end.input(&push(1, b"after the hole")).unwrap();
    end.stream.engine.as_mut().unwrap().wear_to(1 << 30);
    end.input(&tell(WINDOW, 0)).unwrap();
    assert!(end.stream.is_exhausted());
}

#[test]
fn numbers_half_the_range_away_change_nothing() {
    for far in [(1 << 31) - 1, 1 << 31, (1 << 31) + 1, (1 << 31) + 128] {
        let mut end = End::with_flights(2);
        for datagram in [push(far, b"x"), ack(far, 0), ack(0, far), tell(WINDOW, far)] {
            let _ = end.input(&datagram);
        }
        assert_eq!((end.stream.backlog(), end.read.len()), (2 * MSS, 0));
    }
}

#[test]
fn what_cannot_be_true_is_refused() {
    let mut end = End::with_flights(2);
    end.wait(50);
    let fragment = |fragment| segment(Command::Push, 0, b"x", |header| header.fragment = fragment);
    for (datagram, what) in [
        (vec![0; HEADER_LEN - 1], "a short header"),
        (push(0, b"xy")[..25].to_vec(), "a length past the end"),
        (
            push(0, &[0; MAX_INBOUND_PAYLOAD + 1]),
            "an oversized segment",
        ),
        (fragment(200), "a fragment"),
        (fragment(255), "the last fragment number"),
        (
            segment(Command::Push, 0, b"x", |header| header.conv += 1),
            "another conversation",
        ),
        (ack(2, 0), "an acknowledgement of the unsent"),
        (ack(0, 51), "an echo from the future"),
        (ack(0, 0u32.wrapping_sub(1_000_000)), "an ancient echo"),
        (
            tell(WINDOW, 3),
            "a cumulative acknowledgement of the unsent",
        ),
    ] {
        assert_eq!(end.input(&datagram), Err(Malformed), "{what}");
    }
    assert_eq!(end.stream.backlog(), 2 * MSS);
}

#[test]
fn a_datagram_is_applied_whole_or_not_at_all() {
    let mut end = End::with_flights(1);
    let good = [ack(0, 0), push(0, b"x")].concat();
    assert_eq!(end.input(&[&good[..], &ack(9, 0)].concat()), Err(Malformed));
    assert_eq!(
        (end.stream.backlog(), end.read.len(), end.said()),
        (MSS, 0, vec![])
    );
    end.input(&[&good[..], &[0xff; HEADER_LEN - 1]].concat())
        .unwrap();
    assert_eq!((end.stream.backlog(), end.read.len()), (0, 1));
}

#[test]
fn extra_bytes_on_other_commands_are_skipped() {
    let mut end = End::new();
    let ask = segment(Command::AskWindow, 0, b"extension", |header| {
        header.fragment = 9
    });
    end.input(&ask).unwrap();
    assert_eq!(end.said(), [(Command::TellWindow, 0)]);
}

#[test]
fn an_empty_push_does_not_hold_up_the_next() {
    let mut end = End::new();
    end.input(&[push(0, b""), push(1, b"x")].concat()).unwrap();
    assert_eq!(end.read, b"x");
}

#[test]
fn acknowledgements_leave_at_once_and_do_not_pile_up() {
    let mut end = End::new();
    for number in (0..5000).chain([5002, 5002, 5001]) {
        end.input(&push(number, b"x")).unwrap();
    }
    assert_eq!(end.said(), [(Command::Ack, 5002), (Command::Ack, 5001)]);
}

#[test]
fn an_idle_stream_has_no_deadline_and_a_late_write_is_sent_once() {
    let mut end = End::with_flights(1);
    end.input(&ack(0, 0)).unwrap();
    assert_eq!(end.said(), []);
    assert_eq!(
        (end.stream.deadline(), end.stream.stalled_since()),
        (None, None)
    );
    end.wait(3_600_000);
    end.stream.write(b"x");
    assert_eq!(end.said(), [(Command::Push, 1)]);
    end.wait(29);
    assert_eq!(end.said(), []);
}

#[test]
fn every_deadline_is_a_resend_and_none_is_far_off() {
    let mut end = End::with_flights(1);
    let mut waits = Vec::new();
    for _ in 0..40 {
        let at = end.stream.deadline().unwrap();
        waits.push((at - end.now).as_millis());
        end.now = at;
        assert_eq!(end.said(), [(Command::Push, 0)]);
    }
    assert_eq!(waits[..3], [200, 300, 450]);
    assert!(
        waits.iter().all(|wait| (1..=500).contains(wait)),
        "{waits:?}"
    );
}

#[test]
fn a_timeout_resends_one_datagram_and_being_overtaken_none() {
    let mut end = End::with_flights(5);
    end.input(&[ack(1, 0), ack(2, 0), ack(3, 0)].concat())
        .unwrap();
    assert_eq!(end.said(), []);
    end.wait(200);
    assert_eq!(
        (end.said(), end.stream.resends()),
        (vec![(Command::Push, 0)], 1)
    );
}

#[test]
fn output_that_cannot_leave_is_neither_skipped_nor_doubled() {
    let mut end = End::new();
    end.stream.write(b"x");
    for _ in 0..100 {
        end.stream.advance(end.now, &end.rtt);
        let permit = Permit {
            packets: 0..1,
            segment_len: MTU,
        };
        end.stream
            .output(end.now, HEADER_LEN, Some(&permit), &mut Vec::new());
        end.wait(100);
    }
    assert_eq!(end.said(), [(Command::Push, 0)]);
}

#[test]
fn the_peers_window_is_taken_to_be_32_until_it_says() {
    let mut end = End::new();
    end.stream.write(&vec![0; 200 * MSS]);
    assert_eq!(end.said().len(), 32);
    end.input(&tell(u16::MAX, 0)).unwrap();
    assert_eq!(end.said().len(), 128 - 32);
}

#[test]
fn a_closed_window_is_probed_in_half_a_second_and_counts_as_a_stall() {
    let mut end = End::new();
    end.input(&tell(0, 0)).unwrap();
    end.stream.write(b"x");
    assert_eq!(
        (end.said(), end.stream.stalled_since()),
        (vec![], Some(end.now))
    );
    end.wait(500);
    assert_eq!(end.stream.deadline(), Some(end.now));
    assert_eq!(end.said(), [(Command::AskWindow, 0)]);
    end.input(&tell(1, 0)).unwrap();
    assert_eq!(end.said(), [(Command::Push, 0)]);
}

/// A number near the start, near half the range, or just before the wrap.
fn edgy() -> impl Strategy<Value = u32> {
    let edge = prop_oneof![8 => Just(0u32), 1 => Just((1 << 31) - 4), 1 => Just(u32::MAX - 4)];
    (edge, 0..8u32).prop_map(|(edge, offset)| edge.wrapping_add(offset))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_segments_at_any_times_leave_the_stream_sound(
        steps in prop::collection::vec(
            (0..4usize, edgy(), edgy(), edgy(), prop_oneof![0..3u16, any::<u16>()], 0..3000usize, prop_oneof![20 => 0..3u64, 5 => 0..900u64, 1 => Just(1 << 29)]),
            1..80,
        ),
    ) {
        let mut end = End::new();
        for (command, number, una, timestamp, window, len, wait) in steps {
            let command = [Command::Push, Command::Ack, Command::AskWindow, Command::TellWindow][command];
            let datagram = segment(command, number, &[0; 3][..len % 4], |header| {
                (header.una, header.timestamp, header.window) = (una, timestamp, window);
            });
            let _ = end.input(&datagram.repeat(1 + len % 3));
            end.stream.write(&vec![0; len]);
            end.wait(wait);
            end.output();
            prop_assert!(end.stream.is_exhausted() || end.stream.deadline().is_none_or(|at| at > end.now));
        }
    }
}
