use super::*;

const COUNT: u32 = 10_000;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Sends 100 zero bytes every millisecond. Gives each arrival's number, delay and bytes.
fn run(seed: u64, change: impl FnOnce(&mut Conditions)) -> Vec<(u32, Duration, Vec<u8>)> {
    let mut conditions = Conditions::default();
    change(&mut conditions);
    let (start, mut path) = (Instant::now(), Conditioner::new(conditions, seed).unwrap());
    let sent_at = |number: u32| start + ms(number.into());
    (0..COUNT).for_each(|number| path.push(sent_at(number), number, &[0; 100]));
    let next = || {
        let (at, mut bytes) = (path.poll_timeout()?, Vec::new());
        let number = path.poll(at, &mut bytes)?;
        Some((number, at - sent_at(number), bytes))
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn a_datagram_comes_out_only_when_its_time_has_come() {
    let conditions = Conditions::from_round_trip(ms(80), Duration::ZERO, 0.0);
    let (now, mut path) = (Instant::now(), Conditioner::new(conditions, 1).unwrap());
    (0..3).for_each(|number| path.push(now, number, b""));
    assert_eq!(path.poll(now + ms(39), &mut Vec::new()), None);
    assert!(std::iter::from_fn(|| path.poll(now + ms(40), &mut Vec::new())).eq(0..3));
}

#[test]
fn jitter_is_uniform_about_the_latency() {
    let arrivals = run(1, |path| (path.latency, path.jitter) = (ms(50), ms(10)));
    for from in [40, 45, 50, 55] {
        let within = arrivals
            .iter()
            .filter(|(_, delay, _)| (ms(from)..ms(from + 5)).contains(delay));
        assert!((2350..2650).contains(&within.count()));
    }
}

#[test]
fn each_chance_comes_up_about_as_often_as_set() {
    let near_a_tenth = |count: usize| assert!((900..1100).contains(&count), "{count}");
    near_a_tenth(COUNT as usize - run(1, |path| path.loss = 0.1).len());
    near_a_tenth(run(1, |path| path.duplication = 0.1).len() - COUNT as usize);
    near_a_tenth(
        run(1, |path| path.reordering = 0.1)
            .iter()
            .filter(|(_, delay, _)| *delay == ms(50))
            .count(),
    );
    let flipped = |bytes: &[u8]| {
        bytes
            .iter()
            .map(|byte| byte.count_ones() as usize)
            .sum::<usize>()
    };
    near_a_tenth(
        run(1, |path| path.corruption = 0.1)
            .iter()
            .map(|(.., bytes)| flipped(bytes))
            .sum(),
    );
}

#[test]
fn bursts_have_the_set_mean_length() {
    let arrivals = run(1, |path| (path.burst_loss, path.burst_length) = (0.02, 5.0));
    let bursts = arrivals
        .windows(2)
        .filter(|pair| pair[1].0 - pair[0].0 > 1)
        .count();
    let mean = (COUNT as usize - arrivals.len()) as f64 / bursts as f64;
    assert!((4.2..6.0).contains(&mean), "{mean}");
}

#[test]
fn a_bandwidth_cap_queues_for_a_while_and_then_drops() {
    let arrivals = run(1, |path| path.bandwidth = Some(10_000));
    assert!((1020..1030).contains(&arrivals.len()), "{}", arrivals.len());
    assert!(arrivals.iter().all(|(_, delay, _)| *delay <= ms(260)));
}

#[test]
fn the_seed_decides_the_run() {
    let awful = |seed| run(seed, |path| *path = Conditions::preset(" Awful").unwrap());
    assert!(awful(1) == awful(1));
    assert!(awful(1) != awful(2));
}

#[test]
fn a_blackout_spares_what_is_already_on_its_way() {
    let (now, mut path) = (
        Instant::now(),
        Conditioner::new(Conditions::lan(), 1).unwrap(),
    );
    path.push(now, "before", b"");
    let blackout = Conditions {
        blackout: true,
        ..Conditions::lan()
    };
    path.set_conditions(blackout).unwrap();
    path.push(now, "during", b"");
    assert!(std::iter::from_fn(|| path.poll(now + ms(9), &mut Vec::new())).eq(["before"]));
}

#[test]
fn a_full_conditioner_drops_and_counts() {
    let (now, mut path) = (
        Instant::now(),
        Conditioner::new(Conditions::lan(), 1).unwrap(),
    );
    (0..=MAX_HELD).for_each(|_| path.push(now, (), b""));
    assert_eq!(path.overflowed(), 1);
}

#[test]
fn conditions_out_of_range_are_refused_by_field() {
    let good = Conditions::default();
    for (bad, field) in [
        (Conditions { loss: 1.01, ..good }, "loss"),
        (
            Conditions {
                corruption: f64::NAN,
                ..good
            },
            "corruption",
        ),
        (
            Conditions {
                jitter: Duration::MAX,
                ..good
            },
            "jitter",
        ),
        (
            Conditions {
                burst_length: 0.0,
                ..good
            },
            "burst_length",
        ),
        (
            Conditions {
                bandwidth: Some(0),
                ..good
            },
            "bandwidth",
        ),
    ] {
        assert_eq!(Conditioner::<()>::new(bad, 1).unwrap_err().setting(), field);
    }
    for name in Conditions::PRESETS {
        assert_eq!(Conditions::preset(name).unwrap().validate(), Ok(()));
    }
}

#[test]
fn a_websocket_turns_every_fault_into_delay() {
    let arrivals = run(1, |path| {
        *path = Conditions::awful();
        (path.websocket, path.corruption, path.bandwidth) = (true, 0.5, Some(50_000));
    });
    assert!(arrivals.iter().map(|it| it.0).eq(0..COUNT));
    assert!(arrivals.iter().all(|it| it.2 == [0; 100]));
    assert!(arrivals[COUNT as usize - 1].1 > ms(10_000));
}
