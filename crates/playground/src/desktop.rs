//! The program on a desktop, where it can also host and replay.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use tickwire::prelude::*;
use tickwire::replay::{Playback, Recorder, Recording};
use tickwire::server::Admission;

use crate::bots::Bots;
use crate::game::{Arena, Deathmatch, Pilot, SLOTS};
use crate::window;

/// A small arena shooter that shows what tickwire does on a bad network.
#[derive(Debug, Parser)]
#[command(version)]
struct Args {
    /// Join this server instead of hosting one
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "host")]
    join: Option<String>,
    /// Host on this address, open to anyone who can reach it
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    host: SocketAddr,
    /// How many bots to bring [default: 5 when hosting, else 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..i64::from(SLOTS)))]
    bots: Option<u8>,
    /// Your name on the scoreboard
    #[arg(long, default_value = "You", value_parser = Pilot::named)]
    name: Pilot,
    /// Record the match that you host to this file
    #[arg(long, value_name = "FILE", conflicts_with = "join")]
    record: Option<PathBuf>,
    /// Watch a recording instead of playing
    #[arg(long, value_name = "FILE", exclusive = true)]
    replay: Option<PathBuf>,
    /// Host with no window and no ship of your own, until interrupted
    #[arg(long, conflicts_with_all = ["join", "name", "record"])]
    headless: bool,
    /// Let pages from this origin join, as those from this machine's loopback may
    #[cfg(feature = "web")]
    #[arg(long, value_name = "URL", conflicts_with = "join")]
    origin: Vec<String>,
}

pub(crate) fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    // The window library would panic instead.
    let has_display = !cfg!(target_os = "linux") || std::env::var_os("DISPLAY").is_some();
    anyhow::ensure!(
        has_display || args.headless,
        "there is no X11 display: DISPLAY is not set"
    );
    if let Some(path) = args.replay {
        let playback = Recording::open(&path).and_then(|it| Playback::new(it, Arena));
        let playback = playback.with_context(|| format!("cannot replay {}", path.display()))?;
        window::replay::watch(playback);
        return Ok(());
    }
    let (server, address) = match &args.join {
        Some(address) => {
            println!("playing on {address}");
            (None, address.clone())
        }
        None => {
            let server = host(&args)?;
            println!("hosting on {}", server.local_addr());
            let address = dialable(server.local_addr()).to_string();
            (Some(server), address)
        }
    };
    let default_bots = if server.is_some() { 5 } else { 0 };
    let bots = Bots::start(&address, args.bots.unwrap_or(default_bots))?;
    if args.headless {
        loop {
            std::thread::park();
        }
    }
    // Some platforms end the process with the window, so the goodbyes are said from inside it.
    window::run(address, args.name, false, move || drop((bots, server)))
}

fn host(args: &Args) -> anyhow::Result<Server<Arena>> {
    let mut server = ServerBuilder::new(Arena, Deathmatch::default());
    if let Some(path) = &args.record {
        let recorder = Recorder::to_file(path);
        server = server
            .record(recorder.with_context(|| format!("cannot record to {}", path.display()))?);
    }
    #[cfg(feature = "web")]
    let server = {
        let mut web = tickwire::server::WebConfig::default();
        web.origins.extend(args.origin.iter().cloned());
        server.web(web)
    };
    server
        .configure(|config| config.admission = Admission::Open)
        .bind(args.host)
        .with_context(|| format!("cannot host on {}", args.host))
}

/// A server bound to every interface is reached from this machine through loopback.
fn dialable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(match address {
            SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => std::net::Ipv6Addr::LOCALHOST.into(),
        });
    }
    address
}
