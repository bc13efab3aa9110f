//! The `tickwire` command.

#[cfg(target_os = "linux")]
mod bench;
mod bots;
mod decode;
mod demo;
mod ledger;
mod limits;
mod options;
mod output;
mod probe;
mod serve;
mod signal;
mod sim;
mod stack;
mod swarm;
mod token;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;

/// Server-authoritative game netcode: try it, host it, and test against it.
///
/// Exit status: 0 done, 1 failed, 2 bad usage.
#[derive(Debug, Parser)]
#[command(name = "tickwire", version, propagate_version = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How much to log on stderr: off, error, warn, info, debug or trace
    #[arg(
        long,
        global = true,
        env = "TICKWIRE_LOG",
        default_value = "warn",
        value_name = "LEVEL"
    )]
    log: LevelFilter,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run a gateway, a game server and predicting bots in one process, over a bad network
    Demo(demo::Args),
    /// Run a gateway and a game server for the built-in game
    Serve(Box<serve::Args>),
    /// Run bots against any protocol 3 gateway
    Bots(bots::Args),
    /// Walk the hops of a protocol 3 deployment, time each, and say which fails
    Probe(probe::Args),
    /// Print protocol frames from hex or a file
    Decode(decode::Args),
    /// Mint a login token for development
    Token(token::Args),
    /// Measure prediction on a simulated network and clock
    Sim(sim::Args),
    /// Measure what a player costs a server, beside what its datagrams alone cost
    #[cfg(target_os = "linux")]
    Bench(bench::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    tracing_subscriber::fmt()
        .with_max_level(cli.log)
        .with_writer(std::io::stderr)
        .init();
    let outcome = match cli.command {
        Command::Demo(args) => demo::run(&args),
        Command::Serve(args) => serve::run(&args),
        Command::Bots(args) => bots::run(&args),
        Command::Probe(args) => probe::run(&args),
        Command::Decode(args) => decode::run(&args),
        Command::Token(args) => token::run(&args),
        Command::Sim(args) => sim::run(&args),
        #[cfg(target_os = "linux")]
        Command::Bench(args) => bench::run(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::progress(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
