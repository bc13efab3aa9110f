//! `tickwire completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, output};

#[derive(clap::Args, Debug)]
#[command(after_help = "For example, in ~/.bashrc:\n  source <(tickwire completions bash)")]
pub(crate) struct Args {
    /// The shell to complete for
    shell: Shell,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    // Writing straight to a closed pipe would panic.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "tickwire", &mut script);
    Ok(output::result(String::from_utf8(script)?)?)
}
