#![doc = include_str!("../README.md")]

mod bot;
mod game;
mod measure;
mod physics;
mod rules;
#[cfg(test)]
mod tests;
#[cfg(feature = "window")]
mod window;

use std::time::Duration;

use clap::{Args, Parser};

use crate::measure::Setup;

/// Football with a predicted ball, crates and opponents.
#[derive(Debug, Parser)]
enum Command {
    /// Play in a window
    #[cfg(feature = "window")]
    Play(window::Options),
    /// Have bots play on the simulator, and print the figures
    Measure(Measure),
}

#[derive(Debug, Args)]
struct Measure {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The simulated length of each match
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Decides the links' jitter and losses
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Delay every player's input by this long
    #[arg(long, value_name = "MS", default_value_t = 0)]
    input_delay_ms: u16,
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        #[cfg(feature = "window")]
        Command::Play(options) => window::play(&options),
        Command::Measure(options) => {
            let report = measure::report(Setup {
                input_delay: Duration::from_millis(options.input_delay_ms.into()),
                ..Setup::standard(Duration::from_secs(options.seconds), options.seed)
            })?;
            if options.json {
                println!("{report}");
            } else {
                for (key, value) in report.as_object().into_iter().flatten() {
                    println!("{key:<32} {value}");
                }
            }
            Ok(())
        }
    }
}
