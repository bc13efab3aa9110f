//! What many small matches cost, beside the same players in one world.
//!
//! The bots keep to the same groups and paths in both runs, and see the same of each other. Only the
//! number of worlds differs.

use std::fmt;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::report::Outcome;
use super::{Args, measure};
use crate::output;
use crate::swarm::Groups;

/// Its field names are the keys of `--json`.
#[derive(Debug, Serialize)]
struct Comparison {
    one_world: Outcome,
    matches: Outcome,
    times_cpu: f64,
    /// Of the whole process, at its peak.
    times_memory: f64,
}

pub(super) fn compare(args: &Args, cores: &[usize], size: usize) -> Result<()> {
    let count = args.bots / size;
    ensure!(
        count * size == args.bots,
        "--bots has to be a multiple of --match-size"
    );
    let run = |in_matches| {
        let groups = Groups {
            count,
            size,
            in_matches,
        };
        let (outcome, usage) = measure(args, cores, Some(groups))?;
        outcome.require_valid().map(|()| (outcome, usage))
    };
    output::progress("First in one world.");
    let (one_world, together) = run(false)?;
    output::progress(format_args!("Now in {count} matches."));
    let (matches, apart) = run(true)?;
    let comparison = Comparison {
        one_world,
        matches,
        times_cpu: apart.cores() / together.cores(),
        times_memory: apart.peak_memory as f64 / together.peak_memory as f64,
    };
    match args.json {
        true => output::result(serde_json::to_string(&comparison)?)?,
        false => output::result(comparison)?,
    }
    Ok(())
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "In one world\n{}", self.one_world)?;
        writeln!(f, "In matches\n{}", self.matches)?;
        let (cpu, memory) = (self.times_cpu, self.times_memory);
        let ratios = format!("{cpu:.2} times the CPU, and {memory:.2} times the memory");
        output::row(f, "Matches take", &ratios)
    }
}
