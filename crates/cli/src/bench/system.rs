//! What the benchmark needs from the operating system.

use std::time::Duration;

use anyhow::{Context, Result};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;

use crate::output;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// This process's time in user and kernel mode.
pub(super) fn cpu_time() -> Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    let micros = (usage.user_time() + usage.system_time()).num_microseconds();
    Ok(Duration::from_micros(micros.try_into()?))
}

/// The most bytes that this process has had resident. `getrusage` would include its parent's.
pub(super) fn peak_memory() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = line.and_then(|line| line.split_whitespace().next());
    Ok(kibibytes.context("no VmHWM")?.parse::<u64>()? * 1024)
}

/// The cores for a server with this many threads, and those for the bots.
pub(super) fn share_cores(threads: usize) -> Result<(Vec<usize>, Vec<usize>)> {
    let allowed = sched_getaffinity(THIS_THREAD)?;
    let is_allowed = |core: &usize| allowed.is_set(*core).unwrap_or(false);
    let mut cores: Vec<_> = (0..CpuSet::count()).filter(is_allowed).collect();
    if cores.len() <= threads {
        output::progress("There is no core to spare for the bots, so they share the server's.");
        return Ok((cores.clone(), cores));
    }
    let rest = cores.split_off(threads);
    Ok((cores, rest))
}

/// Keeps this thread, and those that it starts, on `cores`.
pub(super) fn pin(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().try_for_each(|core| set.set(*core))?;
    Ok(sched_setaffinity(THIS_THREAD, &set)?)
}
