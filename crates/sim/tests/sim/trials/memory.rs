//! Memory over a long run, counted at the allocator.

use std::time::Duration;

use tickwire_sim::{Fault, FaultConfig, FaultRun};

use super::setup::YardTrial;

const SAMPLES_A_MINUTE: usize = 12;

/// The live bytes of a whole run, checker included, as the mean of each of six periods.
fn live_bytes(faults: Vec<Fault>, minutes: usize) -> [i64; 6] {
    let mut config = FaultConfig::default();
    (config.faults, config.share, config.frequency) = (faults, 1.0, 0.2);
    let (trial, mut run) = (YardTrial::default(), None);
    let start = || run = Some(FaultRun::new(&trial, 1, config));
    let mut live = allocation_counter::measure(start).bytes_current;
    let (mut run, samples) = (run.unwrap(), minutes * SAMPLES_A_MINUTE / 6);
    let means = [(); 6].map(|()| {
        let sample = |_| {
            let play = || (run.run_for(Duration::from_secs(60) / SAMPLES_A_MINUTE as u32)).unwrap();
            live += allocation_counter::measure(play).bytes_current;
            live
        };
        (0..samples).map(sample).sum::<i64>() / samples as i64
    });
    println!("{means:?} bytes, {:?}", run.finish().unwrap());
    means
}

/// Queues and pools keep the size of their busiest moment, so the first half is the warm-up.
fn is_flat_after_warm_up([_, _, _, warm, later @ ..]: [i64; 6]) -> bool {
    later.iter().all(|bytes| *bytes < warm + warm / 20)
}

/// `TICKWIRE_MINUTES` makes the hour longer.
fn minutes() -> usize {
    std::env::var("TICKWIRE_MINUTES").map_or(60, |minutes| minutes.parse().unwrap())
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn an_hour_in_the_same_sessions_leaves_memory_flat() {
    use Fault::*;
    let faults = vec![Loss, Duplication, ClientStall, Skew, Churn];
    assert!(is_flat_after_warm_up(live_bytes(faults, minutes())));
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn an_hour_of_joins_and_leaves_leaves_memory_flat() {
    // A restart would hide what had leaked.
    let mut faults = Fault::ALL.to_vec();
    faults.retain(|fault| !matches!(fault, Fault::ServerRestart | Fault::GatewayRestart));
    // These two would keep classic players out for most of the hour.
    faults.retain(|fault| !matches!(fault, Fault::Corruption | Fault::Bandwidth));
    assert!(is_flat_after_warm_up(live_bytes(faults, minutes())));
}
