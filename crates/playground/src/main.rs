#![doc = include_str!("../README.md")]

mod bots;
mod game;
mod window;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Parser;
use tickwire::prelude::*;
use tickwire::replay::{Playback, Recorder, Recording};
use tickwire::server::Admission;

use crate::bots::Bots;
use crate::game::{Arena, Deathmatch, Pilot, SLOTS};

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
    #[arg(long, default_value = "You", value_parser = parse_pilot)]
    name: Pilot,
    /// Record the match that you host to this file
    #[arg(long, value_name = "FILE", conflicts_with = "join")]
    record: Option<PathBuf>,
    /// Watch a recording instead of playing
    #[arg(long, value_name = "FILE", exclusive = true)]
    replay: Option<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    window::check_display()?;
    if let Some(path) = args.replay {
        let playback = Recording::open(&path).and_then(|it| Playback::new(it, Arena));
        window::watch(playback.with_context(|| format!("cannot replay {}", path.display()))?);
        return Ok(());
    }
    let (server, address) = match args.join {
        Some(address) => (None, address),
        None => {
            let server = host(args.host, args.record.as_deref())?;
            let address = dialable(server.local_addr()).to_string();
            (Some(server), address)
        }
    };
    let client = ClientBuilder::direct(Arena, &address)
        .join_data(args.name)
        .conditions(Conditions::default())
        .connect()?;
    let default_bots = if server.is_some() { 5 } else { 0 };
    let bots = Bots::start(&address, args.bots.unwrap_or(default_bots))?;

    let caption = match &server {
        Some(server) => format!("hosting on {}", server.local_addr()),
        None => format!("playing on {address}"),
    };
    println!("{caption}");
    // Some platforms end the process with the window, so the goodbyes are said from inside it.
    window::run(client, caption, move || drop((bots, server)));
    Ok(())
}

fn host(address: SocketAddr, record: Option<&Path>) -> anyhow::Result<Server<Arena>> {
    let mut server = ServerBuilder::new(Arena, Deathmatch::default());
    if let Some(path) = record {
        let recorder = Recorder::to_file(path);
        server = server
            .record(recorder.with_context(|| format!("cannot record to {}", path.display()))?);
    }
    server
        .configure(|config| config.admission = Admission::Open)
        .bind(address)
        .with_context(|| format!("cannot host on {address}"))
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

fn parse_pilot(name: &str) -> Result<Pilot, String> {
    if name.trim().is_empty() || name.len() > Pilot::MAX_NAME {
        return Err(format!("a name takes 1 to {} bytes", Pilot::MAX_NAME));
    }
    Ok(Pilot { name: name.into() })
}
