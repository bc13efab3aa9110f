//! `tickwire serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::RangedU64ValueParser;
use tickwire::rpg::Rpg;
use tickwire::seal::Secrets;
use tickwire::server::{HttpServer, HttpSource, Report, ServedContent};
use tickwire::transport::{Endpoint, TlsServer};

use crate::limits::Limits;
use crate::options::{self, Security};
use crate::stack::{Plan, Stack};
use crate::{output, signal, swarm};

#[derive(clap::Args, Debug)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    /// Where clients log in (TCP); port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:8000", value_parser = options::listen_address, value_name = "ADDR")]
    gateway: SocketAddr,
    /// Where clients play (UDP)
    #[arg(long, default_value = "127.0.0.1:9000", value_parser = options::listen_address, value_name = "ADDR")]
    game: SocketAddr,
    /// Where /content, /healthz, /status and /metrics are served (HTTP)
    #[arg(long, default_value = "127.0.0.1:9101", value_parser = options::listen_address, value_name = "ADDR")]
    metrics: SocketAddr,
    /// The game server's address as clients reach it, if a port mapping changes it
    #[arg(long, value_name = "ADDR")]
    public_game: Option<Endpoint>,
    /// The most players at once
    #[arg(long, default_value_t = 100, value_parser = swarm::count(), value_name = "N")]
    capacity: usize,
    /// The map to host
    #[arg(long, default_value = "map_01", value_name = "ID")]
    map: String,
    /// A folder of map files, each named ID.json [default: a flat, empty map]
    #[arg(long, value_name = "DIR")]
    maps: Option<PathBuf>,
    /// How many mobs live in the world
    #[arg(long, default_value_t = 6, value_parser = RangedU64ValueParser::<usize>::new().range(..=50_000), value_name = "N")]
    mobs: usize,
    /// Players appear within this distance of the spawn point
    #[arg(long, default_value = "0", value_parser = options::distance, value_name = "UNITS")]
    spawn_spread: f32,
    /// Let players teleport, as `bots --in-view` does to spread out [default: only with development secrets]
    #[arg(long)]
    allow_warp: bool,
    /// The oldest protocol version admitted; 0 also admits clients that state none
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=3), value_name = "V")]
    min_protocol: u32,
    /// How long to serve; 0 is until Ctrl-C or SIGTERM
    #[arg(long, default_value = "0", value_parser = options::seconds, value_name = "S")]
    seconds: Duration,
    #[command(flatten)]
    security: Security,
    /// Signs join tokens; a list, like --jwt-secret [default: a development secret]
    #[arg(
        long,
        env = "JOIN_TOKEN_SECRET",
        hide_env_values = true,
        value_name = "SECRET"
    )]
    join_token_secret: Option<Secrets>,
    /// The gateway's PEM certificate chain, which turns TLS on
    #[arg(
        long,
        env = "GATEWAY_TLS_CERT",
        requires = "tls_key",
        value_name = "FILE"
    )]
    tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(
        long,
        env = "GATEWAY_TLS_KEY",
        requires = "tls_cert",
        value_name = "FILE"
    )]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let plan = plan(args)?;
    let content = ServedContent::new(plan.game.content().to_json());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let stop = runtime.block_on(async { signal::stop_requested() })?;
    let site = Arc::new(Site {
        stack: plan.start(|_| {})?,
        map_id: args.map.clone(),
        content,
    });
    let http = HttpServer::bind(args.metrics, site.clone())?;
    let Stack { gateway, server } = &site.stack;
    output::result(format_args!(
        "ready gateway={} game={} metrics={}",
        gateway.local_addr(),
        server.local_addr(),
        http.local_addr()
    ))?;
    match args.seconds {
        Duration::ZERO => output::progress("Serving until Ctrl-C."),
        seconds => output::progress(format_args!("Serving for {seconds:?}.")),
    }

    runtime.block_on(async {
        let (mut stop, started) = (pin!(stop), std::time::Instant::now());
        while args.seconds.is_zero() || started.elapsed() < args.seconds {
            ensure!(server.is_running(), "the game server has stopped");
            if tokio::time::timeout(Duration::from_millis(100), &mut stop)
                .await
                .is_ok()
            {
                break;
            }
        }
        output::progress("Shutting down.");
        Ok(())
    })
}

fn plan(args: &Args) -> anyhow::Result<Plan> {
    let game = Rpg::new(options::load_map(args.maps.as_deref(), &args.map)?);
    let join_secrets = args
        .join_token_secret
        .clone()
        .unwrap_or_else(Secrets::development_join);
    let local = [args.gateway, args.game]
        .iter()
        .all(|address| address.ip().is_loopback());
    let well_known =
        join_secrets.is_development() || args.security.login_secrets().is_development();
    ensure!(
        local || !well_known,
        "development secrets are for loopback only: set JWT_SECRET and JOIN_TOKEN_SECRET"
    );

    let mut plan = Plan::new(game, &args.security, join_secrets, args.capacity);
    plan.gateway_address = args.gateway;
    plan.gateway.min_protocol_version = args.min_protocol;
    plan.game_address = args.game;
    plan.server.min_protocol_version = args.min_protocol;
    plan.server.map_id.clone_from(&args.map);
    plan.server.public_address = args.public_game.as_ref().map(Endpoint::to_string);
    args.limits.apply(&mut plan.gateway, &mut plan.server);
    plan.rules.mobs = args.mobs;
    plan.rules.spawn_spread = args.spawn_spread;
    // A proxy can make a loopback port public, and then the secrets are real ones.
    plan.rules.allow_warp = args.allow_warp || (local && well_known);
    if let (Some(chain), Some(key)) = (&args.tls_cert, &args.tls_key) {
        let tls = TlsServer::from_pem(options::read(chain)?, options::read(key)?);
        plan.tls = Some(tls.context("--tls-cert and --tls-key")?);
    }
    Ok(plan)
}

/// What the HTTP port shows.
#[derive(Debug)]
struct Site {
    stack: Stack,
    map_id: String,
    content: ServedContent,
}

impl HttpSource for Site {
    fn report(&self, report: &mut Report) {
        report.text("map", &self.map_id);
        report.gateway(&self.stack.gateway.stats());
        report.game_server(&self.stack.server.stats());
    }

    fn content(&self) -> Option<ServedContent> {
        Some(self.content.clone())
    }

    fn is_healthy(&self) -> bool {
        self.stack.server.is_running()
    }
}
