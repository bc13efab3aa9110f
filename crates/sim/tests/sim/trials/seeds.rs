use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{iter, thread};

use tickwire_sim::{Fault, FaultConfig, FaultReport, FaultRun, Invariant, Violation};

use super::recording::Archive;
use super::setup::YardTrial;

/// Enough clients that an overloaded server has to leave some of them out.
fn crowd() -> FaultConfig {
    let mut config = FaultConfig::default();
    config.clients = 12;
    config
}

/// A third of the seeds have two servers, and a sixth three. A tenth have players on WebSockets.
fn config_for(seed: u64) -> FaultConfig {
    let mut config = (seed % 7 == 6).then(crowd).unwrap_or_default();
    config.servers = [1, 2, 1, 2, 1, 3][(seed + seed / 12) as usize % 6];
    config.websocket_clients = if seed % 10 == 9 { 2 } else { 0 };
    config
}

fn run(seed: u64, config: FaultConfig) -> Result<FaultReport, Violation> {
    let trial = YardTrial::for_seed(seed);
    let mut run = FaultRun::new(&trial, seed, config);
    run.run_for(Duration::from_secs(10))?;
    run.finish()
}

/// Runs a seed, and then each of its servers again from its recording.
fn run_and_verify(seed: u64) -> Result<FaultReport, String> {
    let (archive, mut config) = (Archive::new(), config_for(seed));
    config.recorder = Some(archive.recorder.clone());
    let report = run(seed, config).map_err(|violation| violation.to_string())?;
    match archive.verify() {
        Ok(0) => Err(format!("seed {seed} recorded no tick")),
        Ok(_) => Ok(report),
        Err(verdict) => Err(format!("a recording of seed {seed} is {verdict}")),
    }
}

/// Runs the seeds on every core, even after a failure. Gives the reports and the seeds that failed.
fn sweep(seeds: Range<u64>) -> (Vec<FaultReport>, Vec<u64>) {
    let next = AtomicU64::new(seeds.start);
    let results = Mutex::new((Vec::new(), Vec::new()));
    let work = || {
        let taken = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in taken.take_while(|seed| seeds.contains(seed)) {
            let outcome = run_and_verify(seed);
            let (reports, failed) = &mut *results.lock().unwrap();
            match outcome {
                Ok(report) => reports.push(report),
                Err(violation) => {
                    println!("{violation}\n");
                    failed.push(seed);
                }
            }
            if seed % 1000 == 999 {
                println!("up to seed {seed}: {} failed", failed.len());
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    results.into_inner().unwrap()
}

/// Prints totals, and fails if a seed did or if some kind of check never ran.
fn all_pass(seeds: Range<u64>) {
    let (reports, failed) = sweep(seeds.clone());
    let total = |count: fn(&FaultReport) -> u64| reports.iter().map(count).sum::<u64>();
    let totals = [
        ("faults", total(|report| report.faults)),
        ("lane sessions", total(|report| report.lane_sessions)),
        ("classic sessions", total(|report| report.classic_sessions)),
        ("states", total(|report| report.states)),
        ("disclosures", total(|report| report.disclosures)),
        ("rumours", total(|report| report.rumours)),
        ("messages", total(|report| report.messages)),
        ("coherent frames", total(|report| report.coherent_frames)),
        ("commands", total(|report| report.commands)),
        ("spawns", total(|report| report.spawns)),
        ("rides", total(|report| report.rides)),
        ("presses", total(|report| report.presses)),
        ("loads", total(|report| report.loads)),
        ("saves", total(|report| report.saves)),
        ("trades", total(|report| report.trades)),
        ("rewinds", total(|report| report.rewinds)),
        ("handovers", total(|report| report.handovers)),
        ("snapshots thinned", total(|it| it.snapshots_thinned)),
        ("blobs", total(|report| report.blobs)),
        ("farewells", total(|report| report.farewells)),
        ("streamed", total(|report| report.streamed)),
        ("presses dropped", total(|report| report.presses_dropped)),
        ("late requests", total(|report| report.late_requests)),
        ("members", total(|report| report.members)),
        ("saves lost", total(|report| report.saves_lost)),
    ];
    let mut times: Vec<Duration> = reports.iter().map(|report| report.settle_time).collect();
    times.sort_unstable();
    let [median, p99, longest] = [50, 99, 100].map(|percent| {
        let rank = times.len().saturating_sub(1) * percent / 100;
        times.get(rank).copied().unwrap_or_default()
    });
    println!("seeds {seeds:?}: {} passed, {totals:?}", reports.len());
    println!("settled in {median:?} (median), {p99:?} (p99), {longest:?} (longest)");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    // It takes a few runs to see each of these, and many to see the last nine.
    for ((what, total), needed) in totals
        .into_iter()
        .zip(iter::repeat_n(4, 15).chain([200; 9]))
    {
        assert!(total > 0 || reports.len() < needed, "no {what}");
    }
}

#[test]
fn a_few_seeds_keep_every_invariant() {
    all_pass(0..6);
}

/// `TICKWIRE_SEEDS` is one seed, or a range such as `0..20000`.
#[test]
#[ignore = "slow; CI runs it once, in a step of its own"]
fn many_seeds_keep_every_invariant() {
    let seeds = std::env::var("TICKWIRE_SEEDS").unwrap_or_else(|_| "0..200".to_owned());
    let number = |text: &str| text.parse::<u64>().expect("a seed is a whole number");
    all_pass(match seeds.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&seeds)..number(&seeds) + 1,
    });
}

#[test]
fn a_seed_gives_the_same_run_again() {
    let [first, again] = [7; 2].map(|seed| FaultRun::check(&YardTrial::default(), seed));
    assert_eq!(first.unwrap(), again.unwrap());
}

#[test]
fn an_overloaded_server_thins_its_snapshots_and_keeps_every_invariant() {
    let mut config = crowd();
    config.faults = vec![Fault::Overload, Fault::Churn, Fault::Loss];
    (config.share, config.frequency) = (1.0, 4.0);
    let report = run(3, config).unwrap();
    assert!(report.snapshots_thinned > 0, "{report:?}");
}

#[test]
fn a_run_that_could_check_nothing_is_refused() {
    let changes: [fn(&mut FaultConfig); 4] = [
        |config| config.servers = 0,
        |config| config.clients = 0,
        |config| config.share = f64::NAN,
        |config| config.frequency = -1.0,
    ];
    for change in changes {
        let mut config = FaultConfig::default();
        change(&mut config);
        assert_eq!(run(0, config).unwrap_err().invariant, Invariant::Runs);
    }
}
