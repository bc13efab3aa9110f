//! `tickwire probe`.

mod advice;
mod hops;
mod steps;
mod walk;

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tickwire::transport::Endpoint;

use self::steps::Steps;
use crate::options::{self, GatewayTls, Security};
use crate::output;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The gateway's host:port
    #[arg(long, required_unless_present = "self_check", value_name = "ADDR")]
    gateway: Option<Endpoint>,
    /// Check this build's cryptography against published answers, with no network
    #[arg(long, conflicts_with = "gateway")]
    self_check: bool,
    /// The map to enter
    #[arg(long, default_value = "map_01", value_name = "ID")]
    map: String,
    /// Log in with this token, which ends its user's other sessions [default: sign one for a new
    /// user]
    #[arg(
        long,
        env = "TICKWIRE_TOKEN",
        hide_env_values = true,
        value_parser = options::token,
        value_name = "JWT"
    )]
    token: Option<String>,
    /// How long each step may take [default: 5, and 20 for enter_world]
    #[arg(long, value_parser = options::seconds, value_name = "S")]
    timeout: Option<Duration>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tls: GatewayTls,
    #[command(flatten)]
    security: Security,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let Some(gateway) = &args.gateway else {
        return self_check(args.json);
    };
    let mut steps = Steps::new(args.json, args.timeout);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(walk::walk(args, gateway, &mut steps));
    // A name lookup that timed out may still be running.
    runtime.shutdown_background();
    steps.finish(outcome)
}

fn self_check(as_json: bool) -> Result<()> {
    let answers = tickwire_seal::internal::self_check();
    let failed = answers.iter().filter(|answer| !answer.passed).count();
    if as_json {
        let checks = answers.iter().map(
            |answer| json!({ "name": answer.name, "source": answer.source, "ok": answer.passed }),
        );
        output::result(json!({ "ok": failed == 0, "checks": checks.collect::<Vec<_>>() }))?;
    } else {
        for answer in &answers {
            output::result(format_args!(
                "{:<6} {:<18} {}",
                verdict(answer.passed),
                answer.name,
                answer.source
            ))?;
        }
        let (total, passed) = (answers.len(), answers.len() - failed);
        output::result(format_args!(
            "self-check {}: {passed} of {total} known answers",
            verdict(failed == 0)
        ))?;
    }
    ensure!(
        failed == 0,
        "this build's cryptography is broken; do not use it"
    );
    Ok(())
}

fn verdict(passed: bool) -> &'static str {
    if passed { "ok" } else { "FAILED" }
}
