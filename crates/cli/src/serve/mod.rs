//! `tickwire serve`, `tickwire gateway` and `tickwire game-server`.

mod flags;
mod game;
mod gateway;
mod limits;
mod site;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tickwire::seal::Secrets;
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
    mut_arg("min_protocol", |arg| arg.env(None)),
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
    let (login, join) = (gateway.login_secrets(common), common.join_secrets());
    check_secrets(gateway.is_public() || game.is_public(), Some(&login), &join)?;
    let well_known = login.is_development() || join.is_development();
    let mut site = Site::new(Arc::new(MemoryRegistry::new()));
    // The server registers first: a client told that nobody hosts its map does not ask again.
    site.game = Some(game.start(common, well_known, site.registry())?);
    site.gateway = Some(gateway.start(common, game.capacity, site.registry())?);
    site.run(common)
}

pub(crate) fn run_gateway(args: &GatewayArgs) -> Result<()> {
    let GatewayArgs {
        redis,
        gateway,
        common,
    } = args;
    let (login, join) = (gateway.login_secrets(common), common.join_secrets());
    check_secrets(gateway.is_public(), Some(&login), &join)?;
    let mut site = Site::new(redis.connect()?);
    site.gateway = Some(gateway.start(common, 0, site.registry())?);
    site.run(common)
}

pub(crate) fn run_game_server(args: &GameServerArgs) -> Result<()> {
    let GameServerArgs {
        redis,
        game,
        common,
    } = args;
    let well_known = common.join_secrets().is_development();
    check_secrets(game.is_public(), None, &common.join_secrets())?;
    game.check_findable()?;
    let mut site = Site::new(redis.connect()?);
    site.game = Some(game.start(common, well_known, site.registry())?);
    site.run(common)
}

/// The servers check their own secrets too, but know neither the variables' names nor each other's
/// addresses.
fn check_secrets(is_public: bool, login: Option<&Secrets>, join: &Secrets) -> Result<()> {
    if !is_public {
        return Ok(());
    }
    login
        .map_or(Ok(()), Secrets::check_strength)
        .context("set JWT_SECRET")?;
    join.check_strength().context("set JOIN_TOKEN_SECRET")?;
    ensure!(
        !login.is_some_and(|login| login.overlaps(join)),
        "JWT_SECRET and JOIN_TOKEN_SECRET must differ, or any game server could sign logins"
    );
    Ok(())
}
