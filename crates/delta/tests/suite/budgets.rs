//! Bits and allocations.

use tickwire_delta::internal::encode_into;
use tickwire_delta::{
    AckedReader, AckedWriter, Baseline, BitReader, BitWriter, Delta, KeyframeReader,
    KeyframeWriter, Quantized, RedundantReader, RedundantWriter, SizeReport, View,
};

use crate::fixtures::{Body, Chain, Everything, Mode};

/// The mean size of the deltas, after a few to learn from.
fn steady_bits<T: Delta>(age: u32, value: impl Fn(f32) -> T) -> f64 {
    let mut chain = Chain::new(View::Public);
    let sizes = (0..205).map(|step| {
        chain.send_after(age, &value((step * age) as f32 / 60.0));
        chain.bits as f64
    });
    sizes.collect::<Vec<_>>()[5..].iter().sum::<f64>() / 200.0
}

#[test]
fn idle_fields_add_no_bits() {
    let full = |seconds| Everything {
        body: Body::circling(seconds),
        name: "idle".into(),
        ..Everything::default()
    };
    let extra = steady_bits(8, full) - steady_bits(8, Body::circling);
    assert!(extra < 0.5, "{extra}");
}

#[test]
fn a_steady_turn_about_one_axis_costs_one_small_number() {
    let bits = steady_bits(8, |seconds| Body {
        rotation: Body::circling(seconds).rotation,
        ..Body::default()
    });
    assert!(bits < 4.0, "{bits}");
}

#[test]
fn naming_the_velocity_shrinks_the_position() {
    #[derive(Clone, Delta)]
    struct Unguided(
        #[delta(step = 0.001)] [f32; 3],
        #[delta(step = 0.01)] [f32; 3],
    );

    let body = |seconds| Body {
        rotation: Body::default().rotation,
        ..Body::circling(seconds)
    };
    let guided = steady_bits(12, body);
    let unguided = steady_bits(12, |seconds| {
        Unguided(body(seconds).position, body(seconds).velocity)
    });
    assert!(guided + 5.0 < unguided, "{guided} and {unguided}");
}

#[derive(Clone, Delta)]
struct Input {
    #[delta(step = 1.0 / 127.0, range = -1.0..=1.0)]
    stick: [f32; 2],
    #[delta(angle, step = 0.001)]
    aim: [f32; 2],
    buttons: [bool; 4],
    view_tick: u32,
}

/// A player who keeps the aim moving, and changes keys a few times a second.
fn input(tick: u32) -> Input {
    let seconds = tick as f32 / 60.0;
    Input {
        stick: [(tick / 20 % 3) as f32 - 1.0, (tick / 45 % 2) as f32],
        aim: [(seconds * 0.9).sin(), 0.2 * (seconds * 0.5).sin()],
        buttons: [tick.is_multiple_of(50), false, tick % 90 < 30, false],
        view_tick: 200_000 + tick,
    }
}

/// The size of runs of three inputs, over that of the same inputs sent whole.
fn redundant_share(input: impl Fn(u32) -> Input) -> f64 {
    let (mut whole, mut redundant) = (BitWriter::new(), BitWriter::new());
    let mut writer = RedundantWriter::default();
    for tick in 0..600 {
        let run = [tick, tick + 1, tick + 2].map(&input);
        run.iter()
            .for_each(|input| encode_into(input, &mut whole).unwrap());
        writer.write(&run, &mut redundant);
    }
    redundant.bit_len() as f64 / whole.bit_len() as f64
}

#[test]
fn three_redundant_inputs_take_about_half_their_full_size() {
    let aiming_half_the_time = redundant_share(|tick| Input {
        aim: input(tick / 120 * 60 + (tick % 120).min(60)).aim,
        ..input(tick)
    });
    let always_aiming = redundant_share(input);
    println!("redundant inputs: {aiming_half_the_time:.3}, and {always_aiming:.3} always aiming");
    assert!(aiming_half_the_time <= 0.5);
    assert!(always_aiming <= 0.52);
}

#[test]
fn a_repeated_input_takes_one_bit() {
    let bits = |count| {
        let mut packet = BitWriter::new();
        RedundantWriter::default().write(&vec![input(7); count], &mut packet);
        packet.bit_len()
    };
    assert_eq!(bits(3), bits(1) + 2);
}

#[test]
fn warm_streams_allocate_nothing() {
    let value = |tick: u32| Everything {
        body: Body::circling(tick as f32 / 30.0),
        name: ["one", "another"][tick as usize % 2].into(),
        blob: vec![tick as u8; 5],
        list: vec![Some(tick as u8); tick as usize % 11],
        map: [(1, f64::from(tick))].into(),
        mode: if tick % 7 < 3 {
            Mode::Idle
        } else {
            Mode::Casting(1)
        },
        ..Everything::default()
    };
    let values: Vec<_> = (0..1000).map(value).collect();
    let mut acked = (
        AckedWriter::new(View::Exact),
        AckedReader::<Everything>::new(View::Exact),
    );
    let mut keyframe = (
        KeyframeWriter::new(View::Public, 30),
        KeyframeReader::<Everything>::new(View::Public),
    );
    let mut redundant = (
        RedundantWriter::default(),
        RedundantReader::<Everything>::default(),
    );
    let (mut packet, mut run) = (BitWriter::new(), Vec::new());
    let mut play = |tick: u32| {
        let value = &values[tick as usize];
        let got = acked
            .1
            .read(tick, acked.0.write(tick, value).unwrap())
            .unwrap();
        assert!(got.same_as(value, View::Exact));
        assert!(!got.same_as(&values[0], View::Exact));
        acked.0.acknowledge(tick - 2);
        keyframe
            .1
            .read(tick, keyframe.0.write(tick, value).unwrap())
            .unwrap();
        packet.clear();
        redundant
            .0
            .write(&values[tick as usize - 2..=tick as usize], &mut packet);
        redundant
            .1
            .read(&mut BitReader::new(packet.as_bytes()), 3, &mut run)
            .unwrap();
    };
    assert!(allocation_counter::measure(|| (2..800).for_each(&mut play)).count_total > 0);
    assert_eq!(
        allocation_counter::measure(|| (800..1000).for_each(&mut play)).count_total,
        0
    );
}

#[test]
fn a_report_gives_bits_by_variant_and_field() {
    let (mut report, mut writer) = (SizeReport::new(), BitWriter::new());
    for mode in [Mode::Casting(3), Mode::Idle, Mode::Casting(4)] {
        Baseline::default().write_measured(
            &Quantized::new(&mode, View::Public),
            None,
            &mut writer,
            &mut report,
        );
    }
    let rows = [("Casting", 2, 20), ("Casting.0", 2, 16), ("Idle", 1, 2)];
    let entries = report.entries();
    let entries = entries.iter().map(|it| (&*it.path, it.writes, it.bits));
    assert_eq!(entries.collect::<Vec<_>>(), rows);
    assert_eq!(
        (report.values(), report.bits()),
        (3, writer.bit_len() as u64)
    );
    assert!(report.to_string().ends_with(" 3        8.33  100.0%\n"));
}

#[test]
fn a_state_does_not_stay_as_large_as_the_largest_value_it_has_held() {
    let large = ("x".repeat(10_000), vec![7u16; 10_000]);
    let small = (String::from("x"), vec![7u16]);
    let mut state = Quantized::new(&small, View::Public);
    let kept = allocation_counter::measure(|| {
        state.set(&large, View::Public);
        state.set(&small, View::Public);
    });
    assert!(kept.bytes_max > 20_000, "{kept:?}");
    assert!(kept.bytes_current < 100, "{kept:?}");
}
