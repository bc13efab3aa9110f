use proptest::prelude::*;
use tickwire_game::{StampedInput, Tick, TickTime};

use super::arena::{Arena, Input};
use super::faults::seeded;
use super::link::Random;
use crate::internal::{InputDecoder, InputEncoder};
use crate::lane::InputConfig;

fn encoder(redundancy: usize) -> InputEncoder<Arena> {
    InputEncoder::new(InputConfig {
        redundancy,
        ..InputConfig::default()
    })
}

fn push(encoder: &mut InputEncoder<Arena>, ticks: impl IntoIterator<Item = u64>) {
    for tick in ticks {
        encoder
            .push(StampedInput::new(Tick(tick), Input::default()))
            .unwrap();
    }
}

fn send(encoder: &mut InputEncoder<Arena>, server: u64) -> (usize, Vec<StampedInput<Input>>) {
    let (mut packet, mut inputs) = (Vec::new(), Vec::new());
    encoder.write(&mut packet);
    let mut decoder = InputDecoder::<Arena>::new();
    decoder
        .decode(&packet, Tick(server), |input| inputs.push(input))
        .unwrap();
    (packet.len(), inputs)
}

fn ticks(encoder: &mut InputEncoder<Arena>) -> Vec<u64> {
    send(encoder, 0)
        .1
        .iter()
        .map(|input| input.tick.0)
        .collect()
}

#[test]
fn unacknowledged_inputs_are_repeated_up_to_the_bound() {
    let mut encoder = encoder(2);
    push(&mut encoder, 1..4);
    assert_eq!(ticks(&mut encoder), [1, 2, 3]);
    push(&mut encoder, 4..6);
    assert_eq!(ticks(&mut encoder), [1, 2, 3, 4, 5]);
    push(&mut encoder, [6]);
    encoder.acknowledge(Tick(4));
    assert_eq!(ticks(&mut encoder), [5, 6]);
    encoder.acknowledge(Tick(6));
    assert_eq!(send(&mut encoder, 0).0, 0);
}

#[test]
fn without_redundancy_each_input_is_still_sent_once() {
    let mut encoder = encoder(1);
    for first in [1, 3] {
        push(&mut encoder, first..first + 2);
        assert_eq!(ticks(&mut encoder), [first, first + 1]);
    }
}

#[test]
fn a_clock_set_forward_keeps_recent_inputs_and_one_set_back_replaces_them() {
    let mut encoder = encoder(16);
    push(&mut encoder, [10, 11, 20, 21]);
    assert_eq!(ticks(&mut encoder), [10, 11, 20, 21]);
    push(&mut encoder, [11, 12]);
    assert_eq!(ticks(&mut encoder), [10, 11, 12]);
    encoder.acknowledge(Tick(21));
    assert_eq!(ticks(&mut encoder), [10, 11, 12]);
    push(&mut encoder, [9000]);
    assert_eq!(ticks(&mut encoder), [9000]);
}

#[test]
fn a_press_is_repeated_until_its_number_is_acknowledged_wherever_the_clock_goes() {
    let mut encoder = encoder(1);
    for (tick, number) in [(50, u16::MAX), (60, 0)] {
        let mut input = StampedInput::new(Tick(tick), Input::default());
        input.press_number = Some(number);
        encoder.push(input).unwrap();
    }
    let mut after = |tick: u64, received| {
        push(&mut encoder, [tick]);
        encoder.acknowledge(Tick(tick - 1));
        encoder.acknowledge_presses(received);
        let inputs = send(&mut encoder, tick).1;
        Vec::from_iter(
            inputs
                .iter()
                .map(|input| (input.tick.0, input.press_number)),
        )
    };
    let (first, second) = (Some(u16::MAX), Some(0));
    assert_eq!(after(61, u16::MAX), [(50, first), (60, second), (61, None)]);
    assert_eq!(after(20, u16::MAX), [(18, first), (19, second), (20, None)]);
    assert_eq!(after(100_000, 0), [(91_808, second), (100_000, None)]);
    assert_eq!(after(100_001, 1), [(100_001, None)]);
}

#[test]
fn a_stalled_link_keeps_only_the_newest_64() {
    let mut encoder = encoder(usize::MAX);
    push(&mut encoder, 0..1000);
    assert_eq!(ticks(&mut encoder), Vec::from_iter(936..1000));
}

#[test]
fn large_inputs_are_fewer_to_a_packet_and_an_oversized_one_is_refused() {
    let (mut encoder, random) = (encoder(16), &mut Random::new(1));
    let mut push = |tick, len| {
        let note = random.bytes(len);
        encoder.push(StampedInput::new(
            Tick(tick),
            Input {
                note,
                ..Input::default()
            },
        ))
    };
    (1..6).for_each(|tick| push(tick, 300).unwrap());
    assert!(matches!(
        push(2, 2000),
        Err(crate::SendError::TooLarge { max: 1100, .. })
    ));
    let mut ticks = Vec::new();
    while encoder.has_unsent() {
        let (bytes, inputs) = send(&mut encoder, 0);
        assert!(bytes <= 1100);
        ticks.extend(inputs.iter().map(|input| input.tick.0));
    }
    ticks.dedup();
    assert_eq!(ticks, [1, 2, 3, 4, 5]);
}

#[test]
fn twelve_changing_inputs_with_view_times_fit_55_bytes() {
    let (mut encoder, random) = (encoder(12), &mut Random::new(1));
    for tick in 1000..1200 {
        let angle = tick as f32 * 0.1;
        let stick = [angle.cos(), angle.sin()];
        let mut input = StampedInput::new(
            Tick(tick),
            Input {
                stick,
                ..Input::default()
            },
        );
        let lag = 12.0 + f64::from(random.within(0.5));
        input.view_time = Some(TickTime::from(Tick(tick)).offset(-lag));
        encoder.push(input).unwrap();
        let bytes = send(&mut encoder, tick).0;
        assert!(bytes <= 55, "{bytes} bytes");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn inputs_come_back_with_their_ticks_and_view_times(
        first in prop::sample::select(vec![100, 1 << 16, 1 << 31, 1 << 32]),
        server_offset in -30_000..30_000i64,
        steps in prop::collection::vec((1..4u64, -128..=128i32, prop::option::of(-3.0..40.0)), 1..40),
    ) {
        let (mut encoder, mut tick) = (encoder(64), Tick(first - 20));
        let mut pushed = Vec::new();
        for (gap, stick, lag) in steps {
            tick = tick + gap;
            let stick = [stick as f32 / 128.0, 0.5];
            let mut input = StampedInput::new(tick, Input { stick, ..Input::default() });
            input.view_time = lag.map(|lag: f64| TickTime::from(tick).offset(-lag));
            encoder.push(input.clone()).unwrap();
            pushed.push(input);
        }
        let received = send(&mut encoder, tick.offset(server_offset).0).1;
        prop_assert_eq!(received.len(), pushed.len());
        for (got, sent) in received.iter().zip(&pushed) {
            prop_assert_eq!((got.tick, &got.input), (sent.tick, &sent.input));
            prop_assert_eq!(got.view_time.is_some(), sent.view_time.is_some());
            let error = got.view_time.zip(sent.view_time).map_or(0.0, |(a, b)| a.since(b));
            prop_assert!(error.abs() < 1.01 / 32.0);
            prop_assert_eq!(got.view_time.map(TickTime::tick), sent.view_time.map(TickTime::tick));
        }
    }
}
