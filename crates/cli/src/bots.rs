//! `tickwire bots`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tickwire::client::Destination;
use tickwire::rpg::Rpg;
use tickwire::seal::Entropy;
use tickwire::transport::Endpoint;

use crate::options::{self, GatewayTls, Security, Switch};
use crate::swarm::{self, Journal, Swarm};

#[derive(clap::Args, Debug)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    /// The gateway's host:port
    #[arg(long, value_name = "ADDR")]
    gateway: Endpoint,
    /// How many bots play
    #[arg(long, default_value_t = 32, value_parser = swarm::count(), value_name = "N")]
    count: usize,
    /// How long they play; 0 is until Ctrl-C
    #[arg(long, default_value = "10", value_parser = options::seconds, value_name = "S")]
    seconds: Duration,
    /// Spread out so that each sees about this many others [default: all]
    #[arg(long, value_name = "K")]
    in_view: Option<usize>,
    /// Offer the delta lane; with `off`, every message is plain protocol 3
    #[arg(long, default_value = "on")]
    lane: Switch,
    /// The map to enter
    #[arg(long, default_value = "map_01", value_name = "ID")]
    map: String,
    /// The folder of map files that the server uses, to predict with the same ground
    #[arg(long, value_name = "DIR")]
    maps: Option<PathBuf>,
    /// Fight the mobs in view, and so earn experience
    #[arg(long)]
    hunt: bool,
    /// Add a JSON line to this file whenever a bot joins or its experience changes
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tls: GatewayTls,
    #[command(flatten)]
    security: Security,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let game = Arc::new(Rpg::new(options::load_map(
        args.maps.as_deref(),
        &args.map,
    )?));
    let mut swarm = Swarm::new(game, args.gateway.clone(), args.count, &args.security);
    swarm.set_lane(args.lane == Switch::On);
    swarm.destination = Destination::map(&args.map);
    swarm.in_view = args.in_view;
    swarm.hunt = args.hunt;
    swarm.journal = args.journal.as_deref().map(Journal::open).transpose()?;
    swarm.tls = args.tls.client(&args.gateway)?;
    swarm.config.allow_plaintext = args.tls.allow_plaintext;
    // Bots of another run against the same gateway would otherwise be the same users.
    swarm.name = format!("bot-{:06x}", Entropy::from_os()?.next_u32() >> 8);
    swarm.run(args.seconds)?.finish(args.json)
}
