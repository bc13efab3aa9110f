//! `tickwire serve`, `tickwire gateway` and `tickwire game-server`.

mod flags;
mod game;
mod gateway;
mod limits;
mod site;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tickwire::server::MemoryRegistry;

use self::flags::{Common, Redis};
use self::game::GameFlags;
use self::gateway::GatewayFlags;
use self::site::Site;

#[derive(clap::Args, Debug)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    #[command(flatten)]
    gateway: GatewayFlags,
    #[command(flatten)]
    game: GameFlags,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args, Debug)]
#[command(
    allow_negative_numbers = true,
    mut_arg("gateway", |arg| arg.visible_alias("listen")),
    mut_arg("metrics", |arg| arg.default_value("127.0.0.1:9102")),
)]
pub(crate) struct GatewayArgs {
    #[command(flatten)]
    redis: Redis,
    #[command(flatten)]
    gateway: GatewayFlags,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args, Debug)]
#[command(allow_negative_numbers = true, mut_arg("game", |arg| arg.visible_alias("listen")))]
pub(crate) struct GameServerArgs {
    #[command(flatten)]
    redis: Redis,
    /// Its name in the fleet, which no other game server may have [default: a random one]
    #[arg(long, env = "GAMESERVER_ID", value_parser = flags::name, value_name = "ID", help_heading = "Fleet")]
    server_id: Option<String>,
    #[command(flatten)]
    game: GameFlags,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let Args {
        gateway,
        game,
        common,
    } = args;
    let well_known =
        common.join_secrets().is_development() || gateway.login_secrets().is_development();
    let variables = "JWT_SECRET and JOIN_TOKEN_SECRET";
    check_exposure(&[gateway.address, game.address], well_known, variables)?;
    let mut site = Site::new(Arc::new(MemoryRegistry::new()));
    // The server registers first: a client told that nobody hosts its map does not ask again.
    site.game = Some(game.start(common, None, well_known, site.registry())?);
    site.gateway = Some(gateway.start(common, game.capacity, site.registry())?);
    site.run(common)
}

pub(crate) fn run_gateway(args: &GatewayArgs) -> Result<()> {
    let GatewayArgs {
        redis,
        gateway,
        common,
    } = args;
    let well_known =
        common.join_secrets().is_development() || gateway.login_secrets().is_development();
    check_exposure(
        &[gateway.address],
        well_known,
        "JWT_SECRET and JOIN_TOKEN_SECRET",
    )?;
    let mut site = Site::new(redis.connect()?);
    site.gateway = Some(gateway.start(common, 0, site.registry())?);
    site.run(common)
}

pub(crate) fn run_game_server(args: &GameServerArgs) -> Result<()> {
    let GameServerArgs {
        redis,
        server_id,
        game,
        common,
    } = args;
    let well_known = common.join_secrets().is_development();
    check_exposure(&[game.address], well_known, "JOIN_TOKEN_SECRET")?;
    game.check_findable()?;
    let id = server_id.clone().map_or_else(game::random_id, Ok)?;
    let mut site = Site::new(redis.connect()?);
    site.game = Some(game.start(common, Some(id), well_known, site.registry())?);
    site.run(common)
}

fn check_exposure(addresses: &[SocketAddr], well_known: bool, variables: &str) -> Result<()> {
    let local = addresses
        .iter()
        .all(|address| address.ip().to_canonical().is_loopback());
    ensure!(
        local || !well_known,
        "development secrets are for loopback only: set {variables}"
    );
    Ok(())
}
