//! Seeded runs through every fault at once, and arbitrary input.

use std::collections::BTreeSet;

use tickwire_seal::Entropy;
use tickwire_transport::{Conditions, Link, ListenerConfig};

use crate::pair::{MODES, Mode, Pair, STATE, Sent, keyed, ms};

/// Raise it with `TICKWIRE_SEEDS` for a longer search.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TICKWIRE_SEEDS").map_or(30, |count| count.parse().unwrap())
}

fn below(rng: &mut Entropy, bound: u32) -> u32 {
    rng.next_u32() % bound
}

fn random_conditions(rng: &mut Entropy, corruption: f64) -> Conditions {
    let (rtt, jitter) = (
        ms(1 + u64::from(below(rng, 300))),
        ms(below(rng, 40).into()),
    );
    let mut conditions = Conditions::from_round_trip(rtt, jitter, rng.next_f64() * 0.15);
    conditions.burst_loss = rng.next_f64() * 0.02;
    conditions.duplication = rng.next_f64() * 0.1;
    conditions.reordering = rng.next_f64() * 0.1;
    conditions.corruption = corruption;
    conditions.bandwidth = (below(rng, 4) == 0).then_some(60_000);
    conditions
}

/// Sends a numbered message and maybe a frame, which it adds to `frames`.
fn chatter(link: &mut Link, rng: &mut Entropy, step: u32, frames: &mut Vec<Vec<u8>>) {
    if link.lane_is_up() {
        link.send_unreliable(STATE, &step.to_le_bytes().repeat(2))
            .unwrap();
    }
    if below(rng, 3) == 0 {
        let longest = if below(rng, 20) == 0 { 20_000 } else { 200 };
        let mut frame = vec![0; 1 + below(rng, longest) as usize];
        rng.fill(&mut frame);
        link.send_frame(&frame).unwrap();
        frames.push(frame);
    }
}

fn fault_run(mode: Mode, seed: u64) -> Vec<Sent> {
    let mut rng = Entropy::from_seed(seed);
    let has_key = seed.is_multiple_of(2);
    let mut pair = Pair::new(mode, keyed(if has_key { "key" } else { "" }), seed);
    let conditions = random_conditions(&mut rng, 0.0);
    pair.network(|path| *path = conditions);
    assert!(pair.join(), "{mode:?}, seed {seed}");

    // Nothing can protect bare, keyless KCP headers from damage.
    let corruption = if has_key || mode == Mode::Lane {
        0.03
    } else {
        0.0
    };
    let (mut up, mut down) = (Vec::new(), Vec::new());
    for step in 0..300 {
        if step % 100 == 0 {
            let conditions = random_conditions(&mut rng, corruption);
            pair.network(|path| *path = conditions);
        }
        pair.network(|path| path.blackout = (120..120 + seed % 60).contains(&step.into()));
        if mode == Mode::Lane && below(&mut rng, 100) == 0 {
            pair.sim.change_address(pair.id);
        }
        chatter(pair.client(), &mut rng, step, &mut up);
        chatter(pair.server(), &mut rng, step, &mut down);
        pair.run(ms(33));
        assert!(pair.is_alive(), "{mode:?}, seed {seed}");
    }
    pair.network(|path| *path = Conditions::lan());
    pair.run(ms(4000));

    assert!(pair.far().inbox.frames == up, "{mode:?}, seed {seed}");
    assert!(pair.near().inbox.frames == down, "{mode:?}, seed {seed}");
    let messages = &pair.near().inbox.unreliable;
    assert!(
        messages
            .iter()
            .all(|(_, message)| message[..4] == message[4..])
    );
    assert_eq!(
        messages.iter().collect::<BTreeSet<_>>().len(),
        messages.len()
    );
    assert_eq!(messages.is_empty(), mode == Mode::Sealed);
    pair.sent
}

#[test]
fn frames_arrive_once_and_in_order_through_any_faults() {
    for seed in seeds() {
        for mode in MODES {
            fault_run(mode, seed);
        }
    }
}

#[test]
fn a_seed_repeats_its_run_byte_for_byte() {
    assert!(fault_run(Mode::Lane, 2) == fault_run(Mode::Lane, 2));
    assert!(fault_run(Mode::Lane, 2) != fault_run(Mode::Lane, 4));
}

#[test]
fn junk_and_mangled_datagrams_never_panic_or_harm_a_lane() {
    for (seed, mode) in seeds().zip(MODES.into_iter().cycle()) {
        let mut rng = Entropy::from_seed(seed);
        let mut pair = Pair::new(mode, ListenerConfig::default(), seed);
        assert!(pair.join());
        for _ in 0..300 {
            let _ = pair.client().send_frame(b"more to mangle");
            let mut junk = pair.sent[below(&mut rng, pair.sent.len() as u32) as usize]
                .bytes
                .clone();
            if below(&mut rng, 4) == 0 {
                junk.resize(below(&mut rng, 1600) as usize, rng.next_u32() as u8);
            }
            for _ in 0..below(&mut rng, 4).min(junk.len() as u32) {
                let at = below(&mut rng, junk.len().min(48) as u32) as usize;
                junk[at] = rng.next_u32() as u8;
            }
            pair.inject(pair.home(), &junk);
            pair.inject_down(&junk);
            pair.run(ms(10));
        }
        pair.run(ms(1000));
        assert!(mode == Mode::Sealed || pair.far().inbox.frames.len() == 300);
    }
}

#[test]
fn steady_lane_traffic_allocates_nothing() {
    let mut pair = Pair::joined_with(Mode::Lane, keyed("key"));
    let (mut datagram, mut message) = (Vec::with_capacity(1500), Vec::new());
    let (home, mut now) = (pair.home(), pair.sim.instant());
    // The simulator allocates, so the two ends are driven by hand.
    let mut exchange = |pair: &mut Pair| {
        now += ms(33);
        pair.near().dialer.handle_timeout(now);
        pair.far().listener.handle_timeout(now);
        pair.client().send_unreliable(STATE, &[1; 40]).unwrap();
        while pair.near().dialer.poll_transmit(now, &mut datagram) {
            (pair.far().listener).handle_datagram(now, home, &mut datagram);
        }
        while pair.far().listener.poll_event().is_some() {
            assert!(pair.server().poll_unreliable(&mut message).is_some());
        }
        pair.server().send_unreliable(STATE, &[2; 600]).unwrap();
        while pair
            .far()
            .listener
            .poll_transmit(now, &mut datagram)
            .is_some()
        {
            pair.near().dialer.handle_datagram(now, &mut datagram);
        }
        assert!(pair.client().poll_unreliable(&mut message).is_some());
    };
    (0..10).for_each(|_| exchange(&mut pair));
    let counted = allocation_counter::measure(|| (0..300).for_each(|_| exchange(&mut pair)));
    assert_eq!(counted.count_total, 0);
}
