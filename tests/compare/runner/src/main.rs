//! Runs the workload on each library in turn, and prints what it cost the server.

mod child;
mod contenders;
mod figures;
mod run;
mod summary;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, value_parser};

use crate::child::Cores;
use crate::contenders::{Contender, LIBRARIES};
use crate::run::Run;
use crate::summary::{Outcome, Summary};

/// Measures what a player costs a server, on tickwire and on other libraries.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask compare")]
struct Options {
    /// How many play. Each sees about 50 others
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(51..=1024))]
    players: u32,
    /// How often each contender runs. Every other round is in reverse order
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// How long each run is measured for
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(2..=3600))]
    seconds: u64,
    /// The libraries to run, with commas between. The first is the base of the ratios
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    #[arg(default_values = libraries(), value_parser = PossibleValuesParser::new(libraries()))]
    only: Vec<String>,
    /// Also run a contender that is built already, such as a copy from another commit
    #[arg(long, value_name = "NAME=FILE", value_parser = Contender::prebuilt)]
    with: Vec<Contender>,
    /// Run the libraries as they were last built
    #[arg(long)]
    no_build: bool,
    /// Print the medians and every run as JSON, in place of the table
    #[arg(long)]
    json: bool,
}

fn libraries() -> impl Iterator<Item = &'static str> {
    LIBRARIES.iter().map(|library| library.0)
}

fn main() -> ExitCode {
    match compare(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn compare(options: Options) -> Result<()> {
    let run = Run {
        players: options.players,
        window: Duration::from_secs(options.seconds),
        cores: Cores::divide()?,
    };
    let libraries = options.only.iter().map(|name| Contender::library(name));
    let mut contenders = libraries.collect::<Result<Vec<_>>>()?;
    contenders.extend(options.with);

    let runs = options.rounds * contenders.len() as u32;
    let seconds = (run.usual_length() * runs).as_secs();
    let length = format!("about {} min {} s", seconds / 60, seconds % 60);
    if !options.no_build {
        eprintln!("This ends {length} after the build. Bevy's first build takes some minutes.");
        contenders::build(&options.only)?;
    }
    eprintln!("Measuring, which ends in {length}. Leave the machine idle.");

    let summary = Summary::new(run.players, &play(&run, &contenders, options.rounds));
    if options.json {
        println!("{}", serde_json::to_string_pretty(&summary)?);
    } else {
        print!("{summary}");
    }
    ensure!(summary.is_valid(), "not every run was valid");
    Ok(())
}

fn play(run: &Run, contenders: &[Contender], rounds: u32) -> Vec<(String, Vec<Outcome>)> {
    let mut results = Vec::from_iter(contenders.iter().map(|it| (it.name.clone(), Vec::new())));
    let mut order = Vec::from_iter(contenders.iter().zip(&mut results));
    for round in 1..=rounds {
        for (contender, (name, outcomes)) in &mut order {
            outcomes.push(match run.measure(contender) {
                Ok(figures) => {
                    eprintln!("Round {round}, {name}: {:.0} µs", figures.cpu_micros);
                    Outcome::Valid(figures)
                }
                Err(error) => {
                    eprintln!("Round {round}, {name}: not valid: {error:#}");
                    Outcome::Invalid(format!("{error:#}"))
                }
            });
        }
        // So that a drift in the machine's speed favours nobody.
        order.reverse();
    }
    results
}
