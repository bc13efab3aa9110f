//! The `tickwire` command.

#[cfg(target_os = "linux")]
mod bench;
mod bots;
mod completions;
mod decode;
mod demo;
mod ledger;
mod logging;
mod options;
mod output;
mod probe;
mod replay;
mod saves;
mod serve;
mod settings;
mod signal;
mod sim;
mod stack;
mod stderr;
mod swarm;
mod token;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::logging::Logger;

/// Server-authoritative game netcode: try it, host it, and test against it.
///
/// Exit status: 0 done, 1 failed, 2 bad usage.
#[derive(Debug, Parser)]
#[command(name = "tickwire", version, propagate_version = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Flags,
}

const EXAMPLES: &str = "\
Examples:
  tickwire demo                            Watch bots play over a bad network
  tickwire serve                           Host the built-in game on loopback
  tickwire bots --gateway 127.0.0.1:8000   Play against it
  tickwire probe --gateway 127.0.0.1:8000  Find the hop that fails";

#[derive(Debug, Subcommand)]
enum Command {
    /// Run a gateway, a game server and predicting bots in one process, over a bad network
    Demo(demo::Args),
    /// Run a gateway and a game server for the built-in game
    Serve(Box<serve::Args>),
    /// Run one gateway of a fleet that shares a Redis
    Gateway(Box<serve::GatewayArgs>),
    /// Run one game server of a fleet that shares a Redis
    GameServer(Box<serve::GameServerArgs>),
    /// Run bots against any protocol 3 gateway
    Bots(bots::Args),
    /// Walk the hops of a protocol 3 deployment, time each, and say which fails
    Probe(probe::Args),
    /// List a recording, run it again, or report on one of its players
    Replay(replay::Args),
    /// Print protocol frames from hex or a file
    Decode(decode::Args),
    /// Mint a login token for development
    Token(token::Args),
    /// Measure prediction on a simulated network and clock
    Sim(sim::Args),
    /// Measure what a player costs a server, beside what its datagrams alone cost
    #[cfg(target_os = "linux")]
    Bench(bench::Args),
    /// Print a script that completes these commands in a shell
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let status = match parse() {
        Ok(cli) => run(cli),
        Err(error) => {
            output::progress(error.trim_end());
            ExitCode::from(2)
        }
    };
    stderr::flush();
    status
}

fn parse() -> Result<Cli, String> {
    let command = settings::without_blank_variables(Cli::command());
    let args = settings::expand(command.clone(), std::env::args_os().collect());
    let args = args.map_err(|error| format!("error: {error}"))?;
    let matches = command.try_get_matches_from(args);
    let cli = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    cli.map_err(
        |error| match error.use_stderr() && !io::stderr().is_terminal() {
            // clap would wait for ever on a full pipe.
            true => error.to_string(),
            false => error.exit(),
        },
    )
}

fn run(cli: Cli) -> ExitCode {
    let logger = Logger::start(&cli.logging);
    // Each gateway connection takes a descriptor and each bot two, and the usual limit is 1024.
    if let Err(error) = rlimit::increase_nofile_limit(1 << 20) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let outcome = match cli.command {
        Command::Demo(args) => demo::run(&args),
        Command::Serve(args) => serve::run(&args),
        Command::Gateway(args) => serve::run_gateway(&args),
        Command::GameServer(args) => serve::run_game_server(&args),
        Command::Bots(args) => bots::run(&args),
        Command::Probe(args) => probe::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Decode(args) => decode::run(&args),
        Command::Token(args) => token::run(&args),
        Command::Sim(args) => sim::run(&args),
        #[cfg(target_os = "linux")]
        Command::Bench(args) => bench::run(&args),
        Command::Completions(args) => completions::run(&args),
    };
    logger.finish(outcome.as_ref().err());
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_are_consistent_and_every_flag_has_help() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            assert!(command.get_about().is_some(), "{command}");
            for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
                assert!(arg.get_help().is_some(), "{command} {}", arg.get_id());
            }
        }
    }
}
